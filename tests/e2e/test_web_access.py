"""Who may do what over HTTP."""

import json
import re
import subprocess

import pytest
from harness import BUILD, Connection, Daemon, until
from web_support import LINES, Web

ROLES = ("client", "viewer", "support", "operator")
ALL = set(ROLES)
WITH_WORK = {"client", "operator"}
OPERATOR = {"operator"}

# Written from docs/http.md, and not from the daemon's table. The client has a task granted.
WHO_MAY = {
    **dict.fromkeys(["get", "wait", "logs", "list", "count", "watch", "tasks", "keys", "plugins",
                     "stats", "schedules", "whoami", "tokens.redeem", "tokens.logout",
                     "authenticate"], ALL),
    **dict.fromkeys(["run", "submit", "delete", "input", "schedules.set", "schedules.remove",
                     "schedules.run"], WITH_WORK),
    **dict.fromkeys(["cancel", "retry", "update"], WITH_WORK | {"support"}),
    **dict.fromkeys(["pause", "resume", "configure", "workers.add", "workers.dismiss", "reload",
                     "backup", "restart", "tokens", "tokens.create", "tokens.revoke",
                     "tokens.login"], OPERATOR),
    **dict.fromkeys(["job.spawn", "job.gather", "job.outcomes", "job.checkpoint", "job.progress",
                     "job.last_checkpoint", "job.result", "job.fail"], set()),
}


def test_every_route_and_method_with_no_token_and_each_role(web: Web) -> None:
    tokens = {role: web.token(role, role, **({"tasks": ["echo"]} if role == "client" else {}))
              for role in ROLES}
    paths = web.request("/openapi.json", verb="GET").json["paths"]
    assert set(paths) == {"/rpc", *(f"/api/{method}" for method in WHO_MAY)}
    for path in (*paths, "/logout", "/api/unknown"):
        for accept in ("*/*", LINES):
            for token in ("", "jm_wrong"):
                refused = web.request(path, {}, token, Accept=accept)
                assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")

    # Whoever passes the gate is refused for this parameter, so nothing is changed.
    params = {"nonsense": 1}
    for method, allowed in WHO_MAY.items():
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        for role, token in tokens.items():
            for accept in ("*/*", LINES):
                status = web.request(f"/api/{method}", params, token, Accept=accept).status
                expected = (400, 409) if role in allowed else (403,)
                assert status in expected, (method, role, accept)
            for kind in ("application/json", LINES):
                error = web.request("/rpc", call, token, Content_Type=kind).json["error"]
                is_forbidden = error.get("data", {}).get("reason") == "forbidden"
                assert is_forbidden == (role not in allowed), (method, role, kind)


def test_whose_jobs_each_role_reaches(web: Web, client: Connection) -> None:
    owner = web.token("owner", "client", tasks=["echo"])
    for role, reads, steers, deletes in (
        ("client", 403, 403, 403),
        ("viewer", 200, 403, 403),
        ("support", 200, 200, 403),
        ("operator", 200, 200, 200),
    ):
        token = web.token(role, role, **({"tasks": ["echo"]} if role == "client" else {}))
        made = web.call(owner, "submit", task="echo", delay=3600)
        job = {"request_id": made["request_id"], "user": "token:owner"}
        assert web.status(token, "get", **job) == reads, role
        assert web.status(token, "cancel", **job) == steers, role
        assert web.status(token, "delete", **job) == deletes, role
        assert bool(web.call(token, "list")["jobs"]) == (reads == 200)


def test_a_stream_shows_only_what_its_token_may_see(web: Web, client: Connection) -> None:
    token = web.token("shop", "client", tasks=["echo"])
    watch = web.stream(token, "watch")
    watch.readline()
    client.call("wait", request_id=client.submit("echo", request_id="private"))
    web.call(token, "submit", task="echo", request_id="own")
    assert json.loads(watch.readline())["params"]["request_id"] == "own"


