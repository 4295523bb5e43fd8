"""One session of `serve` through many turns with random faults. Nothing may pile up."""

import json
import os
import random
import subprocess
import threading
import time
from collections import Counter, deque
from pathlib import Path
from typing import NamedTuple

from model import HI, Handler, Reply, chat_stream, chunk, serving
from processes import Family, family, status, until
from support import SESSION_SECONDS, STOP_SECONDS, TREADLE, Json, Place, expect, scratch

TURNS = int(os.environ.get("TREADLE_SOAK_TURNS", 10_000))
SAMPLES = 20
# What the allocator may hold on to. Over 7,500 turns, a leak of 70 bytes a turn passes it.
SLACK_KIB = 512
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
HALF = STREAM + chunk({"choices": [{"delta": {"content": "half"}}]})
FOREVER = "sleep 600"


def refusal(code: int, message: str) -> bytes:
    body = json.dumps({"error": {"message": message}})
    return f"HTTP/1.1 {code} No\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def call(name: str, **arguments: object) -> Reply:
    return Reply(5, [(name, arguments)])


# A reply, or bytes after which the server hangs up.
Act = Reply | bytes
WORK: list[list[Act]] = [
    [Reply(40)],
    [call("read", path="source.txt")],
    [call("read", path="missing.txt"), call("no_such_tool"), call("edit", path=7)],
    [Reply(0, [("grep", {"pattern": "line 1"}), ("ls", {}), ("find", {"pattern": "*.txt"})])],
    [
        call("write", path="new.txt", content="old\n"),
        call("edit", path="new.txt", old_string="old", new_string="new"),
    ],
    [call("shell", command="seq 200; sleep 0.1 >/dev/null 2>&1 & exit 3")],
    [call("spawn_agent", task_name="helper", message="Help"), call("wait_agent")],
]
FAULTS: list[Act] = [
    b"",
    HALF,
    HALF + chunk("{not json"),
    HALF + chunk({"error": {"message": "overloaded"}}),
    HALF + b"not a chunk\r\n",
    refusal(500, "oops"),
    refusal(429, "slow down"),
    refusal(400, "bad request"),
    refusal(400, "This model's maximum context length is exceeded"),
    Reply(stall=True),
    call("shell", command=FOREVER),
    call("shell", command="kill -9 $$"),
]


class Sample(NamedTuple):
    memory_kib: int
    threads: int
    descriptors: int


class Host:
    def __init__(self, place: Place) -> None:
        self.process = subprocess.Popen(
            [TREADLE, "serve", "--approval-mode=full-access", "--context-window=20000"],
            cwd=place.project,
            env=place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.seen: Counter[str] = Counter()

    def send(self, line: str) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), f"{line}\n".encode())

    def interrupt(self) -> None:
        self.send('{"op":"interrupt"}')

    def turn(self, number: int) -> None:
        assert self.process.stdout
        self.send(json.dumps({"op": "user_message", "content": f"Task {number}"}))
        begun = False
        for line in self.process.stdout:
            event = json.loads(line)
            kind = event["message"] if event["type"] == "status" else event["type"]
            self.seen[kind] += 1
            begun |= kind == "user_message"
            if begun and kind in ("ready", "interrupted"):
                return
        expect(False, f"serve ended or hung in turn {number}")

    def sample(self) -> Sample:
        proc = Path(f"/proc/{self.process.pid}")
        memory = status(proc / "status", "RssAnon") + status(proc / "status", "VmSwap")
        return Sample(memory, *(len(list((proc / it).iterdir())) for it in ("task", "fd")))


def play(host: Host, acts: deque[Act], started: Family) -> list[Sample]:
    dice, samples = random.Random(1), []
    for part in range(SAMPLES):
        watchdog = threading.Timer(SESSION_SECONDS, host.process.kill)
        watchdog.daemon = True
        watchdog.start()
        for number in range(part * TURNS // SAMPLES, (part + 1) * TURNS // SAMPLES):
            acts.extend(dice.choice(WORK))
            while dice.random() < 0.3:
                acts.insert(dice.randint(0, len(acts)), dice.choice(FAULTS))
            if dice.random() < 0.05:
                host.send(dice.choice(["{", '{"op":"approve","call_id":"gone"}', "[]"]))
            host.turn(number)
            acts.clear()
        watchdog.cancel()
        alone = until(lambda: len(started.commands()) == 1, STOP_SECONDS)
        expect(alone, f"processes are left: {started.commands()}")
        # A turn's threads end just after its last event.
        time.sleep(0.3)
        samples.append(host.sample())
    return samples


def soak() -> str:
    acts: deque[Act] = deque()

    class Faulty(Handler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            act = acts.popleft() if acts else HI
            if isinstance(act, bytes):
                self.wfile.write(act)
                self.close_connection = True
            elif act.stall:
                host.interrupt()
                self.stall()
            else:
                self.answer(act, len(body) // 4)

        def answer(self, reply: Reply, tokens: int) -> None:
            """With a true count of tokens, which is what starts a compaction."""
            calls = [{"name": name, "arguments": json.dumps(given)} for name, given in reply.calls]
            opening, word, _ = chat_stream(next(self.server.numbers), reply.words, calls)
            last: Json = {
                "choices": [{"finish_reason": "stop"}],
                "usage": {"prompt_tokens": tokens},
            }
            events: list[Json | str] = [*opening, *[word] * reply.words, last, "[DONE]"]
            self.wfile.write(STREAM + b"".join(map(chunk, events)) + b"0\r\n\r\n")
            if any(given.get("command") == FOREVER for _, given in reply.calls):
                threading.Timer(0.02, host.interrupt).start()

    with serving(lambda _request: HI) as model, family() as started:
        model.RequestHandlerClass = Faulty
        settings = {
            "TREADLE_BASE_URL": model.url,
            "TREADLE_MODEL": "m",
            "TREADLE_RETRY_WAIT": "1ms",
        }
        with scratch(settings) as place:
            (place.project / "source.txt").write_text("".join(f"line {n}\n" for n in range(200)))
            host = Host(place)
            samples = play(host, acts, started)
            host.process.communicate(timeout=STOP_SECONDS)
            expect(host.process.returncode == 0, f"serve exited with {host.process.returncode}")
            journal = max(place.home.glob("sessions/*.jsonl"), key=lambda it: it.stat().st_size)
            verdict = place.run("audit", "verify", str(journal))
            expect(verdict.returncode == 0, f"the journal is bad: {verdict.stdout}{verdict.stderr}")
    return judged(samples, host.seen)


def judged(samples: list[Sample], seen: Counter[str]) -> str:
    """The history grows and shrinks, so the floors of the first and last quarter are compared."""
    kinds = ("tool_output", "retrying", "error", "interrupted", "compaction_end")
    events = ", ".join(f"{seen[kind]} {kind}" for kind in kinds)
    expect(all(seen[kind] for kind in kinds), f"some kind of event never came: {events}")
    told = [f"{TURNS} turns; {events}"]
    for name, values, slack in zip(
        Sample._fields, zip(*samples, strict=True), (SLACK_KIB, 0, 1), strict=True
    ):
        early, late = min(values[1 : SAMPLES // 4 + 1]), min(values[-SAMPLES // 4 :])
        expect(late <= early + slack, f"{name} grew: {values}")
        told.append(f"{name} {early} to {late}, at most {max(values)}")
    return "; ".join(told)
