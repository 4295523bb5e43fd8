"""50 threads of one `treadle app-server`, all streaming from a model on loopback."""

import json
import statistics
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import support
from figures_rpc import Client
from processes import peak_mib
from support import Failure, Json, expect

THREADS = 50
DELTAS_A_SECOND = 100
DELTAS_BEFORE_INTERRUPTS = 300


class Endless(BaseHTTPRequestHandler):
    """Unlike the model of the other figures, it keeps a real one's pace."""

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(b'data: {"choices":[{"delta":{"content":"word "}}]}\n\n')
                time.sleep(1 / DELTAS_A_SECOND)


class Server(ThreadingHTTPServer):
    request_queue_size = THREADS


def stream_all(client: Client) -> list[str]:
    client.send("initialize", clientInfo={"name": "bench"})
    client.until("initialize")
    threads = []
    for _ in range(THREADS):
        client.send("thread/start")
        threads.append(client.until("thread/start")["thread"]["id"])
    for thread in threads:
        client.send("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
    # Deltas are not parsed, or the first interrupt would measure how far this reader lags.
    lines, streaming = Counter[bytes](), 0
    for line in client.stdout:
        expect(b'"error"' not in line, f"unexpected {line!r}")
        if found := line.partition(b'"threadId":"')[2][:36]:
            lines[found] += 1
            streaming += lines[found] == DELTAS_BEFORE_INTERRUPTS
        if streaming == THREADS:
            return threads
    raise Failure("the output ended before every thread had streamed")


def interrupt(client: Client, thread: str) -> tuple[float, float]:
    """Milliseconds to the response, and to the turn's end, which waits for the disk."""
    began, times = time.perf_counter(), {}
    client.send("turn/interrupt", threadId=thread)
    for line in client.stdout:
        if b'"turn/interrupt"' in line or b'"turn/completed"' in line:
            message: Json = json.loads(line)
            expect("result" in message or '"interrupted"' in str(line), f"unexpected {message}")
            times["result" in message] = (time.perf_counter() - began) * 1000
            if len(times) == 2:
                return times[True], times[False]
    raise Failure("the output ended before the turn")


def measure(binary: str) -> dict[str, float]:
    with Server((support.LOOPBACK, 0), Endless) as server, support.scratch({}) as place:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"--base-url=http://{support.LOOPBACK}:{server.server_port}/v1"
        with subprocess.Popen(
            [Path(binary).absolute(), "app-server", "--provider=bench", "--model=m", base],
            cwd=place.project,
            env=place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            client = Client(process)
            times = [interrupt(client, thread) for thread in stream_all(client)]
            peak = peak_mib(process.pid)
        server.shutdown()
    responses, ends = zip(*times, strict=True)
    return {
        "fifty_threads_peak_rss_mib": peak,
        "fifty_threads_interrupt_response_median_ms": statistics.median(responses),
        "fifty_threads_interrupt_response_worst_ms": max(responses),
        "fifty_threads_interrupt_to_turn_end_median_ms": statistics.median(ends),
        "fifty_threads_interrupt_to_turn_end_worst_ms": max(ends),
    }
