"""Durable jobs: restarts, joins, retries, callbacks and stored output."""

import signal
import sqlite3
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import Connection, Daemon, DaemonDied, Json, Refused, until

NO_WAIT = {"initial": 0.001}


def outcome(client: Connection, request_id: str) -> Json:
    return client.call("wait", request_id=request_id)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_restart_order_due_times_and_rerun_hold(
    daemon: Daemon, folder: Path, how: signal.Signals
) -> None:
    daemon.install("probes")
    client = daemon.start({"shutdown_grace": 0, "pool": {"max_threads": 2}})
    gate, trace = {"gate": str(folder / "go")}, {"trace": str(folder / "trace")}
    client.submit("hold", gate, request_id="again")
    client.submit("hold", {**gate, "say": 1}, request_id="once", rerun=False)
    until(lambda: client.call("logs", request_id="once")["last_seq"] == 1)
    for name, priority in (("b", 0), ("c", 0), ("a", 1), ("d", 0)):
        client.submit("hold", trace, request_id=name, priority=priority, rerun=False)
    due = client.call("get", request_id=client.submit("echo", delay=3600, request_id="late"))[
        "due_at"
    ]
    daemon.stop(how)

    (folder / "go").touch()
    client = daemon.start({"pool": {"max_threads": 1}})
    assert outcome(client, "once")["error"]["kind"] == "interrupted"
    assert all(outcome(client, name)["state"] == "succeeded" for name in ("again", *"abcd"))
    assert (folder / "trace").read_text().split() == list("abcd")
    assert client.call("get", request_id="late")["due_at"] == due


