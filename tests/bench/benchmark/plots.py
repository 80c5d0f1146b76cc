"""Draws the pictures in docs/images from saved results."""

import statistics
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure  # type: ignore[import]

from .adaptation import PHASES, TIMELINE_IDLE_TIMEOUT
from .pools import CLASSIC_JOBS
from .session import Sample, load_record, number

OURS = "#1565c0"
THEIRS = "#9e9e9e"
OTHERS = ("#ef6c00", "#2e7d32", "#8e24aa")

BARS_IN_ROWS = (5, 3)

# Suite, comparison, figure, scale, title.
SPEED_PANELS = (
    ("small", "Small jobs", "rate", 1e-3, "Small jobs, thousands a second"),
    ("latency", "Round trip", "p50", 1e6, "Round trip, µs (less is better)"),
    ("durable", "Durable jobs", "rate", 1e-3, "Jobs synced to disk, thousands a second"),
    ("large", "64 kB jobs", "rate", 1e-3, "64 kB jobs, thousands a second"),
)


def median(samples: list[Sample], figure: str) -> float:
    return statistics.median(sample[figure] for sample in samples)


def new_figure(height: float, rows: int = 1, columns: int = 1,
               **grid: object) -> tuple[Any, list[Any]]:
    figure = Figure(figsize=(9, height), dpi=110, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, gridspec_kw=grid).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def draw_speed(results: Path) -> Any:
    figure, panels = new_figure(3.8, 2, 2, height_ratios=BARS_IN_ROWS, hspace=0.1)
    for index, (suite, comparison, measure, scale, title) in enumerate(SPEED_PANELS):
        panel, bars_in_row = panels[index], BARS_IN_ROWS[index // 2]
        samples = load_record(results / f"{suite}.json")["samples"][comparison]
        best: dict[str, float] = {}
        for name, runs in samples.items():
            system, _, variant = name.partition(",")
            if not (variant and system == "Jobmill"):  # only a peer is shown at its best variant
                value = median(runs, measure) * scale
                best[system] = (min if measure == "p50" else max)(best.get(system, value), value)
        names = sorted(best, key=best.__getitem__, reverse=measure == "p50")
        bars = panel.barh(names, [best[name] for name in names], height=0.7,
                          color=[OURS if name == "Jobmill" else THEIRS for name in names])
        panel.bar_label(bars, [number(best[name]) for name in names], padding=3)
        panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
        panel.margins(x=0.18)
        panel.set_ylim(len(names) - bars_in_row - 0.5, len(names) - 0.5)
        panel.set_xticks([])
        panel.tick_params(left=False)
        panel.spines["bottom"].set_visible(False)
    return figure


def draw_classic(results: Path) -> Any:
    samples = load_record(results / "classic.json")["samples"]
    rows = [samples[f"{jobs} jobs"] for jobs in CLASSIC_JOBS]
    figure, (panel,) = new_figure(3.8)
    for name, colour, marker in zip(rows[0], (*OTHERS, OURS), "s^vo"):
        panel.loglog(CLASSIC_JOBS, [1000 * median(row[name], "seconds") for row in rows],
                     marker=marker, color=colour, label=name)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    panel.set(xlabel="Jobs that sleep 5 ms", ylabel="Total time, ms",
              title="The classic rule and the default one, at most 500 threads")
    panel.grid(alpha=0.3)
    panel.legend(frameon=False)
    return figure


def draw_timeline(results: Path) -> Any:
    samples = load_record(results / "adaptation.json")["samples"]["Timeline"]["Jobmill"]
    times = [sample["at"] for sample in samples]
    figure, (panel,) = new_figure(3.8)
    panel.plot(times, [sample["threads"] for sample in samples], color=OURS, label="Threads")
    panel.plot(times, [sample["running"] + sample["blocked"] for sample in samples],
               color=OTHERS[0], linestyle="--", label="Threads on a job")
    for phase, name in enumerate(PHASES):
        start = next(sample["at"] for sample in samples if sample["phase"] == phase)
        panel.axvline(start, color=THEIRS, linewidth=0.8)
        panel.text(start + 0.02, 800, name)
    panel.set_yscale("symlog", linthresh=2, linscale=0.4)
    ticks = [0, 2, 10, 100, 500]
    panel.set_yticks(ticks, map(str, ticks))
    panel.set(xlabel="Seconds", ylim=(0, 1400),
              title=f"One task whose work changes, with idle_timeout {TIMELINE_IDLE_TIMEOUT} s")
    panel.legend(frameon=False, loc="center right")
    return figure


def draw_all(results: Path, images: Path) -> None:
    images.mkdir(parents=True, exist_ok=True)
    for name, draw in (("speed", draw_speed), ("pool-classic", draw_classic),
                       ("pool-threads", draw_timeline)):
        try:
            draw(results).savefig(images / f"{name}.png", facecolor="white")
        except FileNotFoundError as error:
            print(f"{name}.png is not drawn: run the suite {Path(error.filename).stem} first")
