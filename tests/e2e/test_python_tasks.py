"""What a Python task can be and do."""

import json
import os
import random
import subprocess
import sys

import pytest
from harness import ROOT, Refused, until
from python_support import PATH, Gate, outputs, start, start_with_chores


@pytest.fixture
def client(daemon):
    return start_with_chores(daemon)


def test_arguments_are_a_list_an_object_or_the_only_one(client):
    for args, value in (([1, 2], 3), ({"b": 1, "a": 2}, 3), (5, 15)):
        assert client.run("add", args)["value"] == value
    listed = {each["name"]: each for each in client.call("tasks")["tasks"]}
    assert (listed["add"]["plugin"], listed["add"]["description"]) == ("chores", "Adds two numbers")


def test_arguments_that_do_not_fit_fail_for_good(client):
    for args, cause in (({"c": 1, "a": 1}, "'c'"), ([], "'a'"), ({"a": "1", "b": "2"}, "a:=")):
        outcome = client.run("add", args, retries=3)
        assert outcome["attempts"] == 1 and cause in outcome["error"]["message"]


def random_json(chance, depth=0):
    text = "".join(chance.choices('a"\\\n\r\x00\x85\u2028é😀]', k=chance.randrange(6)))
    kind = chance.randrange(7 if depth < 4 else 5)
    if kind < 5:
        return [None, True, chance.randrange(-10**30, 10**30), chance.random() * 1e300, text][kind]
    members = [random_json(chance, depth + 1) for _ in range(chance.randrange(4))]
    return members if kind == 5 else {text + str(place): each for place, each in enumerate(members)}


def test_any_json_comes_back_to_its_own_caller_through_batches(client):
    chance = random.Random(1)
    values = [random_json(chance) for _ in range(5000)] + [{"$bytes": "/wA="}, "x" * (8 << 20)]
    client.socket.sendall(b"".join(client.line("run", task="same", args=[v]) for v in values))
    first = client.last_id - len(values) + 1
    assert [client.result(first + place)["value"] for place in range(len(values))] == values


def test_a_job_knows_itself(daemon):
    client = start_with_chores(daemon, {"resources": {"gpu": [4]},
                                        "plugins": {"chores": {"settings": {"n": [1]}}}})
    value = client.run("where", request_id="é\"", cwd="/usr", needs={"gpu": 1})["value"]
    assert [value[name] for name in ("id", "attempt", "cwd", "gpu", "settings")] == [
        "é\"", 1, "/usr", "4", {"n": [1]}]
    assert client.run("where")["value"]["imported_at"] == value["imported_at"]


def test_generators_stream_and_coroutines_keep_their_own_job(client):
    assert client.run("count", [3])["value"] == "counted"
    progress = [each["params"] for each in client.notifications if each["method"] == "progress"]
    assert progress[-1]["note"] == "at 2"
    assert client.run("count_later", [2])["value"] is None
    assert outputs(client) == [0, 1, 2, 0, 1]
    outcomes = [client.result(call)
                for call in client.send_many(500, "run", task="add_later", args=[1, 2])]
    assert all(each["value"] == [3, each["request_id"]] for each in outcomes)


def test_print_is_output_and_logging_is_the_log(daemon, client):
    client.run("talk", ["é\x1b"], request_id="talker")
    assert outputs(client) == [{"stdout": "é\x1b!\n"}, {"stderr": "oh\n"},
                               {"stdout": {"$bytes": "/wo="}}, {"stdout": "unfinished"}]
    line = until(lambda: next((each for each in daemon.log().splitlines() if "logged" in each), ""))
    assert "talker" in line and "\x1b" not in line


def test_a_failure_leads_with_the_exception_and_keeps_the_traceback(daemon, client):
    error = client.call("wait", request_id=client.submit("fail", ["divide"]))["error"]
    assert (error["kind"], error["message"]) == ("exception", "ZeroDivisionError: division by zero")
    assert "return a / b" in error["backtrace"] and "_worker" not in error["backtrace"]
    assert f'File "{daemon.plugins}/chores.py"' in error["backtrace"]


@pytest.mark.parametrize("how, kind, cause", [
    ("set", "exception", "set is not JSON"), ("nan", "exception", "ValueError"),
    ("surrogate", "exception", "invalid JSON"), ("surrogate_message", "exception", "udc80"),
    ("exit", "exception", "SystemExit: 3"), ("large", "too_large", "16MiB")])
def test_what_is_not_json_fails_only_its_job(client, how, kind, cause):
    runner = client.runner_pid("fail")
    error = client.run("fail", [how])["error"]
    assert error["kind"] == kind and cause in error["message"]
    assert client.run("add", [1, 2])["value"] == 3 and client.runner_pid("fail") == runner


