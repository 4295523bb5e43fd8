"""What the suites in interop/, live/ and bench/ share: installs into the cache folder, servers on
loopback, and Treadle in a scratch project. Nothing here reads the developer's own settings."""

import argparse
import fcntl
import hashlib
import http.client
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
OLDEST_NODE = 22
SETUP_STEP_SECONDS = 1800
STARTUP_SECONDS = 120
SESSION_SECONDS = 600
STOP_SECONDS = 10

ROOT = Path(__file__).resolve().parents[2]
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("TREADLE_CACHE") or USER_CACHE / "treadle-dev").resolve()
TREADLE = Path(os.environ.get("TREADLE_BIN") or ROOT / "target/debug/treadle").absolute()

Json = dict[str, Any]
Command = Sequence[str | Path]


class Failure(Exception):
    pass


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def run_step(*command: str | Path, advice: str) -> None:
    try:
        subprocess.run(command, stdout=sys.stderr, check=True, timeout=SETUP_STEP_SECONDS)
    except (OSError, subprocess.SubprocessError):
        sys.exit(f"This step did not finish: {shlex.join(map(str, command))}\n{advice}")


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """Build under another name and rename, so that whatever has its final name is whole."""
    final, staging = CACHE / name, CACHE / f"{name}.partial"
    if final.exists():
        return final
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not final.exists():
            print(f"Setting up {final}", file=sys.stderr)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            build(staging / name)
            (staging / name).rename(final)
            shutil.rmtree(staging)
    return final


def conda_install(package: str, advice: str) -> Path:
    """The bin folder of packages from conda-forge, each given as NAME=VERSION."""
    name = "-".join(package.split()[0].split("=")[:2])

    def build(prefix: Path) -> None:
        if not shutil.which("micromamba"):
            sys.exit(f"micromamba is not on PATH, so {name} cannot be installed.\n{advice}.")
        run_step(
            *("micromamba", "create", "--yes", "--quiet", "--prefix", prefix),
            # Packages embed their prefix, so they need the one they will have after the rename.
            *("--relocate-prefix", CACHE / name),
            *("--override-channels", "--channel", "conda-forge", *package.split()),
            advice=f"{advice}, or check that conda-forge can be reached, and run this again.",
        )

    return cached(name, build) / "bin"


def debian_program(name: str, *packages: str) -> str:
    """A program from PATH. Root gets it installed if it is missing."""
    advice = f"Put `{name}` on PATH (Debian: apt-get install {' '.join(packages)})."
    if not shutil.which(name) and os.geteuid() == 0:
        run_step("apt-get", "update", "-qq", advice=advice)
        install = ("apt-get", "install", "-y", "-qq", "--no-install-recommends")
        run_step(*install, *packages, advice=advice)
    return shutil.which(name) or sys.exit(advice)


def node() -> Path:
    if found := shutil.which("node"):
        version = subprocess.check_output([found, "--version"], text=True)
        if int(version.lstrip("v").split(".")[0]) >= OLDEST_NODE:
            return Path(found)
    return conda_install("nodejs=24", f"Put Node {OLDEST_NODE} or later on PATH") / "node"


def path_with_node() -> str:
    """A PATH on which `npm`, and scripts that start with `env node`, get that Node."""
    return f"{node().parent}{os.pathsep}{os.environ['PATH']}"


def folder_for(kind: str, pins: Sequence[str]) -> str:
    """Other pins get another folder, so that a stale install is never used."""
    return f"{kind}-{hashlib.sha256(' '.join(pins).encode()).hexdigest()[:12]}"


def npm_install(*pins: str) -> Path:
    """The node_modules folder that holds these packages, each given as NAME@VERSION."""

    def build(prefix: Path) -> None:
        run_step(
            *("env", f"PATH={path_with_node()}", "npm", "install", "--prefix", prefix),
            *("--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", *pins),
            advice="Check that npm is installed and can reach its registry.",
        )

    return cached(folder_for("npm", pins), build) / "node_modules"


