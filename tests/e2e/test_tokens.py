"""Tokens and roles, as the daemon applies them on its socket."""

import os
import signal
import subprocess

import pytest
from harness import Connection, Daemon, Refused, until


def make(client: Connection, name: str, role: str = "client", **params) -> str:
    return client.call("tokens.create", name=name, role=role, **params)["token"]


def using(daemon: Daemon, token: str) -> Connection:
    connection = daemon.connect()
    connection.call("authenticate", token=token)
    return connection


def reason_for(connection: Connection, method: str, **params) -> str:
    with pytest.raises(Refused) as refusal:
        connection.call(method, **params)
    return refusal.value.reason


def is_closed_by_daemon(connection: Connection) -> bool:
    with pytest.raises(ConnectionError):
        while True:
            connection.receive()
    return True


def test_a_token_is_a_user_of_its_own(daemon: Daemon, client: Connection) -> None:
    shop = using(daemon, make(client, "shop", tasks=["echo"]))
    blog = using(daemon, make(client, "blog", tasks=["echo"]))
    own = client.submit("echo")
    theirs = shop.submit("echo")
    assert [job["request_id"] for job in shop.call("list")["jobs"]] == [theirs]
    assert reason_for(shop, "get", request_id=own) == "unknown_job"
    assert reason_for(blog, "get", request_id=theirs) == "unknown_job"
    assert reason_for(blog, "list", user="token:shop") == "forbidden"
    assert client.call("get", request_id=theirs, user="token:shop")["user"] == "token:shop"


def test_a_new_token_can_take_over_an_old_ones_jobs(daemon: Daemon, client: Connection) -> None:
    old = using(daemon, make(client, "old", tasks=["echo"]))
    job = old.submit("echo")
    old.call("schedules.set", name="s", cron="@yearly", task="echo")
    new = make(client, "new", tasks=["echo"], user="token:old")
    client.call("tokens.revoke", name="old")
    assert using(daemon, new).call("wait", request_id=job)["state"] == "succeeded"
    client.call("schedules.run", name="s", user="token:old")
    client.call("wait", task="echo")
    client.call("tokens.revoke", name="new")
    assert reason_for(client, "schedules.run", name="s", user="token:old") == "forbidden"


@pytest.mark.parametrize("user", [{}, {"user": os.geteuid()}])
def test_the_grant_binds_all_that_starts_work(daemon: Daemon, client: Connection, user) -> None:
    limited = using(daemon, make(client, "limited", tasks=["hold"], **user))
    nested = {"task": "hold", "on_failure": {"task": "exec"}}
    for method, params in (
        ("run", {"task": "exec"}),
        ("submit", {"task": "hold", "on_finish": nested}),
        ("schedules.set", {"name": "s", "cron": "@daily", "task": "exec"}),
        ("schedules.set", {"name": "s", "cron": "@daily", **nested}),
        ("tokens.create", {"name": "more", "role": "operator"}),
        ("pause", {}),
    ):
        assert reason_for(limited, method, **params) == "forbidden", (method, params)


def test_the_grant_binds_its_users_other_jobs(daemon: Daemon, client: Connection) -> None:
    limited = using(daemon, make(client, "limited", tasks=["hold"], user=os.geteuid()))
    waiting = client.submit("exec", {"argv": ["true"]}, delay=3600)
    failed = client.submit("fail")
    client.call("wait", request_id=failed)
    client.call("schedules.set", name="s", cron="@yearly", task="echo")
    assert reason_for(limited, "update", request_id=waiting, args={"argv": ["id"]}) == "forbidden"
    assert reason_for(limited, "retry", request_id=failed) == "forbidden"
    assert reason_for(limited, "schedules.run", name="s") == "forbidden"
    assert limited.call("retry", state="failed")["count"] == 0
    bouncing = {"task": "hold", "unique_key": "k", "debounce": 3600}
    client.call("submit", **bouncing, on_success={"task": "echo"})
    assert reason_for(limited, "submit", **bouncing, args={"other": 1}) == "forbidden"


def test_support_steers_but_never_chooses_what_runs(daemon: Daemon, client: Connection) -> None:
    support = using(daemon, make(client, "help", "support"))
    job = {"request_id": client.submit("echo", delay=3600), "user": os.geteuid()}
    assert support.call("update", **job, priority=3)["priority"] == 3
    assert reason_for(support, "update", **job, args={"other": 1}) == "forbidden"
    assert support.call("cancel", **job)["state"] == "cancelled"
    assert reason_for(support, "delete", **job) == "forbidden"
    support.call("retry", **job)


