"""jobmill.testing, with which an application's tests need no daemon."""

import asyncio
import sys

import pytest
import python_support  # noqa: F401
from harness import ROOT

import jobmill
from jobmill import testing

sys.path.append(str(ROOT / "tests/plugins"))
import chores  # noqa: E402


def test_run_gives_all_that_a_job_did():
    counted = testing.run(chores.count, 2)
    assert (counted.value, counted.output) == ("counted", [0, 1])
    assert counted.progress == [(0, "at 0"), (0.5, "at 1")]
    assert testing.run(chores.count_later, 2).output == [0, 1]
    assert testing.run(chores.identity, (1, b"\xff")).value == [1, b"\xff"]

    parent = testing.run(chores.total, 4)
    assert parent.value == [4, 14]
    assert [child.args for child in parent.children] == [[0], [1], [2], [3]]
    assert testing.run(chores.resume).checkpoint == {"row": 7}


def test_what_would_fail_with_a_daemon_fails():
    failed = testing.run(chores.fail, "divide")
    assert not failed.succeeded and isinstance(failed.exception, ZeroDivisionError)
    assert "not JSON" in testing.run(chores.fail, "set").error["message"]
    with pytest.raises(TypeError):
        testing.run(chores.identity, object())


def test_a_local_daemon_takes_every_clients_calls():
    with testing.LocalDaemon() as daemon:
        first = chores.add.options(key="acme", delay=60).submit(1, 2)
        second = chores.follow.options(after=first).submit()
        jobmill.Client().submit("delegate")
        assert [(job.task, job.state) for job in daemon.jobs] == [
            ("add", "queued"), ("follow", "queued"), ("delegate", "queued")]
        assert daemon.jobs[0].args == [1, 2]
        assert daemon.jobs[0].options == {"key": "acme", "delay": 60}
        assert second.result() == [3]
        daemon.drain()
        assert [job.state for job in daemon.jobs] == ["succeeded"] * 4
        assert asyncio.run(chores.add_later.arun(1, 2))[0] == 3
        assert chores.square.map([1, 2]) == [1, 4]
        with pytest.raises(jobmill.JobFailed, match="PermanentError: no use"):
            chores.fail.run("permanent")


def test_in_a_plain_call_there_is_no_job():
    assert list(chores.count(2)) == [0, 1]
    with pytest.raises(RuntimeError, match="jobmill.testing.run"):
        chores.total(1)
