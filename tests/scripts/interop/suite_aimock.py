"""All four model APIs as aimock speaks them, with the faults that it can stage."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import support
from support import LOOPBACK, Json, Place

AIMOCK = "@copilotkit/aimock@1.44.0"
APIS = ("chat", "responses", "anthropic", "gemini")
# Long enough for a stream to be cut in the middle of it.
ANSWER = "The code is 4217, naïve as that sounds. " * 4 + "That is all."
APPEND = {"name": "shell", "arguments": {"command": "echo 4217 | tee -a log # " + "pad " * 40}}


@dataclass(frozen=True)
class Run:
    place: Place
    code: int
    lines: list[Json]

    def of_type(self, kind: str) -> list[Json]:
        return [line for line in self.lines if line["type"] == kind]

    def answered(self, retries: int) -> bool:
        seen = (self.code, self.lines[-1]["result"], len(self.of_type("retry")))
        return seen == (0, ANSWER, retries)

    def failed(self, words: str, retries: int) -> bool:
        seen = (self.code, len(self.of_type("retry")))
        return seen == (1, retries) and words in self.lines[-1]["error"]["message"]


@contextmanager
def aimock(fixtures: list[Json]) -> Iterator[dict[str, str]]:
    """Serve these fixtures, and give the variables that point Treadle at them."""
    cli = support.npm_install(AIMOCK) / "@copilotkit/aimock/dist/cli.js"
    port = support.free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        print(json.dumps({"fixtures": fixtures}), file=file, flush=True)
        options = ("--host", LOOPBACK, "--port", str(port), "--fixtures", file.name)
        with support.listening([support.node(), cli, *options], port):
            yield {"TREADLE_BASE_URL": f"http://{LOOPBACK}:{port}", "TREADLE_RETRY_WAIT": "1ms"}


def run(place: Place, api: str, *arguments: str) -> Run:
    flags = ("--output-format=stream-json", f"--api-type={api}", f"--model=for-{api}")
    finished = place.run("run", *flags, *arguments)
    lines = [json.loads(line) for line in finished.stdout.splitlines()]
    return Run(place, finished.returncode, lines)


def on_each_api(replies: list[Json], *flags: str) -> Iterator[Run]:
    """One run on each API, whose requests get these replies in order."""
    fixtures = [
        {**reply, "match": {"model": f"for-{api}", "sequenceIndex": index}}
        for api in APIS
        for index, reply in enumerate(replies)
    ]
    with aimock(fixtures) as settings:
        for api in APIS:
            with support.scratch(settings) as place:
                yield run(place, api, *flags, "go")


def reply(**response: object) -> Json:
    return {"response": response}


def error(status: int, message: str, **more: object) -> Json:
    return reply(status=status, error={"message": message}, **more)


def test_parallel_calls_run_and_their_results_come_back() -> None:
    write = {"name": "write", "arguments": {"path": "a.txt", "content": 'é "quoted"\n' * 9}}
    fixtures = [
        {"match": {"hasToolResult": False}, **reply(toolCalls=[write, APPEND])},
        {"match": {"toolResultContains": "4217"}, **reply(content=ANSWER)},
    ]
    with aimock(fixtures) as settings:
        for api in APIS:
            with support.scratch(settings) as place:
                done = run(place, api, "go")
                assert done.answered(retries=0), done
                assert (place.project / "a.txt").read_text("utf-8") == 'é "quoted"\n' * 9


def test_reasoning_is_shown_apart_and_strict_mode_accepts_its_replay() -> None:
    replies = [reply(toolCalls=[APPEND], reasoning="Let me look."), reply(content=ANSWER)]
    for done in on_each_api(replies, "--effort=high", "--header=X-AIMock-Strict: true"):
        assert done.answered(retries=0), done
        assert "".join(line["text"] for line in done.of_type("reasoning")) == "Let me look.", done


def test_one_session_goes_through_all_four_apis() -> None:
    fixtures = [
        {"match": {"toolResultContains": "4217"}, **reply(content=ANSWER)},
        {"match": {"userMessage": "go"}, **reply(toolCalls=[APPEND])},
    ]
    with aimock(fixtures) as settings, support.scratch(settings) as place:
        for turn, api in enumerate(APIS):
            done = run(place, api, *(["--continue"] if turn else []), "go")
            assert done.answered(retries=0), done
        assert (place.project / "log").read_text() == "4217\n" * len(APIS)


def test_a_rate_limit_and_an_overload_are_waited_out() -> None:
    replies = [error(429, "Slow down", retryAfter=1), error(529, "Busy"), reply(content=ANSWER)]
    for done in on_each_api(replies):
        assert done.answered(retries=2), done
        assert done.of_type("retry")[0]["delay_ms"] == 1000, done


def test_a_final_error_is_not_retried() -> None:
    for done in on_each_api([error(401, "That key is revoked")]):
        assert done.failed("That key is revoked", retries=0), done


def test_a_cut_stream_is_asked_for_again_and_counts_once() -> None:
    cut = {"truncateAfterChunks": 5, "chunkSize": 8, "latency": 5}
    call, answer = reply(content=ANSWER, toolCalls=[APPEND]), reply(content=ANSWER)
    dropped = {"disconnectAfterMs": 50, "chunkSize": 1, "latency": 20}
    for done in on_each_api([call | cut, call, answer | dropped, answer]):
        assert done.answered(retries=2), done
        assert (done.place.project / "log").read_text() == "4217\n"


def test_a_stalled_stream_meets_the_idle_timeout() -> None:
    answer = reply(content=ANSWER)
    stalled = answer | {"streamingProfile": {"ttft": 30_000}}
    for done in on_each_api([stalled, answer], "--idle-timeout=1"):
        assert done.answered(retries=1), done
        assert "idle timeout" in done.of_type("retry")[0]["message"], done


def test_an_overflow_is_met_by_compacting() -> None:
    long = reply(toolCalls=[{"name": "shell", "arguments": {"command": "seq 3000"}}])
    overflow = error(400, "This model's maximum context length is 4096 tokens")
    for done in on_each_api([long, long, overflow, reply(content=ANSWER)]):
        assert done.answered(retries=0), done
        assert any("compacted" in line["text"] for line in done.of_type("notice")), done


def test_chaos_that_never_lets_up_ends_with_a_reason() -> None:
    reasons = {
        "drop": ("answered 500", 1),
        "disconnect": ("failed", 1),
        "ratelimit": ("answered 429", 1),
        "malformed": ("gave up", 1),
    }
    with aimock([{"match": {"userMessage": "go"}, **reply(content=ANSWER)}]) as settings:
        for api in APIS:
            for fault, (words, retries) in reasons.items():
                with support.scratch(settings) as place:
                    chaos = f"--header=x-aimock-chaos-{fault}: 1"
                    done = run(place, api, chaos, "--retries=1", "go")
                    assert done.failed(words, retries), done
