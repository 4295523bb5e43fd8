"""`make static-budgets`: fails if a static binary is larger than its limit."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import cross
import pack

# In millions of bytes. The first has a budget of 1.1, which it misses; this stops it from growing.
LIMITS = {
    ("armv7", cross.NO_TLS): 1.24,
    ("armv7", "treadle-core"): 1.6,
    ("armv7", "treadle"): 2.7,
    ("x86_64", "treadle"): 3.9,
}


def main() -> int:
    misses = 0
    for (processor, name), limit in LIMITS.items():
        size = len(cross.binary(cross.PROCESSORS[processor], name))
        is_met = size <= limit * 1e6
        print(f"{'ok' if is_met else 'MISSED':8}{processor} {name}: {size:,} bytes of {limit} MB")
        misses += not is_met
    # This fails if the help has changed so that `make dist` could make no man page of it.
    pack.documents()
    return min(misses, 1)


if __name__ == "__main__":
    sys.exit(main())
