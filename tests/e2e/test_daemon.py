"""The daemon's start, settings, signals and stop."""

import json
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Connection, Daemon, Json, Refused, alive, until


def run_daemon(daemon: Daemon, *flags: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*daemon.command(), *flags], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("umask", [0o000, 0o077])
@pytest.mark.parametrize("settings, mode", [("", 0o600), ('socket: {mode: "0660"}', 0o660)])
def test_modes_do_not_depend_on_the_umask(
    daemon: Daemon, umask: int, settings: str, mode: int
) -> None:
    daemon.start(settings, umask=umask)
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == mode
    assert stat.S_IMODE(daemon.state.stat().st_mode) == 0o700


def test_it_starts_over_a_stale_socket_and_refuses_beside_a_live_one(daemon: Daemon) -> None:
    daemon.start()
    daemon.stop(signal.SIGKILL)
    daemon.start()
    inode = daemon.socket.stat().st_ino
    second = run_daemon(daemon)
    assert second.returncode == 1 and "already running on" in second.stderr
    other_socket = [part.replace("jobmill.sock", "other.sock") for part in daemon.command()]
    assert b"state folder" in subprocess.run(other_socket, capture_output=True).stderr
    assert daemon.socket.stat().st_ino == inode and daemon.connect().run("echo")


def test_a_file_in_the_way_of_the_socket_is_left_alone(daemon: Daemon) -> None:
    daemon.socket.write_text("precious")
    assert "not a socket" in run_daemon(daemon).stderr and daemon.socket.read_text() == "precious"


def test_check_names_file_line_and_nearest_key(daemon: Daemon) -> None:
    daemon.configure("pool:\n  min_threads: 2\n  max_thread: 4\n")
    for flags in (["--check"], []):
        result = run_daemon(daemon, *flags)
        assert result.returncode == 1
        assert (
            f"{daemon.config}:3: pool: unknown key 'max_thread'; did you mean 'max_threads'?"
            in result.stderr
        )


def test_the_example_settings_are_valid_as_shipped_and_uncommented(daemon: Daemon) -> None:
    example = (ROOT / "config/jobmill.yaml").read_text()
    (daemon.folder / "images.env").touch()
    uncommented = "".join(
        line[2:]
        for line in example.splitlines(keepends=True)
        if line.startswith("#") and not line.startswith("##")
    )
    for text in (
        example,
        uncommented.replace("/etc/jobmill/images", "images"),
    ):
        daemon.configure(text)
        assert run_daemon(daemon, "--check").returncode == 0
    assert "schedules:" in uncommented


def test_bad_settings_leave_the_old_ones_in_force(daemon: Daemon) -> None:
    client = daemon.start({"queue": {"capacity": 7}})
    daemon.configure("queue: {capacity: many}")
    with pytest.raises(Refused, match=":1: queue.capacity: 'many' is not a whole number"):
        client.call("reload")
    assert client.call("configure")["queue"]["capacity"] == 7
    daemon.configure({"queue": {"capacity": 8}})
    os.kill(daemon.pid, signal.SIGHUP)
    until(lambda: client.call("configure")["queue"]["capacity"] == 8)


def test_sigterm_lets_jobs_finish_interrupts_the_endless_and_tells_everyone(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start({"shutdown_grace": "2s", "kill_grace": "50ms"})
    runner = client.runner_pid("hold")
    short = client.send("run", task="hold", args={"gate": str(folder / "go")})
    endless = client.send("run", task="spin")
    until(lambda: client.call("stats")["running"] == 2)
    delayed = client.send("run", task="echo", delay=3600)
    kept = client.send("wait", request_id=client.submit("echo", delay=3600))
    client.call("tasks")
    os.kill(daemon.pid, signal.SIGTERM)
    assert client.notification()["method"] == "shutdown"
    (folder / "go").touch()
    refused = client.send("run", task="echo")
    assert client.result(short)["state"] == "succeeded"
    assert [client.result(job)["error"]["kind"] for job in (endless, delayed)] == [
        "interrupted"
    ] * 2
    assert [client.reply(job)["error"]["data"]["reason"] for job in (refused, kept)] == [
        "shutting_down"
    ] * 2
    assert daemon.process and daemon.process.wait(60) == 0
    assert not daemon.socket.exists() and not alive(runner)


def test_a_second_signal_ends_it_at_once(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"shutdown_grace": "1h"})
    runner = client.runner_pid("spin")
    client.send("run", task="spin", request_id="s")
    client.until_state("s", "running")
    os.kill(daemon.pid, signal.SIGTERM)
    client.notification()
    assert daemon.stop(signal.SIGINT) == 1
    until(lambda: not alive(runner))


