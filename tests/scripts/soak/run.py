"""Treadle over a long time, in tight places, and with input that passes its limits."""

import sys
from collections.abc import Callable

import confined
import doors
import turns
from support import Failure, chosen, tally, unwind_on_signals

CHECKS: dict[str, Callable[[], str]] = {
    "turns": turns.soak,
    "doors": doors.refusals,
    "user": confined.as_another_user,
    "ulimit": confined.under_ulimit,
    "cgroup": confined.in_a_cgroup,
    "chroot": confined.in_a_chroot,
}


def main() -> int:
    unwind_on_signals()
    results = []
    for name in chosen(__doc__, list(CHECKS)):
        try:
            print(f"ok   {name}: {CHECKS[name]()}", flush=True)
            results.append(True)
        except confined.Unavailable as cause:
            print(f"skip {name}: {cause}", flush=True)
        except Failure as problem:
            print(f"FAIL {name}: {problem}", flush=True)
            results.append(False)
    return tally(results)


if __name__ == "__main__":
    sys.exit(main())
