"""Real build tools in the sandbox, as a user who is not root, on registries of the test's own."""

import ctypes
import functools
import hashlib
import http.server
import io
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import tarfile
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import support
from support import LOOPBACK, Json, Place

NOBODY = 65534
PATH = "/usr/local/bin:/usr/bin:/bin"
# Seccomp's numbers for clone, unshare and pidfd_getfd.
CALLS = {"x86_64": (56, 272, 438), "aarch64": (220, 97, 438)}

FILES = {
    "test_it.py": """import http.server, multiprocessing, os, threading, urllib.request
def test_server():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/main.c").read()
def test_pool():
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
def test_terminal():
    assert os.isatty(os.openpty()[1])
""",
    "Cargo.toml": """[package]\nname = "it"\nversion = "0.1.0"\nedition = "2021"
[dependencies]\nseven = { version = "1", registry = "own" }\n""",
    "src/lib.rs": """#[test]
fn serves() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
    assert_eq!(seven::SEVEN, 7);
}
""",
    "package.json": "{}",
    "main.c": "int one(void);\nint main(void) { return one() - 1; }\n",
    "one.c": "int one(void) { return 1; }\n",
    "Makefile": "all: main.o one.o\n\tmkdir -p out\n\tar rc out/one.a one.o\n"
    "\tcc main.o out/one.a -o new\n\tmv new out/main\n\trm one.o\n\tout/main\n",
}


