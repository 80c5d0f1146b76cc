"""Parameters of tasks: defaults, structs and bytes, and how `tasks` shows them."""

import base64
import json
import re

import pytest
import python_support
from harness import Connection, Daemon
from test_cli_support import output_of


@pytest.fixture
def client(daemon: Daemon) -> Connection:
    daemon.install("signatures")
    return daemon.start()


def as_bytes(data: bytes) -> dict[str, str]:
    return {"$bytes": base64.b64encode(data).decode()}


def parameters(client: Connection) -> dict:
    return {task["name"]: task.get("parameters") for task in client.call("tasks")["tasks"]}


@pytest.mark.parametrize("task, args, value", [
    ("pack", {"data": "abc"}, {"size": 3, "level": 3, "note": None}),
    ("pack_hard", {"data": "abc"}, {"size": 3, "level": 19, "note": None}),
    ("pack", {"data": as_bytes(b"\xff"), "note": "n"}, {"size": 1, "level": 3, "note": "n"}),
    ("pack", {"data": "", "level": 0, "note": None}, {"size": 0, "level": 0, "note": None}),
    ("pack", ["ab"], {"size": 2, "level": 3, "note": None}),
    ("pack", ["ab", 7], {"size": 2, "level": 7, "note": None}),
    ("crop", {"name": "a"}, {"width": 64, "name": "a", "mask": as_bytes(b"")}),
    ("crop", {"width": 1, "mask": "m"}, {"width": 1, "name": "", "mask": as_bytes(b"m")}),
    ("crop", [{"width": 2}], {"width": 2, "name": "", "mask": as_bytes(b"")}),
    ("first_point", {"points": [4]}, 4),
    ("where", {}, "-"),
    ("where", {"path": "a"}, "/srv/a"),
])
def test_arguments_that_fit(client: Connection, task: str, args: object, value: object) -> None:
    assert client.run(task, args, cwd="/srv").get("value") == value


@pytest.mark.parametrize("task, args, complaint", [
    ("pack", {"level": 1}, "missing argument 'data'"),
    ("pack", [], "a list of 1 to 3, or an object"),
    ("pack", {"data": "", "levle": 1}, "unknown argument 'levle'"),
    ("pack", {"data": "", "level": None}, "argument 'level'"),
    ("pack", {"data": "", "level": "3"}, "; on the command line, write level:=3"),
    ("crop", {"width": "12", "name": "5"}, "; on the command line, write width:=12"),
    ("crop", {"widht": 1}, "unknown member /widht"),
    ("crop", {"width": 1.5}, "1.5 at /width does not fit"),
    ("twice", {"number": 1}, "a list of 1"),
    ("sleep", {"ms": "5"}, "write ms:=5"),
])
def test_arguments_that_do_not(client: Connection, task: str, args: object, complaint: str) -> None:
    outcome = client.run(task, args, retries=2)
    assert outcome["attempts"] == 1 and complaint in outcome["error"]["message"]
    assert not re.search("name:=|json.exception", outcome["error"]["message"])


def test_bytes_take_the_same_room_whatever_they_hold(daemon: Daemon, client: Connection) -> None:
    assert client.run("zeros", [2])["value"] == as_bytes(b"\0\0")
    assert daemon.cli("run", "zeros", "count:=11000000", "--raw").stdout == bytes(11_000_000)


def test_tasks_lists_the_parameters(daemon: Daemon, client: Connection) -> None:
    listed = parameters(client)
    assert listed["pack"] == [
        {"name": "data", "type": "bytes", "required": True},
        {"name": "level", "type": "integer", "required": False, "default": 3},
        {"name": "note", "type": "string", "required": False}]
    assert listed["crop"] == [
        {"name": "mask", "type": "bytes", "required": False, "default": as_bytes(b"")},
        {"name": "name", "type": "string", "required": False, "default": ""},
        {"name": "width", "type": "integer", "required": False, "default": 64}]
    assert listed["area"] == [{"name": name, "type": "number", "required": True} for name in "xy"]
    assert listed["sha256"] == [{"name": "path", "type": "path", "required": True}]
    assert listed["twice"] is None and listed["echo"] is None

    assert " data@=FILE [level:=3] [note=STRING]" in output_of(daemon, "tasks")
    assert output_of(daemon, "tasks", "pack", "--parameters") == "data@=\nlevel:=\nnote="
    assert json.loads(output_of(daemon, "tasks", "pack", "--json"))["name"] == "pack"
    assert b"did you mean 'pack'" in daemon.cli("tasks", "pakc").stderr


def test_a_command_has_those_of_its_placeholders(daemon: Daemon) -> None:
    client = daemon.start({"commands": {
        "named": {"argv": ["echo", "{a}-{image.width}", "{a}", "{after.0.value}", "{{not}}"]},
        "listed": {"argv": ["echo", "{0}"]},
        "reading": {"argv": ["cat"], "stdin": "args"}}})
    listed = parameters(client)
    assert listed["named"] == [{"name": "a", "required": True, "type": "string"},
                               {"name": "image", "required": True}]
    assert listed["listed"] is None and listed["reading"] is None


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_a_python_task_has_those_of_its_signature(daemon: Daemon, future: str) -> None:
    (daemon.plugins / "typed.py").write_text(f"""{future}
from typing import Optional
from jobmill import task

@task
def named(a: int, b: Optional[list[str]] = None, *, c="x", d: float = float("inf"), e=object()):
    pass

@task
def loose(*anything):
    pass
""")
    client = python_support.start(daemon)
    assert parameters(client)["loose"] is None
    assert parameters(client)["named"] == [
        {"name": "a", "required": True, "type": "integer"},
        {"name": "b", "required": False, "type": "array", "default": None},
        {"name": "c", "required": False, "type": "string", "default": "x"},
        {"name": "d", "required": False, "type": "number"},
        {"name": "e", "required": False}]
    assert client.run("named", {"a": "3"})["error"]["message"].endswith("write a:=3")
