"""Input past the limits at each door, and input within them that is made to be costly. Under a cap
on memory and on processor time, each must get its answer."""

import json
import re
import socket
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat

from model import HI, Handler, serving
from support import LOOPBACK, SESSION_SECONDS, TREADLE, Place, expect, scratch, stop

CAP_MIB = 192
CAP_SECONDS = 3
MIB = 1 << 20
LINE = 16 * MIB - 1000
FILE = 4 * MIB - 1000
CAPS = f"ulimit -v {CAP_MIB << 10}; ulimit -t {CAP_SECONDS}"
CAPPED = ["sh", "-c", f'{CAPS}; exec "$@"', "-", str(TREADLE)]
RUN = "run --output-format=stream-json"
PROTOCOLS = ["serve", "rpc", "ipc", "acp", "app-server", "mcp serve"]
# `run` reads its input only for as long as its task takes.
STEERED = f"{RUN} --input-format=stream-json --provider=script --model=slow.json go"
SLOW = '[{"text":"Done","delay_ms":10000}]'


@dataclass
class Case:
    name: str
    command: str
    # A pattern that the output must hold.
    says: str
    # In the project. `input` is standard input, and `reply` the body that the model sends.
    files: dict[str, str | None] = field(default_factory=dict)


def filled(item: str, size: int) -> str:
    return f"[{','.join([item] * (size // (len(item) + 1)))}]"


def keyed(value: str, count: int, key: str = "k") -> str:
    return "{" + ",".join(f'"{key}{number}":{value}' for number in range(count)) + "}"


def shapes(size: int) -> Iterator[tuple[str, str | None, str]]:
    """None is a file larger than the cap, with no newline."""
    yield "endless", None, r"limit of \d+ [KM]iB"
    yield "deep", '{"a":' + "[" * size, "recursion limit"
    yield "empty objects", f'{{"a":{filled("{}", size)}}}', "500,000 values"
    yield "small objects", '{"a":' + filled('{"":{"":[0]}}', size) + "}", "500,000 values"


def tool(name: str, says: str, files: dict[str, str | None], **arguments: object) -> Case:
    script = json.dumps([{"calls": [{"name": name.split(":")[0], "arguments": arguments}]}, "Done"])
    command = f"{RUN} --provider=script --model=script.json --tools={name.split(':')[0]} go"
    return Case(name, command, says, {"script.json": script, **files})


def stream(name: str, says: str, *events: str) -> Case:
    reply = "".join(f"data: {event}\n\n" for event in events)
    return Case(f"model: {name}", f"{RUN} go", says, {"reply": reply})


def cases() -> Iterator[Case]:
    for shape, text, says in shapes(LINE):
        for command in PROTOCOLS:
            # Its protocol fixes the words.
            words = "parse error" if text and command == "app-server" else says
            yield Case(f"{command}: {shape}", command, words, {"input": text})
        yield Case(f"steered run: {shape}", STEERED, says, {"input": text, "slow.json": SLOW})
        yield Case(f"model: {shape}", f"{RUN} go", says, {"reply": text and f"data: {text}\n\n"})
    for shape, text, says in shapes(FILE):
        for path, command in [
            (".treadle/config.json", "status --trust"),
            (".treadle/hooks.json", "status --trust"),
            (".mcp.json", "status --trust"),
            ("schema.json", f"{RUN} --output-schema=schema.json go"),
        ]:
            yield Case(f"{path}: {shape}", command, says, {path: text})
    yield Case("task: endless", "run -", "16 MiB", {"input": None})
    yield Case("AGENTS.md: endless", "run go", "64 KiB", {"AGENTS.md": None})
    yield Case("journal: endless", "audit verify ./j.jsonl", "too long", {"j.jsonl": None})
    server = '{"mcpServers":{"s":{"command":"cat","args":["said"],"timeout_seconds":5}}}'
    for shape, text, _ in shapes(LINE):
        files = {".mcp.json": server, "said": text and text + "\n"}
        yield Case(f"MCP server: {shape}", "mcp list --connect --trust", "failed", files)
    yield from costly()