def test_revoking_stops_a_token_at_once_and_its_streams(web: Web, client: Connection) -> None:
    token = web.token("shop", "client", tasks=["echo"])
    web.call(token, "submit", task="echo", delay=3600)
    watch = web.stream(token, "watch")
    watch.readline()
    client.call("tokens.revoke", name="shop")
    assert web.status(token, "submit", task="echo") == 401
    assert web.status(token, "stats") == 401
    assert json.loads(watch.read())["error"]["data"]["reason"] == "forbidden"


def test_a_request_cannot_swap_its_token_for_the_servers_rights(web: Web) -> None:
    token = web.token("eyes", "viewer")
    calls = [{"jsonrpc": "2.0", "id": 1, "method": "authenticate", "params": {"token": ""}},
             {"jsonrpc": "2.0", "id": 2, "method": "pause"}]
    assert all("error" in reply for reply in web.request("/rpc", calls, token).json)
    smuggled = b'{}}\n{"jsonrpc":"2.0","id":2,"method":"pause","params":{}'
    assert web.request("/api/stats", smuggled, token).status == 400


def log_in(web: Web, address: str) -> str:
    reply = web.request(address.removeprefix(web.url), verb="GET")
    assert (reply.status, reply.headers["Location"]) == (303, "/")
    cookie, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert ("Secure" in attributes) == web.url.startswith("https")
    assert web.request(address.removeprefix(web.url), verb="GET").status == 401
    return cookie


@pytest.mark.parametrize("tls", [False, True])
def test_a_login_works_once_and_has_its_tokens_rights(daemon: Daemon, idle_web: Web, tls) -> None:
    web = idle_web.start(tls=tls)
    token = web.token("help", "support")

    def new_cookie() -> str:
        return log_in(web, daemon.cli("tokens", "login", "help", "--url", web.url)
                      .stdout.decode().strip())

    first, second = new_cookie(), new_cookie()
    assert token not in first
    assert web.request("/api/whoami", Cookie=first).json["role"] == "support"
    assert web.request("/logout", Cookie=first).status == 200
    assert web.request("/api/whoami", Cookie=first).status == 401
    assert web.request("/api/whoami", Cookie=second).status == 200
    daemon.cli("tokens", "revoke", "help")
    assert web.request("/api/whoami", Cookie=second).status == 401


def test_only_the_printed_login_has_the_callers_rights(idle_web: Web) -> None:
    web = idle_web.start(program="jobmill web")
    assert web.request("/api/whoami").status == 401
    assert web.request("/login?code=", verb="GET").status == 401
    address = web.process.stdout.readline().decode().strip()
    cookie = log_in(web, address)
    assert web.request("/api/whoami", Cookie=cookie).json["role"] == "operator"
    assert address.partition("=")[2] not in web.log()
    web.request("/logout", Cookie=cookie)
    assert web.request("/api/whoami", Cookie=cookie).status == 401


def test_other_hosts_and_origins_are_refused(idle_web: Web) -> None:
    web = idle_web.start("--host", "jobs.example")
    token = web.token("boss")
    for headers, status in (
        ({"Host": "jobs.example"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "jobs.example.rebound.example"}, 403),
        ({"Origin": web.url}, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ):
        assert web.request("/api/stats", {}, token, **headers).status == status, headers
    asked = web.request("/api/stats", verb="OPTIONS", Origin="http://other.example")
    assert not any(re.match("access-control", name, re.I) for name in asked.headers)
    policy = web.request("/openapi.json", verb="GET").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_wrong_tokens_are_slowed_and_a_good_one_still_works(web: Web) -> None:
    token = web.token("boss")
    guesses = iter(range(200))
    until(lambda: web.status(f"jm_guess{next(guesses)}", "stats") == 429)
    assert next(guesses) > 20
    assert web.status(token, "stats") == 200


def test_beyond_loopback_it_needs_tls(folder) -> None:
    for options, cause in (
        (["--listen", "0.0.0.0:0"], "--behind-tls-proxy"),
        (["--listen", "8484"], "an address and a port"),
        (["--tls-cert", __file__], "go together"),
        (["--tls-cert", __file__, "--tls-key", __file__], "no certificate"),
    ):
        run = subprocess.run([BUILD / "bin/jobmill-web", "--socket", folder / "none", *options],
                             capture_output=True, text=True, timeout=30)
        assert run.returncode != 0 and cause in run.stderr
