"""Several daemons on a real NATS."""

import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from cluster_site import TASKS, Site, ended, status
from harness import Json, Refused, until
from nats_credentials import write_operator_files
from nats_servers import Nats


def test_a_job_runs_elsewhere_with_retries_callbacks_and_output(site: Site) -> None:
    site.nats.start()
    owner, other = site.add("owner", []), site.add("other", TASKS)
    first = owner.submit("echo", [1], cluster=True)
    record = ended(
        owner,
        owner.submit(
            "hold",
            {"say": "hi"},
            cluster=True,
            after=[first],
            on_success={"task": "echo", "request_id": "next"},
        ),
    )
    assert (record["host"], record["value"]["pid"]) == ("other", other.runner_pid("hold"))
    assert record["value"]["prerequisites"][0]["value"] == [1]
    owner.call("logs", request_id=record["request_id"])
    assert owner.notification()["params"]["data"] == "hi"
    assert ended(owner, "next")["value"]["job"]["host"] == "other"
    retried = ended(
        owner,
        owner.submit("fail", {"attempts": 2}, cluster=True, retries=2, backoff={"initial": 0}),
    )
    assert (retried["state"], retried["attempts"], len(retried["errors"])) == ("succeeded", 3, 2)
    assert (
        ended(owner, owner.submit("sleep", {"ms": 9e6}, cluster=True, timeout=0.05))["error"][
            "kind"
        ]
        == "timeout"
    )
    assert other.call("list")["jobs"] == []


