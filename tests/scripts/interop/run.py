"""Test Treadle against other people's programs, on loopback.

A suite is a file suite_NAME.py in this folder, and its tests are its functions named test_*.
"""

import importlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import support


def passes(title: str, test: Callable[[], None]) -> bool:
    try:
        test()
    except Exception:
        print(f"FAILED  {title}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"ok      {title}", flush=True)
    return True


def main() -> int:
    files = sorted(Path(__file__).parent.glob("suite_*.py"))
    results = [
        passes(f"{suite}: {name.removeprefix('test_').replace('_', ' ')}", test)
        for suite in support.chosen(__doc__, [file.stem.removeprefix("suite_") for file in files])
        for name, test in dict(vars(importlib.import_module(f"suite_{suite}"))).items()
        if name.startswith("test_")
    ]
    return support.tally(results)


if __name__ == "__main__":
    support.unwind_on_signals()
    sys.exit(main())