def test_a_job_that_kills_the_daemon_cannot_do_so_for_ever(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start()
    client.submit("sleep", {"ms": 1500}, request_id="innocent")
    client.submit("fail", {"how": "daemon", "gate": str(folder / "go")}, request_id="killer")
    (folder / "go").touch()
    for _ in range(8):
        assert daemon.process and daemon.process.wait(60) == -signal.SIGKILL
        try:
            client = daemon.start()
            assert outcome(client, "killer")["error"]["kind"] == "crash"
            break
        except (OSError, DaemonDied):
            continue
    assert outcome(client, "innocent")["state"] == "succeeded"


def test_sending_a_job_again_joins_the_first_also_after_a_restart(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start()
    args = {"trace": str(folder / "trace"), "n": 1}
    first, second = client.send_many(2, "submit", task="hold", args=args, request_id="a")
    assert "joined" not in client.result(first) and client.result(second)["joined"]
    done = outcome(client, "a")
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    reordered = dict(reversed(args.items()))
    assert client.run("hold", reordered, request_id="a", durable=True) == done
    assert (folder / "trace").read_text() == "a\n"
    for method, task, other in (
        ("submit", "hold", {}),
        ("submit", "echo", args),
        ("run", "hold", args),
    ):
        with pytest.raises(Refused) as refusal:
            client.call(method, task=task, args=other, request_id="a")
        assert refusal.value.reason == "conflict"
    generated = client.submit("echo")
    assert client.call("submit", task="echo", request_id=generated)["joined"]


def test_many_chosen_ids_are_all_remembered(client: Connection) -> None:
    for expected in (False, True):
        lines = [
            client.line("submit", task="echo", request_id=f"id-{n}", tag="t") for n in range(20_000)
        ]
        client.socket.sendall(b"".join(lines))
        assert all(client.receive()["result"].get("joined", False) == expected for _ in lines)
        assert client.call("wait", tag="t")["succeeded"] == len(lines)


def test_a_durable_run_outlives_its_connection(
    daemon: Daemon, client: Connection, folder: Path
) -> None:
    hasty = daemon.connect()
    hasty.send(
        "run",
        task="hold",
        durable=True,
        request_id="d",
        args={"say": 1, "gate": str(folder / "go")},
    )
    hasty.notification()
    hasty.close()
    until(lambda: client.call("stats")["connections"] == 1)
    (folder / "go").touch()
    assert outcome(client, "d")["state"] == "succeeded"


def test_retries_back_off_and_keep_each_error(client: Connection) -> None:
    assert client.run("fail", {"attempts": 2}, retries=2, backoff=NO_WAIT)["attempts"] == 3
    assert client.run("fail", {"how": "permanent"}, retries=2)["attempts"] == 1
    client.submit("fail", request_id="f", retries=2, backoff=NO_WAIT)
    assert outcome(client, "f")["attempts"] == 3
    errors = client.call("get", request_id="f")["errors"]
    times = [error.pop(name) for error in errors for name in ("started_at", "finished_at")]
    assert times == sorted(times)
    assert errors == [
        {"attempt": number, "kind": "exception", "message": "it broke"} for number in (1, 2, 3)
    ]
    client.submit("fail", request_id="slow", retries=1, backoff={"initial": 1000})
    record = until(lambda: (found := client.call("get", request_id="slow")).get("errors") and found)
    wait = datetime.fromisoformat(record["due_at"]) - datetime.fromisoformat(record["started_at"])
    assert record["state"] == "waiting" and 500 <= wait.total_seconds() <= 1060


def test_retry_reopens_one_or_all_that_match(client: Connection) -> None:
    names = [client.submit("fail", {"attempts": 1}, tag="t") for _ in range(600)]
    assert client.call("wait", tag="t") == {
        "count": 600,
        "succeeded": 0,
        "failed": 600,
        "cancelled": 0,
    }
    assert client.call("retry", request_id=names[0])["state"] == "queued"
    assert outcome(client, names[0])["attempts"] == 2
    with pytest.raises(Refused, match="succeeded"):
        client.call("retry", request_id=names[0])
    assert client.call("retry", tag="t", error_kind="timeout") == {"count": 0}
    assert (
        client.call("retry", tag="t", dry_run=True)
        == client.call("retry", tag="t")
        == {"count": 599}
    )
    assert client.call("wait", tag="t")["succeeded"] == 600


def test_cancel_by_filter_takes_fifty_thousand(client: Connection) -> None:
    client.call("pause", task="echo")
    client.result(client.send_many(50_000, "submit", task="echo", tag="t")[-1])
    spared = client.submit("echo")
    assert (
        client.call("cancel", tag="t", dry_run=True)
        == client.call("cancel", tag="t")
        == {"count": 50_000}
    )
    assert client.call("wait", tag="t", timeout=0)["cancelled"] == 50_000
    assert client.call("get", request_id=spared)["state"] == "queued"


def test_delay_and_at_start_no_earlier_than_asked(client: Connection) -> None:
    moment = datetime.now(timezone(timedelta(hours=2))) + timedelta(seconds=0.3)
    for options in ({"at": moment.isoformat()}, {"delay": 0.3}):
        name = client.run("echo", durable=True, **options)["request_id"]
        assert datetime.fromisoformat(client.call("get", request_id=name)["started_at"]) >= moment
        moment += timedelta(seconds=0.3)


def test_callbacks_follow_the_outcome_and_get_the_record(client: Connection) -> None:
    def callbacks(parent: str) -> list[Json]:
        outcome(client, parent)
        return [
            outcome(client, name)["value"]
            for name in client.call("get", request_id=parent)["callbacks"]
        ]

    hooks = {
        f"on_{name}": {"task": "echo", "args": {"hook": name}}
        for name in ("success", "failure", "finish")
    }
    good, done = callbacks(client.submit("echo", 7, **hooks))
    assert (good["hook"], good["job"]["value"], done["hook"]) == ("success", 7, "finish")
    bad, done = callbacks(client.submit("fail", retries=1, backoff=NO_WAIT, **hooks))
    assert (bad["hook"], bad["job"]["error"]["kind"], bad["job"]["attempts"]) == (
        "failure",
        "exception",
        2,
    )
    client.call("cancel", request_id=client.submit("echo", delay=3600, request_id="c", **hooks))
    assert [(hook["hook"], hook["job"]["state"]) for hook in callbacks("c")] == [
        ("finish", "cancelled")
    ]

    client.run(
        "echo",
        "root",
        on_success={
            "task": "echo",
            "tag": "chain",
            "on_success": {"task": "echo", "tag": "chain", "request_id": "last"},
        },
    )
    client.call("wait", tag="chain")
    assert outcome(client, "last")["value"]["job"]["args"]["job"]["value"] == "root"


def test_the_ledger_example_marks_each_outcome_in_sql(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    daemon.install("ledger")
    client = daemon.start(
        {"plugins": {"ledger": {"settings": {"database": str(folder / "app.db")}}}}
    )
    for name, task in (("good'; --", "echo"), ("bad", "fail")):
        client.run(task, request_id=name, durable=True, on_finish={"task": "ledger"})
    assert client.call("wait", task="ledger")["succeeded"] == 2
    assert sorted(sqlite3.connect(folder / "app.db").execute("SELECT * FROM ledger")) == [
        ("bad", "failed", "it broke"),
        ("good'; --", "succeeded", None),
    ]


def test_logs_replay_follow_and_say_where_they_were_cut(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"retention": {"max_output": "3MiB"}})

    def take_output() -> list[Json]:
        lines, client.notifications = client.notifications, []
        return [line["params"] for line in lines]

    client.submit("hold", {"say": "hello", "gate": str(folder / "go")}, request_id="h")
    following = client.send("logs", request_id="h", follow=True)
    assert client.notification()["params"] == {
        "id": following,
        "request_id": "h",
        "attempt": 1,
        "seq": 1,
        "data": "hello",
    }
    (folder / "go").touch()
    assert client.result(following) == {
        "request_id": "h",
        "state": "succeeded",
        "last_seq": 1,
        "truncated": False,
    }

    outcome(client, client.submit("stream", {"count": 100, "size": 100_000}, request_id="s"))
    daemon.stop()
    client = daemon.start()
    assert client.call("logs", request_id="s", after_seq=5)["truncated"]
    pieces = take_output()
    assert [piece["seq"] for piece in pieces] == [*range(6, 16), *range(84, 101)]
    gap = pieces.pop(10)
    assert (gap["data"], gap["truncated"]) == (None, True)
    assert {piece["data"] for piece in pieces} == {"x" * 100_000}
    assert client.call("logs", request_id="s", after_seq=100)["truncated"]


@pytest.mark.parametrize("ending", ["fail", "crash", "cancel"])
def test_a_failure_reaches_dependents_and_retry_revives_them(
    daemon: Daemon, client: Connection, ending: str
) -> None:
    how = {"fail": "throw", "crash": "segfault", "cancel": "none"}[ending]
    client.call("pause")
    client.submit("fail", {"how": how, "attempts": 1}, request_id="A")
    client.submit("echo", request_id="B", after=["A"])
    client.submit("echo", request_id="C", after=["B"])
    if ending == "cancel":
        client.call("cancel", request_id="A")
    client.call("resume")
    for name, cause in (("B", "A"), ("C", "B"), (client.submit("echo", after=["A"]), "A")):
        error = outcome(client, name)["error"]
        assert (error["kind"], error["prerequisite"]) == ("dependency", cause) and cause in error[
            "message"
        ]
    with pytest.raises(Refused, match="retry that one"):
        client.call("retry", request_id="B")
    daemon.stop()
    client = daemon.start()
    client.call("retry", request_id="A")
    assert outcome(client, "C")["state"] == "succeeded"


def test_a_fan_in_reads_its_prerequisites_across_a_restart(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start()
    parts = [client.submit("echo", number) for number in range(3)]
    client.submit("hold", {"gate": str(folder / "go")}, request_id="slow")
    client.submit("hold", after=[*parts, "slow"], request_id="sum")
    assert client.call("get", request_id="sum")["state"] == "waiting"
    outcome(client, parts[-1])
    daemon.stop(signal.SIGKILL)
    (folder / "go").touch()
    seen = outcome(daemon.start(), "sum")["value"]["prerequisites"]
    assert [part["request_id"] for part in seen] == [*parts, "slow"]
    assert [part["value"] for part in seen[:3]] == [0, 1, 2]


def test_a_unique_key_is_free_however_its_job_ends(daemon: Daemon, client: Connection) -> None:
    failed = client.run("fail", durable=True)["request_id"]
    endings: list[tuple[str, Json, Json]] = [
        ("echo", {}, {}),
        ("fail", {}, {}),
        ("fail", {"how": "segfault"}, {}),
        ("fail", {"how": "sigkill"}, {"rerun": False}),
        ("sleep", {"ms": 9e6}, {"timeout": 0.01}),
        ("exec", {"argv": ["false"]}, {}),
        ("echo", {}, {"after": [failed]}),
    ]
    for task, args, options in endings:
        reply = client.call("submit", task=task, args=args, unique_key="k", **options)
        assert "joined" not in reply
        outcome(client, reply["request_id"])
    holder = client.submit("echo", unique_key="k", delay=3600)
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    assert client.submit("echo", unique_key="k") == holder
    client.call("cancel", request_id=holder)
    assert client.submit("echo", unique_key="k", delay=3600) != holder
    with pytest.raises(Refused, match="unique_key"):
        client.call("retry", request_id=holder)


def test_a_pipelined_chain_keeps_its_order_and_retry_revives_all_of_it(client: Connection) -> None:
    client.run("echo", durable=True, request_id="0")
    lines = [
        client.line(
            "submit",
            task="fail" if n == 1 else "echo",
            args={"attempts": 1},
            tag="t",
            request_id=str(n),
            after=[str(n - 1)],
            delay=0.2 * (n == 1),
        )
        for n in range(1, 101)
    ]
    client.socket.sendall(b"".join(lines))
    assert all("result" in client.receive() for _ in lines)
    outcome(client, "1")
    client.call("retry", request_id="1")
    assert client.call("wait", tag="t")["succeeded"] == 100


def test_a_callbacks_id_is_its_own_from_the_start(client: Connection) -> None:
    client.run("echo", durable=True, request_id="old")
    hook = {"task": "echo", "request_id": "hook"}
    client.submit("echo", delay=3600, request_id="parent", on_success=hook, on_failure=hook)
    twice = {"task": "echo", "request_id": "twice"}
    for options in (
        {"request_id": "hook"},
        {"on_finish": hook},
        {"on_finish": {**hook, "request_id": "old"}},
        {"on_success": twice, "on_finish": twice},
    ):
        with pytest.raises(Refused) as refusal:
            client.submit("echo", **options)
        assert refusal.value.reason == "conflict"
    client.call("cancel", request_id="parent")
    assert client.submit("echo", request_id="hook") == "hook"


def test_a_long_chain_of_commands_does_not_grow(client: Connection) -> None:
    chain: Json = None
    for _ in range(200):
        chain = {"task": "exec", "args": {"argv": ["true"]}, "tag": "t", "on_success": chain}
    client.call("submit", **chain)
    assert client.call("wait", tag="t")["succeeded"] == 200
    last = client.call("list", limit=1)["jobs"][0]["request_id"]
    assert len(str(client.call("get", request_id=last))) < 32_000


def test_many_lookups_at_once_keep_their_order_and_make_each_job_once(client: Connection) -> None:
    client.run("echo", request_id="done", durable=True)
    lines = [client.line("submit", task="echo", request_id=f"job-{number}", tag="many",
                         after=["done", f"job-{number - 1}"] if number % 50 else ["done"])
             for number in range(3000) for _ in range(2 if number % 7 == 0 else 1)]
    calls = range(client.last_id - len(lines) + 1, client.last_id + 1)
    client.socket.sendall(b"".join(lines))
    assert sum("joined" not in client.result(call) for call in calls) == 3000
    assert client.call("wait", tag="many")["succeeded"] == 3000