def costly() -> Iterator[Case]:
    for key, value in [("providers", "{}"), ("headers", '"v"'), ("mcp_servers", '{"command":"x"}')]:
        config = f'{{"{key}":{keyed(value, 100_000)}}}'
        files: dict[str, str | None] = {".treadle/config.json": config}
        yield Case(f"config: many {key}", "status --trust", "1,000 keys", files)
    rules = json.dumps({"deny": [f"read(f{number})" for number in range(100_000)]})
    yield Case("config: many rules", "run go", "tok", {".treadle/config.json": rules})
    refs = ",".join(f'{{"$ref":"#/$defs/k{number}"}}' for number in range(80_000))
    schema = f'{{"$defs":{keyed("{}", 80_000)},"allOf":[{refs}]}}'
    yield Case("schema: many refs", "run --output-schema=s go", "1,000 places", {"s": schema})
    yield Case("serve: many keys", "serve", "error", {"input": keyed("0", 240_000)})
    calls = ",".join(f'{{"index":{n},"function":{{"name":"ls"}}}}' for n in range(60_000))
    yield stream("many calls", "4,096", f'{{"choices":[{{"delta":{{"tool_calls":[{calls}]}}}}]}}')
    pieces = ",".join(f'{{"index":{n},"type":"t"}}' for n in range(90_000))
    details = f'{{"choices":[{{"delta":{{"reasoning_details":[{pieces}]}}}}]}}'
    yield stream("many reasons", "4,096", details, "[DONE]")
    words = json.dumps({"choices": [{"delta": {"content": "x" * MIB}}]})
    yield stream("endless text", "16 MiB", *[words] * 20)
    yield tool("shell: deep", "Done", {}, command="$(" * 60_000)
    yield tool("shell: long", "too long|KiB", {}, command="a;" * MIB)
    yield tool("find: braces", "4 KiB", {}, pattern="{" + "," * 50_000 + "}" + "a" * 50_000)
    yield tool("grep: repeats", "Done", {"f": "a" * 999}, pattern="((a{999}){999}){999}")
    yield tool("ls: ignore rules", "Done", {".gitignore": "*[" + "[:" * 500_000, "f": ""})
    yield tool("read: endless", "Done", {"f": None}, path="f")
    yield tool("edit: endless", "limit of", {"f": None}, path="f", old_string="a", new_string="b")
    blank: dict[str, str | None] = {"f": "\n" * LINE + "a\n"}
    yield tool(
        "edit: blank lines", "1,000,000 lines", blank, path="f", old_string="a", new_string="b"
    )
    blank = {"f": "\n" * 999_999 + "a\n"}
    yield tool("edit: no match", "Done", blank, path="f", old_string="c\nd", new_string="b")
    head = "--- f\n+++ f\n"
    yield tool("apply_patch: blank lines", "Done", blank, patch=head + "@@\n-a\n+b\n")
    hunks = "".join(f"@@\n-{n}\n+x\n" for n in range(50_000))
    numbers = "".join(f"{n}\n" for n in range(200_000))
    yield tool("apply_patch: many hunks", "2,000 hunks", {"f": numbers}, patch=head + hunks)


def attempt(case: Case) -> str:
    """What went wrong, if anything did."""

    class Sender(Handler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            with (place.project / "reply").open("rb") as reply:
                self.connection.sendfile(reply)
            self.close_connection = True

    settings = {"TREADLE_MODEL": "m", "TREADLE_RETRIES": "0"}
    with serving(lambda _request: HI) as model, scratch(settings) as place:
        place.env["TREADLE_BASE_URL"] = model.url
        if "reply" in case.files:
            model.RequestHandlerClass = Sender
        (place.project / ".treadle").mkdir()
        for name, text in {"input": "", **case.files}.items():
            with (place.project / name).open("w") as file:
                file.truncate(2 * CAP_MIB * MIB) if text is None else file.write(text)
        with (place.project / "input").open() as given:
            done = subprocess.run(
                [*CAPPED, *case.command.split()],
                cwd=place.project,
                env=place.env,
                stdin=given,
                capture_output=True,
                timeout=SESSION_SECONDS,
            )
    said = (done.stdout + done.stderr).decode(errors="replace")
    is_good = done.returncode >= 0 and "panicked" not in said and re.search(case.says, said)
    return "" if is_good else f"{case.name}: exit {done.returncode}: {said[-300:]!r}"


def http_answer(port: int, pieces: Iterable[str]) -> str:
    with socket.create_connection((LOOPBACK, port), SESSION_SECONDS) as client, suppress(OSError):
        with suppress(OSError):
            for piece in pieces:
                client.sendall(piece.encode())
        return client.makefile(errors="replace").read()
    return "nothing"


def over_http(place: Place) -> Iterator[str]:
    command = [*CAPPED, "web", "--port=0"]
    with subprocess.Popen(command, cwd=place.project, env=place.env, stdout=subprocess.PIPE) as web:
        try:
            assert web.stdout
            port, token = re.findall(r":(\d+)/\?token=(\w+)", web.stdout.readline().decode())[0]
            head = f"POST /api?token={token} HTTP/1.1\r\nHost: localhost\r\n"
            chunks = repeat(f"{MIB:x}\r\n{'x' * MIB}\r\n", 20)
            requests = [
                ("long head", [head, "A: " + "a" * MIB], "16 KiB"),
                ("many headers", [head, "A: a\r\n" * 100, "\r\n"], "64 lines"),
                ("long body", [head, f"Content-Length: {2**40}\r\n\r\n"], "16 MiB"),
                ("many chunks", [head, "Transfer-Encoding: chunked\r\n\r\n", *chunks], "16 MiB"),
            ]
            for shape, text, says in shapes(LINE):
                if text:
                    length = f"Content-Length: {len(text)}\r\n\r\n"
                    requests.append((shape, [head, length, text], says))
            for name, pieces, says in requests:
                said = http_answer(int(port), pieces) if web.poll() is None else "nothing"
                yield "" if says in said else f"HTTP: {name}: {said[-300:]!r}"
        finally:
            stop(web)


def refusals() -> str:
    with scratch({}) as place:
        results = [*map(attempt, cases()), *over_http(place)]
    expect(not any(results), "\n  ".join(["", *filter(None, results)]))
    return f"{len(results)} inputs, each within {CAP_MIB} MiB and {CAP_SECONDS} s of processor time"
