"""What a round writes to the state folder, which on a device is flash that wears.

A round is one request and one call. Each figure is a run of 200 rounds less one of 100, as strace
counts its writes and syncs. The model's scripted replies have no text, and the files are small."""

import re
import subprocess

from figures_audit import script
from support import Json, debian_program, scratch

ROUNDS = 100
SYNCS = ("fsync", "fdatasync", "syncfs")


def call(tool: str, number: int) -> Json:
    arguments = {
        "read": {"path": "notes", "limit": number + 1},
        "shell": {"command": f"echo {number}"},
        "write": {"path": "notes", "content": f"{number}\n"},
    }
    return {"calls": [{"name": tool, "arguments": arguments[tool]}]}


def traced(binary: str, tool: str, rounds: int) -> tuple[int, int]:
    """Return the bytes that went to the state folder, and the syncs of any file."""
    with scratch({"TREADLE_PROVIDER": "script"}) as place:
        (place.project / "notes").write_text("A line\n")
        model = script(place, [call("read", 0), *(call(tool, n) for n in range(rounds)), "ok"])
        logs = place.home.parent / "trace"
        calls = ",".join(["write", "writev", "pwrite64", *SYNCS])
        trace = [debian_program("strace", "strace"), "-ffy", "-s0", f"-o{logs}", f"-e{calls}"]
        run = [*trace, binary, "run", model, "go"]
        subprocess.run(run, cwd=place.project, env=place.env, capture_output=True, check=True)
        log = "".join(path.read_text() for path in logs.parent.glob("trace.*"))
        written = re.findall(rf"(?m)^p?write\w*\(\d+<{re.escape(str(place.home))}/.* = (\d+)$", log)
        return sum(map(int, written)), sum(line.startswith(SYNCS) for line in log.splitlines())


def measure(binary: str) -> dict[str, float]:
    figures = {}
    for tool in ("read", "shell", "write"):
        short, long = (traced(binary, tool, rounds) for rounds in (ROUNDS, 2 * ROUNDS))
        figures[f"{tool}_round_bytes"] = (long[0] - short[0]) / ROUNDS
        figures[f"{tool}_round_syncs"] = (long[1] - short[1]) / ROUNDS
    return figures
