"""The pool finds threads, processes and the loop's width by itself."""

import pytest
from harness import alive, until
from python_support import Gate, pool_of, start_with_chores

TWO_CORES = {"resources": {"cpus": 2}}


def values_of(client, calls):
    return [client.result(call)["value"] for call in calls]


@pytest.mark.parametrize("task, jobs", [("gated", 300), ("gated_in_futex", 100),
                                        ("gated_later", 1500)])
def test_jobs_that_wait_all_start_in_few_processes(daemon, task, jobs):
    client = start_with_chores(daemon, TWO_CORES)
    gate = Gate(daemon.folder)
    calls = client.send_many(jobs, "run", task=task, args=gate.args)
    gate.until_arrived(jobs)
    gate.open()
    assert len(set(values_of(client, calls))) <= 2


def test_jobs_that_compute_get_a_process_for_each_core_and_no_more(daemon):
    client = start_with_chores(daemon, TWO_CORES)
    gate = Gate(daemon.folder)
    calls = client.send_many(8, "run", task="compute_until", args=gate.args)
    until(lambda: len({path.read_text() for path in gate.arrivals()} - {""}) == 2)
    assert client.run("add", [1, 2])["value"] == 3
    until(lambda: "wait for a core" in pool_of(client)["why"])
    assert len(gate.arrivals()) < len(calls)
    gate.open()
    assert len(set(values_of(client, calls))) == 2


def test_python_shares_the_cores_with_other_plugins(daemon):
    client = start_with_chores(daemon, TWO_CORES)
    script = f"until [ -e {daemon.folder}/gate ]; do :; done"
    busy = client.send_many(20, "run", task="exec", args={"argv": ["sh", "-c", script]})
    until(lambda: client.task_stats("exec")["running"] >= 2)
    gate = Gate(daemon.folder)
    calls = client.send_many(20, "run", task="compute_until", args=gate.args)
    until(lambda: "wait for a core" in pool_of(client)["why"])
    assert len(gate.arrivals()) < len(calls)
    gate.open()
    values_of(client, [*busy, *calls])


def test_a_task_that_is_not_safe_on_threads_has_a_process_to_itself(daemon):
    client = start_with_chores(daemon, TWO_CORES)
    gate = Gate(daemon.folder)
    calls = client.send_many(5, "run", task="gated_alone", args=gate.args)
    gate.until_arrived(5)
    beside = client.run("where")["value"]["pid"]
    gate.open()
    pids, on_main_thread = zip(*values_of(client, calls))
    assert len({*pids, beside}) == 6 and all(on_main_thread)


@pytest.mark.parametrize("task", ["gated", "gated_later"])
@pytest.mark.parametrize("rule", ["blocked", "busy"])
def test_max_threads_bounds_the_jobs_at_once(daemon, task, rule):
    client = start_with_chores(daemon, {"pool": {"max_threads": 7, "grow_when": rule}})
    gate = Gate(daemon.folder)
    calls = client.send_many(20, "run", task=task, args=gate.args)
    gate.until_arrived(7)
    until(lambda: client.task_stats(task)["held_by"] == "max_threads")
    assert len(gate.arrivals()) == 7
    gate.open()
    values_of(client, calls)


def test_idle_threads_and_processes_leave(daemon):
    client = start_with_chores(daemon, {"pool": {"idle_timeout": "50ms"}})
    gate = Gate(daemon.folder)
    calls = [*client.send_many(3, "run", task="gated_alone", args=gate.args),
             *client.send_many(20, "run", task="gated", args=gate.args)]
    gate.until_arrived(23)
    pids = {int(until(path.read_text)) for path in gate.arrivals()}
    gate.open()
    values_of(client, calls)
    until(lambda: sum(map(alive, pids)) <= 1 and pool_of(client)["threads"] == 2)
    assert client.run("gated_alone", gate.args)["value"][1] and client.run("add", [1, 2])["value"]


def test_a_pause_holds_what_has_not_started(daemon):
    client = start_with_chores(daemon, {"pool": {"max_threads": 2}})
    gate = Gate(daemon.folder)
    jobs = [client.submit("gated", gate.args) for _ in range(10)]
    gate.until_arrived(2)
    client.call("pause")
    gate.open()
    until(lambda: client.call("stats")["succeeded"] == 2)
    assert client.call("cancel", request_id=jobs.pop())["attempts"] == 0
    client.call("resume")
    assert client.call("wait", task="gated")["succeeded"] == 9
