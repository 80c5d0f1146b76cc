"""`restart`: the installed program takes over, and no job that cannot run again is cut short."""

import os
import resource
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from cluster_site import Site, ended
from harness import BUILD, DEADLINE, Connection, Daemon, Json, Refused, until
from test_cli_support import output_of
from test_rerun import gated, starts

IMPATIENT = {"shutdown_grace": "10ms"}


@pytest.fixture
def programs(daemon: Daemon, folder: Path) -> Path:
    """Gives the daemon programs of its own, which a test can replace."""
    daemon.build = folder / "release"
    shutil.copytree(BUILD / "bin", daemon.build / "bin")
    shutil.copytree(BUILD / "plugins", daemon.build / "plugins",
                    ignore=shutil.ignore_patterns("CMakeFiles"))
    return daemon.build / "bin"


def replace(path: Path, content: bytes) -> None:
    """As a package manager does, so that the old file is deleted and not changed."""
    new = path.with_suffix(".new")
    new.write_bytes(content)
    new.chmod(0o755)
    new.rename(path)


def start_command(client: Connection, folder: Path, **options: Json) -> str:
    job = client.submit("exec", {"argv": gated(folder)}, **options)
    until(lambda: starts(folder))
    return job


def after_restart(daemon: Daemon, client: Connection) -> Connection:
    """A connection to the next program. The first try must reach it."""
    with pytest.raises(ConnectionError):
        while True:
            client.receive()
    successor = daemon.connect()
    assert "restart" not in successor.call("stats")
    return successor


def refusal_of(client: Connection, method: str, **params: Json) -> Refused:
    with pytest.raises(Refused) as refusal:
        client.call(method, **params)
    return refusal.value


def test_it_waits_for_a_command_and_holds_the_next(daemon: Daemon, folder: Path) -> None:
    client = daemon.start(IMPATIENT)
    start_command(client, folder, request_id="long", retries=3)
    assert output_of(daemon, "restart") == (
        "waiting for 1 job that cannot run again: exec 'long' is running")
    held = [client.submit("exec", {"argv": ["true"]}), client.submit("echo", rerun=False)]
    assert client.run("exec", {"argv": ["true"]}, durable=True, rerun=True)["state"] == "succeeded"
    assert client.run("echo")["state"] == "succeeded"
    refusal = refusal_of(client, "run", task="exec", args={"argv": ["true"]})
    assert refusal.reason == "shutting_down" and "--detach" in str(refusal)

    assert [client.call("get", request_id=job)["state"] for job in held] == ["queued"] * 2
    assert [client.task_stats(task)["held_by"] for task in ("exec", "echo")] == ["restart"] * 2
    assert client.call("stats")["restart"] == client.call("restart") == {
        "state": "waiting", "waiting_for": 1,
        "jobs": [{"request_id": "long", "task": "exec", "state": "running"}]}
    for command in ("stats", "top"):
        assert "restart  waiting for 1 job" in output_of(daemon, command)

    (folder / "go").touch()
    client = after_restart(daemon, client)
    for job in ("long", *held):
        assert (ended(client, job)["state"], ended(client, job)["attempts"]) == ("succeeded", 1)


def test_attached_jobs_that_were_accepted_run_first(daemon: Daemon, folder: Path) -> None:
    client = daemon.start({**IMPATIENT, "tasks": {"exec": {"concurrency": 1}}})
    calls = [client.send("run", task="exec", args={"argv": gated(folder)}) for _ in range(3)]
    held = client.submit("exec", {"argv": ["true"]})
    # To wait for this one would be to wait for ever.
    dependent = client.send("run", task="echo", rerun=False, after=[held])
    assert client.call("restart")["waiting_for"] == 3
    (folder / "go").touch()
    assert [client.result(call)["state"] for call in calls] == ["succeeded"] * 3
    assert client.result(dependent)["error"]["kind"] == "interrupted"
    assert ended(after_restart(daemon, client), held)["state"] == "succeeded"


def test_it_does_not_wait_for_a_job_that_can_run_again(daemon: Daemon, folder: Path) -> None:
    client = daemon.start(IMPATIENT)
    job = start_command(client, folder, rerun=True)
    assert client.call("restart")["state"] == "draining"
    client = after_restart(daemon, client)
    (folder / "go").touch()
    assert (ended(client, job)["state"], ended(client, job)["attempts"]) == ("succeeded", 2)


def test_now_ends_the_wait(daemon: Daemon, folder: Path) -> None:
    client = daemon.start(IMPATIENT)
    job = start_command(client, folder)
    assert client.call("restart")["state"] == "waiting"
    assert output_of(daemon, "restart", "--now").startswith("restarting")
    assert ended(after_restart(daemon, client), job)["error"]["kind"] == "interrupted"


