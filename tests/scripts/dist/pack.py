"""Build static tarballs and images into target/dist. The same source gives the same bytes."""

import gzip
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import cross
import image
import manual
import support
from support import ROOT, Json

PACKAGE: Json = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
DIST = cross.TARGET / "dist"


def name_for(processor: str) -> str:
    return f"treadle-{PACKAGE['version']}-{processor}-linux"


def crates(triple: str) -> list[Json]:
    """Those that go into the binary or into building it."""
    tree = ("tree", "--locked", "--edges=normal", "--prefix=none", "--target", triple)
    lines = subprocess.check_output(["cargo", *tree], cwd=ROOT, text=True).splitlines()
    used = {tuple(line.split()[:2]) for line in lines[1:]}
    about = ("metadata", "--locked", "--format-version=1", "--filter-platform", triple)
    known = json.loads(subprocess.check_output(["cargo", *about], cwd=ROOT))["packages"]
    return [crate for crate in known if (crate["name"], f"v{crate['version']}") in used]


def runtime() -> list[Json]:
    """What the toolchain links in, beside the crates. Zig replaces parts of musl with its own."""
    header = cross.zig_folder() / "lib/libc/musl/src/internal/version.h"
    return [
        {"name": "rust-std", "version": cross.RUST, "license": "MIT OR Apache-2.0"},
        {"name": "musl", "version": header.read_text().split('"')[1], "license": "MIT"},
        {"name": "zig", "version": cross.ZIG, "license": "MIT"},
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
    files["licences/musl/COPYRIGHT"] = cross.zig_folder() / "lib/libc/musl/COPYRIGHT"
    files["licences/zig/LICENSE"] = cross.zig_folder() / "LICENSE"
    return {name: path.read_bytes() for name, path in files.items()}


def documents() -> dict[str, bytes]:
    """The man page and the completions come from the help of this machine's binary."""
    own = cross.cargo_build(cross.PROCESSORS[platform.machine()]) / "treadle"
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*")]
    pages = [page for page in pages if page.is_file() and page.suffix != ".pyc"]
    files = {str(page.relative_to(ROOT)): page.read_bytes() for page in pages}
    return files | manual.files([str(own)], PACKAGE["version"])


def tarball(processor: str, binaries: dict[str, bytes], shared: dict[str, bytes]) -> bytes:
    used = crates(cross.PROCESSORS[processor].triple)
    files = shared | licences(used) | {"sbom.cdx.json": sbom(binaries["treadle"], used, runtime())}
    files |= {f"bin/{name}": content for name, content in binaries.items()}
    named = {f"{name_for(processor)}/{name}": content for name, content in files.items()}
    return gzip.compress(image.tar(named), mtime=0)


def build_id(binary: bytes) -> str:
    """The linker's note is near the start, and has a SHA-1."""
    note = re.search(rb"\x14\0\0\0\x03\0\0\0GNU\0(.{20})", binary[:4096], re.DOTALL)
    assert note, "the binary has no build id"
    return note[1].hex()


def main() -> None:
    chosen = support.chosen(__doc__, list(cross.PROCESSORS))
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir(parents=True)
    shared = documents()
    builds = "# SHA-256, build id, bytes, file\n"
    for processor in chosen:
        name = name_for(processor)
        binaries = {it: cross.binary(cross.PROCESSORS[processor], it) for it in cross.BINARIES}
        (DIST / f"{name}.tar.gz").write_bytes(tarball(processor, binaries, shared))
        (DIST / f"{name}.oci.tar").write_bytes(image.archive(processor, binaries["treadle"]))
        for program, content in binaries.items():
            digest = hashlib.sha256(content).hexdigest()
            builds += f"{digest}  {build_id(content)}  {len(content):7}  {name}/bin/{program}\n"
    (DIST / "BUILDS").write_text(builds)
    files = sorted(DIST.iterdir())
    sums = "".join(f"{hashlib.sha256(it.read_bytes()).hexdigest()}  {it.name}\n" for it in files)
    (DIST / "SHA256SUMS").write_text(sums)
    print(f"In {DIST}:\n{sums}\n{builds}", end="")


if __name__ == "__main__":
    main()
