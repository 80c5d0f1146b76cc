"""A daemon that several ordinary users share: one to load it, and one to be timed beside that."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Connection, Json

from .bystander import bystander
from .servers import Jobmill, jobmill_with_tasks, scratch
from .session import Sample

# Accounts that every Debian system has.
LOADER, BYSTANDER, STRANGER = "nobody", "daemon", "bin"
METHODS = ("run", "submit")


@dataclass
class Stage:
    server: Jobmill
    sample: Sample

    def connect(self, user: str = LOADER) -> Connection:
        return self.server.daemon.connect_as(user)

    @contextmanager
    def timing(self) -> Iterator[None]:
        """The bystander calls while this is entered. It forks, so enter it before any flood."""
        with (bystander(self.connect(BYSTANDER), "run", self.sample),
              bystander(self.connect(BYSTANDER), "submit", self.sample)):
            yield
        self.sample["peak"] = self.server.peak_bytes()


@contextmanager
def staged(sample: Sample, tasks: dict[str, Json], state: Path | None = None,
           **settings: Json) -> Iterator[Stage]:
    """The loader is granted `tasks`, which have these settings. The stranger is granted nothing."""
    granted = {name: {"allow": {"users": [LOADER]}, **own} for name, own in tasks.items()}
    granted.setdefault("echo", {"allow": {"users": []}})["allow"]["users"].append(BYSTANDER)
    with jobmill_with_tasks({"socket": {"mode": "0666"}, "tasks": granted, **settings},
                            state) as server:
        server.daemon.folder.chmod(0o755)
        yield Stage(server, sample)


@contextmanager
def small_volume(size: int) -> Iterator[Path]:
    with scratch() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "none", folder],
                       check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
