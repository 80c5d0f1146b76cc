"""Resources, and the needs that jobs declare."""

import json
import signal

import pytest
from cluster_site import Site, ended
from harness import Connection, Daemon, Json, Refused, until

RESOURCES = {"cpus": 2, "memory": "8GiB", "gpu": [0, 1], "licences": 1}
LICENCE = {"licences": 1}


def start(daemon: Daemon, **settings: Json) -> Connection:
    daemon.install("probes")
    return daemon.start({"resources": RESOURCES, **settings})


def hold(client: Connection, **needs: float) -> str:
    """A job that runs until it is cancelled."""
    return client.submit("sleep", {"ms": 600_000}, needs=needs)


def state_of(client: Connection, request_id: str) -> str:
    return str(client.call("get", request_id=request_id)["state"])


def in_use(client: Connection) -> Json:
    resources = client.call("stats")["resources"]
    return {each["name"]: each["in_use"] for each in resources if each["in_use"]}


def test_a_share_is_one_jobs_across_plugins(daemon: Daemon) -> None:
    client = start(daemon)
    first = hold(client, licences=1)
    client.until_state(first, "running")
    second = client.submit("echo", needs=LICENCE)
    assert client.run("echo")["state"] == "succeeded"
    assert client.run("echo", needs={"gpu": 2})["state"] == "succeeded"
    assert state_of(client, second) == "queued"
    assert client.task_stats("echo")["held_by"] == "resource"
    assert in_use(client) == LICENCE
    client.call("cancel", request_id=first)
    assert ended(client, second)["state"] == "succeeded"
    assert in_use(client) == {}


def test_a_large_need_is_not_passed_by_small_ones(daemon: Daemon) -> None:
    client = start(daemon)
    first = hold(client, gpu=1)
    client.until_state(first, "running")
    large = hold(client, gpu=2)
    small = hold(client, gpu=1)
    client.call("cancel", request_id=first)
    client.until_state(large, "running")
    assert state_of(client, small) == "queued"
    client.call("cancel", request_id=large)
    client.until_state(small, "running")
    client.call("cancel", request_id=small)


@pytest.mark.parametrize("needs, cause", [
    ({"gpus": 1}, "did you mean 'gpu'"),
    ({"gpu": 3}, "there is only 2"),
    ({"memory": 2**34}, "there is only 8"),
    ({"gpu": 0.5}, "whole number"),
    ({"gpu": -1}, "whole number"),
    ({"memory": "4GiB"}, "bytes"),
    ({"cpus": 0.0001}, "0.001"),
    ({f"r{number}": 1 for number in range(33)}, "at most 32"),
    (["gpu"], "like"),
])
def test_what_can_never_be_met_is_refused(daemon: Daemon, needs: Json, cause: str) -> None:
    client = start(daemon)
    for options in ({"needs": needs}, {"on_finish": {"task": "echo", "needs": needs}}):
        for method in ("run", "submit"):
            with pytest.raises(Refused, match=cause) as refusal:
                client.call(method, task="echo", **options)
            assert refusal.value.code == -32602


def test_a_share_comes_back_however_its_job_ends(daemon: Daemon) -> None:
    client = start(daemon)
    assert client.run("fail", needs=LICENCE)["state"] == "failed"
    late = client.run("sleep", {"ms": 600_000}, needs=LICENCE, timeout=0.05)
    assert late["error"]["kind"] == "timeout"
    killer = {"argv": ["sh", "-c", "kill -9 $$"]}
    assert client.run("exec", killer, needs=LICENCE)["state"] == "failed"
    resting = client.submit("fail", needs=LICENCE, retries=1, backoff={"initial": 600})
    until(lambda: client.task_stats("fail")["in_backoff"])
    assert client.run("echo", needs=LICENCE)["state"] == "succeeded"
    assert state_of(client, resting) == "waiting" and in_use(client) == {}


def test_needs_outlast_the_daemon_and_wait_out_a_shortage(daemon: Daemon) -> None:
    client = start(daemon)
    client.call("pause")
    large = client.submit("echo", needs={"gpu": 2})
    failed = client.submit("echo", needs={"gpu": 2})
    client.call("cancel", request_id=failed)
    daemon.stop(signal.SIGKILL)

    client = daemon.start({"resources": {"gpu": [0]}})
    client.call("resume")
    assert client.run("echo", needs={"gpu": 1})["state"] == "succeeded"
    assert state_of(client, large) == "queued"
    with pytest.raises(Refused, match="there is only 1"):
        client.call("retry", request_id=failed)
    daemon.configure({"resources": RESOURCES})
    client.call("reload")
    assert ended(client, large)["state"] == "succeeded"


def test_settings_with_a_need_beyond_the_machine_are_refused(daemon: Daemon) -> None:
    client = start(daemon)
    daemon.configure("tasks:\n  echo:\n    needs: {cpus: 100000}\n")
    with pytest.raises(Refused, match=r"jobmill.yaml:3: tasks.echo.needs.cpus"):
        client.call("reload")


def test_the_command_line_adds_to_the_tasks_needs_and_shows_them(daemon: Daemon) -> None:
    client = start(daemon, tasks={"sleep": {"needs": {"gpu": 1, "licences": 1}}})
    command = ["submit", "sleep", "ms:=600000", "--id", "j", "--need", "memory=4GiB",
               "--need", "cpus=0.5", "--need", "licences=0"]
    assert daemon.cli(*command).returncode == 0
    assert b"needs" not in daemon.cli(*command).stderr
    assert b"needs" in daemon.cli(*command, "--need", "gpu=2").stderr
    client.until_state("j", "running")
    record = json.loads(daemon.cli("get", "j", "--json").stdout)
    assert record["needs"] == {"cpus": 0.5, "gpu": 1, "licences": 0, "memory": 2**32}
    assert b"cpus 0.5 of 2, gpu 1 of 2, licences 0 of 1, memory 4" in daemon.cli("stats").stdout
    metrics = client.call("stats", format="prometheus")["text"]
    assert 'jobmill_resource_in_use{resource="gpu"} 1' in metrics
    assert 'jobmill_resource_capacity{resource="gpu"} 2' in metrics
    client.call("cancel", request_id="j")
    for bad in ("gpu", "=1", "gpu=many", "gpu=inf", "memory=lots"):
        assert daemon.cli("run", "echo", "--need", bad).returncode == 2


def test_stats_say_nothing_of_resources_that_nobody_uses(daemon: Daemon) -> None:
    client = daemon.start()
    assert [each["name"] for each in client.call("stats")["resources"]] == ["cpus", "memory"]
    assert b"\nneeds" not in daemon.cli("stats").stdout


def test_a_backlog_with_needs_drains(daemon: Daemon) -> None:
    client = start(daemon)
    calls = [call for needs in ({"gpu": 1}, {"gpu": 2, "cpus": 1}, {"memory": 1}, {})
             for call in client.send_many(500, "run", task="echo", needs=needs)]
    assert all(client.result(call)["state"] == "succeeded" for call in calls)
    assert in_use(client) == {}


def test_a_cluster_job_runs_only_on_a_host_that_has_what_it_needs(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", ["echo"])
    job = owner.submit("echo", needs={"gpu": 1}, cluster=True)
    assert ended(owner, owner.submit("echo", cluster=True))["host"] == "owner"
    assert state_of(owner, job) == "queued"
    site.add("able", ["echo"], {"resources": {"gpu": [0]}})
    record = ended(owner, job)
    assert (record["state"], record["host"], record["attempts"]) == ("succeeded", "able", 1)
