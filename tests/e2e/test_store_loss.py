"""A store that lacks acknowledged work is refused, and no other is."""

import os
import shutil
import signal
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest
from harness import ROOT, Connection, Daemon, Refused
from store_support import back_up, contents, jobmilld, set_aside, store_jobs, waiting

EARLY, MIDDLE, LATE = 5, 10, 20  # jobs of three runs of the daemon
ALL = EARLY + MIDDLE + LATE


@pytest.fixture
def killed(daemon: Daemon) -> Daemon:
    """Killed with the late jobs only in its log. A backup and a copy have the early ones."""
    store_jobs(daemon.start(), EARLY)
    back_up(daemon)
    daemon.stop()
    shutil.copy(daemon.state / "jobs.db", daemon.folder / "copy")
    store_jobs(daemon.start(), MIDDLE)
    daemon.stop()
    store_jobs(daemon.start(), LATE)
    daemon.stop(signal.SIGKILL)
    return daemon


def overwrite(file: Path, offset: int) -> None:
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"\xa5" * 8)


def empty_database(state: Path) -> None:
    os.truncate(state / "jobs.db", 0)


def remove_database(state: Path) -> None:
    (state / "jobs.db").unlink()


def remove_log(state: Path) -> None:
    (state / "jobs.db-wal").unlink()


def leave_only_a_torn_witness(state: Path) -> None:
    remove_database(state)
    remove_log(state)
    os.truncate(state / "jobs.db-witness", 10)


def leave_only_the_log(state: Path) -> None:
    empty_database(state)
    (state / "jobs.db-witness").unlink()


def damage_log_header(state: Path) -> None:
    overwrite(state / "jobs.db-wal", 0)


def damage_last_commit(state: Path) -> None:
    overwrite(state / "jobs.db-wal", (state / "jobs.db-wal").stat().st_size - 100)


def put_backup(state: Path) -> None:
    shutil.copy(state.parent / "backup", state / "jobs.db")


def put_older_copy(state: Path) -> None:
    shutil.copy(state.parent / "copy", state / "jobs.db")


def put_older_copy_alone(state: Path) -> None:
    put_older_copy(state)
    remove_log(state)


def put_other_store(state: Path) -> None:
    (state.parent / "other").mkdir()
    other = Daemon(state.parent / "other")
    try:
        store_jobs(other.start(), 2)
    finally:
        other.close()
    shutil.copy(other.state / "jobs.db", state / "jobs.db")


def put_other_program(state: Path) -> None:
    with closing(sqlite3.connect(state.parent / "notes.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    shutil.copy(state.parent / "notes.db", state / "jobs.db")


def put_other_program_alone(state: Path) -> None:
    put_other_program(state)
    remove_log(state)


@pytest.mark.parametrize("spoil, finding, left", [
    (empty_database, "is empty", 0),
    (remove_database, "is missing", 0),
    (leave_only_a_torn_witness, "is missing", 0),
    (leave_only_the_log, "is empty", 0),
    (remove_log, "jobs.db-wal, is missing", EARLY + MIDDLE),
    (damage_log_header, "jobs.db-wal, is damaged", EARLY + MIDDLE),
    (damage_last_commit, "jobs.db-wal, is damaged", ALL - 1),
    (put_backup, "is a backup", EARLY),
    (put_older_copy, "is an older copy", EARLY),
    (put_older_copy_alone, "is an older copy", EARLY),
    (put_other_store, "another store", 2),
    (put_other_program, "no longer holds a store", 0),
    (put_other_program_alone, "no longer holds a store", 0),
])
def test_a_loss_is_refused_until_it_is_accepted(
    killed: Daemon, spoil: Callable[[Path], None], finding: str, left: int
) -> None:
    spoil(killed.state)
    before = contents(killed.state)
    refused = jobmilld(killed)
    assert refused.returncode == 3 and finding in refused.stderr, refused.stderr
    assert str(killed.state / "jobs.db") in refused.stderr and "--restore" in refused.stderr
    assert contents(killed.state) == before

    accepted = jobmilld(killed, "--accept-loss-only")
    assert accepted.returncode == 0 and "set-aside-" in accepted.stdout, accepted.stderr
    kept = set_aside(killed)
    assert kept.get("jobs.db-wal") == before.get("jobs.db-wal")
    if left == 0:
        assert kept == before
    client = killed.start()
    assert waiting(client) == left
    store_jobs(client, 1)
    killed.stop(signal.SIGKILL)
    assert waiting(killed.start()) == left + 1


def start_accepting_loss(daemon: Daemon) -> Connection:
    daemon.wrapper = ["sh", "-c", 'exec "$@" --accept-loss', "sh"]
    client = daemon.start()
    daemon.wrapper = []
    return client


def test_accept_loss_starts_the_daemon_and_says_what_was_lost(killed: Daemon) -> None:
    remove_log(killed.state)
    assert waiting(start_accepting_loss(killed)) == EARLY + MIDDLE
    assert "accepted a loss" in killed.log()


def test_accept_loss_takes_nothing_from_a_whole_store(killed: Daemon) -> None:
    assert waiting(start_accepting_loss(killed)) == ALL
    assert not set_aside(killed) and "accepted a loss" not in killed.log()
    assert "already running" in jobmilld(killed, "--accept-loss-only").stderr


def test_accept_loss_sets_a_damaged_database_aside(daemon: Daemon) -> None:
    store_jobs(daemon.start(), 1)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "jobs.db")) as database:
        [(offset,)] = database.execute(
            "SELECT (pageno - 1) * pgsize FROM dbstat WHERE name = 'unfinished'")
    overwrite(daemon.state / "jobs.db", offset)
    damaged = (daemon.state / "jobs.db").read_bytes()
    assert "--accept-loss" in jobmilld(daemon).stderr
    assert waiting(start_accepting_loss(daemon)) == 0
    assert set_aside(daemon)["jobs.db"] == damaged


