"""Daemons whose Python plugins run on the interpreter that runs the tests."""

import os
import shutil
import sys
from pathlib import Path

from harness import ROOT, until

sys.path.insert(0, str(ROOT / "clients/python"))
sys.dont_write_bytecode = True

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def start(daemon, settings=None):
    daemon.environment["PATH"] = f"{daemon.build / 'bin'}:{PATH}"
    return daemon.start(settings, env=daemon.environment)


def start_with_chores(daemon, settings=None):
    shutil.copy(ROOT / "tests/plugins/chores.py", daemon.plugins)
    return start(daemon, settings)


class Gate:
    def __init__(self, folder, name="gate"):
        self.path = folder / name
        self.args = [str(self.path)]

    def arrivals(self):
        return list(self.path.parent.glob(self.path.name + ".*"))

    def until_arrived(self, count=1):
        until(lambda: len(self.arrivals()) >= count)

    def open(self):
        self.path.touch()


def outputs(client):
    return [each["params"]["data"] for each in client.notifications if each["method"] == "output"]


def pool_of(client, plugin="chores"):
    return next(pool for pool in client.call("stats")["pools"] if pool["plugin"] == plugin)
