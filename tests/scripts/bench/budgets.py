"""Every row of the table: what measures it, and its budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import confinement
import footprint
import rollback
from rig import Figures


@dataclass(frozen=True)
class Row:
    label: str
    key: str
    limit: float | None = None
    # `limit` is this many times less than the best rival's known figure. A rival that does better
    # in the same run lowers it; one that is slower, or absent, never raises it.
    times_less: int = 0
    # The budget is this many times the floor.
    times_floor: int = 0
    # A size or a count, which `make budgets` holds to its limit.
    gated: bool = False

    def budget(self, floor: float | None, rivals: Sequence[float]) -> float | None:
        if self.times_floor:
            return floor and floor * self.times_floor
        if self.times_less and self.limit:
            return min([self.limit, *(rival / self.times_less for rival in rivals)])
        return self.limit


@dataclass(frozen=True)
class Measurement:
    # Takes an agent, and if it `grows`, a scale.
    take: Callable[..., Figures]
    rows: Sequence[Row]
    floor: Callable[[], Figures] | None = None
    grows: bool = False
    with_rivals: bool = True


MEASUREMENTS = {
    "size": Measurement(
        footprint.size,
        [
            Row("Binary, MB", "mb", 4.4, gated=True),
            Row("`treadle-core`, MB", "core_mb", 3.0, gated=True),
        ],
    ),
    "crates": Measurement(
        footprint.crates, [Row("Crates", "crates", 52, gated=True)], with_rivals=False
    ),
    "startup": Measurement(
        footprint.startup,
        [Row("Spawn to first line, ms", "first_line_ms", 2.7, times_less=1)],
        footprint.startup_floor,
    ),
    "oneshot": Measurement(
        footprint.oneshot,
        [
            Row("One-shot: wall, ms", "wall_ms", 182 / 20, times_less=20),
            Row("One-shot: peak RSS, MiB", "peak_mib", 5),
        ],
        footprint.oneshot_floor,
    ),
    "request": Measurement(
        footprint.request,
        [
            Row("First request with `--tools core`, B", "core_bytes", 4000, gated=True),
            Row("First request, B", "bytes", 9000, gated=True),
        ],
    ),
    "deltas": Measurement(
        footprint.deltas,
        [
            Row("100,000 deltas: CPU, ms", "cpu_ms", 370 / 3, times_less=3),
            Row("100,000 deltas: peak RSS, MiB", "peak_mib", 8),
        ],
        footprint.deltas_floor,
        grows=True,
    ),
    "rounds": Measurement(
        footprint.rounds,
        [
            Row("200 shell rounds: own CPU a round, ms", "own_cpu_ms", 11.7 / 10, times_less=10),
            Row("200 shell rounds: CPU a round with children, ms", "all_cpu_ms"),
            Row("200 shell rounds: peak RSS, MiB", "peak_mib"),
            Row("200 shell rounds: new connections", "connections", 0, gated=True),
            Row("200 shell rounds: prefix breaks", "prefix_breaks", 0, gated=True),
        ],
        footprint.rounds_floor,
        grows=True,
    ),
    "idle": Measurement(
        footprint.idle, [Row("Idle wake-ups in 10 s", "wakeups", 0, gated=True)], grows=True
    ),
    "flood": Measurement(
        footprint.flood,
        [
            Row("500 MB of tool output: CPU, ms", "cpu_ms"),
            Row("500 MB of tool output: peak RSS, MiB", "peak_mib", 8),
            Row("500 MB of tool output: disk, MB", "disk_mb", 20),
        ],
        footprint.flood_floor,
        grows=True,
    ),
    "noread": Measurement(
        footprint.noread, [Row("Client stops reading: peak RSS, MiB", "peak_mib", 12)], grows=True
    ),
    "stall": Measurement(
        footprint.stall,
        [
            Row("Interrupt a stalled stream: turn ended, ms", "ended_ms", 5),
            Row("Interrupt a stalled stream: socket closed, ms", "closed_ms", 5),
        ],
    ),
    "interrupt": Measurement(
        footprint.interrupt, [Row("Commands left after an interrupt", "left", 0, gated=True)]
    ),
    "crash": Measurement(
        footprint.crash, [Row("Processes left after `kill -9`", "left", 0, gated=True)]
    ),
    "https": Measurement(
        footprint.https,
        [Row("50 tool calls over HTTPS: peak RSS, MiB", "peak_mib", 6)],
        grows=True,
        with_rivals=False,
    ),
    "atomic": Measurement(
        rollback.atomic,
        [Row("`--atomic` on 20,000 files: added, s", "added_s", 1)],
        with_rivals=False,
    ),
    "rollback": Measurement(
        rollback.deleted,
        [
            Row("Rolling back 200,000 deleted files: peak RSS, MiB", "peak_mib", 40),
            Row("Rolling back 200,000 deleted files: the whole run, s", "wall_s"),
        ],
        with_rivals=False,
    ),
    "sandbox": Measurement(
        confinement.cost,
        [
            Row("The sandbox adds to a command, ms", "command_ms", 1),
            Row("The sandbox adds to a compile of 200 C files, %", "compile_percent", 5),
        ],
        with_rivals=False,
    ),
    "verify": Measurement(
        confinement.verify,
        [Row("`audit verify` of 5,000 rounds: CPU, s", "cpu_s", 2)],
        with_rivals=False,
    ),
    "grep": Measurement(
        footprint.grep,
        [
            Row(f"`grep` for {name}: {label}, ms", f"{name} {key}", times_floor=3)
            for name in footprint.PATTERNS
            for label, key in (("CPU", "cpu_ms"), ("wall", "wall_ms"))
        ],
        footprint.grep_floor,
        grows=True,
        with_rivals=False,
    ),
}