def test_permanent_error_and_retry_after(client):
    assert client.run("fail", ["permanent"], retries=3)["attempts"] == 1
    outcome = client.run("fail", ["later"], retries=1, backoff={"initial": 999, "max": 999})
    assert (outcome["value"], outcome["attempts"]) == ("at last", 2)


def test_the_decorators_options_yield_to_the_settings_and_to_the_caller(daemon, client):
    record = client.call("get", request_id=client.submit("flaky"))
    assert (record["retries"], record["tag"]) == (2, "declared")
    assert client.run("flaky")["attempts"] == 3
    assert client.run("flaky", retries=0)["attempts"] == 1
    daemon.configure({"tasks": {"flaky": {"retries": 1}}})
    client.call("reload")
    assert client.run("flaky")["attempts"] == 2


def test_a_declared_rate_holds_across_a_restart(daemon, client):
    client.call("wait", request_id=client.submit("seldom"))
    daemon.stop()
    client = start(daemon)
    client.submit("seldom")
    assert client.task_stats("seldom")["held_by"] == "rate"


def test_children_checkpoints_and_prerequisites(client):
    for durable in (False, True):
        assert client.run("total", [2000], durable=durable)["value"] == [2000, 2664667000]
    assert client.run("total_later", [4])["value"] == 14
    assert client.run("resume", durable=True)["value"] == {"row": 7}
    assert "'square'" in client.run("spawn_unknown")["error"]["message"]
    after = [client.submit("add", [1, 2]), client.submit("same", ["x"])]
    assert client.run("follow", after=after, durable=True)["value"] == [3, "x"]