def test_a_connection_authenticates_once(daemon: Daemon, client: Connection) -> None:
    operator = make(client, "boss", "operator")
    viewer = using(daemon, make(client, "eyes", "viewer"))
    with pytest.raises(Refused):
        viewer.call("authenticate", token=operator)
    wrong = daemon.connect()
    assert reason_for(wrong, "authenticate", token="jm_wrong") == "forbidden"
    with pytest.raises((Refused, ConnectionError)):
        wrong.call("tokens")


def test_revoking_ends_connections_and_what_they_attached(
        daemon: Daemon, client: Connection) -> None:
    token = make(client, "shop", tasks=["hold"])
    shop = using(daemon, token)
    shop.send("run", task="hold", args={"gate": str(daemon.folder / "never")})
    until(lambda: client.call("stats")["running"] == 1)
    client.call("tokens.revoke", name="shop")
    assert is_closed_by_daemon(shop)
    until(lambda: client.call("stats")["running"] == 0)
    assert reason_for(daemon.connect(), "authenticate", token=token) == "forbidden"


def test_an_expiry_ends_an_open_connection(daemon: Daemon) -> None:
    client = daemon.start()
    token = make(client, "brief", "viewer", expires=2)
    brief = daemon.connect()
    brief.send("authenticate", token=token)
    assert is_closed_by_daemon(brief)
    assert reason_for(daemon.connect(), "authenticate", token=token) == "forbidden"


def test_tokens_outlast_a_kill_and_no_secret_is_stored(daemon: Daemon, client: Connection) -> None:
    kept, revoked = make(client, "kept", tasks=["echo"]), make(client, "revoked", "operator")
    job = using(daemon, kept).submit("echo")
    client.call("tokens.revoke", name="revoked")
    daemon.stop(signal.SIGKILL)
    written = b"".join(path.read_bytes() for path in daemon.state.rglob("*") if path.is_file())
    assert b"kept" in written and kept[3:].encode() not in written + daemon.log_path.read_bytes()
    daemon.start()
    assert using(daemon, kept).call("wait", request_id=job)["state"] == "succeeded"
    assert reason_for(daemon.connect(), "authenticate", token=revoked) == "forbidden"


def test_a_restore_brings_no_revoked_token_back(daemon: Daemon, client: Connection) -> None:
    token = make(client, "leaked", "operator")
    backup = daemon.folder / "backup.db"
    assert daemon.cli("backup", backup).returncode == 0
    client.call("tokens.revoke", name="leaked")
    daemon.stop()
    subprocess.run([*daemon.command(), "--restore", backup], check=True)
    daemon.start()
    assert reason_for(daemon.connect(), "authenticate", token=token) == "forbidden"


def test_changes_are_logged_with_who_made_them(daemon: Daemon, client: Connection) -> None:
    boss = using(daemon, make(client, "boss", "operator"))
    boss.call("pause", task="echo")
    boss.call("cancel", request_id=boss.submit("echo", request_id="the-job"))
    for change in ("pause", "cancel"):
        until(lambda: any(change in line and "boss" in line for line in daemon.log().splitlines()))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_unix_users_get_roles_from_the_settings(daemon: Daemon) -> None:
    client = daemon.start({"socket": {"mode": "0666"}, "roles": {
        "viewer": {"users": ["nobody"]}, "support": {"groups": ["staff"]}}})
    job = {"request_id": client.submit("echo", delay=3600), "user": "root"}
    viewer, support = daemon.connect_as("nobody"), daemon.connect_as("nobody", "staff")
    assert viewer.call("get", **job)["state"] == "waiting"
    assert reason_for(viewer, "cancel", **job) == "forbidden"
    assert support.call("cancel", **job)["state"] == "cancelled"
    assert reason_for(support, "run", task="echo") == "forbidden"
    daemon.configure({"socket": {"mode": "0666"}})
    client.call("reload")
    assert reason_for(viewer, "get", **job) == "forbidden"


def test_the_command_line_manages_tokens(daemon: Daemon, client: Connection) -> None:
    made = daemon.cli("tokens", "create", "shop", "--role", "client", "--task", "echo")
    token = made.stdout.decode().strip()
    assert using(daemon, token).run("echo", 1)["value"] == 1
    listing = daemon.cli("tokens", "list").stdout.decode()
    assert "shop" in listing and "echo" in listing and token not in listing
    assert b"shop" in daemon.cli("tokens", "create", "shop", "--role", "viewer").stderr
    assert b"client, viewer" in daemon.cli("tokens", "create", "x", "--role", "boss").stderr
    misspelt = daemon.cli("tokens", "create", "y", "--role", "client", "--task", "ecko")
    assert b"no task 'ecko'" in misspelt.stderr
    assert daemon.cli("tokens", "revoke", "shop").returncode == 0
    assert daemon.cli("tokens", "revoke", "shop").returncode != 0
