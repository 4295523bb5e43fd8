"""Sixty screenshots of 1 MiB, read ten in a reply: peak memory, and the largest request."""

import json
import random

from figures_audit import peak_mib, script
from support import scratch

PNG = b"\x89PNG\r\n\x1a\n"


def measure(binary: str) -> dict[str, float]:
    with scratch({"TREADLE_PROVIDER": "script"}) as place:
        calls = [{"name": "read", "arguments": {"path": f"{n}.png"}} for n in range(60)]
        for n in range(60):
            (place.project / f"{n}.png").write_bytes(PNG + random.Random(n).randbytes(1 << 20))
        model = script(place, [*({"calls": calls[n : n + 10]} for n in range(0, 60, 10)), "ok"])
        peak = peak_mib(place, [binary, "run", model, "go"])
        [journal] = place.home.glob("sessions/*.jsonl")
        records = map(json.loads, journal.read_bytes().splitlines())
        largest = max(record["bytes"] for record in records if record["type"] == "request")
        return {"sixty_images_peak_rss_mib": peak, "sixty_images_request_mib": largest / (1 << 20)}
