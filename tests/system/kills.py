#!/usr/bin/python3
"""Kills the daemon at random moments under load, and checks that nothing it said was lost and that
no job ran more or less often than it should.

Usage: kills.py [ROUNDS [SEED]]
"""

import random
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from audit import Audit  # noqa: E402
from harness import Daemon  # noqa: E402
from mix import Mix  # noqa: E402

FIRST_BURSTS = 4
MOST_BURSTS = 2000


def main(rounds: int = 200, seed: int = 1) -> None:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory(prefix="jobmill-") as folder:
        mix = Mix(Path(folder) / "runs", seed)
        daemon = Daemon(Path(folder))
        daemon.install("witness")
        try:
            for number in range(rounds):
                client = daemon.start({"log": {"level": "error"}})
                if number == 0:  # so that something has been said, however slow the machine
                    mix.load(client, FIRST_BURSTS)
                killer = threading.Timer(chance.uniform(0, 0.25), daemon.stop, [signal.SIGKILL])
                killer.start()
                with suppress(ConnectionError):
                    mix.load(client, MOST_BURSTS)
                killer.join()
                assert daemon.process and daemon.process.returncode == -signal.SIGKILL, daemon.log()
                client.close()
            summary = Audit(daemon.start(), mix, runners_killed=False).check()
        finally:
            daemon.close()
    print(f"{rounds} kills: {summary}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
