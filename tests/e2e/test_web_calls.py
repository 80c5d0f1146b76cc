"""Calls, streams and limits over HTTP."""

import http.client
import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, Connection, Daemon, until
from web_support import LINES, Web, make_certificate


def call(number, method: str, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def as_lines(calls) -> bytes:
    return "".join(json.dumps(each) + "\n" for each in calls).encode()


NODE_CLIENT = """
const { JSONRPCClient } = require("json-rpc-2.0");
const [url, token] = process.argv.slice(1);
const client = new JSONRPCClient(async (call) => {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(call) });
  client.receive(await response.json());
});
client.request("run", { task: "echo", args: [1, "two"] })
  .then((outcome) => console.log(JSON.stringify(outcome.value)));
"""


def test_curl_and_a_stock_client_run_a_job_over_tls(daemon: Daemon, idle_web: Web) -> None:
    web = idle_web.start(tls=True)
    token = web.token("shop", "client", tasks=["echo"])
    printed = subprocess.check_output([
        "curl", "-sSf", "--noproxy", "*", "--cacert", web.certificate, f"{web.url}/api/run",
        "-H", f"Authorization: Bearer {token}", "-d", '{"task": "echo", "args": "hello"}'])
    assert json.loads(printed)["value"] == "hello"
    printed = subprocess.check_output(
        ["node", "-e", NODE_CLIENT, f"{web.url}/rpc", token], cwd=ROOT / "web/ui",
        env={**daemon.environment, "NODE_EXTRA_CA_CERTS": str(web.certificate)})
    assert printed == b'[1,"two"]\n'


def test_a_hangup_reads_the_certificate_again(daemon: Daemon, idle_web: Web) -> None:
    web = idle_web.start(tls=True)
    renewed, key = make_certificate(daemon.folder, "renewed")
    shutil.copy(renewed, web.certificate)
    web.process.send_signal(signal.SIGHUP)
    until(lambda: "the old certificate stays" in web.log())
    with pytest.raises(ssl.SSLCertVerificationError):
        web.request("/api/stats")
    shutil.copy(key, daemon.folder / "web.key")
    web.process.send_signal(signal.SIGHUP)
    until(lambda: "has been read again" in web.log())
    assert web.request("/api/stats", Host="jobs.example").status == 401


def test_refusals_have_fitting_statuses(web: Web) -> None:
    token = web.token("boss")
    web.call(token, "submit", task="echo", request_id="taken", delay=3600)
    for method, body, status, cause in (
        ("submit", {"task": "ecko"}, 404, "echo"),
        ("get", {"request_id": "none"}, 404, "no job"),
        ("sumbit", {}, 404, "submit"),
        ("submit", {"task": "echo", "retrys": 1}, 400, "retries"),
        ("submit", {"task": "sleep", "request_id": "taken"}, 409, "taken"),
        ("wait", {"request_id": "taken", "timeout": 0}, 504, ""),
        ("submit", b'{"task": "echo"', 400, "not JSON"),
        ("submit", b'{"task": "\xff"}', 400, "UTF-8"),
        ("submit", b"[" * 100_000, 413, "nest"),
        ("submit", b"7", 400, ""),
    ):
        reply = web.request(f"/api/{method}", body, token)
        assert reply.status == status and cause in reply.message, (method, reply)
    assert web.request("/api/stats", token=token, verb="GET").status == 405


@pytest.mark.parametrize("method", ["run", "submit"])
def test_a_body_as_an_editor_saves_it(web: Web, method: str) -> None:
    body = b'\xef\xbb\xbf\r\n{\r\n  "task": "echo",\r\n  "args": "\xc3\xa9"\r\n}\r\n\r\n'
    assert web.request(f"/api/{method}", body, web.token("boss")).status == 200


def test_batches_and_notifications(web: Web, client: Connection) -> None:
    token = web.token("boss")
    replies = web.request("/rpc", [call(1, "run", task="echo", args=1), call(2, "no")], token).json
    by_id = {reply["id"]: reply for reply in replies}
    assert by_id[1]["result"]["value"] == 1 and by_id[2]["error"]["code"] == -32601
    told = {"jsonrpc": "2.0", "method": "submit", "params": {"task": "echo", "tag": "told"}}
    assert web.request("/rpc", told, token).status == 204
    assert len(client.call("list", tag="told")["jobs"]) == 1


def test_output_streams_while_the_job_runs(daemon: Daemon, web: Web) -> None:
    gate = daemon.folder / "gate"
    args = {"say": "hi", "gate": str(gate)}
    stream = web.stream(web.token("boss"), "run", task="hold", args=args)
    assert json.loads(stream.readline())["params"]["data"] == "hi"
    gate.touch()
    assert json.loads(stream.read())["state"] == "succeeded"


def test_lines_of_calls_overlap_and_any_number_fit(daemon: Daemon, web: Web) -> None:
    token, gate = web.token("boss"), daemon.folder / "gate"
    calls = [call("slow", "run", task="hold", args={"gate": str(gate)})]
    calls += [call(number, "run", task="echo", args="x" * 500) for number in range(20_000)]
    stream = web.begin("/rpc", as_lines(calls), token, Content_Type=LINES).getresponse()
    assert {json.loads(stream.readline())["id"] for _ in calls[1:]} == set(range(20_000))
    gate.touch()
    assert json.loads(stream.read())["id"] == "slow"


def test_one_broken_line_stops_them_all(web: Web, client: Connection) -> None:
    body = as_lines([call(1, "submit", task="echo")]) + b"\r\n{oops"
    reply = web.request("/rpc", body, web.token("boss"), Content_Type=LINES)
    assert reply.status == 400 and "line 3" in reply.message
    assert client.call("list")["jobs"] == []


def test_a_client_that_leaves_cancels_its_attached_job(
        daemon: Daemon, web: Web, client: Connection) -> None:
    params = {"task": "hold", "args": {"gate": str(daemon.folder / "never")}}
    connection = web.begin("/api/run", params, web.token("boss"))
    until(lambda: client.call("stats")["running"] == 1)
    connection.close()
    until(lambda: client.call("stats")["running"] == 0)


def test_a_client_that_does_not_read_holds_back_only_its_job(web: Web, client: Connection) -> None:
    token = web.token("boss")
    args = {"count": 4000, "size": 50_000, "stepwise": True}
    stream = web.stream(token, "run", task="stream", args=args)
    for _ in range(300):
        assert web.call(token, "run", task="echo")["state"] == "succeeded"
    assert client.task_stats("stream")["succeeded"] == 0
    assert sum(1 for _ in stream) == 4001


def test_a_full_queue_holds_a_submit_and_not_its_token(web: Web, client: Connection) -> None:
    token = web.token("boss")
    client.call("configure", queue={"capacity": 1})
    client.call("pause", task="echo")
    web.call(token, "submit", task="echo")
    assert web.status(token, "submit", task="echo", admit_timeout=0) == 429
    held = web.begin("/api/submit", {"task": "echo"}, token)
    until(lambda: any(user["waiting_for_room"] for user in client.call("stats")["users"]))
    web.call(token, "submit", task="hold")
    client.call("resume", task="echo")
    assert held.getresponse().status == 200


def test_submits_from_many_connections_each_get_their_own_reply(web: Web) -> None:
    token = web.token("boss")

    def submit(number: int) -> str:
        return web.call(token, "submit", task="echo", request_id=f"job-{number}")["request_id"]

    with ThreadPoolExecutor(32) as threads:
        assert list(threads.map(submit, range(500))) == [f"job-{number}" for number in range(500)]


def test_the_deepest_submit_is_taken_and_a_deeper_one_refused(web: Web) -> None:
    token = web.token("boss")
    for depth, status in ((254, 200), (255, 413)):
        body = b'{"task": "echo", "args": %b}' % (b"[" * depth + b"]" * depth)
        assert web.request("/api/submit", body, token).status == status


def test_open_chunked_requests_count_as_what_they_sent(web: Web) -> None:
    headers = {"Authorization": f"Bearer {web.token('boss')}", "Accept": LINES}
    watches = [web.connect() for _ in range(40)]
    responses = []
    for connection in watches:
        connection.request("POST", "/api/watch", iter([b"{}"]), headers)
        responses.append(connection.getresponse())
    assert {response.status for response in responses} == {200}


def test_it_outlasts_its_daemon(daemon: Daemon, web: Web) -> None:
    token = web.token("boss")
    job = web.call(token, "submit", task="echo", delay=3600)["request_id"]
    waits = as_lines([call(1, "whoami"), call(2, "wait", request_id=job)])
    stream = web.begin("/rpc", waits, token, Content_Type=LINES).getresponse()
    stream.readline()
    daemon.stop(signal.SIGKILL)
    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    assert web.status(token, "submit", task="echo") == 503
    daemon.start()
    assert web.call(token, "get", request_id=job)["state"] == "waiting"


def head(token: str, *lines: str) -> bytes:
    start = ["POST /api/run HTTP/1.1", "Host: localhost", f"Authorization: Bearer {token}"]
    return "\r\n".join([*start, *lines, "", ""]).encode()


def test_sizes_are_bounded(web: Web) -> None:
    token = web.token("boss")
    large = "x" * 15_000_000
    assert web.call(token, "run", task="echo", args=large)["value"] == large
    for request, status in (
        (head(token, "Content-Length: 17000000"), b"413"),
        (head(token, "Padding: " + "x" * 20_000), b"431"),
        (head("", "Content-Length: 1000000"), b"401"),
        (b"\x16\x03\x01 not HTTP\r\n\r\n", b"400"),
    ):
        assert web.raw(request).recv(12).endswith(status)


def test_slow_senders_are_cut_off(web: Web) -> None:
    unfinished = [b"", b"POST /api/run HT", head(web.token("boss"), "Content-Length: 100") + b"{"]
    for connection in [web.raw(start) for start in unfinished]:
        assert connection.recv(1) == b""


def test_idle_connections_cannot_keep_a_caller_out(idle_web: Web) -> None:
    idle_web.wrapper = ["prlimit", "--nofile=100"]
    web = idle_web.start()
    idlers = [web.raw() for _ in range(100)]
    assert web.call(web.token("boss"), "run", task="echo")["state"] == "succeeded"
    assert idlers[0].recv(1, socket.MSG_DONTWAIT) == b""


def test_the_guides_example(daemon: Daemon, web: Web) -> None:
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/http.md").read_text(), re.S)[1]
    printed = subprocess.check_output(["bash", "-ec", script.replace("8484", str(web.port))],
                                      env={**daemon.environment, "no_proxy": "*"})
    assert printed == b'"hello"\n'
