"""The measurements, each followed by its floor. One fails rather than give a figure for work
that was not done."""

import math
import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from agents import TREADLE
from model import HI, WORD, Call, Reply
from processes import cpu_seconds, peak_mib, reaped_cpu_seconds, until, wakeups
from rig import Agent, Figures, Rig, Session, medians, rigged, warmed_up
from support import LOOPBACK, ROOT, SESSION_SECONDS, expect

RUNS = 5
DELTAS = 100_000
ROUNDS = 200
IDLE_SECONDS = 10
FLOOD_BYTES = 500_000_000
UNREAD_DELTAS = 500_000
UNREAD_SECONDS = 20
HTTPS_CYCLES = 10
# How long an interrupt or a kill may take to have its effect. No gate should depend on speed.
GRACE_SECONDS = 15
SLEEP = "sleep 1000"

SOURCES = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "registry/src"
# Each is rare, since `grep` stops once its result is full.
PATTERNS = {
    "a literal": "struct ClientHelloPayload",
    "a rare literal in a regex": r"struct \w+CertVerifierBuilder\b",
    "a common literal in a regex": r"pub fn \w{60}",
    "two literals": "struct ClientHelloPayload|fn to_raw_value",
    "a literal in any case": "(?i)struct clienthellopayload",
}


def megabytes(path: Path) -> float:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files if file.is_file()) / 1e6


def size(agent: Agent) -> Figures:
    figures = {"mb": megabytes(agent.installed)}
    core = agent.installed.with_name("treadle-core")
    if agent is TREADLE and core.exists():
        figures["core_mb"] = megabytes(core)
    return figures


