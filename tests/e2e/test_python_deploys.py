"""New Python code takes over with no job lost, and bad code does not."""

import os
import signal
import subprocess
import sys

import pytest
from harness import until
from python_support import Gate, start

SOURCE = """import os, time
from jobmill import task

@task
def version(gate=None):
    if gate:
        open(gate + ".1", "w").close()
    while gate and not os.path.exists(gate):
        time.sleep(0.01)
    return %s

@task(threads=False)
def version_alone(gate=None):
    return version(gate)
"""


def replace(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = path.with_name(".fresh")
    fresh.write_text(text)
    fresh.rename(path)


def point(link, target):
    fresh = link.with_name("fresh")
    fresh.symlink_to(target)
    fresh.rename(link)


def until_version(client, version):
    until(lambda: client.run("version")["value"] == version)


def release(daemon, number, source=None):
    """The version comes from a module that is imported only while a job runs."""
    folder = daemon.folder / f"releases/{number}"
    replace(folder / "app/tasks.py", source or SOURCE % "__import__('app.late').late.NUMBER")
    replace(folder / "app/late.py", f"NUMBER = {number}")
    return folder


def start_application(daemon, **settings):
    plugin = {"python": sys.executable, "module": "app.tasks",
              "cwd": str(daemon.folder / "current")}
    return start(daemon, {"plugins": {"shop": {**plugin, **settings}}})


def test_a_changed_file_takes_over_while_old_jobs_finish(daemon):
    replace(daemon.plugins / "app.py", SOURCE % 1)
    client = start(daemon)
    gate = Gate(daemon.folder)
    old = client.submit("version", gate.args)
    gate.until_arrived()
    calls = []
    for version in (2, 3):
        replace(daemon.plugins / "app.py", SOURCE % version)
        calls += client.send_many(2000, "run", task="version", args=[])
        until_version(client, version)
    gate.open()
    assert client.call("wait", request_id=old)["value"] == 1
    assert {client.result(call)["attempts"] for call in calls} == {1}


@pytest.mark.parametrize("source, cause", [
    ("import os\ndef broken(:\n", "app.py:2: SyntaxError"),
    ("\n\nimport no_such_module\n", "app.py:3: ModuleNotFoundError"),
    ("import json\njson.loads('')\n", "app.py:2: json.decoder.JSONDecodeError"),
    ("import ctypes\nctypes.string_at(0)\n", "SIGSEGV"),
    ("raise SystemExit(0)\n", "app.py:1: SystemExit"),
    ("x = 1\n", "it has no tasks"),
    (SOURCE % 2 + "@task(name='version')\ndef other(): pass\n", "are both the task 'version'")])
def test_a_bad_file_leaves_the_old_code_serving_even_after_a_crash(daemon, source, cause):
    replace(daemon.plugins / "app.py", SOURCE % 1)
    client = start(daemon)
    replace(daemon.plugins / "app.py", source)
    until(lambda: cause in daemon.log())
    assert cause in client.call("reload")["errors"][0]
    os.kill(client.runner_pid("version"), signal.SIGKILL)
    assert client.run("version")["value"] == 1


def test_a_flipped_link_never_mixes_releases(daemon):
    point(daemon.folder / "current", release(daemon, 1))
    client = start_application(daemon)
    gate = Gate(daemon.folder)
    old = client.submit("version", gate.args)
    gate.until_arrived()
    point(daemon.folder / "current", release(daemon, 2))
    until_version(client, 2)
    gate.open()
    assert client.call("wait", request_id=old)["value"] == 1

    point(daemon.folder / "current", release(daemon, 3, "import no_such_module\n"))
    until(lambda: "releases/3/app/tasks.py:1: ModuleNotFoundError" in daemon.log())
    os.kill(client.runner_pid("version"), signal.SIGKILL)
    assert client.run("version")["value"] == client.run("version_alone")["value"] == 2
    assert not list(daemon.folder.rglob("__pycache__"))


def test_an_application_edited_in_place_loads_at_a_reload_or_a_touch(daemon):
    folder = release(daemon, 1)
    point(daemon.folder / "current", folder)
    client = start_application(daemon)
    until_version(client, 1)
    replace(folder / "app/late.py", "NUMBER = 2")
    assert client.call("reload")["replaced"] == ["shop"]
    assert client.run("version")["value"] == 2
    replace(folder / "app/late.py", "NUMBER = 3")
    (folder / "app/tasks.py").touch()
    until_version(client, 3)


def test_a_further_process_that_cannot_load_leaves_the_others_serving(daemon):
    folder = release(daemon, 1, "import app.early\n" + SOURCE % 1)
    replace(folder / "app/early.py", "")
    point(daemon.folder / "current", folder)
    client = start_application(daemon)
    replace(folder / "app/early.py", "broken(")
    gate = Gate(daemon.folder)
    calls = client.send_many(2, "run", task="version_alone", args=gate.args)
    until(lambda: "a further process did not load" in daemon.log())
    gate.open()
    assert [client.result(call)["value"] for call in calls] == [1, 1]


def test_an_application_runs_in_its_own_virtualenv(daemon):
    folder = release(daemon, 1, "import only_there\n" + SOURCE % "only_there.WORD")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    packages = next(folder.glob(".venv/lib/python*/site-packages"))
    replace(packages / "only_there.py", "WORD = 'mine'")
    replace(packages / "jobmill.py", "raise ImportError('this copy is too old')")
    point(daemon.folder / "current", folder)
    client = start_application(daemon, python=str(daemon.folder / "current/.venv/bin/python"))
    assert client.run("version")["value"] == "mine"


@pytest.mark.parametrize("settings, cause", [
    ({"python": "python0"}, "no python0 in PATH"), ({"python": "/bin/false"}, "exited with code 1"),
    ({"python": "/no/python"}, "cannot enter /no"),
    ({"python": "/etc/passwd"}, "Permission denied"),
    ({"module": "app.missing"}, "No module named 'app.missing'"),
    ({"cwd": "/home/none/app"}, "the systemd sandbox hides /home")])
def test_what_keeps_an_application_from_loading_is_named(daemon, settings, cause):
    point(daemon.folder / "current", release(daemon, 1))
    daemon.environment["JOBMILL_SANDBOX"] = "1"
    assert cause in start_application(daemon, **settings).call("reload")["errors"][0]


def test_a_file_that_others_can_write_is_refused(daemon):
    replace(daemon.plugins / "app.py", SOURCE % 1)
    (daemon.plugins / "app.py").chmod(0o666)
    assert "other users can write" in start(daemon).call("reload")["errors"][0]
