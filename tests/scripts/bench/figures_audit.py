"""A 100 MB journal, verified and resumed."""

import json
import statistics
import subprocess
import time

from support import Command, Place, expect, scratch

JOURNAL_BYTES = 100_000_000


def seconds(place: Place, command: Command, runs: int = 3) -> float:
    def once() -> float:
        start = time.monotonic()
        subprocess.run(command, cwd=place.project, env=place.env, capture_output=True, check=True)
        return time.monotonic() - start

    return statistics.median(once() for _ in range(runs))


def peak_mib(place: Place, command: Command) -> float:
    report = place.home / "peak"
    seconds(place, ["/usr/bin/time", "-f%M", f"-o{report}", *command], runs=1)
    return int(report.read_text()) / 1024


def script(place: Place, replies: list[object]) -> str:
    path = place.home / "script.json"
    path.write_text(json.dumps({"replies": replies, "repeat": True}))
    return f"--model={path}"


def measure(binary: str) -> dict[str, float]:
    with scratch({"TREADLE_PROVIDER": "script", "TREADLE_CONTEXT_WINDOW": "128000"}) as place:
        (place.project / "source").write_text(("fn of_some(source: &Text) {} " * 3 + "\n") * 300)
        # The same call again and again would be stopped as a loop.
        reads = [
            {"name": "read", "arguments": {"path": "source", "limit": 300 + n}} for n in range(3600)
        ]
        model = script(place, [{"calls": [read]} for read in reads])
        run: Command = [binary, "run", model, "--max-turns=3600", "go"]
        subprocess.run(run, cwd=place.project, env=place.env, capture_output=True, check=False)
        [journal] = (place.home / "sessions").iterdir()
        expect(journal.stat().st_size >= JOURNAL_BYTES, f"only {journal.stat().st_size} bytes")
        verify: Command = [binary, "audit", "verify", journal]
        return {
            "journal_mb": journal.stat().st_size / 1e6,
            "sha256sum_s": seconds(place, ["sha256sum", journal]),
            "verify_chain_s": seconds(place, [*verify, "--chain-only"]),
            "verify_all_s": seconds(place, verify, runs=1),
            "resume_mib": peak_mib(place, [binary, "run", script(place, ["ok"]), "-c", "on"]),
        }
