"""What a task can do, and the shipped tasks."""

import base64
import hashlib
import os
from pathlib import Path

import pytest
from harness import BUILD, Connection, Daemon, Json, until

ALL_BYTES = bytes([*range(1, 256), 0])


def test_a_function_takes_arguments_by_position_or_by_name(daemon: Daemon) -> None:
    daemon.install("count")
    client = daemon.start()
    assert client.run("add", [1, 2])["value"] == client.run("add", {"b": 2, "a": 1})["value"] == 3
    for args, cause in (
        ([1], "list of 2"),
        ({"a": 1}, "missing argument 'b'"),
        ({"a": 1, "b": 2, "c": 3}, "unknown argument 'c'"),
        (["1", 2], "argument 'a'"),
    ):
        outcome = client.run("add", args, retries=3)
        assert cause in outcome["error"]["message"] and outcome["attempts"] == 1


def test_an_integer_inside_a_container_is_never_cut_down(client: Connection) -> None:
    assert client.run("sum", [{"a": [1, 2]}, 10])["value"] == 13
    for number in (1.7, 2**40):
        assert "does not fit" in client.run("sum", [{"a": [1, number]}, 0])["error"]["message"]


@pytest.mark.parametrize("shape, cause", [
    ({"widht": 3}, "unknown member /widht"),
    ({"fit": "contian"}, '"contian" at /fit does not fit'),
    ({"quality": -1}, "-1 at /quality does not fit"),
    ({"width": 2**32 + 1}, "at /width does not fit"),
    ({"width": 1.5}, "at /width does not fit"),
    ({"corner": [1, 2, 2]}, "at /corner does not fit"),
    ({"pages": [1, 2**32 + 2]}, "at /pages/1 does not fit"),
])
def test_a_struct_must_convert_back(client: Connection, shape: Json, cause: str) -> None:
    outcome = client.run("width_of", {"shape": shape}, retries=1)
    assert cause in outcome["error"]["message"] and outcome["attempts"] == 1


def test_defaults_rounding_sets_and_own_conversions_pass(client: Connection) -> None:
    assert client.run("width_of", [{}])["value"] == 100
    shape = {"width": 3.0, "fit": "contain", "scale": 0.1, "pages": [3, 1]}
    assert client.run("width_of", [shape])["value"] == 3
    assert client.run("length_of", [["abc"]])["value"] == 5


def test_no_number_is_quietly_another(daemon: Daemon) -> None:
    for plugin in ("probes", "count"):
        daemon.install(plugin)
    client = daemon.start()
    assert client.run("ratio", [1, 2])["value"] == {"ratio": 0}
    for task, args, cause in (("ratio", [-1, 1], "no NaN"), ("ratio", [1e300, 1], "does not fit"),
                              ("count_to", {"limit": 2**32 + 1}, "'limit': 4294967297 does not")):
        assert cause in client.run(task, args)["error"]["message"]


@pytest.mark.parametrize("how", [["run"], ["try", BUILD / "test-plugins/probes.so"]])
def test_only_a_resolved_path_starts_from_the_callers_folder(
    daemon: Daemon, client: Connection, folder: Path, how: list[str]
) -> None:
    name, stray = f"{folder.name}.png", Path(f"/{folder.name}.png")
    try:
        assert daemon.cli(*how, "write_to_name", f"out={name}", cwd=folder).stdout == b"false\n"
        assert not stray.exists() and not (folder / name).exists()
        assert daemon.cli(*how, "write_to_path", f"out={name}", cwd=folder).stdout == b"true\n"
        assert (folder / name).exists()
        assert b"path is empty" in daemon.cli(*how, "write_to_path", "out=", cwd=folder).stderr
    finally:
        stray.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "how, message",
    [
        ("throw", "it broke"),
        ("constructor", "no object today"),
        ("int", "an exception of type int"),
        ("permanent", "never again"),
    ],
)
def test_an_exception_fails_its_job_alone_and_is_logged(
    daemon: Daemon, client: Connection, how: str, message: str
) -> None:
    runner = client.runner_pid("fail")
    assert client.run("fail", {"how": how}, request_id="bad") == {
        "request_id": "bad",
        "state": "failed",
        "attempts": 1,
        "error": {"kind": "exception", "message": message},
    }
    assert client.run("hold")["value"]["pid"] == runner
    until(lambda: f"fail 'bad': attempt 1 failed: exception: {message}" in daemon.log())


