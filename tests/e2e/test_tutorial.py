"""Follows docs/tutorial.md as an ordinary user, and compares what each step prints."""

import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from doc_support import reads_as
from harness import BUILD, DEADLINE, ROOT

MARK = "==== next\n"


def steps_in(page: str) -> list[tuple[str, str]]:
    """Each is a command and what it is to print."""
    steps = []
    for prose, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.S):
        if language == "console":
            steps += re.findall(r"^\$ (.*\n)((?:[^$].*\n)*)", block, re.M)
        elif language != "sh":
            [name] = re.findall(r"Save this as `(.*?)`", prose)
            steps.append((f"cat >{name} <<'END'\n{block}END\n", ""))
    return steps


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.unsanitized
def test_the_tutorial(folder: Path) -> None:
    port = free_port()
    page = (ROOT / "docs/tutorial.md").read_text().replace("8484", str(port))
    steps = steps_in(page.replace("$ jobmill web", f"$ jobmill web --listen 127.0.0.1:{port}"))
    assert len(steps) > 30

    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / ".local"], check=True,
                   capture_output=True)
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    (folder / "run").mkdir(mode=0o700)
    for each in (folder, folder / "run", folder / ".local"):
        shutil.chown(each, user.pw_uid, user.pw_gid)
    environment = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder / "run"),
                   "PATH": f"{folder}/.local/bin:{os.environ['PATH']}"}
    script = "".join(f"{command}echo -n '{MARK}'\n" for command, _ in steps)
    with subprocess.Popen(["bash", "-c", script], env=environment, cwd=folder, text=True,
                          user=user.pw_uid, group=user.pw_gid, start_new_session=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as shell:
        try:
            printed = shell.communicate(timeout=4 * DEADLINE)[0].split(MARK)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    for (command, expected), actual in zip(steps, printed[:-1], strict=True):
        assert reads_as(expected, actual), (command, actual)
