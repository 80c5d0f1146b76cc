"""A second user, with the kernel's own credentials."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, Connection, Daemon, Refused, until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

NOBODY = pwd.getpwnam("nobody")
SETTINGS = {
    "socket": {"mode": "0666"},
    "pool": {"min_threads": 1, "max_threads": 1},
    "tasks": {"hold": {"allow": {"users": ["nobody"]}}, "fail": {"allow": {"groups": ["staff"]}}},
}


@pytest.fixture
def root(daemon: Daemon) -> Connection:
    daemon.install("probes")
    return daemon.start(SETTINGS)


def test_a_user_runs_only_what_is_granted(daemon: Daemon, root: Connection) -> None:
    guest = daemon.connect_as("nobody")
    assert guest.run("hold")["state"] == "succeeded"
    assert [task["name"] for task in guest.call("tasks")["tasks"]] == ["hold"]
    for method, params in (
        ("run", {"task": "exec", "args": {"argv": ["id"]}}),
        ("run", {"task": "fail"}),
        ("submit", {"task": "hold", "on_finish": {"task": "hold", "on_failure": {"task": "echo"}}}),
        ("pause", {}),
        ("reload", {}),
        ("configure", {"queue": {"capacity": 1}}),
        ("workers.add", {"count": 1}),
        ("list", {"user": "root"}),
        ("get", {"request_id": "x", "user": 0}),
    ):
        with pytest.raises(Refused) as refusal:
            guest.call(method, **params)
        assert refusal.value.reason == "forbidden", method
    assert daemon.connect_as("nobody", "staff").run("fail")["error"]["kind"] == "exception"


def test_a_user_sees_and_controls_only_their_own_jobs(daemon: Daemon, root: Connection) -> None:
    guest = daemon.connect_as("nobody", "staff")
    guest.call("watch")
    root.call("wait", request_id=root.submit("fail", {"message": "private"}, request_id="ended"))
    generated = root.submit("hold", delay=3600, tag="t", unique_key="k")
    root.submit("hold", request_id="same", delay=3600)
    for request_id in ("ended", generated, "same"):
        for method in ("get", "wait", "cancel", "retry", "logs", "input"):
            with pytest.raises(Refused, match="there is no job"):
                guest.call(method, request_id=request_id)
        with pytest.raises(Refused, match="there is no job"):
            guest.submit("hold", after=[request_id])
    assert guest.call("cancel", tag="t") == guest.call("retry", state="failed") == {"count": 0}
    stats = guest.call("stats")
    assert guest.call("list")["jobs"] == [] and not guest.notifications
    assert (stats["waiting"], stats["failed"], "private" in str(stats)) == (0, 0, False)

    assert guest.submit("hold", [1], request_id="same", unique_key="k", delay=3600) == "same"
    assert root.call("get", request_id="same")["user"] == "root"
    assert root.call("cancel", request_id="same", user="nobody")["args"] == [1]
    assert root.call("wait", request_id=guest.submit("hold"))["state"] == "succeeded"


def test_users_take_turns_whatever_their_priorities(
    daemon: Daemon, root: Connection, folder: Path
) -> None:
    guest = daemon.connect_as("nobody")
    args = {"trace": str(folder / "trace")}
    root.call("pause")
    for number in range(4):
        root.submit("hold", args, request_id=f"r{number}", priority=9, tag="t")
    for number in range(4):
        guest.submit("hold", args, request_id=f"g{number}", tag="t")
    root.call("resume")
    root.call("wait", tag="t")
    assert (folder / "trace").read_text().split() == "r0 g0 r1 g1 r2 g2 r3 g3".split()


def test_an_ordinary_user_needs_no_flags(folder: Path) -> None:
    for part in ("bin", "plugins"):
        shutil.copytree(BUILD / part, folder / part)
    home = folder / "home"
    home.mkdir()
    shutil.chown(home, "nobody")
    as_user = {
        "user": NOBODY.pw_uid,
        "group": NOBODY.pw_gid,
        "extra_groups": [],
        "cwd": home,
        "env": {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)},
    }
    with subprocess.Popen([folder / "bin/jobmilld"], **as_user) as process:
        try:
            until(
                lambda: subprocess.run(
                    [folder / "bin/jobmill", "--socket", home / "jobmill/jobmill.sock", "tasks"]
                ).returncode
                == 0
            )
            printed = subprocess.check_output(
                [folder / "bin/jobmill", "exec", "--", "/usr/bin/id", "-un"], **as_user
            )
        finally:
            process.terminate()
    assert printed == b"nobody\n" and (home / ".local/state/jobmill/jobs.db").exists()


def test_a_user_cannot_choose_a_commands_folder_unless_it_says_so(daemon: Daemon) -> None:
    granted = {"allow": {"users": ["nobody"]}}
    root = daemon.start(
        {
            "socket": {"mode": "0666"},
            "tasks": {"plain": granted, "open": granted},
            "commands": {"plain": {"argv": ["pwd"]}, "open": {"argv": ["pwd"], "cwd": "caller"}},
        }
    )
    guest = daemon.connect_as("nobody")
    for client, task, expected in (
        (root, "plain", "/usr\n"),
        (guest, "plain", "/\n"),
        (guest, "open", "/usr\n"),
    ):
        client.run(task, cwd="/usr")
        assert client.notification()["params"]["data"] == {"stdout": expected}


def test_an_operator_must_say_whose_job_an_ambiguous_id_means(
    daemon: Daemon, root: Connection
) -> None:
    daemon.connect_as("nobody").run("hold", durable=True, request_id="same")
    assert root.call("get", request_id="same")["user"] == "nobody"
    daemon.connect_as("daemon", "staff").submit("fail", delay=3600, request_id="same")
    with pytest.raises(Refused, match="several users"):
        root.call("cancel", request_id="same")
    assert root.call("cancel", request_id="same", user="daemon")["state"] == "cancelled"


def test_retry_says_which_jobs_have_lost_their_grant(daemon: Daemon, root: Connection) -> None:
    guest = daemon.connect_as("nobody", "staff")
    guest.run("fail", durable=True, tag="t")
    daemon.configure({"socket": SETTINGS["socket"]})
    root.call("reload")
    result = guest.call("retry", tag="t")
    assert (result["count"], result["skipped"]) == (0, 1) and "may not run" in result["cause"]
