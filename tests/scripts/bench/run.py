"""`make bench`: Treadle's footprint beside its budgets, its floors and the installed rivals.
A missed budget is only reported; the exit code is 1 if something could not be measured."""

import importlib
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from agents import RIVALS, TREADLE
from budgets import MEASUREMENTS
from report import attempt, cell, judged, number, print_table
from rig import Agent, Figures
from support import chosen, unwind_on_signals

SCALE = 10
FEATURES = sorted(
    path.stem.removeprefix("figures_") for path in Path(__file__).parent.glob("figures_*.py")
)


def isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def start_again_isolated() -> None:
    """Returns only if this machine gives no network namespace with loopback alone."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    inside = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    with suppress(OSError, subprocess.CalledProcessError):
        links = subprocess.check_output([*inside, "ip", "-oneline", "link"])
        if len(links.splitlines()) == 1:
            os.execvp("unshare", [*inside, sys.executable, *sys.argv])


def usable_rivals() -> list[Agent]:
    wanted = os.environ.get("RIVALS", "").lower().split()
    rivals = [rival for rival in RIVALS if rival.installed.exists()]
    rivals = [rival for rival in rivals if not wanted or rival.name.lower() in wanted]
    if rivals and not isolated():
        start_again_isolated()
        print("The rivals are left out: there is no loopback-only network namespace for them.\n")
        return []
    return rivals


def compared(name: str, rivals: Sequence[Agent]) -> list[list[str]]:
    each = MEASUREMENTS[name]
    take = partial(each.take, TREADLE)
    ours = attempt(name, take)
    floor = attempt(f"{name}: the floor", each.floor) if each.floor else {}
    theirs = [
        attempt(f"{name}: {rival.name}", partial(each.take, rival)) if each.with_rivals else {}
        for rival in rivals
    ]
    grown = attempt(f"{name}: {SCALE} times the size", partial(take, SCALE)) if each.grows else {}
    lines = []
    for row in each.rows:
        known = [figures[row.key] for figures in theirs if figures and row.key in figures]
        budget = row.budget((floor or {}).get(row.key), known)
        others = (cell(figures, row.key) for figures in (grown, floor, *theirs))
        lines.append([row.label, *judged(ours, row.key, budget), *others])
    return lines


def of_feature(name: str) -> list[list[str]]:
    def take() -> Figures:
        return dict(importlib.import_module(f"figures_{name}").measure(str(TREADLE.installed)))

    figures = attempt(name, take)
    return [[name, f"`{key}`", number(n)] for key, n in (figures or {}).items()] or [
        [name, "", "failed"]
    ]


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    processor = about.strip(" \t:") or os.uname().machine
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux {os.uname().release}"


def main() -> int:
    names = chosen(__doc__, [*MEASUREMENTS, *FEATURES])
    if not TREADLE.installed.is_file():
        sys.exit(f"{TREADLE.installed} does not exist.\nRun `make build`, or set TREADLE_BIN.")
    rivals, load = usable_rivals(), os.getloadavg()[0]
    table = [line for name in names if name in MEASUREMENTS for line in compared(name, rivals)]
    head = ["Row", "Budget", "Treadle", "Met", f"At {SCALE} times the size", "Floor"]
    print_table([*head, *(rival.name for rival in rivals)], table)
    features = [line for name in names if name in FEATURES for line in of_feature(name)]
    print_table(["Feature", "Figure", "Treadle"], features)
    print(f"{machine()}; load {load:.1f} before and {os.getloadavg()[0]:.1f} after.")
    return int(any("failed" in line for line in table + features))


if __name__ == "__main__":
    unwind_on_signals()
    sys.exit(main())
