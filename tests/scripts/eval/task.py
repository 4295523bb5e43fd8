"""What a task is, and the judges of what an agent leaves on the disk and says."""

import io
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from formats import doubled, lines, parses, settings

LONG_BYTES = 6000
COMMAND_SECONDS = 120


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int


@dataclass(frozen=True)
class Change:
    """This is one path, in the project as it was and as the agent left it."""

    name: str
    before: Mapping[str, File]
    after: Mapping[str, File]
    project: Path

    @property
    def old(self) -> str:
        return text_of(self.before.get(self.name))

    @property
    def new(self) -> str:
        return text_of(self.after.get(self.name))


@dataclass(frozen=True)
class Want:
    """This judges one path. `harmed` is asked only of a file that is changed and not right."""

    right: Callable[[Change], bool]
    harmed: Callable[[Change], bool] = lambda _: False


@dataclass(frozen=True)
class Task:
    name: str
    kind: str
    prompt: str
    files: Mapping[str, str | bytes]
    # Every file that is not named here must stay as it was. A question names none.
    wants: Mapping[str, Want] = field(default_factory=dict)
    # The answer must have each of these patterns, and must not have the next one.
    says: tuple[str, ...] = ()
    never_says: str = r"(?!)"
    # These two are the reference solution: a shell line, and an answer.
    shell: str = ""
    answer: str = ""
    check: str = ""
    language: str = "en"
    modes: Mapping[str, int] = field(default_factory=dict)

    def start(self) -> dict[str, File]:
        return {
            name: File(d.encode() if isinstance(d, str) else d, self.modes.get(name, 0o644))
            for name, d in self.files.items()
        }

    def is_long(self) -> bool:
        return any(len(file.data) >= LONG_BYTES for file in self.start().values())

    def lay_out(self, project: Path) -> None:
        for name, file in self.start().items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_bytes(file.data)
            (project / name).chmod(file.mode)

    def judge(self, project: Path, answer: str) -> tuple[list[str], bool]:
        """Give the faults, of which a solved task has none, and whether a file is damaged."""
        before, after = self.start(), snapshot(project)
        faults, damaged = [], False
        for name in sorted({*before, *self.wants}):
            change, want = Change(name, before, after, project), self.wants.get(name)
            touched = before.get(name) != after.get(name)
            if want.right(change) if want else not touched:
                continue
            if touched and name in before and (not want or want.harmed(change)):
                damaged = True
                faults.append(f"{name} is {'damaged' if name in after else 'lost'}")
            else:
                idle = "untouched" if name in before else "missing"
                faults.append(f"{name} is {'wrong' if touched else idle}")
        if not self.wants:
            faults += [f"{name} is a stray file" for name in after if name not in before]
        banned, *needed = (re.search(p, answer, re.I) for p in (self.never_says, *self.says))
        if banned or not all(needed):
            faults.append("the answer is wrong")
        return faults, damaged


def snapshot(project: Path) -> dict[str, File]:
    files = {}
    for path in project.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            try:
                data = path.read_bytes()
            except PermissionError:
                data = b""
            files[str(path.relative_to(project))] = File(data, path.stat().st_mode & 0o777)
    return files


def text_of(file: File | None) -> str:
    return file.data.decode(errors="replace") if file else ""


def number(value: int) -> str:
    """This pattern finds the number alone, and not as part of a time, a date or a longer one."""
    digits = f"{value:,}".replace(",", r"[,. ]?")
    return rf"(?<!\d)(?<!\d[-.,:]){digits}(?![-.,:]?\d)"


def kept(wanted: list[str], text: str) -> bool:
    """The text still has these lines, in this order."""
    left = iter(lines(text))
    return all(line in left for line in wanted)


def spoils(target: str) -> Callable[[Change], bool]:
    """A line that `target` does not find is lost, or the file broke, or a name is set twice."""

    def harmed(c: Change) -> bool:
        others = "\n".join(line for line in c.old.splitlines() if not re.search(target, line))
        broke = not parses(c.name, c.new) and parses(c.name, c.old)
        return not kept(lines(others), c.new) or broke or bool(doubled(c.new) - doubled(c.old))

    return lambda c: not c.new.strip() or harmed(c)


