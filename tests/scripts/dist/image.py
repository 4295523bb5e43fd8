"""An OCI image that holds Treadle, busybox and nothing else."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

import debian
from support import Json

MEDIA = "application/vnd.oci.image"
PLATFORMS = {
    "x86_64": {"architecture": "amd64"},
    "aarch64": {"architecture": "arm64"},
    "armv7": {"architecture": "arm", "variant": "v7"},
    "riscv64": {"architecture": "riscv64"},
    "mipsel": {"architecture": "mipsle"},
}
# A file's bytes, the target of a link, or the mode of a folder.
Entry = bytes | Path | int


def tar(entries: Mapping[str, Entry]) -> bytes:
    """With no time, owner or order that depends on the machine."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as output:
        for name, entry in sorted(entries.items()):
            header = tarfile.TarInfo(name)
            content = b""
            if isinstance(entry, Path):
                header.type, header.linkname = tarfile.SYMTYPE, str(entry)
            elif isinstance(entry, int):
                header.type, header.mode = tarfile.DIRTYPE, entry
            else:
                content = entry
                header.size = len(content)
                header.mode = 0o755 if Path(name).parent.name == "bin" else 0o644
            output.addfile(header, io.BytesIO(content))
    return packed.getvalue()


def root(processor: str, treadle: bytes) -> dict[str, Entry]:
    applets = subprocess.check_output([debian.busybox(platform.machine()), "--list"], text=True)
    entries: dict[str, Entry] = {f"bin/{name}": Path("busybox") for name in applets.split()}
    entries |= {"bin": 0o755, "tmp": 0o1777, "work": 0o1777}
    return entries | {"bin/busybox": debian.busybox(processor).read_bytes(), "bin/treadle": treadle}


def archive(processor: str, treadle: bytes) -> bytes:
    files: dict[str, bytes] = {}

    def stored(kind: str, content: bytes) -> Json:
        digest = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{digest}"] = content
        return {"mediaType": f"{MEDIA}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    layer = tar(root(processor, treadle))
    target = {"os": "linux", **PLATFORMS[processor]}
    config = {
        **target,
        "config": {
            "Entrypoint": ["treadle"],
            "Env": ["PATH=/bin", "HOME=/tmp"],
            "WorkingDir": "/work",
            "Labels": {"org.debian.busybox": debian.busybox_version(processor)},
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": stored("config.v1+json", json.dumps(config).encode()),
        "layers": [stored("layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
    }
    listed = stored("manifest.v1+json", json.dumps(manifest).encode())
    listed |= {"platform": target, "annotations": {"org.opencontainers.image.ref.name": "treadle"}}
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [listed]}).encode()
    files["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    return tar(files)
