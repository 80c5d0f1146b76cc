"""Plugins that come, change and go while the daemon runs."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import BUILD, Connection, Daemon, Refused, alive, until

SECOND = BUILD / "test-plugins/versioned2.so"


def version(client: Connection) -> int:
    return int(client.run("version")["value"]["version"])


def has_task(client: Connection, name: str) -> bool:
    return any(task["name"] == name for task in client.call("tasks")["tasks"])


def test_files_that_are_no_plugins_are_named_and_skipped(daemon: Daemon) -> None:
    daemon.install("future")
    (daemon.plugins / "text.so").write_text("hello")
    shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), daemon.plugins / "zlib.so")
    daemon.install("probes").chmod(0o666)
    assert daemon.start().run("echo")["state"] == "succeeded"
    until(lambda: "ready" in daemon.log())
    for complaint in (
        "future.so did not load: it has interface version 999",
        "text.so did not load: it is not a shared library",
        "zlib.so did not load: it is not a Jobmill plugin",
        "probes.so did not load: other users can write",
    ):
        assert complaint in daemon.log()


@pytest.mark.parametrize("plugin", ["first_interface", "grown_interface"])
def test_a_plugin_from_another_release_runs(daemon: Daemon, plugin: str) -> None:
    file = daemon.install(plugin)
    client = daemon.start()
    assert client.run("mirror", {"a": [1]})["value"] == {"a": [1]}
    assert client.run("refuse")["error"] == {"kind": "exit", "exit_code": 3, "message": "refused"}
    assert daemon.cli("try", str(file), "mirror", "a:=1").stdout == b'{"a":1}\n'


def test_a_folder_that_others_can_write_is_refused_until_mended(daemon: Daemon) -> None:
    daemon.install("probes")
    daemon.plugins.chmod(0o777)
    client = daemon.start()
    assert not has_task(client, "hold")
    daemon.plugins.chmod(0o755)
    until(lambda: has_task(client, "hold"))


def test_cp_over_a_busy_plugin_then_half_a_file(daemon: Daemon, folder: Path) -> None:
    client = daemon.start()
    plugin = daemon.install("versioned1", "v")
    until(lambda: has_task(client, "version"))
    old_runner = client.runner_pid("version")
    running = client.send("run", task="version", args={"gate": str(folder / "go")}, request_id="r")
    client.until_state("r", "running")
    shutil.copyfile(SECOND, plugin)
    until(lambda: version(client) == 2)
    (folder / "go").touch()
    assert (client.result(running)["value"]["version"], client.result(running)["attempts"]) == (
        1,
        1,
    )
    until(lambda: not alive(old_runner))

    plugin.write_bytes(SECOND.read_bytes()[: SECOND.stat().st_size // 2])
    assert "incomplete" in client.call("reload")["errors"][0]
    os.kill(client.runner_pid("version"), signal.SIGKILL)
    assert version(client) == 2


def test_mv_and_switches_of_links_take_effect(daemon: Daemon, folder: Path) -> None:
    for number in (1, 2):
        (folder / f"release{number}").mkdir()
        shutil.copy(BUILD / f"test-plugins/versioned{number}.so", folder / f"release{number}/v.so")

    def point(link: Path, target: Path) -> None:
        (folder / "new").symlink_to(target)
        (folder / "new").rename(link)

    point(folder / "current", folder / "release1")
    point(daemon.plugins / "v.so", folder / "current/v.so")
    client = daemon.start()
    assert version(client) == 1
    point(folder / "current", folder / "release2")
    until(lambda: version(client) == 2)
    point(daemon.plugins / "v.so", folder / "release1/v.so")
    until(lambda: version(client) == 1)
    (folder / "release2/v.so").rename(daemon.plugins / "v.so")
    until(lambda: version(client) == 2)


def test_when_a_plugin_goes_attached_jobs_end_and_durable_ones_wait(daemon: Daemon) -> None:
    plugin = daemon.install("versioned1", "v")
    client = daemon.start()
    client.call("pause")
    attached, durable = client.send("run", task="version"), client.submit("version")
    plugin.unlink()
    assert client.result(attached)["error"]["kind"] == "interrupted"
    client.call("resume")
    assert client.task_stats("version")["held_by"] == "plugin"
    with pytest.raises(Refused, match="unknown task"):
        client.run("version")
    daemon.install("versioned2", "w")
    assert client.call("wait", request_id=durable)["value"]["version"] == 2


def test_a_task_name_stays_with_its_plugin_until_that_goes(daemon: Daemon) -> None:
    first = daemon.install("versioned1", "b")
    client = daemon.start()
    daemon.install("versioned2", "a")
    assert "the plugin b already has the task 'version'" in client.call("reload")["errors"][0]
    assert version(client) == 1
    first.unlink()
    until(lambda: any(task["plugin"] == "a" for task in client.call("tasks")["tasks"]))
    assert version(client) == 2


def test_state_gets_its_settings_and_a_replacement_serves_only_once_ready(
    daemon: Daemon, folder: Path
) -> None:
    daemon.install("versioned1", "v")
    (folder / "v.env").write_bytes(b'\xef\xbb\xbf# key\r\n\r\nexport TOKEN="a b"')
    client = daemon.start(
        "plugins: {v: {settings: {n: 1, s: '2'}, env_file: v.env}}",
        env={**os.environ, "SECRET": "x"},
    )
    assert client.run("version", {"variable": "TOKEN"})["value"] == {
        "version": 1,
        "settings": {"n": 1, "s": "2"},
        "variable": "a b",
    }
    assert client.run("version", {"variable": "SECRET"})["value"]["variable"] is None

    slow = {"gate": str(folder / "go"), "trace": str(folder / "starting")}
    daemon.configure({"plugins": {"v": {"settings": slow, "pool": {"min_threads": 5}}}})
    reloading = client.send("reload")
    until((folder / "starting").exists)
    assert client.run("version")["value"]["settings"]["n"] == 1
    (folder / "go").touch()
    assert client.result(reloading) == {
        "added": [],
        "replaced": ["v"],
        "removed": [],
        "settings": ["plugins"],
        "errors": [],
    }
    assert client.run("version")["value"]["settings"] == slow
    assert client.call("stats")["threads"] == 4 * 2 + 5

    daemon.configure({"plugins": {"v": {"settings": {"refuse": "no model"}}}})
    assert "no model" in client.call("reload")["errors"][0]
    assert client.run("version")["value"]["settings"] == slow


@pytest.mark.parametrize("trouble, cause", [("abort_if", "SIGABRT"), ("gate", "load_timeout")])
def test_a_plugin_that_crashes_or_hangs_while_loading_is_tried_again(
    daemon: Daemon, folder: Path, trouble: str, cause: str
) -> None:
    daemon.install("versioned1", "v")
    switch = folder / "switch"
    if trouble == "abort_if":
        switch.touch()
    client = daemon.start(
        {"plugins": {"v": {"settings": {trouble: str(switch)}, "load_timeout": "1s"}}}
    )
    until(lambda: daemon.log().count(cause) >= 2)
    switch.unlink() if trouble == "abort_if" else switch.touch()
    until(lambda: has_task(client, "version"))


def test_a_folder_above_the_plugins_can_be_swapped(daemon: Daemon, folder: Path) -> None:
    for number, name in enumerate(("app", "next"), 1):
        (folder / name / "plugins").mkdir(parents=True)
        shutil.copy(BUILD / f"test-plugins/versioned{number}.so", folder / name / "plugins/v.so")
    daemon.plugins = folder / "app/plugins"
    client = daemon.start()
    assert version(client) == 1
    (folder / "app").rename(folder / "last")
    (folder / "next").rename(folder / "app")
    until(lambda: client.reply(client.send("run", task="version"))
          .get("result", {}).get("value", {}).get("version") == 2)


def test_queued_jobs_outlast_the_renaming_of_their_plugin(daemon: Daemon) -> None:
    plugin = daemon.install("versioned1", "before")
    client = daemon.start()
    client.call("pause")
    queued = client.send("run", task="version")
    until(lambda: client.call("stats")["queued"] == 1)
    plugin.rename(daemon.plugins / "after.so")
    client.call("reload")
    client.call("resume")
    assert client.result(queued)["state"] == "succeeded"
