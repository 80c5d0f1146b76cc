"""What a stop of the daemon means for durable jobs and their callers."""

import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from harness import DEADLINE, Connection, Daemon, Refused, until
from test_cli_support import JOBMILL, output_of, started
from test_rerun import gated, starts


def start_draining(daemon: Daemon, client: Connection) -> None:
    assert daemon.process
    daemon.process.terminate()
    assert client.notification()["method"] == "shutdown"


def test_callers_learn_that_their_job_is_kept(daemon: Daemon, client: Connection) -> None:
    call = client.send("run", task="echo", durable=True, delay=3600)
    with started(daemon, "run", "echo", "--durable", "--delay", "1h", "--id", "mine") as process:
        until(lambda: client.call("stats")["waiting"] == 2)
        daemon.stop()
        assert process.wait(DEADLINE) == 3 and b"jobmill wait mine" in process.stderr.read()
    with pytest.raises(Refused) as refusal:
        client.result(call)
    assert refusal.value.data["job_kept"] and refusal.value.reason == "shutting_down"


def test_no_job_is_blamed_for_a_second_signal(daemon: Daemon) -> None:
    client = daemon.start()
    client.submit("sleep", {"ms": 9e6}, request_id="long")
    for _ in range(6):
        client.until_state("long", "running")
        client.run("sleep", {"ms": 30}, durable=True)  # by when the start is on disk
        assert daemon.process
        daemon.process.send_signal(signal.SIGTERM)
        assert client.notification()["method"] == "shutdown"
        assert daemon.stop() == 1
        client = daemon.start()
    assert client.call("cancel", request_id="long")["state"] == "cancelled"


@pytest.mark.parametrize("activated", [False, True])
def test_during_a_drain_durable_jobs_are_stored_and_not_started(
    daemon: Daemon, folder: Path, activated: bool
) -> None:
    if activated:
        daemon.wrapper = ["systemd-socket-activate", "-l", str(daemon.socket)]
    client = daemon.start({"shutdown_grace": "1h"})
    argv = gated(folder)
    argv[-1] += f"; {JOBMILL} --socket {daemon.socket} submit echo --tag late"
    parent = client.submit("exec", {"argv": argv})
    until(lambda: starts(folder))
    with started(daemon, "map", "echo", "--detach", "--tag", "late") as mapping:
        mapping.stdin.write(b"1\n")
        until(lambda: client.call("stats")["succeeded"])
        start_draining(daemon, client)
        mapping.stdin.write(b"2\n")
        mapping.stdin.close()
        assert mapping.wait(DEADLINE) == 0, mapping.stderr.read()
    client.submit("echo", tag="late")
    output_of(daemon, "submit", "echo", "--tag", "late")
    output_of(daemon, "exec", "--detach", "--tag", "late", "--", "true")
    refused = daemon.cli("run", "echo")
    assert refused.returncode == 3 and b"is stopping" in refused.stderr
    assert client.call("stats")["queued"] == 4

    (folder / "go").touch()
    assert daemon.process and daemon.process.wait(DEADLINE) == 0
    daemon.wrapper = []
    client = daemon.start()
    assert client.call("get", request_id=parent)["state"] == "succeeded"
    assert client.call("wait", tag="late")["succeeded"] == 6


def test_a_flood_neither_keeps_it_from_stopping_nor_loses_a_job(
    daemon: Daemon, folder: Path
) -> None:
    client = daemon.start({"shutdown_grace": "1h"})
    client.submit("exec", {"argv": gated(folder)})
    until(lambda: starts(folder))
    start_draining(daemon, client)
    flooder, most, acknowledged = daemon.connect(), 900_000, 0
    burst = flooder.line("submit", task="echo", delay=3600) * 100

    def flood() -> None:
        with suppress(OSError):
            for _ in range(most // 100):
                flooder.socket.sendall(burst)

    sender = threading.Thread(target=flood)
    sender.start()
    with pytest.raises(ConnectionError):
        while True:
            acknowledged += "result" in flooder.receive()
            if acknowledged == 1000:
                (folder / "go").touch()
    sender.join()
    assert daemon.process and daemon.process.wait(DEADLINE) == 0
    assert 1000 <= acknowledged <= daemon.start().call("stats")["waiting"] < most
