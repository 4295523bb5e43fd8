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


def test_one_chore_over_50_repositories() -> None:
    for program in ("parallel", "jq"):
        support.debian_program(program, program)
    fix = calling("shell", command="sed -i s/http:/https:/ links")
    with scripted(fix, "Use HTTPS in links", "No more to do.", "No more to do.") as place:
        (place.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
        # In the last two, the chore is not enough for the check.
        make = """for n in $(seq 50); do git init -q "r $n"; cd "r $n"; echo http://x/$n > links
            [ $n -lt 49 ] || echo ftp://x >> links; git add .; git commit -qm one; cd ..; done"""
        run(place, "sh", "-c", make)
        repositories = sorted(place.project.iterdir())
        arguments = ["Use HTTPS; it's {due}", "! grep -v ^https: links", "out", *repositories]
        code, lines = run(place, "sh", EXAMPLES / "chore.sh", *map(str, arguments))
        assert (code, lines[-1]) == (1, "48 committed, 2 failed, of 50"), lines
        failed = {f"{place.project}/r {n}: exit 3, rolled back" for n in (49, 50)}
        assert set(lines[:-1]) == failed, lines
        assert len(list(place.project.glob("out/*.tar"))) == 50
        logs = [log.read_text() for log in place.project.glob("out/*.log")]
        assert sum("has the changes to 1 file" in log for log in logs) == 48
        status = 'for r in r*; do git -C "$r" status -s; git -C "$r" log -1 --format=%s; done'
        subjects = sorted(run(place, "sh", "-c", status)[1])
        assert subjects == ["Use HTTPS in links"] * 48 + ["one"] * 2
