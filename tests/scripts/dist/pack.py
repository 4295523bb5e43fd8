"""Build static tarballs into target/dist. The same source and toolchains give the same bytes."""

import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import manual
import support
from support import ROOT, Json

PACKAGE: Json = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()
# With the names that Debian has for them.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
GLIBC_LICENCE = Path("/usr/share/common-licenses/LGPL-2.1")


def triple(architecture: str) -> str:
    return f"{architecture}-unknown-linux-gnu"


def name_for(architecture: str) -> str:
    return f"treadle-{PACKAGE['version']}-{architecture}-linux"


def environment(architecture: str) -> dict[str, str]:
    """Another machine's binary is built by conda-forge's Rust, the oldest that Treadle supports."""
    env = dict(os.environ)
    if architecture != platform.machine():
        linker = f"{architecture}-linux-gnu-gcc"
        package = f"gcc-{architecture.replace('_', '-')}-linux-gnu"
        support.debian_program(linker, package, f"libc6-dev-{ARCHITECTURES[architecture]}-cross")
        version = PACKAGE["rust-version"]
        rust = f"rust={version} rust-std-{triple(architecture)}={version}"
        env["PATH"] = f"{support.conda_install(rust, 'Install micromamba')}:{env['PATH']}"
        env[f"CARGO_TARGET_{triple(architecture).upper().replace('-', '_')}_LINKER"] = linker
    homes = {Path(env.get("CARGO_HOME") or Path.home() / ".cargo"): "cargo", TARGET: "target"}
    flags = ["-Ctarget-feature=+crt-static", *(f"--remap-path-prefix={a}={b}" for a, b in homes.items())]
    # The variable replaces the checkout's own flags, so they are repeated in it.
    usual = tomllib.loads((ROOT / ".cargo/config.toml").read_text())["build"]["rustflags"]
    return env | {"CARGO_ENCODED_RUSTFLAGS": "\x1f".join([*usual, *flags])}


def build(architecture: str) -> Path:
    cargo = ("cargo", "build", "--release", "--locked", "--target", triple(architecture))
    subprocess.run(cargo, cwd=ROOT, env=environment(architecture), check=True)
    return TARGET / triple(architecture) / "release/treadle"


def crates(architecture: str) -> list[Json]:
    """Those that go into the binary or into building it."""
    tree = ("tree", "--locked", "--edges=normal", "--prefix=none", "--target", triple(architecture))
    lines = subprocess.check_output(["cargo", *tree], cwd=ROOT, text=True).splitlines()
    used = {tuple(line.split()[:2]) for line in lines[1:]}
    about = (
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform",
        triple(architecture),
    )
    known = json.loads(subprocess.check_output(["cargo", *about], cwd=ROOT))["packages"]
    return [crate for crate in known if (crate["name"], f"v{crate['version']}") in used]


def runtime(architecture: str) -> list[Json]:
    """What the toolchain links in, beside the crates."""
    env = environment(architecture)
    rust = subprocess.check_output(["rustc", "--version"], cwd=ROOT, env=env, text=True)
    linker = "cc" if architecture == platform.machine() else f"{architecture}-linux-gnu-gcc"
    expand = [linker, "-E", "-P", "-include", "features.h", "-"]
    glibc = subprocess.check_output(expand, input="__GLIBC__ __GLIBC_MINOR__", env=env, text=True)
    return [
        {"name": "rust-std", "version": rust.split()[1], "license": "MIT OR Apache-2.0"},
        {"name": "glibc", "version": ".".join(glibc.split()), "license": "LGPL-2.1-or-later"},
    ]


def sbom(binary: bytes, used: list[Json], linked: list[Json]) -> bytes:
    locked = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    sums = {(crate["name"], crate["version"]): crate.get("checksum") for crate in locked}

    def component(kind: str, about: Json, digest: str | None) -> Json:
        licence = [{"expression": about["license"].replace("/", " OR ")}]
        found = {
            "type": kind,
            "name": about["name"],
            "version": about["version"],
            "licenses": licence,
        }
        if digest is None:
            return found
        purl = f"pkg:cargo/{about['name']}@{about['version']}"
        hashes = [{"alg": "SHA-256", "content": digest}]
        return found | {"purl": purl, "hashes": hashes}

    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "component": component("application", PACKAGE, hashlib.sha256(binary).hexdigest())
        },
        "components": [
            *(component("library", it, sums[it["name"], it["version"]]) for it in used),
            *(component("library", it, None) for it in linked),
        ],
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def licences(used: list[Json]) -> dict[str, bytes]:
    # Rust's standard library is under the same two as Treadle.
    files = {path.name: path for path in ROOT.glob("LICENSE-*")}
    for crate in used:
        for path in Path(crate["manifest_path"]).parent.iterdir():
            if path.is_file() and path.name.upper().startswith(("LICEN", "COPYING", "NOTICE")):
                files[f"licences/{crate['name']}-{crate['version']}/{path.name}"] = path
    files["licences/glibc/LGPL-2.1"] = GLIBC_LICENCE
    return {name: path.read_bytes() for name, path in files.items()}


def archive(folder: str, files: dict[str, bytes]) -> bytes:
    """With no time, owner or order that depends on the machine."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size, entry.mode = len(content), 0o755 if name.startswith("bin/") else 0o644
            tar.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)


def runner(architecture: str, binary: Path) -> list[str]:
    if architecture == platform.machine():
        return [str(binary)]
    # Debian 12's qemu refuses to make a process a subreaper, and so no command would start.
    qemu = f"qemu-execve-{architecture}"
    return [str(support.conda_install(f"{qemu}=10.2.2", "Install micromamba") / qemu), str(binary)]


def main() -> None:
    out = TARGET / "dist"
    chosen = support.chosen(__doc__, list(ARCHITECTURES))
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    sums = ""
    for architecture in chosen:
        binary, used = build(architecture), crates(architecture)
        files = licences(used) | manual.files(runner(architecture, binary), PACKAGE["version"])
        files |= {
            "bin/treadle": binary.read_bytes(),
            "bin/treadle-core": binary.with_name("treadle-core").read_bytes(),
            "README.md": (ROOT / "README.md").read_bytes(),
        }
        pages = subprocess.check_output(
            ["find", "docs", "-type", "f", "!", "-name", "*.pyc"], cwd=ROOT, text=True
        )
        files |= {page: (ROOT / page).read_bytes() for page in pages.splitlines()}
        files["sbom.cdx.json"] = sbom(files["bin/treadle"], used, runtime(architecture))
        tarball = out / f"{name_for(architecture)}.tar.gz"
        tarball.write_bytes(archive(name_for(architecture), files))
        sums += f"{hashlib.sha256(tarball.read_bytes()).hexdigest()}  {tarball.name}\n"
    (out / "SHA256SUMS").write_text(sums)
    print(f"In {out}:\n{sums}", end="")


if __name__ == "__main__":
    main()
