"""The official MCP conformance suite, on Treadle as a client and as a server.

Each scenario that it lists is run, or is named here with the reason why it does not apply. The
results must be those in the tables of docs/mcp.md.
"""

import fnmatch
import json
import os
import re
import select
import shlex
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import mcp_support
import support
from mcp_support import HANDSHAKE, STATELESS, converse
from support import Json, expect

REVISIONS = (HANDSHAKE, STATELESS)
FIXTURES = "They call the suite's own test tools; Treadle serves only its real ones"
ONLY_TOOLS = "The server offers only tools"
# Patterns of scenarios, by role and reason.
NOT_APPLICABLE = {
    "client": {
        "There is no OAuth": ["auth/*"],
        "Elicitation is not offered": ["elicitation-*"],
        "The skills extension is not offered": ["sep-2640-*"],
    },
    "server": {
        FIXTURES: [
            "tools-call-*",
            "elicitation-*",
            "input-required-*",
            "json-schema-2020-12",
            "server-sse-polling",
            "http-custom-header-server-validation",
        ],
        ONLY_TOOLS: ["prompts-*", "resources-*", "completion-*", "logging-*", "sep-2164-*"],
        "The tasks and skills extensions are not offered": ["tasks-*", "sep-2640-*"],
    },
}
# Checks in scenarios that are run, which need test tools, prompts or resources.
EXCUSED = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}


def as_client() -> None:
    """What the suite starts, with its server's URL last: Treadle, with a model that calls tools."""
    entry, scenario = {"url": sys.argv[-1]}, os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "toolCalls" in context:
        converse(entry, [(call["name"], call["arguments"]) for call in context["toolCalls"]])
    elif scenario == "tools_call":
        converse(entry, [("add_numbers", {"a": 2, "b": 40})])
    elif scenario == "sse-retry":
        outcome = converse(entry, [("test_reconnection", {})]).outcomes()[0]
        expect("completed" in outcome["text"], str(outcome))
    elif scenario == "json-schema-2020-12-preservation":
        schema = converse(entry).tools()["json_schema_2020_12_tool"]["parameters"]
        converse(entry, [("json_schema_echo", {"schema": schema})])
    else:
        first = converse(entry)
        arguments = {"region": "north", "uri": "file:///test.txt"}
        converse(entry, [(name, arguments) for name in first.tools()], first.prompts())


def scenarios(role: str) -> dict[str, list[str]]:
    """Each with the revisions that it is run in."""
    listing = subprocess.check_output(
        [*mcp_support.npm_program("conformance"), "list", f"--{role}"], text=True
    )
    rows = re.findall(r"^  - (\S+) \[(.*)\]$", listing, re.MULTILINE)
    return {name: [it for it in REVISIONS if it in revisions] for name, revisions in rows}


def checks_of(role: str, scenario: str, revision: str, *target: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        options = ("--scenario", scenario, "--spec-version", revision, "--output-dir", folder)
        command = [*mcp_support.npm_program("conformance"), role, *target, *options]
        finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
        found = list(Path(folder).rglob("checks.json"))
        said = finished.stdout + finished.stderr
        expect(found and "Traceback" not in said, f"{scenario} did not finish:\n{said}")
        checks: list[Json] = json.loads(found[0].read_text())
        return checks


def table(role: str, *target: str) -> list[str]:
    rows, left_out = [], Counter[str]()
    for scenario, revisions in scenarios(role).items():
        reasons = [
            reason
            for reason, patterns in NOT_APPLICABLE[role].items()
            if any(fnmatch.fnmatch(scenario, pattern) for pattern in patterns)
        ]
        left_out.update(reasons[:1])
        expect(reasons or revisions, f"{scenario} is neither run nor explained")
        for revision in [] if reasons else revisions:
            counts = Counter[str]()
            for check in checks_of(role, scenario, revision, *target):
                status = check["status"]
                if status in ("FAILURE", "WARNING") and check["id"] in EXCUSED:
                    status = "SKIPPED"
                elif status in ("FAILURE", "WARNING"):
                    print(f"{scenario} {revision}: {check['id']}: {check.get('errorMessage')}")
                counts[status] += 1
            figures = (counts["SUCCESS"], counts["FAILURE"] + counts["WARNING"], counts["SKIPPED"])
            rows.append(f"| {role} | `{scenario}` | {revision} | {' | '.join(map(str, figures))} |")
    for reason, count in left_out.items():
        patterns = ", ".join(f"`{pattern}`" for pattern in NOT_APPLICABLE[role][reason])
        rows.append(f"| {role} | {patterns} | {count} | {reason} |")
    return rows


def expect_documented(rows: list[str]) -> None:
    print("\n".join(rows), flush=True)
    documented = (support.ROOT / "docs/mcp.md").read_text().splitlines()
    failed = [row for row in rows if re.search(r"\| \d+ \| [1-9]\d* \| \d+ \|$", row)]
    expect(not failed, f"checks failed: {failed}")
    expect(set(rows) <= set(documented), f"docs/mcp.md lacks {set(rows) - set(documented)}")


def client_scenarios() -> None:
    mcp_support.raise_loopback()
    with tempfile.NamedTemporaryFile("w", suffix=".sh") as script:
        # The suite splits its command at spaces.
        print(shlex.join(mcp_support.python_running(as_client)), '"$@"', file=script, flush=True)
        expect_documented(table("client", "--command", f"sh {script.name}"))


def relay_with_token(site: Json) -> socketserver.TCPServer:
    """The suite cannot be given a header, so this adds one, and leaves all other bytes alone."""
    address = (support.LOOPBACK, urlsplit(site["url"]).port or 0)
    header = f"Authorization: Bearer {site['token']}\r\n".encode()

    class Relay(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self) -> None:
            with socket.create_connection(address) as treadle, suppress(ConnectionError):
                treadle.sendall(self.rfile.readline() + header)
                other = {treadle: self.connection, self.connection: treadle}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    relay = socketserver.ThreadingTCPServer((support.LOOPBACK, 0), Relay)
    relay.daemon_threads = True
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    return relay


def server_scenarios() -> None:
    mcp_support.raise_loopback()
    with support.scratch({}) as place, mcp_support.served(place) as site:
        port = relay_with_token(site).server_address[1]
        expect_documented(table("server", "--url", f"http://{support.LOOPBACK}:{port}/mcp"))


def test_treadle_as_a_client() -> None:
    mcp_support.in_private_network(client_scenarios)


def test_treadle_as_a_server() -> None:
    mcp_support.in_private_network(server_scenarios)
