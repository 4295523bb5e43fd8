"""Serve a small real model with llama.cpp on loopback, setting both up on first use."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import support
from support import CACHE, LOOPBACK

MODEL = "ibm-granite/granite-4.0-350m"
ALIAS = "granite"
LLAMA_CPP = "llama.cpp=9222=cpu*"
CONVERTER = ("gguf==0.19.0", "huggingface_hub==2.8.0", "numpy==2.4.6")
DEFAULT_CONTEXT = 4096

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def treadle_env(self) -> dict[str, str]:
        return {
            "TREADLE_PROVIDER": "llamacpp",
            "TREADLE_BASE_URL": f"http://{LOOPBACK}:{self.port}/v1",
            "TREADLE_MODEL": ALIAS,
        }


def convert_model(output: Path) -> None:
    python = support.pip_install(*CONVERTER)
    support.run_step(
        *(python, HERE / "granite_to_gguf.py", MODEL, output),
        advice=f"Check that huggingface.co can be reached and that {CACHE} has 1.2 GB free, "
        f"or put a GGUF file of {MODEL} at {CACHE / output.name}.",
    )


def server_binary() -> Path:
    if on_path := shutil.which("llama-server"):
        return Path(on_path)
    return support.conda_install(LLAMA_CPP, "Put llama-server on PATH") / "llama-server"


@contextmanager
def serving(context: int = DEFAULT_CONTEXT, port: int = 0, *flags: str) -> Iterator[Server]:
    binary = server_binary()
    model = support.cached(f"{Path(MODEL).name}-q8_0.gguf", convert_model)
    port = support.free_port(port)
    command = [
        *(str(binary), "--model", str(model), "--alias", ALIAS, "--jinja", "--temp", "0"),
        *("--host", LOOPBACK, "--port", str(port), "--ctx-size", str(context), "--offline"),
        *("--parallel", "1", "--threads", os.environ.get("LLAMA_ARG_THREADS", "1"), *flags),
    ]
    with support.listening(command, port) as process:
        yield Server(process, port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--context", type=int, default=DEFAULT_CONTEXT, help="window in tokens")
    args = parser.parse_args()
    if args.context < 1:
        parser.error("--context must be positive")
    support.unwind_on_signals()
    with serving(args.context, args.port) as server:
        print(f"# Serving {MODEL} until Ctrl-C. In another terminal:")
        for name, value in server.treadle_env().items():
            print(f"export {name}={value}", flush=True)
        sys.exit(f"llama-server stopped with code {server.process.wait()}.")


if __name__ == "__main__":
    main()
