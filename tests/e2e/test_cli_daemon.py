"""The commands about the daemon as a whole."""

import json
import os
import re
import termios

from harness import DEADLINE, Connection, Daemon
from test_cli_support import on_terminal, output_of


def test_tasks(daemon: Daemon, client: Connection) -> None:
    assert re.search(r"^exec +exec +argv:=.* Runs a program", output_of(daemon, "tasks"), re.M)
    names = [task["name"] for task in client.call("tasks")["tasks"]]
    assert output_of(daemon, "tasks", "--names").split() == names


def test_stats_say_what_holds_a_queue_up(daemon: Daemon, client: Connection) -> None:
    assert output_of(daemon, "pause", "echo", "sleep") == "paused: echo, sleep"
    assert "\npaused   echo, sleep\n" in output_of(daemon, "stats")
    job = client.submit("echo")
    for command in ("stats", "top"):
        assert "echo has 1 queued: it is paused" in output_of(daemon, command)
    assert json.loads(output_of(daemon, "stats", "--json"))["queued"] == 1
    assert "\n# TYPE jobmill_" in output_of(daemon, "stats", "--prometheus")
    assert output_of(daemon, "resume", "echo") == "paused: sleep"
    client.until_state(job, "succeeded")


def test_top_is_live_and_restores_the_terminal(daemon: Daemon, client: Connection) -> None:
    with on_terminal(daemon, "top", "--interval", "50ms") as terminal:
        terminal.expect("HELD BY")
        client.send("run", task="hold", args={"gate": "/no/such/gate", "note": "halfway"})
        terminal.expect("50% halfway")
        os.write(terminal.master, b"q")
        terminal.expect("\x1b[?1049l")
        assert terminal.process.wait(DEADLINE) == 0
        assert termios.tcgetattr(terminal.master)[3] & termios.ECHO


def test_pool(daemon: Daemon, client: Connection) -> None:
    shown = output_of(daemon, "pool", "set", "max_threads=9", "idle_timeout=2m", "queue.capacity=7",
                      "results.max_bytes=2MiB")
    settings = dict(line.split() for line in shown.splitlines())
    assert [settings[key] for key in ("pool.max_threads", "pool.idle_timeout", "queue.capacity",
                                      "results.max_bytes")] == ["9", "2m", "7", "2MiB"]
    assert output_of(daemon, "pool", "add", "3", "--plugin", "sleep") == "5 threads"
    assert output_of(daemon, "pool", "dismiss", "2", "--plugin", "sleep", "--join") == "3 threads"
    [pool] = json.loads(output_of(daemon, "pool", "--plugin", "sleep", "--json"))["pools"]
    assert pool["threads"] == 3
    assert re.search(r"^sleep +3 ", output_of(daemon, "pool"), re.M)
    misspelt = daemon.cli("pool", "set", "max_thread=2")
    assert misspelt.returncode == 3 and b"max_threads" in misspelt.stderr


def test_reload_and_schedules(daemon: Daemon, client: Connection) -> None:
    assert output_of(daemon, "reload") == "nothing changed"
    daemon.configure({"schedules": {"yearly": {"cron": "0 0 1 1 *", "task": "echo"}}})
    assert output_of(daemon, "reload") == "settings: schedules"
    job = output_of(daemon, "schedules", "run", "yearly")
    assert re.search(rf"^yearly +- +0 0 1 1 \* .* {job}", output_of(daemon, "schedules"), re.M)
    daemon.configure("pool: {max_thread: 1}")
    assert daemon.cli("reload").returncode == 3
