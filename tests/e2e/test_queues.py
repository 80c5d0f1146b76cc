"""Order, the two bounded queues, and clients that misbehave."""

import os
import socket
import threading
from pathlib import Path

import pytest
from harness import Connection, Daemon, Json, Refused, until

ONE_WORKER = {"pool": {"min_threads": 1, "max_threads": 1}}


def start(daemon: Daemon, settings: Json) -> Connection:
    daemon.install("probes")
    return daemon.start(settings)


def occupy_worker(client: Connection, folder: Path) -> None:
    client.send("run", task="hold", args={"gate": str(folder / "go")}, request_id="blocker")
    client.until_state("blocker", "running")


def starts(client: Connection, folder: Path, jobs: list[int]) -> list[str]:
    client.call("stats")
    (folder / "go").touch()
    assert all(client.result(job)["state"] == "succeeded" for job in jobs)
    return (folder / "trace").read_text().split()


def send_traced(
    client: Connection, folder: Path, name: str, task: str = "hold", **options: Json
) -> int:
    job = client.send(
        "run", task=task, args={"trace": str(folder / "trace")}, request_id=name, **options
    )
    client.call("tasks")  # so that it has been sent on before the next one comes
    return job


def test_priority_gets_ahead_of_jobs_already_in_the_runner(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, ONE_WORKER)
    occupy_worker(client, folder)
    jobs = [
        send_traced(client, folder, name, priority=priority)
        for name, priority in (("c", 0), ("d", 0), ("e", -1), ("b", 1), ("a", 9))
    ]
    assert starts(client, folder, jobs) == list("abcde")


def test_tasks_take_turns(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, ONE_WORKER)
    occupy_worker(client, folder)
    jobs = [send_traced(client, folder, f"a{n}") for n in range(40)]
    jobs += [send_traced(client, folder, f"b{n}", "hold_too") for n in range(5)]
    order = "".join(name[0] for name in starts(client, folder, jobs))
    assert order[:10] in ("ababababab", "bababababa")


def test_pause_and_cancel_reach_jobs_already_in_the_runner(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, ONE_WORKER)
    occupy_worker(client, folder)
    jobs = [send_traced(client, folder, name) for name in "abc"]
    assert client.call("cancel", request_id="b")["state"] == "cancelled"
    assert client.call("pause", task="hold") == {"paused": ["hold"]}
    (folder / "go").touch()
    assert client.run("hold_too")["state"] == "succeeded"
    stats = client.task_stats("hold")
    assert (stats["queued"], stats["held_by"]) == (2, "paused") and not (folder / "trace").exists()
    client.call("resume")
    assert client.result(jobs.pop(1)) == {"request_id": "b", "state": "cancelled", "attempts": 0}
    assert starts(client, folder, jobs) == ["a", "c"]


def test_a_full_queue_refuses_by_id(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"capacity": 100}})
    client.call("pause", task="echo")
    jobs = [
        client.send("run", task="echo", admit_timeout=0, request_id=str(n)) for n in range(10_000)
    ]
    for number, job in list(enumerate(jobs))[100:]:
        assert client.reply(job)["error"]["data"] == {
            "reason": "queue_full",
            "request_id": str(number),
        }
    assert client.call("stats")["queued"] == 100 and client.run("hold")["state"] == "succeeded"
    client.call("resume")
    assert all(client.result(job)["state"] == "succeeded" for job in jobs[:100])


def test_a_lane_gets_half_the_bytes(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"max_bytes": "21MiB"}})
    client.call("pause", task="echo")
    jobs = client.send_many(30, "run", task="echo", args="x" * 2**20, admit_timeout=0)
    assert all("max_bytes" in client.reply(job)["error"]["message"] for job in jobs[10:])
    assert client.call("stats")["queued"] == 10
    assert client.run("hold", {"pad": "x" * 2**20})["state"] == "succeeded"
    with pytest.raises(Refused) as refusal:
        client.run("hold", "x" * 11 * 2**20)
    assert refusal.value.reason == "too_large"


def test_a_call_waits_for_room_or_times_out_and_cancel_is_still_read(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"capacity": 1}})
    client.call("pause")
    first, parked, doomed = (client.send("run", task="echo", request_id=name) for name in "abc")
    with pytest.raises(Refused) as refusal:
        client.run("echo", admit_timeout=0.05)
    assert refusal.value.reason == "queue_full"
    client.call("cancel", request_id="c")
    client.call("cancel", request_id="a")
    client.until_state("b", "queued")
    client.call("resume")
    assert [client.result(job)["state"] for job in (first, parked, doomed)] == [
        "cancelled",
        "succeeded",
        "cancelled",
    ]


def test_wait_blocks_refuses_or_times_out(daemon: Daemon, client: Connection, folder: Path) -> None:
    occupy_worker(client, folder)
    other = daemon.connect()
    for timeout in (0, 0.02):
        with pytest.raises(Refused) as refusal:
            other.call("wait", request_id="blocker", timeout=timeout)
        assert refusal.value.reason == "timeout"
    waiting = other.send("wait", request_id="blocker")
    with pytest.raises(Refused) as refusal:
        other.run("echo", request_id="blocker")
    assert refusal.value.reason == "conflict"
    (folder / "go").touch()
    assert other.result(waiting)["state"] == "succeeded"


