"""A model server on loopback that keeps each request, reads an image once, and then answers."""

import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import LOOPBACK, Json

ARGUMENTS = {"path": "a.png"}


@dataclass
class Recorder:
    url: str = ""
    requests: list[tuple[str, Message, Json]] = field(default_factory=list)


def reply(path: str, is_first: bool) -> Json:
    """One whole reply in the API of this path. The first has reasoning and a call."""
    call = {"name": "read", "arguments": json.dumps(ARGUMENTS)}
    parts: list[Json]
    if path.endswith("/responses"):
        parts = [{"type": "message", "content": [{"type": "output_text", "text": "ok"}]}]
        if is_first:
            thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}
            parts = [thought, {"type": "function_call", "call_id": "c1", **call}]
        return {"status": "completed", "output": parts}
    if path.endswith("/completions"):
        message = (
            {"tool_calls": [{"id": "c1", "function": call}]} if is_first else {"content": "ok"}
        )
        return {"choices": [{"message": message, "finish_reason": "stop"}]}
    if "GenerateContent" in path:
        called = {"functionCall": {"name": "read", "args": ARGUMENTS}, "thoughtSignature": "c2ln"}
        parts = [called if is_first else {"text": "ok"}]
        return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    parts = [{"type": "text", "text": "ok"}]
    if is_first:
        thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
        parts = [thinking, {"type": "tool_use", "id": "c1", "name": "read", "input": ARGUMENTS}]
    return {"type": "message", "content": parts, "stop_reason": "end_turn"}


@contextmanager
def recording(tls: ssl.SSLContext | None = None) -> Iterator[Recorder]:
    recorder = Recorder()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = json.dumps(reply(self.path, not recorder.requests)).encode()
            recorder.requests.append((self.path, self.headers, body))
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        recorder.url = f"http{'s' if tls else ''}://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield recorder
        finally:
            server.shutdown()
