"""exec feels like running the program itself."""

import os
import random
import signal
import subprocess

import pytest
from harness import DEADLINE, Connection, Daemon, until
from test_cli_support import JOBMILL, on_terminal, output_of, started


def test_streams_are_exact(daemon: Daemon, client: Connection) -> None:
    data = random.Random(1).randbytes(1 << 20) + "é漢\n".encode() * 50_000
    done = daemon.cli("exec", "--", "sh", "-c", "cat; printf '\\377' >&2; exit 7", input=data)
    assert (done.returncode, done.stderr) == (7, b"\xff")
    assert done.stdout == data


def test_streams_flow_as_they_come(daemon: Daemon, client: Connection) -> None:
    with started(daemon, "exec", "cat") as process:
        for line in (b"one\n", b"two\n"):
            process.stdin.write(line)
            assert process.stdout.readline() == line
        process.stdin.close()
        assert process.wait(DEADLINE) == 0


def test_what_is_typed_reaches_the_program(daemon: Daemon, client: Connection) -> None:
    with on_terminal(daemon, "exec", "tr", "a-z", "A-Z") as terminal:
        os.write(terminal.master, b"hello\n\x04")
        terminal.expect("HELLO")
        assert terminal.process.wait(DEADLINE) == 0


def test_a_program_may_leave_its_input_unread(daemon: Daemon, client: Connection) -> None:
    with open("/dev/zero", "rb") as endless:
        assert daemon.cli("exec", "head", "-c", "3", stdin=endless).stdout == b"\0\0\0"


def test_input_waits_while_the_queue_is_full(daemon: Daemon) -> None:
    client = daemon.start({"queue": {"capacity": 1}})
    client.call("pause")
    client.submit("exec", {"argv": ["true"]})
    with started(daemon, "exec", "cat") as process:
        process.stdin.write(b"late")
        process.stdin.close()
        until(lambda: client.call("stats")["connections"] == 2)
        client.call("resume")
        assert process.stdout.read() == b"late"


def test_words_reach_the_program_unchanged(daemon: Daemon, client: Connection) -> None:
    words = [b"[a,b]", b"--json", b"--", b"", b"\xff $HOME"]
    for mark in ([], ["--"]):
        done = daemon.cli("exec", *mark, "printf", "%s|", *words)
        assert done.stdout == b"|".join(words) + b"|"


def test_it_ends_as_the_program_did(daemon: Daemon, client: Connection) -> None:
    assert daemon.cli("exec", "sh", "-c", "kill -USR1 $$").returncode == -signal.SIGUSR1
    missing = daemon.cli("exec", "no-such-program")
    assert missing.returncode == 127 and b"not found" in missing.stderr
    own = daemon.cli("exec", "sh", "-c", "echo mine >&2; exit 127")
    assert (own.returncode, own.stderr) == (127, b"mine\n")
    late = daemon.cli("exec", "--timeout", "50ms", "sleep", "600")
    assert late.returncode == 1 and b"timeout" in late.stderr


def test_a_failure_says_that_its_output_was_cut(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("exec", "sh", "-c", "sleep 12 & exit 3")
    assert done.returncode == 3 and done.stderr.count(b"jobmill: the output was cut") == 1


def test_ctrl_c_lets_the_program_clean_up(daemon: Daemon, client: Connection) -> None:
    script = "trap 'exit' TERM; sleep 600 & echo $$; wait"
    with started(daemon, "exec", "sh", "-c", script) as process:
        pid = int(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == -signal.SIGINT
    assert not os.path.exists(f"/proc/{pid}")


def test_a_daemon_of_the_same_user_gets_the_environment(daemon: Daemon,
                                                        client: Connection) -> None:
    environment = {"JOBMILL_SOCKET": str(daemon.socket), "SECRET": "s"}
    seen = output_of(daemon, "exec", "--env", "A=1=2", "/usr/bin/env", env=environment).split()
    assert {"SECRET=s", "A=1=2"} <= set(seen)
    assert not any(entry.startswith("PATH=") for entry in seen)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as a second user")
def test_any_other_daemon_gets_only_what_is_named(daemon: Daemon) -> None:
    daemon.start({"socket": {"mode": "0666"}, "tasks": {"exec": {"allow": {"users": ["nobody"]}}}})
    program = daemon.folder / "jobmill"
    program.write_bytes(JOBMILL.read_bytes())
    program.chmod(0o755)
    seen = output_of(daemon, "exec", "--env", "SHARED", "env", executable=program, user="nobody",
                     cwd="/", env={**daemon.environment, "SECRET": "s", "SHARED": "yes"})
    assert "SHARED=yes" in seen and "SECRET" not in seen


def test_the_callers_umask_and_folder_hold(daemon: Daemon, client: Connection) -> None:
    for mask in (0o077, 0o002):
        assert output_of(daemon, "exec", "sh", "-c", "umask", umask=mask) == f"{mask:04o}"
    client.run("exec", {"argv": ["sh", "-c", "umask"]})
    assert client.notification()["params"]["data"] == {"stdout": "0022\n"}  # the daemon's own
    assert "0 to 511" in client.run("exec", {"argv": ["true"], "umask": "022"})["error"]["message"]
    environment = {**daemon.environment, "PWD": "/"}
    assert output_of(daemon, "exec", "--cwd", "/etc", "printenv", "PWD", env=environment) == "/etc"


def test_a_script_saved_with_crlf_is_named_as_the_cause(daemon: Daemon, client: Connection) -> None:
    script = daemon.folder / "script"
    script.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    assert b"CRLF" in daemon.cli("exec", script).stderr


def test_a_large_environment_does_not_hide_the_program(daemon: Daemon, client: Connection) -> None:
    environment = {"JOBMILL_SOCKET": str(daemon.socket), "LARGE": "x" * 10_000}
    job = output_of(daemon, "exec", "--detach", "-n", "true", env=environment)
    client.call("wait", request_id=job)
    assert client.call("list")["jobs"][0]["args"]["argv"] == ["true"]


def test_every_attempt_gets_the_input(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("exec", "--retries", "1", "--backoff", "1ms", "sh", "-c", "cat; false",
                      input=b"again\n")
    assert (done.returncode, done.stdout) == (1, b"again\n" * 2)


def test_detach_and_replay(daemon: Daemon, client: Connection) -> None:
    job = output_of(daemon, "exec", "--detach", "sh", "-c", "cat; echo two >&2", input=b"\xfe")
    replay = daemon.cli("logs", "--follow", job, stdin=subprocess.DEVNULL)
    assert (replay.returncode, replay.stdout, replay.stderr) == (0, b"\xfe", b"two\n")
