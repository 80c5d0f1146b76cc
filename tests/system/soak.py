#!/usr/bin/python3
"""Many clients run jobs while runners are killed and plugins replaced. Each job must get exactly
one outcome, and the daemon's memory and descriptors must stay flat. One more client sends a mix of
durable jobs, whose runs are audited.

Usage: soak.py [JOBS [SEED]]
"""

import os
import random
import re
import shutil
import signal
import sys
import tempfile
from concurrent.futures import Future, ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from audit import Audit  # noqa: E402
from harness import BUILD, Connection, Daemon, until  # noqa: E402
from mix import Mix  # noqa: E402

CLIENTS = 16
BURST = 500
JOBS_FOR_A_MIXED_BURST = 20_000
TASKS = [b"echo", b"echo", b"hold", b"version"]
CALL = b'{"jsonrpc":"2.0","id":%d,"method":"run","params":{"task":"%s","args":{"n":%d}}}\n'
REPLY = re.compile(rb'{"jsonrpc":"2.0","id":(\d+),"result":{"request_id":"[^"]+","state":"(\w+)"')


def run_client(socket: Path, count: int) -> int:
    """Gives the number of jobs that failed, which only repeated kills may cause."""
    client = Connection(socket)
    failed = 0
    for first in range(0, count, BURST):
        ids = range(first, min(first + BURST, count))
        client.socket.sendall(b"".join(CALL % (n, TASKS[n % len(TASKS)], n) for n in ids))
        owed = set(ids)
        while owed:
            line = client.lines.readline()
            reply = REPLY.match(line)
            assert reply, line
            owed.remove(int(reply[1]))
            if reply[2] != b"succeeded":
                assert b'"kind":"crash"' in line, line
                failed += 1
    assert client.exchange(client.line("tasks").strip())["id"] == 1, "an outcome came twice"
    return failed


def run_mix(socket: Path, mix: Mix, bursts: int) -> Mix:
    mix.load(Connection(socket), bursts)
    return mix


def usage(pid: int) -> tuple[int, int]:
    """Anonymous memory in KiB, and open descriptors."""
    memory = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert memory
    return int(memory[1]), len(os.listdir(f"/proc/{pid}/fd"))


def disturb(daemon: Daemon, control: Connection, chance: random.Random) -> None:
    if chance.random() < 0.5:
        shutil.copyfile(
            BUILD / f"test-plugins/versioned{chance.randint(1, 2)}.so", daemon.plugins / "v.so"
        )
    elif runner := control.runner_pid(chance.choice([*TASKS, b"witness", b"witness"]).decode()):
        with suppress(ProcessLookupError):
            os.kill(runner, signal.SIGKILL)


def main(jobs: int = 10_000_000, seed: int = 1) -> None:
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory(prefix="jobmill-") as folder:
        daemon = Daemon(Path(folder))
        daemon.install("probes")
        daemon.install("versioned1", "v")
        daemon.install("witness")
        try:
            control = daemon.start()
            idle = usage(daemon.pid)
            samples = []
            with ProcessPoolExecutor(CLIENTS + 1) as pool:
                mixer = pool.submit(run_mix, daemon.socket, Mix(Path(folder) / "runs", seed),
                                    max(jobs // JOBS_FOR_A_MIXED_BURST, 4))
                clients = [
                    pool.submit(run_client, daemon.socket, jobs // CLIENTS) for _ in range(CLIENTS)
                ]
                everyone: list[Future[Any]] = [mixer, *clients]
                while wait(everyone, timeout=chance.uniform(0.02, 0.2)).not_done:
                    disturb(daemon, control, chance)
                    samples.append(usage(daemon.pid))
            failed = sum(client.result() for client in clients)
            summary = Audit(control, mixer.result(), runners_killed=True).check()
            stats, mixed = control.call("stats"), control.task_stats("witness")
            assert stats["failed"] - mixed["failed"] == failed
            assert stats["succeeded"] - mixed["succeeded"] == jobs // CLIENTS * CLIENTS - failed
            until(lambda: usage(daemon.pid)[1] == idle[1] and usage(daemon.pid)[0] < idle[0] + 4096)
            half = len(samples) // 2
            early, late = (
                max(memory for memory, _ in part) for part in (samples[:half], samples[half:])
            )
            assert late < 1.5 * early + 8192, (early, late)
            print(
                f"{jobs} jobs, {len(samples)} disturbances, {failed} failed as crash; "
                f"KiB at most {early} early "
                f"and {late} late; (KiB, descriptors) {idle} before and {usage(daemon.pid)} after"
                f"\nIn the mix, {summary}"
            )
        finally:
            daemon.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
