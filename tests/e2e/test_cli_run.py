"""run and submit, and what every command shares."""

import hashlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, DEADLINE, Connection, Daemon, until
from test_cli_support import CLOSED_GATE, JOBMILL, json_lines, on_terminal, output_of, started


def test_arguments_in_every_form(daemon: Daemon, client: Connection) -> None:
    given = output_of(daemon, "run", "echo", "a=1", "b:=[1, 2]", b"c=\xff",
                      "--args", '{"a": 0,\n "d": null}')
    assert json.loads(given) == {"a": "1", "b": [1, 2], "c": {"$bytes": "/w=="}, "d": None}
    assert output_of(daemon, "run", "echo", "--args", "-", input=b'\xef\xbb\xbf"x"\r\n') == '"x"'
    assert output_of(daemon, "run", "echo", "exit_code:=0") == '{"exit_code":0}'


@pytest.mark.parametrize("text", ["{}", "[]", "[[11]]", "[1,2]", '"a"', "-1", "1" * 30])
def test_a_value_arrives_as_it_was_typed(daemon: Daemon, client: Connection, text: str) -> None:
    assert output_of(daemon, "run", "echo", "--args", text) == text
    assert output_of(daemon, "submit", "echo", "--id", text) == text
    assert output_of(daemon, "exec", "printf", "%s", text) == text


def test_output_comes_before_the_value(daemon: Daemon, client: Connection) -> None:
    assert output_of(daemon, "run", "stream", "count:=2") == '"x"\n"x"\n2'
    output, outcome = json_lines(output_of(daemon, "--json", "run", "stream", "count:=1", "--id=a"))
    assert (output["seq"], output["data"]) == (1, "x")
    assert outcome == {"request_id": "a", "state": "succeeded", "attempts": 1, "value": 1}


def test_a_configured_command_prints_only_its_bytes(daemon: Daemon) -> None:
    daemon.start({"commands": {"say": {"argv": ["printf", "%s", "{text}"]}}})
    assert daemon.cli("run", "say", "text=hello").stdout == b"hello"


@pytest.mark.parametrize("code, message, arguments", [
    (1, "failed (exception): \\x1b[2J", ["run", "fail", "message=\x1b[2J"]),
    (1, "write_through_null", ["run", "fail", "how=segfault"]),
    (2, "Examples:", []),
    (2, "did you mean 'run'?", ["rnu"]),
    (2, "did you mean '--timeout'?", ["run", "echo", "--timout", "1s"]),
    (2, "name a task", ["run"]),
    (2, "not key=text", ["run", "echo", "word"]),
    (2, "the value of 'a' is not valid JSON", ["run", "echo", "a:=word"]),
    (2, "--timeout: 'soon' is not a duration", ["run", "echo", "--timeout", "soon"]),
    (2, "--retries", ["run", "echo", "--retries"]),
    (2, "not both", ["cancel", "a", "--tag", "b"]),
    (2, "unknown option '--time'", ["run", "echo", "--time", "1s"]),
    (2, "'--durable' takes no value", ["run", "echo", "--durable=no"]),
    (2, "'--socket' needs a value", ["run", "echo", "--socket", ""]),
    (2, "'--tag' is given twice", ["wait", "--tag", "a", "--tag", "b"]),
    (2, "'--on-success' is given twice", ["run", "echo", "--on-success=a", "--on-success=b"]),
    (2, "--rerun or --no-rerun", ["run", "echo", "--rerun", "--no-rerun"]),
    (2, "--all or --limit", ["list", "--all", "--limit", "1"]),
    (2, "--ids or --json", ["--json", "list", "--ids"]),
    (2, "--detach or --jobs", ["map", "--detach", "--tag", "t", "--jobs", "2", "--", "sleep"]),
    (2, "give a request_id", ["retry"]),
    (2, "need --tag", ["map", "echo", "--detach"]),
    (2, "cannot open 'missing'", ["map", "echo", "--input", "missing"]),
    (3, "did you mean 'echo'?", ["run", "ecko"]),
    (3, "start jobmilld", ["tasks", "--socket", "missing.sock"]),
])
def test_errors(daemon: Daemon, client: Connection, code: int, message: str,
                arguments: list[str]) -> None:
    done = daemon.cli(*arguments, cwd=daemon.folder)
    assert (done.returncode, done.stdout) == (code, b"")
    assert message in done.stderr.decode()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as a second user")
def test_permission_denied_says_what_to_do(daemon: Daemon, client: Connection) -> None:
    program = daemon.folder / "jobmill"
    program.write_bytes(JOBMILL.read_bytes())
    program.chmod(0o755)
    done = daemon.cli("tasks", executable=program, user="nobody", extra_groups=[], group="nogroup")
    assert done.returncode == 3 and b"join the socket's group" in done.stderr


def test_job_options_reach_the_daemon(daemon: Daemon, client: Connection, folder: Path) -> None:
    first = client.submit("echo")
    job = output_of(daemon, "submit", "echo", "--id", "mine", "--tag", "t", "--priority", "-5",
                    "--timeout", "500ms", "--retries", "2", "--backoff", "1s,1m", "--no-rerun",
                    "--after", first, "--unique-key", "k", "--admit-timeout", "1",
                    "--delay", "1ms", "--on-success", "echo", "--on-finish", '{"task": "echo"}',
                    cwd=folder)
    assert client.call("wait", request_id=job)["state"] == "succeeded"
    record = client.call("get", request_id="mine")
    expected = {"tag": "t", "priority": -5, "timeout": 0.5, "retries": 2, "rerun": False,
                "backoff": {"initial": 1, "max": 60}, "after": [first], "unique_key": "k",
                "cwd": str(folder)}
    assert {key: record[key] for key in expected} == expected
    folders = [client.call("get", request_id=callback)["cwd"] for callback in record["callbacks"]]
    assert folders == [str(folder)] * 2


