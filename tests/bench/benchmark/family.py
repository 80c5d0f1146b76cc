"""Follows the memory of a daemon's runners and of all that they start."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PERIOD = 0.025
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Family:
    """The descendants of one process, without that process."""

    def __init__(self, ancestor: int) -> None:
        self.ancestor = ancestor
        self.peak_bytes = 0
        # Each process is looked up once, since the time for this is taken from the jobs.
        self.known: dict[int, bool] = {}

    def includes(self, pid: int) -> bool:
        if pid not in self.known:
            parent = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[1])
            self.known[pid] = parent == self.ancestor or (parent != 0 and self.includes(parent))
        return self.known[pid]

    def anonymous_bytes(self) -> int:
        """Leaves out mapped files, which would count once for each process that shares them."""
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self.known = {pid: answer for pid, answer in self.known.items() if pid in pids}
        pages = 0
        for pid in pids:
            with suppress(OSError):  # it has ended
                if self.includes(pid):
                    _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_bytes().split()
                    pages += int(resident) - int(shared)
        return pages * PAGE_BYTES

    def follow(self, done: threading.Event) -> None:
        while not done.wait(PERIOD):
            self.peak_bytes = max(self.peak_bytes, self.anonymous_bytes())


@contextmanager
def followed(ancestor: int) -> Iterator[Family]:
    family = Family(ancestor)
    family.peak_bytes = family.anonymous_bytes()
    done = threading.Event()
    thread = threading.Thread(target=family.follow, args=(done,))
    thread.start()
    try:
        yield family
    finally:
        done.set()
        thread.join()