def test_a_copy_from_before_a_checkpoint_of_the_same_run_is_refused(daemon: Daemon) -> None:
    client = daemon.start()
    store_jobs(client, 1)
    copy = (daemon.state / "jobs.db").read_bytes()
    store_jobs(client, 30, size=2**20)
    daemon.stop(signal.SIGKILL)
    (daemon.state / "jobs.db").write_bytes(copy)
    assert "is an older copy" in jobmilld(daemon).stderr


def test_a_stale_log_is_not_replayed_over_a_newer_database(killed: Daemon) -> None:
    stale = (killed.state / "jobs.db-wal").read_bytes()
    store_jobs(killed.start(), 1)
    killed.stop()
    (killed.state / "jobs.db-wal").write_bytes(stale)
    assert "does not belong with its log" in jobmilld(killed).stderr
    assert waiting(start_accepting_loss(killed)) == ALL + 1


@pytest.mark.parametrize("witness", ["exact", "lagging", "torn", "zeroed", "empty", "missing"])
def test_what_a_power_loss_does_to_the_witness_is_no_loss(daemon: Daemon, witness: str) -> None:
    file = daemon.state / "jobs.db-witness"
    client = daemon.start()
    store_jobs(client, 5)
    old = file.read_bytes()
    store_jobs(client, 5)
    daemon.stop(signal.SIGKILL)
    new = file.read_bytes()
    file.write_bytes({"lagging": old, "torn": new.replace(b"  1", b" 99"), "empty": b"",
                      "zeroed": bytes(len(new))}.get(witness, new))
    if witness == "missing":
        file.unlink()
    store_jobs(daemon.start(), 1)
    daemon.stop(signal.SIGKILL)
    shutil.copytree(daemon.state, daemon.folder / "whole")
    remove_log(daemon.state)
    assert jobmilld(daemon).returncode == 3, "the witness is mended"
    daemon.state = daemon.folder / "whole"
    assert waiting(daemon.start()) == 11


@pytest.mark.parametrize("has_header", [False, True])
def test_a_first_start_that_was_cut_short_is_no_loss(daemon: Daemon, has_header: bool) -> None:
    daemon.state.mkdir()
    with closing(sqlite3.connect(daemon.state / "jobs.db")) as database:
        if has_header:
            database.execute("PRAGMA journal_mode = WAL")
    (daemon.state / "jobs.db-wal").write_bytes(b"\x37\x7f" if has_header else b"")
    store_jobs(daemon.start(), 1)


def test_kills_under_load_are_no_loss(daemon: Daemon) -> None:
    for acknowledged in range(0, 400, 40):
        client = daemon.start()
        calls = client.send_many(400, "submit", task="echo", args="x" * 50_000)
        client.result(calls[acknowledged])
        daemon.stop(signal.SIGKILL)
    daemon.start()


def test_a_state_folder_may_have_any_name(daemon: Daemon) -> None:
    daemon.state = daemon.folder / "a?b#c%41 d"
    store_jobs(daemon.start(), 1)
    daemon.stop()
    assert waiting(daemon.start()) == 1


@pytest.mark.parametrize("file", ["jobs.db", "jobs.db-wal"])
def test_the_advice_for_a_removed_file_saves_every_job(daemon: Daemon, file: str) -> None:
    client = daemon.start()
    store_jobs(client, 3)
    (daemon.state / file).unlink()
    with pytest.raises(Refused, match="jobmill backup FILE.*--restore FILE"):
        store_jobs(client, 1)
    backup = back_up(daemon)
    daemon.stop()
    assert jobmilld(daemon, "--restore", backup).returncode == 0
    assert waiting(daemon.start()) == 3


@pytest.mark.parametrize("unit", ["jobmill.service", "user/jobmill.service"])
def test_systemd_does_not_repeat_a_refused_start(killed: Daemon, unit: str) -> None:
    remove_log(killed.state)
    setting = f"RestartPreventExitStatus={jobmilld(killed).returncode}"
    assert setting in (ROOT / "systemd" / unit).read_text().splitlines()