def test_with_few_descriptors_extra_clients_are_refused_and_the_rest_works(daemon: Daemon) -> None:
    client = daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    crowd = [daemon.connect() for _ in range(200)]
    assert "too many connections" in crowd[-1].receive()["error"]["message"]
    os.kill(client.runner_pid("echo"), signal.SIGKILL)
    assert client.run("echo", durable=True)["state"] == "succeeded"
    assert crowd[0].run("exec", {"argv": ["true"]})["state"] == "succeeded"
    assert until(lambda: daemon.log().count("too many connections")) <= 2


def switches(pids: list[int]) -> int:
    lines = [
        line
        for pid in pids
        for status in Path(f"/proc/{pid}/task").glob("*/status")
        for line in status.read_text().splitlines()
        if "ctxt_switches" in line
    ]
    return sum(int(line.split()[1]) for line in lines)


@pytest.mark.unsanitized
def test_when_idle_nothing_wakes(daemon: Daemon) -> None:
    client = daemon.start()
    for task, args in (("echo", {}), ("sleep", {"ms": 1}), ("exec", {"argv": ["true"]})):
        client.run(task, args, durable=True)
    pids = [daemon.pid, *(task["pid"] for task in client.call("tasks")["tasks"])]

    def quiet_for_a_while() -> bool:
        before = switches(pids)
        client.socket.settimeout(3)
        with pytest.raises(TimeoutError):
            client.socket.recv(1)
        return switches(pids) == before

    until(quiet_for_a_while)


def test_json_logs_carry_task_and_request_id(daemon: Daemon) -> None:
    daemon.install("probes")
    daemon.start({"log": {"format": "json"}}).run("fail", {"how": "bytes"}, request_id='a"\n')
    daemon.stop()
    lines = [json.loads(line) for line in daemon.log_path.read_bytes().splitlines()]
    assert [
        (line["level"], line["task"], line["request_id"]) for line in lines if "task" in line
    ] == [("warning", "fail", 'a"\n')]


def test_metrics_pass_promtool_from_the_socket_and_over_http(daemon: Daemon) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = daemon.start(
        {
            "metrics": {"listen": f"127.0.0.1:{port}"},
            "commands": {'odd"\\\nname': {"argv": ["true"]}},
        }
    )
    client.run("echo")

    def get(path: str) -> bytes:
        with socket.create_connection(("127.0.0.1", port)) as http:
            http.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            return http.makefile("rb").read()

    assert get("/").startswith(b"HTTP/1.1 404")
    for text in (
        client.call("stats", format="prometheus")["text"].encode(),
        get("/metrics").partition(b"\r\n\r\n")[2],
    ):
        assert b'jobmill_jobs_finished_total{task="echo",state="succeeded"} 1\n' in text
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)


def test_systemd_is_asked_for_time_while_a_backlog_is_recovered(daemon: Daemon) -> None:
    client = daemon.start()
    for call in client.send_many(10_001, "submit", task="echo", delay=3600):
        client.result(call)
    daemon.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(daemon.folder / "notify"))
        notices.settimeout(60)
        daemon.start(env={**os.environ, "NOTIFY_SOCKET": str(daemon.folder / "notify")})
        heard = [notices.recv(4096).split(b"\n")[0] for _ in range(3)]
    assert heard == [b"EXTEND_TIMEOUT_USEC=90000000"] * 2 + [b"READY=1"]


