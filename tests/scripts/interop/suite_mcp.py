"""MCP in both directions: server-everything on three transports, and the Python SDK."""

import json
import subprocess
from pathlib import Path

import mcp_support
import support
from mcp_support import HANDSHAKE, STATELESS, accepting, converse, revision_of
from support import LOOPBACK, Json, expect

SDK = ("mcp==2.4.1", "mcp-types==2.4.1")
PEER = str(Path(__file__).with_name("mcp_peer.py"))
# Hides the probe from a server on stdio, so that the handshake is used.
NO_PROBE = 'grep --line-buffered -v server/discover | "$0" "$@"'


def expect_texts(outcomes: list[Json], parts: list[str]) -> None:
    for outcome, part in zip(outcomes, parts, strict=True):
        expect(part in outcome["text"], f"expected {part!r} in {outcome}")


def use_everything(entry: Json) -> None:
    calls: list[mcp_support.Call] = [
        ("echo", {"message": "naïve"}),
        ("get-sum", {"a": 2, "b": 40}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
        ("get-sum", {"a": "two"}),
        ("read_resource", {}),
        ("read_resource", {"uri": "demo://resource/dynamic/text/7"}),
    ]
    session = converse(entry, calls, ["/mcp__peer__args-prompt 'New York' NY"])
    outcomes = session.outcomes()
    texts = ["naïve", "42", "image", "temperature", "completed", "Invalid", "demo://", "Resource 7"]
    expect_texts(outcomes, texts)
    expect([at for at, it in enumerate(outcomes) if it.get("is_error")] == [5], str(outcomes))
    expect(outcomes[2]["media"][0]["mime"] == "image/png", str(outcomes[2]))
    updates = [event for event in session.events if event["type"] == "tool_update"]
    expect("1/2" in str(updates), f"no progress in {updates}")
    expect("New York, NY" in str(session.recorded("user")[-1]["parts"]), "the prompt is missing")
    expect(revision_of(entry) == HANDSHAKE, "another revision was agreed")


def test_server_everything_on_stdio() -> None:
    command, *args = map(str, mcp_support.npm_program("mcp-server-everything"))
    use_everything({"command": command, "args": [*args, "stdio"]})


def everything_listening() -> None:
    mcp_support.raise_loopback()
    for transport, path, kinds in (
        ("streamableHttp", "mcp", ["http"]),
        ("sse", "sse", ["sse", None]),
    ):
        port = support.free_port()
        program = mcp_support.npm_program("mcp-server-everything")
        with accepting(["env", f"PORT={port}", *program, transport], port):
            for kind in kinds:
                use_everything({"type": kind, "url": f"http://{LOOPBACK}:{port}/{path}"})


def test_server_everything_on_http_and_sse() -> None:
    mcp_support.in_private_network(everything_listening)


def use_sdk_server(entry: Json, revision: str) -> None:
    calls: list[mcp_support.Call] = [
        ("add", {"a": 2, "b": 40}),
        ("fail", {}),
        ("grow", {}),
        ("read_resource", {"uri": "note://1"}),
    ]
    session = converse(entry, calls, ["/mcp__peer__greet Ada Lovelace"])
    expect_texts(session.outcomes(), ["42", "fail", "grew", "Buy thread"])
    expect(session.outcomes()[0]["text"] == "42", "structured content was repeated")
    expect("grown" in session.tools(), f"the new tool is not in {list(session.tools())}")
    expect("1/2 halfway" in str(session.events), "no progress was shown")
    expect("Greet Ada Lovelace." in str(session.recorded("user")[-1]), "the prompt is missing")
    expect(revision_of(entry) == revision, f"{revision} was not agreed")


def test_the_python_sdk_as_a_server() -> None:
    python = str(support.pip_install(*SDK))
    args = [PEER, "server", "stdio", "0"]
    use_sdk_server({"command": python, "args": args}, STATELESS)
    use_sdk_server({"command": "sh", "args": ["-c", NO_PROBE, python, *args]}, HANDSHAKE)
    for transport, path, revision in (
        ("streamable-http", "mcp", STATELESS),
        ("sse", "sse", HANDSHAKE),
    ):
        port = support.free_port()
        with accepting([python, PEER, "server", transport, str(port)], port):
            use_sdk_server({"url": f"http://{LOOPBACK}:{port}/{path}"}, revision)


def test_the_python_sdk_as_a_client() -> None:
    python = support.pip_install(*SDK)
    for mode, revision in (("auto", STATELESS), ("legacy", HANDSHAKE)):
        with support.scratch({}) as place, mcp_support.served(place, "--allow-write") as site:
            (place.project / "dot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\r")
            (place.project / "paper.pdf").write_bytes(b"%PDF-1.4\n")
            local = [str(support.TREADLE), "mcp", "serve", "--allow-write"]
            for target in (local, [site["url"], site["token"]]):
                (place.project / "a.txt").unlink(missing_ok=True)
                command: support.Command = [python, PEER, "client", mode, *target]
                printed = subprocess.check_output(
                    command, cwd=place.project, env=place.env, timeout=support.SESSION_SECONDS
                )
                seen = json.loads(printed)
                failed = [result["is_error"] for result in seen["results"]]
                kinds = [result["content"][-1]["type"] for result in seen["results"][3:]]
                expect(seen["revision"] == revision and len(seen["tools"]) == 6, str(seen))
                expect(failed == [False, False, True, False, False], str(seen))
                expect("naïve" in str(seen["results"][1]), str(seen))
                expect(kinds == ["image", "resource"], str(seen))
