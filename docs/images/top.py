#!/usr/bin/python3
"""Draws top.png from `jobmill top` in tmux, while a private daemon works through a backlog.

Needs tmux, python3-pil and fonts-dejavu-core. JOBMILL_BUILD names the build folder.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont  # type: ignore[import]

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests/e2e"))
from harness import Daemon  # noqa: E402

COLUMNS, ROWS = 80, 24
CELL_WIDTH, CELL_HEIGHT, MARGIN = 12, 24, 16
FONTS = Path("/usr/share/fonts/truetype/dejavu")
COLOURS = {"31": "#f47067", "32": "#57ab5a", "33": "#daaa3f", "36": "#39c5cf", "2": "#768390"}
SETTINGS = {"tasks": {"sleep": {"concurrency": 40}}}
SECONDS = 13


def record(daemon: Daemon) -> str:
    """The screen with its colours, after bursts of jobs that come faster than they end."""
    client = daemon.start(SETTINGS)
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(daemon.folder / "tmux")]
    subprocess.run([*tmux, "new", "-d", "-x", str(COLUMNS), "-y", str(ROWS),
                    "NO_COLOR= jobmill top --interval 250ms"], env=daemon.environment, check=True)
    try:
        client.submit("exec", {"argv": ["sleep", "14"]}, request_id="nightly-backup")
        for tick in range(SECONDS * 4):
            client.send_many(30 + 25 * (tick % 13), "submit", task="sha256",
                             args={"path": str(HERE / "top.py")})
            client.send_many(40 if tick > 16 else tick, "submit", task="sleep", args={"ms": 400})
            client.submit("sha256", {"path": "/missing"})
            time.sleep(0.25)
        return subprocess.check_output([*tmux, "capture-pane", "-e", "-p"], text=True)
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)


def draw(screen: str) -> Image.Image:
    size = (COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, "#1c2128")
    pen = ImageDraw.Draw(image)
    plain, bold = (ImageFont.truetype(str(FONTS / f"DejaVuSansMono{style}.ttf"), 20)
                   for style in ("", "-Bold"))
    colour, font = "#cdd9e5", plain
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            for code in codes.split(";"):
                colour = "#cdd9e5" if code in ("0", "39") else COLOURS.get(code, colour)
                font = {"0": plain, "1": bold}.get(code, font)
            place = (MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT)
            pen.text(place, character, colour, font)
            column += len(character)
    return image


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="jobmill-") as folder:
        daemon = Daemon(Path(folder))
        try:
            draw(record(daemon)).save(HERE / "top.png", optimize=True)
        finally:
            daemon.close()


if __name__ == "__main__":
    main()
