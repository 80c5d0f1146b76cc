"""The Python clients, with an https:// address."""

import asyncio
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import python_support  # noqa: F401 (it puts the package on the path)
from harness import DEADLINE, Connection, Daemon, until
from web_support import Web

import jobmill


@pytest.fixture
def options(idle_web: Web):
    web = idle_web.start(tls=True)
    return {"address": web.url, "token": web.token("boss"), "ssl_context": web.trust()}


def test_calls_work_as_on_the_socket(options) -> None:
    with jobmill.Client(**options) as remote:
        assert remote.run("echo", {"bytes": b"\xff"}) == {"bytes": b"\xff"}
        assert remote.submit("echo", 2).result() == 2
        assert remote.map("echo", range(20_000)) == list(range(20_000))
        large = ["x" * 15_000_000, "y" * 3_000_000, "z"]
        assert remote.map("echo", large) == large
        pieces = []
        assert remote.run("stream", {"count": 3}, on_output=pieces.append) == len(pieces) == 3
        with pytest.raises(jobmill.JobFailed, match="it broke"):
            remote.run("fail")
        with pytest.raises(jobmill.Refused, match="echo"):
            remote.run("ecko")


def test_jobs_arrive_in_the_order_of_their_calls(options, client: Connection) -> None:
    with jobmill.Client(**options) as remote:
        remote.map("echo", range(3000), durable=True)
    stored, page = [], {}
    while not stored or page.get("cursor"):
        page = client.call("list", limit=1000, cursor=page.get("cursor"))
        stored += [job["args"] for job in page["jobs"]]
    assert stored[::-1] == list(range(3000))


def test_a_slow_async_call_holds_up_no_other(daemon: Daemon, options, client: Connection) -> None:
    async def main() -> None:
        async with jobmill.AsyncClient(**options) as remote:
            slow = asyncio.ensure_future(remote.run("hold", {"gate": str(daemon.folder / "never")}))
            quick = [remote.run("echo", number) for number in range(200)]
            assert await asyncio.gather(*quick) == list(range(200))
            while (await remote.call("stats"))["running"] == 0:
                pass
            slow.cancel()
            while (await remote.call("stats"))["running"] == 1:
                pass

    asyncio.run(main())


def test_leaving_a_map_cancels_its_jobs(daemon: Daemon, options, client: Connection) -> None:
    values = jobmill.Client(**options).imap("hold", [{}, {"gate": str(daemon.folder / "never")}])
    next(values)
    until(lambda: client.call("stats")["running"] == 1)
    values.close()
    until(lambda: client.call("stats")["running"] == 0)


def test_a_wait_outlasts_both_servers(daemon: Daemon, idle_web: Web) -> None:
    web, gate = idle_web.start(), daemon.folder / "gate"
    handle = jobmill.Client(web.url, token=web.token("boss")).submit("hold", {"gate": str(gate)})
    with ThreadPoolExecutor() as threads:
        value = threads.submit(handle.result)
        daemon.stop(signal.SIGKILL)
        web.stop()
        web.start()
        daemon.start()
        gate.touch()
        assert value.result()["args"] == {"gate": str(gate)}


def test_each_mistake_names_its_cause(options, idle_web: Web) -> None:
    with pytest.raises(jobmill.Refused, match="wrong, revoked or expired"):
        jobmill.Client(**{**options, "token": "jm_wrong"}).submit("echo")
    with pytest.raises(jobmill.Disconnected, match="cannot trust"):
        jobmill.Client(**{**options, "ssl_context": None}).submit("echo")
    with pytest.raises(ValueError, match="needs token="):
        jobmill.Client(options["address"])
    with pytest.raises(ValueError, match="in the clear"):
        jobmill.Client("http://jobs.example", token="jm_any")
    idle_web.stop()
    with pytest.raises(jobmill.Disconnected, match="cannot connect to https"):
        jobmill.Client(**options, patience=0).run("echo")


@pytest.fixture
def proxy(daemon: Daemon, idle_web: Web):
    """nginx with its defaults, which make a broken stream look whole. Gives its address."""
    web = idle_web.start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    (daemon.folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; client_body_temp_path body; proxy_temp_path proxy;
          server {{ listen 127.0.0.1:{address[1]}; location / {{ proxy_pass {web.url}; }} }} }}""")
    command = ["/usr/sbin/nginx", "-p", daemon.folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        until((daemon.folder / "nginx.pid").exists)
        yield f"http://127.0.0.1:{address[1]}"
        nginx.kill()


@pytest.mark.skipif(os.geteuid() != 0, reason="Debian's nginx makes folders under /var/lib")
def test_behind_a_proxy(daemon: Daemon, idle_web: Web, proxy: str) -> None:
    remote, gate = jobmill.Client(proxy, token=idle_web.token("boss")), daemon.folder / "gate"
    assert len(remote.map("echo", ["x" * 300] * 10_000)) == 10_000
    with pytest.raises(jobmill.Refused, match="too large for the proxy"):
        remote.run("echo", "x" * 2_000_000)
    has_started = threading.Event()
    with ThreadPoolExecutor() as threads:
        value = threads.submit(remote.run, "hold", {"say": 1, "gate": str(gate)}, durable=True,
                               on_output=lambda _: has_started.set())
        assert has_started.wait(DEADLINE)
        idle_web.stop()
        idle_web.start()
        gate.touch()
        assert "pid" in value.result(DEADLINE)