def test_a_jobs_threads_and_programs_can_speak_for_it_and_its_forks_cannot(client):
    assert client.run("report_from_thread_and_program")["value"] == "null\n"
    assert client.run("fork")["value"] == 0
    assert outputs(client) == ["thread"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
@pytest.mark.parametrize("task", ["delegate", "delegate_later"])
def test_what_a_job_submits_is_its_owners(daemon, task):
    grant = {"allow": {"users": ["nobody"]}}
    root = start_with_chores(daemon, {"socket": {"mode": "0666"}, "tasks": {task: grant}})
    assert root.run(task)["state"] == "succeeded"
    nobody = daemon.connect_as("nobody")
    assert "jobmill._errors" not in (message := nobody.run(task)["error"]["message"])
    assert message.startswith("Refused")
    daemon.configure({"socket": {"mode": "0666"}, "tasks": {task: grant, "add": grant}})
    root.call("reload")
    assert nobody.call("get", request_id=nobody.run(task)["value"])["user"] == "nobody"


def test_a_relative_path_makes_nothing(client):
    assert client.run("write", ["stray"])["state"] == "failed"


@pytest.mark.parametrize("task", ["gated", "gated_later"])
def test_a_cancel_reaches_the_task(daemon, client, task):
    gate = Gate(daemon.folder)
    runner, job = client.runner_pid(task), client.submit(task, gate.args)
    gate.until_arrived()
    assert client.call("cancel", request_id=job)["state"] == "cancelled"
    assert client.runner_pid(task) == runner
    assert (daemon.folder / "gate-cancelled").exists() == (task == "gated_later")


@pytest.mark.parametrize("task", ["flood", "flood_later"])
def test_a_client_that_does_not_read_holds_up_only_its_job(daemon, task):
    client = start_with_chores(daemon, {"results": {"max_bytes": "1MiB"}})
    stalled = daemon.connect()
    call = stalled.send("run", task=task, args=[10**6], request_id="flood")
    until(lambda: client.task_stats(task)["running"])
    for _ in range(50):
        assert client.run("add_later", [1, 2])["value"][0] == client.run("add", [1, 2])["value"]
    until(lambda: client.call("stats")["workers"]["running"] == 0)
    client.call("cancel", request_id="flood")
    assert stalled.result(call)["state"] == "cancelled" and len(outputs(stalled)) < 200


@pytest.mark.parametrize("variant", [
    lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text,
    lambda text: text.replace(b"\n", b"\r"), lambda text: text.rstrip(),
    lambda text: b"# coding: latin-1\n" + text.decode().encode("latin-1")])
def test_a_file_as_people_save_it(daemon, variant):
    source = "from jobmill import task\n\n@task\ndef word():\n    return 'é'\n"
    (daemon.plugins / "json.py").write_bytes(variant(source.encode()))
    assert start(daemon).run("word")["value"] == "é"


def test_a_task_cannot_grant_itself(daemon):
    client = start(daemon)
    for option, cause in (("allow={'users': ['nobody']}", "only the settings"),
                          ("retrys=1", "retries"), ("timeout='soon'", "soon")):
        (daemon.plugins / "bad.py").write_text(
            f"from jobmill import task\n@task({option})\ndef bad(): pass\n")
        assert cause in client.call("reload")["errors"][0]
    with pytest.raises(Refused):
        client.run("bad")


def test_try_needs_no_daemon(daemon):
    daemon.environment["PATH"] = PATH
    chores = ROOT / "tests/plugins/chores.py"
    assert daemon.cli("try", chores, "count", "n:=2").stdout == b'0\n1\n"counted"\n'
    assert json.loads(daemon.cli("try", chores, "total", "n:=3").stdout) == [3, 5]
    assert daemon.cli("try", "--python", sys.executable, chores, "count_later", "n:=1").stdout
    failed = daemon.cli("try", chores, "fail", "how=divide")
    assert failed.returncode == 1 and b"return a / b" in failed.stderr
    unknown = daemon.cli("try", chores, "ad")
    assert unknown.returncode == 2 and b"did you mean 'add'" in unknown.stderr


def test_a_new_project_works_as_its_readme_says(daemon):
    client = start(daemon)
    assert daemon.cli("new", "--python", "greeter", cwd=daemon.folder).returncode == 0
    project = daemon.folder / "greeter"
    commands = (project / "README.md").read_text().split("```")[1].partition("\n")[2]
    shown = subprocess.check_output(["sh", "-ec", commands], cwd=project,
                                    env={**daemon.environment, "PYTHONDONTWRITEBYTECODE": "1"})
    assert shown == b'{"greeting":"Hello, world!"}\n'
    (project / "greeter.py").rename(daemon.plugins / "greeter.py")
    until(lambda: "greeter" in str(client.call("tasks")))
    assert daemon.cli("run", "greeter", "name=world").stdout == shown


def test_an_exception_that_cannot_be_described_still_fails_its_job(daemon):
    error = start_with_chores(daemon).run("fail_oddly")["error"]
    assert "its attributes raise" in error["message"]


def test_a_coroutine_with_a_process_to_itself_is_cancelled(daemon):
    client, gate = start_with_chores(daemon, {"kill_grace": "1h"}), Gate(daemon.folder)
    request_id = client.submit("nap_alone", gate.args)
    gate.until_arrived()
    assert client.call("cancel", request_id=request_id)["state"] == "cancelled"


def test_a_job_whose_subtask_blocks_the_loop_times_out_itself(daemon):
    client = start_with_chores(daemon, {"kill_grace": "100ms"})
    assert client.run("block_from_a_subtask", timeout=0.2)["error"]["kind"] == "timeout"
    assert client.run("add_later", [1, 2])["value"][0] == 3


def test_an_object_that_only_looks_like_bytes_stays_an_object(daemon):
    odd = {"$bytes": "x"}
    assert start_with_chores(daemon).run("same", [odd])["value"] == odd


def test_an_applications_console_log_is_not_the_jobs_output(daemon):
    (daemon.plugins / "loud.py").write_text(
        "import logging, jobmill\nlogging.basicConfig()\n"
        "@jobmill.task\ndef loud(): logging.error('for the operator')\n")
    client = start_with_chores(daemon)
    assert client.run("loud")["state"] == "succeeded" and outputs(client) == []
    until(lambda: "for the operator" in daemon.log())


def test_a_coroutine_that_would_block_on_a_job_is_told_so(daemon):
    assert "await arun()" in start_with_chores(daemon).run("wait_by_blocking")["error"]["message"]


@pytest.mark.parametrize("args", [["1", "2"], "1"])
def test_text_by_position_is_no_number_either(daemon, args):
    assert "is the text '1'" in start_with_chores(daemon).run("add", args)["error"]["message"]


def test_two_functions_from_one_place_cannot_share_a_name(daemon):
    client = start(daemon)
    (daemon.plugins / "twice.py").write_text(
        "import jobmill\nfor factor in (2, 3):\n"
        "    @jobmill.task\n    def times(x, factor=factor): return x * factor\n")
    assert "two functions are the task 'times'" in client.call("reload")["errors"][0]


def test_a_rewrapped_stdout_keeps_each_jobs_output_its_own(daemon):
    (daemon.plugins / "wrap.py").write_text(
        "import io, sys, jobmill\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8')\n"
        "@jobmill.task\ndef say(): print('mine')\n")
    client = start(daemon)
    client.run("say")
    assert outputs(client) == [{"stdout": "mine\n"}]
