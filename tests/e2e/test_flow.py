"""Keys, update, debounce, after_finished, and the filters that go with them."""

import signal
from pathlib import Path

import pytest
from harness import Connection, Daemon, Json, Refused, until

ONE_THREAD = {"min_threads": 1, "max_threads": 1}
AN_HOUR = {"initial": 3600, "max": 3600}


def ids(client: Connection, **filters: Json) -> list[str]:
    return [job["request_id"] for job in client.call("list", **filters)["jobs"]]


def test_one_keys_backlog_does_not_delay_anothers_first_job(daemon: Daemon) -> None:
    client = daemon.start({"pool": ONE_THREAD})
    client.call("pause")
    client.result(client.send_many(1000, "submit", task="sleep", args={"ms": 1000}, key="a")[-1])
    other = client.submit("sleep", {"ms": 0}, key="b")
    client.call("resume")
    assert client.call("wait", request_id=other)["state"] == "succeeded"
    assert ids(client, key="b") == [other]
    assert client.call("cancel", key="a")["count"] > 900


def test_order_holds_through_a_backoff_and_a_kill(daemon: Daemon, folder: Path) -> None:
    client = daemon.start({"tasks": {"exec": {"per_key": {"ordered": True}}}})

    def submit(text: str, key: str) -> str:
        args = {"argv": ["sh", "-c", f"{text} >> {folder}/trace"]}
        return client.submit("exec", args, key=key, retries=1, backoff=AN_HOUR)

    first = submit("[ $JOBMILL_ATTEMPT = 2 ] && echo first", "a")
    submit("echo second", "a")
    until(lambda: client.call("get", request_id=first).get("errors"))
    client.submit("echo")
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    client.call("wait", request_id=submit("echo other", "b"))
    assert daemon.cli("update", first, "--delay", "0s").returncode == 0
    client.call("wait", key="a")
    assert (folder / "trace").read_text().split() == ["other", "first", "second"]


def test_an_update_is_stored_and_a_finished_job_refuses_it(daemon: Daemon) -> None:
    client = daemon.start({})
    job = client.submit("echo", "old", delay=3600)
    for args in ("long" * 1000, "new"):
        assert client.call("update", request_id=job, args=args, priority=3)["args"] == args
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    assert client.call("update", request_id=job, delay=0)["priority"] == 3
    assert client.call("wait", request_id=job)["value"] == "new"
    with pytest.raises(Refused) as refusal:
        client.call("update", request_id=job, priority=1)
    assert refusal.value.reason == "conflict"


def test_a_trigger_that_comes_while_the_job_runs_is_not_lost(daemon: Daemon, folder: Path) -> None:
    client = daemon.start({})

    def trigger(version: int) -> str:
        text = f"until [ -e {folder}/go ]; do sleep 0.01; done; echo {version} >> {folder}/trace"
        return client.submit("exec", {"argv": ["sh", "-c", text]}, unique_key="k", debounce=0.01)

    first = trigger(1)
    client.until_state(first, "running")
    assert trigger(2) == trigger(3) != first
    (folder / "go").touch()
    client.call("wait", task="exec")
    assert (folder / "trace").read_text() == "1\n3\n"


def test_after_finished_takes_any_outcome(client: Connection) -> None:
    failing = client.submit("exec", {"argv": ["false"]})
    cancelled = client.submit("echo", delay=3600)
    job = client.submit("echo", after_finished=[failing, cancelled])
    client.call("wait", request_id=failing)
    assert client.call("get", request_id=job)["state"] == "waiting"
    client.call("cancel", request_id=cancelled)
    assert client.call("wait", request_id=job)["state"] == "succeeded"


def test_filters_by_parent_and_time_of_finish(daemon: Daemon, client: Connection) -> None:
    slow = client.submit("echo", delay=3600)
    early = client.submit("echo", on_finish={"task": "echo", "request_id": "next"})
    client.call("wait", request_id=early)
    client.call("wait", request_id="next")
    assert ids(client, parent=early) == ["next"]
    assert ids(client, finished_since="2020-01-01T00:00:00Z") == ["next", early]
    client.call("update", request_id=slow, delay=0.01)
    client.call("wait", request_id=slow)
    since = client.call("get", request_id=slow)["finished_at"]
    assert daemon.cli("list", "--ids", "--finished-since", since).stdout.decode() == slow + "\n"


def test_a_trigger_renews_the_deadline_and_may_be_sent_again(client: Connection) -> None:
    options = {"unique_key": "k", "debounce": 3600, "expires": 7200}
    client.submit("echo", 1, request_id="first", **options)
    client.submit("echo", 2, **options)
    assert client.submit("echo", 1, request_id="first", **options) == "first"
    record = client.call("get", request_id="first")
    assert record["args"] == 2 and record["retried_at"] >= record["created_at"]
    with pytest.raises(Refused, match="longer than"):
        client.submit("echo", **{**options, "expires": 60})


def test_update_by_filter_passes_over_finished_jobs(daemon: Daemon, client: Connection) -> None:
    client.run("echo", durable=True, tag="t")
    job = client.submit("echo", tag="t", delay=3600)
    done = daemon.cli("update", "--tag", "t", "--priority", "2")
    assert (done.returncode, done.stdout.decode()) == (0, f"{job} updated\n")
