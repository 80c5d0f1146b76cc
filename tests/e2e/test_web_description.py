"""The OpenAPI description, against a validator and against real replies."""

import json
import subprocess

import jsonschema
from harness import ROOT, Daemon
from web_support import LINES, Web


def test_the_description_is_valid(daemon: Daemon, web: Web) -> None:
    path = daemon.folder / "openapi.json"
    path.write_bytes(web.request("/openapi.json", verb="GET").body)
    subprocess.run([ROOT / "web/ui/node_modules/.bin/validate-api", path], check=True)


def closed(schema):
    """So that a member which the description lacks is an error."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {name: closed(value) for name, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        strict.setdefault("additionalProperties", False)
    return strict


class Checked:
    """Makes calls, and checks both ways against the description."""

    def __init__(self, web: Web) -> None:
        self.web = web
        self.token = web.token("boss")
        self.description = closed(web.request("/openapi.json", verb="GET").json)
        self.called = set()

    def validate(self, value, part, kind="application/json") -> None:
        schema = {**part["content"][kind]["schema"], "components": self.description["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    def __call__(self, method: str, /, status=200, stream=False, **params):
        path = f"/api/{method}"
        described = self.description["paths"][path]["post"]
        self.validate(params, described["requestBody"])
        reply = self.web.request(path, params, self.token, Accept=LINES if stream else "*/*")
        assert reply.status == status, reply
        response = described["responses"]["200" if status == 200 else "default"]
        for value in reply.lines:
            self.validate(value, response, reply.headers["Content-Type"])
        self.called.add(method)
        return reply.lines[-1]


def test_real_replies_match_the_description(daemon: Daemon, web: Web) -> None:
    call = Checked(web)
    (daemon.plugins / "broken.so").write_text("no library")
    call("reload")
    call("plugins")

    call("run", task="hold", args={"say": "hi", "note": "half"}, stream=True)
    call("run", task="fail", args={"how": "segfault"})
    call("submit", task="fail", request_id="bad", retries=1, backoff={"initial": 0},
         tag="t", key="k", timeout=60, on_failure={"task": "echo"})
    call("wait", request_id="bad")
    call("submit", task="stream", args={"count": 2}, request_id="good", after_finished=["bad"])
    call("wait", request_id="good")
    call("logs", request_id="good", stream=True)
    call("wait", tag="t")
    call("submit", task="echo", request_id="later", delay=3600, key="k", unique_key="u")
    call("update", request_id="later", priority=2)
    for method in ("list", "count", "tasks", "keys", "stats", "configure", "whoami", "tokens",
                   "pause"):
        call(method)
    call("submit", task="echo", key="k")
    call("stats")
    call("stats", format="prometheus")
    call("resume")
    call("get", request_id="bad")
    call("get", request_id="none", status=404)
    call("input", request_id="none", data="x", status=404)
    call("cancel", request_id="later")
    call("retry", request_id="later")
    call("retry", state="failed", dry_run=True)
    call("cancel", key="k")
    call("delete", request_id="good")

    call("schedules.set", name="s", cron="@yearly", task="echo")
    call("schedules.run", name="s")
    call("schedules")
    call("schedules.remove", name="s")
    call("workers.add", count=1, plugin="echo")
    call("workers.dismiss", count=1, plugin="echo")
    call("backup", stream=True)
    call("tokens.create", name="other", role="client", tasks=["echo"], expires=60)
    call("tokens.redeem", code=call("tokens.login", name="other")["code"])
    call("tokens.revoke", name="other")
    call("tokens.logout")

    watching = call.description["paths"]["/api/watch"]["post"]["responses"]["200"]
    watch = web.stream(call.token, "watch")
    call("submit", task="echo")
    for _ in range(2):
        call.validate(json.loads(watch.readline()), watching, LINES)
    call("restart")

    methods = {path.removeprefix("/api/") for path in call.description["paths"]}
    for_sockets = {method for method in methods if method.startswith("job.")} | {"authenticate"}
    assert methods - call.called - for_sockets == {"/rpc", "watch"}