def tarball(files: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish(folder: Path, url: str) -> None:
    """Puts a package called `seven` there for npm, pip and Cargo."""
    about = {"name": "seven", "version": "1.0.0"}
    listed = {"1.0.0": {**about, "dist": {"tarball": f"{url}/seven.tgz"}}}
    manifest = '[package]\nname = "seven"\nversion = "1.0.0"\n'
    source = "pub const SEVEN: u8 = 7;"
    crate = tarball({"seven-1.0.0/Cargo.toml": manifest, "seven-1.0.0/src/lib.rs": source})
    digest = hashlib.sha256(crate).hexdigest()
    release = {"name": "seven", "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest}
    files: dict[str, str | bytes] = {
        "npm/seven": json.dumps({**about, "dist-tags": {"latest": "1.0.0"}, "versions": listed}),
        "seven.tgz": tarball({"package/package.json": json.dumps(about)}),
        "pip/seven/index.html": '<a href="/seven-1.0-py3-none-any.whl">seven</a>',
        "cargo/config.json": json.dumps({"dl": f"{url}/{{crate}}.crate"}),
        "cargo/se/ve/seven": json.dumps(release),
        "seven.crate": crate,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with zipfile.ZipFile(folder / "seven-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("seven.py", "")
        info = "seven-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: seven\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def registry(folder: Path) -> Iterator[int]:
    handler = functools.partial(Quiet, directory=str(folder))
    with http.server.ThreadingHTTPServer((LOOPBACK, 0), handler) as server:
        publish(folder, f"http://localhost:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def as_in_docker() -> None:
    """Refuses what Docker's default profile does: new user namespaces, and pidfd_getfd."""
    clone, unshare, getfd = CALLS[os.uname().machine]
    load, equals, has_bit, give = 0x20, 0x15, 0x45, 0x06
    steps = [
        (load, 0, 0, 0),
        (equals, 5, 0, unshare),
        (equals, 4, 0, getfd),
        (equals, 0, 2, clone),
        (load, 0, 0, 16),
        (has_bit, 1, 0, 0x1000_0000),
        (give, 0, 0, 0x7FFF_0000),
        (give, 0, 0, 0x0005_0001),
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in steps))
    prctl = ctypes.CDLL(None).prctl
    no_new_privileges, seccomp = 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def project() -> Iterator[Place]:
    """Root's own tools are out of another user's reach, so they are put beside the project."""
    for name in ("npm", "make", "gcc", "strace", "git"):
        support.debian_program(name, name)
    if not shutil.which("python3", path=PATH):
        support.debian_program("/usr/bin/python3", "python3")
    [packages] = support.pip_install("pytest==8.3.5").parents[1].glob("lib/*/site-packages")
    rust = Path(subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip())
    with support.scratch({"TREADLE_PROVIDER": "script"}) as place:
        tools = place.home.with_name("tools")
        for source, name in ((packages, "python"), (rust / "bin", "bin"), (rust / "lib", "lib")):
            shutil.copytree(source, tools / name, copy_function=link_or_copy)
        shutil.copy(support.TREADLE, tools / "treadle")
        place.env.update(PATH=f"{tools}/bin:{PATH}", PYTHONPATH=f"{tools}/python")
        place.env.update(TREADLE_HOME=f"{place.home}/.treadle")
        (place.project / "src").mkdir()
        for name, text in FILES.items():
            (place.project / name).write_text(text)
        (place.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
        place.home.parent.chmod(0o755)
        yield place


def outcomes(
    place: Place, commands: list[str], flag: str, prepare: Callable[[], None] | None = None
) -> list[Json]:
    calls = [{"name": "shell", "arguments": {"command": it, "timeout": 600}} for it in commands]
    (place.home / "script.json").write_text(json.dumps([{"calls": calls}, "ok"]))
    user = NOBODY if os.geteuid() == 0 else None
    if user:
        subprocess.run(["chown", "-R", f"{user}:{user}", place.project, place.home], check=True)
    treadle = place.home.with_name("tools") / "treadle"
    done = subprocess.run(
        [treadle, "run", "--sandbox", flag, f"--model={place.home}/script.json", "go"],
        cwd=place.project,
        env=place.env,
        capture_output=True,
        user=user,
        group=user,
        extra_groups=[] if user else None,
        preexec_fn=prepare,
    )
    assert done.returncode == 0, done
    [journal] = (place.home / ".treadle/sessions").iterdir()
    records = map(json.loads, journal.read_text().splitlines())
    return [record["outcome"] for record in records if record["type"] == "result"]


def check_tools(prepare: Callable[[], None] | None) -> None:
    with (
        project() as place,
        registry(place.home.with_name("registry")) as port,
        socket.create_server((LOOPBACK, 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(str(place.project / "theirs"), family=socket.AF_UNIX) as unix,
    ):
        udp.bind((LOOPBACK, 0))
        url = f"http://localhost:{port}"
        cargo = f"CARGO_REGISTRIES_OWN_INDEX=sparse+{url}/cargo/ cargo test"
        working = [
            "[ $(id -u) != 0 ]" + (" && ! unshare -U true" if prepare else ""),
            "python3 -m pytest -q",
            # An empty list of exceptions sends even `localhost` by its name through the proxy.
            f"no_proxy= NO_PROXY= {cargo}",
            f"no_proxy= NO_PROXY= npm install --no-audit --registry {url}/npm/ seven",
            f"no_proxy= NO_PROXY= python3 -m pip install -t lib -i {url}/pip seven",
            f"python3 -m pip install -t direct -i http://{LOOPBACK}:{port}/pip seven",
            "make",
            "git init -q && git add Makefile && git commit -m one",
        ]
        reach = "python3 -c 'from socket import *; s = socket({}); s.connect({}); s.send(b\"x\")'"
        others = [
            reach.format("", json.dumps(tcp.getsockname()).replace("[", "(").replace("]", ")")),
            reach.format("type=SOCK_DGRAM", f'("{LOOPBACK}", {udp.getsockname()[1]})'),
            reach.format("AF_UNIX", '"theirs"'),
        ]
        told = outcomes(place, working + others, f"--allow-net=localhost:{port}", prepare)
        for command, outcome in zip(working, told, strict=False):
            assert outcome["text"].endswith("[exit 0]"), (command, outcome["text"])
        for outcome in told[2:5]:
            assert f"localhost:{port}" in outcome["observed"]["reached"], outcome
        for outcome in told[len(working) :]:
            assert re.search("not permitted|Broken pipe", outcome["text"]), outcome
        for server, take in ((tcp, tcp.accept), (unix, unix.accept), (udp, lambda: udp.recv(1))):
            server.setblocking(False)
            try:
                raise support.Failure(f"a command reached {server}: {take()!r}")
            except BlockingIOError:
                pass
        left = {path.name for path in place.home.iterdir()}
        assert left == {".gitconfig", ".treadle", "script.json"}, left


def test_real_tools_work_and_other_servers_stay_out_of_reach() -> None:
    check_tools(None)


def test_the_same_without_user_namespaces_as_in_docker() -> None:
    check_tools(as_in_docker)


def test_what_is_observed_of_a_build_is_what_strace_sees() -> None:
    with project() as place, registry(place.home.with_name("registry")) as port:
        fetch = f"exec 3<>/dev/tcp/{LOOPBACK}/{port}"
        traced = "strace -ff -z -y -s 999 -e trace=%file,connect -o trace"
        command = f"{traced} bash -c '{fetch}; make'"
        [outcome] = outcomes(place, [command], f"--allow-net={LOOPBACK}:{port}")
        assert outcome["text"].endswith("[exit 0]"), outcome
        trace = "".join(path.read_text() for path in place.project.glob("trace.*"))

        def found(*patterns: str) -> set[str]:
            paths = (it for pattern in patterns for it in re.findall(pattern, trace, re.MULTILINE))
            return {it.removeprefix(f"{place.project}/") for it in paths} - {"/dev/null"}

        quoted = r'[^"\n]*"([^"]*)"'
        observed = {name: set(items) for name, items in outcome["observed"].items()}
        programs = found(f"^execve{quoted}")
        assert len(programs) >= 8 and observed["programs"] == {*programs, "/usr/bin/strace"}
        opened = r"^(?:creat|open.*O_(?:WRONLY|RDWR)).* = \d+<(.*)>$"
        wrote = found(opened, f"^mkdir{quoted}", f'^rename[^"]*"[^"]*"{quoted}')
        others = {it for it in observed["wrote"] if not it.startswith("trace.")}
        assert len(wrote) >= 8 and others == wrote, others ^ wrote
        removed = found(f"^(?:unlink|rename){quoted}")
        assert observed["removed"] == removed, observed["removed"] ^ removed
        ports = found(r"^connect.*htons\((\d+)\)")
        assert observed["reached"] == {f"{LOOPBACK}:{it}" for it in ports} != set()
