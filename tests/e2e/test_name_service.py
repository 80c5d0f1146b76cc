"""A name service that hangs holds up only who needs a name."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from harness import BUILD, Connection, Daemon, until

pytestmark = pytest.mark.unsanitized  # a sanitizer must be the first library


@pytest.fixture
def client(daemon: Daemon) -> Connection:
    environment = {**os.environ, "SLOW_NAMES": str(daemon.folder / "slow"),
                   "LD_PRELOAD": str(BUILD / "test-plugins/libslow_names.so")}
    settings = {"socket": {"mode": "0666"}, "tasks": {"echo": {"allow": {"users": ["nobody"]}}}}
    return daemon.start(settings, env=environment)


@contextmanager
def hanging(daemon: Daemon, client: Connection) -> Iterator[None]:
    """What is begun inside must ask for a name. Other work is then tried while that hangs."""
    (daemon.folder / "slow").touch()
    try:
        yield
        until((daemon.folder / "slow.asked").exists)
        job = client.submit("echo", 1)
        assert client.call("wait", request_id=job)["value"] == 1
        assert daemon.connect().call("list")["jobs"][0]["request_id"] == job
    finally:
        (daemon.folder / "slow").unlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_new_users_connection(daemon: Daemon, client: Connection) -> None:
    with hanging(daemon, client):
        newcomer = daemon.connect_as("nobody")
    assert newcomer.run("echo", 2)["value"] == 2


def test_a_filter_by_a_users_name(daemon: Daemon, client: Connection) -> None:
    asker = daemon.connect()
    with hanging(daemon, client):
        call = asker.send("list", user="daemon")
    assert asker.result(call)["jobs"] == []


def test_a_call_takes_effect_though_its_caller_goes(daemon: Daemon, client: Connection) -> None:
    job = client.submit("echo", delay=3600, tag="late")
    leaver = daemon.connect()
    with hanging(daemon, client):
        leaver.send("cancel", user=pwd.getpwuid(os.geteuid()).pw_name, tag="late")
        leaver.close()
    assert client.call("wait", request_id=job)["state"] == "cancelled"


def test_a_plugin_that_its_group_can_write(daemon: Daemon, client: Connection) -> None:
    with hanging(daemon, client):
        hidden = daemon.install("probes", ".hidden")
        hidden.chmod(0o775)
        hidden.rename(daemon.plugins / "probes.so")
    until(lambda: "probes" in daemon.log())


def test_a_reload(daemon: Daemon, client: Connection) -> None:
    with hanging(daemon, client):
        call = client.send("reload")
    assert client.result(call)["errors"] == []
