"""The MCP client on stdio: memory over many calls and under a 100 MB reply, and idle wake-ups."""

import json
import sys
import time

from figures_serve import IDLE_SECONDS, serve
from processes import peak_mib, wakeups
from support import ROOT, Channel, expect, scratch

CALLS = 200
SERVER = [str(ROOT / "tests/scripts/bench/mcp_server.py")]


def turn(channel: Channel) -> list[bool]:
    """Whether each of its calls failed."""
    channel.send(op="user_message", content="go")
    failed = []
    for event in channel.events():
        if event["type"] == "tool_output":
            failed.append(event["is_error"])
        if event.get("message") == "ready":
            break
    return failed


def work_then_idle(channel: Channel) -> dict[str, float]:
    pid = channel.process.pid
    expect(turn(channel) == [False] * CALLS, "a call failed")
    usual = peak_mib(pid)
    expect(turn(channel) == [True], "the flood was taken")
    # The turn's threads end just after its last event.
    time.sleep(1)
    return {
        "mcp_200_calls_peak_rss_mib": usual,
        "mcp_100_mb_reply_peak_rss_mib": peak_mib(pid),
        "mcp_idle_wakeups_in_10_s": wakeups(pid, IDLE_SECONDS),
    }


def measure(binary: str) -> dict[str, float]:
    def calling(tool: str, number: int) -> object:
        return {"calls": [{"name": f"mcp__db__{tool}", "arguments": {"text": str(number)}}]}

    with scratch({}) as place:
        config = {"mcp_servers": {"db": {"command": sys.executable, "args": SERVER}}}
        (place.home / "config.json").write_text(json.dumps(config))
        replies = [*(calling("echo", n) for n in range(CALLS)), "done", calling("flood", 0), "done"]
        (script := place.home / "script.json").write_text(json.dumps(replies))
        with serve(binary, place, "--provider=script", f"--model={script}") as channel:
            return work_then_idle(channel)
