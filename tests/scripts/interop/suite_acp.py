"""`treadle acp` under acpx and the official SDK. What it writes is checked against their schema."""

import base64
import functools
import json
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import support
from support import Json, Place

PINS = (
    "@agentclientprotocol/sdk@2.12.1",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "acpx@0.19.1",
)
HERE = Path(__file__).parent
PNG = base64.b64decode("iVBORw0KGgoAAAAN")
# Reads pairs of a type's name and a value, and prints what is wrong with them.
VALIDATE = """
import json, sys, jsonschema
types = json.load(open(sys.argv[1]))["$defs"]
for name, value in json.load(sys.stdin):
    validator = jsonschema.Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": types})
    for error in validator.iter_errors(value):
        print(f"{name}: {error.message}")
"""


@functools.cache
def modules() -> Path:
    return support.npm_install(*PINS)


def calling(name: str, **arguments: object) -> Json:
    return {"calls": [{"name": name, "arguments": arguments}]}


EDIT = calling("edit", path="notes.txt", old_string="one", new_string="two")


@contextmanager
def scripted(*replies: Json | str) -> Iterator[tuple[Place, list[str]]]:
    """A project, and the agent's command. What the agent reads and writes is kept in its home."""
    with support.scratch({"PATH": support.path_with_node()}) as place:
        (place.project / "notes.txt").write_text("one\n")
        (place.home / "script.json").write_text(json.dumps(replies))
        place.env.update(
            TREADLE_PROVIDER="script",
            TREADLE_MODEL=str(place.home / "script.json"),
            TREADLE_CONTEXT_WINDOW="200000",
        )
        tapped = 'tee -a "$HOME/read.jsonl" | "$0" acp | tee -a "$HOME/written.jsonl"'
        yield place, ["sh", "-c", tapped, str(support.TREADLE)]


def run(place: Place, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=place.project,
        env=place.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=support.STARTUP_SECONDS,
    )


def problems(pairs: list[tuple[str, object]]) -> str:
    python = support.pip_install("jsonschema==4.25.1")
    command: support.Command = [python, "-c", VALIDATE, schema_path()]
    return subprocess.check_output(command, input=json.dumps(pairs), text=True)


def schema_path() -> Path:
    return modules() / "@agentclientprotocol/sdk/schema/v1/schema.json"


def validated(place: Place) -> list[Json]:
    """The agent's messages, each checked against the type of its own method.

    The schema's root would pass nearly anything, as an extension."""
    read, written = (
        [json.loads(line) for line in (place.home / name).read_text().splitlines()]
        for name in ("read.jsonl", "written.jsonl")
    )
    types = json.loads(schema_path().read_text())["$defs"]
    named = {(it.get("x-method"), name.endswith("Response")): name for name, it in types.items()}
    requests = [message for message in read if "method" in message and "id" in message]
    pairs: list[tuple[str, object]] = []
    for message in written:
        assert message["jsonrpc"] == "2.0", message
        if "method" in message:
            pairs.append((named[message["method"], False], message["params"]))
            continue
        request = next(it for it in requests if it["id"] == message["id"])
        requests.remove(request)
        if "error" in message:
            pairs.append(("Error", message["error"]))
        else:
            pairs.append((named[request["method"], True], message["result"]))
    assert not requests, f"unanswered: {requests}"
    assert not (found := problems(pairs)), found
    return written


def kinds(messages: list[Json]) -> set[str]:
    updates = (it["params"]["update"] for it in messages if it.get("method") == "session/update")
    return {it["sessionUpdate"] for it in updates} | {it.get("method", "") for it in messages}


def acpx(place: Place, agent: list[str], *words: str) -> subprocess.CompletedProcess[str]:
    return run(place, modules() / ".bin/acpx", "--agent", shlex.join(agent), *words)


def test_the_validator_refuses_a_wrong_update() -> None:
    update = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "x", "kind": "guess"}
    assert problems([("SessionNotification", {"sessionId": "s", "update": update})])


def test_the_sdk_uses_every_method_and_gets_every_update() -> None:
    with scripted(
        {"reasoning": "Look first.", **calling("read", path="notes.txt")},
        calling("read", path="dot.png"),
        calling("propose_plan", title="Tidy", plan="1. Edit"),
        calling("update_plan", plan=[{"step": "Edit", "status": "in_progress"}]),
        EDIT,
        calling("write", path="new.txt", content="new\n"),
        calling("shell", command="echo hello"),
        calling("mcp__everything__echo", message="marigold"),
        {"fault": {"status": 429, "message": "slow down"}},
        {"text": "All tidy.", "usage": {"input": 900, "output": 20}},
        {"text": "Stalling", "fault": "stall"},
        {"fault": {"status": 400, "message": "bad request"}},
    ) as (place, agent):
        (place.project / "dot.png").write_bytes(PNG)
        done = run(place, support.node(), HERE / "acp_client.mjs", modules(), *agent)
        assert done.returncode == 0, done.stderr
        assert kinds(validated(place)) >= {
            *("user_message_chunk", "agent_message_chunk", "agent_thought_chunk", "plan"),
            *("tool_call", "tool_call_update", "available_commands_update", "usage_update"),
            *("current_mode_update", "config_option_update", "session_info_update", "notice"),
            *("session/request_permission", "fs/read_text_file", "fs/write_text_file"),
        }


def test_acpx_approves_an_edit_with_and_without_its_files() -> None:
    for flags in ([], ["--no-fs"]):
        create = calling("write", path="new/file.txt", content="made\n")
        with scripted(EDIT, create, "Changed it.") as (place, agent):
            done = acpx(place, agent, *flags, "--approve-all", "--format=quiet", "exec", "Go")
            assert (done.returncode, done.stdout.strip()) == (0, "Changed it."), done
            assert (place.project / "notes.txt").read_text() == "two\n"
            assert (place.project / "new/file.txt").read_text() == "made\n"
            assert ("fs/write_text_file" in kinds(validated(place))) == (not flags)


def test_acpx_denies_a_command() -> None:
    with scripted(calling("shell", command="touch made"), "Denied.") as (place, agent):
        done = acpx(place, agent, "--deny-all", "--format=quiet", "exec", "Go")
        assert done.stdout.strip() == "Denied." and not (place.project / "made").exists(), done
        assert "session/request_permission" in kinds(validated(place))


def test_acpx_chooses_a_model() -> None:
    with scripted("From the first.") as (place, agent):
        other = place.home / "other.json"
        other.write_text(json.dumps(["From the other."]))
        models = [place.env.pop("TREADLE_MODEL"), str(other)]
        config = {"providers": {"script": {"models": models}}}
        (place.home / "config.json").write_text(json.dumps(config))
        done = acpx(place, agent, f"--model=script/{other}", "--format=quiet", "exec", "Go")
        assert (done.returncode, done.stdout.strip()) == (0, "From the other."), done
        validated(place)