def test_with_both_queues_full_others_are_served_and_nothing_is_lost(daemon: Daemon) -> None:
    client = start(
        daemon, {"queue": {"capacity": 10}, "results": {"capacity": 20, "max_bytes": "64KiB"}}
    )
    slow = daemon.connect()
    count = 3000
    lines = b"".join(slow.line("run", task="echo", args="x" * 10_000) for _ in range(count))
    writer = threading.Thread(target=slow.socket.sendall, args=(lines,))
    writer.start()
    until(lambda: client.task_stats("echo")["succeeded"] >= 20)
    assert client.run("hold")["state"] == "succeeded" and writer.is_alive()
    assert all(slow.result(call)["state"] == "succeeded" for call in range(1, count + 1))
    writer.join()


def test_queues_can_be_made_smaller_than_their_fill(client: Connection) -> None:
    client.call("pause")
    jobs = client.send_many(500, "run", task="echo")
    in_force = client.call("configure", queue={"capacity": 5}, results={"max_bytes": "1KiB"})
    assert (in_force["queue"]["capacity"], in_force["results"]["max_bytes"]) == (5, 1024)
    with pytest.raises(Refused, match="full"):
        client.run("echo", admit_timeout=0)
    resumed = client.send("resume")
    client.send("configure", results={"capacity": 2})
    assert client.result(resumed) and all(client.result(job)["value"] == {} for job in jobs)
    assert client.call("reload") and client.call("configure")["queue"]["capacity"] == 1_000_000


@pytest.mark.parametrize("stepwise", [False, True])
def test_a_reader_that_pauses_holds_up_only_its_own_jobs_and_their_clocks(
    daemon: Daemon, stepwise: bool
) -> None:
    client = start(
        daemon, {**ONE_WORKER, "results": {"max_bytes": "64KiB", "stall_timeout": "50ms"}}
    )
    slow = daemon.connect()
    job = slow.send(
        "run",
        task="stream",
        timeout=4,
        request_id="s",
        args={"count": 500, "size": 100_000, "stepwise": stepwise},
    )
    until(lambda: client.task_stats("stream")["running"])
    assert client.run("nap", {"ms": 4500})["state"] == "succeeded"
    assert client.call("get", request_id="s")["state"] == "running"
    assert slow.result(job)["value"] == 500
    assert [line["params"]["seq"] for line in slow.notifications] == list(range(1, 501))


def test_a_client_that_writes_and_never_reads_is_closed(daemon: Daemon) -> None:
    client = start(daemon, {"results": {"capacity": 50, "stall_timeout": "100ms"}})
    deaf = daemon.connect()
    with pytest.raises(ConnectionError):
        for _ in range(100_000):
            deaf.send("run", task="echo", args="x" * 10_000)
    until(lambda: "stall_timeout" in daemon.log())
    assert client.run("echo")["state"] == "succeeded"


@pytest.mark.parametrize("capacity", [1000, 3])
def test_a_vanished_client_has_its_jobs_cancelled_even_while_unread(
    daemon: Daemon, folder: Path, capacity: int
) -> None:
    client = start(daemon, {"results": {"capacity": capacity}})
    descriptors = len(os.listdir(f"/proc/{daemon.pid}/fd"))
    gone = daemon.connect()
    gone.send_many(10, "run", task="hold", args={"gate": str(folder / "never")})
    until(lambda: client.call("stats")["running"] == min(capacity, 10))
    gone.close()
    until(lambda: client.call("stats")["cancelled"] == min(capacity, 10))
    stats = client.call("stats")
    assert (stats["running"], stats["queued"], stats["connections"]) == (0, 0, 1)
    assert len(os.listdir(f"/proc/{daemon.pid}/fd")) == descriptors


def test_trickles_and_a_thousand_connections_hold_up_nobody(
    daemon: Daemon, client: Connection
) -> None:
    crowd = [daemon.connect() for _ in range(900)]
    line = client.line("run", task="echo", args="drip")
    for end in range(0, len(line), 25):
        for member in crowd:
            member.socket.sendall(line[end:][:25])
        assert client.run("echo")["state"] == "succeeded"
    assert all(member.receive()["result"]["value"] == "drip" for member in crowd)


def test_unfinished_long_lines_take_turns(daemon: Daemon) -> None:
    client = start(daemon, {"results": {"stall_timeout": "300ms"}})
    for _ in range(16):
        daemon.connect().socket.sendall(b'"' + b"x" * 2**22)
    assert len(client.run("echo", "y" * 2**22)["value"]) == 2**22
    assert "left a long line unfinished" in until(
        lambda: "unfinished" in daemon.log() and daemon.log()
    )


