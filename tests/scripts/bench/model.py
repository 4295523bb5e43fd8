"""A scripted model on loopback that speaks Chat Completions and Responses, as chunked SSE."""

import json
import select
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import ThreadingTCPServer

from support import LOOPBACK, Json

WORD = "tok "
WORDS_A_WRITE = 100_000

Call = tuple[str, Json]
# The events that open a reply, the one that is repeated for each word, and those that close it.
Stream = tuple[list[Json], Json, list[Json | str]]


@dataclass(frozen=True)
class Reply:
    words: int = 0
    calls: Sequence[Call] = ()
    # A call to whichever shell tool the request offers.
    shell: str = ""
    # Headers, and then silence until the client hangs up.
    stall: bool = False


HI = Reply(words=1)
Script = Callable[[Json], Reply]


def in_order(*replies: Reply) -> Script:
    left = iter(replies)
    return lambda _request: next(left, HI)


def chat_stream(number: int, _words: int, calls: list[Json]) -> Stream:
    def event(delta: Json, finish: str | None = None) -> Json:
        head = {"id": f"c{number}", "object": "chat.completion.chunk", "created": 1}
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"model": "mock", "choices": [choice]}

    opening = [event({"role": "assistant"})]
    for index, call in enumerate(calls):
        whole = {"index": index, "id": f"call_{number}_{index}", "type": "function"}
        opening.append(event({"tool_calls": [whole | {"function": call}]}))
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    last = event({}, "tool_calls" if calls else "stop") | {"usage": usage}
    return opening, event({"content": WORD}), [last, "[DONE]"]


def responses_stream(number: int, words: int, calls: list[Json]) -> Stream:
    """One item only: a call, or else the text."""

    def event(kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", **fields}

    item: Json = {"id": f"item_{number}", "status": "completed"}
    if calls:
        [call] = calls
        item |= {"type": "function_call", "call_id": f"call_{number}", **call}
        blank = item | {"arguments": "", "status": "in_progress"}
    else:
        text = {"type": "output_text", "text": WORD * words, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
        blank = item | {"content": [], "status": "in_progress"}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    response = {"id": f"r{number}", "status": "completed", "output": [item], "usage": usage}
    return (
        [
            event("created", response={"id": response["id"]}),
            event("output_item.added", output_index=0, item=blank),
        ],
        event("output_text.delta", item_id=item["id"], output_index=0, content_index=0, delta=WORD),
        [
            event("output_item.done", output_index=0, item=item),
            event("completed", response=response),
        ],
    )


def chunk(event: Json | str) -> bytes:
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def shell_call(request: Json, command: str) -> Call:
    offered = (tool.get("function", tool) for tool in request["tools"])
    tool = next(tool for tool in offered if tool.get("name") in ("bash", "shell", "exec_command"))
    schema = tool["parameters"]
    extra = {"description": "x"} if "description" in schema.get("required", []) else {}
    return tool["name"], extra | {"cmd" if "cmd" in schema["properties"] else "command": command}


def history(request: Json) -> list[Json]:
    return list(request.get("input") or request["messages"])


def breaks_prefix(earlier: Json, later: Json) -> bool:
    """Whether a provider's prompt cache would miss."""
    before = history(earlier)
    return history(later)[: len(before)] != before or any(
        earlier.get(key) != later.get(key) for key in ("tools", "instructions")
    )


class Model(ThreadingTCPServer):
    """Only requests that offer tools are scripted and counted: titles and summaries are not."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, script: Script, tls: ssl.SSLContext | None) -> None:
        super().__init__((LOOPBACK, 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.port}/v1"
        self.script, self.numbers = script, count()
        self.request_bytes: list[int] = []
        self.last_request: Json = {}
        self.connections = self.prefix_breaks = 0
        self.stalled, self.hung_up = threading.Event(), threading.Event()
        self.hung_up_at = 0.0

    def reply_to(self, request: Json, size: int) -> Reply:
        if not request.get("tools"):
            return HI
        if self.last_request:
            self.prefix_breaks += breaks_prefix(self.last_request, request)
        self.last_request = request
        self.request_bytes.append(size)
        return self.script(request)

    def results(self) -> list[str]:
        """What the tools said, as the last request tells it."""
        return [
            str(item.get("output", item.get("content")))
            for item in history(self.last_request)
            if item.get("type") == "function_call_output" or item.get("role") == "tool"
        ]

    def handle_error(self, _request: object, _address: object) -> None:
        if not isinstance(error := sys.exception(), ConnectionError | ssl.SSLEOFError):
            print(f"The mock model failed: {error!r}", file=sys.stderr)


class Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        self.server.connections += 1
        super().setup()

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        reply = self.server.reply_to(request, len(body))
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n"
        )
        if reply.stall:
            self.stall()
        else:
            self.stream(request, reply)

    def stall(self) -> None:
        self.server.stalled.set()
        select.select([self.connection], [], [])
        self.server.hung_up_at, self.close_connection = time.monotonic(), True
        self.server.hung_up.set()

    def stream(self, request: Json, reply: Reply) -> None:
        calls = [shell_call(request, reply.shell)] if reply.shell else reply.calls
        spelled = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
        events = responses_stream if self.path.endswith("/responses") else chat_stream
        opening, word, closing = events(next(self.server.numbers), reply.words, spelled)
        unsent, words = b"".join(map(chunk, opening)), reply.words
        while words > WORDS_A_WRITE:
            self.wfile.write(unsent + chunk(word) * WORDS_A_WRITE)
            unsent, words = b"", words - WORDS_A_WRITE
        end = b"".join(map(chunk, closing)) + b"0\r\n\r\n"
        self.wfile.write(unsent + chunk(word) * words + end)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(script: Script, tls: ssl.SSLContext | None = None) -> Iterator[Model]:
    with Model(script, tls) as model:
        threading.Thread(target=model.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
