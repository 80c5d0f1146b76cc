"""jobmill backup and jobmilld --restore."""

import base64
import os
import pwd
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, DEADLINE, STORE_PAGE, ROOT, Connection, Daemon, Refused, until
from store_support import back_up, contents, jobmilld, set_aside, store_jobs, waiting

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

# So that a reader who pauses holds its backup up early.
SMALL_RESULTS = {"results": {"max_bytes": "256KiB"}}


def begin_backup(daemon: Daemon) -> tuple[Connection, int]:
    """Returns once its moment is fixed, having read only the first piece."""
    reader = daemon.connect()
    call = reader.send("backup")
    reader.notifications.append(reader.notification())
    return reader, call


def finish_backup(reader: Connection, call: int, file: Path) -> None:
    size = reader.result(call)["bytes"]
    with file.open("wb") as output:
        for piece in (message["params"] for message in reader.notifications):
            assert piece["id"] == call
            output.seek(piece["offset"])
            size -= output.write(base64.b64decode(piece["data"]["$bytes"]))
    assert size == 0


def spill_files(daemon: Daemon) -> int:
    listing = subprocess.run(["ls", "-l", f"/proc/{daemon.pid}/fd"], capture_output=True, text=True)
    return listing.stdout.count("saved-pages")


def test_a_restore_goes_back_to_the_backup_and_keeps_the_old_store(daemon: Daemon) -> None:
    client = daemon.start()
    client.run("echo", "kept", request_id="done", durable=True)
    store_jobs(client, 3)
    (daemon.folder / "backup").write_text("last night's")
    done = daemon.cli("backup", "backup", cwd=daemon.folder, umask=0)
    backup = daemon.folder / "backup"
    assert done.returncode == 0 and done.stdout.endswith(b" to backup\n")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup)) as database:
        assert list(database.execute("PRAGMA integrity_check")) == [("ok",)]
        assert list(daemon.folder.glob("backup*")) == [backup]
    store_jobs(client, 4)

    refused = jobmilld(daemon, "--restore", backup)
    assert refused.returncode == 1 and "already running" in refused.stderr
    daemon.stop(signal.SIGKILL)
    old = contents(daemon.state)
    assert jobmilld(daemon, "--restore", backup).returncode == 0
    assert set_aside(daemon) == old
    client = daemon.start()
    assert waiting(client) == 3 and client.call("get", request_id="done")["value"] == "kept"
    daemon.stop()

    [daemon.state] = daemon.state.glob("set-aside-*")
    assert waiting(daemon.start()) == 7


@pytest.mark.parametrize("is_copied_by_hand", [False, True])
def test_a_restored_store_is_paused_until_it_is_resumed(
    daemon: Daemon, is_copied_by_hand: bool
) -> None:
    daemon.start()
    backup = back_up(daemon)
    daemon.stop()
    if is_copied_by_hand:
        shutil.copy(backup, daemon.state / "jobs.db")
        assert jobmilld(daemon, "--accept-loss-only").returncode == 0
    else:
        assert jobmilld(daemon, "--restore", backup).returncode == 0
    name = daemon.start().submit("echo")
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    assert client.task_stats("echo")["held_by"] == "paused"
    client.call("resume")
    assert client.call("wait", request_id=name)["state"] == "succeeded"


def test_the_database_from_before_a_restore_is_not_taken_for_the_store(daemon: Daemon) -> None:
    client = daemon.start()
    backup = back_up(daemon)
    store_jobs(client, 20)
    daemon.stop()
    assert jobmilld(daemon, "--restore", backup).returncode == 0
    store_jobs(daemon.start(), 1)
    daemon.stop()
    (daemon.state / "jobs.db").write_bytes(set_aside(daemon)["jobs.db"])
    assert jobmilld(daemon).returncode == 3


def test_a_backup_is_of_its_moment_whatever_is_written_meanwhile(daemon: Daemon) -> None:
    client = daemon.start({**SMALL_RESULTS, "retention": {"succeeded": 0, "failed": 0}})
    names = [client.submit("echo", f"{n}" * 500_000, delay=36000) for n in range(10, 30)]
    reader, call = begin_backup(daemon)
    client.call("cancel", task="echo")
    store_jobs(client, 50, size=2**20)
    assert spill_files(daemon) == 1
    finish_backup(reader, call, daemon.folder / "backup")
    until(lambda: spill_files(daemon) == 0)
    daemon.stop()
    client = daemon.start()
    assert waiting(client) == 50
    daemon.stop()

    assert jobmilld(daemon, "--restore", daemon.folder / "backup").returncode == 0
    client = daemon.start()
    assert waiting(client) == len(names)
    for n, name in enumerate(names, 10):
        assert client.call("get", request_id=name)["args"] == f"{n}" * 500_000


