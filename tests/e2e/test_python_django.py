"""Django applications, on the Django that this interpreter has."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import DEADLINE, ROOT, until
from python_support import Gate, pool_of, start

django = pytest.importorskip("django")

PROBES = """
import os, time
from django.db import connection
from jobmill import job, task

@task
def hold_connection(gate):
    connection.ensure_connection()
    open(f"{gate}.{job.request_id}", "w").close()
    while not os.path.exists(gate):
        time.sleep(0.02)

@task
def find_connection_closed():
    was_closed = connection.connection is None
    connection.ensure_connection()
    return was_closed
"""

NATIVE_TASKS = """
from django import tasks

@tasks.task(priority=7)
def add(a, b):
    return a + b

@tasks.task(takes_context=True)
async def know(context):
    return [context.task_result.id, context.attempt]

@tasks.task
def fail():
    raise KeyError("lost")
"""

NATIVE_CALLER = """
import json, datetime, django, jobmill
django.setup()
from django.utils import timezone
from django.tasks.exceptions import TaskResultDoesNotExist
from shop.tasks import add, fail, know

results = [add.enqueue(1, b=2), know.enqueue(), fail.enqueue()]
statuses = [each.status for each in results]
for each in results:
    jobmill.Client().call("wait", request_id=each.id)
    each.refresh()
later = add.using(run_after=timezone.now() + datetime.timedelta(days=1)).enqueue(0, 0)
try:
    add.get_result("none")
except TaskResultDoesNotExist:
    print(json.dumps({
        "statuses": statuses + [each.status for each in (*results, add.get_result(later.id))],
        "sum": [results[0].return_value, results[0].attempts, results[0].task.priority],
        "known": results[1].return_value == [results[1].id, 1],
        "errors": [[each.exception_class.__name__, "lost" in each.traceback]
                   for each in results[2].errors],
        "later": jobmill.Client().call("get", request_id=later.id)["state"]}))
"""


class Shop:
    def __init__(self, daemon):
        self.daemon = daemon
        self.folder = shutil.copytree(ROOT / "tests/apps/shop", daemon.folder / "shop")

    def extend(self, module, text):
        with (self.folder / f"shop/{module}.py").open("a") as file:
            file.write(text)

    def python(self, *arguments):
        environment = {**self.daemon.environment, "PYTHONPATH": str(ROOT / "clients/python"),
                       "DJANGO_SETTINGS_MODULE": "shop.settings"}
        return subprocess.check_output([sys.executable, "-B", *arguments], cwd=self.folder,
                                       env=environment, text=True, timeout=2 * DEADLINE)

    def start(self):
        self.python("journey.py", "prepare")
        plugin = {"python": sys.executable, "module": "shop.tasks", "cwd": str(self.folder)}
        return start(self.daemon, {"plugins": {"shop": plugin}})


@pytest.fixture
def shop(daemon):
    return Shop(daemon)


def test_a_shop_sends_mail_makes_thumbnails_delivers_webhooks_and_imports_a_file(shop):
    shop.start()
    assert shop.python("journey.py") == "the journey is complete\n"


def test_connections_are_closed_and_stay_under_postgresqls_limit_through_a_reload(daemon, shop):
    shop.extend("tasks", PROBES)
    client = shop.start()
    assert all(client.run("find_connection_closed")["value"] for _ in range(5))
    gate = Gate(daemon.folder)
    calls = client.send_many(200, "run", task="hold_connection", args=gate.args)
    until(lambda: "max_threads is 36" in pool_of(client, "shop")["why"])
    client.call("reload")
    gate.until_arrived(72)
    until(lambda: "max_threads is 36" in pool_of(client, "shop")["why"])
    assert len(gate.arrivals()) <= 80
    gate.open()
    assert {client.result(call)["state"] for call in calls} == {"succeeded"}


@pytest.mark.skipif(django.VERSION < (6,), reason="django.tasks came with Django 6")
def test_the_backend_for_django_tasks(shop):
    shop.extend("settings", 'TASKS = {"default": {"BACKEND": "jobmill.django.Backend"}}\n')
    shop.extend("tasks", NATIVE_TASKS)
    shop.start()
    assert json.loads(shop.python("-c", NATIVE_CALLER)) == {
        "statuses": ["READY"] * 3 + ["SUCCESSFUL", "SUCCESSFUL", "FAILED", "READY"],
        "sum": [3, 1, 7], "known": True, "errors": [["KeyError", True]], "later": "waiting"}
