"""The C++ client library, through the programs of tests/client."""

import re
import signal
import subprocess

import pytest
from harness import BUILD, DEADLINE, ROOT, Connection, Daemon

SCENARIOS = re.findall(r"TEST\(Client, (\w+)\)", (ROOT / "tests/client/scenarios.cpp").read_text())


def run_program(daemon: Daemon, name: str, *arguments: str) -> str:
    done = subprocess.run([BUILD / "test-programs" / name, *arguments], env=daemon.environment,
                          capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(daemon: Daemon, client: Connection, scenario: str) -> None:
    daemon.environment["DAEMON_PID"] = str(daemon.pid)
    report = run_program(daemon, "client_scenarios", f"--gtest_filter=Client.{scenario}")
    assert "[  PASSED  ] 1 test." in report
    if scenario.endswith("TheDaemonDies"):
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL
    if scenario.endswith("TheDaemonStops"):
        assert daemon.process and daemon.process.wait(DEADLINE) == 0


def test_the_documented_example_prints_what_the_docs_say(daemon: Daemon) -> None:
    daemon.start()
    [expected] = re.findall(r"```text\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)
    assert run_program(daemon, "client_example") == expected