def test_list_pages_through_memory_and_store_without_gaps(client: Connection) -> None:
    names = [f"job-{number}" for number in range(50)]
    for number, name in enumerate(names):
        client.submit("echo", {"n": number}, request_id=name, tag="t", delay=3600 * (number % 2))
    client.call("wait", request_id=names[-2])
    client.submit("echo", "x" * 5000, tag="other")
    seen: list[str] = []
    page = {"cursor": None}
    while not seen or page["cursor"]:
        page = client.call("list", tag="t", limit=7, cursor=page["cursor"])
        seen += [job["request_id"] for job in page["jobs"]]
    assert seen == names[::-1]
    assert len(client.call("list", state=["waiting"], task="echo")["jobs"]) == 25
    assert "args" in client.call("list", tag="other")["jobs"][0]["omitted"]
    assert client.call("list", before="2020-01-01T00:00:00Z") == {"jobs": [], "cursor": None}


def test_watch_follows_a_job_through_its_states(daemon: Daemon, client: Connection) -> None:
    watcher = daemon.connect()
    watcher.call("watch", tag="t")
    watcher.socket.shutdown(socket.SHUT_WR)
    client.run("echo")
    client.call("pause")
    client.submit("fail", tag="t", after=[client.submit("echo")])
    client.call("resume")
    events = [watcher.notification()["params"] for _ in range(4)]
    assert [event["state"] for event in events] == ["waiting", "queued", "running", "failed"]
    assert events[-1]["error"]["kind"] == "exception"


@pytest.mark.parametrize("max_bytes", ["256KiB", "4MiB"])
def test_jobs_that_are_held_and_freed_again_and_again_all_finish(
    daemon: Daemon, max_bytes: str
) -> None:
    client = start(daemon, {"results": {"max_bytes": max_bytes}})
    jobs = client.send_many(16, "run", task="stream", args={"count": 100, "size": 100_000})
    lines = [client.lines.readline()[:60] for _ in range(16 * 101)]
    assert sum(b'"result"' in line for line in lines) == len(jobs)


def test_a_parked_job_does_not_get_in_ahead_of_its_prerequisite(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"capacity": 1}})
    client.call("pause")
    client.send("run", task="echo")
    client.send("run", task="echo", request_id="A")
    last = client.send("run", task="echo", after=["A"], priority=1)
    client.call("resume")
    assert client.result(last)["state"] == "succeeded"


def test_a_parent_waits_for_room_in_its_callbacks_lane(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"capacity": 3}})
    client.call("pause", task="hold")
    with pytest.raises(Refused, match="full"):
        for _ in range(10):
            client.run("echo", on_success={"task": "hold"}, admit_timeout=0)
    assert client.task_stats("hold")["queued"] == 3


@pytest.mark.parametrize("method, figure", [("run", "queue_bytes"), ("submit", "queue_disk")])
def test_a_prerequisites_value_is_held_and_counted_once(
    client: Connection, method: str, figure: str
) -> None:
    client.run("echo", "x" * 2**20, durable=True, request_id="big")
    client.send_many(50, method, task="echo", after=["big", "big"], delay=3600, tag="t")
    until(lambda: client.call("stats")["waiting"] == 50)
    stats = client.call("stats")
    kept = 2**20 if method == "run" else 2 * 2**20  # on disk, its arguments stay too
    assert kept < stats[figure] <= stats["queue_bytes"] + stats["queue_disk"] < kept + 2**20
    assert client.run("echo", after=["big"] * 1000)["error"]["kind"] == "too_large"
    client.call("cancel", tag="t")
    assert client.call("stats")[figure] == 0


def test_many_waits_for_one_large_value_all_get_it(daemon: Daemon) -> None:
    client = start(daemon, {"results": {"max_bytes": "1MiB"}})
    client.call("pause")
    waits = client.send_many(30, "wait", request_id=client.submit("echo", "x" * 2**21))
    client.call("resume")
    assert all(len(client.result(wait)["value"]) == 2**21 for wait in waits)


def test_notifications_that_wait_take_places_too(daemon: Daemon) -> None:
    client = start(daemon, {"results": {"capacity": 5}})
    client.submit("echo", delay=3600, request_id="late")
    flood = daemon.connect()
    flood.socket.sendall(b'{"jsonrpc":"2.0","method":"wait","params":{"request_id":"late"}}\n' * 5)
    behind = flood.send("list", state="cancelled")
    assert client.run("echo", durable=True) and client.call("cancel", request_id="late")
    assert len(flood.result(behind)["jobs"]) == 1


def test_a_slow_watcher_is_told_of_every_event_that_it_missed(daemon: Daemon) -> None:
    client = daemon.start({"results": {"max_bytes": "64KiB"}})
    watcher = daemon.connect()
    watcher.call("watch", state="succeeded")
    for _ in range(200):
        for job in client.send_many(100, "run", task="echo"):
            client.result(job)
    events, missed = 0, 0
    while events + missed < 20_000:
        message = watcher.notification()
        events += message["method"] == "job"
        missed += message["params"]["count"] if message["method"] == "missed" else 0
    assert events + missed == 20_000 and missed > 0
