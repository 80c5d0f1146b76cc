"""Processes that are stopped, that cannot die, or that must all die at once."""

from pathlib import Path

import pytest
from harness import Daemon


@pytest.mark.parametrize("of_daemon, of_runner", [(0, 500), (500, 750), (900, 950), (999, 1000)])
def test_the_oom_killer_prefers_a_runner_to_the_daemon(
    daemon: Daemon, of_daemon: int, of_runner: int
) -> None:
    own = Path("/proc/self/oom_score_adj")
    if int(own.read_text()) > of_daemon:
        pytest.skip("lowering the score needs a privilege")
    client = daemon.start(preexec_fn=lambda: own.write_text(str(of_daemon)))
    assert int(Path(f"/proc/{client.runner_pid('echo')}/oom_score_adj").read_text()) == of_runner
