"""JSON-RPC on the socket, and bad input."""

import glob
import json
import os
import random
import socket
import string
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, Connection, Daemon, Json, Refused, until

MIB = 1 << 20


def call(method: str, params: Json, **members: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params, **members}


def echo_line(args: bytes) -> bytes:
    return b'{"jsonrpc":"2.0","id":0,"method":"run","params":{"task":"echo","args":%s}}' % args


def test_a_job_streams_its_output_and_then_its_outcome(daemon: Daemon) -> None:
    daemon.install("count")
    client = daemon.start()
    job = client.send("run", task="count_to", args={"limit": 2}, request_id="a")
    for seq in (1, 2):
        assert client.receive() == call(
            "output", {"id": job, "request_id": "a", "attempt": 1, "seq": seq, "data": seq})
    assert client.receive() == {"jsonrpc": "2.0", "id": job, "result": {
        "request_id": "a", "state": "succeeded", "attempts": 1, "value": {"counted": 2}}}


def test_progress_is_notified_and_kept_in_the_record(client: Connection, folder: Path) -> None:
    job = client.send("run", task="hold", request_id="p",
                      args={"note": "half", "gate": str(folder / "go")})
    assert client.notification() == call(
        "progress", {"id": job, "request_id": "p", "attempt": 1, "fraction": 0.5, "note": "half"})
    record = client.call("get", request_id="p")
    assert (record["state"], record["progress"]) == ("running", {"fraction": 0.5, "note": "half"})
    (folder / "go").touch()
    assert client.result(job)["state"] == "succeeded"


BAD_LINES = [
    (b"{nope", -32700, "invalid JSON"),
    (b'{"a":"\xff"}', -32700, "UTF-8"),
    (b'{"a":"\x01"}', -32700, "control character"),
    (echo_line(b"01"), -32700, "number"),
    (echo_line(b'"\\ud800"'), -32700, "escape"),
    (echo_line(b"{}") + b" x", -32700, "invalid JSON"),
    (b"[]", -32600, "at least one"),
    (b"7", -32600, "object"),
    (b'{"id":1,"method":"stats"}', -32600, "jsonrpc"),
    (b'{"jsonrpc":"2.0","method":1}', -32600, "method"),
    (b'{"jsonrpc":"2.0","id":{},"method":"stats"}', -32600, "id"),
    (b'{"jsonrpc":"2.0","id":1,"method":"stats","parms":{}}', -32600, "did you mean 'params'"),
    (b'{"jsonrpc":"2.0","id":1,"method":"stat"}', -32601, "did you mean 'stats'"),
    (b'{"jsonrpc":"2.0","id":1,"method":"run","params":["echo"]}', -32602, "named"),
    (echo_line(b"[" * 255 + b"]" * 255), -32000, "256"),
    (echo_line(b"[" * 99999 + b"]" * 99999), -32000, "256"),
    (echo_line(b'"' + b"x" * 40 * MIB + b'"'), -32000, "16MiB"),
]


def test_a_bad_line_gets_its_cause_and_touches_nothing_else(
        daemon: Daemon, client: Connection, folder: Path) -> None:
    held = client.send("run", task="hold", args={"gate": str(folder / "go")})
    for line, code, cause in BAD_LINES:
        error = client.exchange(line)["error"]
        assert error["code"] == code and cause in error["message"], line[:80]
    (folder / "go").touch()
    assert client.result(held)["state"] == "succeeded"


BAD_PARAMETERS: list[tuple[str, Json, str]] = [
    ("run", {}, "'task' is missing"),
    ("run", {"task": 5}, "'task' must be a string"),
    ("run", {"task": "echo", "priorty": 1}, "did you mean 'priority'"),
    ("run", {"task": "echo", "priority": 1.5}, "integer"),
    ("run", {"task": "echo", "timeout": -1}, "seconds"),
    ("run", {"task": "echo", "timeout": "5"}, "seconds"),
    ("run", {"task": "echo", "request_id": "x" * 256}, "255"),
    ("run", {"task": "echo", "cwd": "here"}, "absolute"),
    ("run", {"task": "echo", "at": "tomorrow"}, "RFC 3339"),
    ("run", {"task": "echo", "backoff": {"first": 1}}, "unknown parameter"),
    ("run", {"task": "echo", "unique_key": "k"}, "durable"),
    ("submit", {"task": "echo", "cluster": True}, "cluster section"),
    ("submit", {"task": "echo", "on_failure": {"task": "echo", "args": 1}}, "object"),
    ("get", {}, "'request_id' is missing"),
    ("list", {"state": "done"}, "one of"),
    ("list", {"cursor": "x"}, "cursor"),
    ("cancel", {}, "filter"),
    ("retry", {"dry_run": True}, "filter"),
    ("stats", {"verbose": True}, "unknown parameter"),
    ("configure", {"pool": {"max_thread": 1}}, "did you mean 'max_threads'"),
]


def test_bad_parameters_are_named(client: Connection) -> None:
    for method, params, cause in BAD_PARAMETERS:
        with pytest.raises(Refused, match=cause) as refusal:
            client.call(method, **params)
        assert refusal.value.code == -32602


def test_a_mistyped_task_gets_a_suggestion_beside_the_request_id(client: Connection) -> None:
    with pytest.raises(Refused, match="did you mean 'sha256'") as refusal:
        client.run("sha265", request_id="mine")
    assert refusal.value.data == {"reason": "unknown_task", "request_id": "mine"}


@pytest.mark.parametrize("method", ["get", "wait", "cancel", "retry", "logs"])
def test_a_made_up_or_ended_id_is_unknown(client: Connection, method: str) -> None:
    for request_id in ("made-up", client.run("echo")["request_id"]):
        with pytest.raises(Refused) as refusal:
            client.call(method, request_id=request_id)
        assert refusal.value.reason == "unknown_job"


