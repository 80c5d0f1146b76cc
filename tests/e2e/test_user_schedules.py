"""Schedules that applications set."""

import os
import signal

import pytest
from harness import Connection, Daemon, Json, Refused, until


def names(client: Connection) -> list[str]:
    return [entry["name"] for entry in client.call("schedules")["schedules"]]


def test_a_schedule_survives_a_kill_and_so_does_its_removal(daemon: Daemon) -> None:
    client = daemon.start({})
    for cron in ("@yearly", "@every 1s"):
        done = daemon.cli("schedules", "set", "tick", cron, "echo", f"by={cron}", "--tag", "t")
        assert done.returncode == 0, done.stderr
    client.call("schedules.set", name="gone", cron="0 0 L * *", task="echo")
    assert client.call("schedules.remove", name="gone") == {"removed": True}
    assert client.call("schedules.remove", name="gone") == {"removed": False}
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    client.call("reload")
    assert names(client) == ["tick"]
    before = len(client.call("list", tag="t")["jobs"])
    until(lambda: len(client.call("list", tag="t")["jobs"]) > before)
    assert client.call("list", tag="t")["jobs"][0]["args"] == {"by": "@every 1s"}
    assert daemon.cli("schedules", "remove", "tick").returncode == 0
    assert names(client) == []


@pytest.mark.parametrize("change, cause", [
    ({"cron": "61 * * * *"}, "no minute"),
    ({"timezone": "Mars/Olympus"}, "no time zone"),
    ({"timezone": "Europe/../Europe/Paris"}, "no time zone"),
    ({"expires": "2020-01-01T00:00:00Z"}, "duration"),
    ({"task": "nothing"}, "unknown task"),
    ({"request_id": "x"}, "request_id"),
    ({"args": "x" * 20000}, "16KiB"),
    ({"name": "nightly"}, "in the settings"),
], ids=range(8))
def test_a_bad_schedule_is_refused(daemon: Daemon, change: Json, cause: str) -> None:
    client = daemon.start({"schedules": {"nightly": {"cron": "@daily", "task": "echo"}}})
    with pytest.raises(Refused, match=cause):
        client.call("schedules.set", **{"name": "a", "cron": "@daily", "task": "echo", **change})
    assert names(client) == ["nightly"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_names_are_each_users_own_and_grants_count_at_each_run(daemon: Daemon) -> None:
    settings = {"socket": {"mode": "0666"},
                "schedules": {"nightly": {"cron": "@yearly", "task": "echo"}}}
    root = daemon.start({**settings, "tasks": {"echo": {"allow": {"users": ["nobody"]}}}})
    guest = daemon.connect_as("nobody")
    root.call("schedules.set", name="tick", cron="@yearly", task="echo")
    guest.call("schedules.set", name="tick", cron="@every 1s", task="echo")
    assert (names(guest), names(root)) == (["tick"], ["nightly", "tick", "tick"])
    for method, params, cause in (
        ("schedules.set", {"name": "x", "cron": "@daily", "task": "sleep"}, "may not run"),
        ("schedules.run", {"name": "nightly"}, "no schedule"),
        ("schedules.remove", {"name": "tick", "user": "root"}, "only root"),
        ("schedules", {"user": "root"}, "only root"),
    ):
        with pytest.raises(Refused, match=cause):
            guest.call(method, **params)
    assert until(lambda: guest.call("list")["jobs"])[0]["user"] == "nobody"

    daemon.configure(settings)
    root.call("reload")
    until(lambda: "you may not run 'echo'" in daemon.log())
    assert root.call("schedules.remove", name="tick", user="nobody")["removed"]
