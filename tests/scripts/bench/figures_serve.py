"""`treadle serve`: its peak memory with 8 busy subagents, and its wake-ups when idle afterwards."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from model import Call, Reply, serving
from processes import peak_mib, wakeups
from support import Channel, Json, Place, expect, scratch, stop

AGENTS = 8
ROUNDS = 30
WORDS = 200
IDLE_SECONDS = 10
ALL_RUNNING = threading.Barrier(AGENTS)


def next_calls(messages: list[Json]) -> list[Call]:
    """The leader starts the subagents and waits. Each reads 4 kB and runs a command, each round."""
    task = next(message["content"] for message in messages if message["role"] == "user")
    step = sum(message["role"] == "assistant" for message in messages)
    if task == "lead":
        briefs = [{"task_name": f"a{number}", "message": "work"} for number in range(AGENTS)]
        return [] if step else [*(("spawn_agent", brief) for brief in briefs), ("wait_agent", {})]
    ALL_RUNNING.wait(60)
    read: Json = {"path": "source.txt", "offset": 1 + 100 * step, "limit": 100}
    return [("read", read), ("shell", {"command": f"seq {step} 300"})] if step < ROUNDS else []


def reply(request: Json) -> Reply:
    return Reply(WORDS, next_calls(request["messages"]))


@contextmanager
def serve(binary: str, place: Place, *flags: str) -> Iterator[Channel]:
    with subprocess.Popen(
        [binary, "serve", "--approval-mode=full-access", *flags],
        cwd=place.project,
        env=place.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:
        try:
            yield Channel(process)
        finally:
            stop(process)


def work_then_idle(channel: Channel) -> dict[str, float]:
    pid = channel.process.pid
    channel.send(op="user_message", content="lead")
    agents: list[Json] = []
    for event in channel.events():
        agents = event.get("agents", agents)
        if event.get("message") == "ready":
            break
    done = [(agent["state"], agent["tool_calls"]) for agent in agents]
    expect(done == [("completed", 2 * ROUNDS)] * AGENTS, f"the subagents came to {done}")
    # The turn's threads end just after its last event.
    time.sleep(1)
    return {
        "serve_8_subagents_peak_rss_mib": peak_mib(pid),
        "serve_idle_wakeups_in_10_s": wakeups(pid, IDLE_SECONDS),
    }


def measure(binary: str) -> dict[str, float]:
    with (
        serving(reply) as model,
        scratch({"TREADLE_BASE_URL": model.url, "TREADLE_MODEL": "bench"}) as place,
    ):
        lines = (f"line {number:>5} of a source file of some size\n" for number in range(4000))
        (place.project / "source.txt").write_text("".join(lines))
        with serve(binary, place) as channel:
            return work_then_idle(channel)
