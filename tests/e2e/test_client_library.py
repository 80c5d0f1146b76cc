"""The C++ client library, through the programs of tests/client."""

import re
import signal
import subprocess

import pytest
from doc_support import blocks
from harness import BUILD, DEADLINE, ROOT, Connection, Daemon

SCENARIOS = [".".join(names) for source in sorted(ROOT.glob("tests/client/*scenarios.cpp"))
             for names in re.findall(r"TEST\((\w+), (\w+)\)", source.read_text())]


def run_program(daemon: Daemon, name: str, *arguments: str) -> str:
    done = subprocess.run([BUILD / "test-programs" / name, *arguments], env=daemon.environment,
                          capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(daemon: Daemon, client: Connection, scenario: str) -> None:
    daemon.environment["DAEMON_PID"] = str(daemon.pid)
    report = run_program(daemon, "client_scenarios", f"--gtest_filter={scenario}")
    assert "[  PASSED  ] 1 test." in report
    if scenario.endswith("TheDaemonDies"):
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL
    if scenario.endswith("TheDaemonStops"):
        assert daemon.process and daemon.process.wait(DEADLINE) == 0


def test_the_documented_examples_print_what_the_docs_say(daemon: Daemon) -> None:
    daemon.start()
    printed = [run_program(daemon, name) for name in ("client_example", "asio_example")]
    assert printed == blocks("docs/client.md", "text")
