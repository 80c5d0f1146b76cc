"""Processes that are stopped, that cannot die, or that must all die at once."""

from contextlib import suppress
from pathlib import Path

import pytest
from harness import Daemon, alive, until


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