def pip_install(*pins: str) -> Path:
    """A Python that has these packages, each given as NAME==VERSION. Run their tools with -m."""

    def build(venv: Path) -> None:
        run_step(
            *(sys.executable, "-m", "venv", venv),
            advice="Install Python's venv module (Debian: python3-venv) and run this again.",
        )
        run_step(
            *(venv / "bin/python", "-m", "pip", "install", "--quiet"),
            *("--disable-pip-version-check", *pins),
            advice="Check that pip can reach its index and that this is Python 3.11 or later.",
        )

    return cached(folder_for("venv", [sys.version, *pins]), build) / "bin/python"


def free_port(wanted: int = 0) -> int:
    try:
        with socket.create_server((LOOPBACK, wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {wanted}: {error}\nChoose another with --port.")


def is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=2)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def unwind_on_signals() -> None:
    """SIGTERM and SIGHUP would otherwise skip `finally` blocks and leave the server running."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))


@contextmanager
def listening(command: Command, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server until the block ends. It is ready once its /health answers."""
    with tempfile.NamedTemporaryFile(prefix="treadle-peer-") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(
                        f"{Path(log.name).read_text(errors='replace')[-2000:]}\n"
                        f"{command[0]} did not become ready; the end of its log is above.\n"
                        f"Update it, or delete {CACHE} to set up afresh."
                    )
                time.sleep(0.1)
            yield process
        finally:
            stop(process)


class Channel:
    """JSON lines to and from a process, all under one deadline."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self.process, self.stdin, self.stdout = process, process.stdin, process.stdout
        self.deadline = time.monotonic() + SESSION_SECONDS

    def send(self, **message: object) -> None:
        self.stdin.write(json.dumps(message).encode() + b"\n")

    def events(self) -> Iterator[Json]:
        line = b""
        # Byte by byte, because select cannot see what a buffered reader already holds.
        while byte := self.next_byte():
            line += byte
            if byte == b"\n":
                try:
                    yield json.loads(line)
                except ValueError:
                    raise Failure(f"stdout has a line that is not JSON: {line!r}") from None
                line = b""

    def next_byte(self) -> bytes:
        left = self.deadline - time.monotonic()
        ready = left > 0 and select.select([self.stdout], [], [], left)[0]
        expect(ready, f"Treadle did not finish in {SESSION_SECONDS} s")
        return self.stdout.read(1)


@dataclass(frozen=True)
class Place:
    """A scratch project, and an environment whose homes are beside it."""

    project: Path
    home: Path
    env: dict[str, str]

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run Treadle to its end."""
        return subprocess.run(
            [TREADLE, *arguments],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=SESSION_SECONDS,
        )

    @contextmanager
    def start(self, *arguments: str) -> Iterator[Channel]:
        """Talk to Treadle, which has to exit with 0 once the block ends and stdin closes."""
        with subprocess.Popen(
            [TREADLE, *arguments],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        ) as process:
            try:
                channel = Channel(process)
                yield channel
                channel.stdin.close()
                code = process.wait(STOP_SECONDS)
                expect(code == 0, f"Treadle exited with {code}")
            finally:
                stop(process)


@contextmanager
def scratch(settings: Mapping[str, str]) -> Iterator[Place]:
    """`settings` are the variables that Treadle gets beside PATH and its homes."""
    if not TREADLE.is_file():
        sys.exit(f"{TREADLE} does not exist.\nRun `cargo build`, or set TREADLE_BIN.")
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        project, home = (Path(folder).resolve() / name for name in ("project", "home"))
        project.mkdir()
        home.mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "TREADLE_HOME": str(home)}
        yield Place(project, home, {**env, **settings})


def chosen(description: str | None, known: Sequence[str]) -> list[str]:
    """The names on the command line, or with none there, all that are known."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)} [all]")
    names: list[str] = parser.parse_args().names
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no {unknown[0]!r}; choose from {', '.join(known)}")
    return names or list(known)


def tally(results: Sequence[bool]) -> int:
    """Say how it went, and return the exit code."""
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1
