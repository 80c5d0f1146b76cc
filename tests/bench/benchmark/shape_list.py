"""Backlogs that are hard to size a pool for, each with the fixed sizes that are worth trying."""

import math
import random
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import BUILD, Json

from .adaptation import CORES, MOST_THREADS
from .servers import forked
from .session import Session

Phase = tuple[str, int]  # as in phases.hpp

PLUGIN = "shapes"
COMMANDS = "exec"
HELD_BYTES = 50_000_000
MEMORY_BOUND = 1 << 30
SERVER_PLACES = 16
SERVER_SECONDS = 0.01
MIX_SEEDS = (1, 2, 3)
MIX_SECONDS = 2.5
MIX_AMOUNTS = {"compute": (300, 20_000), "helper": (300, 20_000), "sleep": (2000, 200_000),
               "lock": (100, 2000), "hold": (500_000, 4_000_000)}
BYTES_FILLED_A_MICROSECOND = 3000  # roughly; it only sets the length of a mix


@dataclass
class Shape:
    jobs: Sequence[Json]  # the parameters of each `run`
    sizes: Sequence[int]  # for each plugin's pool
    plugins: Sequence[str] = (PLUGIN,)
    memory: int | None = None
    longest_seconds: float = 15  # at full scale
    # Sets up what the jobs call, afresh for each run.
    surroundings: Callable[[], AbstractContextManager[object]] = nullcontext


def task(*phases: Phase, name: str = f"{PLUGIN}_first", **options: Json) -> Json:
    return {"task": name, "args": phases, **options}


def command(folder: Path, *phases: Phase) -> Json:
    argv = [str(BUILD / "bench/phases"), *(str(part) for phase in phases for part in phase)]
    return {"task": "exec", "args": {"argv": argv, "env": {"BENCH_GAUGE": str(folder / "gauge")}}}


def helper_threads(session: Session, _: Path) -> Shape:
    """jobs that compute in a helper thread and join it"""
    jobs = [task(("helper", 10_000 * CORES))] * session.scaled(300)
    return Shape(jobs, (CORES, 2 * CORES, 8 * CORES))


def long_commands(session: Session, folder: Path) -> Shape:
    """two long computing commands for each core"""
    jobs = [command(folder, ("compute", session.scaled(1_500_000)))] * (2 * CORES)
    return Shape(jobs, (CORES, 2 * CORES), [COMMANDS])


def ten_plugins(session: Session, _: Path) -> Shape:
    """ten plugins whose jobs compute for 0.1 s, with a timeout of 1 s"""
    plugins = [f"{PLUGIN}{index}" for index in range(10)]
    jobs = [task(("compute", 100_000), name=f"{plugin}_first", timeout=1) for plugin in plugins]
    fewest = math.ceil(CORES / len(plugins))
    return Shape(jobs * session.scaled(3 * CORES), (fewest, 2 * fewest), plugins)


def late_computing(session: Session, _: Path) -> Shape:
    """jobs that sleep 1 s and then compute for 0.1 s, with a timeout of 5 s"""
    jobs = [task(("sleep", 1_000_000), ("compute", 100_000), timeout=5)] * session.scaled(200)
    sizes = [each * CORES for each in (12, 16, 24, 32)]
    return Shape(jobs, sizes, longest_seconds=15 + 30 / CORES)


