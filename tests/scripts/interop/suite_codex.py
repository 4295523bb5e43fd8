"""Codex's dialect of the app-server, driven by its unmodified Python SDK."""

import json
import subprocess
from pathlib import Path

import support
from suite_examples import calling, scripted
from support import expect

PINS = ("openai-codex==0.173.0", "jsonschema==4.26.0")
# The second server that the host starts plays the second script.
SERVER = """#!/bin/sh
[ -e "$HOME/wire.out" ] && export TREADLE_MODEL="$HOME/second.json"
tee -a "$HOME/wire.in" | "$TREADLE_BIN" "$@" | tee -a "$HOME/wire.out"
"""


def test_the_sdk_takes_turns_with_approvals_and_every_message_fits_the_schema() -> None:
    first = (
        {**calling("write", path="a.txt", content="a\n"), "reasoning": "Hm"},
        calling("shell", command="echo ran | tee ran"),
        calling("shell", command="touch refused"),
        calling("ls"),
        "Done",
    )
    second = (
        calling("shell", command="touch unasked"),
        {"text": "Finished", "usage": {"input": 12, "output": 3}},
        {"text": "Half", "fault": "stall"},
    )
    with scripted(*first) as place:
        (place.home / "second.json").write_text(json.dumps(second))
        skill = place.home / "skills/greet/SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("Say hello")
        server = place.home / "server"
        server.write_text(SERVER)
        server.chmod(0o755)
        host = Path(__file__).with_name("codex_host.py")
        done = subprocess.run(
            [support.pip_install(*PINS), host, server, place.home / "wire.out"],
            cwd=place.project,
            env=place.env,
            capture_output=True,
            text=True,
            timeout=support.SESSION_SECONDS,
        )
        expect(done.returncode == 0, done.stderr[-4000:])
        expect(int(done.stdout) > 50, f"only {done.stdout} lines were checked")
        made = sorted(path.name for path in place.project.iterdir())
        expect(made == ["a.txt", "ran", "unasked"], f"the files are {made}")
