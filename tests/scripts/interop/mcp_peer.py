"""The Python SDK's side of suite_mcp.py, run by the Python that has the SDK.

mcp_peer.py server stdio|sse|streamable-http PORT
mcp_peer.py client auto|legacy URL TOKEN, or in place of those two a command
"""

import asyncio
import importlib
import json
import sys
from typing import Any

# Imported by name, since the linters run without the SDK.
sdk: Any = importlib.import_module("mcp")
servers: Any = importlib.import_module("mcp.server.mcpserver")


def serve(transport: str, port: str) -> None:
    server = servers.MCPServer("peer")

    def add(a: int, b: int) -> int:
        return a + b

    def fail() -> str:
        raise ValueError("no such row")

    def grown() -> str:
        return "new here"

    async def grow(context: servers.Context) -> str:
        await context.report_progress(1, 2, "halfway")
        server.add_tool(grown)
        await context.notify_tools_changed()
        await context.session.send_tool_list_changed()
        return "grew"

    def greet(name: str) -> str:
        return f"Greet {name}."

    def note() -> str:
        return "Buy thread"

    for tool in (add, fail, grow):
        server.add_tool(tool)
    server.prompt()(greet)
    server.resource("note://1")(note)
    server.run(transport, **({} if transport == "stdio" else {"port": int(port)}))


async def use(mode: str, target: str, *rest: str) -> None:
    if target.startswith("http:"):
        headers = {"Authorization": f"Bearer {rest[0]}"}
        http = importlib.import_module("httpx2").AsyncClient(headers=headers)
        streamable = importlib.import_module("mcp.client.streamable_http")
        transport = streamable.streamable_http_client(target, http_client=http)
    else:
        transport = sdk.stdio_client(sdk.StdioServerParameters(command=target, args=list(rest)))
    async with sdk.Client(transport, mode=mode) as client:
        listed = await client.list_tools()
        calls = [
            ("write", {"path": "a.txt", "content": "naïve\n"}),
            ("read", {"path": "a.txt"}),
            ("read", {"path": "../home"}),
            ("read", {"path": "dot.png"}),
            ("read", {"path": "paper.pdf"}),
        ]
        results = [(await client.call_tool(*call)).model_dump(mode="json") for call in calls]
        tools = [tool.name for tool in listed.tools]
        print(json.dumps({"revision": client.protocol_version, "tools": tools, "results": results}))


if __name__ == "__main__":
    if sys.argv[1] == "server":
        serve(*sys.argv[2:])
    else:
        asyncio.run(use(*sys.argv[2:]))