def test_all_byte_values_survive_in_output_and_in_an_error(
    daemon: Daemon, client: Connection
) -> None:
    wrapped = {"$bytes": base64.b64encode(ALL_BYTES).decode()}
    assert client.run("bytes")["value"] == {"bytes": wrapped}
    assert client.notification()["params"]["data"] == wrapped

    client.call("wait", request_id=client.submit("fail", {"how": "bytes"}, request_id="b"))
    message = client.call("get", request_id="b")["error"]["message"]
    assert message == ALL_BYTES.decode(errors="backslashreplace")
    until(lambda: "\\x1b" in daemon.log())
    assert "\x1b" not in daemon.log()


def test_raw_json_is_checked_and_kept_on_one_line(client: Connection) -> None:
    assert client.run("raw", {"text": '{\n"a": 1\n}\n'})["value"] == {"a": 1}
    for args in ({"text": "{broken"}, {"text": '1}}\n{"id":9', "emit": True}):
        assert "invalid JSON" in client.run("raw", args)["error"]["message"]
    assert not client.notifications
    assert (
        client.run("raw", {"text": "1" * 1024, "times": 17 * 1024})["error"]["kind"] == "too_large"
    )


def test_a_task_logs_with_its_name_and_request_id(daemon: Daemon, client: Connection) -> None:
    client.run("hold", {"log": "two\nlines"}, request_id="r")
    until(lambda: "warning: hold 'r': two\\nlines" in daemon.log())


@pytest.mark.parametrize(
    "event, seen", [("input", "signalled"), ("cancel", "signalled"), (None, "quiet")]
)
def test_a_wake_descriptor_shows_what_came_before_it(
    client: Connection, folder: Path, event: str | None, seen: str
) -> None:
    args = {"gate": str(folder / "gate"), "trace": str(folder / "trace")}
    job = client.send("run", task="listen", args=args, request_id="late")
    client.notification()
    if event:
        client.call(event, request_id="late")
    client.run("hold")  # it follows the event through the link
    (folder / "gate").touch()
    client.result(job)
    assert (folder / "trace").read_text().split() == ["late", seen]


def test_failures_are_logged_at_a_limited_rate(daemon: Daemon, client: Connection) -> None:
    for job in client.send_many(5000, "run", task="fail"):
        assert client.result(job)["state"] == "failed"
    until(lambda: client.run("fail") and "left out" in daemon.log())
    assert daemon.log().count("\n") < 1000


def test_sha256_takes_odd_names_and_relative_paths(client: Connection, folder: Path) -> None:
    content = os.urandom(200_000)
    (folder / os.fsdecode(b"odd\xff\n")).write_bytes(content)
    name = {"path": {"$bytes": base64.b64encode(b"odd\xff\n").decode()}}
    assert client.run("sha256", name, cwd=str(folder))["value"] == {
        "sha256": hashlib.sha256(content).hexdigest(),
        "bytes": len(content),
    }
    assert "no cwd" in client.run("sha256", name)["error"]["message"]
    os.mkfifo(folder / "fifo")
    for path, cause in ((folder / "none", "No such file"), (folder / "fifo", "not a regular")):
        assert cause in client.run("sha256", {"path": str(path)})["error"]["message"]


def test_tasks_are_listed_with_description_plugin_and_runner(client: Connection) -> None:
    tasks = {task["name"]: task for task in client.call("tasks")["tasks"]}
    assert tasks["echo"]["description"] == "Returns its arguments"
    assert tasks["hold"]["plugin"] == "probes" and len(tasks["hold"]["build"]) == 16
    assert tasks["hold"]["pid"] == client.run("hold")["value"]["pid"] != tasks["echo"]["pid"]
