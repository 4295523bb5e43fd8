"""What Linux knows of the processes below this one. No other process is ever signalled."""

import ctypes
import os
import resource
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from support import expect

PR_SET_CHILD_SUBREAPER = 36
CPUCLOCK_SCHED = 2


def status(path: Path, field: str) -> int:
    """A number from a `status` file, or 0 if its process or thread has ended."""
    with suppress(OSError, IndexError):
        return int(path.read_text(errors="replace").split(f"\n{field}:")[1].split()[0])
    return 0


def peak_mib(pid: int) -> float:
    peak = status(Path(f"/proc/{pid}/status"), "VmHWM")
    expect(peak, "the process ended before its memory was read")
    return peak / 1024


def cpu_seconds(pid: int) -> float:
    """The nanosecond counter of `schedstat`, summed over all threads, the ended ones too."""
    return time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED)


def reaped_cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def wakeups(pid: int, seconds: float) -> int:
    def switches() -> dict[Path, int]:
        threads = Path(f"/proc/{pid}/task").glob("*/status")
        return {thread: status(thread, "voluntary_ctxt_switches") for thread in threads}

    before = switches()
    time.sleep(seconds)
    after = switches()
    expect(status(Path(f"/proc/{pid}/status"), "VmHWM"), "the process ended while idle")
    return sum(max(count - before.get(thread, 0), 0) for thread, count in after.items())


def until(condition: Callable[[], object], seconds: float) -> bool:
    """Polls, since nothing announces that a grandchild has begun or ended."""
    deadline = time.monotonic() + seconds
    while not (met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met


def parents() -> dict[int, int]:
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return {pid: status(Path(f"/proc/{pid}/status"), "PPid") for pid in pids}


class Family:
    """The processes started from now on. This one becomes a subreaper, so that their orphans stay
    below it, which needs neither root nor a namespace."""

    def __init__(self) -> None:
        adopts = ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        expect(adopts, "this process cannot become a subreaper")
        # A shell can hand over children of its own, as with `> >(tee log)`.
        self.older = {pid for pid, parent in parents().items() if parent == os.getpid()}

    def children(self) -> set[int]:
        return {pid for pid, parent in parents().items() if parent == os.getpid()} - self.older

    def commands(self) -> list[str]:
        """The command line of each one that is alive."""
        found, tree, generation = [], parents(), self.children()
        while generation:
            for pid in generation:
                with suppress(OSError):
                    found.append(Path(f"/proc/{pid}/cmdline").read_text(errors="replace"))
            generation = {pid for pid, parent in tree.items() if parent in generation}
        return [command.replace("\0", " ").strip() for command in found if command]

    def end(self) -> None:
        """A generation at a time: the id of a child that is not yet reaped cannot be another's."""
        while children := self.children():
            for pid in children:
                # A Popen that is being dropped can reap it first.
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


@contextmanager
def family() -> Iterator[Family]:
    started = Family()
    try:
        yield started
    finally:
        started.end()
