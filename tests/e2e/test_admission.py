"""Every way into the queue keeps the same rules."""

import os

import pytest
from harness import Daemon, Refused, until


def test_jobs_that_wait_for_a_parked_job_do_not_take_its_room(daemon: Daemon) -> None:
    client = daemon.start({"queue": {"capacity": 2}})
    nap = {"task": "sleep", "args": {"ms": 1}}
    client.call("pause")
    calls = [client.send("run", **nap, delay=0.01) for _ in range(2)]
    calls.append(client.send("run", task="echo", request_id="a", on_finish=nap))
    calls += [client.send("run", **nap, after=["a"]) for _ in range(2)]
    client.call("resume")
    assert [client.result(call)["state"] for call in calls] == ["succeeded"] * 5


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_retry_needs_the_grant_of_each_callback(daemon: Daemon) -> None:
    daemon.install("probes")
    grant = {"allow": {"users": ["nobody"]}}
    root = daemon.start({"socket": {"mode": "0666"}, "tasks": {"fail": grant, "echo": grant}})
    user = daemon.connect_as("nobody")
    job = user.submit("fail", {"attempts": 9}, on_failure={"task": "echo"})
    assert user.call("wait", request_id=job)["state"] == "failed"
    daemon.configure({"socket": {"mode": "0666"}, "tasks": {"fail": grant}})
    root.call("reload")
    with pytest.raises(Refused, match="may not run 'echo'") as refusal:
        user.call("retry", request_id=job)
    assert refusal.value.reason == "forbidden"
    assert user.call("wait", task="echo")["count"] == 1


def test_retry_reopens_as_room_appears_and_goes_on_without_its_caller(daemon: Daemon) -> None:
    client = daemon.start()
    client.call("pause")
    for call in client.send_many(1500, "submit", task="echo", args="x" * 200, tag="all"):
        client.result(call)
    assert client.call("cancel", tag="all")["count"] == 1500
    client.call("configure", queue={"max_bytes": 65536})

    leaver = daemon.connect()
    leaver.send("retry", tag="all")
    until(lambda: client.call("stats")["queued"] > 0)
    leaver.close()
    assert client.call("stats")["queue_bytes"] <= 65536
    client.call("resume")
    until(lambda: client.call("wait", tag="all")["succeeded"] == 1500)
