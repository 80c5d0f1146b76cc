"""What a stop of the daemon means for durable jobs and their callers."""

import signal

import pytest
from harness import DEADLINE, Connection, Daemon, Refused, until
from test_cli_support import started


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
