"""The database file: retention, full disks and damage."""

import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import Connection, Daemon, Refused, fill, is_gone, until


def test_retention_by_age_spares_what_is_unfinished_or_still_needed(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"succeeded": "10ms", "failed": "1h"}})
    client.call("pause")
    needed, expiring, failed = client.submit("echo"), client.submit("echo"), client.submit("fail")
    waiting = client.submit("echo", delay=3600, after=[needed])
    client.call("resume")
    until(lambda: is_gone(client, expiring))
    assert not any(is_gone(client, name) for name in (needed, failed, waiting))


def test_disk_use_follows_retention_and_not_history(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"max_bytes": "1MiB"}})
    next_year = client.submit("echo", delay=365 * 86400)
    failed = client.run("fail", durable=True)["request_id"]
    for _ in range(20):
        jobs = client.send_many(2500, "run", task="echo", args="x" * 1000, durable=True)
        replies = {reply["id"]: reply for reply in (client.receive() for _ in jobs)}
    # History goes in the order of submission, and an older job may be the last to end.
    newest = replies[jobs[-1]]["result"]["request_id"]
    until(lambda: len(client.call("list", limit=1000)["jobs"]) < 600)
    assert [name for name in (next_year, failed, newest) if is_gone(client, name)] == []
    daemon.stop()
    assert (daemon.state / "jobs.db").stat().st_size < 4 * 2**20


def bytes_read(daemon: Daemon) -> int:
    return int(Path(f"/proc/{daemon.pid}/io").read_text().split()[1])


def pass_a_million(daemon: Daemon) -> None:
    for first in range(0, 1_000_000, 100_000):
        lines = b"".join(b"%d\n" % number for number in range(first, first + 100_000))
        done = daemon.cli("map", "echo", "--detach", "--tag", "many", "-q", input=lines)
        assert done.returncode == 0, done.stderr
    client = daemon.connect()
    until(lambda: client.call("stats")["succeeded"] >= 1_000_000)


@pytest.mark.unsanitized
def test_a_million_jobs_pass_one_that_waits_a_year(daemon: Daemon) -> None:
    client = daemon.start({"retention": {"max_bytes": "4MiB"}})
    next_year = client.submit("echo", delay=365 * 86400)
    pass_a_million(daemon)
    until(lambda: (daemon.state / "jobs.db").stat().st_size < 16 * 2**20)
    assert client.call("stats")["store"]["bytes"] < 64 * 2**20  # with the write-ahead log
    assert client.call("get", request_id=next_year)["state"] == "waiting"


@pytest.mark.unsanitized
def test_with_a_million_stored_get_and_list_read_little(daemon: Daemon) -> None:
    client = daemon.start()
    first = client.run("echo", durable=True, request_id="first")
    pass_a_million(daemon)
    daemon.stop()
    client = daemon.start()
    at_start = bytes_read(daemon)
    assert client.call("get", request_id="first")["state"] == first["state"] == "succeeded"
    assert len(client.call("list")["jobs"]) == 100
    assert bytes_read(daemon) - at_start < (daemon.state / "jobs.db").stat().st_size / 10


def accepts(client: Connection) -> bool:
    return "result" in client.reply(client.send("submit", task="echo"))


