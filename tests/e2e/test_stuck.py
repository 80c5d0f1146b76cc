"""Processes that are stopped, that cannot die, or that must all die at once."""

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import Connection, Daemon, alive, until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
PTRACE_O_TRACEEXIT = 0x40
WAIT_FOR_THREADS = 0x40000000


def ptrace(request: int, thread: int, data: int = 0) -> bool:
    arguments = (ctypes.c_long(value) for value in (request, thread, 0, data))
    return bool(ctypes.CDLL(None).ptrace(*arguments) == 0)


@contextmanager
def unable_to_die(thread: int) -> Iterator[None]:
    """Stands in for state D: once killed, the thread halts on its way out, with its files open."""
    if not ptrace(PTRACE_SEIZE, thread, PTRACE_O_TRACEEXIT):
        pytest.skip("ptrace is not permitted")
    try:
        yield
    finally:
        ptrace(PTRACE_INTERRUPT, thread)  # only a halted thread can be let go
        os.waitpid(thread, WAIT_FOR_THREADS)
        ptrace(PTRACE_DETACH, thread)


def exists(pid: int) -> bool:
    """True also for a process that has not been reaped."""
    return Path(f"/proc/{pid}").exists()


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    until(lambda: all(") T " in stat.read_text()
                      for stat in Path(f"/proc/{pid}/task").glob("*/stat")))


def a_thread_of(pid: int) -> int:
    """The newest, which is a worker."""
    return max(int(name) for name in os.listdir(f"/proc/{pid}/task") if int(name) != pid)


def pids_in(file: Path, count: int) -> list[int]:
    """Waits until jobs have written that many there."""
    until(lambda: file.exists() and file.read_text().count("\n") >= count)
    return [int(line) for line in file.read_text().split()]


def shell(script: str, argument: Path) -> dict[str, list[str]]:
    return {"argv": ["sh", "-c", script, str(argument)]}


def reads_by(pid: int) -> int:
    """Counts the system calls of its live threads. Those of its children are left out."""
    total = 0
    for counts in Path(f"/proc/{pid}/task").glob("*/io"):
        with suppress(OSError):
            total += int(counts.read_text().partition("syscr:")[2].split()[0])
    return total


@pytest.mark.parametrize("of_daemon, of_runner", [(0, 500), (500, 750), (900, 950), (999, 1000)])
def test_the_oom_killer_prefers_a_runner_to_the_daemon(
    daemon: Daemon, of_daemon: int, of_runner: int
) -> None:
    own = Path("/proc/self/oom_score_adj")
    if int(own.read_text()) > of_daemon:
        pytest.skip("lowering the score needs a privilege")
    client = daemon.start(preexec_fn=lambda: own.write_text(str(of_daemon)))
    assert int(Path(f"/proc/{client.runner_pid('echo')}/oom_score_adj").read_text()) == of_runner


@pytest.mark.unsanitized
def test_cancelling_hundreds_of_commands_touches_no_other(daemon: Daemon, folder: Path) -> None:
    count = 499
    client = daemon.start({"commands": {"doomed": {
        "argv": ["sh", "-c", f"sleep 600 | cat & echo $! >> {folder}/doomed; wait"]}}})
    runner = client.runner_pid("exec")
    client.submit("exec", shell("echo $$ > $0; exec sleep 600", folder / "spared"), request_id="b")
    [bystander] = pids_in(folder / "spared", 1)
    jobs = client.send_many(count, "run", task="doomed", args={})
    doomed = pids_in(folder / "doomed", count)

    reads_before = reads_by(runner)
    assert client.call("cancel", task="doomed")["count"] == count
    assert {client.result(job)["state"] for job in jobs} == {"cancelled"}
    # With a look at all of /proc for each command, there would be two million or more.
    assert reads_by(runner) - reads_before < 750_000
    until(lambda: not any(alive(pid) for pid in doomed))
    assert client.runner_pid("exec") == runner and alive(bystander)
    assert client.call("cancel", request_id="b")["attempts"] == 1


