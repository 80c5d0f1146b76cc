"""Jobs that expire, and tasks that say when to try again."""

import signal

import pytest
from harness import Connection, Daemon, Refused

PAST = "2020-01-01T00:00:00Z"


def test_a_job_expires_across_a_kill_and_a_retry_starts_its_time_again(daemon: Daemon) -> None:
    client = daemon.start({})
    client.call("pause")
    job = client.submit("echo", expires=2)
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    outcome = client.call("wait", request_id=job)
    assert (outcome["error"]["kind"], outcome["attempts"]) == ("expired", 0)
    assert len(client.call("list", error_kind="expired")["jobs"]) == 1

    client.call("resume")
    client.call("retry", request_id=job)
    assert client.call("wait", request_id=job)["state"] == "succeeded"
    assert client.call("get", request_id=job)["expires"] == 2


def test_retries_end_at_the_tasks_expiry(daemon: Daemon) -> None:
    backoff = {"initial": "10ms", "max": "10ms"}
    policy = {"expires": "1s", "retries": 9999, "backoff": backoff}
    client = daemon.start({"tasks": {"exec": policy}})
    outcome = client.run("exec", {"argv": ["false"]})
    assert outcome["error"] == {"kind": "expired", "message": "it expired before its next attempt"}


def test_a_time_that_has_passed_starts_nothing_and_is_not_retried(client: Connection) -> None:
    job = client.submit("echo", expires=PAST)
    assert client.call("wait", request_id=job)["error"]["kind"] == "expired"
    with pytest.raises(Refused, match="has passed"):
        client.call("retry", request_id=job)


def test_the_command_line_takes_a_duration_or_a_time(daemon: Daemon, client: Connection) -> None:
    assert daemon.cli("run", "echo", "--expires", "1h").returncode == 0
    assert b"it expired" in daemon.cli("run", "echo", "--expires", PAST).stderr
    assert b"not a duration" in daemon.cli("run", "echo", "--expires", "soon").stderr