def test_what_is_too_large_for_the_stream_is_refused_or_cut(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", TASKS)
    with pytest.raises(Refused) as refusal:
        owner.submit("echo", "x" * 2**20, cluster=True)
    assert refusal.value.reason == "too_large"
    assert len(ended(owner, owner.submit("echo", "x" * 10**6, cluster=True))["value"]) == 10**6
    large = owner.submit("raw", {"text": "1" * 1024, "times": 1024}, cluster=True)
    assert ended(owner, large)["error"]["kind"] == "too_large"
    talker = ended(owner, owner.submit("stream", {"count": 20, "size": 10**5}, cluster=True))
    assert (
        talker["value"] == 20 and owner.call("logs", request_id=talker["request_id"])["truncated"]
    )


def test_cancel_reaches_a_job_in_the_stream_and_on_another_host(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    args = {"gate": str(folder / "never"), "trace": str(folder / "trace")}
    owner.submit("hold", args, cluster=True, request_id="waiting")
    until(lambda: status(owner)["backlog"] == 1)
    assert owner.call("cancel", request_id="waiting")["state"] == "cancelled"
    until(lambda: status(owner)["backlog"] == 0)
    other = site.add("other", TASKS)
    owner.until_state(owner.submit("hold", args, cluster=True, request_id="running"), "running")
    assert owner.call("cancel", request_id="running")["state"] == "cancelled"
    until(lambda: other.task_stats("hold")["cancelled"] == 1)
    assert (folder / "trace").read_text() == "running\n"


def test_a_job_is_found_after_those_on_both_sides_of_it_are_gone(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    first, middle, last = (owner.submit("echo", number, cluster=True) for number in range(3))
    for backlog, gone in ((3, last), (2, first)):
        until(lambda: status(owner)["backlog"] == backlog)
        owner.call("cancel", request_id=gone)
    until(lambda: status(owner)["backlog"] == 1)
    site.add("other", TASKS)
    assert ended(owner, middle)["value"] == 1


def test_a_host_takes_only_what_it_can_start_and_keeps_long_jobs_alive(
    site: Site, folder: Path
) -> None:
    site.nats.start()
    owner = site.add("owner", ["hold"], {"pool": {"max_threads": 2}})
    args = {"gate": str(folder / "go"), "trace": str(folder / "trace")}
    for _ in range(40):
        owner.submit("hold", args, cluster=True, tag="t")
    until(lambda: owner.task_stats("hold")["running"] == 2)
    other = site.add("other", ["hold"])
    until(lambda: other.task_stats("hold")["running"] >= 34)
    owner.run("sleep", {"ms": 4000})  # longer than ack_wait
    (folder / "go").touch()
    assert owner.call("wait", tag="t")["succeeded"] == 40
    assert Counter(Counter((folder / "trace").read_text().split()).values()) == {1: 40}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_cut_off_hosts_jobs_follow_rerun(
    site: Site, folder: Path, how: signal.Signals
) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    site.add("doomed", TASKS)
    for name, rerun in (("again", True), ("once", False)):
        owner.submit(
            "hold", {"gate": str(folder / "go")}, cluster=True, request_id=name, rerun=rerun
        )
        owner.until_state(name, "running")
    os.kill(site.daemons["doomed"].pid, how)
    (folder / "go").touch()
    site.add("heir", TASKS)
    records = [ended(owner, name) for name in ("again", "once")]
    assert (records[0]["state"], records[0]["host"], records[1]["error"]["kind"]) == (
        "succeeded",
        "heir",
        "interrupted",
    )
    assert records[1]["host"] == "doomed"
    if how == signal.SIGKILL:
        site.daemons["doomed"].stop(how)
        return
    os.kill(site.daemons["doomed"].pid, signal.SIGCONT)
    late = site.daemons["doomed"].connect()
    until(lambda: status(late)["connected"] and status(late)["running"] == 0)
    ended(owner, owner.submit("echo", cluster=True))
    assert [ended(owner, name) for name in ("again", "once")] == records


def test_a_long_job_keeps_its_failover_after_others_have_finished(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    site.add("doomed", TASKS)
    ended(owner, owner.submit("hold", cluster=True))
    long = owner.submit("hold", {"gate": str(folder / "go")}, cluster=True)
    owner.until_state(long, "running")
    owner.run("sleep", {"ms": 6000})  # past the host's check for messages that NATS has left
    site.daemons["doomed"].stop(signal.SIGKILL)
    (folder / "go").touch()
    site.add("heir", TASKS)
    assert ended(owner, long)["host"] == "heir"


@pytest.mark.parametrize("limit, ms", [({"rate": "1/2s"}, 0), ({"concurrency": 1}, 2200)])
def test_a_limited_task_runs_all_its_jobs_in_order(site: Site, limit: Json, ms: int) -> None:
    site.nats.start()
    owner = site.add("owner", ["sleep"], {"tasks": {"sleep": limit}})
    names = [owner.submit("sleep", {"ms": ms}, cluster=True) for _ in range(4)]
    ends = [ended(owner, name)["finished_at"] for name in names]
    assert ends == sorted(ends)


def test_local_jobs_of_a_limited_task_leave_the_cluster_a_turn(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", ["sleep"], {"tasks": {"sleep": {"concurrency": 1}}})
    owner.send_many(3000, "submit", task="sleep", args={"ms": 100})
    assert ended(owner, owner.submit("sleep", {"ms": 0}, cluster=True))["state"] == "succeeded"
    assert owner.call("cancel", task="sleep")["count"] > 0


def test_an_owner_that_restarts_publishes_nothing_twice(site: Site, folder: Path) -> None:
    site.nats.start()
    owner, other = site.add("owner", []), site.add("other", ["hold"])
    trace = {"trace": str(folder / "trace")}
    owner.submit(
        "hold", {**trace, "gate": str(folder / "go")}, cluster=True, request_id="ran", tag="t"
    )
    owner.submit("hold_too", trace, cluster=True, request_id="queued", tag="t")
    until(lambda: status(owner)["backlog"] == 2 and other.task_stats("hold")["running"])
    site.daemons["owner"].stop(signal.SIGKILL)
    (folder / "go").touch()
    until(lambda: status(other)["running"] == 0)
    owner = site.daemons["owner"].start()
    ended(owner, "ran")
    site.add("third", ["hold_too"])
    assert owner.call("wait", tag="t")["succeeded"] == 2
    until(lambda: status(owner)["backlog"] == 0)
    assert (folder / "trace").read_text().split() == ["ran", "queued"]


def test_with_nats_down_local_jobs_go_on_and_what_it_lost_is_published_again(site: Site) -> None:
    owner = site.add("owner", [])
    names = [owner.submit("echo", number, cluster=True) for number in range(100)]
    assert owner.run("echo", durable=True)["state"] == "succeeded"
    assert not status(owner)["connected"] and owner.task_stats("echo")["held_by"] == "cluster"
    site.nats.start()
    until(lambda: status(owner)["backlog"] == 100)
    site.nats.kill()
    shutil.rmtree(site.nats.store(0))
    site.nats.start()
    site.add("other", TASKS)
    assert [ended(owner, name)["value"] for name in names] == list(range(100))


def test_every_job_gets_one_outcome_while_daemons_and_nats_die(site: Site) -> None:
    site.nats = Nats(site.folder, 3)
    site.nats.start()
    clients = {name: site.add(name, TASKS, {"pool": {"max_threads": 10}}) for name in "abc"}
    until(lambda: all(status(client)["connected"] for client in clients.values()))
    acknowledged: Counter[str] = Counter()

    def load() -> None:
        for name, client in clients.items():
            jobs = client.send_many(
                150,
                "submit",
                task="sleep",
                args={"ms": 30},
                cluster=True,
                tag="t",
                on_finish={"task": "echo", "tag": "outcome"},
            )
            acknowledged[name] += sum("result" in client.reply(job) for job in jobs)
        until(lambda: status(clients["c"])["running"], timeout=120)

    load()
    site.daemons["a"].stop(signal.SIGKILL)
    clients["a"] = site.daemons["a"].start()
    load()
    site.nats.kill(site.nats.leader())
    load()
    site.nats.kill()
    site.nats.start()
    load()
    for name, client in clients.items():
        client.socket.settimeout(180)
        assert client.call("wait", tag="t")["succeeded"] == acknowledged[name] == 600
        assert client.call("wait", tag="outcome")["count"] == 600


def test_a_token_and_tls_come_from_files(site: Site, folder: Path) -> None:
    key, certificate = folder / "key.pem", folder / "cert.pem"
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            key,
            "-out",
            certificate,
            "-subj",
            "/CN=localhost",
            "-addext",
            "subjectAltName=DNS:localhost",
        ],
        check=True,
        capture_output=True,
    )
    site.nats = Nats(
        folder,
        1,
        "--auth",
        "s3cret",
        "--tlsverify",
        "--tlscert",
        certificate,
        "--tlskey",
        key,
        "--tlscacert",
        certificate,
    )
    site.nats.url = f"tls://localhost:{site.nats.ports[0]}"
    site.nats.start()
    files = {"ca_file": str(certificate), "cert_file": str(certificate), "key_file": str(key)}
    (folder / "token").write_text("\ufeffs3cret\r\n")
    trusted = site.add("trusted", TASKS, token_file=str(folder / "token"), **files)
    assert ended(trusted, trusted.submit("echo", 1, cluster=True))["value"] == 1
    stranger = site.add("stranger", TASKS, **files)
    until(lambda: "uthorization" in status(stranger)["error"])
    assert "s3cret" not in site.daemons["trusted"].log()


def test_credentials_come_from_a_file(site: Site, folder: Path) -> None:
    settings, credentials = write_operator_files(folder)
    site.nats = Nats(folder, 1, "-c", settings)
    site.nats.start()
    trusted = site.add("trusted", TASKS, credentials_file=str(credentials))
    assert ended(trusted, trusted.submit("echo", 1, cluster=True))["value"] == 1
    stranger = site.add("stranger", TASKS)
    until(lambda: "uthorization" in status(stranger)["error"])


def test_a_job_that_may_not_rerun_runs_once_though_nats_restarts(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", TASKS)
    args = {"trace": str(folder / "trace")}
    owner.send_many(1500, "submit", task="hold", args=args, cluster=True, rerun=False, tag="t")
    until(lambda: (folder / "trace").exists() and len((folder / "trace").read_text()) > 5000)
    site.nats.kill()
    site.nats.start()
    assert owner.call("wait", tag="t")["count"] == 1500
    until(lambda: status(owner)["backlog"] == 0 and status(owner)["running"] == 0)
    assert set(Counter((folder / "trace").read_text().split()).values()) == {1}


def test_a_deep_value_and_a_talking_poison_job_end_as_on_one_host(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", TASKS)
    deep = owner.submit("raw", {"text": "[" * 256 + "]" * 256, "emit": True}, cluster=True)
    assert ended(owner, deep)["state"] == "succeeded"
    args = {"argv": ["sh", "-c", "echo hi; sleep 0.1; kill -9 $PPID"]}
    assert (
        ended(owner, owner.submit("exec", args, cluster=True, rerun=True))["error"]["kind"]
        == "crash"
    )


def test_a_busy_host_gives_back_what_it_cannot_start(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", ["hold"], {"pool": {"max_threads": 1}})
    owner.until_state(owner.submit("hold", {"gate": str(folder / "go")}, cluster=True), "running")
    quick = owner.submit("hold", cluster=True, rerun=False)
    until(lambda: status(owner)["running"] == 2)
    site.add("idle", ["hold"])
    assert ended(owner, quick)["host"] == "idle"
    (folder / "go").touch()


def test_a_stop_with_jobs_outstanding_and_a_client_that_does_not_read(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", [], {"results": {"max_bytes": "64KiB"}, "shutdown_grace": "0s"})
    deaf = site.daemons["owner"].connect()
    deaf.send_many(50, "run", task="echo", durable=True, cluster=True)
    until(lambda: status(owner)["outstanding"] == 50)
    deaf.send("run", task="stream", args={"count": 100, "size": 10**5})
    until(lambda: owner.task_stats("stream")["running"] == 1)
    assert site.daemons["owner"].stop() == 0
