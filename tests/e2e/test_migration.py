"""Stores that earlier releases have written."""

import hashlib
import shutil
import signal
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from harness import STORE_PAGE, ROOT, Connection, Daemon, Json, fill, until

FIXTURES = ROOT / "tests/fixtures"
FOR_EVER = {"retention": {"succeeded": "36000d", "failed": "36000d"}}


def test_the_released_fixture_is_unchanged() -> None:
    digest = hashlib.sha256((FIXTURES / "format-1.db").read_bytes()).hexdigest()
    assert digest == "569195c3a964f3ab64851a07daee644df2c0e107109356f30180eedc2ec2274d"


def test_a_database_of_format_1_opens_whole(daemon: Daemon) -> None:
    daemon.install("probes")
    daemon.state.mkdir()
    shutil.copy(FIXTURES / "format-1.db", daemon.state / "jobs.db")
    client = daemon.start(FOR_EVER)

    def get(request_id: str) -> dict[str, object]:
        return dict(client.call("get", request_id=request_id, user=0))

    assert (
        get("succeeded").items() >= {"value": {"text": "é"}, "tag": "kept", "priority": 3}.items()
    )
    assert (
        get("failed").items()
        >= {"state": "failed", "attempts": 2, "callbacks": ["callback"]}.items()
    )
    assert get("callback").items() >= {"state": "succeeded", "parent": "failed"}.items()
    assert get("cancelled")["state"] == "cancelled"
    assert (
        get("dated").items()
        >= {
            "state": "waiting",
            "due_at": "2150-01-01T00:00:00.000000Z",
            "unique_key": "key",
            "cwd": {"$bytes": "L/8="},
        }.items()
    )
    assert client.call("logs", request_id="streamed", user=0)["last_seq"] == 3
    resumed = client.call("wait", request_id="queued", user=0)
    assert resumed["value"]["prerequisites"][0]["value"] == {"text": "é"}


@pytest.mark.parametrize("fixture, row", [(None, 2 * STORE_PAGE + 1024), ("format-1.db", 16384)])
def test_a_job_is_charged_by_the_pages_of_its_store(
    daemon: Daemon, fixture: str | None, row: int
) -> None:
    daemon.state.mkdir()
    if fixture:
        shutil.copy(FIXTURES / fixture, daemon.state / "jobs.db")
    client = daemon.start(FOR_EVER)
    client.call("pause")
    before = client.call("stats")["queue_disk"]
    client.submit("echo", "x" * 9000)
    assert row < client.call("stats")["queue_disk"] - before < row + 200


def unpack_killed_store(daemon: Daemon) -> None:
    """The first release left it, with all of its jobs still in the log."""
    daemon.install("probes")
    daemon.state.mkdir()
    with tarfile.open(FIXTURES / "format-1-killed.tar.xz") as archive:
        for member in archive:
            content = archive.extractfile(member)
            assert content
            (daemon.state / member.name).write_bytes(content.read())


def check_killed_store(client: Connection) -> None:
    def call(method: str, request_id: str) -> Json:
        return client.call(method, request_id=request_id, user=0)

    resumed = call("wait", "queued")["value"]
    assert resumed["args"] == {"pad": "q" * 40_000}
    assert resumed["prerequisites"][0]["value"] == "v" * 1000
    assert call("wait", "running")["error"]["kind"] == "interrupted"
    assert call("wait", "callback")["value"]["job"]["args"]["say"] == "hello"
    assert [call("logs", name)["last_seq"] for name in ("running", "streamed")] == [1, 3]
    backoff = call("get", "backoff")
    assert backoff["state"] == "waiting" and backoff["args"]["pad"] == "b" * 1000
    assert backoff["errors"] == [{"attempt": 1, "kind": "exception", "message": "again"}]
    assert client.call("stats")["stored_failures"] == 2

    reopened = call("retry", "failed")
    assert reopened["args"]["pad"] == "f" * 1000 and len(reopened["errors"]) == 2
    call("wait", "failed")
    assert [error["attempt"] for error in call("get", "failed")["errors"]] == [1, 2, 3, 4]
    call("cancel", "backoff")
    client.call("delete", user=0)
    assert all(user["history_bytes"] == 0 for user in client.call("stats")["users"])


def test_a_store_left_by_a_kill_is_migrated_whole(daemon: Daemon) -> None:
    unpack_killed_store(daemon)
    check_killed_store(daemon.start(FOR_EVER))


def test_a_full_disk_stops_the_migration_and_loses_nothing(
    daemon: Daemon, small_disk: Path
) -> None:
    unpack_killed_store(daemon)
    fill(small_disk)
    refused = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "nothing is lost" in refused.stderr
    (small_disk / "ballast").unlink()
    check_killed_store(daemon.start(FOR_EVER))


def test_a_large_migration_shows_progress_needs_little_room_and_survives_a_kill(
    daemon: Daemon, small_disk: Path
) -> None:
    daemon.state.mkdir()
    shutil.copy(FIXTURES / "format-1.db", daemon.state / "jobs.db")
    count = 9000  # which fill more than half of the volume
    with closing(sqlite3.connect(daemon.state / "jobs.db")) as database:
        for serial in range(1, count + 1):
            database.execute(
                "INSERT INTO unfinished VALUES (?, 0, 'later', ?, 1, 0, 1, 0, NULL, NULL, ?)",
                (serial, str(serial), f'"{serial:03000}"'),
            )
            if serial % 500 == 0:
                database.commit()
    with subprocess.Popen(daemon.command(), stderr=subprocess.PIPE, text=True) as first:
        assert first.stderr
        progress = next(line for line in first.stderr if " jobs" in line)
        first.send_signal(signal.SIGKILL)
    assert "upgrading the store to format 2: " in progress and " of 90" in progress

    client = daemon.start(FOR_EVER)
    until(lambda: client.task_stats("later")["queued"] == count)
    for serial in range(1, count + 1, 97):
        assert client.call("get", request_id=str(serial), user=0)["args"] == f"{serial:03000}"
