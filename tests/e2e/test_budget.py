"""All pools share one budget of cores, memory, processes and descriptors."""

import fcntl
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from harness import BUILD, Connection, Daemon, Json, until
from test_cli_support import output_of

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

MIB = 2**20
CORES = 2
WITH_SPARES = CORES + 2
ENDLESS = {"argv": ["sh", "-c", "while :; do :; done"]}


def start(daemon: Daemon, resources: Json = None, **settings: Json) -> Connection:
    daemon.install("habit")
    daemon.install("other_habit")
    return daemon.start({"resources": {"cpus": CORES, **(resources or {})}, **settings})


def values_of(client: Connection, jobs: range) -> list[Json]:
    results = [client.result(job) for job in jobs]
    assert [result for result in results if result["state"] != "succeeded"] == []
    return [result["value"] for result in results]


def usual_crowd(values: list[Json]) -> float:
    """How many jobs ran as each one started, itself included."""
    return statistics.median(
        sum(other["start"] <= job["start"] < other["end"] for other in values) for job in values
    )


def why(client: Connection, plugin: str) -> str:
    pools = client.call("stats")["pools"]
    return str(next(pool["why"] for pool in pools if pool["plugin"] == plugin))


def until_held(client: Connection, task: str, cause: str) -> Json:
    def held() -> Json:
        stats = client.task_stats(task)
        return stats["held_by"] == cause and stats

    return until(held)


def test_work_in_a_helper_thread_counts_as_computing(daemon: Daemon) -> None:
    client = start(daemon)
    jobs = client.send_many(80, "run", task="habit", args={"helper_ms": 20})
    assert usual_crowd(values_of(client, jobs)) <= WITH_SPARES


def test_computing_plugins_share_the_cores(daemon: Daemon) -> None:
    client = start(daemon)
    first = client.send_many(30, "run", task="habit", args={"compute_ms": 20})
    second = client.send_many(30, "run", task="other_habit", args={"compute_ms": 20})
    assert usual_crowd(values_of(client, first) + values_of(client, second)) <= CORES + 1


def test_the_higher_priority_takes_the_next_core_whichever_plugin_has_it(daemon: Daemon) -> None:
    client = start(daemon, {"cpus": 1})
    work = {"compute_ms": 30}
    for task in ("habit", "other_habit"):
        client.run(task, work)  # a task that is new may pass
    client.call("pause")
    low = client.send_many(20, "run", task="habit", args=work)
    high = client.send_many(20, "run", task="other_habit", args=work, priority=5)
    client.call("resume")
    last_high = max(value["start"] for value in values_of(client, high))
    assert sum(value["start"] < last_high for value in values_of(client, low)) <= 5


@pytest.mark.parametrize("options", [{"priority": 100}, {"needs": {"cpus": 0.1}}, {}])
def test_a_short_command_passes_long_ones_that_fill_the_cores(
    daemon: Daemon, options: Json
) -> None:
    client = start(daemon)
    daemon.connect().send_many(10, "run", task="exec", args=ENDLESS)
    until(lambda: client.task_stats("exec")["running"] >= CORES)
    assert client.run("exec", {"argv": ["true"]}, **options)["state"] == "succeeded"
    assert client.task_stats("exec")["running"] <= WITH_SPARES
    assert "Jobs that run 'sh' wait for a core" in why(client, "exec")


def test_a_command_that_is_slow_to_start_holds_its_core(daemon: Daemon, folder: Path) -> None:
    program = shutil.copy(shutil.which("true"), folder)
    client = start(daemon)
    with open(program, "rb") as leased:
        # An exec waits for the lease to go. Its holder is told by a signal that does nothing.
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        jobs = client.send_many(10, "run", task="exec", args={"argv": [program]})
        observer = daemon.connect()
        until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        # It passes only jobs that the monitor has seen keep their cores.
        assert observer.run("exec", {"argv": ["false"]}, priority=100)["state"] == "failed"
        assert observer.task_stats("exec")["running"] <= WITH_SPARES
    values_of(client, jobs)


@needs_root
@pytest.mark.unsanitized
@pytest.mark.parametrize("backlog", [ENDLESS, {"argv": ["sleep", "600"]}])
def test_another_users_command_starts_beside_a_backlog(daemon: Daemon, backlog: Json) -> None:
    client = start(daemon, socket={"mode": "0666"}, commands={"quick": {"argv": ["true"]}},
                   tasks={"quick": {"allow": {"users": ["nobody"]}}})
    daemon.connect().send_many(700, "run", task="exec", args=backlog)
    filled = CORES if backlog is ENDLESS else 500
    until(lambda: client.task_stats("exec")["running"] >= filled)
    other = daemon.connect_as("nobody")
    assert other.run("quick")["state"] == "succeeded"
    assert client.run("exec", {"argv": ["true"]}, priority=100)["state"] == "succeeded"
    # The higher priority has had the backlog recalled from the pool for a moment.
    until(lambda: why(other, "exec").startswith("Other users' jobs wait"))