@pytest.mark.parametrize("now", [False, True])
def test_sigterm_turns_it_into_a_stop(daemon: Daemon, folder: Path, now: bool) -> None:
    client = daemon.start({"shutdown_grace": "1h"})
    job = start_command(client, folder)
    client.call("restart", now=now)
    os.kill(daemon.pid, signal.SIGTERM)
    until(lambda: "restart" not in client.call("stats"))
    assert refusal_of(client, "restart").reason == "shutting_down"
    (folder / "go").touch()
    assert daemon.process and daemon.process.wait(DEADLINE) == 0 and not daemon.socket.exists()
    assert ended(daemon.start(), job)["state"] == "succeeded"


@pytest.mark.skipif(os.geteuid() != 0, reason="a second user needs root")
def test_others_can_neither_order_it_nor_see_whose_job_it_waits_for(
    daemon: Daemon, folder: Path
) -> None:
    client = daemon.start({**IMPATIENT, "socket": {"mode": "0666"}})
    start_command(client, folder)
    other = daemon.connect_as("nobody")
    assert refusal_of(other, "restart").reason == "forbidden"
    client.call("restart")
    assert other.call("stats")["restart"] == {"state": "waiting", "waiting_for": 1, "jobs": []}


def test_an_upgrade_keeps_the_old_runner_until_it_runs_the_new_program(
    daemon: Daemon, programs: Path, folder: Path
) -> None:
    client = daemon.start(IMPATIENT)
    job = start_command(client, folder)
    runner = (programs / "jobmill-runner").read_bytes()
    replace(programs / "jobmilld", (programs / "jobmilld").read_bytes())
    replace(programs / "jobmill-runner", b"#!/bin/false\n")
    client.call("restart")
    for task in ("echo", "exec"):
        before, plugin = client.runner_pid(task), daemon.build / f"plugins/{task}.so"
        replace(plugin, plugin.read_bytes() + b"another build")
        until(lambda: client.runner_pid(task) not in (0, before))
    assert client.run("echo")["state"] == "succeeded"
    assert os.readlink(f"/proc/{daemon.pid}/exe").endswith("(deleted)")

    replace(programs / "jobmill-runner", runner)
    (folder / "go").touch()
    assert ended(after_restart(daemon, client), job)["state"] == "succeeded"
    assert os.readlink(f"/proc/{daemon.pid}/exe") == str(programs / "jobmilld")


def test_it_follows_a_link_that_was_switched(daemon: Daemon, programs: Path, folder: Path) -> None:
    shutil.copytree(programs.parent, folder / "next")
    daemon.build = folder / "current"
    daemon.build.symlink_to(programs.parent)
    client = daemon.start()
    daemon.build.unlink()
    daemon.build.symlink_to(folder / "next")
    client.call("restart")
    after_restart(daemon, client)
    assert os.readlink(f"/proc/{daemon.pid}/exe") == str(folder / "next/bin/jobmilld")


@pytest.mark.parametrize("program, cause", [
    (None, "cannot run"),
    (b"#!/bin/sh\necho no such setting >&2; exit 1", "--check failed: no such setting;"),
    (b"#!/bin/sh\nexit 7", "code 7"),
    (b"#!/bin/sh\nkill -9 $$", "SIGKILL"),
])
def test_a_program_that_would_not_start_is_refused(
    daemon: Daemon, programs: Path, program: bytes | None, cause: str
) -> None:
    client = daemon.start()
    (programs / "jobmilld").unlink()
    if program:
        replace(programs / "jobmilld", program)
    done = daemon.cli("restart", "--now")
    assert done.returncode == 3 and cause.encode() in done.stderr
    assert client.run("exec", {"argv": ["true"]})["state"] == "succeeded"


def test_so_are_settings_that_would_not_work_and_a_missing_runner(
    daemon: Daemon, programs: Path
) -> None:
    client = daemon.start()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for settings, cause in (
            ({"shutdown_grase": "1s"}, "shutdown_grase"),
            ({"cluster": {"url": f"nats://{address}"}}, "a stop and a start"),
            ({"metrics": {"listen": address}}, "cannot listen"),
            ({"socket": {"group": "no-such-group"}}, "no-such-group"),
        ):
            daemon.configure(settings)
            assert cause in str(refusal_of(client, "restart"))
    daemon.configure({})
    (programs / "jobmill-runner").unlink()
    assert "jobmill-runner" in str(refusal_of(client, "restart"))
    assert client.run("exec", {"argv": ["true"]})["state"] == "succeeded"


def test_settings_that_go_bad_during_the_wait_abandon_it(daemon: Daemon, folder: Path) -> None:
    client = daemon.start()
    start_command(client, folder)
    client.call("restart")
    held = client.submit("exec", {"argv": ["true"]})
    daemon.configure({"shutdown_grase": "1s"})
    (folder / "go").touch()
    assert ended(client, held)["state"] == "succeeded"
    restart = client.call("stats")["restart"]
    assert restart["state"] == "abandoned" and "shutdown_grase" in restart["error"]
    assert "restart  abandoned: " in output_of(daemon, "stats")
    daemon.configure({})
    client.call("restart")
    after_restart(daemon, client)