def holding(session: Session, job: Callable[[Phase, Phase], Json], plugin: str) -> Shape:
    # With equal sleeps the jobs would end in waves, and one worker fewer could cost a whole wave.
    chance = random.Random(0)
    jobs = [job(("hold", HELD_BYTES), ("sleep", chance.randint(200_000, 600_000)))
            for _ in range(session.scaled(120))]
    most = MEMORY_BOUND // HELD_BYTES
    return Shape(jobs, (3 * most // 4, most - 1, most), [plugin], MEMORY_BOUND)


def memory_jobs(session: Session, _: Path) -> Shape:
    """jobs that hold 50 MB each and sleep, within 1 GiB"""
    return holding(session, task, PLUGIN)


def memory_commands(session: Session, folder: Path) -> Shape:
    """commands that hold 50 MB each and sleep, within 1 GiB"""
    return holding(session, partial(command, folder), COMMANDS)


@contextmanager
def empty_database(path: Path) -> Iterator[None]:
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE entries (content)")
    try:
        yield
    finally:
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()


def sqlite(session: Session, folder: Path) -> Shape:
    """inserts into SQLite, with a connection for each worker and a busy timeout of 5 s"""
    path = folder / "entries.db"
    jobs = [{"task": f"{PLUGIN}_insert", "args": [str(path)]}] * session.scaled(20_000)
    return Shape(jobs, (1, 2, 4, 16), surroundings=partial(empty_database, path))


def answer_callers(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as caller, suppress(ConnectionError):
            time.sleep(SERVER_SECONDS)
            caller.sendall(b".")


def serve(listener: socket.socket) -> None:
    for _ in range(SERVER_PLACES - 1):
        threading.Thread(target=answer_callers, args=(listener,)).start()
    answer_callers(listener)


@contextmanager
def narrow_server(path: Path) -> Iterator[None]:
    path.unlink(missing_ok=True)
    with socket.create_server(str(path), family=socket.AF_UNIX, backlog=MOST_THREADS) as listener:
        with forked(partial(serve, listener)):
            yield


def server(session: Session, folder: Path) -> Shape:
    """calls to a server that serves 16 at once and queues the rest"""
    path = folder / "server.sock"
    jobs = [{"task": f"{PLUGIN}_ask", "args": [str(path)]}] * session.scaled(4000)
    return Shape(jobs, (SERVER_PLACES, 2 * SERVER_PLACES, 8 * SERVER_PLACES),
                 surroundings=partial(narrow_server, path))


def draw_recipes(chance: random.Random) -> dict[str, list[Phase]]:
    """Three tasks of two phases each, which between them do every kind of work."""
    kinds = [*MIX_AMOUNTS, chance.choice(list(MIX_AMOUNTS))]
    chance.shuffle(kinds)
    phases = []
    for kind in kinds:
        least, most = MIX_AMOUNTS[kind]
        phases.append((kind, round(least * (most / least) ** chance.random())))
    return {"first": phases[:2], "second": phases[2:4], "third": phases[4:]}


def mix(seed: int, session: Session, _: Path) -> Shape:
    chance = random.Random(seed)
    recipes = draw_recipes(chance)
    jobs = []
    spent = dict.fromkeys(MIX_AMOUNTS, 0.0)  # in seconds, by kind of work
    ideal = 0.0
    while ideal < MIX_SECONDS * session.scale:
        name = chance.choice(list(recipes))
        phases = [(kind, round(usual * chance.uniform(0.5, 1.5))) for kind, usual in recipes[name]]
        jobs.append(task(*phases, name=f"{PLUGIN}_{name}"))
        for kind, amount in phases:
            spent[kind] += amount / (BYTES_FILLED_A_MICROSECOND if kind == "hold" else 1) / 1e6
        total = sum(spent.values())
        ideal = max((total - spent["sleep"]) / CORES, spent["lock"], total / MOST_THREADS)
    # Fewer workers than this could not reach the ideal time even if none ever waited for another.
    fewest = math.ceil(sum(spent.values()) / ideal)
    return Shape(jobs, sorted({min(fewest * factor, MOST_THREADS) for factor in (1, 2, 4, 16)}))


SHAPES: dict[str, Callable[[Session, Path], Shape]] = {
    shape.__name__: shape for shape in (helper_threads, long_commands, ten_plugins, late_computing,
                                        memory_jobs, memory_commands, sqlite, server)}
DESCRIPTIONS = {name: shape.__doc__ for name, shape in SHAPES.items()}
for mix_seed in MIX_SEEDS:
    SHAPES[f"mix{mix_seed}"] = partial(mix, mix_seed)
    DESCRIPTIONS[f"mix{mix_seed}"] = "a seeded mix of computing, sleeping, locks, threads, memory"
