"""Only the guilty Python job fails, whatever it does to its process."""

import os
import signal

import pytest
from harness import alive, until
from python_support import Gate, pool_of, start_with_chores

# One process, so that all jobs are neighbours.
SETTINGS = {"resources": {"cpus": 1}, "kill_grace": "200ms"}


@pytest.fixture
def client(daemon):
    return start_with_chores(daemon, SETTINGS)


def outcome_of(client, request_id):
    return client.call("wait", request_id=request_id)


def start_neighbours(daemon, client, **options):
    gate = Gate(daemon.folder)
    jobs = [client.submit(task, gate.args, **options) for task in ("gated", "gated_later") * 2]
    gate.until_arrived(len(jobs))
    return gate, jobs


@pytest.mark.parametrize("task", ["fault", "fault_later"])
@pytest.mark.parametrize("how, cause", [("segfault", "SIGSEGV"), ("exit", "code 3")])
def test_a_crash_fails_only_the_guilty(daemon, client, task, how, cause):
    gate, neighbours = start_neighbours(daemon, client)
    error = client.run(task, [how])["error"]
    assert error["kind"] == "crash" and cause in error["message"]
    if how == "segfault":
        assert error["signal"] == signal.SIGSEGV and "in misbehave" in error["backtrace"]
    gate.open()
    assert [outcome_of(client, each)["state"] for each in neighbours] == ["succeeded"] * 4


def test_a_crash_inside_a_batch_fails_only_the_guilty(client):
    for call in client.send_many(2000, "run", task="fault", args=[""]):
        client.result(call)
    before = client.send_many(300, "run", task="fault", args=[""])
    guilty = client.send("run", task="fault", args=["segfault"])
    after = client.send_many(300, "run", task="fault", args=[""])
    assert client.result(guilty)["error"]["kind"] == "crash"
    assert {client.result(call)["state"] for call in (*before, *after)} == {"succeeded"}


def test_a_job_that_may_not_rerun_is_never_in_a_batch(client):
    client.call("configure", pool={"min_threads": 1, "max_threads": 4})
    for call in client.send_many(2000, "run", task="fault", args=[""]):
        client.result(call)
    client.call("pause")
    guilty = client.send("run", task="fault", args=["segfault"], rerun=False)
    after = client.send_many(300, "run", task="fault", args=[""], rerun=False)
    client.call("resume")
    assert client.result(guilty)["error"]["kind"] == "crash"
    # Only those that had a thread of their own beside it are interrupted.
    assert sum(client.result(call)["state"] == "failed" for call in after) <= 3


def test_a_slow_job_does_not_hold_up_its_batch(daemon, client):
    for call in client.send_many(2000, "run", task="fault", args=[""]):
        client.result(call)
    gate = Gate(daemon.folder)
    client.call("pause")
    before = client.send_many(100, "run", task="fault", args=[""])
    slow = client.send("run", task="fault", args=gate.args)
    after = client.send_many(100, "run", task="fault", args=[""])
    client.call("resume")
    assert {client.result(call)["attempts"] for call in (*before, *after)} == {1}
    gate.open()
    assert client.result(slow)["state"] == "succeeded"


@pytest.mark.parametrize("task, how", [
    ("fault", "loop"), ("fault", "hold"), ("fault", "sleep"), ("fault_later", "sleep"),
    ("fault_later", "loop"), ("fault_later", "hold")])
def test_a_job_that_never_ends_times_out_alone(daemon, client, task, how):
    gate, neighbours = start_neighbours(daemon, client)
    assert client.run(task, [how], timeout=0.2)["error"]["kind"] == "timeout"
    gate.open()
    assert [outcome_of(client, each)["state"] for each in neighbours] == ["succeeded"] * 4
    assert client.run("add", [1, 2])["value"] == 3


@pytest.mark.parametrize("victim, task, how", [
    ("sleep_for", "fault", "hold"), ("sleep_for_later", "fault", "hold"),
    ("sleep_for_later", "fault_later", "sleep")])
@pytest.mark.parametrize("timeout", [2, None])
def test_a_neighbour_that_is_held_up_does_not_time_out(client, victim, task, how, timeout):
    client.run(victim, [0])
    neighbour = client.submit(victim, [0.4], timeout=0.8)
    client.until_state(neighbour, "running")
    guilty = client.submit(task, [how], **({"timeout": timeout} if timeout else {}))
    assert outcome_of(client, neighbour)["state"] == "succeeded"
    if timeout:
        assert outcome_of(client, guilty)["error"]["kind"] == "timeout"
    else:
        client.call("cancel", request_id=guilty)


def test_a_task_that_closes_the_link_is_a_crash(client):
    assert client.run("fault", ["close"])["error"]["kind"] == "crash"
    assert client.run("add", [1, 2])["value"] == 3


def test_an_interpreter_that_is_killed_interrupts_its_jobs(daemon, client):
    gate, neighbours = start_neighbours(daemon, client)
    once = client.submit("gated", gate.args, rerun=False)
    gate.until_arrived(5)
    os.kill(client.run("where")["value"]["pid"], signal.SIGKILL)
    assert outcome_of(client, once)["error"]["kind"] == "interrupted"
    gate.open()
    assert [outcome_of(client, each)["state"] for each in neighbours] == ["succeeded"] * 4


def test_interpreters_end_with_a_killed_daemon_and_its_jobs_go_on(daemon, client):
    gate, neighbours = start_neighbours(daemon, client)
    interpreter = client.run("where")["value"]["pid"]
    daemon.stop(signal.SIGKILL)
    until(lambda: not alive(interpreter))
    gate.open()
    client = start_with_chores(daemon)
    assert [outcome_of(client, each)["state"] for each in neighbours] == ["succeeded"] * 4


@pytest.mark.parametrize("settings", [{"resources": {"memory": "512MiB"}},
                                      {"plugins": {"chores": {"memory_limit": "100MiB"}}}])
def test_a_leak_retires_the_process_and_fails_no_job(daemon, settings):
    client = start_with_chores(daemon, settings)
    first = client.run("leak", [1])["value"]
    leaked = 0
    while client.run("leak", [4 if leaked < 30 else 0])["value"] == first:
        leaked += 1
    until(lambda: not alive(first))
    assert pool_of(client)["memory"] > 4 << 20
