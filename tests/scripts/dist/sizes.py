"""`make static-budgets`: fails if a static binary is larger than its budget."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import cross

# In millions of bytes.
BUDGETS = {
    ("armv7", cross.NO_TLS): 1.1,
    ("armv7", "treadle-core"): 1.6,
    ("armv7", "treadle"): 2.7,
    ("x86_64", "treadle"): 3.9,
}


def main() -> int:
    misses = 0
    for (processor, name), budget in BUDGETS.items():
        size = len(cross.binary(cross.PROCESSORS[processor], name))
        is_met = size <= budget * 1e6
        print(f"{'ok' if is_met else 'MISSED':8}{processor} {name}: {size:,} bytes of {budget} MB")
        misses += not is_met
    return min(misses, 1)


if __name__ == "__main__":
    sys.exit(main())
