#!/usr/bin/python3
"""Kills the daemon at random moments under load, and checks that nothing it said was lost.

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
from harness import Connection, Daemon, Json  # noqa: E402

BURST = 50
MOST_BURSTS = 2000


class Said:
    """What the daemon has told its client."""

    def __init__(self) -> None:
        self.acknowledged: set[str] = set()
        self.outcomes: dict[str, Json] = {}

    def load(self, client: Connection, prefix: str, chance: random.Random, bursts: int) -> None:
        with suppress(OSError):
            for burst in range(bursts):
                for number in range(BURST):
                    task, args = chance.choice(
                        [("echo", number), ("echo", "x" * 5000), ("sleep", {"ms": 2}), ("fail", {})]
                    )
                    client.send(
                        chance.choice(["submit", "run"]),
                        task=task,
                        args=args,
                        durable=True,
                        request_id=f"{prefix}-{burst}-{number}",
                        tag="job",
                        rerun=chance.random() < 0.9,
                        on_finish={"task": "echo", "tag": "callback"},
                    )
                for _ in range(BURST):
                    result = client.receive()["result"]
                    self.acknowledged.add(result["request_id"])
                    if "attempts" in result:
                        self.outcomes[result["request_id"]] = result

    def check(self, client: Connection) -> None:
        client.socket.settimeout(600)
        jobs = client.call("wait", tag="job")["count"]
        assert client.call("wait", tag="callback")["count"] == jobs >= len(self.acknowledged)
        for name in self.acknowledged:
            record = client.call("get", request_id=name)
            client.replies.clear()
            assert len(record["callbacks"]) == 1, record
            assert self.outcomes.get(name, {}).items() <= record.items(), record
            allowed: set[str | None] = {"exception"} if record["task"] == "fail" else {None}
            allowed |= set() if record["rerun"] else {"interrupted"}
            assert record.get("error", {}).get("kind") in allowed, record


def main(rounds: int = 200, seed: int = 1) -> None:
    chance = random.Random(seed)
    said = Said()
    with tempfile.TemporaryDirectory(prefix="jobmill-") as folder:
        daemon = Daemon(Path(folder))
        daemon.install("probes")
        try:
            for number in range(rounds):
                client = daemon.start({"log": {"level": "error"}})
                if number == 0:  # so that something has been said, however slow the machine
                    said.load(client, "first", chance, 1)
                killer = threading.Timer(chance.uniform(0, 0.25), daemon.stop, [signal.SIGKILL])
                killer.start()
                said.load(client, str(number), chance, MOST_BURSTS)
                killer.join()
                client.close()
            said.check(daemon.start())
        finally:
            daemon.close()
    assert said.outcomes
    print(
        f"{rounds} kills: all {len(said.acknowledged)} acknowledged jobs, "
        f"{len(said.outcomes)} shown outcomes and every callback were kept"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
