"""The exec task, commands from the settings, limits and schedules."""

import base64
import json
import os
import signal
from datetime import datetime
from pathlib import Path

import pytest
from harness import Connection, Daemon, Json, Refused, alive, until


def streams(client: Connection) -> dict[str, bytes]:
    """Takes the output that has arrived."""
    found = {"stdout": b"", "stderr": b""}
    for line in client.notifications:
        [(name, data)] = line["params"]["data"].items()
        found[name] += data.encode() if isinstance(data, str) else base64.b64decode(data["$bytes"])
    client.notifications.clear()
    return found


def shell(script: str, **args: Json) -> Json:
    return {"argv": ["sh", "-c", script], **args}


def test_exec_carries_bytes_both_ways(client: Connection) -> None:
    noise = os.urandom(1_000_000) + "é".encode() * 100_000
    args = shell(
        "cat; echo $WORD >&2",
        env={"WORD": "a b"},
        stdin={"$bytes": base64.b64encode(noise).decode()},
    )
    assert client.run("exec", args)["value"] == {"exit_code": 0}
    assert streams(client) == {"stdout": noise, "stderr": b"a b\n"}


def test_exec_reports_how_the_program_ended(client: Connection, folder: Path) -> None:
    assert client.run("exec", shell("echo why >&2; exit 3"))["error"] == {
        "kind": "exit",
        "exit_code": 3,
        "message": "sh exited with code 3: why",
    }
    assert client.run("exec", shell("kill -USR1 $$"))["error"]["signal"] == signal.SIGUSR1
    (folder / "script").write_text("exit 9\n")
    assert client.run("exec", {"argv": ["no-such-program"]})["error"]["exit_code"] == 127
    assert client.run("exec", {"argv": ["./script"]}, cwd=str(folder))["error"]["exit_code"] == 126
    (folder / "script").chmod(0o755)
    assert client.run("exec", {"argv": ["./script"]}, cwd=str(folder))["error"]["exit_code"] == 9
    assert "no cwd" in client.run("exec", {"argv": ["./script"]})["error"]["message"]


def test_a_command_gets_default_signals_and_three_descriptors(client: Connection) -> None:
    client.run("exec", {"argv": ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]})
    assert streams(client)["stdout"].split()[1::2] == [b"0" * 16] * 2
    client.run("exec", shell("ls /proc/$$/fd"))
    assert streams(client)["stdout"].split() == [b"0", b"1", b"2"]


def test_input_flows_as_it_comes(client: Connection) -> None:
    job = client.send(
        "run", task="exec", args={"argv": ["cat"], "stream_stdin": True}, request_id="c"
    )
    for line in ("one\n", "two\n"):
        client.call("input", request_id="c", data=line)
        assert client.notification()["params"]["data"] == {"stdout": line}
    client.send("input", request_id="c", eof=True)
    assert client.result(job)["state"] == "succeeded"


FAMILY = """
(trap '' TERM; exec sleep 1000) & echo $! >>pids
(setsid sleep 1000 >/dev/null 2>&1 & echo $! >>pids)
trap 'echo asked >term; exit' TERM
echo $$ >>pids; echo ready; wait
"""


@pytest.mark.parametrize("ending", ["cancel", "timeout", "kill daemon", "kill runner"])
def test_no_descendant_remains(daemon: Daemon, folder: Path, ending: str) -> None:
    client = daemon.start({"kill_grace": "500ms"})
    runner = client.runner_pid("exec")
    job = client.send(
        "run",
        task="exec",
        args=shell(FAMILY),
        cwd=str(folder),
        request_id="f",
        timeout=2 if ending == "timeout" else None,
    )
    client.notification()
    if ending == "kill daemon":
        daemon.stop(signal.SIGKILL)
    elif ending == "kill runner":
        os.kill(runner, signal.SIGKILL)
        assert client.result(job)["error"]["kind"] == "interrupted"
    else:
        if ending == "cancel":
            client.send("cancel", request_id="f")
        assert client.result(job)["state"] == ("cancelled" if ending == "cancel" else "failed")
        assert (folder / "term").exists() and client.runner_pid("exec") == runner
    pids = [int(pid) for pid in (folder / "pids").read_text().split()]
    assert len(pids) == 3 and until(lambda: not any(map(alive, pids)))


def test_a_backlog_of_computing_commands_starts_few_and_of_sleeping_ones_many(
    client: Connection,
) -> None:
    client.send_many(100, "run", task="exec", args=shell("while :; do :; done | cat"), tag="busy")
    until(lambda: client.task_stats("exec")["oldest_wait"] > 1.5)
    assert client.task_stats("exec")["running"] <= 10 * len(os.sched_getaffinity(0))
    client.call("cancel", tag="busy")
    client.send_many(60, "run", task="exec", args={"argv": ["sleep", "1000"]})
    until(lambda: client.task_stats("exec")["running"] == 60)


