"""Install Treadle each way that a user may, outside the checkout, and have it do the main job."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import cross
import device
import pack
import support
from cross import TARGET
from pack import DIST, PACKAGE
from support import ROOT, expect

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


def unpack(processor: str, scratch: Path) -> None:
    """Unpack a tarball, and compare its binaries with what BUILDS says of them."""
    name = pack.name_for(processor)
    shell(DIST, "sha256sum --check --quiet SHA256SUMS")
    shell(scratch, f"tar xzf '{DIST}/{name}.tar.gz' --strip-components=1")
    builds = [line.split() for line in (DIST / "BUILDS").read_text().splitlines()]
    for program in cross.BINARIES:
        digest, build_id = next(it[:2] for it in builds if it[-1] == f"{name}/bin/{program}")
        expect(digest in shell(scratch, f"sha256sum bin/{program}"), f"{program} is another")
        headers = shell(scratch, f"readelf --notes --segments bin/{program}")
        expect(f"Build ID: {build_id}" in headers, f"{program} has another build id")
        expect("INTERP" not in headers, f"{program} is not static")


def tarball(scratch: Path) -> None:
    unpack(platform.machine(), scratch)
    completions(scratch)
    main_job(scratch / "bin/treadle", scratch)


def suite(scratch: Path) -> None:
    """The integration tests, with this machine's static binaries mounted over the debug ones."""
    unpack(platform.machine(), scratch)
    built = shell(ROOT, "cargo test --locked --test it --no-run --message-format=json")
    tests = [json.loads(line).get("executable") for line in built.splitlines()][-2]
    mounts = [f"mount --bind {scratch}/bin/{it} {TARGET}/debug/{it}" for it in cross.BINARIES[1:]]
    # The first test needs symbols, and the second needs `LocalHost` to be found in /etc/hosts.
    skipped = "--skip no_extension_is_in_it --skip no_proxy_takes_names"
    line = "; ".join([*mounts, f"{tests} --quiet {skipped}"])
    subprocess.run(["unshare", "-Urm", "sh", "-ec", line], cwd=ROOT, check=True)


def boot(processor: str, scratch: Path) -> None:
    unpack(processor, scratch)
    device.boot(processor, scratch)


def oci_image(scratch: Path) -> None:
    """Other people's tools unpack the image, and the demo runs with that as its root."""
    archive = DIST / f"{pack.name_for(platform.machine())}.oci.tar"
    skopeo, umoci = (support.debian_program(name, name) for name in ("skopeo", "umoci"))
    shell(scratch, f"{skopeo} --insecure-policy copy -q 'oci-archive:{archive}' oci:layout:treadle")
    shell(scratch, f"{umoci} unpack --rootless --image layout:treadle bundle")
    root = scratch / "bundle/rootfs"
    files = shell(root, "find . -type f | sort").split()
    expect(files == ["./bin/busybox", "./bin/treadle"], f"the image has {files}")
    shell(root, f"mkdir dev proc; cp -R '{ROOT}/fixtures/demo' work")
    mounts = "mount --rbind /dev dev; mount -t proc proc proc"
    demo = "env -i PATH=/bin HOME=/tmp $(command -v chroot) . /bin/sh /work/demo/run.sh"
    print(shell(root, f"unshare -Urmpf sh -ec '{mounts}; {demo}' 2>&1"))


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


def again(processor: str, scratch: Path) -> None:
    """A second build, of a copy in another place."""
    shell(ROOT, f"git ls-files -z | tar -c --null -T - | tar -x -C '{scratch}'")
    shell(scratch, f"CARGO_TARGET_DIR=$PWD/out python3 tests/scripts/dist/pack.py {processor}")
    for file in (scratch / "out/dist").glob("*.tar*"):
        expect(file.read_bytes() == (DIST / file.name).read_bytes(), f"{file.name} differs")


CHECKS: dict[str, Callable[[Path], None]] = {
    "tarball": tarball,
    "suite": suite,
    "image": oci_image,
    **{name: partial(boot, name) for name in cross.PROCESSORS},
    "package": package,
    "git": git,
    **{f"{name}-again": partial(again, name) for name in cross.PROCESSORS},
}

if __name__ == "__main__":
    for check in support.chosen(__doc__, list(CHECKS)):
        with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
            CHECKS[check](Path(folder))
        print(f"ok      {check}", flush=True)
