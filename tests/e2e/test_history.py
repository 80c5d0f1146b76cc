"""Deleting finished jobs, and the store's use of its volume."""

import shutil
import signal
from pathlib import Path

import pytest
from harness import STORE_PAGE, Connection, Daemon, Json, Refused, fill, is_gone, until

MIB = 2**20


def history(client: Connection) -> int:
    return sum(user["history_bytes"] for user in client.call("stats")["users"])


def test_delete_removes_finished_jobs_with_all_they_have(
    daemon: Daemon, client: Connection
) -> None:
    client.run("stream", {"count": 5000, "pad": "x" * 1000}, durable=True, request_id="a", tag="t")
    client.run("fail", durable=True, retries=2, backoff={"initial": 0.001}, request_id="b", tag="t")
    client.run("echo", durable=True, request_id="needed", tag="t")
    client.submit("echo", after=["needed"], delay=3600, request_id="waiting", tag="t")
    for name, cause in (("waiting", "cancel it first"), ("needed", "as a prerequisite")):
        with pytest.raises(Refused, match=cause):
            client.call("delete", request_id=name)
    with pytest.raises(Refused, match="give a request_id"):
        client.call("delete")
    assert client.call("delete", tag="t", dry_run=True).items() >= {("count", 2), ("skipped", 1)}
    assert daemon.cli("delete", "a", "--dry-run").stdout == b"a succeeded, left as it is\n"
    assert daemon.cli("delete", "a").stdout == b"a deleted\n"
    partly = daemon.cli("delete", "--tag", "t")
    assert partly.stdout == b"deleted 1 job\n" and partly.returncode == 3

    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    assert is_gone(client, "a") and is_gone(client, "b")
    client.call("cancel", request_id="waiting")
    assert client.call("delete", tag="t") == {"count": 2}
    assert history(client) == 0 == client.call("stats")["stored_failures"]
    assert client.run("echo", 1, durable=True, request_id="a")["value"] == 1


@pytest.mark.parametrize("task, args, count", [
    ("echo", "x" * 100, 60_000),
    ("echo", "x" * 2100, 5000),
    ("echo", "x" * 4200, 3000),
    ("echo", "x" * 9000, 1500),
    ("stream", {"count": 10, "size": 8200}, 300),
    ("stream", {"count": 1000}, 500),
], ids=["small", "2kB", "4kB", "9kB", "long-pieces", "short-pieces"])
@pytest.mark.unsanitized
def test_the_limit_on_history_is_one_on_real_disk_use(
    daemon: Daemon, task: str, args: Json, count: int
) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"max_bytes": "8MiB"}})
    client.result(client.send_many(count, "submit", task=task, args=args)[-1])
    client.call("wait", task=task)
    until(lambda: history(client) <= 8 * MIB)
    copy = daemon.folder / "copy"
    assert daemon.cli("backup", copy).returncode == 0
    header = copy.read_bytes()[:40]
    pages, free_pages = int.from_bytes(header[28:32], "big"), int.from_bytes(header[36:40], "big")
    assert 5 * MIB < (pages - free_pages) * STORE_PAGE < 11 * MIB


def test_the_output_of_unfinished_jobs_counts_too(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"max_bytes": "2MiB"}})
    args = {"say": "x" * 500_000, "gate": str(folder / "go")}
    jobs = [client.submit("hold", args, tag="t") for _ in range(10)]
    until(lambda: client.call("logs", request_id=jobs[-1])["last_seq"] == 1)
    until(lambda: history(client) <= 2 * MIB)
    assert client.call("logs", request_id=jobs[0])["truncated"]
    (folder / "go").touch()
    until(lambda: client.call("stats")["succeeded"] == 10)


@pytest.mark.parametrize("size", [1000, 100_000, 1_500_000])
def test_history_never_fills_its_volume(daemon: Daemon, small_disk: Path, size: int) -> None:
    client = daemon.start()
    waiting = client.submit("echo", delay=3600)
    at_a_time = 1 + MIB // size
    for _ in range(60):
        calls = client.send_many(at_a_time, "run", task="echo", args="x" * size, durable=True)
        outcomes = [client.result(call) for call in calls]
        client.replies.clear()
        assert shutil.disk_usage(small_disk).free > MIB
    assert not is_gone(client, waiting) and not is_gone(client, outcomes[-1]["request_id"])
    assert "three quarters of its volume" in daemon.log() and "cannot write" not in daemon.log()
    daemon.stop(signal.SIGKILL)

    daemon.start({"retention": {"max_bytes": "1MiB"}})
    until(lambda: shutil.disk_usage(small_disk).free > 36 * MIB)


def test_the_backlog_gets_half_of_a_small_volume(daemon: Daemon, small_disk: Path) -> None:
    daemon.install("probes")
    client = daemon.start()
    assert client.call("configure")["queue"]["max_disk"] == 24 * MIB
    with pytest.raises(Refused, match="queue.max_disk") as refusal:
        for _ in range(1000):
            client.submit("echo", "x" * 100_000, delay=3600, admit_timeout=0)
    assert refusal.value.reason == "queue_full"
    assert client.run("sleep", {"ms": 1}, durable=True)["state"] == "succeeded"
    client.call("cancel", task="echo")
    with pytest.raises(Refused, match="an eighth of queue.max_disk"):
        client.submit("echo", "x" * 4 * MIB)
    outcome = client.run("raw", {"text": "1" * 1024, "times": 4096}, durable=True)
    assert outcome["error"]["kind"] == "too_large"


def test_when_others_fill_the_disk_nothing_is_erased(daemon: Daemon, small_disk: Path) -> None:
    client = daemon.start()
    jobs = [client.run("echo", "x" * 100_000, durable=True)["request_id"] for _ in range(50)]
    fill(small_disk)
    with pytest.raises(Refused) as refusal:
        client.submit("echo", "x" * MIB)
    assert refusal.value.reason == "storage"
    assert not any(is_gone(client, job) for job in jobs)
    (small_disk / "ballast").unlink()


def test_old_failures_do_not_push_out_new_successes(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"max_bytes": "4MiB"}})
    for task, count in (("fail", 1000), ("echo", 20)):
        client.result(client.send_many(count, "submit", task=task, args={"pad": "x" * 5000})[-1])
        client.call("wait", task=task)
        until(lambda: history(client) <= 4 * MIB)
    assert client.call("wait", task="echo")["succeeded"] == 20


def test_a_cancel_that_cannot_be_stored_says_so(daemon: Daemon, small_disk: Path) -> None:
    client = daemon.start()
    jobs = [client.submit("echo", delay=3600, tag=tag) for tag in ("one", "many")]
    fill(small_disk)
    for which in ({"request_id": jobs[0]}, {"tag": "many"}):
        with pytest.raises(Refused, match="a restart now would undo it"):
            client.call("cancel", **which)
    (small_disk / "ballast").unlink()
    assert client.call("wait", task="echo")["cancelled"] == 2
