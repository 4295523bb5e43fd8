"""The programs in docs/examples, each with a scripted model."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import support
from support import Json, Place

EXAMPLES = support.ROOT / "docs/examples"


def calling(name: str, **arguments: object) -> Json:
    return {"calls": [{"name": name, "arguments": arguments}]}


@contextmanager
def scripted(*replies: Json | str) -> Iterator[Place]:
    with support.scratch({"TREADLE_BIN": str(support.TREADLE)}) as place:
        script = place.home / "script.json"
        script.write_text(json.dumps(replies))
        place.env.update(TREADLE_PROVIDER="script", TREADLE_MODEL=str(script))
        yield place


def run(place: Place, *command: str | Path) -> tuple[int, list[str]]:
    done = subprocess.run(
        command, cwd=place.project, env=place.env, capture_output=True, text=True, timeout=60
    )
    assert done.stdout or not done.returncode, done
    return done.returncode, done.stdout.splitlines()


def check_host(interpreter: str | Path, host: Path) -> None:
    assert len(host.read_text().splitlines()) < 80
    heating = [calling("host__heater", celsius=celsius) for celsius in (90, 21)]
    with scripted(calling("host__thermometer"), *heating, "It is warm.") as place:
        code, lines = run(place, interpreter, host)
    said = [line.partition(":")[0] for line in lines]
    assert (code, said) == (0, ["thermometer", "deny", "allow_once", "heater", "It is warm."]), (
        lines
    )
    assert "17" in lines[0] and "21" in lines[3], lines
    with scripted({"fault": {"status": 401, "message": "bad key"}}) as place:
        code, lines = run(place, interpreter, host)
    assert code == 1 and "bad key" in lines[-1], lines


def test_the_python_host() -> None:
    check_host(sys.executable, EXAMPLES / "host.py")


def test_the_node_host() -> None:
    check_host(support.node(), EXAMPLES / "host.mjs")


def test_the_ci_job_passes_only_without_defects() -> None:
    commit = "git add . && git -c user.name=a -c user.email=a@b commit -qm"
    history = f"git init -q && echo a > f && {commit} one && echo marigold > f && {commit} two"
    for defects, expected in (([], 0), (["f: wrong flower"], 1)):
        review = json.dumps({"defects": defects})
        with scripted(calling("shell", command="rm f"), "Looks fine.", review) as place:
            run(place, "sh", "-c", history)
            assert run(place, "sh", EXAMPLES / "ci.sh", "HEAD~") == (expected, [review])
            [journal] = place.project.glob("treadle-review/sessions/*.jsonl")
            assert "+marigold" in journal.read_text() and (place.project / "f").exists()


def test_the_rust_program() -> None:
    build = ["cargo", "build", "--locked", "--example=embed", "--message-format=json"]
    built = subprocess.check_output(build, cwd=support.ROOT, text=True).splitlines()
    [program] = filter(None, (json.loads(line).get("executable") for line in built))
    commands = [calling("shell", command=command) for command in ("ls", "touch made")]
    with scripted(*commands, "It is empty.") as place:
        lines = ['AllowOnce: "ls"', 'Deny: "touch made"', "It is empty."]
        assert run(place, program, "What is here?") == (0, lines)
        assert not (place.project / "made").exists()
        [journal] = place.home.glob("sessions/*.jsonl")
        assert "[exit 0]" in journal.read_text()