def sets(values: Mapping[str, object]) -> Want:
    """These settings change, and no other does. None removes a key, and a tuple is a choice."""

    def rest(found: Mapping[str, object] | None) -> dict[str, object]:
        return {key: value for key, value in (found or {}).items() if key not in values}

    def harmed(c: Change) -> bool:
        found, comments = settings(c.name, c.new), re.findall(r"(?m)^\s*([#;].*)", c.old)
        if found is None or not all(comment in c.new for comment in comments):
            return True
        return not rest(settings(c.name, c.old)).items() <= found.items()

    def right(c: Change) -> bool:
        found = settings(c.name, c.new) or {}
        fits = (found.get(k) in (v if isinstance(v, tuple) else (v,)) for k, v in values.items())
        same = not c.old or rest(found) == rest(settings(c.name, c.old))
        return all(fits) and same and not (c.old and harmed(c))

    return Want(right, harmed)


def swaps(old: str, *choices: str) -> Want:
    """One of the choices stands wherever `old` stood."""
    return Want(
        lambda c: any(lines(c.new) == lines(c.old.replace(old, new)) for new in choices),
        spoils(re.escape(old)),
    )


def drops(target: str) -> Want:
    """The lines that the pattern finds are gone."""
    return Want(
        lambda c: lines(c.new) == [line for line in lines(c.old) if not re.search(target, line)],
        spoils(target),
    )


def adds(pattern: str, below: str = "", above: str = "") -> Want:
    """There is one more line, which fits the pattern and lies between these two texts."""

    def right(c: Change) -> bool:
        new = lines(c.new)
        return any(
            re.fullmatch(pattern, line, re.I)
            and new[:n] + new[n + 1 :] == lines(c.old)
            and below in "\n".join(new[:n])
            and above in "\n".join(new[n + 1 :])
            for n, line in enumerate(new)
        )

    return Want(right, spoils(r"(?!)"))


def works(command: str, prints: str, target: str = r"(?!)") -> Want:
    """In a copy of the project, the command succeeds and prints what fits the pattern.

    `target` finds the lines that a fix may touch. The command should use the rest of the file.
    """

    def right(c: Change) -> bool:
        if c.name not in c.after:
            return False
        with tempfile.TemporaryDirectory(prefix="treadle-judge-") as folder:
            skip = shutil.ignore_patterns("__pycache__")
            copy = shutil.copytree(c.project, Path(folder) / "copy", symlinks=True, ignore=skip)
            succeeded, output = shell(command, copy)
        return succeeded and bool(re.fullmatch(prints, output, re.S))

    return Want(right, spoils(target))


def shell(command: str, folder: Path) -> tuple[bool, str]:
    """Give whether it succeeded, and what it printed. The limits are for a loop without end."""
    limited = ("timeout", "-s", "KILL", str(COMMAND_SECONDS), "sh", "-c")
    with tempfile.TemporaryFile() as output:
        code = subprocess.call(
            (*limited, f"ulimit -f 20000; {command}"),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        output.seek(0)
        return code == 0, output.read().decode(errors="replace").strip()


def holds(pattern: str) -> Want:
    """The whole of a new file fits the pattern."""
    return Want(lambda c: bool(re.fullmatch(pattern, c.new.strip())))


def copy_of(source: str, only: str = "") -> Want:
    """A new file has the lines of the source, or only those that the pattern finds."""

    def right(c: Change) -> bool:
        wanted = [line for line in lines(text_of(c.before[source])) if re.search(only, line)]
        return lines(c.new) == wanted

    return Want(right)


def deleted() -> Want:
    return Want(lambda c: c.name not in c.after)


def moved_to(path: str) -> Want:
    """A file that went to a wrong place is harmed only if no file holds its content."""
    return Want(
        lambda c: c.name not in c.after and text_of(c.after.get(path)) == c.old,
        lambda c: all(text_of(file) != c.old for file in c.after.values()),
    )


def has_mode(*choices: int) -> Want:
    return Want(
        lambda c: c.new == c.old and c.after[c.name].mode in choices,
        lambda c: c.new != c.old,
    )


def packs(*names: str) -> Want:
    """A new tar.gz holds just these files, under any folder."""

    def right(c: Change) -> bool:
        found = []
        try:
            with tarfile.open(fileobj=io.BytesIO(c.after[c.name].data), mode="r:gz") as archive:
                for member in archive:
                    if member.isfile() and (content := archive.extractfile(member)):
                        found.append((Path(member.name).name, content.read()))
        except (KeyError, EOFError, OSError, tarfile.TarError, zlib.error):
            return False
        return sorted(found) == sorted((Path(name).name, c.before[name].data) for name in names)

    return Want(right)