def test_a_command_that_cannot_die_costs_nobody_else(
    daemon: Daemon, client: Connection, folder: Path
) -> None:
    runner = client.runner_pid("exec")
    job = client.submit("exec", shell("echo $$ > $0; exec sleep 600", folder / "pid"))
    [command] = pids_in(folder / "pid", 1)
    with unable_to_die(command):
        assert client.call("cancel", request_id=job)["state"] == "cancelled"
        until(lambda: f"(process {command}) has not died of SIGKILL" in daemon.log())
        assert exists(command)
    until(lambda: not exists(command))
    assert client.run("exec", {"argv": ["true"]})["state"] == "succeeded"
    assert client.runner_pid("exec") == runner


def test_an_idle_runner_that_is_stopped_is_replaced(daemon: Daemon, client: Connection) -> None:
    runner = client.runner_pid("hold")
    stop(runner)
    outcome = client.run("hold", timeout=30)
    assert (outcome["state"], outcome["attempts"]) == ("succeeded", 1)
    until(lambda: not exists(runner))
    until(lambda: f"runner {runner} was stopped by a signal" in daemon.log())


def test_the_jobs_of_a_stopped_runner_run_again_after_drain_timeout(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    client = daemon.start({"drain_timeout": "100ms"})
    job = client.submit("hold", {"gate": str(folder / "go")})
    client.until_state(job, "running")
    stop(client.runner_pid("hold"))
    (folder / "go").touch()
    outcome = client.call("wait", request_id=job)
    assert (outcome["state"], outcome["attempts"]) == ("succeeded", 2)


def test_a_short_stop_or_a_debugger_costs_no_runner(client: Connection) -> None:
    continued, debugged, clock = (client.runner_pid(task) for task in ("echo", "hold", "sleep"))
    stop(continued)
    os.kill(continued, signal.SIGCONT)
    stop(debugged)
    with unable_to_die(debugged):  # which attaches as a debugger does
        stop(clock)
        until(lambda: not exists(clock))  # so the others have had their time too
        assert [client.runner_pid(task) for task in ("echo", "hold")] == [continued, debugged]
    until(lambda: not exists(debugged))  # the debugger has left it stopped


def test_a_retired_runner_that_cannot_die_holds_up_no_job(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"kill_grace": "50ms", "drain_timeout": "100ms"})
    runner = client.runner_pid("hold")
    neighbour = client.submit("hold", {"gate": str(folder / "go")})
    stuck = client.submit("spin")
    until(lambda: client.call("stats")["running"] == 2)
    with unable_to_die(a_thread_of(runner)):
        assert client.call("cancel", request_id=stuck)["state"] == "cancelled"
        until(lambda: client.call("get", request_id=neighbour)["attempts"] == 2)
        (folder / "go").touch()
        assert client.call("wait", request_id=neighbour)["state"] == "succeeded"
        assert exists(runner)
    until(lambda: not exists(runner))


def test_a_runner_that_dies_but_for_one_thread_is_buried_with_its_commands(
    daemon: Daemon, client: Connection, folder: Path
) -> None:
    runner = client.runner_pid("exec")
    script = "test -e $0 && exit; setsid sleep 600 & echo $! > $0; echo $$ >> $0; wait"
    job = client.submit("exec", shell(script, folder / "pids"), rerun=True)
    commands = pids_in(folder / "pids", 2)
    with unable_to_die(a_thread_of(runner)):
        os.kill(runner, signal.SIGKILL)
        outcome = client.call("wait", request_id=job)
        assert (outcome["state"], outcome["attempts"]) == ("succeeded", 2)
        until(lambda: not any(alive(pid) for pid in commands))
        assert daemon.stop() == 0
        assert f"runner {runner} has not died of SIGKILL" in daemon.log()


def test_long_suspects_hold_up_no_other_until_there_are_four(
    client: Connection, folder: Path
) -> None:
    jobs = [client.submit("hold", {"gate": str(folder / "go")}) for _ in range(5)]
    for _ in range(2):
        until(lambda: client.call("stats")["running"] == 5)
        runner = client.runner_pid("hold")
        os.kill(runner, signal.SIGKILL)
        until(lambda: client.runner_pid("hold") not in (0, runner))
    until(lambda: client.call("stats")["running"] == 4)
    assert client.run("nap", {"ms": 1500})["state"] == "succeeded"  # time for a fifth to be added
    assert client.call("stats")["running"] == 4
    (folder / "go").touch()
    runners = {client.call("wait", request_id=job)["value"]["pid"] for job in jobs}
    assert len(runners) == 4
    until(lambda: not any(exists(pid) for pid in runners))
