"""The main job in tight places: fix the sample project over HTTP, then verify the journal."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from model import Reply, in_order, serving
from support import ROOT, SESSION_SECONDS, TREADLE, Place, expect, scratch

NOBODY = 65534
ADDRESS_SPACE_MIB = 64
CGROUP_MIB = 32
JOB = """cd "$PROJECT" && ! sh test.sh &&
"$TREADLE" run --atomic --check 'sh test.sh' 'Fix the test' &&
sh test.sh && "$TREADLE" audit verify "$TREADLE_HOME"/sessions/*.jsonl"""


class Unavailable(Exception):
    """This machine or this user cannot set the place up."""


@contextmanager
def prepared() -> Iterator[Place]:
    """The binary is copied beside the project, where another user can reach it."""
    script = json.loads((ROOT / "fixtures/demo/script.json").read_text())["replies"]
    calls = ([(it["name"], it["arguments"]) for it in reply["calls"]] for reply in script[:-1])
    with (
        serving(in_order(*(Reply(10, each) for each in calls))) as model,
        scratch({"TREADLE_BASE_URL": model.url, "TREADLE_MODEL": "m"}) as place,
    ):
        shutil.copytree(ROOT / "fixtures/demo/project", place.project, dirs_exist_ok=True)
        binary = shutil.copy(TREADLE, place.home.parent / "treadle")
        place.env.update(PROJECT=str(place.project), TREADLE=str(binary))
        yield place


def do_job(place: Place, setup: str = ":", shell: Sequence[str] = ("sh",), **how: Any) -> None:  # noqa: ANN401
    done = subprocess.run(
        [*shell, "-c", f"{setup} && {JOB}"],
        env=place.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=SESSION_SECONDS,
        **how,
    )
    expect(done.returncode == 0, f"exit {done.returncode}: {done.stdout[-500:]}{done.stderr}")


def as_another_user() -> str:
    with prepared() as place:
        if os.geteuid():
            do_job(place)
            return f"as user {os.geteuid()}"
        for path in (place.home.parent, *place.home.parent.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        place.env["PATH"] = os.defpath
        do_job(place, user=NOBODY, group=NOBODY, extra_groups=[])
    return f"as user {NOBODY}"


def under_ulimit() -> str:
    with prepared() as place:
        do_job(place, f"ulimit -v {ADDRESS_SPACE_MIB << 10}")
    return f"in {ADDRESS_SPACE_MIB} MiB of address space"


def in_a_cgroup() -> str:
    """A child of this process's own group, so that every limit above it still holds."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = dict(line.split(":", 2)[1:] for line in lines)
    kind, limit, peak = (
        ("memory", "memory.limit_in_bytes", "memory.max_usage_in_bytes")
        if "memory" in own
        else ("", "memory.max", "memory.peak")
    )
    group = Path(f"/sys/fs/cgroup/{kind}{own.get(kind, '')}/treadle-soak-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        raise Unavailable(f"no cgroup can be made: {error}") from None
    try:
        if not (group / limit).exists():
            raise Unavailable(f"{group.parent} does not pass the memory controller on")
        (group / limit).write_text(str(CGROUP_MIB << 20))
        with prepared() as place:
            place.env["GROUP"] = str(group)
            do_job(place, 'echo $$ >"$GROUP/cgroup.procs"')
        used = int((group / peak).read_text()) / 2**20
        return f"limit {CGROUP_MIB} MiB, peak {used:.1f} MiB with its commands"
    finally:
        group.rmdir()


def is_static(program: str | Path) -> bool:
    return b".so" not in subprocess.run(["ldd", program], capture_output=True).stdout


def in_a_chroot() -> str:
    """No /proc, /dev, /etc or /tmp."""
    busybox, chroot = shutil.which("busybox"), shutil.which("chroot")
    if os.geteuid() or not chroot:
        raise Unavailable("it needs root and chroot")
    if not busybox or not is_static(busybox):
        raise Unavailable("it needs a static busybox (Debian: busybox-static)")
    if not is_static(TREADLE):
        raise Unavailable("set TREADLE_BIN to a static build")
    with prepared() as place:
        root = place.home.parent
        (root / "bin").mkdir()
        shutil.copy(busybox, root / "bin/busybox")
        place.env.update(PATH="/bin", HOME="/home", PROJECT="/project", TREADLE="/treadle")
        place.env["TREADLE_HOME"] = "/home"
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()):
            if applet != "busybox":
                (root / "bin" / applet).symlink_to("busybox")
        do_job(place, shell=(chroot, str(root), "/bin/sh"))
    return "with only the binary and busybox"
