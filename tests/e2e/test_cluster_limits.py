"""A NATS that refuses things, is away for a while, or must not be loaded."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from cluster_site import TASKS, Site, ended, status
from harness import BUILD, ROOT, Json, Refused, until
from nats_servers import Nats


def start_nats(site: Site, settings: Json) -> None:
    (site.folder / "nats.conf").write_text(json.dumps(settings, indent=1))
    site.nats = Nats(site.folder, 1, "-c", site.folder / "nats.conf")
    site.nats.start()


def with_permissions(site: Site, permissions: Json) -> None:
    user = {"user": "u", "password": "p", "permissions": permissions}
    start_nats(site, {"authorization": {"users": [user]}, "no_auth_user": "u"})


def test_a_denied_acknowledgement_is_named_and_repeats_no_job(site: Site, folder: Path) -> None:
    with_permissions(site, {"publish": {"deny": ["$JS.ACK.>"]}})
    owner = site.add("owner", TASKS, ack_wait="1s")
    ended(owner, owner.submit("hold", {"trace": str(folder / "trace")}, cluster=True))
    until(lambda: "$JS.ACK." in status(owner).get("error", ""))
    until(lambda: "$JS.ACK." in site.daemons["owner"].log())
    until(lambda: re.search(r"ACK\.jobmill\.hold\.[3-9]", status(owner)["error"]))
    assert len((folder / "trace").read_text().split()) == 1


@pytest.mark.parametrize("kind, subject", [("publish", "jobmill.jobs"), ("subscribe", "_INBOX")])
def test_any_denied_subject_is_named(site: Site, kind: str, subject: str) -> None:
    with_permissions(site, {kind: {"deny": [f"{subject}.>"]}})
    owner = site.add("owner", TASKS)
    owner.submit("echo", cluster=True)
    until(lambda: subject in status(owner).get("error", ""))


def test_the_documented_subjects_are_enough(site: Site) -> None:
    page = (ROOT / "docs/cluster.md").read_text()
    [permissions] = re.findall(r"```json\n(.*?)```", page, re.S)
    with_permissions(site, json.loads(permissions))
    owner = site.add("owner", TASKS, ack_wait="1s")
    owner.call("cancel", request_id=owner.submit("nowhere", cluster=True))
    assert ended(owner, owner.submit("exec", {"argv": ["true"]}, cluster=True))["value"]
    until(lambda: site.nats.stream("jobmill-claims")["state"]["messages"] == 0)
    assert "refuses" not in site.daemons["owner"].log()


def test_a_limit_on_the_size_of_pulls_is_kept(site: Site) -> None:
    start_nats(site, {"jetstream": {"limits": {"max_request_batch": 4}}})
    owner = site.add("owner", TASKS)
    owner.send_many(1000, "submit", task="echo", cluster=True, tag="t")
    assert owner.call("wait", tag="t")["succeeded"] == 1000
    assert "refuses" not in site.daemons["owner"].log()


@pytest.mark.parametrize("limits", [
    {}, {"max_file": 40 << 20}, {"disk_max_stream_bytes": 8 << 20}], ids=str)
def test_an_account_that_demands_sizes_serves(site: Site, limits: Json) -> None:
    account = {"users": [{"user": "u", "password": "p"}],
               "jetstream": {"max_bytes_required": True, **limits}}
    start_nats(site, {"accounts": {"A": account}, "no_auth_user": "u"})
    owner = site.add("owner", [])
    until(lambda: status(owner)["connected"])
    site.add("other", TASKS)
    assert ended(owner, owner.submit("exec", {"argv": ["true"]}, cluster=True))["value"]


def test_a_full_stream_is_named_and_loses_no_job(site: Site) -> None:
    limits = {"max_bytes_required": True, "disk_max_stream_bytes": 8 << 20}
    account = {"users": [{"user": "u", "password": "p"}], "jetstream": limits}
    start_nats(site, {"accounts": {"A": account}, "no_auth_user": "u"})
    owner = site.add("owner", [])
    owner.send_many(6, "submit", task="hold", args={"pad": "x" * 500_000}, cluster=True, tag="t")
    until(lambda: "maximum bytes" in status(owner).get("error", ""))
    site.add("other", TASKS)
    assert owner.call("wait", tag="t")["succeeded"] == 6


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_running_jobs_outlast_an_absence_of_nats(site: Site, folder: Path, how: str) -> None:
    site.nats.start()
    owner = site.add("owner", [])
    hosts = [site.add(name, TASKS) for name in "ab"]
    args = {"gate": str(folder / "go"), "trace": str(folder / "trace")}
    may_rerun = {owner.submit("hold", args, cluster=True, rerun=rerun, tag="t"): rerun
                 for rerun in [False, False, True] * 10}
    until(lambda: owner.task_stats("hold")["running"] == 30)
    hosts.append(site.add("idle", TASKS))
    until(lambda: status(hosts[-1])["connected"])

    away = signal.SIGKILL if how == "killed" else signal.SIGSTOP
    site.nats.processes[0].send_signal(away)
    owner.run("sleep", {"ms": 4000})  # longer than ack_wait
    if how == "killed":
        site.nats.kill()
        site.nats.start()
    site.nats.processes[0].send_signal(signal.SIGCONT)
    until(lambda: all(status(host)["connected"] for host in hosts))
    owner.run("sleep", {"ms": 9000})  # past the hosts' grace, and their question to the claimant
    (folder / "go").touch()
    assert owner.call("wait", tag="t")["succeeded"] == 30
    # NATS may deliver a job again though its host lives. Only a claim prevents a second start.
    starts = (folder / "trace").read_text().split()
    assert all(starts.count(job) == 1 for job, rerun in may_rerun.items() if not rerun)


def test_the_audit_does_not_fetch_the_jobs_that_wait(site: Site) -> None:
    site.nats.start()
    owner = site.add("owner", [], ack_wait="1s")
    owner.send_many(20, "submit", task="echo", args="x" * 900_000, cluster=True)
    until(lambda: status(owner)["backlog"] == 20)
    before = site.nats.monitor("varz")
    until(lambda: site.nats.monitor("varz")["out_msgs"] > before["out_msgs"] + 100)
    assert site.nats.monitor("varz")["out_bytes"] - before["out_bytes"] < 900_000


def test_claims_go_once_they_are_spent(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", TASKS, ack_wait="1s")
    running = owner.submit("hold", {"gate": str(folder / "go")}, cluster=True, rerun=False)
    owner.until_state(running, "running")
    owner.send_many(200, "submit", task="echo", cluster=True, rerun=False, tag="t")
    assert owner.call("wait", tag="t")["succeeded"] == 200
    until(lambda: site.nats.stream("jobmill-claims")["state"]["messages"] == 1)
    (folder / "go").touch()


def test_progress_and_both_ends_of_the_output_come_back(site: Site, folder: Path) -> None:
    site.nats.start()
    owner = site.add("owner", TASKS)
    held = owner.submit("hold", {"note": "half", "gate": str(folder / "go")}, cluster=True)
    until(lambda: owner.call("get", request_id=held).get("progress", {}).get("note") == "half")
    (folder / "go").touch()
    done = site.daemons["owner"].cli("exec", "--cluster", "seq", "1000000")
    assert done.stdout.startswith(b"1\n") and done.stdout.endswith(b"\n1000000\n")
    assert done.returncode == 1 and b"was cut here" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_users_folder_counts_as_on_one_host(site: Site) -> None:
    site.nats.start()
    commands = {"plain": {"argv": ["pwd"]}, "open": {"argv": ["pwd"], "cwd": "caller"}}
    grants = {name: {"allow": {"users": ["nobody"]}} for name in commands}
    site.add("owner", list(commands), {"socket": {"mode": "0666"}, "commands": commands,
                                       "tasks": grants})
    guest = site.daemons["owner"].connect_as("nobody")
    for task, expected in (("plain", "/\n"), ("open", "/usr\n")):
        guest.run(task, cwd="/usr", cluster=True, durable=True)
        assert guest.notification()["params"]["data"] == {"stdout": expected}


def test_what_cannot_hold_in_a_cluster_is_refused_with_the_cause(site: Site) -> None:
    site.nats.start()
    settings = {"tasks": {"echo": {"per_key": {"ordered": True}}}}
    owner = site.add("owner", [*TASKS, "fan"], settings)
    site.daemons["owner"].install("family")
    owner.call("reload")
    with pytest.raises(Refused, match="per_key"):
        owner.submit("echo", cluster=True, key="k")
    with pytest.raises(Refused, match="expires"):
        owner.submit("echo", cluster=True, expires=60)
    record = ended(owner, owner.submit("fan", {"task": "echo"}, cluster=True))
    assert "a cluster job cannot have children" in record["error"]["message"]
    command = {"argv": ["sh", "-c", f"{BUILD}/bin/jobmill job result 5"]}
    assert ended(owner, owner.submit("exec", command, cluster=True))["value"] == 5
    child = {"task": "echo", "args": 7, "options": {"cluster": True}}
    assert ended(owner, owner.submit("fan", child))["value"][0]["value"] == 7
