"""The console: the time to its prompt, and its memory and wake-ups when idle after a turn."""

import os
import select
import subprocess
import time

from processes import peak_mib, wakeups
from support import expect, scratch, stop

IDLE_SECONDS = 10


def read_until(terminal: int, end: str) -> None:
    shown = b""
    while end.encode() not in shown:
        expect(select.select([terminal], [], [], 30)[0], f"the console did not show {end}")
        shown += os.read(terminal, 4096)


def measure(binary: str) -> dict[str, float]:
    with scratch({"TERM": "xterm"}) as place:
        (place.home / "script.json").write_text('["Hello."]')
        command = [binary, "--provider", "script", "--model", str(place.home / "script.json")]
        terminal, far = os.openpty()
        began = time.monotonic()
        process = subprocess.Popen(command, cwd=place.project, env=place.env, stdin=far, stdout=far)
        try:
            read_until(terminal, "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}")
            prompt = time.monotonic() - began
            os.write(terminal, b"hi\r")
            read_until(terminal, "1 turn")
            time.sleep(1)
            return {
                "console_prompt_ms": prompt * 1000,
                "console_idle_wakeups_in_10_s": wakeups(process.pid, IDLE_SECONDS),
                "console_peak_rss_mib": peak_mib(process.pid),
            }
        finally:
            stop(process)
            os.close(terminal)
            os.close(far)