def test_callers_in_different_folders_get_their_own_file(daemon: Daemon,
                                                         client: Connection) -> None:
    for name in (b"one", b"tw\xffo"):
        place = daemon.folder / os.fsdecode(name)
        place.mkdir()
        (place / "in.txt").write_bytes(name)
        value = json.loads(output_of(daemon, "run", "sha256", "path=./in.txt", cwd=place))
        assert value["sha256"] == hashlib.sha256(name).hexdigest()
        assert daemon.cli("exec", "cat", "./in.txt", cwd=place).stdout == name


def test_a_stream_into_head_is_cancelled_quietly(daemon: Daemon, client: Connection) -> None:
    done = subprocess.run("jobmill run stream count:=1000000000000 | head -1", shell=True,
                          env=daemon.environment, capture_output=True, timeout=DEADLINE)
    assert (done.stdout, done.stderr) == (b'"x"\n', b"")
    until(lambda: [client.call("stats")[key] for key in ("running", "connections")] == [0, 1])


@pytest.mark.parametrize("flags", [[], ["--durable"]])
def test_ctrl_c_cancels(daemon: Daemon, client: Connection, flags: list[str]) -> None:
    with started(daemon, "run", "hold", CLOSED_GATE, "say=ready", *flags) as process:
        assert process.stdout.readline() == b'"ready"\n'
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == -signal.SIGINT
    assert client.task_stats("hold")["cancelled"] == 1


def test_progress_shows_on_a_terminal(daemon: Daemon, client: Connection) -> None:
    with on_terminal(daemon, "run", "hold", CLOSED_GATE, "note=half\x1b") as terminal:
        terminal.expect("50%  half\\x1b")


def test_output_that_cannot_be_written_is_an_error(daemon: Daemon, client: Connection) -> None:
    with open("/dev/full", "wb") as full, started(daemon, "run", "echo", stdout=full) as process:
        assert process.wait(DEADLINE) == 1
        assert b"No space left" in process.stderr.read()


def from_a_removed_folder(daemon: Daemon, command: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(f"mkdir b; cd b; rmdir ../b; echo x | jobmill {command}", shell=True,
                          cwd=daemon.folder, env=daemon.environment, capture_output=True)


def test_nothing_runs_elsewhere_for_a_folder_that_was_removed(daemon: Daemon) -> None:
    client = daemon.start({
        "commands": {"here": {"argv": ["pwd"]}, "there": {"argv": ["pwd"], "cwd": "/usr"}},
        "tasks": {"sha256": {"cwd": "/etc"}}})
    for command in ("exec pwd", "exec -d pwd", "map -- pwd", "run here", "submit here",
                    "map here --lines x", "run echo --cwd ."):
        done = from_a_removed_folder(daemon, command)
        assert (done.returncode, done.stdout) == (2, b"") and b"has been removed" in done.stderr
    assert client.call("list")["jobs"] == []
    assert b"b (deleted)/passwd" in from_a_removed_folder(daemon, "run sha256 path=passwd").stderr
    for command, printed in (("run echo", b"{}\n"), ("run there", b"/usr\n"),
                             ("exec --cwd /usr pwd", b"/usr\n")):
        assert from_a_removed_folder(daemon, command).stdout == printed
    assert b"--cwd has no effect" in daemon.cli("run", "there", "--cwd", "/etc").stderr


@pytest.mark.parametrize("command", [
    "run echo >&-", "map echo <&-", f"try {BUILD}/plugins/echo.so echo >/dev/full"])
def test_a_closed_or_full_stream_is_an_error(daemon: Daemon, client: Connection,
                                             command: str) -> None:
    done = subprocess.run(f"jobmill {command}", shell=True, env=daemon.environment,
                          stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"cannot" in done.stderr


def test_a_unique_key_belongs_to_one_task(daemon: Daemon, client: Connection) -> None:
    first = output_of(daemon, "submit", "hold", CLOSED_GATE, "--unique-key", "k")
    assert output_of(daemon, "run", "echo", "a=1", "--unique-key", "k") == '{"a":"1"}'
    again = daemon.cli("submit", "hold", "--unique-key", "k")
    assert again.stdout.decode() == f"{first}\n" and b"keeps its own args" in again.stderr
    client.call("cancel", request_id=first)


def test_a_job_that_is_sent_again_names_the_options_it_ignores(daemon: Daemon,
                                                               client: Connection) -> None:
    def send(**options: object) -> object:
        return client.call("submit", task="echo", request_id="a", **options).get("ignored")

    client.call("pause")
    assert send(tag="t") is send(tag="t") is send() is send(priority=0, rerun=True) is None
    assert send(tag="t", priority=9, retries=1) == ["priority", "retries"]
    assert b"own priority" in daemon.cli("submit", "echo", "--id", "a", "--priority", "9").stderr
    client.call("resume")
    done = daemon.cli("run", "echo", "--durable", "--id", "a", "--timeout", "9")
    assert done.stdout == b"{}\n" and b"own timeout" in done.stderr


def test_a_job_after_a_failed_one_is_acknowledged_as_failed(daemon: Daemon,
                                                            client: Connection) -> None:
    failed = client.run("fail", durable=True)["request_id"]
    assert client.call("submit", task="echo", after=[failed])["state"] == "failed"
    assert b"already failed" in daemon.cli("submit", "echo", "--after", failed).stderr