@pytest.mark.unsanitized  # the monitor would look too seldom for its estimate
def test_time_lost_to_our_own_crowd_extends_a_timeout(daemon: Daemon) -> None:
    # Time lost to other programs is not excused, so they must get little of that core.
    core = str(min(os.sched_getaffinity(0)))
    daemon.wrapper = ["nice", "-n", "-15", "taskset", "--cpu-list", core]
    client = start(daemon, {"cpus": 1})
    # All start while they sleep, and then need twice their timeout to compute on one core.
    work = {"sleep_ms": 300, "compute_ms": 80}
    jobs = client.send_many(50, "run", task="habit", args=work, timeout=2)
    values_of(client, jobs)

    # The same for a script, whose earlier programs take their counts of waits with them. It is no
    # test of its own, since another daemon's crowd on that core would not be excused.
    step = "perl -e '1 while (times)[0] + (times)[1] < 0.02'"
    script = "; ".join(["sleep 1", *[step] * 5])
    jobs = client.send_many(40, "run", task="exec", args={"argv": ["sh", "-c", script]}, timeout=3)
    values_of(client, jobs)


def nice_values_in(runner: int) -> set[int]:
    values = set()
    for thread in os.listdir(f"/proc/{runner}/task"):
        with suppress(ProcessLookupError):
            values.add(os.getpriority(os.PRIO_PROCESS, int(thread)))
    return values


def may_regain_priority() -> bool:
    return not subprocess.run(["nice", "nice", "-n", "-1", "true"], capture_output=True).stderr


@pytest.mark.skipif(not may_regain_priority(), reason="a thread could not get its priority back")
def test_a_crowd_is_nicer_only_while_it_computes(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, {"cpus": 1})
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    work = {"sleep_ms": 500, "compute_ms": 60, "gate": str(folder / "go")}
    jobs = client.send_many(40, "run", task="habit", args=work)
    runner = client.runner_pid("habit")
    until(lambda: max(nice_values_in(runner)) > usual)
    until(lambda: nice_values_in(runner) == {usual})
    (folder / "go").touch()
    assert max(job["nice"] for job in values_of(client, jobs)) > usual


def test_a_crowd_stays_as_it_is_if_it_could_not_get_its_priority_back(daemon: Daemon) -> None:
    daemon.wrapper = ["prlimit", "--nice=0"]
    if os.geteuid() == 0:
        daemon.wrapper += ["setpriv", "--inh-caps=-sys_nice", "--bounding-set=-sys_nice"]
    client = start(daemon, {"cpus": 1})
    jobs = client.send_many(40, "run", task="habit", args={"sleep_ms": 500, "compute_ms": 40})
    assert {job["nice"] for job in values_of(client, jobs)} == {os.getpriority(os.PRIO_PROCESS, 0)}


def test_a_job_that_is_slow_by_itself_still_times_out_in_a_crowd(daemon: Daemon) -> None:
    client = start(daemon)
    daemon.connect().send_many(10, "run", task="exec", args=ENDLESS)
    result = client.run("exec", {"argv": ["sleep", "600"]}, timeout=0.2, priority=1)
    assert result["error"]["kind"] == "timeout"


@pytest.mark.unsanitized
@pytest.mark.parametrize("task", ["habit", "exec"])
def test_as_many_start_as_fit_in_memory(daemon: Daemon, folder: Path, task: str) -> None:
    each = 50 * MIB
    client = start(daemon, {"memory": 12 * each})
    gate = folder / "go"
    args: Json = {"hold_bytes": each, "gate": str(gate)}
    if task == "exec":
        wait = f"while not os.path.exists('{gate}'): time.sleep(0.05)"
        args = {"argv": [sys.executable, "-Sc", f"import os, time\nheld = b'x' * {each}\n{wait}"]}
    jobs = client.send_many(30, "run", task=task, args=args)
    until(lambda: client.task_stats(task)["running"] >= 7)
    stats = until_held(client, task, "memory")
    assert stats["running"] <= 12
    assert stats["uses"]["memory"] >= 0.8 * each
    plugin = next(listed["plugin"] for listed in client.call("tasks")["tasks"]
                  if listed["name"] == task)
    assert re.search(r"Each has been seen to use .*\dMiB", why(client, plugin))
    assert client.run("echo")["state"] == "succeeded"
    gate.touch()
    values_of(client, jobs)


