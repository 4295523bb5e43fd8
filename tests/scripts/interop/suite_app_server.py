"""`treadle app-server` under its typed client, and under a JSON-RPC library from npm."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import support
from suite_examples import EXAMPLES, calling, run, scripted
from support import Json, Place

PINS = ("typescript@5.9.3", "@types/node@22.20.8", "json-rpc-2.0@1.8.1")
WRITE = calling("write", path="made", content="x")
TOUCH = calling("shell", command="touch touched")
STALL = {"text": "Thinking it over", "fault": "stall"}


@contextmanager
def with_sources(*replies: Json | str) -> Iterator[Place]:
    """The client and the tests' programs are copied to the home folder, beside their packages."""
    with scripted(*replies) as place:
        for folder in (EXAMPLES / "app-server", Path(__file__).parent / "app_server"):
            shutil.copytree(folder, place.home, dirs_exist_ok=True)
        (place.home / "node_modules").symlink_to(support.npm_install(*PINS))
        yield place


def typescript(place: Place, name: str) -> list[str | Path]:
    return [support.node(), "--experimental-strip-types", "--no-warnings", place.home / name]


def test_the_types_are_those_of_the_schema_and_everything_checks() -> None:
    with with_sources() as place:
        schema = place.run("generate").stdout
        made = subprocess.check_output(typescript(place, "generate.ts"), input=schema, text=True)
        assert made == (place.home / "protocol.ts").read_text(), (
            "protocol.ts is stale: see generate.ts"
        )
        compiler = place.home / "node_modules/typescript/bin/tsc"
        assert run(place, support.node(), compiler, "--project", place.home) == (0, [])


def test_the_example_exits_as_its_turn_ends() -> None:
    for flags, said in (([], ["decline", "cancelled"]), (["--accept"], ["accept", "completed"])):
        with with_sources(WRITE, "Done.") as place:
            lines = [f"{word} write: made" for word in said] + ["Done."]
            assert run(place, *typescript(place, "example.ts"), "go", *flags) == (0, lines)
            assert (place.project / "made").exists() == bool(flags)
    with with_sources({"fault": {"status": 401, "message": "bad key"}}) as place:
        code, lines = run(place, *typescript(place, "example.ts"), "go")
        assert code == 1 and "bad key" in lines[-1], lines


def test_the_typed_client_follows_queued_turns_and_survives_failures() -> None:
    with with_sources(WRITE | {"text": "Trying."}, TOUCH, "Refused.", "Second.", STALL) as place:
        assert run(place, *typescript(place, "typed.ts")) == (0, [])
        assert not list(place.project.iterdir())


def test_an_off_the_shelf_library_drives_a_turn() -> None:
    question = calling("ask_user", questions=[{"question": "Which colour?"}])
    with with_sources(WRITE, TOUCH, question, STALL) as place:
        assert run(place, *typescript(place, "library.ts")) == (0, [])
        assert [file.name for file in place.project.iterdir()] == ["made"]
