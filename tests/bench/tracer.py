"""Note which functions of a program run, its threads and children included. For x86-64.

Usage: tracer.py LOG ORIGINAL TRAPPED ARGS…
TRAPPED is ORIGINAL with a breakpoint at the start of each function. Each is noted and taken out.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path

TRACE_ME, PEEK_USER, POKE_USER, CONTINUE, SET_OPTIONS = 0, 3, 6, 7, 0x4200
# Forks, vforks, threads and execs; and all die with the tracer.
OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
INSTRUCTION_POINTER = 16 * 8
ALL_THREADS = 0x40000000

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def step_back(pid: int, original: bytes) -> int:
    """Undo the breakpoint that has just been hit, and return its offset in the file."""
    address: int = ptrace(PEEK_USER, pid, INSTRUCTION_POINTER, 0) - 1
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, _, start_in_file, *_ = line.split()
        start, end = (int(edge, 16) for edge in span.split("-"))
        if start <= address < end:
            offset = address - start + int(start_in_file, 16)
    with Path(f"/proc/{pid}/mem").open("wb", buffering=0) as memory:
        os.pwrite(memory.fileno(), original[offset : offset + 1], address)
    ptrace(POKE_USER, pid, INSTRUCTION_POINTER, address)
    return offset


def main(log: str, original: str, *command: str) -> None:
    if not (first := os.fork()):
        ptrace(TRACE_ME, 0, 0, 0)
        os.execv(command[0], command)
    os.wait()
    ptrace(SET_OPTIONS, first, 0, OPTIONS)
    ptrace(CONTINUE, first, 0, 0)
    code = Path(original).read_bytes()
    with Path(log).open("a", buffering=1) as offsets:
        while True:
            pid, status = os.waitpid(-1, ALL_THREADS)
            if not os.WIFSTOPPED(status):
                if pid == first:
                    sys.exit(os.waitstatus_to_exitcode(status))
                continue
            number = os.WSTOPSIG(status)
            if status >> 8 == signal.SIGTRAP:
                print(step_back(pid, code), file=offsets)
            ptrace(CONTINUE, pid, 0, 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number)


if __name__ == "__main__":
    main(*sys.argv[1:])
