"""An MCP server on stdio for figures_mcp.py: `echo` gives its text back, and `flood` 100 MB."""

import json
import sys

RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "echo"}, {"name": "flood"}]},
}

for line in sys.stdin:
    request = json.loads(line)
    result: object = RESULTS.get(request["method"])
    if request["method"] == "tools/call":
        params = request["params"]
        text = "x" * 100_000_000 if params["name"] == "flood" else params["arguments"]["text"]
        result = {"content": [{"type": "text", "text": text}]}
    if result:
        print(json.dumps({"jsonrpc": "2.0", "result": result, "id": request["id"]}), flush=True)
