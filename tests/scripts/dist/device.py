"""Boot Debian's kernel under qemu, with busybox and a tarball's binaries, and run guest/init."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import cross
import debian
import support
from support import ROOT, Json, expect

HERE = Path(__file__).parent
BOOT_SECONDS = 600


@dataclass(frozen=True)
class Machine:
    kernel: str
    qemu_package: str
    qemu: str
    console: str
    # The least in which the kernel boots and unpacks these files, to the nearest 4 MiB.
    mebibytes: int
    has_sandbox: bool = True


MACHINES = {
    "x86_64": Machine("cloud-amd64", "x86", "x86_64 -M pc", "ttyS0", 80),
    "aarch64": Machine("cloud-arm64", "arm", "aarch64 -M virt -cpu cortex-a53", "ttyAMA0", 60),
    "armv7": Machine("armmp", "arm", "arm -M virt -cpu cortex-a7", "ttyAMA0", 60),
    "riscv64": Machine("riscv64", "misc", "riscv64 -M virt", "ttyS0", 92),
    "mipsel": Machine("4kc-malta", "mips", "mipsel -M malta", "ttyS0", 52, has_sandbox=False),
}


def stream(delta: Json, finish: str) -> str:
    """Return a reply as Chat Completions streams it."""
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def add_mock(processor: str, root: Path) -> None:
    manifest = f"--manifest-path={HERE / 'mock/Cargo.toml'}"
    built = cross.cargo_build(cross.PROCESSORS[processor], manifest, "--example=mock")
    shutil.copy(built / "examples/mock", root / "bin")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -days 2 "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout -"
    )
    (root / "mock.pem").write_bytes(
        subprocess.check_output(command.split(), stderr=subprocess.DEVNULL)
    )
    function = {"name": "shell", "arguments": json.dumps({"command": "uname -m > machine"})}
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    (root / "call.sse").write_text(stream({"tool_calls": [call]}, "tool_calls"))
    (root / "answer.sse").write_text(stream({"content": "Answered over HTTPS."}, "stop"))


def initramfs(processor: str, unpacked: Path) -> Path:
    root = unpacked / "root"
    shutil.copytree(HERE / "guest", root)
    shutil.copytree(unpacked / "bin", root / "bin")
    shutil.copytree(ROOT / "fixtures/demo", root / "demo")
    shutil.copytree(ROOT / "fixtures/released-0.1.0", root / "old", ignore=lambda *_: ["requests"])
    shutil.copy(debian.busybox(processor), root / "bin")
    add_mock(processor, root)
    pack = (
        f"find . | {support.debian_program('cpio', 'cpio')} --quiet -o -H newc | gzip > ../initrd"
    )
    subprocess.run(["sh", "-ec", pack], cwd=root, check=True)
    return unpacked / "initrd"


def boot(processor: str, unpacked: Path) -> None:
    """Print the machine's transcript, and fail unless all that it tried held."""
    machine = MACHINES[processor]
    kernel = debian.package(processor, f"linux-image-{machine.kernel}")
    qemu = debian.program(f"qemu-system-{machine.qemu_package}")
    initrd = initramfs(processor, unpacked)
    # The kernel passes what it does not know to init, as variables.
    line = f"console={machine.console} quiet panic=-1 NOW={int(time.time())}"
    line += f" HAS_SANDBOX={str(machine.has_sandbox).lower()}"
    command: support.Command = [
        *f"{qemu}/usr/bin/qemu-system-{machine.qemu} -m {machine.mebibytes}".split(),
        *("-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"),
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot", "-append", line),
        *("-kernel", next(kernel.glob("boot/vmlinu*")), "-initrd", initrd),
    ]
    libraries = os.pathsep.join(map(str, qemu.glob("**/lib/*-linux-gnu")))
    print(f"{processor} with {machine.mebibytes} MiB", flush=True)
    with subprocess.Popen(
        ["timeout", str(BOOT_SECONDS), *command],
        env=os.environ | {"LD_LIBRARY_PATH": libraries},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as running:
        has_held = False
        for said in running.stdout or ():
            print(said, end="", flush=True)
            has_held |= "== All held" in said
    expect(has_held, f"{processor} did not get to the end")
