"""A host written with Codex's own Python SDK. It runs in the SDK's environment.

Usage: codex_host.py SERVER LOG. The server writes each line that it sends to the log too.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The packages are installed when the suite runs, so their types are not there to be checked.
sdk: Any = importlib.import_module("openai_codex")
client: Any = importlib.import_module("openai_codex.client")
jsonschema: Any = importlib.import_module("jsonschema")
CODEX: Path = importlib.import_module("codex_cli_bin").bundled_codex_path()
CONFIG = sdk.CodexConfig(codex_bin=sys.argv[1])
PIXEL = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg=="


def with_approvals() -> str:
    asked: list[str] = []

    def answer(method: str, _: object) -> dict[str, str]:
        asked.append(method.split("/")[1])
        return {"decision": "decline" if len(asked) == 3 else "accept"}

    with client.CodexClient(CONFIG, approval_handler=answer) as host:
        host.initialize()
        thread = host.thread_start({"approvalPolicy": "untrusted"}).thread
        turn = host.turn_start(thread.id, "Go").turn
        assert host.wait_for_turn_completed(turn.id).turn.status.value == "completed"
        assert asked == ["fileChange", "commandExecution", "commandExecution"], asked
        items = host.thread_read(thread.id, include_turns=True).thread.turns[0].items
        change, ran, refused = (item.root for item in items[2:5])
        assert (change.changes[0].path, ran.exit_code) == (str(Path("a.txt").absolute()), 0)
        assert refused.status.value == "declined"
        types = importlib.import_module("openai_codex.generated.v2_all")
        listed = host.request("skills/list", {}, response_model=types.SkillsListResponse)
        assert [skill.name for skill in listed.data[0].skills] == ["greet"]
        return str(thread.id)


def through_the_high_level_api(saved: str) -> None:
    with sdk.Codex(CONFIG) as codex:
        assert codex.account().requires_openai_auth is False
        assert codex.models().data
        thread = codex.thread_start(sandbox=sdk.Sandbox.workspace_write)
        result = thread.run([sdk.TextInput("Go"), sdk.ImageInput(PIXEL)])
        assert result.final_response == "Finished"
        assert result.usage.total.input_tokens == 12
        thread.set_name("Named")
        stalled = thread.turn("Again")
        next(it for it in stalled.stream() if it.method == "item/agentMessage/delta")
        stalled.steer("More")
        stalled.interrupt()
        fork = codex.thread_fork(saved)
        assert len(fork.read(include_turns=True).thread.turns) == 1
        codex.thread_archive(fork.id)
        assert [it.id for it in codex.thread_list(archived=True).data] == [fork.id]
        codex.thread_unarchive(fork.id)
        page = codex.thread_list(limit=2)
        assert len(page.data + codex.thread_list(cursor=page.next_cursor).data) == 3
        assert codex.thread_resume(saved).id == saved


def validate(log: Path) -> int:
    """Checks each line against the schema that Codex itself prints, and returns their number."""
    with tempfile.TemporaryDirectory() as folder:
        generate = [str(CODEX), "app-server", "generate-json-schema", "--out", folder]
        subprocess.run(generate, check=True, capture_output=True)
        files = Path(folder).rglob("*.json")
        schemas = {file.stem: json.loads(file.read_text()) for file in files}
    results = {"thread/name/set": "ThreadSetNameResponse"}
    for request in schemas["ClientRequest"]["oneOf"]:
        fields = request["properties"]
        params = fields.get("params", {}).get("$ref", "").split("/")[-1]
        results.setdefault(fields["method"]["enum"][0], params.replace("Params", "Response"))
    requests = map(json.loads, log.with_suffix(".in").read_text().splitlines())
    methods = {it["id"]: it["method"] for it in requests if "id" in it and "method" in it}
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    for line in lines:
        if "method" in line:
            name = "ServerRequest" if "id" in line else "ServerNotification"
            jsonschema.Draft7Validator(schemas[name]).validate(line)
        else:
            schema = schemas[results[methods[line["id"]]]]
            jsonschema.Draft7Validator(schema).validate(line["result"])
    return len(lines)


through_the_high_level_api(with_approvals())
print(validate(Path(sys.argv[2])))