def test_socket_activation_readiness_watchdog_and_stop(daemon: Daemon, folder: Path) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(folder / "notify"))
        notices.settimeout(60)
        daemon.process = subprocess.Popen(
            [
                "systemd-socket-activate",
                "-l",
                daemon.socket,
                "-E",
                f"NOTIFY_SOCKET={folder}/notify",
                "-E",
                "WATCHDOG_USEC=100000",
                *daemon.command(),
            ],
            stderr=subprocess.DEVNULL,
        )
        client: Connection | None = until(daemon.try_connect)
        assert client and client.run("echo", 5)["value"] == 5

        def hear(start: bytes) -> bytes:
            return until(lambda: (notice := notices.recv(4096)).startswith(start) and notice) or b""

        assert hear(b"READY=1") == b"READY=1\nSTATUS=Serving 4 tasks"
        hear(b"WATCHDOG=1")
        os.kill(daemon.pid, signal.SIGHUP)
        hear(b"RELOADING=1")
        hear(b"READY=1")
        os.kill(daemon.pid, signal.SIGTERM)
        hear(b"STOPPING=1")
    # The socket is closed first, since unread notices would fill it and block the daemon.
    assert daemon.process.wait(60) == 0 and daemon.socket.exists()


def test_version_and_wrong_usage() -> None:
    assert subprocess.check_output([BUILD / "bin/jobmilld", "--version"]).startswith(b"jobmilld 0.")
    for flags in (["--sock"], ["--check", "--config", ""], ["--check", "stray"]):
        assert subprocess.run([BUILD / "bin/jobmilld", *flags], capture_output=True).returncode == 2


@pytest.mark.unsanitized  # TSan flushes stderr even in _exit()
def test_it_stops_although_nobody_reads_its_log(daemon: Daemon) -> None:
    daemon.install("probes")
    with subprocess.Popen(daemon.command(), stderr=subprocess.PIPE) as daemon.process:
        client = until(daemon.try_connect)
        assert client
        for job in client.send_many(300, "run", task="hold", args={"log": "x" * 3000}):
            client.result(job)
        assert daemon.stop() == 0


def test_it_leaves_a_socket_that_is_no_longer_its_own(daemon: Daemon, folder: Path) -> None:
    daemon.start()
    with socket.create_server(str(folder / "successor"), family=socket.AF_UNIX):
        (folder / "successor").rename(daemon.socket)
        until(lambda: "new clients cannot connect" in daemon.log())
        daemon.stop()
    assert daemon.socket.exists()


@pytest.mark.parametrize("removal", ["rm run/sock", "rm -r run", "mv run away"])
def test_it_listens_again_once_its_socket_is_removed(
    daemon: Daemon, folder: Path, removal: str
) -> None:
    daemon.socket = folder / "run/sock"
    client = daemon.start({"socket": {"mode": "0660"}})
    for _ in range(2):
        shutil.rmtree(folder / "away", ignore_errors=True)
        os.kill(daemon.pid, signal.SIGSTOP)  # or it may refill the folder under `rm -r`
        removed = subprocess.run(removal.split(), cwd=folder)
        os.kill(daemon.pid, signal.SIGCONT)
        assert removed.returncode == 0
        newcomer = until(daemon.try_connect)
        assert newcomer and newcomer.run("echo", 1)["value"] == client.run("echo", 1)["value"]
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660


def test_names_in_the_settings_that_nothing_has_are_logged(daemon: Daemon) -> None:
    daemon.start({"plugins": {"slep": {}}, "tasks": {"echo": {"allow": {"users": ["no-one"]}}}})
    until(lambda: "did you mean 'sleep'" in daemon.log() and "no user 'no-one'" in daemon.log())


@pytest.mark.parametrize("settings, said", [
    ({"tasks": {"ehco": {"retries": 1}}}, "no task 'ehco'; did you mean 'echo'?"),
    ({"commands": {"c": {"argv": ["pwd"], "cwd": "/usr"}}, "tasks": {"c": {"cwd": "/etc"}}},
     "tasks.c.cwd has no effect"),
    ({"plugins": {"slep": {}}}, "did you mean 'sleep'?"),
    ({"tasks": {"echo": {"allow": {"groups": ["no-ones"]}}}}, "no group 'no-ones'"),
])
def test_a_reload_tells_its_caller_of_such_names(daemon: Daemon, settings: Json, said: str) -> None:
    daemon.start()
    daemon.configure(settings)
    done = daemon.cli("reload")
    assert done.returncode == 0 and said in done.stderr.decode()


def test_a_check_whose_answer_cannot_be_written_fails(daemon: Daemon) -> None:
    with open("/dev/full", "wb") as full:
        assert subprocess.run([*daemon.command(), "--check"], stdout=full).returncode == 1
