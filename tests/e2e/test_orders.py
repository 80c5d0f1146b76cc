"""What was ordered or used up before a restart holds after it."""

import signal
from pathlib import Path

import pytest
from harness import Connection, Daemon, Refused, fill, until

BOTH_WAYS = pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])


@BOTH_WAYS
def test_a_pause_holds_and_so_does_a_resume(
    daemon: Daemon, client: Connection, how: signal.Signals
) -> None:
    client.call("pause")
    daemon.stop(how)
    client = daemon.start()
    job = client.submit("echo")
    assert client.task_stats("echo")["held_by"] == "paused" and "are paused" in daemon.log()
    client.call("resume", task="hold")
    daemon.stop(how)

    client = daemon.start()
    assert client.run("hold")["state"] == "succeeded"
    assert client.call("get", request_id=job)["state"] == "queued"
    client.call("resume")
    daemon.stop(how)
    assert daemon.start().run("echo")["state"] == "succeeded"


def test_a_pause_that_cannot_be_stored_says_so(daemon: Daemon, small_disk: Path) -> None:
    client = daemon.start()
    fill(small_disk)
    with pytest.raises(Refused, match="a restart now would undo it"):
        client.call("pause")
    client.send("run", task="echo")
    assert client.task_stats("echo")["held_by"] == "paused"
    (small_disk / "ballast").unlink()


@BOTH_WAYS
def test_a_rate_is_not_given_afresh(daemon: Daemon, how: signal.Signals) -> None:
    daemon.start({"tasks": {"echo": {"rate": "1/1h"}}}).run("echo", durable=True)
    daemon.stop(how)
    client = daemon.start()
    client.submit("echo")
    assert client.task_stats("echo")["held_by"] == "rate"


def test_a_job_that_was_being_cancelled_does_not_run_again(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"kill_grace": "1h"})
    job = client.submit("spin", {"trace": str(folder / "trace")})
    until((folder / "trace").exists)
    client.send("cancel", request_id=job)
    client.run("echo", durable=True)  # its commit comes after the cancel's
    daemon.stop(signal.SIGKILL)
    outcome = daemon.start().call("wait", request_id=job)
    assert (outcome["state"], outcome["attempts"]) == ("cancelled", 1)
