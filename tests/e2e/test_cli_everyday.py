"""Files as arguments, raw values, map's placeholders and modes, and the ends of logs."""

import base64
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, DEADLINE, Connection, Daemon, alive, until
from test_cli_support import json_lines, on_terminal, output_of, started

ODD = "a b'\"$(touch injected)`touch injected`*\\.txt"


@pytest.mark.parametrize("content, is_text", [
    (b"", True), ("\ufeffé\r\n".encode(), True), (b"\xff\n", False), (bytes(4 << 20), False),
    (b"\x01" * (4 << 20), False)], ids=["empty", "text", "binary", "zeros", "controls"])
def test_a_file_is_an_argument(daemon: Daemon, client: Connection, content: bytes,
                               is_text: bool) -> None:
    (daemon.folder / "file").write_bytes(content)
    value = json.loads(output_of(daemon, "run", "echo", "a@=file", "b=@file", cwd=daemon.folder))
    expected = content.decode() if is_text else {"$bytes": base64.b64encode(content).decode()}
    assert value == {"a": expected, "b": "@file"}


def test_a_file_that_will_not_do_is_named(daemon: Daemon, client: Connection) -> None:
    assert output_of(daemon, "run", "echo", "a@=-", input=b"piped") == '{"a":"piped"}'
    assert b"only once" in daemon.cli("run", "echo", "a@=-", "b@=-").stderr
    for path, cause in (("/no/such", b"No such"), ("/tmp", b"folder"), ("/dev/zero", b"16MiB")):
        done = daemon.cli("run", "echo", f"a@={path}")
        assert done.returncode != 0 and cause in done.stderr and path.encode() in done.stderr


@pytest.mark.parametrize("value, printed", [
    ('"é\\n"', "é\n".encode()), ('{"$bytes":"/wA="}', b"\xff\0"), ("null", b""), ("[1]", b"[1]\n")])
def test_raw_prints_a_values_bytes(daemon: Daemon, client: Connection, value: str,
                                   printed: bytes) -> None:
    assert daemon.cli("run", "echo", "--args", value, "--raw").stdout == printed
    job = output_of(daemon, "submit", "echo", "--args", value)
    assert daemon.cli("wait", job, "--raw").stdout == printed

    mirror = daemon.folder / "mirror.py"
    mirror.write_text("import jobmill\n@jobmill.task\ndef echo(value):\n    return value\n")
    for plugin, args in ((BUILD / "plugins/echo.so", value), (mirror, f"[{value}]")):
        assert daemon.cli("try", plugin, "echo", "--args", args, "--raw").stdout == printed


