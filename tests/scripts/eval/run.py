"""Give Treadle and pi the same tasks, on the same small model, and count what each solves."""

import argparse
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "live"))
import llama
import support
from support import Command, Json, Place
from tasks import HELD_OUT, TASKS, Task

PI = "@earendil-works/pi-coding-agent@1.10.0"
WINDOW = 8192
# Both agents get as many replies, each as long, and as much time.
REPLIES = 10
REPLY_TOKENS = 300
SECONDS = 600
LOGS = support.ROOT / "target/eval"


def events(place: Place, command: Command, log: Path) -> Generator[Json, None, None]:
    with (
        log.open("wb") as kept,
        subprocess.Popen(
            command,
            cwd=place.project,
            env=place.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=kept,
        ) as process,
    ):
        limit = threading.Timer(SECONDS, process.terminate)
        limit.start()
        try:
            for line in process.stdout or ():
                kept.write(line)
                yield json.loads(line)
        finally:
            limit.cancel()
            support.stop(process)


def treadle(place: Place, prompt: str, log: Path) -> str:
    flags = ("--output-format=stream-json", f"--max-turns={REPLIES}")
    *_, last = events(place, [support.TREADLE, "run", *flags, prompt], log)
    return str(last.get("result", ""))


def pi(place: Place, prompt: str, log: Path) -> str:
    program = support.npm_install(PI) / PI.rpartition("@")[0] / "dist/bundle/cli.js"
    model = {"id": llama.ALIAS, "contextWindow": WINDOW, "maxTokens": REPLY_TOKENS}
    address = place.env["TREADLE_BASE_URL"]
    local = {"baseUrl": address, "api": "openai-completions", "apiKey": "none", "models": [model]}
    (place.home / ".pi/agent").mkdir(parents=True)
    (place.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"local": local}}))
    # Its default keeps 16,384 tokens free, so in this window it would compact after every reply.
    (place.home / ".pi/agent/settings.json").write_text('{"compaction": {"enabled": false}}')
    place.env.update(PI_OFFLINE="1", PI_SKIP_VERSION_CHECK="1", PI_TELEMETRY="0")
    flags = ("--provider", "local", "--model", llama.ALIAS, "-p", "--mode", "json")
    answer, replies = "", 0
    stream = events(place, [support.node(), program, *flags, prompt], log)
    with closing(stream):
        for event in stream:
            if event["type"] == "turn_end":
                answer = "".join(part.get("text", "") for part in event["message"]["content"])
                if (replies := replies + 1) == REPLIES:
                    break
    return answer


AGENTS: dict[str, Callable[[Place, str, Path], str]] = {"treadle": treadle, "pi": pi}


def solves(agent: str, task: Task, settings: dict[str, str]) -> bool:
    with support.scratch(settings) as place:
        for name, text in task.files.items():
            (place.project / name).parent.mkdir(parents=True, exist_ok=True)
            (place.project / name).write_text(text)
        answer = AGENTS[agent](place, task.prompt, LOGS / f"{agent}-{task.name}.jsonl")
        fault = task.fault(place.project, answer)
    print(f"{agent:8} {task.name:16} {fault or 'solved'}", flush=True)
    return fault is None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Logs go to {LOGS}.")
    parser.add_argument("--agent", action="append", choices=list(AGENTS), help="default: both")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out third")
    parser.add_argument("--task", action="append", choices=[task.name for task in TASKS])
    args = parser.parse_args()
    chosen = [task for task in TASKS if not args.task or task.name in args.task]
    chosen = [task for task in chosen if not (args.tuning and task in HELD_OUT)]
    LOGS.mkdir(parents=True, exist_ok=True)
    os.environ["LLAMA_ARG_N_PREDICT"] = str(REPLY_TOKENS)
    with llama.serving(WINDOW) as server:
        for agent in args.agent or AGENTS:
            solved = [task for task in chosen if solves(agent, task, server.treadle_env())]
            unseen = [sum(task in HELD_OUT for task in tasks) for tasks in (solved, chosen)]
            print(f"{agent}: {len(solved)} of {len(chosen)}; held out: {unseen[0]} of {unseen[1]}")


if __name__ == "__main__":
    support.unwind_on_signals()
    main()
