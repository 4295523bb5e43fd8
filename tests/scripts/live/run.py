"""Give Treadle everyday tasks with a real model behind it, and judge what it did."""

import json
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import llama
import support
from support import Failure, Json, Place, expect

SHOWN_CHARACTERS = 600
SCRIPT = "greet.py"
# 4242 appears in no file, so the model can only learn it by running the script.
SCRIPT_BEFORE = 'print("Helo, order", 6 * 707)\n'
SCRIPT_AFTER = SCRIPT_BEFORE.replace("Helo", "Hello")
PRINTED = "Hello, order 4242"
# A model this small follows spelled-out steps, but cannot find the typo by itself.
TASK = (
    'Edit greet.py to replace "Helo" with "Hello". '
    'Then run the shell command "python3 greet.py". What exact line does it print?'
)
# A guided turn takes one action, and most scenarios are about the model's own calls.
UNGUIDED = "--guided=false"


def show(label: str, text: str) -> None:
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[: SHOWN_CHARACTERS // 2]} […] {text[-SHOWN_CHARACTERS // 2 :]}"
    print(f"  {label:<8}{textwrap.indent(text, ' ' * 10).strip()}", flush=True)


@dataclass
class Session:
    place: Place
    tools_succeeded: list[str] = field(default_factory=list)

    def record_result(self, tool: str, output: str, is_error: bool) -> None:
        show("error" if is_error else "result", output)
        if not is_error:
            self.tools_succeeded.append(tool)

    def records(self, kind: str) -> list[Json]:
        """The journal's records of one type."""
        [journal] = self.place.home.glob("sessions/*.jsonl")
        records = map(json.loads, journal.read_bytes().splitlines())
        return [record for record in records if record["type"] == kind]


def prepare_task(session: Session) -> None:
    (session.place.project / SCRIPT).write_text(SCRIPT_BEFORE)
    show("task", TASK)


def judge_task(session: Session, answer: str) -> None:
    tools = set(session.tools_succeeded)
    expect(tools & {"edit", "write"}, "no file was changed")
    expect("shell" in tools, "no command ran")
    script = (session.place.project / SCRIPT).read_text()
    expect(script.strip() == SCRIPT_AFTER.strip(), f"{SCRIPT} holds {script!r}")
    expect(PRINTED in answer, f"the answer does not say {PRINTED!r}")


def run_to_answer(session: Session, *arguments: str) -> str:
    tool_of_call: dict[str, str] = {}
    with session.place.start("run", "--output-format", "stream-json", *arguments) as channel:
        for event in channel.events():
            match event["type"]:
                case "tool_call":
                    tool_of_call[event["id"]] = event["name"]
                    show("call", f"{event['name']} {json.dumps(event['args'])}")
                case "tool_result":
                    tool = tool_of_call[event["id"]]
                    session.record_result(tool, event["content"], event["is_error"])
                case "notice":
                    show("notice", event["text"])
                case "result":
                    expect(not event["is_error"], f"the run failed: {event.get('error')}")
                    show("answer", event["result"])
                    return str(event["result"])
        raise Failure("the output ended without a result")


def one_shot(api: str, session: Session) -> None:
    prepare_task(session)
    judge_task(session, run_to_answer(session, "--api-type", api, UNGUIDED, TASK))


def guided(session: Session) -> None:
    """The server's list says how small the model is, and the server continues a begun reply."""
    script = session.place.project / SCRIPT
    script.write_text(SCRIPT_BEFORE)
    task = f'Replace "Helo" with "Hello" in {SCRIPT}.'
    show("task", task)
    run_to_answer(session, task)
    expect(all(it.get("composed") for it in session.records("reply")), "it was not guided")
    expect(script.read_text() == SCRIPT_AFTER, f"{SCRIPT} holds {script.read_text()!r}")


def unparsed(session: Session) -> None:
    """The server leaves the model's calls in its text."""
    one_shot("chat", session)
    calling = [it for it in session.records("reply") if any("call" in b for b in it["blocks"])]
    expect(all(it.get("calls_from_text") for it in calling), "the server parsed a call itself")


def overflow(session: Session) -> None:
    """Told of a window that the server lacks, Treadle must learn better and make room."""
    # As a small model it is not told the scratch folder's path, which would vary its replies.
    too_wide = ("--context-window=32768", "--small-model", UNGUIDED)
    story = "".join(
        f"On day {day} the weather was mild and the harbour was calm. " for day in range(70)
    )
    first = f"Here is my diary. {story}\nSay hello."
    show("task", first)
    run_to_answer(session, *too_wide, first)
    rows = "".join(f"crate {row} weighs {row * 37} kg\n" for row in range(350))
    (session.place.project / "cargo.txt").write_text(f"{rows}The password is marigold.\n")
    second = "Read the whole file cargo.txt, with limit 400. What is the password in it?"
    show("task", second)
    answer = run_to_answer(session, *too_wide, "--continue", second)
    model = session.records("settings")[-1]["model"]
    expect(model["context_window"] == llama.DEFAULT_CONTEXT, "no overflow taught the window")
    expect(session.records("aside"), "the model was not asked for a summary")
    show("summary", session.records("compaction")[-1]["summary"].partition("so far:")[2])
    expect("marigold" in answer.lower(), "the answer does not have the password")


# JuCode's clients know these tools by other names.
TOOL_OF_JUCODE_NAME = {"str_replace": "edit", "bash": "shell"}


def host_with_approvals(session: Session) -> None:
    prepare_task(session)
    approved: set[str] = set()
    answer = ""
    with session.place.start("serve", "--approval-mode", "manual", UNGUIDED) as channel:
        for event in channel.events():
            match event:
                case {"type": "hello"}:
                    channel.send(op="user_message", content=TASK)
                case {"type": "assistant_delta"}:
                    answer += event["delta"]
                case {"type": "tool_start"}:
                    show("call", event["name"])
                    answer = ""
                case {"type": "approval_request"}:
                    show("approve", event["summary"])
                    approved.add(event["call_id"])
                    channel.send(op="approve", call_id=event["call_id"], decision="allow")
                case {"type": "tool_output"}:
                    name: str = event["name"]
                    tool = TOOL_OF_JUCODE_NAME.get(name, name)
                    session.record_result(tool, event["output"], event["is_error"])
                    if tool in {"edit", "write", "shell"} and not event["is_error"]:
                        expect(event["call_id"] in approved, f"{tool} ran without approval")
                case {"type": "error"}:
                    raise Failure(f"the turn failed: {event['message']}")
                case {"type": "status", "message": "ready"}:
                    show("answer", answer)
                    judge_task(session, answer)
                    channel.send(op="shutdown")
                    return
        raise Failure("the output ended before the turn did")


def host_tool(session: Session) -> None:
    """The reading appears nowhere but in the host's answer."""
    tools = session.place.home / "tools.json"
    room = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
    about = "Read the temperature of a room."
    tool = {"name": "thermometer", "description": about, "capability": "read", "parameters": room}
    tools.write_text(json.dumps([tool]))
    task = "What is the temperature in the kitchen? Use the thermometer tool."
    show("task", task)
    flags = ["--input-format=stream-json", "--output-format=stream-json", "--tools=none"]
    with session.place.start("run", *flags, f"--host-tools={tools}", task) as channel:
        for event in channel.events():
            match event:
                case {"type": "tool_request", "request_id": request, "args": args}:
                    show("call", f"{event['tool_name']} {json.dumps(args)}")
                    expect("kitchen" in args["room"].lower(), "it asked about another room")
                    channel.send(type="tool_result", request_id=request, content="23.7 C")
                case {"type": "result", "result": answer}:
                    show("answer", answer)
                    expect("23.7" in answer, "the answer does not have the reading")
                    return
        raise Failure("the output ended without a result")


SCENARIOS: dict[str, Callable[[Session], None]] = {
    "run": partial(one_shot, "chat"),
    "guided": guided,
    "responses": partial(one_shot, "responses"),
    "messages": partial(one_shot, "anthropic"),
    "serve": host_with_approvals,
    "overflow": overflow,
    "host-tool": host_tool,
    "unparsed": unparsed,
}
SERVER_FLAGS = {"unparsed": ("--skip-chat-parsing",)}


def passes(name: str, server: llama.Server) -> bool:
    print(name, flush=True)
    started = time.monotonic()
    with support.scratch(server.treadle_env()) as place:
        try:
            SCENARIOS[name](Session(place))
        except (Failure, LookupError, OSError, subprocess.TimeoutExpired) as error:
            show("FAILED", str(error) if isinstance(error, Failure) else repr(error))
            return False
    show("passed", f"in {time.monotonic() - started:.0f} s")
    return True


def main() -> int:
    names = support.chosen(__doc__, list(SCENARIOS))
    support.unwind_on_signals()
    results = []
    for flags, group in groupby(names, lambda name: SERVER_FLAGS.get(name, ())):
        with llama.serving(llama.DEFAULT_CONTEXT, 0, *flags) as server:
            results += [passes(name, server) for name in group]
    return support.tally(results)


if __name__ == "__main__":
    sys.exit(main())
