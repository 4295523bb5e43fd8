"""Build the static binaries with a pinned Rust. Zig supplies musl and compiles ring's C code."""

import os
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import support
from support import ROOT

RUST = "1.95.0"
ZIG = "0.17.1"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
# The standard library is compiled along, for size, and a panic becomes one trap instruction.
BUILD_STD = ("-Zbuild-std=std,panic_abort", "-Zbuild-std-features=optimize_for_size")
RUSTFLAGS = (
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    "-Cforce-unwind-tables=no",
    "-Zlocation-detail=none",
    '--cfg=sha2_backend_soft="compact"',
    "-Crelocation-model=static",
    "-Ctarget-feature=+crt-static",
    # Zig's own driver cannot merge identical functions, so the linker is called directly.
    "-Clink-self-contained=no",
    "-Clinker=rust-lld",
    "-Clinker-flavor=ld.lld",
    "-Clink-arg=--icf=all",
    "-Clink-arg=--build-id=sha1",
    "-Clink-arg=--no-eh-frame-hdr",
    "-Clink-arg=-O2",
)
# Each of these trades some speed for size: LLVM shares repeated runs of instructions, copies by a
# call, and leaves in a loop what it would only spill to the stack. Do not add
# `machine-outliner-reruns`: on ARM its code loses return addresses.
LLVM_OPTIONS = (
    "enable-machine-outliner",
    "outliner-benefit-threshold=1",
    "max-store-memcpy=2",
    "max-store-memmove=2",
    "max-store-memset=2",
    "opt-disable=licm",
    "disable-lsr",
    "min-jump-table-entries=8",
    "split-spill-mode=size",
)
NO_TLS = "treadle-core-no-tls"
BINARIES = (NO_TLS, "treadle-core", "treadle")
BCMP = Path(__file__).with_name("bcmp.c")
# The last has memcpy, which would go a byte at a time if it were optimised for size.
RUNTIME = {"crt1.o": "-Os", "libc.a": "-Os", "libzigc.a": "-O2", "libcompiler_rt.a": "-O2"}


@dataclass(frozen=True)
class Processor:
    triple: str
    # Zig's names for the target and for its oldest model.
    zig: str
    zig_cpu: str
    rustflags: tuple[str, ...] = ()
    # Cargo.toml has these crates optimised for speed, but here size comes first.
    small_crates: tuple[str, ...] = ()


PROCESSORS = {
    "x86_64": Processor(
        "x86_64-unknown-linux-musl",
        "x86_64-linux-musl",
        "baseline",
        small_crates=("serde_json", "sha2"),
    ),
    "aarch64": Processor("aarch64-unknown-linux-musl", "aarch64-linux-musl", "baseline"),
    "armv7": Processor(
        "armv7-unknown-linux-musleabihf",
        "thumb-linux-musleabihf",
        "generic+v7a+vfp3-d32+thumb2-neon",
        ("-Ctarget-feature=+thumb-mode",),
        ("memchr", "regex-lite", "serde_json", "sha2", "ureq-proto"),
    ),
    "riscv64": Processor(
        "riscv64gc-unknown-linux-musl", "riscv64-linux-musl", "generic_rv64+m+a+f+d+c+zifencei"
    ),
    "mipsel": Processor(
        "mipsel-unknown-linux-musl", "mipsel-linux-musleabi", "mips32r2+soft_float"
    ),
}


def rust_bin() -> Path:
    return support.conda_install(f"rust={RUST} rust-src={RUST}", "Install micromamba")


def zig_folder() -> Path:
    return next(support.pip_install(f"ziglang=={ZIG}").parents[1].glob("lib/*/*/ziglang"))


def c_compiler(processor: Processor) -> list[str]:
    target = (f"--target={processor.zig}", f"-mcpu={processor.zig_cpu}")
    return [str(zig_folder() / "zig"), "cc", *target, "-fno-sanitize=all"]


def c_runtime(processor: Processor) -> Path:
    """Return a folder with `cc`, and the files that it links into an empty program."""

    def build(folder: Path) -> None:
        folder.mkdir()
        compiler = shlex.join(c_compiler(processor))
        # ring's assembly for ARM is not valid as Thumb.
        assembler = compiler.replace("--target=thumb", "--target=arm")
        script = f'case "$*" in *.S) exec {assembler} "$@" ;; esac\nexec {compiler} "$@"'
        (folder / "cc").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "cc").chmod(0o755)
        (folder / "empty.c").write_text("int main(void) { return 0; }\n")
        for name, level in RUNTIME.items():
            link = ["env", "ZIG_VERBOSE_LINK=1", "./cc", level, "-s", "empty.c"]
            said = subprocess.check_output(link, cwd=folder, stderr=subprocess.STDOUT, text=True)
            inputs = {Path(word).name: word for word in said.splitlines()[-1].split()}
            shutil.copy(folder / inputs[name], folder)
        subprocess.run(["./cc", "-Os", "-g0", "-fno-pic", "-c", BCMP], cwd=folder, check=True)
        # Rust asks for an unwinder, and nothing unwinds.
        (folder / "libunwind.a").write_text("!<arch>\n")

    return support.cached(
        support.folder_for("musl", [*c_compiler(processor), BCMP.read_text(), *RUNTIME.values()]),
        build,
    )


def environment(processor: Processor) -> dict[str, str]:
    runtime = c_runtime(processor)
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    homes = {cargo_home: "cargo", TARGET: "target", rust_bin().parent: "rust"}
    flags = [
        # The variable replaces the checkout's own flags, so they are repeated in it.
        *tomllib.loads((ROOT / ".cargo/config.toml").read_text())["build"]["rustflags"],
        *RUSTFLAGS,
        *(f"-Cllvm-args=-{option}" for option in LLVM_OPTIONS),
        *processor.rustflags,
        f"-Clink-arg=--script={Path(__file__).with_name('discard.ld')}",
        f"-Lnative={runtime}",
        *(f"-Clink-arg={runtime / name}" for name in ("bcmp.o", *RUNTIME)),
        *(f"--remap-path-prefix={path}={name}" for path, name in homes.items()),
    ]
    return dict(os.environ) | {
        "PATH": f"{rust_bin()}{os.pathsep}{os.environ['PATH']}",
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "TARGET_CC": str(runtime / "cc"),
        "TARGET_AR": f"{zig_folder() / 'zig'} ar",
        # The usual flags would name the target in Rust's spelling, which Zig refuses.
        "CRATE_CC_NO_DEFAULTS": "1",
        "TARGET_CFLAGS": "-Os -g0 -fno-pic -ffunction-sections -fdata-sections",
    }


def cargo_build(processor: Processor, *arguments: str) -> Path:
    """Return the folder that has the binaries."""
    build = ("build", "--release", "--locked", "--target", processor.triple, *BUILD_STD)
    # The pinned Rust gets a folder of its own, so that it and the user's do not evict each other.
    cargo = ["cargo", *build, f"--target-dir={TARGET / 'static'}", *arguments]
    cargo += [
        f"--config=profile.release.package.{it}.opt-level='z'" for it in processor.small_crates
    ]
    subprocess.run(cargo, cwd=ROOT, env=environment(processor), check=True)
    return TARGET / "static" / processor.triple / "release"


def binary(processor: Processor, name: str) -> bytes:
    """Build one of `BINARIES`."""
    if name == NO_TLS:
        folder = cargo_build(processor, "--no-default-features", "--bin=treadle-core")
        return (folder / "treadle-core").read_bytes()
    return (cargo_build(processor) / name).read_bytes()