def describe_process(daemon: Daemon, client: Connection) -> Any:
    process = Path(f"/proc/{daemon.pid}")
    status = (process / "status").read_text().splitlines()
    variables = "env | grep -Ev 'JOBMILL_(COMMAND|TOKEN|REQUEST_ID)'"
    argv = ["sh", "-c", f"ulimit -Sn; {variables}; grep Sig[BI] /proc/self/status"]
    client.run("exec", {"argv": argv})
    return ((process / "cmdline").read_bytes(), (process / "limits").read_text(),
            [line for line in status if line.startswith(("SigIgn", "SigCgt", "Umask"))],
            "".join(client.notifications.pop(0)["params"]["data"]["stdout"]
                    for _ in range(len(client.notifications))),
            daemon.socket.stat().st_ino)


def test_the_process_and_its_commands_are_as_they_were(daemon: Daemon) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = daemon.start(
        {"metrics": {"listen": f"127.0.0.1:{port}"}}, env={**os.environ, "LANG": "C.test"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (333, 4096)))
    before = describe_process(daemon, client)
    assert before[3].startswith("333\n") and "LANG=C.test" in before[3]
    descriptors = set()
    for _ in range(3):
        client.call("restart")
        client = after_restart(daemon, client)
        assert describe_process(daemon, client) == before
        descriptors.add(len(os.listdir(f"/proc/{daemon.pid}/fd")))
    assert len(descriptors) == 1
    with socket.create_connection(("127.0.0.1", port)) as http:
        http.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"jobmill_uptime_seconds" in http.makefile("rb").read()
    assert daemon.stop() == 0 and not daemon.socket.exists()


def test_a_signal_that_comes_between_the_programs_is_kept(
    daemon: Daemon, programs: Path, folder: Path
) -> None:
    client = daemon.start()
    (programs / "jobmilld").rename(programs / "real")
    replace(programs / "jobmilld", f"""#!/usr/bin/python3
import os, sys
if "--check" not in sys.argv:
    os.kill(os.getpid(), 15)
os.execv("{programs}/real", sys.argv)""".encode())
    client.call("restart")
    assert daemon.process and daemon.process.wait(DEADLINE) == 0


def test_no_submit_is_turned_away(daemon: Daemon) -> None:
    client = daemon.start()
    accepted: list[str] = []
    is_over = False

    def submit_until_over() -> None:
        while not is_over and len(accepted) < 20_000:
            accepted.append(output_of(daemon, "submit", "echo", "--tag", "t", "--no-rerun"))

    with ThreadPoolExecutor() as threads:
        submitter = threads.submit(submit_until_over)
        try:
            for _ in range(3):
                count = len(accepted)
                until(lambda: len(accepted) > count or submitter.done())
                client.call("restart")
                client = after_restart(daemon, client)
        finally:
            is_over = True
        submitter.result()
    assert client.call("wait", tag="t")["succeeded"] == len(accepted)


def test_under_systemd_it_reloads_and_keeps_that_socket(daemon: Daemon, folder: Path) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(folder / "notify"))
        notices.settimeout(DEADLINE)
        daemon.wrapper = ["systemd-socket-activate", "-l", str(daemon.socket),
                          "-E", f"NOTIFY_SOCKET={folder}/notify", "-E", "WATCHDOG_USEC=2000000"]
        client = daemon.start()
        heard: list[bytes] = []

        def hear(notice: bytes) -> None:
            heard.append(notices.recv(4096).split(b"\n")[0])
            if heard[-1] != notice:
                hear(notice)

        hear(b"READY=1")
        client.call("restart")
        for notice in (b"RELOADING=1", b"READY=1", b"WATCHDOG=1"):
            hear(notice)
        assert b"STOPPING=1" not in heard
    assert after_restart(daemon, client).run("echo")["state"] == "succeeded"
    assert daemon.stop() == 0 and daemon.socket.exists()


def test_as_process_1(daemon: Daemon, folder: Path) -> None:
    daemon.wrapper = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*daemon.wrapper, "true"]).returncode != 0:
        pytest.skip("a namespace needs root")
    client = daemon.start(IMPATIENT)
    job = start_command(client, folder)
    client.call("restart")
    (folder / "go").touch()
    client = after_restart(daemon, client)
    assert ended(client, job)["state"] == "succeeded"
    client.send("run", task="exec", args={"argv": ["sh", "-c", "kill 1"]})
    assert daemon.process and daemon.process.wait(DEADLINE) == 0


def test_a_host_finishes_its_guests_and_takes_no_more(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    host = site.add("host", ["exec"], IMPATIENT)
    first = start_command(owner, folder, cluster=True)
    assert host.call("restart")["waiting_for"] == 1
    second = owner.submit("exec", {"argv": gated(folder, "second")}, cluster=True)
    assert owner.call("restart")["state"] == "draining"
    owner = after_restart(site.daemons["owner"], owner)
    (folder / "go").touch()
    after_restart(site.daemons["host"], host)
    (folder / "second").touch()
    assert [ended(owner, job)["state"] for job in (first, second)] == ["succeeded"] * 2
    assert (starts(folder), starts(folder, "second")) == (1, 1)
