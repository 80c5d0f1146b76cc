"""Children, gather and checkpoints, of plugins and of commands."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import BUILD, Connection, Daemon, Json, Refused, until

FOREVER = {"task": "sleep", "args": {"ms": 3600000}}


def start(daemon: Daemon, settings: Json = None) -> Connection:
    daemon.install("family")
    return daemon.start(settings, env=daemon.environment)


def script(text: str) -> Json:
    return {"argv": ["sh", "-ec", text]}


def states(client: Connection, **filters: Json) -> list[str]:
    return [job["state"] for job in client.call("list", limit=1000, **filters)["jobs"]]


@pytest.mark.parametrize("durable", [False, True])
def test_a_tree_gets_through_a_tiny_queue_on_one_thread(daemon: Daemon, durable: bool) -> None:
    pool = {"min_threads": 1, "max_threads": 1}
    client = start(daemon, {"queue": {"capacity": 2}, "pool": pool})
    outcome = client.run("branch", {"width": 5, "depth": 4}, durable=durable, rerun=False)
    assert (outcome["value"], outcome["attempts"]) == (781, 1)


def test_a_tree_larger_than_the_queues_memory_finishes(daemon: Daemon) -> None:
    client = start(daemon, {"queue": {"max_bytes": "2MiB"}})
    args = {"task": "sleep", "args": {"ms": 0}, "count": 20000, "gather": False}
    job = client.submit("fan", args, tag="tree")
    assert client.call("wait", tag="tree")["succeeded"] == 20001
    assert client.call("get", request_id=job)["children"]["succeeded"] == 20000


@pytest.mark.parametrize("durable", [False, True])
def test_a_runaway_tree_meets_the_limit_of_depth(daemon: Daemon, durable: bool) -> None:
    client = start(daemon)
    assert client.run("branch", {"width": 1, "depth": 100}, durable=durable)["value"] == 101
    outcome = client.run("branch", {"width": 1, "depth": 101}, durable=durable)
    assert "100" in outcome["error"]["message"]


def test_a_cancel_reaches_the_whole_tree_after_a_kill(daemon: Daemon) -> None:
    client = start(daemon)
    client.call("pause", task="sleep")
    job = client.submit("fan", {"task": "fan", "count": 3, "args": {**FOREVER, "count": 4}})
    until(lambda: states(client, task="fan") == ["waiting"] * 4)
    client.submit("echo")
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    assert client.call("get", request_id=job)["tree"]["unfinished"] == 15
    assert len(states(client, parent=job)) == 3
    client.call("cancel", request_id=job)
    until(lambda: states(client, task="sleep") == ["cancelled"] * 12)
    until(lambda: states(client, task="fan") == ["cancelled"] * 4)
    assert len(states(client, parent=job)) == 3


def test_an_attached_tree_ends_with_its_connection(daemon: Daemon) -> None:
    client = start(daemon)
    caller = daemon.connect()
    caller.send("run", task="fan", args={**FOREVER, "count": 3})
    until(lambda: len(states(client, task="sleep")) == 3)
    caller.close()
    until(lambda: not states(client))


@pytest.mark.parametrize("child, cause", [
    ({"task": "nothing"}, "unknown task"),
    ({"task": "echo", "options": {"unique_key": "k"}}, "unique_key"),
    ({"task": "echo", "options": {"priorty": 1}}, "priority"),
    ({"task": "echo", "args": "x" * (1 << 20)}, "1MiB"),
    ({"task": "fan", "options": {"key": "k"}}, "own tree"),
], ids=range(5))
def test_a_refused_child_fails_its_parent(daemon: Daemon, child: Json, cause: str) -> None:
    client = start(daemon, {"tasks": {"fan": {"per_key": {"ordered": True}}}})
    assert cause in client.run("fan", child, key="k")["error"]["message"]


def test_a_command_does_all_that_a_plugin_can(daemon: Daemon) -> None:
    client = start(daemon)
    first = client.submit("exec", script("""
        jobmill job progress 0.5 half
        for n in 1 2 2; do jobmill job spawn echo n:=$n; done
        all=$(jobmill job gather)
        sum=$(echo "$all" | jq '[.outcomes[].value.n] | add')
        jobmill job result "[$sum, $JOBMILL_ATTEMPT, \\"$JOBMILL_REQUEST_ID\\"]" """))
    assert client.call("wait", request_id=first)["value"] == [5, 1, first]
    assert b"3 succeeded" in daemon.cli("get", first).stdout

    outcome = client.run("exec", script("jobmill job fail --permanent 'no use'"), retries=5)
    assert (outcome["attempts"], outcome["error"]["message"]) == (1, "no use")


def test_a_command_says_when_to_try_again(daemon: Daemon) -> None:
    client = start(daemon)
    later = "echo try; [ $JOBMILL_ATTEMPT = 2 ] || jobmill job fail --retry-after 10ms busy"
    job = client.submit("exec", script(later), retries=1, backoff={"initial": 3600, "max": 3600})
    assert client.call("wait", request_id=job)["state"] == "succeeded"
    (error,) = client.call("get", request_id=job)["errors"]
    assert error["message"] == "busy" and error["started_at"] <= error["finished_at"]
    logs = daemon.cli("logs", job)
    assert logs.stdout == b"try\ntry\n" and b"attempt 2" in logs.stderr


def test_a_checkpoint_survives_a_kill_with_its_count_of_children(
        daemon: Daemon, folder: Path) -> None:
    client = start(daemon)
    job = client.submit("exec", script(f"""
        if [ "$(jobmill job checkpoint)" = null ]; then
          jobmill job spawn echo
          jobmill job checkpoint '{{"row": 7}}'
          touch {folder}/saved
          sleep 3600
        fi
        jobmill job spawn echo
        counts=$(jobmill job gather --counts)
        jobmill job result "[$(jobmill job checkpoint), $counts]" """), rerun=True)
    until((folder / "saved").exists)
    daemon.stop(signal.SIGKILL)
    client = daemon.start(env=daemon.environment)
    counts = {"succeeded": 2, "failed": 0, "cancelled": 0}
    assert client.call("wait", request_id=job)["value"] == [{"row": 7}, counts]


def test_too_large_a_checkpoint_is_refused(daemon: Daemon) -> None:
    client = start(daemon)
    large = "head -c 1100000 /dev/zero | tr '\\0' x | jq -R . | jobmill job checkpoint -"
    assert "1MiB" in client.run("exec", script(large))["error"]["message"]


def test_a_token_ends_with_its_attempt_and_is_not_passed_on(daemon: Daemon) -> None:
    client = start(daemon)
    inner = 'jobmill exec --detach true && jobmill job result "\\"$JOBMILL_TOKEN\\""'
    token = client.run("exec", script(inner))["value"]
    with pytest.raises(Refused, match="token"):
        daemon.connect().call("authenticate", token=token)
    assert token not in json.dumps(client.call("list", task="exec"))
    with pytest.raises(Refused):
        client.call("job.result", value=1)
    assert b"job" in daemon.cli("job", "result", "1").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_what_a_job_makes_belongs_to_its_owner(daemon: Daemon) -> None:
    text = "jobmill job spawn sleep ms:=0; jobmill submit echo; ! jobmill submit sha256"
    allow = {"allow": {"users": ["nobody"]}}
    root = start(daemon, {"socket": {"mode": "0666"}, "commands": {"work": script(text)},
                          "tasks": {"work": allow, "echo": allow}})
    guest = daemon.connect_as("nobody")
    assert guest.run("work", durable=True)["state"] == "succeeded"
    jobs = root.call("list")["jobs"]
    assert {(job["task"], job["user"]) for job in jobs} == {
        (task, "nobody") for task in ("work", "sleep", "echo")}
    assert b"nobody" in daemon.cli("list").stdout


def test_try_runs_a_tree_with_no_daemon(daemon: Daemon) -> None:
    plugin = BUILD / "test-plugins/family.so"
    assert daemon.cli("try", plugin, "branch", "width:=3", "depth:=2").stdout == b"13\n"
    assert b"same plugin" in daemon.cli("try", plugin, "fan", "task=echo").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_token_gives_another_user_nothing(daemon: Daemon) -> None:
    root = start(daemon, {"socket": {"mode": "0666"}})
    root.send("run", task="exec", args=script("printf $JOBMILL_TOKEN; sleep 3600"))
    guest = daemon.connect_as("nobody")
    guest.call("authenticate", token=root.notification()["params"]["data"]["stdout"])
    for method in ("job.spawn", "submit"):
        with pytest.raises(Refused) as refusal:
            guest.call(method, task="echo")
        assert refusal.value.reason == "forbidden"


def test_a_cancel_by_filter_lets_no_parent_go_on(daemon: Daemon) -> None:
    client = start(daemon)
    client.call("pause", task="sleep")
    client.call("pause", task="fan")
    parent = client.submit("fan", FOREVER, tag="all")
    client.result(client.send_many(5000, "submit", task="sleep", tag="all")[-1])
    client.call("resume", task="fan")
    client.until_state(parent, "waiting")
    client.call("cancel", tag="all")
    assert states(client, task="fan") == ["cancelled"]


def test_a_later_run_finds_streamed_input_at_its_end(daemon: Daemon) -> None:
    start(daemon)
    text = "while read -r ms; do jobmill job spawn sleep ms:=$ms; done; jobmill job gather --counts"
    done = daemon.cli("exec", "--", "sh", "-ec", text, input=b"200\n300\n")
    assert json.loads(done.stdout)["succeeded"] == 2


def test_what_goes_with_a_checkpoint_cannot_be_taken_away(daemon: Daemon) -> None:
    client = start(daemon)
    job = client.submit("exec", script("""
        if [ "$(jobmill job checkpoint)" = null ]; then
          jobmill job spawn sha256; jobmill job checkpoint -1
        fi
        counts=$(jobmill job gather --counts)
        echo "$counts" | jq -e '.failed == 0' """), retries=1, backoff={"initial": 300})
    until(lambda: client.call("get", request_id=job).get("errors"))
    with pytest.raises(Refused, match="checkpoint"):
        client.call("update", request_id=job, args=script("true"))
    client.call("cancel", request_id=job)
    assert client.call("delete", parent=job)["count"] == 1
    client.call("retry", request_id=job)
    until(lambda: len(client.call("get", request_id=job)["errors"]) == 2)


def test_a_commands_value_reaches_the_job_after_it(daemon: Daemon) -> None:
    daemon.install("probes")
    client = start(daemon)
    first = client.submit("exec", script("jobmill job result -5"))
    (outcome,) = client.run("hold", after=[first], durable=True)["value"]["prerequisites"]
    assert outcome["value"] == -5