@pytest.mark.unsanitized
def test_needs_may_add_up_to_all_the_memory(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, {"memory": "600MiB"})
    args = {"gate": str(folder / "never")}
    client.send_many(5, "run", task="habit", args=args, needs={"memory": 200 * MIB})
    until(lambda: client.task_stats("habit")["running"] == 3)


@pytest.mark.unsanitized
def test_a_job_that_needs_all_the_memory_waits_for_those_that_hold_some(
    daemon: Daemon, folder: Path
) -> None:
    client = start(daemon, {"memory": "400MiB"})
    holder = client.send("run", task="habit",
                         args={"hold_bytes": 250 * MIB, "gate": str(folder / "go")})
    until(lambda: (client.task_stats("habit")["uses"] or {}).get("memory", 0) >= 100 * MIB)
    large = client.send("run", task="other_habit", needs={"memory": 400 * MIB})
    until_held(client, "other_habit", "memory")
    (folder / "go").touch()
    assert client.result(large)["value"]["start"] > client.result(holder)["value"]["end"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [{}, {"needs": {"memory": MIB}}])
def test_small_jobs_are_not_judged_for_long_by_large_ones_before_them(
    daemon: Daemon, folder: Path, options: Json
) -> None:
    client = start(daemon, {"memory": "400MiB"})
    client.run("habit", {"hold_bytes": 250 * MIB, "sleep_ms": 200})
    client.send_many(30, "run", task="habit", args={"gate": str(folder / "never")}, **options)
    until(lambda: client.task_stats("habit")["running"] == 30)


def test_jobs_that_queue_for_a_lock_are_kept_few(daemon: Daemon) -> None:
    client = start(daemon)
    daemon.connect().send_many(20_000, "run", task="habit", args={"locked_ms": 1})
    until_held(client, "habit", "throughput")
    until(lambda: "more at once finished no more" in why(client, "habit"))


@needs_root
@pytest.mark.unsanitized
def test_commands_wait_under_a_limit_on_processes(daemon: Daemon, folder: Path) -> None:
    user = 60_000 + os.getpid() % 4000  # the limit counts all processes of the user
    daemon.build = folder / "build"
    for part in ("bin", "plugins"):
        shutil.copytree(BUILD / part, daemon.build / part)
    os.chown(folder, user, user)
    daemon.wrapper = ["prlimit", "--nproc=100", "setpriv", f"--reuid={user}", f"--regid={user}",
                      "--clear-groups"]
    client = daemon.start({}, cwd=folder)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiter = [sys.executable, "-Sc", "import fcntl; fcntl.flock(open('lock'), fcntl.LOCK_SH)"]
        jobs = client.send_many(200, "run", task="exec", args={"argv": waiter}, cwd=str(folder))
        until_held(client, "exec", "processes")
    values_of(client, jobs)


def test_commands_wait_under_a_limit_on_open_files(daemon: Daemon) -> None:
    daemon.wrapper = ["prlimit", "--nofile=200"]
    client = daemon.start({})
    values_of(client, client.send_many(200, "run", task="exec", args={"argv": ["sleep", "0.3"]}))


def test_a_pool_that_is_stuck_at_its_ceiling_says_so(daemon: Daemon, folder: Path) -> None:
    client = start(daemon, pool={"max_threads": 2})
    jobs = client.send_many(3, "run", task="habit", args={"gate": str(folder / "go")})
    until(lambda: "they are deadlocked" in daemon.log())
    assert "habit: Stuck for" in output_of(daemon, "top")
    (folder / "go").touch()
    values_of(client, jobs)
    until(lambda: why(client, "habit").startswith("It is idle"))


def test_a_job_learns_which_items_it_was_given(daemon: Daemon) -> None:
    client = start(daemon, {"gpu": [3, 5]})
    assert client.run("habit", needs={"gpu": 2})["value"]["gpu"] == "3,5"
    assert client.run("habit")["value"]["gpu"] == ""
    show = ["printenv", "JOBMILL_RESOURCE_GPU"]
    assert output_of(daemon, "exec", "--need", "gpu=2", "--", *show) == "3,5"
    inherited = {**daemon.environment, "JOBMILL_RESOURCE_GPU": "9"}
    assert daemon.cli("exec", "--", *show, env=inherited).stdout == b""
