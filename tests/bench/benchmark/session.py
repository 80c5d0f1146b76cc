"""Alternates timed runs, and gathers a suite's tables and goals."""

import fcntl
import json
import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Sample = dict[str, float]
Contender = Callable[[], Sample]
Format = Callable[[float], str]

MIB = 1 << 20


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{number(seconds * scale)} {unit}"


def mebibytes(size: float) -> str:
    return f"{number(size / MIB)} MiB"


def whole(value: float) -> str:
    return f"{value:,.0f}"


class Series:
    """The samples of one contender."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []

    def add(self, sample: Sample) -> None:
        if "jobs" in sample:
            sample["rate"] = sample["jobs"] / sample["seconds"]
            if "cpu" in sample:
                sample["cpu_each"] = sample["cpu"] / sample["jobs"]
        self.samples.append(sample)

    def __getitem__(self, figure: str) -> float:
        return statistics.median(sample[figure] for sample in self.samples)

    def show(self, figure: str, form: Format = number) -> str:
        """The median, and half the range as a share of it."""
        values = [sample[figure] for sample in self.samples]
        if len(values) == 1 or self[figure] == 0:
            return form(self[figure])
        return f"{form(self[figure])} ±{(max(values) - min(values)) / 2 / self[figure]:.0%}"


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, ["---"] * len(columns), *rows))


@dataclass
class Session:
    """One run of one suite."""

    runs: int
    lock: Path | None
    scale: float
    loads: Sequence[str]
    shapes: Sequence[str]
    sweeps: bool
    text: str = ""
    goals: list[list[str]] = field(default_factory=list)
    samples: dict[str, dict[str, list[Sample]]] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return math.ceil(count * self.scale)

    def scaled_seconds(self, seconds: float) -> float:
        return max(seconds * self.scale, 2)

    @contextmanager
    def quiet_machine(self) -> Iterator[None]:
        if self.lock is None:
            yield
            return
        with self.lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def compare(self, title: str, contenders: Mapping[str, Contender],
                runs: int | None = None) -> dict[str, Series]:
        """Runs the contenders in turn. One that takes seconds and is far behind runs only once."""
        results = {name: Series() for name in contenders}
        with self.quiet_machine():
            for _ in range(runs or self.runs):
                for name, contender in contenders.items():
                    if not is_hopeless(results[name], results):
                        results[name].add(contender())
        self.samples[title] = {name: series.samples for name, series in results.items()}
        return results

    def once(self, title: str, contender: Contender) -> Series:
        return self.compare(title, {"Jobmill": contender}, runs=1)["Jobmill"]

    def table(self, title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        text = f"### {title}\n\n{markdown_table(columns, rows)}\n"
        print(text, end="", flush=True)
        self.text += text

    def goal(self, name: str, measured: float, *, least: float = -math.inf,
             most: float = math.inf, unit: str = "×") -> None:
        target = f"≥ {least:,.10g}" if math.isfinite(least) else f"≤ {most:,.10g}"
        verdict = "met" if least <= measured <= most else "**missed**"
        self.goals.append([name, target + unit, number(measured) + unit, verdict])

    def save(self, path: Path, machine: str) -> None:
        record = {"machine": machine, "tables": self.text, "goals": self.goals,
                  "samples": self.samples}
        path.write_text(json.dumps(record, indent=1, ensure_ascii=False))


def is_hopeless(series: Series, rivals: Mapping[str, Series]) -> bool:
    if not series.samples or series.samples[0].get("seconds", 0) < 2:
        return False
    return 3 * series["rate"] < max(rival["rate"] for rival in rivals.values())


def load_record(path: Path) -> Any:
    return json.loads(path.read_text())