def test_an_environment_is_hidden_from_records_and_logs(daemon: Daemon, client: Connection) -> None:
    args = shell("exit 1", env={"KEY": "s3cret"})
    client.run(
        "exec",
        args,
        durable=True,
        request_id="e",
        on_finish={"task": "echo"},
        on_success={"task": "exec", "args": args},
    )
    client.call("wait", task="echo")
    shown = json.dumps(
        [client.call("get", request_id="e"), client.call("list"), client.call("stats")]
    )
    assert '"KEY": "(hidden)"' in shown and "s3cret" not in shown + daemon.log()


def test_a_command_fills_each_value_into_one_argument(daemon: Daemon, folder: Path) -> None:
    (folder / "env").write_text("A=from file\nB=loses\n")
    client = daemon.start(
        {
            "commands": {
                "show": {"argv": ["printf", "<%s>", "{a.b}", "--n={n}", "{{n}}", "--", "{path}"]},
                "about": {
                    "argv": ["sh", "-c", "pwd; echo ${A} $B; cat"],
                    "cwd": "/usr",
                    "stdin": "args",
                    "env": {"B": "wins"},
                    "env_file": "env",
                },
                "next": {"argv": ["echo", "{after.0.value.word}"]},
            }
        }
    )
    args = {"a": {"b": "$(id); {n} *"}, "n": -1.5, "path": {"$bytes": "Lf8="}}
    client.run("show", args)
    assert streams(client)["stdout"] == b"<$(id); {n} *><--n=-1.5><{n}><--><-\xff>"
    client.run("about", [1], cwd="/")
    assert streams(client)["stdout"] == b"/usr\nfrom file wins\n[1]\n"
    client.run("next", after=[client.submit("echo", {"word": "hi"})])
    assert streams(client)["stdout"] == b"hi\n"
    for change, cause in (
        ({"a": {"b": "-rf"}}, "taken for an option"),
        ({"a": {}}, "'a.b' is missing"),
        ({"n": [1]}, "must be a string"),
        ({"path": "a\0b"}, "NUL"),
    ):
        with pytest.raises(Refused, match=cause):
            client.run("show", {**args, **change})


