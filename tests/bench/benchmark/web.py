"""The HTTP API beside nginx, and the dashboard on a large store."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from harness import ROOT, until
from web_support import Web

from .adaptation import CORES
from .servers import LOOPBACK, Jobmill, Server, call, free_port, jobmill, load, scratch
from .session import Sample, Session, duration

SECONDS = 5
STORED_JOBS = 5_000_000
PAGES = ("overview", "jobs", "jobs?state=failed", "jobs?tag=none", "failures", "tasks", "keys")
OPEN_SECONDS = 10

NGINX = """
daemon off; worker_processes {cores}; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; keepalive_requests 100000000; client_body_temp_path body;
  server {{ listen {address} reuseport; return 200 '{{"request_id":"jm-0","state":"queued"}}'; }}
}}
"""


def wrk(url: str, connections: int, size: int, token: str = "none") -> Sample:
    with scratch() as folder:
        (folder / "post.lua").write_text(
            f"wrk.method = 'POST'\nwrk.body = '{call('echo', 'x' * size)}'\n"
            f"wrk.headers['Authorization'] = 'Bearer {token}'\n")
        report = subprocess.check_output(
            ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", folder / "post.lua", url],
            text=True)
    counted = re.search(r"(\d+) requests in ([\d.]+)s", report)
    assert counted and "Non-2xx" not in report and "Socket errors" not in report, report
    return {"jobs": int(counted[1]), "seconds": float(counted[2])}


def ask_nginx(connections: int, size: int) -> Sample:
    port = free_port()
    with scratch() as folder:
        (folder / "conf").write_text(NGINX.format(cores=CORES, address=f"{LOOPBACK}:{port}"))
        with subprocess.Popen(["nginx", "-p", folder, "-c", "conf", "-e", "stderr"]) as nginx:
            try:
                until(Server("nginx", port, nginx.pid).accepts)
                return wrk(f"http://{LOOPBACK}:{port}/", connections, size)
            finally:
                nginx.terminate()


@contextmanager
def web_for(server: Jobmill) -> Iterator[Web]:
    web = Web(server.daemon).start()
    try:
        yield web
    finally:
        web.close()


def ask_jobmill(method: str, connections: int, size: int) -> Sample:
    with jobmill() as server, web_for(server) as web:
        token = web.token("load", "client", tasks=["echo"])
        sample = wrk(f"{web.url}/api/{method}", connections, size, token)
        until(lambda: server.count("succeeded") >= sample["jobs"])
        return sample


def http(session: Session) -> None:
    """calls over HTTP beside nginx's fixed reply"""
    rows = []
    for connections, size in ((64, 16), (1, 16), (512, 16), (64, 10_000)):
        title = f"{connections} connection{'s' * (connections > 1)}, {size:,} bytes"
        results = session.compare(title, {
            "`submit`": partial(ask_jobmill, "submit", connections, size),
            "`run`": partial(ask_jobmill, "run", connections, size),
            "nginx": partial(ask_nginx, connections, size)})
        rows.append([title, *(series.show("rate") for series in results.values())])
        if (connections, size) == (64, 16):
            session.goal("Durable `POST /api/submit` against nginx's fixed reply",
                         results["`submit`"]["rate"] / results["nginx"]["rate"], least=0.5)
    session.table("HTTP, requests a second", ["Load", "`submit`", "`run`", "nginx"], rows)


@contextmanager
def browser(server: Jobmill, web: Web) -> Iterator[Callable[[str], Sample]]:
    """Gives a function that opens a page."""
    web.token("bench")
    code = server.control.call("tokens.login", name="bench")["code"]
    command = ["node", "tests/timing.mjs", f"{web.url}/login?code={code}"]
    with subprocess.Popen(command, cwd=ROOT / "web/ui", stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as node:
        def show(page: str) -> Sample:
            assert node.stdin and node.stdout
            print(page, file=node.stdin, flush=True)
            sample: Sample = json.loads(node.stdout.readline())
            return sample

        yield show


def dashboard(session: Session) -> None:
    """the dashboard's pages with five million stored jobs"""
    subprocess.run(["npm", "ci", "--silent"], cwd=ROOT / "web/ui", check=True)
    with jobmill() as server, web_for(server) as web, browser(server, web) as show:
        for _ in range(600):
            server.control.submit("sha256")  # old failures, which a search comes to last
        load(server, jobs=session.scaled(STORED_JOBS), params=call("echo", durable=True))
        rows, views, costs = [], {}, []
        for page in PAGES:
            views[page] = session.compare(page, {"Jobmill": partial(show, page)})["Jobmill"]
            before = server.cpu_seconds()
            time.sleep(OPEN_SECONDS)
            costs.append((server.cpu_seconds() - before) / OPEN_SECONDS)
            rows.append([f"`{page}`", views[page].show("time", duration), f"{costs[-1]:.2%}"])
    session.table("The dashboard", ["Page", "First view", "Of a core, in the daemon"], rows)
    session.goal("The first view", 1000 * views["overview"]["time"], most=300, unit=" ms")
    session.goal("Its size", views["overview"]["bytes"] / 1000, most=100, unit=" kB")
    session.goal("The daemon's time for the dearest open page", 100 * max(costs), most=2, unit="%")
