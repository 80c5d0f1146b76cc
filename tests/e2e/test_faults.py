"""Tasks that crash, hang or leak."""

import os
import signal
from pathlib import Path

import pytest
from harness import Connection, Daemon, alive, until

QUICK_RETRY = {"retries": 1, "backoff": {"initial": 0.01}}


@pytest.mark.parametrize(
    "how, signal_number, named",
    [
        ("segfault", signal.SIGSEGV, "write_through_null"),
        ("overflow", signal.SIGSEGV, "recurse"),
        ("abort", signal.SIGABRT, "Fail::run"),
        ("destructor", signal.SIGABRT, "probes.so+"),
        ("exit", None, "Fail::run"),
        ("thread", signal.SIGSEGV, "write_through_null"),
        ("_exit", None, ""),
        ("sigkill", signal.SIGKILL, ""),
        ("link", signal.SIGKILL, ""),
    ],
)
def test_the_job_at_fault_fails_and_bystanders_finish(
    daemon: Daemon,
    client: Connection,
    folder: Path,
    how: str,
    signal_number: int | None,
    named: str,
) -> None:
    other_runner = client.runner_pid("echo")
    good = client.send_many(50, "run", task="hold", args={"gate": str(folder / "go")})
    until(lambda: client.task_stats("hold")["running"] == 50)
    bad = client.send(
        "run",
        task="fail",
        request_id="bad",
        **QUICK_RETRY,
        args={"how": how, "trace": str(folder / "runs")},
    )
    until(lambda: "fail 'bad': attempt 1 " in daemon.log())
    (folder / "go").touch()
    outcome = client.result(bad)
    assert outcome["error"]["kind"] == "crash" and outcome["error"].get("signal") == signal_number
    assert named in outcome["error"].get("backtrace", "")
    culprit_is_known = how not in ("thread", "_exit", "sigkill", "link")
    assert len((folder / "runs").read_text().split()) == (2 if culprit_is_known else 4)
    assert all(client.result(job)["state"] == "succeeded" for job in good)
    assert client.runner_pid("echo") == other_runner


def test_suspects_run_together_again_once_the_culprit_is_found(
    client: Connection, folder: Path
) -> None:
    bad = client.send("run", task="fail", priority=1, request_id="bad",
                      args={"how": "sigkill", "gate": str(folder / "crash")})
    good = client.send_many(5, "run", task="hold", args={"gate": str(folder / "go")})
    for _ in range(2):
        until(lambda: client.call("stats")["running"] == 6)
        runner = client.runner_pid("hold")
        os.kill(runner, signal.SIGKILL)
        until(lambda: client.runner_pid("hold") not in (0, runner))
    client.until_state("bad", "running")
    (folder / "crash").touch()
    assert client.result(bad)["error"]["kind"] == "crash"
    until(lambda: client.task_stats("hold")["running"] == 5)
    (folder / "go").touch()
    assert all(client.result(job)["state"] == "succeeded" for job in good)


def test_a_runner_that_gives_a_false_count_of_its_room_is_replaced(client: Connection) -> None:
    large = {"padding": "x" * 2**21}  # after which the daemon has to ask for room
    runner = client.runner_pid("fail")
    assert client.run("fail", {"how": "room", **large})["state"] == "succeeded"
    assert client.run("hold")["value"]["pid"] != runner


def test_a_forked_child_disturbs_nothing(client: Connection) -> None:
    runner = client.runner_pid("fork")
    assert [client.run("fork")["value"] for _ in range(20)] == [True] * 20
    assert client.runner_pid("fork") == runner and not client.notifications


def test_an_interrupted_job_runs_again_unless_it_may_not(client: Connection, folder: Path) -> None:
    gate = {"gate": str(folder / "go")}
    again = client.send("run", task="hold", args=gate)
    once = client.send("run", task="hold", args=gate, rerun=False)
    heard = client.send("run", task="hold", args={**gate, "say": 1})
    client.notification()
    until(lambda: client.task_stats("hold")["running"] == 3)
    os.kill(client.runner_pid("hold"), signal.SIGKILL)
    assert [client.result(job)["error"]["kind"] for job in (once, heard)] == ["interrupted"] * 2
    (folder / "go").touch()
    assert (client.result(again)["state"], client.result(again)["attempts"]) == ("succeeded", 2)


def test_a_timeout_stops_an_endless_loop_and_its_retry_does_not_overlap(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start({"kill_grace": "50ms"})
    bystander = client.send("run", task="hold", args={"gate": str(folder / "go")})
    stuck = client.send(
        "run",
        task="spin",
        args={"pids": str(folder / "pids")},
        timeout=0.3,
        request_id="s",
        **QUICK_RETRY,
    )
    client.until_state("s", "waiting")
    first = int((folder / "pids").read_text())
    until(lambda: client.run("hold")["value"]["pid"] != first)
    policies = {os.sched_getscheduler(int(thread)) for thread in os.listdir(f"/proc/{first}/task")}
    assert os.SCHED_IDLE in policies
    assert client.run("nap", {"ms": 100}) and client.call("get", request_id="s")["attempts"] == 1

    (folder / "go").touch()
    assert client.result(bystander)["value"]["pid"] == first
    assert (client.result(stuck)["error"]["kind"], client.result(stuck)["attempts"]) == (
        "timeout",
        2,
    )
    until(lambda: not any(alive(int(pid)) for pid in (folder / "pids").read_text().split()))


def test_a_task_that_heeds_cancel_keeps_its_runner(client: Connection, folder: Path) -> None:
    runner = client.runner_pid("hold")
    never = {"gate": str(folder / "never")}
    assert client.run("hold", never, timeout=0.05)["error"]["kind"] == "timeout"
    for task, args in (("hold", never), ("nap", {"ms": 3_600_000})):
        client.send("run", task=task, args=args, request_id=task)
        client.until_state(task, "running")
        assert client.call("cancel", request_id=task)["state"] == "cancelled"
    assert client.run("hold")["value"]["pid"] == runner


def test_cancel_ends_a_job_that_ignores_it_and_the_drain_is_bounded(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start({"kill_grace": "50ms", "drain_timeout": "100ms"})
    runner = client.runner_pid("spin")
    bystander = client.send("run", task="hold", args={"gate": str(folder / "go")})
    client.send("run", task="spin", request_id="s")
    until(lambda: client.call("stats")["running"] == 2)
    assert client.call("cancel", request_id="s")["state"] == "cancelled"
    until(lambda: not alive(runner))
    (folder / "go").touch()
    assert (client.result(bystander)["state"], client.result(bystander)["attempts"]) == (
        "succeeded",
        2,
    )


def test_a_timeout_holds_when_the_whole_runner_is_frozen(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"kill_grace": "50ms"})
    job = client.send("run", task="spin", timeout=1, request_id="s")
    client.until_state("s", "running")
    os.kill(client.runner_pid("spin"), signal.SIGSTOP)
    assert client.result(job)["error"]["kind"] == "timeout"
    assert client.run("hold")["state"] == "succeeded"


def test_memory_limit_retires_a_leaking_runner(daemon: Daemon) -> None:
    daemon.install("probes")
    client = daemon.start({"plugins": {"probes": {"memory_limit": "300MiB"}}})
    leaker = client.run("leak", [310])["value"]
    until(lambda: not alive(leaker))
    assert client.run("leak", [1])["value"] != leaker
    until(lambda: "memory_limit" in daemon.log())
