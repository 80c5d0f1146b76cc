"""Time zones, and wall clocks that are set."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import Connection, Daemon

NOON = {"schedules": {"s": {"cron": "0 12 * * *", "task": "echo"}}}


def next_run(client: Connection) -> str:
    return str(client.call("schedules")["schedules"][0]["next_at"][11:16])


@pytest.mark.parametrize("zone, in_utc", [
    ("JST-9", "03:00"), ("<+0545>-5:45", "06:15"), (":Asia/Tokyo", "03:00"), ("", "12:00"),
    ("/usr/share/zoneinfo/Asia/Kolkata", "06:30"), ("AAA3BBB,J1/0,J365/25", "14:00"),
])
def test_a_schedule_uses_the_zone_that_date_uses(daemon: Daemon, zone: str, in_utc: str) -> None:
    assert next_run(daemon.start(NOON, env={**os.environ, "TZ": zone})) == in_utc


@pytest.mark.parametrize("zone", ["Asia/Tokio", "JST", "Asia", "JST-99"])
def test_a_zone_that_does_not_exist_is_refused(daemon: Daemon, zone: str) -> None:
    daemon.configure(NOON)
    done = subprocess.run([*daemon.command(), "--check"], env={"TZ": zone}, capture_output=True)
    assert done.returncode == 1 and f"TZ is '{zone}'" in done.stderr.decode()


def test_a_schedule_follows_a_change_of_the_systems_zone(daemon: Daemon, folder: Path) -> None:
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("a private /etc needs root")
    (folder / "etc").mkdir()
    link = folder / "etc/localtime"
    link.symlink_to("/usr/share/zoneinfo/Asia/Tokyo")
    daemon.wrapper = ["env", "-u", "TZ", "unshare", "--mount", "sh", "-ec",
                      'mount --bind "$0" /etc; exec "$@"', str(folder / "etc")]
    client = daemon.start(NOON)
    assert next_run(client) == "03:00"
    (folder / "etc/new").symlink_to("/usr/share/zoneinfo/Asia/Kolkata")
    (folder / "etc/new").rename(link)
    assert next_run(client) == "06:30"


@pytest.mark.unsanitized
def test_after_the_clock_is_set_back_only_periodic_schedules_run_again(daemon: Daemon) -> None:
    crons = {"often": "* * * * *", "office": "*/2 9-17 * * *", "daily": "30 13 * * *"}
    schedules = {name: {"cron": cron, "task": "echo", "tag": name} for name, cron in crons.items()}
    clock = daemon.with_fake_clock("@2030-01-01 13:29:01")
    client = daemon.start({"schedules": schedules}, env=clock)

    def runs_at(time: str) -> list[int]:
        daemon.set_clock(f"@2030-01-01 {time}")
        client.call("tasks")
        return [client.call("wait", tag=name)["count"] for name in crons]

    assert runs_at("13:30:01") == [1, 1, 1]
    assert runs_at("13:29:40") == runs_at("13:30:02") == [1, 1, 1]
    assert runs_at("11:30:01") == [1, 1, 1]
    assert runs_at("11:31:01") == [2, 1, 1]
    assert runs_at("13:30:01") == [3, 2, 1]


@pytest.mark.unsanitized
@pytest.mark.parametrize("restarts", [False, True])
def test_history_outlasts_a_clock_that_is_far_ahead(daemon: Daemon, restarts: bool) -> None:
    client = daemon.start(env=daemon.with_fake_clock("+0"))
    kept = client.run("echo", durable=True)["request_id"]
    daemon.set_clock("+40d")
    if restarts:
        daemon.stop()
        client = daemon.start(env=daemon.with_fake_clock("+40d"))
    client.call("reload")  # it starts a sweep
    client.run("echo", durable=True)
    daemon.set_clock("+0")
    assert client.call("get", request_id=kept)["state"] == "succeeded"
