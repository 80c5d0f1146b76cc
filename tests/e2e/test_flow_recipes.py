"""The recipes in which jobs organise work, each through a kill -9."""

import json
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from doc_support import blocks, recipe, shell
from harness import ROOT, Connection, Daemon, Json, until


def kill_and_start(daemon: Daemon) -> Connection:
    daemon.stop(signal.SIGKILL)
    return daemon.start(env=daemon.environment)


def start_example(daemon: Daemon, heading: str, name: str) -> Connection:
    source = (ROOT / f"plugins/examples/{name}.cpp").read_text()
    assert blocks("docs/recipes.md", "cpp", heading) == [source]
    daemon.install(name)
    return daemon.start(recipe(daemon, heading, "yaml")[0])


class Customers(ThreadingHTTPServer):
    """Each path is a customer. `answers` are for their next requests; the rest get 200."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Hook)
        self.answers: dict[str, list[int]] = defaultdict(list)
        self.requests: dict[str, list[tuple[float, Json, int]]] = defaultdict(list)

    def delivered(self, customer: str) -> list[Json]:
        """A delivery that the kill interrupted is made again."""
        events = [event for _, event, code in self.requests[customer] if code == 200]
        return [event for at, event in enumerate(events) if events[at - 1:at] != [event]]


class Hook(BaseHTTPRequestHandler):
    server: Customers

    def do_POST(self) -> None:
        customer = self.path[1:]
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        code = (self.server.answers[customer] or [200]).pop(0)
        self.server.requests[customer].append((time.monotonic(), event, code))
        self.send_response(code)
        if code == 429:
            self.send_header("Retry-After", "3")
        self.end_headers()

    def log_message(self, format: str, *args: Json) -> None:
        pass


@pytest.fixture
def customers() -> Iterator[Customers]:
    with Customers() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_webhooks(daemon: Daemon, customers: Customers) -> None:
    (daemon.folder / "webhook.sh").write_text(recipe(daemon, "Webhooks", "bash")[0])
    client = daemon.start(recipe(daemon, "Webhooks", "yaml")[0], env=daemon.environment)
    address = f"127.0.0.1:{customers.server_port}"
    submit, replay = recipe(daemon, "Webhooks", "sh")

    def send(customer: str, event: Json, **options: Json) -> str:
        args = {"url": f"http://{address}/{customer}", "event": event}
        return client.submit("webhook", args, key=customer, **options)

    customers.answers.update(flaky=[200, 500, 200, 429], acme=[410] + [503] * 100)
    gone = shell(daemon, submit.replace("localhost:8000", address)).strip()
    late = send("acme", "late", expires=2)
    jobs = {name: [send(name, event) for event in range(20)] for name in ("steady", "flaky")}
    assert client.call("get", request_id=jobs["steady"][0])["expires"] == 24 * 3600
    until(lambda: len(client.call("get", request_id=jobs["flaky"][2]).get("errors", [])) > 0)
    client.call("wait", request_id=client.submit("echo"))  # so that failure is on disk
    client = kill_and_start(daemon)
    client.call("wait", task="webhook")

    assert customers.delivered("steady") == customers.delivered("flaky") == list(range(20))
    times = [moment for moment, _, _ in customers.requests["flaky"]]
    told = [code for _, _, code in customers.requests["flaky"]].index(429)
    assert times[told + 1] - times[told] >= 3
    first, last = (client.call("get", request_id=jobs["steady"][at]) for at in (0, -1))
    span = datetime.fromisoformat(last["started_at"]) - datetime.fromisoformat(first["started_at"])
    assert span.total_seconds() >= 1.8
    assert client.call("get", request_id=gone)["error"]["message"] == "HTTP 410"
    assert client.call("get", request_id=late)["error"]["kind"] == "expired"

    customers.answers["acme"].clear()
    shell(daemon, replay)
    client.call("wait", task="webhook")
    assert customers.delivered("acme") == [{"paid": 17}, "late"]


def test_a_csv_import(daemon: Daemon, folder: Path) -> None:
    heading = "Import a CSV file"
    rows = [f"n{at},{at}@example.org" if at % 200 else f"n{at}," for at in range(5000)]
    (folder / "people.csv").write_text("\ufeffname,mail\r\n" + "\r\n".join(rows))
    client = start_example(daemon, heading, "import")
    submit, finish = recipe(daemon, heading, "sh")
    client.call("pause", task="import_row")
    shell(daemon, submit)
    until(lambda: client.call("list", parent="people", limit=1)["jobs"])
    client.call("resume")
    client = kill_and_start(daemon)

    printed = shell(daemon, finish)
    assert printed.count("has no address") == 50
    parent = client.call("get", request_id="people")
    assert parent["value"] == {
        "imported": 4975,
        "faults": [f"line {at + 2} has no address" for at in range(0, 5000, 200)],
    }
    assert [parent["children"][name] for name in ("count", "unfinished", "failed")] == [5000, 0, 25]


def test_a_debounced_reindex(daemon: Daemon, folder: Path) -> None:
    heading = "Reindex after the last edit"
    client = daemon.start(recipe(daemon, heading, "yaml")[0])
    client.call("pause")
    assert len(set(shell(daemon, recipe(daemon, heading, "sh")[0]).split())) == 1
    client = kill_and_start(daemon)
    client.call("resume")
    client.call("wait", task="reindex")
    assert (folder / "indexed").read_text() == "7 3\n"


def test_a_crawl_on_two_threads(daemon: Daemon, folder: Path) -> None:
    folders = [folder / "data"]
    for number in range(1, 5000):
        folders.append(folders[(number - 1) // 4] / str(number))
    for each in folders:
        each.mkdir()
        (each / "file").write_text("abc")
    client = start_example(daemon, "Crawl a tree", "crawl")
    shell(daemon, recipe(daemon, "Crawl a tree", "sh")[0])
    until(lambda: client.call("get", request_id="usage").get("tree", {"count": 0})["count"] > 100)
    client = kill_and_start(daemon)
    assert client.call("wait", request_id="usage")["value"] == 3 * 5000
    tree = client.call("get", request_id="usage")["tree"]
    assert tree["count"] == tree["succeeded"] == 4999
