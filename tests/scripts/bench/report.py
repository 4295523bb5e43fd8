"""Figures as Markdown, and failures as what they are."""

import math
import sys
from collections.abc import Callable, Sequence

from processes import family
from rig import Figures


def attempt(what: str, take: Callable[[], Figures]) -> Figures | None:
    """None if it fails, so that one fault does not cost the rest of a long run."""
    print(f"Measuring {what}", file=sys.stderr)
    try:
        with family():
            return take()
    except Exception as error:
        print(f"FAILED {what}: {type(error).__name__}: {error}", file=sys.stderr)
        return None


def number(value: float) -> str:
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.2f}"


def cell(figures: Figures | None, key: str) -> str:
    if figures is None:
        return "failed"
    return number(figures[key]) if key in figures else ""


def judged(figures: Figures | None, key: str, budget: float | None) -> list[str]:
    """The cells for the budget, Treadle's figure, and whether that meets it."""
    if budget is None:
        return ["", cell(figures, key), ""]
    met = "not measured"
    if figures and key in figures:
        met = "yes" if figures[key] <= budget else "**no**"
    return [f"≤ {number(budget)}" if budget else "0", cell(figures, key), met]


def print_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        lines = [head, ["---"] * len(head), *rows]
        print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)