def test_a_backup_under_load_has_all_that_was_acknowledged(daemon: Daemon) -> None:
    client = daemon.start()
    store_jobs(client, 20, size=2**20)
    acknowledged = [client.submit("echo") for _ in range(20)]
    with subprocess.Popen([BUILD / "bin/jobmill", "backup", daemon.folder / "backup"],
                          env=daemon.environment) as backup:
        for _ in range(200):
            client.result(client.send_many(100, "submit", task="echo", args="x" * 5000)[-1])
            if backup.poll() is not None:
                break
    assert backup.returncode == 0
    daemon.stop()
    assert jobmilld(daemon, "--restore", daemon.folder / "backup").returncode == 0
    client = daemon.start()
    assert all(client.call("get", request_id=name) for name in acknowledged)


def resident_bytes(daemon: Daemon) -> int:
    return int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.unsanitized
def test_readers_that_stall_hold_little_and_those_that_go_nothing(daemon: Daemon) -> None:
    client = daemon.start(SMALL_RESULTS)
    for _ in range(80):
        client.run("echo", "x" * 2**19, durable=True)
    before = resident_bytes(daemon)
    readers = [begin_backup(daemon)[0] for _ in range(4)]
    store_jobs(client, 300)  # each gives the backups a turn
    assert resident_bytes(daemon) - before < 40 * 2**20
    done = daemon.cli("backup", daemon.folder / "backup")
    assert done.returncode == 3 and b"4 backups are under way" in done.stderr
    assert not list(daemon.folder.glob("backup*"))
    for reader in readers:
        reader.close()
    until(lambda: daemon.cli("backup", daemon.folder / "backup").returncode == 0)


