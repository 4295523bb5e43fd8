"""What --atomic adds to a run on a large checkout, and the memory of a large rollback."""

import random
import subprocess
import time
from pathlib import Path

from figures_audit import script, seconds
from rig import Agent, Figures
from support import Command, expect, scratch


def fill(project: Path, files: int, mean_bytes: int) -> None:
    words = random.Random(1).randbytes(mean_bytes).hex()
    for number in range(files):
        path = project / f"d{number % 40}" / f"e{number % 1000}" / f"{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n{words[: 2 * mean_bytes * (number % 100) // 100]}")
    identity = "git config user.name b && git config user.email b@b"
    commit = f"git init -q && {identity} && git add -A && git -c gc.auto=0 commit -qm all"
    subprocess.run(f"{commit} && sync", shell=True, cwd=project, check=True)


def running(command: str) -> object:
    return {"calls": [{"name": "shell", "arguments": {"command": command, "timeout": 600}}]}


def atomic(agent: Agent) -> Figures:
    with scratch({"TREADLE_PROVIDER": "script"}) as place:
        fill(place.project, 20_000, 8000)
        model = script(place, [running("echo >> d0/e0/0.c"), "ok"])
        run: Command = [agent.installed, "run", model, "go"]
        return {"added_s": seconds(place, [*run, "--atomic"]) - seconds(place, run)}


def deleted(agent: Agent) -> Figures:
    with scratch({"TREADLE_PROVIDER": "script"}) as place:
        fill(place.project, 200_000, 50)
        model = script(place, [running("rm -r d*"), {"fault": {"status": 401}}])
        report = place.home / "peak"
        timed: Command = ["/usr/bin/time", "-f%M", f"-o{report}", agent.installed]
        start = time.monotonic()
        run = [*timed, "run", model, "--atomic", "go"]
        done = subprocess.run(run, cwd=place.project, env=place.env, capture_output=True, text=True)
        wall = time.monotonic() - start
        expect("put back 200000 files" in done.stderr, done.stderr)
        status = subprocess.check_output(["git", "status", "--short"], cwd=place.project)
        expect(not status, "the checkout is not as it was")
        return {"peak_mib": int(report.read_text().split()[-1]) / 1024, "wall_s": wall}
