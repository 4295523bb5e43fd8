"""What the sandbox and its observation cost, and the time to verify a long session."""

import resource
import subprocess

from figures_audit import script, seconds
from rig import Agent, Figures
from rollback import running
from support import Command, Place, expect, scratch

COMMANDS = 500
SOURCE = """#include <stdio.h>
#include <string.h>
int f{0}(char *s) {{ int n = 0; while ((s = strchr(s, {0}))) n += printf("%s", s++); return n; }}
"""


def fastest(place: Place, run: Command, pairs: int) -> tuple[float, float]:
    """Without the sandbox and with it. Runs take turns, and a busy host can only slow one."""
    times = [seconds(place, it, runs=1) for _ in range(pairs) for it in (run, [*run, "--sandbox"])]
    return min(times[::2]), min(times[1::2])


def cost(agent: Agent) -> Figures:
    with scratch({"TREADLE_PROVIDER": "script"}) as place:
        model = script(place, [*(running(f"true {n}") for n in range(COMMANDS)), "ok"])
        commands = fastest(place, [agent.installed, "run", model, "go"], 9)
        for number in range(200):
            (place.project / f"{number}.c").write_text(SOURCE.format(number))
        model = script(place, [running("rm -f *.o; cc -O2 -c *.c"), "ok"])
        builds = fastest(place, [agent.installed, "run", model, "go"], 9)
        expect(len(list(place.project.glob("*.o"))) == 200, "the files were not compiled")
        return {
            "command_ms": (commands[1] - commands[0]) * 1000 / COMMANDS,
            "compile_percent": (builds[1] / builds[0] - 1) * 100,
        }


def verify(agent: Agent) -> Figures:
    with scratch({"TREADLE_PROVIDER": "script", "TREADLE_CONTEXT_WINDOW": "100000000"}) as place:
        model = script(place, [*(running(f"echo {n}") for n in range(4999)), "ok"])
        seconds(place, [agent.installed, "run", model, "go"], runs=1)
        [journal] = (place.home / "sessions").iterdir()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        report = subprocess.check_output([agent.installed, "audit", "verify", journal], text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        expect("5000 requests rebuilt" in report, report)
        return {"cpu_s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}
