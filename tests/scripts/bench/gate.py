"""`make budgets`: fails if a size or a count is over its limit. It never judges a time."""

import sys
from functools import partial

from agents import TREADLE
from budgets import MEASUREMENTS
from report import attempt, judged, print_table
from support import unwind_on_signals


def main() -> int:
    gates = {name: [row for row in each.rows if row.gated] for name, each in MEASUREMENTS.items()}
    table = []
    for name, rows in gates.items():
        if rows:
            figures = attempt(name, partial(MEASUREMENTS[name].take, TREADLE))
            table += [[row.label, *judged(figures, row.key, row.limit)] for row in rows]
    print_table(["Row", "Limit", "Treadle", "Met"], table)
    return 0 if all(line[-1] == "yes" for line in table) else 1


if __name__ == "__main__":
    unwind_on_signals()
    sys.exit(main())
