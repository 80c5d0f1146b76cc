"""wait, get, logs, cancel, retry, list and watch."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import DEADLINE, Connection, Daemon, until
from test_cli_support import json_lines, on_terminal, output_of, started


def ended(client: Connection, task: str, args: object = None, **options: object) -> str:
    return str(client.run(task, args, durable=True, **options)["request_id"])


def test_wait_reports_each_job(daemon: Daemon, client: Connection) -> None:
    good, bad = ended(client, "echo", 5, tag="t"), ended(client, "fail", tag="t")
    done = daemon.cli("wait", bad, good)
    assert (done.returncode, done.stdout) == (1, b"5\n") and b"it broke" in done.stderr
    done = daemon.cli("wait", "--tag", "t")
    assert (done.returncode, done.stdout) == (1, b"2 jobs: 1 succeeded, 1 failed, 0 cancelled\n")
    assert daemon.cli("wait", "nobody", good).returncode == 3
    assert daemon.cli("wait", client.submit("echo", delay=600), "--timeout", "0").returncode == 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_wait_and_logs_ride_out_a_restart(daemon: Daemon, folder: Path,
                                          how: signal.Signals) -> None:
    daemon.install("probes")
    client = daemon.start({"shutdown_grace": "10ms"})
    job = client.submit("hold", {"say": "hi", "gate": str(folder / "open")})
    with started(daemon, "wait", job) as waiter, started(daemon, "logs", "-f", job) as follower:
        assert follower.stdout.readline() == b'"hi"\n'
        until(lambda: client.call("stats")["connections"] == 3)
        client.submit("echo")  # its sync puts the output on disk too
        daemon.stop(how)
        (folder / "open").touch()
        daemon.start()
        assert json.loads(waiter.stdout.read())["args"]["say"] == "hi"
        assert follower.stdout.read() == b'"hi"\n'  # the second attempt's, and not the first again
        assert (waiter.wait(DEADLINE), follower.wait(DEADLINE)) == (0, 0)


def test_logs_after_seq(daemon: Daemon, client: Connection) -> None:
    job = ended(client, "stream", {"count": 3})
    pieces = json_lines(output_of(daemon, "logs", job, "--after-seq", "1", "--json"))
    assert [piece["seq"] for piece in pieces] == [2, 3]


def test_get_and_list_escape_what_jobs_say(daemon: Daemon, client: Connection) -> None:
    job = ended(client, "fail", {"message": "a\x1b[2J\nb"}, retries=1, backoff={"initial": 0.001})
    record = output_of(daemon, "get", job)
    assert re.search(r"attempt 1 .* failed after .*: exception: a\\x1b\[2J\\nb", record)
    heading, row = output_of(daemon, "list").split("\n")
    assert row[heading.index("STATE"):].startswith("failed") and "a\\x1b[2J\\nb" in row
    assert "\x1b" not in record + row
    assert json.loads(output_of(daemon, "get", job, "--json")) == client.call("get", request_id=job)


def test_colour_only_on_a_terminal_that_wants_it(daemon: Daemon, client: Connection) -> None:
    ended(client, "echo")
    with on_terminal(daemon, "list") as terminal:
        terminal.expect("\x1b[32msucceeded")
    with on_terminal(daemon, "list", NO_COLOR="1") as terminal:
        terminal.expect("succeeded")
        assert b"\x1b" not in terminal.shown


def test_list_filters_and_pages(daemon: Daemon, client: Connection) -> None:
    ids = [client.result(call)["request_id"]
           for call in client.send_many(1100, "submit", task="echo", delay=600)]
    assert output_of(daemon, "list", "--all", "--ids", "--since", "1h").split() == ids[::-1]
    assert len(json_lines(output_of(daemon, "list", "--json", "--state", "waiting,failed"))) == 100
    assert output_of(daemon, "list", "--ids", "--before", "1h") == ""
    records = output_of(daemon, "get", "--json", "--task", "echo")
    assert [record["request_id"] for record in json_lines(records)] == ids


def test_cancel_and_retry(daemon: Daemon, client: Connection) -> None:
    client.call("pause")
    first, second, _ = (client.submit("echo", tag="t") for _ in range(3))
    assert output_of(daemon, "cancel", "--tag", "t", "--dry-run") == "would cancel 3 jobs"
    assert output_of(daemon, "cancel", first, "--dry-run") == f"{first} queued, left as it is"
    done = daemon.cli("cancel", "-", "nobody", input=f"{first}\n{second}\n".encode())
    assert done.returncode == 3
    assert done.stdout.decode() == f"{first} cancelled\n{second} cancelled\n"
    assert output_of(daemon, "cancel", "--tag", "t") == "cancelled 1 job"
    assert output_of(daemon, "retry", first) == f"{first} queued"
    assert output_of(daemon, "retry", "--tag", "t", "--state", "cancelled") == "reopened 2 jobs"
    assert client.call("stats")["queued"] == 3


def test_watch(daemon: Daemon, client: Connection) -> None:
    with started(daemon, "watch", "--state", "failed") as process:
        assert b"watching" in process.stderr.readline()
        ended(client, "echo")
        job = ended(client, "fail")
        assert process.stdout.readline().decode().endswith(f"{job}  fail  exception: it broke\n")


def test_retry_says_what_it_skipped(daemon: Daemon, client: Connection) -> None:
    dependent = client.submit("echo", after=[client.submit("fail")], tag="t")
    client.call("wait", request_id=dependent)
    done = daemon.cli("retry", "--tag", "t")
    assert done.returncode == 3 and b"skipped 1; for the first, its prerequisite" in done.stderr


@pytest.mark.parametrize("selection", [["--tag", "marhc"], ["-"]])
def test_wait_fails_with_nothing_to_wait_for(daemon: Daemon, client: Connection,
                                             selection: list[str]) -> None:
    assert daemon.cli("wait", *selection).returncode == 3
    assert daemon.cli("wait", *selection, "--allow-empty").returncode == 0


def test_wait_gives_up_on_a_daemon_that_is_stopped(daemon: Daemon, client: Connection) -> None:
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        done = daemon.cli("wait", "any", "--timeout", "0")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    assert done.returncode == 3 and b"does not answer" in done.stderr


def test_logs_keep_the_start_and_the_end(daemon: Daemon) -> None:
    daemon.start({"retention": {"max_output": "1MiB"}})
    job = output_of(daemon, "exec", "-d", "--", "sh", "-c", "seq 1000000; echo FINAL >&2")
    followed = daemon.cli("logs", "--follow", job)
    stored = daemon.cli("logs", job)
    for done in (followed, stored):
        assert done.stdout.startswith(b"1\n2\n") and done.stdout.endswith(b"\n1000000\n")
        assert b"FINAL\n" in done.stderr
    assert stored.stderr.count(b"was cut here") == 1 and len(stored.stdout) <= 2**20


@pytest.mark.unsanitized  # a sanitizer writes to a pipe to probe memory
def test_endless_output_is_not_all_written(daemon: Daemon) -> None:
    client = daemon.start({"retention": {"max_output": "64KiB"}})
    script = "echo START; yes | head -c 100000000; echo END"
    client.call("wait", request_id=(job := output_of(daemon, "exec", "-d", "sh", "-c", script)))
    kept = daemon.cli("logs", job).stdout
    assert kept.startswith(b"START\n") and kept.endswith(b"y\nEND\n")
    written = Path(f"/proc/{daemon.pid}/io").read_text().split()[3]
    assert int(written) < 20_000_000


def test_logs_says_that_an_attached_job_has_none(daemon: Daemon, client: Connection) -> None:
    client.send("run", task="echo", delay=3600, request_id="a")
    client.until_state("a", "waiting")
    done = daemon.cli("logs", "a")
    assert done.returncode == 3 and b"attached" in done.stderr
