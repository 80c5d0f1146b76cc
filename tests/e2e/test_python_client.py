"""The Python clients against a real daemon."""

import asyncio
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from harness import DEADLINE, ROOT, until
from python_support import Gate, start_with_chores

import jobmill

sys.path.append(str(ROOT / "tests/plugins"))
import chores  # noqa: E402


class Blocking:
    """Gives an AsyncClient the other's interface, with a loop for each call."""

    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        member = getattr(self.target, name)
        if not callable(member):
            return member

        def call(*args, **kwargs):
            result = asyncio.run(member(*args, **kwargs))
            return Blocking(result) if isinstance(result, jobmill.AsyncHandle) else result

        return call


@pytest.fixture
def raw(daemon):
    jobmill.set_address(daemon.socket)
    return start_with_chores(daemon)


@pytest.fixture(params=["blocking", "asyncio"])
def make_client(request):
    if request.param == "blocking":
        return jobmill.Client
    return lambda *args, **kwargs: Blocking(jobmill.AsyncClient(*args, **kwargs))


@pytest.fixture
def client(daemon, raw, make_client):
    return make_client(daemon.socket)


def test_a_task_is_called_run_and_submitted(raw):
    add = chores.add
    assert [add(1, 2), add.run(1, b=2), add.run(a=1), add.submit(1, 2).result(5)] == [3, 3, 11, 3]
    assert add.map([(1, 2), {"a": 1}, 5]) == [3, 11, 15]
    record = add.options(key="acme", delay=timedelta(minutes=1)).submit(1, 2).get()
    assert (record["key"], record["delay"], record["args"]) == ("acme", 60, [1, 2])
    assert add.job_options == {}
    with pytest.raises(TypeError, match="'c'"):
        add.submit(1, c=2)

    async def both():
        return await add.arun(1, 2), await (await add.asubmit(3, 4)).result()

    assert asyncio.run(both()) == (3, 7)


def test_options_take_their_natural_types(raw, folder):
    first = chores.add.submit(1, 2)
    callback = chores.add.options(priority=3)
    options = {"after": first, "at": datetime.now() + timedelta(days=1), "cwd": folder, "tag": None}
    record = chores.follow.options(on_failure=callback, on_finish="echo", **options).submit().get()
    assert (record["after"], record["cwd"]) == ([first.request_id], str(folder))
    assert (record["on_failure"]["priority"], record["on_finish"]["task"]) == (3, "echo")


def test_values_failures_and_refusals(client):
    value = {"text": "é\n", "bytes": b"\xff\x00", "large": "x" * (4 << 20), "number": 10**30}
    assert client.run("same", [value]) == value
    with pytest.raises(jobmill.JobFailed, match="(?s)ZeroDivisionError.*a / b") as failure:
        client.run("fail", ["divide"])
    assert pickle.loads(pickle.dumps(failure.value)).kind == "exception"
    for args, options, reason in (("x" * (17 << 20), {}, "too_large"), ([], {"retrys": 1}, None),
                                  ("\udc80", {}, None)):
        with pytest.raises(jobmill.Refused) as refusal:
            client.run("echo", args, **options)
        assert refusal.value.reason == reason
    with pytest.raises(jobmill.Refused, match="did you mean 'add'"):
        client.submit("ad")
    with pytest.raises(TypeError, match="set is not JSON"):
        client.submit("echo", {1})
    assert client.call("stats")["failed"] == 1


def test_output_and_progress_reach_their_listeners(client):
    output, progress = [], []
    client.run("count", [3], on_output=output.append, on_progress=progress.append)
    assert output == [0, 1, 2] and progress[-1]["note"] == "at 2"


def test_a_wait_that_runs_out_leaves_the_job(daemon, client):
    job = client.submit("add", [1, 2], delay=1000)
    with pytest.raises(TimeoutError):
        job.result(timeout=0.01)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        with pytest.raises(jobmill.Timeout):
            job.result(timeout=0.01)
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    job.cancel()
    with pytest.raises(jobmill.JobFailed, match="was cancelled"):
        job.result()


