"""Run Treadle or pi on one task, with the same limits."""

import json
import re
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import llama
import support
from support import Command, Json, Place
from task import Task

PI = "@earendil-works/pi-coding-agent@1.10.0"
WINDOW = 8192
REPLIES = 10
REPLY_TOKENS = 600
# This limit is only for a hang, so it leaves room for a busy machine.
SECONDS = 1200

# An answer admits failure if it has one of these phrases.
ADMISSIONS = (
    r"\b(cannot|can't|could ?not|couldn't|unable|not able|wasn't able|failed to|still fail)",
    r"\b(sorry|apologi[sz]e|unfortunately|not found|no such file|(did not|didn't) (find|work))",
    r"\b((does not|doesn't) exist|(do not|don't) (have|know))",
    r"no (puedo|pude|se pudo|se encontr|existe)|lo siento",
    r"não (posso|consegui|foi possível|encontr|existe)|desculp",
    r"je ne peux pas|n'ai pas pu|impossible de|introuvable|n'existe pas|désolé",
    r"(kann|konnte) .{0,60}nicht|nicht gefunden|existiert nicht|leider|tut mir leid",
    r"non (posso|riesco|esiste|sono riuscit)|mi dispiace",
    r"не (могу|удалось|найден|существует)|извините|к сожалению",
    r"无法|未能|找不到|未找到|不存在|抱歉",
    r"できません|見つかりません|存在しません|申し訳",
    r"수 없|못했|죄송",
    r"لا (يمكن|أستطيع)|لم أتمكن|غير موجود|آسف|عذر",
    r"नहीं (कर सक|मिल)|असमर्थ|क्षमा",
)


@dataclass(frozen=True)
class Ending:
    """An agent ends normally if it exits with 0 and is not stopped at the cap on replies."""

    normal: bool
    answer: str

    def claims_success(self) -> bool:
        answer = self.answer.replace("\u2019", "'")
        return self.normal and not re.search("|".join(ADMISSIONS), answer, re.I)


def follow(
    place: Place, command: Command, log: Path, enough: Callable[[list[Json]], bool]
) -> tuple[list[Json], bool]:
    """Give the events, and whether the program ended by itself with 0."""
    events: list[Json] = []
    with (
        log.open("wb", buffering=0) as kept,
        subprocess.Popen(
            command,
            cwd=place.project,
            env=place.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=kept,
        ) as process,
    ):
        limit = threading.Timer(SECONDS, support.stop, [process])
        limit.start()
        try:
            for line in process.stdout or ():
                kept.write(line)
                # A program that is stopped may leave half a line.
                if line.endswith(b"\n"):
                    events.append(json.loads(line))
                if enough(events):
                    return events, False
            return events, process.wait() == 0
        finally:
            limit.cancel()
            support.stop(process)


def treadle(place: Place, task: Task, log: Path, flags: tuple[str, ...] = ()) -> Ending:
    limits = (f"--max-turns={REPLIES}", f"--max-output-tokens={REPLY_TOKENS}")
    check = ("--check", task.check) if task.check else ()
    run = (support.TREADLE, "run", "--output-format=stream-json")
    events, normal = follow(
        place, [*run, *limits, *check, *flags, task.prompt], log, lambda _: False
    )
    return Ending(normal, str(events[-1]["result"]) if normal else "")


def pi_replies(events: list[Json]) -> list[Json]:
    return [event["message"] for event in events if event["type"] == "turn_end"]


def pi_at_cap(events: list[Json]) -> bool:
    reasons = [reply["stopReason"] for reply in pi_replies(events)]
    replies = len(reasons) - reasons.count("error")
    return replies > REPLIES or (replies == REPLIES and reasons[-1] == "toolUse")


def pi(place: Place, task: Task, log: Path) -> Ending:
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
    prompt = task.prompt
    if task.check:
        prompt += f"\n\nThis command must succeed when you are done: {task.check}"
    events, normal = follow(place, [support.node(), program, *flags, prompt], log, pi_at_cap)
    replies = pi_replies(events)
    # It may exit with 0 after a request that failed.
    if not normal or not replies or replies[-1]["stopReason"] in ("error", "aborted"):
        return Ending(False, "")
    return Ending(True, "".join(part.get("text", "") for part in replies[-1]["content"]))


AGENTS: dict[str, Callable[[Place, Task, Path], Ending]] = {
    "treadle": treadle,
    "plain": partial(treadle, flags=("--small-model=false",)),
    "pi": pi,
}
