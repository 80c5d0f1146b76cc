"""One user's load, and what another notices of it."""

import os
import subprocess

import pytest
from harness import Connection, Daemon, Json, Refused, is_gone, until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

MIB = 2**20


def start(daemon: Daemon, settings: Json, **limits: Json) -> list[Connection]:
    """Gives connections of root and of two users, who may run the same tasks."""
    grant = {"allow": {"users": ["nobody", "daemon"]}}
    tasks = {task: {**grant, **limits} for task in ("echo", "hold", "stream")}
    daemon.install("probes")
    root = daemon.start({"socket": {"mode": "0666"}, "tasks": tasks, **settings})
    return [root, daemon.connect_as("nobody"), daemon.connect_as("daemon")]


def submit_until_full(client: Connection, task: str, method: str) -> int:
    for count in range(10_000):
        call = client.send(method, task=task, args="x" * 10_000, delay=3600, admit_timeout=0)
        client.call("tasks")
        if method == "submit":
            client.reply(call)
        if "error" in client.replies.get(call, {}):
            assert client.replies[call]["error"]["data"]["reason"] == "queue_full"
            return count
    raise AssertionError("the queue never filled")


@pytest.mark.parametrize("method, limit", [("run", "max_bytes"), ("submit", "max_disk")])
def test_a_user_who_fills_a_share_is_told_why_and_others_go_on(
    daemon: Daemon, method: str, limit: str
) -> None:
    root, greedy, other = start(daemon, {"queue": {limit: "4MiB"}})
    assert submit_until_full(greedy, "echo", method) > submit_until_full(greedy, "hold", method) > 0
    call = greedy.send(method, task="echo", args="x" * 10_000)
    waiting = greedy.notification()
    assert waiting["method"] == "waiting" and waiting["params"]["id"] == call
    assert f"queue.{limit}" in waiting["params"]["message"]
    [own] = greedy.call("stats")["users"]
    assert own["user"] == "nobody" and own["waiting_for_room"] == 1
    assert b"nobody has 1 waiting for room" in daemon.cli("stats").stdout

    assert submit_until_full(other, "echo", method) > 20
    assert submit_until_full(root, "echo", method) > 20
    root.call("cancel", user="nobody", state="waiting", before="2199-01-01T00:00:00Z")
    assert "result" in greedy.reply(call) and not greedy.notifications


def test_the_cli_says_why_it_waits(daemon: Daemon) -> None:
    root = start(daemon, {"queue": {"capacity": 1}})[0]
    blocker = root.submit("echo", delay=3600)
    with subprocess.Popen(["jobmill", "submit", "echo"], env=daemon.environment, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as cli:
        assert cli.stderr
        told = cli.stderr.readline()
        root.call("cancel", request_id=blocker)
    assert "queue.capacity" in told and cli.returncode == 0


def test_the_largest_users_output_goes_first_and_then_its_records(daemon: Daemon) -> None:
    root, greedy, other = start(daemon, {"retention": {"max_bytes": "4MiB"}})
    other.run("stream", {"count": 3}, durable=True, request_id="theirs")
    loud = [greedy.submit("stream", {"count": 100, "size": 10_000}, tag="t") for _ in range(12)]
    greedy.call("wait", tag="t")

    def history() -> int:
        return sum(user["history_bytes"] for user in root.call("stats")["users"])

    until(lambda: history() <= 4 * MIB and "history of nobody goes early" in daemon.log())
    assert greedy.call("logs", request_id=loud[0])["truncated"]
    assert not any(is_gone(greedy, job) for job in loud)

    for _ in range(100):
        last = greedy.run("echo", "x" * 50_000, durable=True)["request_id"]
    until(lambda: history() <= 4 * MIB)
    assert is_gone(greedy, loud[0]) and not is_gone(greedy, last)
    logs = other.call("logs", request_id="theirs")
    assert logs["last_seq"] == 3 and not logs["truncated"]


def test_a_user_has_only_so_many_watches_and_sees_none_of_anothers_jobs(daemon: Daemon) -> None:
    _, watcher, other = start(daemon, {})
    for _ in range(10):
        connection = daemon.connect_as("nobody")
        connection.result(connection.send_many(100, "watch")[-1])
    with pytest.raises(Refused, match="a user 1000"):
        watcher.call("watch")
    other.run("echo")
    connection.call("tasks")
    assert not connection.notifications
    connection.close()
    until(lambda: "result" in watcher.reply(watcher.send("watch")))


@pytest.mark.parametrize("durable", [False, True])
def test_a_client_that_does_not_read_gives_up_its_place(daemon: Daemon, durable: bool) -> None:
    settings = {"results": {"max_bytes": "64KiB", "stall_timeout": "200ms"}}
    root, deaf, other = start(daemon, settings, concurrency=1)
    call = deaf.send("run", task="stream", args={"count": 2000, "size": 10_000}, durable=durable,
                     request_id="unread")
    until(lambda: root.task_stats("stream")["running"] == 1)
    assert other.run("stream", {"count": 1})["state"] == "succeeded"
    if durable:
        assert deaf.reply(call)["error"]["data"]["job_kept"]
        assert deaf.call("wait", request_id="unread")["value"] == 2000
    else:
        error = deaf.result(call)["error"]
        assert error["kind"] == "interrupted" and "was not read" in error["message"]


def test_a_user_deletes_only_their_own_jobs(daemon: Daemon) -> None:
    root, one, other = start(daemon, {})
    for client in (one, other):
        client.run("echo", durable=True, request_id="job", tag="t")
    with pytest.raises(Refused, match="only root"):
        one.call("delete", request_id="job", user="daemon")
    assert one.call("delete", tag="t")["count"] == 1
    assert is_gone(one, "job") and not is_gone(other, "job")
    assert root.call("delete", request_id="job")["count"] == 1
