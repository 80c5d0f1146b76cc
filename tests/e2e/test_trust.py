"""Where a daemon keeps its files, and whose files it obeys."""

import os
import pwd
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from harness import BUILD, DEADLINE, Daemon, Refused

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY: dict[str, Any] = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


def check(daemon: Daemon, **run: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*daemon.command(), "--check"], capture_output=True, text=True, **run)


@pytest.fixture
def public(daemon: Daemon) -> Daemon:
    """A daemon whose programs any user can run, with a folder for nobody's socket."""
    daemon.build = daemon.folder / "build"
    for part in ("bin", "plugins"):
        shutil.copytree(BUILD / part, daemon.build / part)
    daemon.socket = daemon.folder / "run/jobmill.sock"
    daemon.socket.parent.mkdir()
    shutil.chown(daemon.socket.parent, "nobody")
    return daemon


def test_a_home_that_cannot_be_written_keeps_its_settings_and_gets_no_state_in_tmp(
    public: Daemon, folder: Path
) -> None:
    def start(uid: int, *flags: str, **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([public.build / "bin/jobmilld", "--socket", public.socket, *flags],
                              env=variables, capture_output=True, text=True, timeout=DEADLINE,
                              **{**AS_NOBODY, "user": uid})

    settings = folder / ".config/jobmill/jobmill.yaml"
    settings.parent.mkdir(parents=True)
    settings.touch()
    assert start(NOBODY.pw_uid, "--check", HOME=str(folder)).stdout == f"{settings}: ok\n"
    for refused in (start(NOBODY.pw_uid, HOME=str(folder)), start(54321)):
        assert refused.returncode == 1 and "--state-dir" in refused.stderr
    settings.parent.chmod(0o700)
    assert "Permission denied" in start(NOBODY.pw_uid, "--check", HOME=str(folder)).stderr


@pytest.mark.parametrize("name", ["jobmill.yaml", "secrets/env"])
@pytest.mark.parametrize("fault", ["owner", "mode", "folder"])
def test_files_that_another_user_could_write_are_refused(
    daemon: Daemon, folder: Path, name: str, fault: str
) -> None:
    (folder / "secrets").mkdir()
    (folder / "secrets/env").touch()
    daemon.configure({"commands": {"c": {"argv": ["true"], "env_file": "secrets/env"}}})
    assert check(daemon).returncode == 0
    file = folder / name
    if fault == "owner":
        shutil.chown(file, "nobody")
    else:
        (file if fault == "mode" else file.parent).chmod(0o777)
    refused = check(daemon)
    assert refused.returncode == 1 and "can write to" in refused.stderr


def test_in_a_sticky_folder_only_ones_own_settings_count(daemon: Daemon, folder: Path) -> None:
    folder.chmod(0o1777)
    assert check(daemon).returncode == 0
    daemon.config.rename(folder / "real")
    daemon.config.symlink_to("real")
    os.lchown(daemon.config, NOBODY.pw_uid, -1)
    assert check(daemon).returncode == 1


def test_root_can_check_the_files_of_the_services_user(daemon: Daemon, folder: Path) -> None:
    (folder / "jobmill").mkdir()
    (folder / "env").touch()
    for path in (folder / "jobmill", folder / "env"):
        shutil.chown(path, "nobody")
    daemon.configure({"plugins": {"echo": {"env_file": "env"}}})
    assert check(daemon, env={"STATE_DIRECTORY": str(folder / "jobmill")}).returncode == 0


@pytest.mark.parametrize("mode", [0o770, 0o2775, 0o2777])
def test_a_state_folder_of_roots_serves_through_our_group(public: Daemon, mode: int) -> None:
    public.state.mkdir()
    os.chown(public.state, 0, NOBODY.pw_gid)
    public.state.chmod(mode)
    public.start(**AS_NOBODY).submit("echo", request_id="kept", delay=3600)
    assert {stat.S_IMODE(file.stat().st_mode) for file in public.state.iterdir()} == {0o600}
    public.stop()
    assert public.start(**AS_NOBODY).call("get", request_id="kept")["state"] == "waiting"


@pytest.mark.parametrize("mode, planted", [(0o777, False), (0o1770, False), (0o2777, True)])
def test_a_state_folder_that_others_could_fill_is_refused(
    public: Daemon, mode: int, planted: bool
) -> None:
    public.state.mkdir()
    os.chown(public.state, 0, NOBODY.pw_gid)
    public.state.chmod(mode)
    if planted:
        (public.state / "jobs.db").touch()
        shutil.chown(public.state / "jobs.db", "daemon")
    done = subprocess.run(public.command(), capture_output=True, timeout=DEADLINE, **AS_NOBODY)
    assert done.returncode == 1 and b" own" in done.stderr


@contextmanager
def open_plugins_mounted(daemon: Daemon, remount: str) -> Iterator[None]:
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=777", "none", daemon.plugins])
    if mount.returncode:
        pytest.skip("this root may not mount")
    try:
        daemon.install("count").chmod(0o777)
        subprocess.run(["mount", "-o", remount, daemon.plugins], check=True)
        yield
    finally:
        subprocess.run(["umount", "--lazy", daemon.plugins], check=True)


@pytest.mark.parametrize("remount, sandboxed, loads", [
    ("remount,bind,ro", False, True),
    ("remount,ro", True, True),
    ("remount,bind,ro", True, False),  # which is how the sandbox shows every folder
])
def test_the_mode_does_not_matter_on_a_read_only_mount(
    daemon: Daemon, remount: str, sandboxed: bool, loads: bool
) -> None:
    with open_plugins_mounted(daemon, remount):
        client = daemon.start(env={**os.environ, **({"JOBMILL_SANDBOX": "1"} if sandboxed else {})})
        assert ("add" in str(client.call("tasks"))) == loads


def test_a_user_who_is_refused_exec_is_pointed_to_a_command(daemon: Daemon) -> None:
    daemon.start({"socket": {"mode": "0666"}})
    with pytest.raises(Refused, match="under `commands`") as refusal:
        daemon.connect_as("nobody").run("exec", {"argv": ["id"]})
    assert "exec.allow" not in str(refusal.value)


def test_check_names_each_grant_that_hands_over_the_account(daemon: Daemon) -> None:
    commands = {"open": {"argv": ["sh", "-ec", "convert {path}"]},
                "wrapped": {"argv": ["timeout", "5", "bash", "-c", "--", "convert {path}"]},
                "safe": {"argv": ["sh", "-c", 'convert "$1"', "sh", "{path}"]}}
    grants = {name: {"allow": {"users": ["nobody"]}} for name in ("exec", "echo", *commands)}
    daemon.configure({"commands": commands, "tasks": grants})
    done = check(daemon)
    named = [line.split()[2] for line in done.stderr.splitlines() if "anything as root" in line]
    assert done.returncode == 0
    assert named == [f"tasks.{name}.allow:" for name in ("exec", "open", "wrapped")]
