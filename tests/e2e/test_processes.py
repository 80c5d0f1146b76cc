"""What a program inherits, what its children may do, and whom the daemon ends."""

import os
import resource
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import DEADLINE, Connection, Daemon, alive, until
from test_cli_support import output_of, started


def test_output_that_a_child_writes_late_arrives(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("exec", "--", "bash", "-c", "exec > >(sleep 0.5; cat); echo result")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"result\n", b"")


def test_a_child_that_lingers_cannot_hold_the_job_and_the_cut_is_reported(
    daemon: Daemon, client: Connection
) -> None:
    script = "while sleep 0.2; do echo >&2; done & echo bye; exit $0"
    with (started(daemon, "exec", "-n", "--", "sh", "-c", script, "0") as good,
          started(daemon, "exec", "-n", "--", "sh", "-c", script, "5") as bad):
        mapped = daemon.cli("map", "--", "sh", "-c", script, input=b"0")
        assert (mapped.returncode, mapped.stdout) == (1, b"bye\n") and b"was cut" in mapped.stderr
        for process, code in ((good, 0), (bad, 5)):
            assert (process.stdout.read(), process.wait(DEADLINE)) == (b"bye\n", code)
            assert b"the output was cut" in process.stderr.read()
    quiet = client.run("exec", {"argv": ["sh", "-c", "sleep 1000 >/dev/null 2>&1 &"]})
    assert quiet["value"] == {"exit_code": 0}


def test_the_last_line_of_a_traceback_leads(daemon: Daemon, client: Connection) -> None:
    program = ("import os\ndef deep(n): return deep(n - 1) if n else int(os.environ['KEY'])\n"
               "deep(5)")
    job = output_of(daemon, "exec", "-d", "-e", "KEY=s3cret", "-e", "MODE=base", "sh", "-c",
                    '/usr/bin/python3 -c "$0"; printf "\\033[0m\\n" >&2; exit 1', program)
    client.call("wait", request_id=job)
    lead = "exited with code 1: ValueError: invalid literal for int() with base 10: "
    assert lead in output_of(daemon, "list")
    for shown in (output_of(daemon, "get", job), daemon.cli("wait", job).stderr.decode()):
        assert f"{lead}'s3cret'\n    Traceback (most recent call last):\n" in shown
    until(lambda: f"{lead}'(hidden)'\n" in daemon.log())


def limit_open_files(count: int) -> Callable[[], None]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


def test_a_program_does_not_get_the_daemons_raised_limit(daemon: Daemon) -> None:
    ulimit = ["sh", "-c", "ulimit -Sn"]
    daemon.start({"commands": {"c": {"argv": ulimit}}}, preexec_fn=limit_open_files(1000))
    assert output_of(daemon, "run", "c") == "1000"
    at_ceiling = limit_open_files(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    assert output_of(daemon, "exec", *ulimit, preexec_fn=at_ceiling) == "1000"
    for own in (500, 1020):
        assert output_of(daemon, "exec", *ulimit, preexec_fn=limit_open_files(own)) == str(own)


def test_a_variable_cannot_smuggle_another(client: Connection) -> None:
    outcome = client.run("exec", {"argv": ["true"], "env": {"A=B": "c"}})
    assert "'A=B' is no name for a variable" in outcome["error"]["message"]


def pids_of(command: str) -> list[int]:
    found = subprocess.run(["pgrep", "-xf", command], capture_output=True, text=True)
    return [int(pid) for pid in found.stdout.split()]


@pytest.mark.unsanitized
@pytest.mark.parametrize("as_init", [True, False])
def test_only_our_descendants_end_with_a_runner(
    daemon: Daemon, folder: Path, as_init: bool
) -> None:
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"] if as_init else []
    if subprocess.run([*namespace, "true"]).returncode != 0:
        pytest.skip("a namespace needs root")
    early, late, *ours = (f"sleep 100.{os.getpid()}{number}" for number in range(4))
    entrypoint = f"""setsid {early} &
        (until [ -e {folder}/go ]; do sleep 0.01; done; setsid -f {late}) &
        exec "$@" """
    daemon.wrapper = [*namespace, "sh", "-c", entrypoint, "sh"]
    client = daemon.start()
    (folder / "go").touch()
    job = client.send("run", task="exec",
                      args={"argv": ["sh", "-c", f"setsid -f {ours[0]}; exec env -i {ours[1]}"]})
    helpers = [until(lambda: pids_of(command))[0] for command in (early, late)]
    try:
        descendants = [until(lambda: pids_of(command))[0] for command in ours]
        runner = Path(f"/proc/{descendants[1]}/stat").read_text().split()[3]
        os.kill(int(runner), signal.SIGKILL)
        assert client.result(job)["error"]["kind"] == "interrupted"
        until(lambda: not any(map(alive, descendants)))
        assert all(map(alive, helpers))
    finally:
        for helper in filter(alive, helpers):
            os.kill(helper, signal.SIGKILL)
        daemon.stop(signal.SIGKILL)


@pytest.mark.parametrize("says, hint", [
    ("socket: Address family not supported by protocol", "RestrictAddressFamilies"),
    ('sudo: The "no new privileges" flag is set', "NoNewPrivileges"),
    ("cannot open /dev/dri/card0: No such file or directory", "PrivateDevices"),
    ("postdrop: warning: mail_queue_enter: Read-only file system", "SMTP"),
])
def test_what_the_sandbox_forbids_gets_a_hint_also_when_it_hangs(
    daemon: Daemon, says: str, hint: str
) -> None:
    client = daemon.start(env={**os.environ, "JOBMILL_SANDBOX": "1"})
    for ending, kind in (("false", "exit"), ("sleep 1000", "timeout")):
        args = {"argv": ["sh", "-c", f'echo "$0" >&2; {ending}', says]}
        error = client.run("exec", args, timeout=2)["error"]
        assert error["kind"] == kind and hint in error["hint"] and hint in error["message"]