def test_raw_keeps_output_apart_and_a_terminal_safe(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("run", "stream", "count:=1", "--raw")
    assert (done.stdout, done.stderr) == (b"1\n", b'"x"\n')
    with on_terminal(daemon, "run", "echo", "--args", '"\\u001b[2J."', "--raw") as terminal:
        terminal.expect("\\x1b[2J.")


@pytest.mark.parametrize("line, filled", [
    ("dir/sub/a.tar.gz", "dir/sub/a.tar|a.tar.gz|dir/sub|a.tar"),
    ("plain", "plain|plain|.|plain"),
    ("/root.d/file", "/root.d/file|file|/root.d|file"),
    ("/top.txt", "/top|top.txt|/|top"),
    ("a/.hidden", "a/|.hidden|a|"),
    ("{/}", "{/}|}|{|}"),
])
def test_placeholders(daemon: Daemon, client: Connection, line: str, filled: str) -> None:
    printed = output_of(daemon, "map", "--", "echo", "{.}|{/}|{//}|{/.}", input=line.encode())
    assert printed == filled


def test_numbers_and_escapes(daemon: Daemon, client: Connection) -> None:
    printed = output_of(daemon, "map", "--ordered", "--", "echo", "{#} {{}} {{#}} ${#} {{.Id}} {x}",
                        input=b"a\n\nb\n")
    assert printed == "1 {} {#} ${#} {{.Id}} {x}\n2 {} {#} ${#} {{.Id}} {x}"
    assert output_of(daemon, "map", "--", "echo", "{{}}", input=b"last") == "{} last"


@pytest.mark.parametrize("command", [
    "printf '[%s]'", "printf '[%s]' {}", 'printf %s "[{}]"', "printf %s '[{}]'",
    "printf '[%s]' \"$(printf %s {})\" | cat", "printf '[%s]' \"$(printf %s '{}')\"",
    "true \"it's\" \\'; printf '[%s]' {.}.txt", "f() { printf '[%s]' {}; }; f other",
    "# it's {} note\nprintf '[%s]' {}", "x=\"${}\"; printf '[%s]' \"${x#?}\"",
    "x=\\{}; printf '[%s]' \"${x#?}\""])
def test_a_shell_gets_the_input_as_one_word(daemon: Daemon, client: Connection,
                                            command: str) -> None:
    run = {"input": ODD.encode(), "cwd": daemon.folder}
    assert output_of(daemon, "map", "--shell", "--", command, **run) == f"[{ODD}]"
    typed = output_of(daemon, "map", "--shell", "--dry-run", "--", command, **run)
    assert subprocess.check_output(typed, shell=True, cwd=daemon.folder, text=True) == f"[{ODD}]"
    assert not (daemon.folder / "injected").exists()


def test_a_here_document_is_refused(daemon: Daemon) -> None:
    done = daemon.cli("map", "--shell", "--", "cat <<END\nit's {}\nEND")
    assert done.returncode == 2 and b"here-document" in done.stderr


def test_a_dry_run_needs_no_daemon(daemon: Daemon) -> None:
    printed = output_of(daemon, "map", "-n", "--", "mv", "{}", "{.}.bak", input=b"a.c\nb c.d\n")
    assert printed == "mv a.c a.bak\nmv 'b c.d' 'b c.bak'"
    done = daemon.cli("map", "resize", "size:=1", "--dry-run", input=b'{"a":2}\nbad\n')
    assert (done.returncode, done.stdout) == (1, b'{"size":1,"a":2}\n') and b"line 2" in done.stderr


def test_halt_starts_no_more_and_cancels_the_rest(daemon: Daemon, client: Connection) -> None:
    done = daemon.cli("map", "--halt", "-j1", "--shell", "--", "echo {}; test {} != 2",
                      input=b"1\n2\n3\n")
    assert (done.returncode, done.stdout) == (1, b"1\n2\n")

    done = daemon.cli("map", "--halt", "--ordered", "sleep", input=b'{"ms":1e9}\n{}\n')
    assert done.returncode == 1 and b"stopped with 1 in flight" in done.stderr
    assert [outcome["line"] for outcome in json_lines(done.stdout)] == [2]
    until(lambda: client.task_stats("sleep")["cancelled"] == 1)
    assert daemon.cli("map", "--halt", "--durable", "--tag", "t", "echo").returncode == 2


@pytest.mark.parametrize("end", [None, signal.SIGINT, signal.SIGKILL])
def test_a_private_daemon_leaves_nothing(daemon: Daemon, end: signal.Signals | None) -> None:
    scratch = daemon.folder / "scratch"
    scratch.mkdir()
    with started(daemon, "map", "--local", "--shell", "--", "echo $PPID {}",
                 env={**daemon.environment, "TMPDIR": str(scratch)}) as process:
        process.stdin.write(b"hello\n")
        runner, word = process.stdout.readline().split()
        assert word == b"hello" and list(scratch.iterdir())
        if end:
            process.send_signal(end)
        else:
            process.stdin.close()
        assert process.wait(DEADLINE) == -(end or 0)
    until(lambda: not list(scratch.iterdir()) and not alive(int(runner)))


def test_a_private_daemon_that_cannot_start_says_why(daemon: Daemon) -> None:
    scratch = daemon.folder / ("long" * 30)
    scratch.mkdir()
    done = daemon.cli("map", "--local", "echo", env={**daemon.environment, "TMPDIR": str(scratch)})
    assert done.returncode == 3 and b"107" in done.stderr and not list(scratch.iterdir())


@pytest.mark.parametrize("mode", ["--detach", "--durable"])
@pytest.mark.parametrize("work", [["fail"], ["--", "false"]])
def test_a_resumed_map_points_to_retry(daemon: Daemon, client: Connection, mode: str,
                                       work: list[str]) -> None:
    first = daemon.cli("map", "--detach", "--tag", "my tag", *work, input=b"{}\n")
    assert b"retry" not in first.stderr
    client.call("wait", tag="my tag")
    again = daemon.cli("map", mode, "--tag", "my tag", *work, input=b"{}\n",
                       env={**daemon.environment, "ANOTHER": "shell"})
    assert b"1 stored job did not succeed" in again.stderr
    assert b"jobmill retry --tag 'my tag'" in again.stderr


def test_logs_gives_the_end(daemon: Daemon, client: Connection) -> None:
    job = client.submit("exec", {"argv": ["seq", "100000"]})
    pieces = client.submit("stream", {"count": 5})
    client.call("wait", user=os.geteuid())
    assert output_of(daemon, "logs", job, "--tail", "2") == "99999\n100000"
    assert output_of(daemon, "logs", job, "--tail", "0") == ""
    assert len(output_of(daemon, "logs", job, "--tail", "999999").split()) == 100_000
    assert output_of(daemon, "logs", pieces, "--tail", "2") == '"x"\n"x"'
    as_json = json_lines(output_of(daemon, "logs", pieces, "--tail", "2", "--json"))
    assert [piece["seq"] for piece in as_json] == [4, 5]


def test_logs_follows_from_the_end(daemon: Daemon, client: Connection, folder: Path) -> None:
    script = f"seq 3; until [ -e {folder}/go ]; do sleep 0.01; done; echo later"
    job = client.submit("exec", {"argv": ["sh", "-c", script]})
    until(lambda: output_of(daemon, "logs", job).endswith("3"))
    with started(daemon, "logs", job, "--tail", "1", "--follow") as process:
        assert process.stdout.readline() == b"3\n"
        (folder / "go").touch()
        assert process.stdout.read() == b"later\n"


def test_wait_shows_a_bar_on_a_terminal(daemon: Daemon, client: Connection, folder: Path) -> None:
    for task in ("echo", "echo", "fail"):
        client.call("wait", request_id=client.submit(task, tag="batch"))
    client.until_state(client.submit("hold", {"gate": f"{folder}/go"}, tag="batch"), "running")
    client.submit("echo", delay=3600)
    assert client.call("count", tag="batch") == {
        "waiting": 0, "queued": 0, "running": 1, "succeeded": 2, "failed": 1, "cancelled": 0,
        "count": 4}
    with on_terminal(daemon, "wait", "--tag", "batch", "--state", "failed") as terminal:
        terminal.expect("75%  3 done  1 failed")
        (folder / "go").touch()
        terminal.expect("1 job: 0 succeeded, 1 failed")


def test_get_leads_with_the_outcome(daemon: Daemon, client: Connection) -> None:
    job = output_of(daemon, "exec", "--detach", "--no-stdin", "--", "sh", "-c", "exit 4")
    client.call("wait", request_id=job)
    lines = output_of(daemon, "get", job).splitlines()
    assert [line.split()[0] for line in lines[:6]] == [
        "request_id", "task", "state", "error", "command", "env"]
    assert lines[4].endswith(" sh -c 'exit 4'") and lines[5].endswith(" variables, hidden")
    assert "PATH" not in "".join(lines)