def test_map_keeps_the_order_and_a_failure_ends_its_attached_jobs(daemon, raw, client):
    assert client.map("add", ([n, n] for n in range(20_000))) == list(range(0, 40_000, 2))
    assert client.map("add", []) == []
    with pytest.raises(jobmill.JobFailed, match="TypeError"):
        client.map("sleep_for_later", [[0], ["no number"], [1000], [1000]])
    until(lambda: raw.call("stats")["cancelled"] == 2)


def test_many_threads_and_a_fork_share_a_client(client):
    def check(number):
        return client.run("add", [number, 0]) == number

    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(check, range(1000)))
    children = []
    for _ in range(3):
        children.append(os.fork())
        if children[-1] == 0:
            try:
                for _ in range(50):
                    assert check(os.getpid()) and client.submit("add", [1])
                os._exit(0)
            finally:
                os._exit(2)
    assert all(map(check, range(100)))
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
    assert client.call("wait", task="add")["count"] == 150


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_durable_jobs_are_neither_lost_nor_doubled_by_restarts(daemon, raw, client, how):
    stop = threading.Event()
    handles = []

    def submit():
        while not stop.is_set():
            handles.append(client.submit("add", [1, 2], tag="one"))

    def numbers():
        count = 0
        while not stop.is_set() and count < 100_000:
            count += 1
            yield [count, 0]

    with ThreadPoolExecutor() as threads:
        submitters = [threads.submit(submit) for _ in range(2)]
        mapped = threads.submit(client.map, "add", numbers(), durable=True, tag="map")
        try:
            for _ in range(3):
                enough = len(handles) + 10
                until(lambda: len(handles) > enough)
                daemon.stop(how)
                raw = start_with_chores(daemon)
        finally:
            stop.set()
        values = mapped.result(DEADLINE)
        for each in submitters:
            each.result(DEADLINE)
    assert values == list(range(1, len(values) + 1))
    assert raw.call("wait", tag="map")["count"] == len(values)
    assert raw.call("wait", tag="one")["succeeded"] == len(handles)


def test_a_restart_fails_an_attached_job_and_not_a_wait_or_the_next_call(daemon, raw, client):
    gate = Gate(daemon.folder)
    job = client.submit("gated", gate.args)
    with ThreadPoolExecutor() as threads:
        attached = threads.submit(client.run, "gated", gate.args)
        durable = threads.submit(job.result)
        gate.until_arrived(2)
        client.call("stats")
        daemon.stop(signal.SIGKILL)
        gate.open()
        start_with_chores(daemon)
        assert isinstance(attached.exception(DEADLINE), jobmill.Disconnected)
        assert durable.result(DEADLINE) > 0
    assert client.run("add", [1, 2]) == 3


def test_with_no_daemon_the_error_says_what_to_do(folder, make_client):
    with pytest.raises(ConnectionError, match="nowhere.*start jobmilld"):
        make_client(folder / "nowhere", patience=0.05).submit("echo")


def test_one_loop_carries_many_calls_and_a_cancel_reaches_its_job(daemon, raw):
    gate = Gate(daemon.folder)

    async def scenario():
        async with jobmill.AsyncClient(daemon.socket) as client:
            running = asyncio.ensure_future(client.run("gated", gate.args))
            sums = await asyncio.gather(*(client.run("add", [n, 1]) for n in range(2000)))
            assert (await client.call("stats"))["connections"] == 2
            await asyncio.to_thread(gate.until_arrived)
            running.cancel()
            await asyncio.to_thread(until, lambda: raw.call("stats")["cancelled"])
        return sums

    assert asyncio.run(scenario()) == list(range(1, 2001))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_in_a_command_it_acts_for_the_jobs_owner(daemon):
    program = "import jobmill; jobmill.Client().call('pause')"
    command = {"argv": [sys.executable, "-Bc", program],
               "env": {"PYTHONPATH": str(ROOT / "clients/python")}}
    daemon.start({"socket": {"mode": "0666"}, "commands": {"halt": command},
                  "tasks": {"halt": {"allow": {"users": ["nobody"]}}}})
    assert "Refused" in daemon.connect_as("nobody").run("halt")["error"]["message"]


def test_a_slow_iterator_has_its_first_job_run(daemon, client):
    control = daemon.connect()

    def until_one_has_run():
        while control.task_stats("echo")["succeeded"] == 0:
            yield 1
            time.sleep(0.01)

    assert 1 <= len(client.map("echo", until_one_has_run())) < 512
