"""What becomes of a command that is cut short through no fault of its own."""

import signal
from pathlib import Path

import pytest
from cluster_site import Site, ended
from harness import Daemon, Json, until


def gated(folder: Path, name: str = "go") -> list[str]:
    """A program that counts its start, and ends once the file of this name exists."""
    gate = folder / name
    return ["sh", "-c", f"echo >>{gate}.starts; until [ -e {gate} ]; do sleep 0.01; done"]


def starts(folder: Path, name: str = "go") -> int:
    path = folder / f"{name}.starts"
    return len(path.read_text()) if path.exists() else 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("options, defaults, state, runs", [
    ({"retries": 5}, {}, "succeeded", 2),
    ({}, {"retries": 5}, "succeeded", 2),
    ({}, {}, "failed", 1),
    ({"retries": 5, "rerun": False}, {}, "failed", 1),
    ({"retries": 5}, {"rerun": False}, "failed", 1),
])
def test_it_uses_a_retry_unless_that_was_ruled_out(
    daemon: Daemon, folder: Path, how: signal.Signals, options: Json, defaults: Json, state: str,
    runs: int
) -> None:
    client = daemon.start({"shutdown_grace": "10ms", "tasks": {"exec": defaults}})
    job = client.submit("exec", {"argv": gated(folder)}, backoff={"initial": 0.01}, **options)
    until(lambda: starts(folder))
    daemon.stop(how)
    (folder / "go").touch()
    record = ended(daemon.start(), job)
    assert (record["state"], record["attempts"], starts(folder)) == (state, runs, runs)
    assert [error["kind"] for error in record["errors"]] == ["interrupted"]


def test_its_retries_run_out(daemon: Daemon, folder: Path) -> None:
    client = daemon.start()
    job = client.submit("exec", {"argv": gated(folder)}, retries=1, backoff={"initial": 0.01})
    for count in (1, 2):
        until(lambda: starts(folder) == count)
        daemon.stop(signal.SIGKILL)
        client = daemon.start()
    assert ended(client, job)["error"]["kind"] == "interrupted" and starts(folder) == 2


def test_with_no_retries_it_fails_even_if_the_settings_have_lost_it(
    daemon: Daemon, folder: Path
) -> None:
    job = daemon.start({"commands": {"once": {"argv": gated(folder)}}}).submit("once")
    until(lambda: starts(folder))
    daemon.stop(signal.SIGKILL)
    assert ended(daemon.start({}), job)["error"]["kind"] == "interrupted"


def test_who_joins_it_hears_that_rerun_is_ignored(daemon: Daemon) -> None:
    client = daemon.start()
    job = {"task": "exec", "args": {"argv": ["true"]}, "request_id": "a", "retries": 1}
    client.call("submit", **job)
    assert client.call("submit", **job, rerun=True)["ignored"] == ["rerun"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_so_it_is_in_a_cluster_where_only_the_host_knows_the_command(
    site: Site, folder: Path, how: signal.Signals
) -> None:
    site.nats.start()
    owner = site.add("owner", [], {"commands": {"work": {"argv": ["true"]}}})
    settings = {"shutdown_grace": "10ms", "commands": {"work": {"argv": gated(folder)}}}
    site.add("doomed", ["work"], settings)
    again = owner.submit("work", cluster=True, retries=1, backoff={"initial": 0.01})
    once = owner.submit("work", cluster=True, retries=1, rerun=False)
    until(lambda: starts(folder) == 2)
    site.daemons["owner"].configure(
        {"cluster": {"url": site.nats.url, "tasks": [], "host": "owner", "ack_wait": "3s"}})
    owner.call("reload")
    site.daemons["doomed"].stop(how)
    (folder / "go").touch()
    site.add("heir", ["work"], settings)
    assert (ended(owner, again)["state"], ended(owner, again)["attempts"]) == ("succeeded", 2)
    assert ended(owner, once)["error"]["kind"] == "interrupted" and starts(folder) == 3