@pytest.mark.parametrize("cause", ["interrupt", "daemon", "no room"])
def test_a_backup_that_fails_leaves_the_last_one_alone(daemon: Daemon, cause: str) -> None:
    store_jobs(daemon.start(), 3, size=2**20)
    backup = back_up(daemon)
    last = backup.read_bytes()
    os.kill(daemon.pid, signal.SIGSTOP)
    with subprocess.Popen([BUILD / "bin/jobmill", "backup", backup], env=daemon.environment) as cli:
        try:
            until(lambda: list(daemon.folder.glob("backup.*")))
            if cause == "interrupt":
                cli.terminate()
            elif cause == "daemon":
                daemon.stop(signal.SIGKILL)
            else:
                resource.prlimit(cli.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
        finally:
            if cause != "daemon":
                os.kill(daemon.pid, signal.SIGCONT)
        code = cli.wait(DEADLINE)
    assert code == {"interrupt": -signal.SIGTERM, "daemon": 3, "no room": 1}[cause]
    assert list(daemon.folder.glob("backup*")) == [backup] and backup.read_bytes() == last


@pytest.mark.parametrize("name", ["state/jobs.db", "state/jobs.db-wal", "state", "link", "-"])
def test_a_backup_replaces_only_an_ordinary_file(daemon: Daemon, name: str) -> None:
    client = daemon.start()
    store_jobs(client, 1)
    (daemon.folder / "link").symlink_to("state/jobs.db")
    assert daemon.cli("backup", name, cwd=daemon.folder).returncode == 2
    store_jobs(client, 1)


@needs_root
def test_only_operators_take_backups(daemon: Daemon) -> None:
    daemon.start({"socket": {"mode": "0666"}})
    stranger = daemon.connect_as("nobody")
    with pytest.raises(Refused) as refusal:
        stranger.call("backup")
    assert refusal.value.reason == "forbidden" and not stranger.notifications


@pytest.mark.parametrize("spoil, cause", [
    ("argument", "checksum"), ("cut", "checksum"), ("empty", "not a backup"),
    ("text", "not a backup"), ("missing", "cannot read"), ("cut copy", "damaged"),
    ("newer copy", "newer release"), ("copy with log", "only part of a store"),
])
def test_a_bad_file_restores_nothing(daemon: Daemon, spoil: str, cause: str) -> None:
    store_jobs(daemon.start(), 3, size=50_000)
    file = back_up(daemon)
    daemon.stop()
    whole = (daemon.state / "jobs.db" if "copy" in spoil else file).read_bytes()
    file.write_bytes({
        "argument": whole.replace(b"xxxx", b"xxyx", 1), "cut": whole[:-512], "empty": b"",
        "text": b"hello\n" * 1000, "cut copy": whole[:-STORE_PAGE],
        "newer copy": whole[:60] + b"\0\0\0\x63" + whole[64:],
    }.get(spoil, whole))
    if spoil == "missing":
        file.unlink()
    elif spoil == "copy with log":
        Path(f"{file}-wal").write_bytes(b"x")
    before = contents(daemon.state)
    done = jobmilld(daemon, "--restore", file)
    assert done.returncode == 1 and cause in done.stderr and f"{file}" in done.stderr, done.stderr
    assert contents(daemon.state) == before


def test_restore_needs_a_name_and_goes_with_no_other_order(daemon: Daemon) -> None:
    assert jobmilld(daemon, "--restore", "").returncode == 2
    assert jobmilld(daemon, "--restore", "file", "--check").returncode == 2


def test_a_copy_of_format_1_is_restored_from_a_pipe_into_a_new_folder(daemon: Daemon) -> None:
    subprocess.run([*daemon.command(), "--restore", "/dev/stdin"], check=True, timeout=DEADLINE,
                   input=(ROOT / "tests/fixtures/format-1.db").read_bytes())
    assert not set_aside(daemon)
    assert daemon.start().call("get", request_id="dated", user=0)["state"] == "waiting"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.unsanitized
def test_a_restore_that_is_killed_leaves_the_old_store_or_the_new(daemon: Daemon) -> None:
    client = daemon.start()
    store_jobs(client, 1)
    backup = back_up(daemon)
    store_jobs(client, 1)
    daemon.stop(signal.SIGKILL)
    original, old = daemon.state, contents(daemon.state)
    found = []
    for step in range(1, 20):
        daemon.state = shutil.copytree(original, daemon.folder / f"state-{step}")
        daemon.wrapper = ["strace", "-o", os.devnull, "-e", f"inject=/^rename:signal=9:when={step}"]
        is_done = jobmilld(daemon, "--restore", backup).returncode == 0
        daemon.wrapper = []
        found.append(waiting(daemon.start()))
        daemon.stop()
        assert set_aside(daemon) == (old if found[-1] == 1 else {})
        assert not list(daemon.state.glob("*restor*"))
        if is_done:
            break
    assert found == [2, 1, 1, 1, 1, 1]


@needs_root
def test_root_restores_for_the_owner_of_the_folder(daemon: Daemon) -> None:
    store_jobs(daemon.start(), 1)
    backup = back_up(daemon)
    daemon.stop()
    nobody = pwd.getpwnam("nobody")
    for path in (daemon.state, *daemon.state.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    assert jobmilld(daemon, "--restore", backup).returncode == 0
    assert (daemon.state / "jobs.db").exists() and set_aside(daemon)
    for status in (path.stat() for path in (daemon.state, *daemon.state.rglob("*"))):
        assert (status.st_uid, status.st_gid) == (nobody.pw_uid, nobody.pw_gid)
        assert status.st_mode & 0o077 == 0


def test_a_backup_of_a_damaged_store_replaces_no_good_one(daemon: Daemon, folder: Path) -> None:
    client = daemon.start()
    client.result(client.send_many(2000, "run", task="echo", args="x" * 200, durable=True)[-1])
    file = folder / "nightly"
    assert daemon.cli("backup", file).returncode == 0
    good = file.read_bytes()
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
        [(page,)] = database.execute("SELECT max(pageno) FROM dbstat WHERE name = 'finished'")
    with (daemon.state / "jobs.db").open("r+b") as store:
        store.seek((page - 1) * STORE_PAGE)
        store.write(b"\xa5" * STORE_PAGE)
    refused = daemon.cli("backup", file)
    assert refused.returncode == 1 and b"damaged" in refused.stderr
    assert file.read_bytes() == good