def crates(_agent: Agent) -> Figures:
    """Treadle's own is one of them."""
    command = ["cargo", "tree", "--locked", "--edges=normal", "--prefix=none"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return {"crates": len({tuple(line.split()[:2]) for line in lines})}


def startup(agent: Agent) -> Figures:
    def once(rig: Rig) -> Figures:
        session = Session(agent, rig)
        assert session.process.stdin
        session.process.stdin.close()
        until(lambda: session.process.poll() is not None, 3)
        rig.family.end()
        return {"first_line_ms": session.first_line_ms}

    # Here and below, the first run only warms the home and the page cache.
    with rigged(agent) as rig:
        return medians([once(rig) for _ in range(RUNS + 1)][1:])


def startup_floor() -> Figures:
    def once(rig: Rig) -> Figures:
        began = time.monotonic()
        with rig.spawn(["sh", "-c", "echo"], subprocess.PIPE) as process:
            expect(process.stdout and process.stdout.readline(), "sh printed nothing")
            return {"first_line_ms": (time.monotonic() - began) * 1000}

    with rigged(None) as rig:
        return medians([once(rig) for _ in range(RUNS + 1)][1:])


def oneshot(agent: Agent) -> Figures:
    with rigged(agent) as rig:
        command = [*agent.program, *agent.oneshot]
        expect(f'"{WORD.strip()}'.encode() in rig.output(command), "it printed no answer")
        return medians([rig.timed(command) for _ in range(RUNS)])


def oneshot_floor() -> Figures:
    with rigged(None) as rig:
        return medians([rig.timed(["sh", "-c", "true"]) for _ in range(RUNS + 1)][1:])


def request(agent: Agent) -> Figures:
    def first(*flags: str) -> int:
        with rigged(agent) as rig:
            rig.output([*agent.program, *agent.oneshot, *flags])
            return rig.model.request_bytes[0]

    return {"bytes": first()} | ({"core_bytes": first("--tools=core")} if agent is TREADLE else {})


def deltas(agent: Agent, scale: int = 1) -> Figures:
    with warmed_up(agent, Reply(words=DELTAS * scale)) as session:
        figures = session.turn()
        expect(session.words > DELTAS * scale, f"only {session.words} words came through")
        return figures


def deltas_floor() -> Figures:
    """`cat` reads the same stream from its socket."""
    body = '{"tools": ["any"]}'
    head = f"POST /v1/chat/completions HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}"
    with (
        rigged(None, Reply(words=DELTAS)) as rig,
        socket.create_connection((LOOPBACK, rig.model.port)) as stream,
    ):
        stream.sendall(f"{head}\r\n\r\n{body}".encode())
        return rig.timed(["cat"], stream.fileno())


def rounds(agent: Agent, scale: int = 1) -> Figures:
    count = ROUNDS * scale
    with warmed_up(agent, *(Reply(shell=f"true # {n}") for n in range(count))) as session:
        model, pid = session.rig.model, session.process.pid
        connections, earlier = model.connections, cpu_seconds(pid) + reaped_cpu_seconds()
        figures = session.turn()
        expect(len(model.results()) == count, f"{len(model.results())} rounds of {count} ran")
        session.rig.family.end()
        return {
            "own_cpu_ms": figures["cpu_ms"] / count,
            "all_cpu_ms": (reaped_cpu_seconds() - earlier) * 1000 / count,
            "peak_mib": figures["peak_mib"],
            "connections": model.connections - connections,
            "prefix_breaks": model.prefix_breaks,
        }


def rounds_floor() -> Figures:
    with rigged(None) as rig:
        earlier = reaped_cpu_seconds()
        for _ in range(ROUNDS):
            rig.output(["sh", "-c", "true"])
        return {"all_cpu_ms": (reaped_cpu_seconds() - earlier) * 1000 / ROUNDS}


def idle(agent: Agent, scale: int = 1) -> Figures:
    with warmed_up(agent) as session:
        time.sleep(IDLE_SECONDS)
        return {"wakeups": wakeups(session.process.pid, IDLE_SECONDS * scale)}


def flooding(scale: int) -> str:
    return f"yes {'x' * 99} | head -c {FLOOD_BYTES * scale}"


def flood(agent: Agent, scale: int = 1) -> Figures:
    with warmed_up(agent, Reply(shell=f"{flooding(scale)} && touch flooded")) as session:
        project, pid = session.rig.place.project, session.process.pid
        earlier = cpu_seconds(pid)
        session.turn()
        # Some agents end the turn while a slow command goes on.
        expect(until((project / "flooded").exists, SESSION_SECONDS), "the command was cut short")
        return {
            "cpu_ms": (cpu_seconds(pid) - earlier) * 1000,
            "peak_mib": peak_mib(pid),
            "disk_mb": megabytes(project.parent),
        }


def flood_floor() -> Figures:
    with rigged(None) as rig, rig.spawn(["sh", "-c", flooding(1)], subprocess.DEVNULL) as source:
        assert source.stdout
        return rig.timed(["cat"], source.stdout.fileno())


def noread(agent: Agent, scale: int = 1) -> Figures:
    with warmed_up(agent, Reply(words=UNREAD_DELTAS * scale)) as session:
        session.reading.clear()
        agent.prompt(session)
        asked = until(lambda: len(session.rig.model.request_bytes) > 1, SESSION_SECONDS)
        expect(asked, "the model was not asked")
        time.sleep(UNREAD_SECONDS)
        return {"peak_mib": peak_mib(session.process.pid)}


def stall(agent: Agent) -> Figures:
    def once() -> Figures:
        with warmed_up(agent, Reply(stall=True)) as session:
            model = session.rig.model
            session.begin(model.stalled.is_set)
            expect(not model.hung_up.is_set(), "it hung up before the interrupt")
            began = time.monotonic()
            agent.interrupt(session)
            ended = time.monotonic() if session.ends_within(GRACE_SECONDS) else math.inf
            closed = model.hung_up_at if model.hung_up.wait(GRACE_SECONDS) else math.inf
            return {"ended_ms": (ended - began) * 1000, "closed_ms": (closed - began) * 1000}

    return medians([once() for _ in range(RUNS)])


def interrupt(agent: Agent) -> Figures:
    with warmed_up(agent, Reply(shell=f"{SLEEP}; echo done")) as session:
        commands = session.rig.family.commands
        session.begin(lambda: SLEEP in commands())
        agent.interrupt(session)
        until(lambda: SLEEP not in commands(), GRACE_SECONDS)
        return {"left": commands().count(SLEEP)}


def crash(agent: Agent) -> Figures:
    with warmed_up(agent, Reply(shell=f"{SLEEP}; echo done")) as session:
        commands = session.rig.family.commands
        session.begin(lambda: SLEEP in commands())
        session.process.kill()
        until(lambda: not commands(), GRACE_SECONDS)
        return {"left": len(commands())}


def self_signed(certificate: Path) -> ssl.SSLContext:
    key = certificate.with_suffix(".key")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -days 1 "
        f"-addext subjectAltName=IP:{LOOPBACK} -addext basicConstraints=CA:FALSE"
    )
    subprocess.run(
        [*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def everyday_calls(cycle: int) -> list[Call]:
    path = f"source{cycle}.txt"
    text = "".join(f"line {number:>3} of a source file of some size\n" for number in range(100))
    return [
        ("write", {"path": path, "content": text}),
        ("read", {"path": path}),
        ("edit", {"path": path, "old_string": "line  50", "new_string": f"changed {cycle}."}),
        ("grep", {"pattern": rf"changed {cycle}\."}),
        ("shell", {"command": f"grep changed {path}"}),
    ]


def https(agent: Agent, scale: int = 1) -> Figures:
    cycles = range(HTTPS_CYCLES * scale)
    replies = [Reply(words=50, calls=[call]) for n in cycles for call in everyday_calls(n)]
    with tempfile.TemporaryDirectory() as folder:
        certificate = Path(folder) / "bench.pem"
        with rigged(agent, *replies, tls=self_signed(certificate)) as rig:
            rig.place.env["SSL_CERT_FILE"] = str(certificate)
            figures, results = Session(agent, rig).turn(), rig.model.results()
            edited = len(results) == len(replies) and f"changed {cycles[-1]}." in results[-1]
            expect(edited, f"the session ended with {results[-1:]}")
            return figures


def copy_sources(project: Path, copies: int) -> None:
    shutil.copytree(SOURCES, project / "0")
    for number in range(1, copies):
        shutil.copytree(project / "0", project / str(number), copy_function=os.link)


def ripgrep(pattern: str, *flags: str) -> list[str]:
    """With the flags that make it search the files that `grep` does."""
    program = shutil.which("rg")
    expect(program, "ripgrep is not installed")
    return [str(program), "--hidden", "--no-require-git", "--line-number", *flags, pattern, "."]


def by_pattern(figures: dict[str, Figures]) -> Figures:
    return {f"{name} {key}": n for name, each in figures.items() for key, n in each.items()}


def grep(agent: Agent, scale: int = 1) -> Figures:
    """A whole turn is timed: one call, between two requests to the model."""
    runs = 3 if scale == 1 else 1
    calls = [("grep", {"pattern": pattern}) for pattern in PATTERNS.values()]
    replies = [reply for call in calls for reply in [Reply(calls=[call]), HI] * runs]
    with warmed_up(agent, *replies) as session:
        rig, figures = session.rig, {}
        copy_sources(rig.place.project, scale)
        for name, pattern in PATTERNS.items():
            wanted = rig.output(ripgrep(pattern)).count(b"\n")
            figures[name] = medians([session.turn() for _ in range(runs)])
            found = len(re.findall(r"^\S+:\d+:", rig.model.results()[-1], re.MULTILINE))
            expect(found == wanted, f"{pattern} gave {found} lines, and ripgrep {wanted}")
        return by_pattern(figures)


def grep_floor() -> Figures:
    """The CPU time of ripgrep on one thread, and its wall time on all cores."""

    def once(rig: Rig, pattern: str) -> Figures:
        alone = rig.timed(ripgrep(pattern, "--threads=1"))
        return rig.timed(ripgrep(pattern)) | {"cpu_ms": alone["cpu_ms"]}

    with rigged(None) as rig:
        copy_sources(rig.place.project, 1)
        runs = {name: [once(rig, each) for _ in range(RUNS)] for name, each in PATTERNS.items()}
        return by_pattern({name: medians(each) for name, each in runs.items()})
