"""Unpack Debian's packages into the cache folder. Nothing is installed on this machine."""

import gzip
import subprocess
from pathlib import Path

import support

# Debian's suite and its name for each processor. MIPS has left the newer suite.
PORTS = {
    "x86_64": ("trixie", "amd64"),
    "aarch64": ("trixie", "arm64"),
    "armv7": ("trixie", "armhf"),
    "riscv64": ("trixie", "riscv64"),
    "mipsel": ("bookworm", "mipsel"),
}
ADVICE = "This needs Debian, with package lists that `apt-get update` has made current."


def mirror() -> str:
    query = ("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian")
    found = subprocess.check_output(query, text=True).split()
    support.expect(found, ADVICE)
    return found[0]


def apt_options(processor: str) -> list[str]:
    """Return options that make apt see only that port, whose lists it verifies as usual."""
    suite, port = PORTS[processor]
    folder = support.CACHE / f"apt-{suite}-{port}"
    (folder / "partial").mkdir(parents=True, exist_ok=True)
    sources = folder.with_suffix(".list")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    sources.write_text(f"deb [signed-by={keyring}] {mirror()} {suite} main\n")
    settings = {
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder,
        "Dir::State::status": "/dev/null",
        "Dir::Cache": folder,
        "APT::Architecture": port,
        "APT::Architectures": port,
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    support.run_step("apt-get", *options, "update", "-qq", advice=ADVICE)
    return options


def unpack(downloads: Path, root: Path) -> None:
    for package in downloads.glob("*.deb"):
        support.run_step("dpkg-deb", "--extract", package, root, advice=ADVICE)


def package(processor: str, name: str) -> Path:
    """Return the files of a package for that processor. A kernel's is its current version."""

    def build(root: Path) -> None:
        options = apt_options(processor)
        wanted = name
        if name.startswith("linux-image-"):
            depends = subprocess.check_output(["apt-cache", *options, "depends", name], text=True)
            wanted = next(word for word in depends.split()[1:] if word.startswith("linux-image-"))
        download = ("apt-get", *options, "download", "-qq", wanted)
        support.run_step("env", f"--chdir={root.parent}", *download, advice=ADVICE)
        unpack(root.parent, root)

    return support.cached(f"{name}-{processor}", build)


def busybox(processor: str) -> Path:
    return next(package(processor, "busybox-static").glob("**/bin/busybox"))


def busybox_version(processor: str) -> str:
    changes = package(processor, "busybox-static") / "usr/share/doc/busybox-static"
    return gzip.decompress((changes / "changelog.Debian.gz").read_bytes()).decode().split()[1][1:-1]


def program(name: str) -> Path:
    """Return the files of a package for this machine, and of those that it needs and lacks."""

    def build(root: Path) -> None:
        (root.parent / "partial").mkdir()
        support.run_step(
            *("apt-get", f"--option=Dir::Cache::archives={root.parent}", "install", "-qq"),
            *("--option=Debug::NoLocking=true", "--download-only", "--reinstall"),
            *("--no-install-recommends", name),
            advice=ADVICE,
        )
        unpack(root.parent, root)

    return support.cached(name, build)
