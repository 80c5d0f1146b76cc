"""map: a job for each line."""

import hashlib
import os
import re
import select
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import DEADLINE, Connection, Daemon, until
from test_cli_support import CLOSED_GATE, json_lines, on_terminal, output_of, started


def numbers(count: int) -> bytes:
    return b"".join(b"%d\n" % number for number in range(count))


def test_ordered_outcomes_carry_their_arguments(daemon: Daemon, client: Connection) -> None:
    outcomes = json_lines(output_of(daemon, "map", "echo", "--ordered", input=numbers(20_000)))
    assert [(o["line"], o["args"], o["value"]) for o in outcomes] == [
        (number + 1, number, number) for number in range(20_000)]


def test_outcomes_come_as_jobs_end(daemon: Daemon, client: Connection, folder: Path) -> None:
    with started(daemon, "map", "hold") as process:
        process.stdin.write(b'{"gate": "%s/open"}\n{"say": 1}\n' % bytes(folder))
        [first] = json_lines(process.stdout.readline())
        assert (first["line"], first["output"]) == (2, [1])
        (folder / "open").touch()
        assert json_lines(process.stdout.readline())[0]["line"] == 1


@pytest.mark.parametrize("flags", [[], ["--lines", "text"]])
@pytest.mark.parametrize("text", [b"1\r\n2\r\n", b"\xef\xbb\xbf1\n2\n", b"\n1\n \n2\n\n", b"1\n2"])
def test_saved_forms_give_the_clean_result(daemon: Daemon, client: Connection, flags: list[str],
                                           text: bytes) -> None:
    outcomes = json_lines(output_of(daemon, "map", "echo", "--ordered", *flags, input=text))
    assert [o["value"] for o in outcomes] == ([{"text": "1"}, {"text": "2"}] if flags else [1, 2])


@pytest.mark.parametrize("bad", [
    b"{oops", b'1,"task":"fail"', b'"\xff"', b"[" * 255 + b"]" * 255, b"1\0",
    b'"' + b"x" * (17 << 20) + b'"', b'"' + b"x" * ((16 << 20) - 10) + b'"'], ids=len)
def test_a_bad_line_fails_alone(daemon: Daemon, client: Connection, bad: bytes) -> None:
    done = daemon.cli("map", "echo", "--ordered", input=b"1\n\n" + bad + b"\n2\n")
    first, second, third = json_lines(done.stdout)
    assert (first["value"], second["error"]["kind"], third["value"]) == (1, "bad_input", 2)
    assert done.returncode == 1
    assert b"line 3: " in done.stderr and done.stderr.endswith(b"2 succeeded, 1 failed\n")


