"""`treadle ipc` with 50 sessions streaming, and `treadle web` with a subscriber that is stalled."""

import json
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

import support
from processes import peak_mib
from support import LOOPBACK, Json

SESSIONS = 50
DELTAS = 100_000
ROUNDS = 5


@contextmanager
def started(binary: str, reply: Json, *command: str) -> Iterator[subprocess.Popen[bytes]]:
    with support.scratch({}) as place:
        script = place.home / "script.json"
        script.write_text(json.dumps([reply]))
        process = subprocess.Popen(
            [binary, *command, "--provider", "script", "--model", script],
            cwd=place.project,
            env=place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            yield process
        finally:
            support.stop(process)


def many_sessions(binary: str) -> dict[str, float]:
    with started(binary, {"text": "word " * 5000, "word_delay_ms": 20}, "ipc") as process:
        stdin, stdout = process.stdin, process.stdout
        assert stdin and stdout
        lines: Iterator[Json] = (json.loads(line) for line in stdout)

        def ask(name: str, method: str, **params: str) -> None:
            stdin.write(
                json.dumps({"id": name, "method": method, "params": params}).encode() + b"\n"
            )
            stdin.flush()

        def result(name: str) -> Json:
            return dict(next(line for line in lines if line.get("id") == name)["result"])

        sessions = []
        for _ in range(SESSIONS):
            ask("start", "session.start")
            sessions.append(result("start")["sessionId"])
        for session in sessions:
            ask(session, "session.send", sessionId=session, message="go")
        for _ in range(SESSIONS * 100):
            next(line for line in lines if line.get("type") == "text_delta")
        waits = []
        for session in sessions:
            began = time.perf_counter()
            ask("stop", "session.stop", sessionId=session)
            support.expect(result(session)["message"] == "Interrupted", "a turn was not stopped")
            waits.append((time.perf_counter() - began) * 1000)
        return {
            "ipc_50_sessions_peak_rss_mib": peak_mib(process.pid),
            "ipc_50_sessions_interrupt_median_ms": statistics.median(waits),
            "ipc_50_sessions_interrupt_max_ms": max(waits),
        }


def flood(binary: str, with_stalled_subscriber: bool) -> tuple[float, float]:
    """The median time of a turn in milliseconds, and the peak memory."""
    with started(binary, {"text": "word " * DELTAS}, "web", "--port", "0") as process:
        assert process.stdout
        port, token = re.findall(r":(\d+)/\?token=(\w+)", process.stdout.readline().decode())[0]

        def call(method: str, **params: str) -> dict[str, Any]:
            with closing(HTTPConnection(LOOPBACK, int(port))) as connection:
                body = json.dumps({"id": 1, "method": method, "params": params})
                connection.request("POST", f"/api?token={token}", body)
                return dict(json.load(connection.getresponse())["result"])

        with socket.socket() as stalled:
            if with_stalled_subscriber:
                stalled.connect((LOOPBACK, int(port)))
                head = f"GET /events?sessionId=*&token={token} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                stalled.sendall(head.encode())
            times = []
            for _ in range(ROUNDS):
                session, began = call("session.start")["sessionId"], time.perf_counter()
                done = call("session.send", sessionId=session, message="go")
                support.expect(done["message"] == "Done", "a turn failed")
                times.append((time.perf_counter() - began) * 1000)
            return statistics.median(times), peak_mib(process.pid)


def measure(binary: str) -> dict[str, float]:
    (alone, _), (stalled, peak) = flood(binary, False), flood(binary, True)
    return {
        **many_sessions(binary),
        "web_100k_deltas_ms": alone,
        "web_100k_deltas_stalled_subscriber_ms": stalled,
        "web_stalled_subscriber_peak_rss_mib": peak,
    }
