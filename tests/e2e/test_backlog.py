"""Durable jobs wait as stubs, and all that they need comes back from the disk."""

import signal
from pathlib import Path

import pytest
from harness import Connection, Daemon, Refused, until

MIB = 2**20
FOR_HOURS = {"initial": 36000, "max": 36000}


def peak_memory(daemon: Daemon) -> int:
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def test_long_arguments_wait_on_disk_and_arrive_whole_and_in_order(
    daemon: Daemon, client: Connection
) -> None:
    client.call("pause")
    sizes = {str(number): size for number, size in enumerate([10, 254, 255, 5000, MIB] * 30)}
    for name, size in sizes.items():
        client.submit("echo", name.ljust(size), request_id=name, tag="t")
    stats = client.call("stats")
    assert stats["queue_bytes"] < 10 * MIB and stats["queue_disk"] > 30 * MIB
    daemon.stop(signal.SIGKILL)

    client = daemon.start({"pool": {"min_threads": 1, "max_threads": 1}})
    assert client.call("get", request_id="149")["args"] == "149".ljust(MIB)
    listed = {job["request_id"]: job for job in client.call("list", limit=1000)["jobs"]}
    assert listed["147"]["args"] == "147".ljust(255) and listed["148"]["omitted"] == ["args"]
    client.call("resume")
    assert client.call("wait", tag="t")["succeeded"] == len(sizes)
    records = [client.call("get", request_id=name) for name in sizes]
    for (name, size), record in zip(sizes.items(), records):
        assert record["value"] == record["args"] == name.ljust(size)
    assert records == sorted(records, key=lambda record: record["started_at"])


def test_a_stub_is_joined_and_cancelled_with_its_arguments(client: Connection) -> None:
    args = {"b": "x" * 1000, "a": 1}
    callback = {"task": "echo", "request_id": "callback"}
    job = {"task": "echo", "delay": 3600, "unique_key": "key", "on_finish": callback}
    client.call("submit", **job, request_id="stub", args=args)
    again = client.call("submit", **job, request_id="stub", args=dict(sorted(args.items())))
    assert again["joined"] and "ignored" not in again
    assert client.call("submit", **job, args={**args, "a": 2})["ignored"] == ["args"]
    with pytest.raises(Refused) as refusal:
        client.call("submit", **job, request_id="stub", args={**args, "a": 2})
    assert refusal.value.reason == "conflict"
    assert client.call("cancel", request_id="stub")["args"] == args
    assert client.call("wait", request_id="callback")["value"]["job"]["args"] == args


def test_the_last_twenty_errors_reach_records_and_callbacks(client: Connection) -> None:
    callback = {"task": "echo", "request_id": "callback"}
    client.submit("fail", {"message": "é" * 1000}, request_id="job", retries=24,
                  backoff={"initial": 0.001, "max": 0.001}, on_failure=callback)
    client.call("wait", request_id="job")
    seen = client.call("wait", request_id="callback")["value"]["job"]
    for record in (seen, client.call("get", request_id="job")):
        assert [error["attempt"] for error in record["errors"]] == list(range(6, 26))
        assert {error["message"] for error in record["errors"]} == {"é" * 1000}


@pytest.mark.unsanitized
@pytest.mark.parametrize("method", ["submit", "run"])
def test_jobs_that_keep_failing_stay_within_the_limit(daemon: Daemon, method: str) -> None:
    daemon.install("probes")
    client = daemon.start({"queue": {"max_bytes": "16MiB"}})
    flood = daemon.connect()
    flood.send_many(1000, method, task="fail", args={"message": "x" * 5000}, retries=10**6,
                    backoff={"initial": 0.01, "max": 0.01})
    until(lambda: client.call("stats")["failed_attempts"] > 30_000)
    assert client.call("stats")["queue_bytes"] < 16 * MIB
    assert peak_memory(daemon) < (16 + 64) * MIB
    client.call("cancel", task="fail")


@pytest.mark.unsanitized
def test_callbacks_and_dependents_leave_large_values_on_disk(
    daemon: Daemon, client: Connection
) -> None:
    client.call("pause", task="hold")
    for _ in range(100):
        parent = client.submit("raw", {"text": "1" * 1000, "times": 1000}, tag="parents",
                               on_success={"task": "hold", "tag": "later"})
        client.submit("hold_too", after=[parent], delay=3600, tag="later")
    assert client.call("wait", tag="parents")["succeeded"] == 100
    stats = client.call("stats")
    assert stats["queue_bytes"] < 20 * MIB and stats["queue_disk"] > 190 * 10**6
    assert peak_memory(daemon) < 100 * MIB


def test_a_job_can_wait_for_many_that_finish_as_it_is_submitted(client: Connection) -> None:
    names = [f"job-{number}" for number in range(5000)]
    client.run("echo", 0, durable=True, request_id=names[0])
    for number, name in enumerate(names[1:], 1):
        client.send("submit", task="echo", args=number, request_id=name)
    outcome = client.run("hold", after=names, durable=True)
    assert [each["value"] for each in outcome["value"]["prerequisites"]] == list(range(5000))


def test_a_cancel_and_a_retry_reach_the_end_of_a_long_chain(client: Connection) -> None:
    count = 10_000
    client.call("pause")
    client.submit("echo", request_id="0")
    for link in range(1, count + 1):
        last = client.send("submit", task="echo", request_id=str(link), after=[str(link - 1)])
    client.result(last)
    client.call("cancel", request_id="0")
    assert client.call("stats")["stored_failures"] == count
    client.call("retry", request_id="0")
    assert client.call("stats")["waiting"] == count


def test_stats_and_metrics_count_attempts_backoffs_failures_and_memory(
    daemon: Daemon, client: Connection
) -> None:
    client.run("fail", durable=True, retries=2, backoff={"initial": 0.001})
    client.submit("fail", retries=1, backoff=FOR_HOURS)
    client.submit("fail", delay=3600)
    until(lambda: client.task_stats("fail")["in_backoff"] == 1)
    assert client.task_stats("fail").items() >= {"failed_attempts": 4, "stored_failures": 1}.items()
    assert all(pool["memory"] > 0 for pool in client.call("stats")["pools"])
    daemon.stop()

    client = daemon.start()
    text = client.call("stats", format="prometheus")["text"]
    for line in ('jobmill_jobs_in_backoff{task="fail"} 1', 'jobmill_stored_failures{task="fail"} 1',
                 'jobmill_attempts_failed_total{task="fail"} 0', "jobmill_runner_memory_bytes{",
                 "jobmill_user_queue_bytes{", "jobmill_user_share_bytes{"):
        assert line in text
    assert b"1 jobs in backoff, 1 stored" in daemon.cli("stats").stdout