def test_utf16_is_named(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("map", "echo", "--lines", "text", input="a\nb\n".encode("utf-16"))
    assert done.returncode == 2 and b"UTF-16" in done.stderr


def test_an_unknown_task_is_reported_once(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("map", "ecko", input=numbers(100))
    assert (done.returncode, done.stdout, done.stderr.count(b"did you mean")) == (3, b"", 1)


def test_odd_file_names(daemon: Daemon, client: Connection, folder: Path) -> None:
    names = [b"a\nb", b"\xff\r", b" ", b"-n"]
    for name in names:
        (folder / os.fsdecode(name)).write_bytes(name)
    listing = output_of(daemon, "map", "sha256", "-0", "--lines", "path", "--ordered",
                        input=b"\0".join(names), cwd=folder)
    assert [o["value"]["sha256"] for o in json_lines(listing)] == [
        hashlib.sha256(name).hexdigest() for name in names]


def test_programs_outputs_are_not_mixed(daemon: Daemon, client: Connection) -> None:
    # Each prints more than map holds in memory.
    script = "head -c 9000000 /dev/zero | tr -c x $0; echo $0 >&2; test $0 != 1"
    done = daemon.cli("map", "--ordered", "-q", "--", "sh", "-c", script, "{}", input=numbers(3))
    assert done.stdout == b"".join(b"%d" % number * 9_000_000 for number in range(3))
    assert done.returncode == 1 and b"1\njobmill: line 2: the job failed (exit)" in done.stderr


def test_jobs_bounds_what_is_in_flight(daemon: Daemon, client: Connection) -> None:
    client.call("pause")
    with started(daemon, "map", "echo", "--jobs", "3") as process:
        process.stdin.write(numbers(10))
        until(lambda: client.call("stats")["queued"] == 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == -signal.SIGINT
        assert b"stopped with 3 in flight" in process.stderr.read()
    until(lambda: client.call("stats")["cancelled"] == 3)


def test_a_paused_reader_is_not_cut_off(daemon: Daemon, folder: Path) -> None:
    client = daemon.start({"results": {"capacity": 8, "stall_timeout": "50ms"}})
    (folder / "input").write_bytes(numbers(5000))
    with started(daemon, "map", "echo", "--input", str(folder / "input")) as process:
        assert select.select([process.stdout], [], [], DEADLINE)[0]
        client.run("sleep", {"ms": 500})
        assert len(process.stdout.read().splitlines()) == 5000
        assert process.wait(DEADLINE) == 0


def test_endless_input_into_head(daemon: Daemon, client: Connection) -> None:
    done = subprocess.run("yes 1 | jobmill map echo | head -1", shell=True, capture_output=True,
                          env=daemon.environment, timeout=DEADLINE)
    assert (json_lines(done.stdout)[0]["value"], done.stderr) == (1, b"")
    until(lambda: client.call("stats")["connections"] == 1)


@pytest.mark.unsanitized  # shadow memory multiplies what is in flight
def test_memory_does_not_follow_the_input(daemon: Daemon, client: Connection) -> None:
    def peak_after(process: subprocess.Popen[bytes], lines: int) -> int:
        assert process.stdin
        goal = client.call("stats")["succeeded"] + lines
        process.stdin.write(b'"%s"\n' % (b"x" * 1000) * lines)
        until(lambda: client.call("stats")["succeeded"] == goal)
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10

    with started(daemon, "map", "echo", stdout=subprocess.DEVNULL) as process:
        before = peak_after(process, 10_000)
        assert peak_after(process, 60_000) - before < 30 << 20


@pytest.mark.parametrize("work", [["echo"], ["--", "echo"]])
def test_detach_adds_only_what_is_missing(daemon: Daemon, client: Connection,
                                          work: list[str]) -> None:
    def detach(tag: str, count: int) -> bytes:
        done = daemon.cli("map", "--detach", "--tag", tag, *work, input=numbers(count),
                          env={**daemon.environment, "SHELL_OF": str(count)})
        assert done.returncode == 0 and len(json_lines(done.stdout)) == count
        return done.stderr

    assert b"20 added, 0 already there" in detach("march", 20)
    assert b"10 added, 20 already there" in detach("march", 30)
    assert b"5 added, 0 already there" in detach("april", 5)
    assert output_of(daemon, "wait", "--tag", "march").startswith("30 jobs: 30 succeeded")


def test_durable_programs_resume_from_another_shell(daemon: Daemon, client: Connection) -> None:
    def run(shell: str, count: int) -> list[str]:
        return output_of(daemon, "map", "--durable", "--ordered", "--tag", "t", "--", "sh", "-c",
                         "echo {}$SHELL_OF", input=numbers(count),
                         env={**daemon.environment, "SHELL_OF": shell}).split()

    assert run("a", 2) == ["0a", "1a"]
    assert run("b", 3) == ["0a", "1a", "2b"]


def test_only_the_last_attempt_is_printed(daemon: Daemon, client: Connection, folder: Path) -> None:
    script = "[ -e $0 ] && { [ $0 = silent ] || echo good; exit; }; touch $0; echo bad; false"
    assert output_of(daemon, "map", "--retries", "1", "--backoff", "1ms", "--", "sh", "-c", script,
                     input=b"loud\nsilent\n", cwd=folder) == "good"


def test_output_that_was_cut_fails_its_line(daemon: Daemon) -> None:
    daemon.start({"retention": {"max_output": "1KiB"}})
    command = ("map", "--durable", "--tag", "t", "--", "seq")
    assert len(output_of(daemon, *command, input=b"3000").split()) == 3000
    again = daemon.cli(*command, input=b"3000")
    assert again.returncode == 1 and b"output was cut" in again.stderr


def test_progress_bar_on_a_terminal(daemon: Daemon, client: Connection, folder: Path) -> None:
    (folder / "input").write_text('{"gate": "/"}\n{}\n')
    with on_terminal(daemon, "map", "hold", CLOSED_GATE, "-i", str(folder / "input")) as terminal:
        terminal.expect("50%  1 done")


def test_a_stored_lines_id_is_the_same_in_every_build(daemon: Daemon, client: Connection) -> None:
    [job] = json_lines(output_of(daemon, "map", "echo", "--detach", "--tag", "t", input=b"1"))
    namespace = uuid.UUID("6a6f626d-696c-4c20-ad61-702069647331")
    assert job["request_id"] == str(uuid.uuid5(namespace, "t\0echo\x001"))


@pytest.mark.parametrize("command", [
    ["map", "echo", "--lines", "n"], ["map", "echo"], ["map", "--", "echo"], ["get", "-"]])
@pytest.mark.parametrize("text", [b"1\r2\r", b"1\r2\r\n", b"1\r" * (9 << 20)], ids=len)
def test_lines_that_end_with_cr_alone_are_named(daemon: Daemon, client: Connection,
                                                command: list[str], text: bytes) -> None:
    done = daemon.cli(*command, input=text)
    assert done.returncode != 0 and b"CR alone" in done.stderr
    assert client.call("stats")["succeeded"] == 0


@pytest.mark.parametrize("flag", ["--detach", "--durable"])
@pytest.mark.parametrize("work", [["echo"], ["--", "true"]])
def test_lines_that_were_stored_from_another_folder_are_pointed_out(
    daemon: Daemon, client: Connection, flag: str, work: list[str]
) -> None:
    def said_in(folder: str) -> bytes:
        return daemon.cli("map", flag, "-q", "--tag", "t", *work, input=b"1", cwd=folder,
                          env={**daemon.environment, "PWD": folder}).stderr

    assert said_in("/usr") == said_in("/usr") == b""
    assert b"1 line had been stored before with another cwd" in said_in("/etc")