def test_lines_at_the_limits_are_served(client: Connection) -> None:
    deep = b"[" * 254 + b"]" * 254
    assert client.exchange(echo_line(deep))["result"]["value"] == json.loads(deep)
    text = "x" * (16 * MIB - len(echo_line(b'""')))
    assert client.exchange(echo_line(json.dumps(text).encode()))["result"]["value"] == text


def test_large_jobs_of_mixed_sizes_get_their_own_bytes_back(client: Connection) -> None:
    sizes = random.Random(1).choices([100, MIB // 4 - 30, MIB // 4, MIB // 3, MIB, 2 * MIB], k=24)
    texts = [letter * size for letter, size in zip(string.ascii_letters, sizes)]
    for start in range(0, len(texts), 4):
        calls = {client.send("run", task="echo", args=text): text for text in texts[start:][:4]}
        assert all(client.result(call)["value"] == text for call, text in calls.items())


def test_arguments_come_back_as_the_text_they_were(client: Connection) -> None:
    for args in (b"123456789012345678901234567890", b"[1e999,-0.0,1.10]", b"null",
                 b'{"a" : [ ] , "a":"\\u00e9\\"}"}'):
        client.socket.sendall(echo_line(args) + b"\n")
        assert client.lines.readline().endswith(b'"value":' + args + b"}}\n")


def json_suite() -> list[Path]:
    """The y_*.json files of Nicolas Seriot's JSONTestSuite, as named or near the checkout."""
    if named := os.environ.get("JOBMILL_JSON_SUITE"):
        files = sorted(Path(named).glob("y_*.json"))
        assert files, f"JOBMILL_JSON_SUITE: {named} has no y_*.json"
        return files
    nearby = glob.glob(f"{glob.escape(str(ROOT.parent))}/*/*/y_array_empty.json")
    return sorted(Path(nearby[0]).parent.glob("y_*.json")) if nearby else []


def test_every_valid_document_comes_back(client: Connection) -> None:
    files = json_suite()
    if not files:
        pytest.skip("JSONTestSuite is neither beside the checkout nor in JOBMILL_JSON_SUITE")
    for file in files:
        text = file.read_bytes()
        reply = client.exchange(echo_line(text.replace(b"\n", b" ")))
        assert reply["result"]["value"] == json.loads(text), file.name


def test_ids_come_back_as_sent_and_line_ends_do_not_matter(client: Connection) -> None:
    for call_id in (None, "a\"b", 1.5, -7):
        line = json.dumps(call("run", {"task": "echo"}, id=call_id)).encode()
        assert client.exchange(b"\r\n\xef\xbb\xbf " + line + b" \r")["id"] == call_id


def test_a_batch_is_answered_as_one_list_without_its_notifications(client: Connection) -> None:
    batch = [call("run", {"task": "sleep", "args": {"ms": 20}}, id="slow"),
             call("run", {"task": "echo"}), 5, call("submit", {"task": "echo"}, id="stored"),
             call("nothing", {}, id="bad"), call("nothing", {})]
    replies = {reply["id"]: reply for reply in client.exchange(json.dumps(batch).encode())}
    assert replies.keys() == {"slow", None, "stored", "bad"}
    assert replies["slow"]["result"]["state"] == "succeeded"
    assert (replies[None]["error"]["code"], replies["bad"]["error"]["code"]) == (-32600, -32601)
    client.socket.sendall(json.dumps([call("run", {"task": "echo"})]).encode() + b"\n")
    assert client.exchange(echo_line(b"1"))["id"] == 0


def test_a_batch_must_fit_the_result_queue(daemon: Daemon) -> None:
    client = daemon.start({"results": {"capacity": 3}})
    calls = [call("run", {"task": "echo"}, id=number) for number in range(4)]
    assert client.exchange(json.dumps(calls).encode())["error"]["data"]["reason"] == "too_large"
    assert len(client.exchange(json.dumps(calls[:3]).encode())) == 3


def test_a_half_closed_client_gets_its_replies_and_then_the_end(client: Connection) -> None:
    client.socket.sendall(client.line("run", task="sleep", args={"ms": 50}).rstrip())
    client.socket.shutdown(socket.SHUT_WR)
    assert client.receive()["result"]["state"] == "succeeded"
    assert client.lines.read() == b""


def test_a_job_submitted_by_notification_outlives_a_quick_close(
        daemon: Daemon, client: Connection) -> None:
    hasty = daemon.connect()
    hasty.socket.sendall(json.dumps(call("submit", {"task": "echo", "tag": "t"})).encode())
    hasty.close()
    jobs = until(lambda: client.call("list", tag="t", state="succeeded")["jobs"])
    assert len(jobs) == 1


NODE_CLIENT = """
const { JSONRPCClient } = require("json-rpc-2.0");
const socket = require("net").connect(process.env.JOBMILL_SOCKET);
const client = new JSONRPCClient((call) => socket.write(JSON.stringify(call) + "\\n"));
require("readline").createInterface(socket).on("line", (line) => client.receive(JSON.parse(line)));
client.request("run", { task: "echo", args: [1, "two"] })
  .then((outcome) => { console.log(JSON.stringify(outcome.value)); socket.end(); });
"""


def test_a_stock_json_rpc_client_runs_a_job(daemon: Daemon, client: Connection) -> None:
    environment = {**daemon.environment, "NODE_PATH": str(ROOT / "web/ui/node_modules")}
    printed = subprocess.check_output(["node", "-e", NODE_CLIENT], env=environment, cwd=ROOT)
    assert printed == b'[1,"two"]\n'
