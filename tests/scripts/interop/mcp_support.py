"""What the MCP suites share: a private network, listeners, and Treadle on either side."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import support
from support import LOOPBACK, Json, Place, expect

PINS = (
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/server-everything@2026.8.31",
)
STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"
SIOCSIFFLAGS, UP_AND_LOOPBACK = 0x8914, 0x49

Call = tuple[str, Json]


def npm_program(name: str) -> list[str | Path]:
    return [support.node(), support.npm_install(*PINS) / ".bin" / name]


def python_running(function: Callable[[], None]) -> list[str]:
    """A command that calls a function of one of the suites."""
    folders = [str(Path(__file__).parent), str(Path(support.__file__).parent)]
    module, name = function.__module__, function.__name__
    code = f"import sys; sys.path[:0] = {folders!r}; import {module}; {module}.{name}()"
    return [sys.executable, "-c", code]


def in_private_network(function: Callable[[], None]) -> None:
    """The npm packages listen on every interface, so they get a network with only loopback."""
    npm_program("")
    command = ["unshare", "--map-root-user", "--net", *python_running(function)]
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    finished = subprocess.run(command, env=env, timeout=support.SETUP_STEP_SECONDS)
    expect(finished.returncode == 0, "see above; this test needs `unshare` and user namespaces")


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_LOOPBACK))


@contextmanager
def accepting(command: support.Command, port: int) -> Iterator[None]:
    """Run a server that has no health check until the block ends."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    try:
        deadline = time.monotonic() + support.STARTUP_SECONDS
        while True:
            with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)):
                break
            expect(process.poll() is None and time.monotonic() < deadline, f"{command} is not up")
            time.sleep(0.1)
        yield
    finally:
        support.stop(process)


@contextmanager
def served(place: Place, *flags: str) -> Iterator[Json]:
    """`treadle mcp serve` on HTTP. Gives its `url` and its `token`."""
    command: support.Command = [support.TREADLE, "mcp", "serve", "--transport=http", *flags]
    with subprocess.Popen(
        command, cwd=place.project, env=place.env, stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout
            yield json.loads(process.stdout.readline())
        finally:
            support.stop(process)


@dataclass
class Session:
    """What a session with one server came to."""

    events: list[Json] = field(default_factory=list)
    records: list[Json] = field(default_factory=list)

    def recorded(self, kind: str) -> list[Json]:
        return [record for record in self.records if record["type"] == kind]

    def outcomes(self) -> list[Json]:
        return [record["outcome"] for record in self.recorded("result")]

    def tools(self) -> dict[str, Json]:
        """The server's tools as the model last got them."""
        offered = self.recorded("settings")[-1]["tools"]
        return {tool["name"].removeprefix("mcp__peer__"): tool for tool in offered}

    def prompts(self) -> list[str]:
        lists = [event["commands"] for event in self.events if event["type"] == "command_list"]
        return [entry["command"] for entry in lists[-1] if entry["marker"] == "MCP"]


def converse(entry: Json, calls: Sequence[Call] = (), commands: Sequence[str] = ()) -> Session:
    """A model calls these tools of the server `peer`, one a reply. Then the user types commands."""
    replies = [{"calls": [{"name": f"mcp__peer__{n}", "arguments": a}]} for n, a in calls]
    session = Session()
    with support.scratch({}) as place:
        (place.home / "config.json").write_text(json.dumps({"mcp_servers": {"peer": entry}}))
        script = place.home / "script.json"
        script.write_text(json.dumps([*replies, *["done"] * (1 + len(commands))]))
        flags = ("--provider=script", f"--model={script}", "--approval-mode=full-access")
        with place.start("serve", "--tools=mcp", *flags) as treadle:
            ops = [{"op": "command", "input": line} for line in commands]
            for op in [{"op": "user_message", "content": "go"}, *ops]:
                treadle.send(**op)
                for event in treadle.events():
                    session.events.append(event)
                    if event["type"] == "error" or event.get("message") == "ready":
                        break
        for journal in (place.home / "sessions").glob("*.jsonl"):
            session.records = [json.loads(line) for line in journal.read_text().splitlines()]
    return session


def revision_of(entry: Json) -> str:
    with support.scratch({}) as place:
        (place.home / "config.json").write_text(json.dumps({"mcp_servers": {"peer": entry}}))
        shown = place.run("mcp", "get", "peer", "--connect")
        expect(shown.returncode == 0, shown.stdout + shown.stderr)
        return str(json.loads(shown.stdout)["revision"])