def test_a_limited_task_never_delays_another(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start(
        {
            "tasks": {
                "hold": {"concurrency": 3},
                "nap": {"rate": "1/h"},
                "fail": {"retries": 2, "backoff": {"initial": "1ms"}},
            }
        }
    )
    held = client.send_many(20, "run", task="hold", args={"gate": str(folder / "go")})
    client.send_many(200, "run", task="nap", args={"ms": 0})
    until(lambda: client.task_stats("hold")["running"] == 3)
    assert client.run("fail")["attempts"] == 3 and client.run("fail", retries=0)["attempts"] == 1
    hold, nap = client.task_stats("hold"), client.task_stats("nap")
    assert (hold["running"], hold["held_by"], nap["queued"], nap["held_by"]) == (
        3,
        "concurrency",
        199,
        "rate",
    )
    (folder / "go").touch()
    assert all(client.result(job)["state"] == "succeeded" for job in held)


def test_a_rate_spaces_the_starts(daemon: Daemon) -> None:
    client = daemon.start({"tasks": {"echo": {"rate": "50/s"}}})
    client.result(client.send_many(26, "run", task="echo", durable=True)[-1])
    jobs = client.call("list")["jobs"]
    span = datetime.fromisoformat(jobs[0]["started_at"]) - datetime.fromisoformat(
        jobs[-1]["created_at"]
    )
    assert span.total_seconds() >= 0.49


@pytest.mark.unsanitized
def test_schedules_run_skip_overlaps_and_catch_up_once(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    chain = {"task": "hold", "args": {"gate": str(folder / "go")}}
    settings = {
        "schedules": {
            "slow": {"cron": "@hourly", "task": "echo", "tag": "slow", "on_success": chain},
            "lazy": {
                "cron": "0 * * * *",
                "timezone": "Asia/Kolkata",
                "task": "echo",
                "tag": "lazy",
                "catch_up": False,
            },
        }
    }
    client = daemon.start(settings, env=daemon.with_fake_clock("@2030-01-01 00:10:00"))

    def runs() -> list[int]:
        client.call("tasks")
        return [client.call("wait", tag=tag)["count"] for tag in ("slow", "lazy")]

    assert [entry["next_at"][:16] for entry in client.call("schedules")["schedules"]] == [
        "2030-01-01T00:30",
        "2030-01-01T01:00",
    ]
    daemon.set_clock("@2030-01-01 01:10:00")
    assert runs() == [1, 1]
    daemon.set_clock("@2030-01-01 02:10:00")
    assert runs() == [1, 2]
    with pytest.raises(Refused, match="has not finished"):
        client.call("schedules.run", name="slow")
    (folder / "go").touch()
    client.call("wait", task="hold")
    daemon.stop(signal.SIGKILL)

    client = daemon.start(env=daemon.with_fake_clock("@2030-01-02 00:10:00"))
    assert runs() == [2, 2]
    by_hand = client.call("schedules.run", name="lazy")["request_id"]
    assert client.call("schedules")["schedules"][0]["last_request_id"] == by_hand


def test_a_rate_holds_after_the_pool_was_full(daemon: Daemon, folder: Path) -> None:
    daemon.install("probes")
    client = daemon.start({"pool": {"max_threads": 1}, "tasks": {"nap": {"rate": "10/s"}}})
    client.until_state(client.submit("hold", {"gate": str(folder / "go")}), "running")
    client.send_many(4, "submit", task="nap", args={"ms": 0})
    until(lambda: client.task_stats("nap")["oldest_wait"] > 0.5)
    (folder / "go").touch()
    client.call("wait", task="nap")
    starts = sorted(
        datetime.fromisoformat(job["started_at"]) for job in client.call("list", task="nap")["jobs"]
    )
    assert (starts[-1] - starts[0]).total_seconds() > 0.27


@pytest.mark.unsanitized
def test_a_schedule_catches_up_after_a_death_mid_run_and_retry_never_overlaps_it(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("probes")
    schedule = {
        "cron": "@daily",
        "task": "hold",
        "args": {"gate": str(folder / "go")},
        "rerun": False,
    }
    client = daemon.start(
        {"schedules": {"s": schedule}}, env=daemon.with_fake_clock("@2030-01-01 12:00:00")
    )
    first = client.call("schedules.run", name="s")["request_id"]
    until(lambda: client.call("stats")["workers"]["blocked"] and client.submit("echo"))
    daemon.stop(signal.SIGKILL)
    client = daemon.start(env=daemon.with_fake_clock("@2030-01-03 12:00:00"))
    assert client.call("wait", request_id=first)["error"]["kind"] == "interrupted"
    until(lambda: client.task_stats("hold")["running"] == 1)
    with pytest.raises(Refused, match="another run"):
        client.call("retry", request_id=first)
    (folder / "go").touch()
    daemon.configure({"schedules": {"s": {**schedule, "task": "hodl"}}})
    assert "did you mean 'hold'" in client.call("reload")["errors"][0]


@pytest.mark.unsanitized
def test_a_schedule_that_was_changed_or_absent_has_missed_nothing(daemon: Daemon) -> None:
    def runs_after_start(day: int, cron: str | None) -> int:
        schedules = {"s": {"cron": cron, "task": "echo"}} if cron else {}
        clock = daemon.with_fake_clock(f"@2030-01-{day:02} 12:00:00")
        count = daemon.start({"schedules": schedules}, env=clock).call("wait", task="echo")["count"]
        daemon.stop()
        return int(count)

    days = [(2, "@monthly"), (5, "@daily"), (7, None), (9, "@daily"), (11, "@daily")]
    assert [runs_after_start(*day) for day in days] == [0, 0, 0, 0, 1]


def test_only_its_own_connection_gives_a_job_input(daemon: Daemon, client: Connection) -> None:
    client.send("run", task="exec", args={"argv": ["cat"], "stream_stdin": True}, request_id="c")
    client.until_state("c", "running")
    with pytest.raises(Refused, match="only the connection"):
        daemon.connect().call("input", request_id="c", data="stray")


def test_exec_with_streamed_input_is_not_retried_by_the_settings(daemon: Daemon) -> None:
    daemon.start({"tasks": {"exec": {"retries": 1}}}, env={**os.environ, "JOBMILL_SANDBOX": "1"})
    done = daemon.cli("exec", "--", "sh", "-c", "cat >&2; exit 4", input=b"Read-only file system")
    assert done.returncode == 4 and b"ReadWritePaths" in done.stderr
    assert daemon.cli("run", "echo", "--tag=", "a=1").returncode == 2


def test_a_run_that_joins_gets_the_output_again(client: Connection) -> None:
    for _ in range(2):
        client.run("exec", shell("echo once"), durable=True, request_id="j")
        assert streams(client)["stdout"] == b"once\n"