def test_a_full_disk_refuses_holds_outcomes_and_recovers(
    daemon: Daemon, small_disk: Path, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start()
    client.submit(
        "hold",
        {"gate": str(folder / "go"), "pad": "x" * 300_000},
        request_id="held",
        on_finish={"task": "echo"},
    )
    fill(small_disk)
    with pytest.raises(Refused, match="full") as refusal:
        client.submit(
            "hold", {"trace": str(folder / "ran"), "pad": "x" * 1_000_000}, request_id="no"
        )
    assert refusal.value.reason == "storage"
    (folder / "go").touch()
    until(
        lambda: client.call("stats")["workers"]["blocked"] == 0
        and not client.call("stats")["store"]["ok"]
    )
    assert client.run("echo")["state"] == "succeeded"
    record = client.call("get", request_id="held")
    assert record["state"] == "running" and not {"value", "callbacks"} & record.keys()

    (small_disk / "ballast").unlink()
    assert client.call("wait", request_id="held")["attempts"] == 1
    until(lambda: accepts(client))
    daemon.stop(signal.SIGKILL)
    assert is_gone(daemon.start(), "no") and not (folder / "ran").exists()


@pytest.mark.parametrize("is_new", [True, False])
def test_the_daemon_starts_on_a_full_disk(daemon: Daemon, small_disk: Path, is_new: bool) -> None:
    if not is_new:
        daemon.start().submit("echo", request_id="kept", delay=3600)
        daemon.stop()
    fill(small_disk)
    client = daemon.start()
    assert client.run("echo")["state"] == "succeeded" and not accepts(client)
    assert is_gone(client, "kept") == is_new
    (small_disk / "ballast").unlink()
    until(lambda: accepts(client))


def test_a_limit_on_file_size_is_a_full_disk_too(daemon: Daemon) -> None:
    limit = (2**23, resource.RLIM_INFINITY)
    client = daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    with pytest.raises(Refused) as refusal:
        client.submit("echo", "x" * 2**23)
    assert refusal.value.reason == "storage" and client.run("echo")["state"] == "succeeded"


@pytest.mark.parametrize(
    "spoil, cause",
    [
        ("newer", "newer release"),
        ("foreign", "not a Jobmill database"),
        ("header", "damaged"),
        ("pages", "damaged"),
        ("cut", "damaged"),
    ],
)
def test_an_unusable_database_is_refused_and_left_untouched(
    daemon: Daemon, spoil: str, cause: str
) -> None:
    client = daemon.start()
    client.result(client.send_many(2000, "run", task="echo", args="x" * 100, durable=True)[-1])
    daemon.stop()
    file = daemon.state / "jobs.db"
    if spoil in ("newer", "foreign"):
        with closing(sqlite3.connect(file)) as database:
            database.execute(
                "PRAGMA user_version = 99" if spoil == "newer" else "PRAGMA application_id = 1"
            )
    elif spoil == "cut":
        os.truncate(file, file.stat().st_size // 2)
    else:
        with closing(sqlite3.connect(file)) as database:
            [(page, size)] = database.execute(
                "SELECT max(pageno), pgsize FROM dbstat WHERE name = 'finished'"
            )
        with file.open("r+b") as damaged:
            damaged.seek(0 if spoil == "header" else (page - 1) * size)
            damaged.write(b"\xa5" * size)
    before = file.read_bytes()
    result = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and cause in result.stderr and str(file) in result.stderr
    assert file.read_bytes() == before


@pytest.mark.unsanitized
def test_a_step_of_the_wall_clock_moves_dates_but_no_delay_or_timeout(
    daemon: Daemon, folder: Path
) -> None:
    client = daemon.start(env=daemon.with_fake_clock("+0"))
    delayed = client.submit("echo", delay=1800)
    running = client.submit("sleep", {"ms": 9e6}, timeout=1800)
    client.until_state(running, "running")
    dated = client.submit("echo", at=client.call("get", request_id=delayed)["due_at"])
    daemon.set_clock("+1h")
    client.until_state(dated, "succeeded")
    assert [client.call("get", request_id=name)["state"] for name in (delayed, running)] == [
        "waiting",
        "running",
    ]
    client.call("cancel", request_id=running)
    daemon.stop()
    client = daemon.start(env=daemon.with_fake_clock("+1h"))
    assert client.call("wait", request_id=delayed)["attempts"] == 1


@pytest.mark.parametrize("file", ["jobs.db", "jobs.db-wal"])
def test_nothing_is_acknowledged_into_a_database_that_was_removed(
    daemon: Daemon, client: Connection, file: str
) -> None:
    client.run("echo", durable=True)
    (daemon.state / file).unlink()
    with pytest.raises(Refused, match="was removed") as refusal:
        client.submit("echo")
    assert refusal.value.reason == "storage"
