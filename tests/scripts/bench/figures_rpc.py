"""What a host tool and a large image cost over `treadle rpc`."""

import base64
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import support
from model import in_order, serving
from processes import peak_mib
from support import Failure, Json, Place, expect

ROUNDS = 200


class Client:
    """Reads whole lines, since the byte-wise reader of `support` would be what is measured."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.pid, self.stdin, self.stdout = process.pid, process.stdin, process.stdout

    def send(self, method: str, /, **params: object) -> None:
        message = {
            "jsonrpc": "2.0",
            "id": None if method == "initialized" else method,
            "method": method,
        }
        self.stdin.write(json.dumps(message | {"params": params}).encode() + b"\n")
        self.stdin.flush()

    def until(self, name: str) -> Json:
        """The response to a method, or the next notification with that name."""
        for line in self.stdout:
            if b'"error":{' in line or f'"{name}"'.encode() in line or b"turn/completed" in line:
                message: Json = json.loads(line)
                is_it = name in (message.get("id"), message.get("method"))
                expect(is_it and "error" not in message, f"expected {name}, got {message}")
                found: Json = message.get("result") or message["params"]
                return found
        raise Failure(f"the output ended before {name}")

    def start_turn(self, content: object, **options: object) -> None:
        self.send("initialize", protocolVersion=1, clientInfo={"name": "bench", "version": "1"})
        self.send("initialized")
        self.send("session/start", cwd=".", **options)
        self.send("turn/start", sessionId=self.until("session/start")["sessionId"], input=content)

    def finish_turn(self) -> None:
        completed = self.until("turn/completed")
        expect(completed["stopReason"] == "completed", f"the turn failed: {completed}")


@contextmanager
def rpc(binary: str, place: Place, *flags: str) -> Iterator[Client]:
    with subprocess.Popen(
        [Path(binary).absolute(), "rpc", *flags],
        cwd=place.project,
        env=place.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        yield Client(process)


def round_trip_ms(binary: str, capability: str, side_by_side: int) -> float:
    """The median from one request to the next, among the calls of one reply. That is the check,
    the gate, the journal, both pipes and this client. Sensors come in eights, timed as one."""
    calls = [{"name": "host__t", "arguments": {"n": n}} for n in range(ROUNDS * side_by_side)]
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
    tools = [{"name": "t", "capability": capability, "parameters": schema}]
    with support.scratch({}) as place:
        (script := place.home / "script.json").write_text(json.dumps([{"calls": calls}, "done"]))
        with rpc(binary, place, "--provider=script", f"--model={script}") as client:
            client.start_turn("go", tools=tools, builtins=False, permissions="host")
            times = []
            for _ in calls:
                request = client.until("item/tool_request")["event"]["request_id"]
                times.append(time.perf_counter())
                client.send("tool/respond", requestId=request, content=request)
            client.finish_turn()
    return statistics.median(b - a for a, b in pairwise(times[::side_by_side])) * 1000


def image_turn_mib(binary: str) -> float:
    url = "data:image/png;base64," + base64.b64encode(os.urandom(5 << 20)).decode()
    with (
        serving(in_order()) as model,
        support.scratch({"TREADLE_BASE_URL": model.url}) as place,
        rpc(binary, place, "--provider=bench", "--model=m") as client,
    ):
        client.start_turn([{"type": "image_url", "image_url": {"url": url}}])
        client.finish_turn()
        return peak_mib(client.pid)


def measure(binary: str) -> dict[str, float]:
    return {
        "host_eight_sensors_round_trip_ms": round_trip_ms(binary, "read", 8),
        "host_actuator_round_trip_ms": round_trip_ms(binary, "actuator", 1),
        "image_turn_peak_rss_mib": image_turn_mib(binary),
    }
