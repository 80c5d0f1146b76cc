"""What a plugin's author is told of a crash or a bad build, and what debuggers find."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, DEADLINE, Connection, Daemon, until
from test_cli_support import output_of

PROBES = BUILD / "test-plugins/probes.so"


def build_id(plugin: Path) -> str:
    return re.findall(r"Build ID: (\w+)", subprocess.getoutput(f"readelf -n {plugin}"))[0]


def has_room_for_programs(path: str) -> bool:
    volume = os.statvfs(path)
    return not volume.f_flag & os.ST_NOEXEC and volume.f_bavail * volume.f_frsize > 100 << 20


def listing(client: Connection, name: str) -> dict:
    return next(task for task in client.call("tasks")["tasks"] if task["name"] == name)


def mapped_copy(client: Connection, task: str, plugin: str) -> str:
    maps = Path(f"/proc/{client.runner_pid(task)}/maps").read_text()
    return re.findall(rf" (/\S*{plugin}.*)", maps)[0]


@pytest.mark.unsanitized
def test_a_backtrace_names_the_file_and_its_build_id(daemon: Daemon, client: Connection) -> None:
    error = client.run("fail", {"how": "segfault"})["error"]
    *frames, last = error["backtrace"].splitlines()
    assert last == f"probes.so is {daemon.plugins}/probes.so, with build ID {build_id(PROBES)}"
    [offset] = re.findall(r"write_through_null\(\) probes.so\+(\w+)", "\n".join(frames))
    assert "write_through_null" in subprocess.getoutput(f"addr2line -fCe {PROBES} {offset}")
    assert "overflow" not in error["message"]


@pytest.mark.unsanitized
def test_a_stack_overflow_says_so_and_the_size_is_a_setting(daemon: Daemon) -> None:
    daemon.install("signatures")
    client = daemon.start()
    error = client.run("descend", [20_000])["error"]
    assert "a stack overflow, past 8MiB" in error["message"]
    assert re.search(r"descend\(int\) signatures.so\+\w+ \(\d+ times\)", error["backtrace"])

    daemon.configure({"plugins": {"signatures": {"stack_size": "64MiB"}}})
    assert client.call("reload")["replaced"] == ["signatures"]
    assert client.run("descend", [20_000])["value"] == 20_000
    assert "past 64MiB" in client.run("descend", [100_000])["error"]["message"]

    for size in ("1KiB", "2GiB"):
        daemon.configure({"plugins": {"signatures": {"stack_size": size}}})
        assert b"stack_size" in daemon.cli("reload").stderr


@pytest.mark.unsanitized
def test_try_prints_a_backtrace(daemon: Daemon) -> None:
    done = daemon.cli("try", PROBES, "fail", "how=segfault")
    assert done.returncode == -signal.SIGSEGV
    assert b"crashed: Segmentation fault\n    write_through_null() probes.so+0x" in done.stderr
    assert build_id(PROBES).encode() in done.stderr and b"overflow" not in done.stderr
    done = daemon.cli("try", BUILD / "test-plugins/signatures.so", "descend", "levels:=100000000")
    assert b"a stack overflow" in done.stderr


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_attaches_and_finds_the_plugins_symbols(client: Connection) -> None:
    client.send("run", task="hold", args={"gate": "/no/such/gate", "say": "here"})
    client.notification()
    runner = str(client.runner_pid("hold"))
    done = subprocess.run(
        ["gdb", "-nx", "-batch", "-p", runner, "-ex", "thread apply all bt"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=DEADLINE)
    if "ptrace: Operation not permitted" in done.stderr:
        pytest.skip("this user may not attach")
    assert "Hold::run" in done.stdout


def test_the_copy_that_runs_is_a_file_for_as_long_as_it_serves(
        daemon: Daemon, client: Connection, folder: Path) -> None:
    """perf opens a mapping by its path."""
    copy = Path(mapped_copy(client, "hold", "probes.so"))
    if str(copy).startswith("/memfd:") and not has_room_for_programs("/dev/shm"):
        pytest.skip("/dev/shm will not do here")
    assert copy.read_bytes() == PROBES.read_bytes()
    daemon.stop(signal.SIGKILL)
    client = daemon.start()
    until(lambda: not copy.parent.exists())

    copy = Path(mapped_copy(client, "hold", "probes.so"))
    (folder / "other").mkdir()
    with closing(Daemon(folder / "other")) as other:
        other.start()
    client.call("reload")
    assert copy.exists()
    (daemon.plugins / "probes.so").unlink()
    until(lambda: not copy.parent.exists())


@pytest.mark.parametrize("options", ["size=48m", "size=1g,noexec"])
def test_it_has_no_path_where_a_file_will_not_do(daemon: Daemon, options: str) -> None:
    mount = f'mount -t tmpfs -o {options} none /dev/shm && exec "$@"'
    daemon.wrapper = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*daemon.wrapper, "true"]).returncode != 0:
        pytest.skip("mounting needs root")
    client = daemon.start()
    assert client.run("echo", 1)["value"] == 1
    assert mapped_copy(client, "echo", "echo.so").startswith("/memfd:")
    assert not list(Path(f"/proc/{daemon.pid}/root/dev/shm").iterdir())


def test_a_build_that_only_crashes_is_flagged(daemon: Daemon, client: Connection) -> None:
    assert client.run("hold")["state"] == "succeeded"
    for _ in range(3):
        assert "only_crashes" not in listing(client, "fail")
        assert client.run("fail", {"how": "abort"})["error"]["kind"] == "crash"
    assert listing(client, "fail")["only_crashes"] == 3
    assert "only_crashes" not in listing(client, "hold")
    for command in ("tasks", "stats"):
        assert "fail: every job has crashed since probes was loaded" in output_of(daemon, command)
    until(lambda: "has crashed on every job of 'fail' so far" in daemon.log())

    assert client.run("fail")["error"]["kind"] == "exception"
    client.run("fail", {"how": "abort"})
    assert "only_crashes" not in listing(client, "fail")

    with open(daemon.plugins / "probes.so", "ab") as plugin:
        plugin.write(b"another build")
    client.call("reload")
    for _ in range(3):
        client.run("fail", {"how": "abort"})
    assert listing(client, "fail")["only_crashes"] == 3


def test_tasks_says_when_the_file_on_disk_does_not_serve(daemon: Daemon,
                                                         client: Connection) -> None:
    assert "outdated" not in listing(client, "hold")
    for content in (b"not a library", (BUILD / "test-plugins/future.so").read_bytes()):
        (daemon.plugins / "probes.so").write_bytes(content)
        assert client.call("reload")["errors"]
        assert listing(client, "hold")["outdated"] and "outdated" not in listing(client, "echo")
        assert "probes: the file on disk is not the one that serves" in output_of(daemon, "tasks")
    daemon.install("probes")
    client.call("reload")
    assert "outdated" not in listing(client, "hold")


def test_a_rerun_as_a_bystander_is_no_failed_attempt(daemon: Daemon, client: Connection) -> None:
    gate = daemon.folder / "gate"
    job = client.submit("fail", {"gate": str(gate)})
    client.until_state(job, "running")
    client.run("fail", {"how": "abort"})
    until(lambda: client.call("get", request_id=job)["attempts"] == 2)
    assert client.task_stats("fail")["failed_attempts"] == 1
    gate.touch()
    assert client.call("wait", request_id=job)["error"]["reruns"] == 1
    assert client.task_stats("fail")["failed_attempts"] == 2

    daemon.stop()
    daemon.start()
    assert f"job {job} failed (exception)".encode() in daemon.cli("wait", job).stderr
    shown = output_of(daemon, "get", job)
    assert re.search(r"attempt 1 .*interrupted after.*\nattempt 2 .*failed after", shown)
    assert "attempt 1 was interrupted, and the job runs again" in daemon.log()
    assert "failed: interrupted" not in daemon.log()


@pytest.mark.unsanitized
def test_a_new_project_names_a_library_once(daemon: Daemon, folder: Path) -> None:
    output_of(daemon, "new", "sums", cwd=folder)
    project = folder / "sums"
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("# target_link", "target_link").replace(
        "zstd", "sqlite3").replace("RelWithDebInfo", "Debug"))
    with open(project / "sums.cpp", "a") as source:
        source.write("#include <sqlite3.h>\nconst int version = sqlite3_libversion_number();\n")
    subprocess.run("cmake -B build && cmake --build build && ctest --test-dir build "
                   "--no-tests=error", shell=True, cwd=project, check=True, capture_output=True)
    assert "Hello" in output_of(daemon, "try", project / "build/sums.so", "sums", "name=x")
