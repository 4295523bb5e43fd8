"""An agent in a scratch home, with the mock as its model: run once, or driven over stdio."""

import json
import os
import queue
import select
import ssl
import statistics
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from model import WORD, Model, Reply, in_order, serving
from processes import Family, cpu_seconds, family, peak_mib, reaped_cpu_seconds
from support import SESSION_SECONDS, Command, Failure, Json, Place, expect, scratch

Figures = dict[str, float]


class Agent(ABC):
    """How to start one, and the few words of its protocol that the measurements need."""

    name: str
    # The file or folder whose size counts.
    installed: Path
    program: Command
    oneshot: Sequence[str]
    server: Sequence[str]

    @abstractmethod
    def configure(self, home: Path, url: str) -> dict[str, str]:
        """Write its settings, and return its variables."""

    @abstractmethod
    def open(self, session: "Session") -> None:
        """Read its first line, provoking one if need be, and open a session."""

    @abstractmethod
    def prompt(self, session: "Session") -> None: ...

    @abstractmethod
    def interrupt(self, session: "Session") -> None: ...

    @abstractmethod
    def ends_turn(self, session: "Session", event: Json) -> bool:
        """Sees each event of a turn, and answers those that ask."""


@dataclass(frozen=True)
class Rig:
    place: Place
    model: Model
    family: Family

    def spawn(
        self, command: Command, stdin: int, stdout: int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        project, env = self.place.project, self.place.env
        with (self.place.home / "stderr").open("ab") as log:
            return subprocess.Popen(
                command, cwd=project, env=env, stdin=stdin, stdout=stdout, stderr=log
            )

    def last_words(self) -> str:
        return (self.place.home / "stderr").read_text(errors="replace")[-500:]

    def output(self, command: Command) -> bytes:
        process = self.spawn(command, subprocess.DEVNULL)
        output, _ = process.communicate(timeout=SESSION_SECONDS)
        expect(process.returncode == 0, f"exit {process.returncode}: {self.last_words()}")
        return output

    def timed(self, command: Command, stdin: int = subprocess.DEVNULL) -> Figures:
        """Run it to its end, under GNU time: a child of Python's would inherit Python's peak."""
        report = self.place.home / "peak"
        began, cpu = time.monotonic(), reaped_cpu_seconds()
        process = self.spawn(["time", "-f%M", f"-o{report}", *command], stdin, subprocess.DEVNULL)
        # Popen.wait polls if it is given a timeout.
        with os.fdopen(os.pidfd_open(process.pid), "rb") as ended:
            expect(select.select([ended], [], [], SESSION_SECONDS)[0], f"{command[0]} hangs")
        wall = time.monotonic() - began
        expect(process.wait() == 0, f"exit {process.returncode}: {self.last_words()}")
        return {
            "wall_ms": wall * 1000,
            "cpu_ms": (reaped_cpu_seconds() - cpu) * 1000,
            "peak_mib": int(report.read_text()) / 1024,
        }


@contextmanager
def rigged(
    agent: Agent | None, *replies: Reply, tls: ssl.SSLContext | None = None
) -> Iterator[Rig]:
    """The model plays `replies`, and then says one word for ever."""
    settings = {
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "MOCK_KEY": "mock",
    }
    with scratch(settings) as place, serving(in_order(*replies), tls) as model, family() as started:
        (place.project / "small.txt").write_text("hello\n")
        (temporary := place.home.parent / "tmp").mkdir()
        place.env["TMPDIR"] = str(temporary)
        if agent:
            place.env.update(agent.configure(place.home, model.url))
        yield Rig(place, model, started)


class Session:
    """An agent's stdio server, with a session open."""

    def __init__(self, agent: Agent, rig: Rig) -> None:
        self.agent, self.rig = agent, rig
        self.ids: dict[str, str] = {}
        self.words = 0
        self.first_line_ms = 0.0
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.reading = threading.Event()
        self.reading.set()
        self.began = time.monotonic()
        self.process = rig.spawn([*agent.program, *agent.server], subprocess.PIPE)
        threading.Thread(target=self.pump, daemon=True).start()
        agent.open(self)

    def pump(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.first_line_ms = self.first_line_ms or (time.monotonic() - self.began) * 1000
            self.lines.put(line)
            self.reading.wait()
        self.lines.put(b"")

    def send(self, **message: object) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), json.dumps(message).encode() + b"\n")

    def call(self, method: str, **params: object) -> Json:
        self.send(jsonrpc="2.0", id=method, method=method, params=params)
        return dict(self.wait(lambda event: event.get("id") == method)["result"])

    def events(self, seconds: float) -> Iterator[Json]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            try:
                line = self.lines.get(timeout=left)
            except queue.Empty:
                return
            if not line:
                raise Failure(f"its output ended: {self.rig.last_words()}")
            self.words += line.count(WORD.encode())
            yield json.loads(line)

    def wait(self, wanted: Callable[[Json], bool]) -> Json:
        for event in filter(wanted, self.events(SESSION_SECONDS)):
            return event
        raise Failure(f"no answer in {SESSION_SECONDS} s")

    def ends_within(self, seconds: float) -> bool:
        return any(self.agent.ends_turn(self, event) for event in self.events(seconds))

    def turn(self) -> Figures:
        """CPU time leaves out child processes."""
        pid = self.process.pid
        began, cpu = time.monotonic(), cpu_seconds(pid)
        self.agent.prompt(self)
        expect(self.ends_within(SESSION_SECONDS), f"the turn took over {SESSION_SECONDS} s")
        return {
            "wall_ms": (time.monotonic() - began) * 1000,
            "cpu_ms": (cpu_seconds(pid) - cpu) * 1000,
            "peak_mib": peak_mib(pid),
        }

    def begin(self, stuck: Callable[[], object]) -> None:
        """Start a turn, and leave it once it has been stuck for half a second."""
        self.agent.prompt(self)
        deadline = time.monotonic() + SESSION_SECONDS
        while not stuck():
            expect(not self.ends_within(0.05), "the turn ended early")
            expect(time.monotonic() < deadline, "the turn did not get going")
        expect(not self.ends_within(0.5), "the turn ended early")


@contextmanager
def warmed_up(agent: Agent, *replies: Reply) -> Iterator[Session]:
    """A session that has had one short turn. `replies` are for those that follow."""
    with rigged(agent, Reply(words=1), *replies) as rig:
        session = Session(agent, rig)
        session.turn()
        expect(session.words, f"the first turn had no answer: {rig.last_words()}")
        yield session


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}
