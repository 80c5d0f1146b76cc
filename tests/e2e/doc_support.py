"""Takes the examples out of the docs, and runs them."""

import re
import subprocess
from typing import Any

from harness import DEADLINE, ROOT, Daemon

SDK = {"CPLUS_INCLUDE_PATH": str(ROOT / "plugins/sdk/include")}


def blocks(page: str, language: str, heading: str = "") -> list[str]:
    text = (ROOT / page).read_text()
    if heading:
        text = text.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def reads_as(shown: str, printed: str) -> bool:
    """In the docs, … stands for what differs from run to run."""
    return bool(re.fullmatch(re.escape(shown).replace("…", ".+"), printed))


def recipe(daemon: Daemon, heading: str, language: str) -> list[str]:
    return [
        text.replace("/srv", str(daemon.folder))
        for text in blocks("docs/recipes.md", language, heading)
    ]


def shell(daemon: Daemon, script: str, **run: Any) -> str:
    options = {"env": {**daemon.environment, **SDK}, "cwd": daemon.folder, **run}
    return subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=3 * DEADLINE,
        **options,
    )
