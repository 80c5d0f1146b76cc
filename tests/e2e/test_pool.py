"""The pool, as seen and steered through the socket."""

import random
import time
from pathlib import Path

from harness import Connection, Daemon, Json, until


def pool_of(client: Connection, plugin: str = "probes") -> Json:
    return next(pool for pool in client.call("stats")["pools"] if pool["plugin"] == plugin)


def hold_many(client: Connection, count: int, gate: Path) -> range:
    return client.send_many(count, "run", task="hold", args={"gate": str(gate)})


def all_succeed(client: Connection, jobs: range) -> bool:
    return all(client.result(job)["state"] == "succeeded" for job in jobs)


def test_no_job_waits_beside_an_idle_worker_while_workers_retire(daemon: Daemon) -> None:
    client = daemon.start({"pool": {"min_threads": 1, "idle_timeout": "1ms"}})
    callers = [daemon.connect() for _ in range(4)]
    chance = random.Random(1)
    for _ in range(2000):
        jobs = [
            caller.send("run", task="sleep", args={"ms": chance.random() / 2}) for caller in callers
        ]
        assert all(caller.result(job)["state"] == "succeeded" for caller, job in zip(callers, jobs))
        if chance.random() < 0.05:
            until(lambda: pool_of(client, "sleep")["threads"] == 1)


def test_the_pool_grows_to_its_ceiling_and_returns(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"pool": {"min_threads": 3, "max_threads": 15, "idle_timeout": "50ms"}})
    assert pool_of(client)["threads"] == 3
    jobs = hold_many(client, 200, folder / "go")
    until(lambda: client.task_stats("hold")["running"] == 15)
    assert (
        pool_of(client)["threads"] == 15 and client.task_stats("hold")["held_by"] == "max_threads"
    )
    assert client.run("echo")["state"] == "succeeded"
    (folder / "go").touch()
    assert all_succeed(client, jobs)
    until(lambda: pool_of(client)["threads"] == 3)
    assert "idle" in pool_of(client)["last_change"]


def test_sleeping_between_steps_holds_no_thread(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"pool": {"max_threads": 2}})
    sleepers = daemon.connect()
    sleepers.send_many(100_000, "run", task="nap", args={"ms": 3_600_000})
    until(lambda: client.task_stats("nap")["running"] == 100_000, timeout=200)
    assert client.run("nap", {"ms": 1})["state"] == "succeeded"
    sleepers.close()
    until(lambda: client.task_stats("nap")["cancelled"] == 100_000)


def test_jobs_of_many_steps_take_turns(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"pool": {"max_threads": 1}})
    client.call("pause")
    jobs = client.send_many(2, "run", task="stream", args={"count": 50, "stepwise": True})
    client.call("resume")
    assert all_succeed(client, jobs)
    assert [line["params"]["id"] for line in client.notifications] == [*jobs] * 50


def test_workers_are_added_and_dismissed_without_disturbing_jobs(
    client: Connection, folder: Path
) -> None:
    assert client.call("workers.add", plugin="probes", count=4) == {"threads": 6}
    jobs = hold_many(client, 6, folder / "go")
    until(lambda: client.task_stats("hold")["running"] == 6)
    size = pool_of(client)["threads"]
    assert client.call("workers.dismiss", plugin="probes", count=size - 3) == {"threads": 3}
    joined = client.send("workers.dismiss", plugin="probes", count=2, join=True)
    until(lambda: pool_of(client)["max_threads"] == 1)
    assert pool_of(client)["threads"] >= 6 and joined not in client.replies
    (folder / "go").touch()
    assert client.result(joined) == {"threads": 1} and pool_of(client)["threads"] == 1
    assert all_succeed(client, jobs) and pool_of(client, "echo")["threads"] == 2


def test_configure_changes_one_pool_or_all(client: Connection) -> None:
    in_force = client.call(
        "configure",
        plugin="probes",
        pool={"tasks_per_request": 3, "min_threads": "2x", "grow_when": "busy"},
    )
    assert in_force["pool"]["min_threads"] == "2x"
    assert (pool_of(client)["threads"], pool_of(client, "echo")["threads"]) == (6, 2)
    client.call("configure", pool={"max_threads": 1})
    until(lambda: client.call("stats")["threads"] == 5)


def test_the_monitor_rests_while_work_waits_behind_slow_jobs(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"pool": {"max_threads": 2}})
    threads = Path(f"/proc/{client.runner_pid('hold')}/task").iterdir()
    monitor = next(
        thread for thread in threads if (thread / "comm").read_text() == "pool-monitor\n"
    )
    hold_many(client, 3, folder / "never")

    def reads() -> int:
        return int((monitor / "io").read_text().split("syscr: ")[1].split()[0])

    until(lambda: client.task_stats("hold")["running"] == 2)
    before, start = reads(), time.monotonic()
    client.run("sleep", {"ms": 1000})
    assert reads() - before < 2000 * (time.monotonic() - start)  # a look every 20 ms is 200 or so
