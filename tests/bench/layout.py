"""Write src/sys/layout.ld anew, from the functions that an unstripped binary runs."""

import itertools
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import footprint
from agents import TREADLE, Treadle
from model import Reply
from rig import Session, rigged
from support import ROOT, expect

BREAKPOINT = 0xCC
# A pattern may bring this many idle bytes along for each function that it spares naming.
BYTES_A_PATTERN = 30
HEAD = """\
/* Puts the code that common runs use side by side. The kernel maps 64 KiB of a program around each
   page that it touches, so idle code costs memory unless it lies apart. This changes only the order
   of functions, and a stale pattern is harmless. `make layout` writes it. */
"""


@dataclass(frozen=True)
class Function:
    offset: int
    size: int
    symbol: str
    words: tuple[str, ...]


def functions(binary: Path) -> list[Function]:
    def output(*command: str) -> str:
        return subprocess.check_output([*command, binary], text=True)

    code = re.search(r"LOAD +(\S+) +(\S+) .* R E", output("readelf", "-lW"))
    assert code
    shift, found = int(code[2], 16) - int(code[1], 16), []
    for plain, readable in zip(
        *(output("nm", it).splitlines() for it in ("-pS", "-pSC")), strict=True
    ):
        if match := re.fullmatch(r"(\w+) (\w+) [tT] (\S+)", plain):
            words = [it for it in re.findall(r"[A-Za-z]\w+", readable[36:]) if it in match[3]]
            distinct = tuple(dict.fromkeys(words))
            found.append(Function(int(match[1], 16) - shift, int(match[2], 16), match[3], distinct))
    expect(found, f"{binary} is stripped")
    return found


def converse(agent: Treadle, *replies: Reply) -> None:
    with rigged(agent, *replies) as rig:
        Session(agent, rig).turn()


def uses(every: list[Function], folder: Path) -> dict[str, set[Function]]:
    """Each kind of run needs most of what those before it do."""
    trapped, log, agent = folder / "treadle", folder / "log", Treadle()
    content = bytearray(TREADLE.installed.read_bytes())
    for function in every:
        content[function.offset] = BREAKPOINT
    trapped.write_bytes(content)
    trapped.chmod(0o700)
    tracer = Path(__file__).with_name("tracer.py")
    agent.program = (Path(sys.executable), tracer, log, TREADLE.installed, trapped)
    calls = [Reply(words=50, calls=[call]) for call in footprint.everyday_calls(0)]
    runs: dict[str, Callable[[], object]] = {
        "a one-shot": lambda: footprint.request(agent),
        "serve": lambda: converse(agent, Reply(words=20_000)),
        "tools": lambda: converse(agent, *calls),
        "TLS": lambda: footprint.https(agent),
    }
    used = {}
    for name, run in runs.items():
        run()
        offsets = set(map(int, log.read_text().split()))
        used[name] = {function for function in every if function.offset in offsets}
    return used


def script(every: list[Function], used: dict[str, set[Function]]) -> str:
    """Patterns are made of names alone, so that they outlast changes of code and compiler."""
    placed: set[Function] = set()

    @cache
    def matching(words: tuple[str, ...]) -> list[Function]:
        pattern = re.compile(".*".join(words))
        candidates = matching(words[:-1]) if len(words) > 1 else every
        return [it for it in candidates if words[-1] in it.symbol and pattern.search(it.symbol)]

    def worth(words: tuple[str, ...], wanted: set[Function]) -> tuple[int, int]:
        new = (it for it in matching(words) if it not in placed)
        return sum(BYTES_A_PATTERN if it in wanted else -it.size for it in new), -len(words)

    text = HEAD + "SECTIONS {\n  .text.used : {\n"
    for name, wanted in used.items():
        patterns = []
        for function in sorted(wanted, key=lambda it: it.words):
            choices = (
                it for n in (1, 2, 3) for it in itertools.combinations(function.words[:9], n)
            )
            choices = (it for it in choices if function in matching(it))
            if function not in placed and (
                best := max(choices, key=lambda it: worth(it, wanted), default=None)
            ):
                placed.update(matching(best))
                patterns.append(f".text.*{'*'.join(best)}*")
        size = sum(it.size for it in placed) // 1000
        print(f"For {name}: {len(patterns)} patterns, and {size} kB in all.")
        lines = textwrap.wrap(f"*({' '.join(sorted(patterns))})", 96)
        text += f"    /* For {name}. */\n" + "".join(f"    {line}\n" for line in lines)
    return text + "  }\n} INSERT BEFORE .text;\n"


def main() -> None:
    every = functions(TREADLE.installed)
    with tempfile.TemporaryDirectory() as folder:
        (ROOT / "src/sys/layout.ld").write_text(script(every, uses(every, Path(folder))))


if __name__ == "__main__":
    main()
