"""The systemd units, the SDK's errors, and short rounds of the system checks."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Daemon

SDK = ["-std=c++20", f"-I{ROOT}/plugins/sdk/include"]


@pytest.mark.unsanitized
def test_the_installed_units_are_valid_and_hardened(folder: Path) -> None:
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    units = folder / "lib/systemd"
    services = ("system/jobmill.service", "system/jobmill-web.service")
    for unit in (*services, "system/jobmill.socket", "user/jobmill.service"):
        subprocess.run(
            ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", units / unit],
            check=True,
        )
    for unit in services:
        subprocess.run(
            ["systemd-analyze", "security", "--offline=true", "--threshold=20", units / unit],
            check=True,
        )
    families = "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK\n"
    assert families in (units / "system/jobmill.service").read_text()


@pytest.mark.unsanitized
def test_a_plugin_from_clang_loads_into_a_daemon_from_gcc(daemon: Daemon) -> None:
    subprocess.run(
        [
            shutil.which("clang++-22") or "clang++",
            *SDK,
            "-shared",
            "-fPIC",
            ROOT / "plugins/examples/count.cpp",
            "-o",
            daemon.plugins / "count.so",
        ],
        check=True,
    )
    client = daemon.start()
    assert client.run("add", [1, 2])["value"] == 3
    assert "key 'limit' not found" in client.run("count_to")["error"]["message"]


MISTAKES = """
#include <jobmill/task.hpp>
struct NoBase { bool run(); };
JOBMILL_TASK(NoBase, "a");
struct NoRun : jobmill::Task { void start(); };
JOBMILL_TASK(NoRun, "b");
struct NoWayToMake : jobmill::Task { NoWayToMake(int, int); bool run() override; };
JOBMILL_TASK(NoWayToMake, "c");
int two(int, int);
JOBMILL_FUNCTION(two, "d", "only_one");
int opaque(NoBase);
JOBMILL_FUNCTION(opaque, "e");
"""


@pytest.mark.unsanitized
def test_each_wrong_signature_gets_one_plain_error() -> None:
    compiled = subprocess.run(
        ["g++", *SDK, "-fsyntax-only", "-xc++", "-"], input=MISTAKES, text=True, capture_output=True
    )
    errors = [
        line.partition("error: ")[2] for line in compiled.stderr.splitlines() if "error: " in line
    ]
    expected = [
        "derive publicly",
        "bool run() override",
        "needs a public constructor",
        "a name for each parameter",
        "cannot be read from JSON",
    ]
    assert len(errors) == len(expected), compiled.stderr
    assert all(cause in error for cause, error in zip(expected, errors)), errors


def test_a_few_rounds_of_kill_9() -> None:
    subprocess.run([ROOT / "tests/system/kills.py", "8"], check=True)


@pytest.mark.unsanitized
def test_a_short_soak() -> None:
    subprocess.run([ROOT / "tests/system/soak.py", "480000"], check=True)


def test_the_fuzzers_corpus_passes() -> None:
    fuzzers = sorted(BUILD.glob("fuzz/*"))
    if not fuzzers:
        pytest.skip("the fuzzers are built by the asan preset")
    for fuzzer in fuzzers:
        subprocess.run([fuzzer, "-runs=0", ROOT / "tests/fuzz/corpus" / fuzzer.name], check=True)


@pytest.mark.unsanitized
def test_with_no_apt_the_scripts_name_what_is_missing(folder: Path) -> None:
    (folder / "bin").mkdir()
    for name in ("bash", "dirname", "c++", "cmake", "node", "ninja", "pkg-config"):
        (folder / "bin" / name).symlink_to(str(shutil.which(name)))
    (folder / "boost").mkdir()
    (folder / "boost/version.hpp").write_text("#define BOOST_VERSION 107400\n")
    without_apt = {"PATH": str(folder / "bin")}
    subprocess.run([ROOT / "scripts/install-packages", "build"], env=without_apt, check=True)
    done = subprocess.run([ROOT / "scripts/quickstart"], capture_output=True, text=True,
                          env={**without_apt, "CXXFLAGS": f"-I{folder}"})
    assert (done.returncode, done.stderr.splitlines()[1:]) == (1, ["  Boost 1.81"])


def test_the_tests_pass_under_nohup_and_in_the_background() -> None:
    test = "tests/e2e/test_cli_run.py::test_ctrl_c_cancels"
    script = f'nohup {sys.executable} -m pytest -q {test} & wait $!'
    subprocess.run(["sh", "-c", script], cwd=ROOT, check=True, stdout=subprocess.PIPE)
