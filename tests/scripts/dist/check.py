"""Install Treadle each way that a user may, outside the checkout, and have it do the main job."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import pack
import support
from pack import PACKAGE, TARGET
from support import ROOT, expect

DIST = TARGET / "dist"
# What is typed, and the one word that its last can become.
COMPLETED = [
    ("repl", "replay"),
    ("run --atom", "--atomic"),
    ("--no-wor", "--no-worktree"),
    ("--headless --atom", "--atomic"),
    ("threads pru", "prune"),
    ("mcp ser", "serve"),
    ("mcp serve --allow-e", "--allow-exec"),
    ("run --image only", "only-file"),
]
# Each prints what its shell makes of the last word of $TYPED. Zsh completes only at a terminal.
COMPLETERS = {
    "bash": """source share/bash*/*/treadle; COMP_WORDS=(treadle $TYPED)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _treadle
        echo ${COMPREPLY[@]:-$(compgen -f -- ${COMP_WORDS[-1]})}""",
    "zsh": r"""zmodload zsh/zpty; zpty inner zsh -fi
        zpty -w inner 'fpath+=($PWD/share/zsh/*); autoload compinit; compinit -uD'
        zpty -w inner 'treadle() { print -r -- $@[-1] > done; print FIN$?ISHED }; print RE$?ADY'
        zpty -r inner seen '*RE0ADY*'; zpty -w inner "treadle $TYPED"$'\t'
        zpty -r inner seen '*FIN0ISHED*'; cat done""",
    "fish": 'source share/fish/*/treadle.fish; complete -C "treadle $TYPED" | cut -f1',
}


def shell(folder: Path, line: str) -> str:
    return subprocess.check_output(["bash", "-euc", line], cwd=folder, text=True)


def main_job(binary: Path, scratch: Path) -> None:
    """The demo reads a file, changes it, runs a command and answers; it fails if the fix does."""
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "TREADLE_BIN": str(binary)}
    demo = ["sh", str(ROOT / "fixtures/demo/run.sh")]
    run = subprocess.run(demo, cwd=scratch, env=env, capture_output=True, text=True, check=False)
    expect(run.returncode == 0 and "(exit 0)" in run.stderr, run.stdout + run.stderr)


def completions(scratch: Path) -> None:
    """`scratch` has the `share` folder of a tarball."""
    (scratch / "only-file").touch()
    for name, script in COMPLETERS.items():
        program = support.debian_program(name, name)
        env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "TERM": "dumb"}
        for typed, wanted in COMPLETED:
            line = [program, "-c", script]
            done = subprocess.check_output(
                line, cwd=scratch, env=env | {"TYPED": typed}, text=True, timeout=60
            )
            expect(done.split() == [wanted], f"{name} makes {done!r} of `{typed}`")


def tarball(architecture: str, scratch: Path) -> None:
    shell(DIST, "sha256sum --check --quiet SHA256SUMS")
    shell(scratch, f"tar xzf '{DIST}/{pack.name_for(architecture)}.tar.gz' --strip-components=1")
    binary = scratch / "bin/treadle"
    expect(b"/lib/ld-linux" not in binary.read_bytes()[:4096], "it is not static")
    completions(scratch)
    if len(emulated := pack.runner(architecture, binary)) == 1:
        return main_job(binary, scratch)
    # Commands run under the binary itself, so the kernel must know how to start it. This
    # registration lasts only as long as the namespace.
    elf = (
        r"\x7fELF\x02\x01\x01"
        + r"\x00" * 9
        + r"\x02\x00"
        + {"aarch64": r"\xb7", "x86_64": r"\x3e"}[architecture]
    )
    rule = (
        f":treadle:M::{elf}:"
        + r"\xff" * 7
        + r"\x00"
        + r"\xff" * 8
        + r"\xfe\xff\xff"
        + f":{emulated[0]}:"
    )
    (scratch / "mount").mkdir()
    register = (
        f"mount -t binfmt_misc none {scratch}/mount; printf %s '{rule}' > {scratch}/mount/register"
    )
    (scratch / "inner").write_text(f'set -e; {register}; exec {binary} "$@"\n')
    (scratch / "outer").write_text(f'#!/bin/sh\nexec unshare -Urm sh {scratch}/inner "$@"\n')
    (scratch / "outer").chmod(0o755)
    return main_job(scratch / "outer", scratch)


def install(scratch: Path, *source: str) -> None:
    # A debug build shows as well that no file is missing, in a fraction of the time.
    flags = ("--debug", "--locked", f"--root={scratch}", f"--target-dir={TARGET}/installs")
    subprocess.run(["cargo", "install", *flags, *source], cwd=scratch, check=True)
    main_job(scratch / "bin/treadle", scratch)


def package(scratch: Path) -> None:
    shell(ROOT, "cargo package --locked --no-verify --allow-dirty")
    name = f"{PACKAGE['name']}-{PACKAGE['version']}"
    shell(scratch, f"tar xzf '{TARGET}/package/{name}.crate'")
    install(scratch, f"--path={name}")


def git(scratch: Path) -> None:
    shell(scratch, f"git clone -q '{ROOT}' clone && git -C clone checkout -qB install")
    install(scratch, f"--git=file://{scratch}/clone")


def again(architecture: str, scratch: Path) -> None:
    """A second build, of a copy in another place."""
    shell(ROOT, f"git ls-files -z | tar -c --null -T - | tar -x -C '{scratch}'")
    shell(scratch, f"CARGO_TARGET_DIR=$PWD/out python3 tests/scripts/dist/pack.py {architecture}")
    name = f"{pack.name_for(architecture)}.tar.gz"
    hashes = {
        hashlib.sha256((at / name).read_bytes()).digest() for at in (DIST, scratch / "out/dist")
    }
    expect(len(hashes) == 1, "the two builds differ")


CHECKS: dict[str, Callable[[Path], None]] = {
    **{name: partial(tarball, name) for name in pack.ARCHITECTURES},
    "package": package,
    "git": git,
    **{f"{name}-again": partial(again, name) for name in pack.ARCHITECTURES},
}

if __name__ == "__main__":
    for check in support.chosen(__doc__, list(CHECKS)):
        with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
            CHECKS[check](Path(folder))
        print(f"ok      {check}", flush=True)
