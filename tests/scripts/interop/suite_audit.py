"""The exports, as their makers' own models read them, and the report as a browser shows it."""

import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import support
from suite_chromium import OFFLINE, chromium
from support import Json, Place

HARBOR = "harbor==0.26.0"
PACKAGES = ("pydantic==2.12.5", "opentelemetry-proto==1.46.2")
HOSTILE = "</pre><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"

READ_ATIF = """
import sys
from harbor.models.trajectories import Trajectory
trajectory = Trajectory.model_validate_json(sys.stdin.read())
print(len(trajectory.steps), len(trajectory.subagent_trajectories))
"""

# OTLP's JSON differs from protobuf's own in one way: ids are hexadecimal, not base64.
READ_OTLP = """
import base64, json, sys
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
def with_ids(fields):
    ids = {"traceId", "spanId", "parentSpanId"} & set(fields)
    return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}
request = ParseDict(json.load(sys.stdin, object_hook=with_ids), ExportTraceServiceRequest())
spans = request.resource_spans[0].scope_spans[0].spans
assert all((len(span.trace_id), len(span.span_id)) == (16, 8) for span in spans)
assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
print(len({span.span_id for span in spans}))
"""


def calling(name: str, **arguments: object) -> Json:
    return {
        "calls": [{"name": name, "arguments": arguments}],
        "usage": {"input": 900, "output": 60},
    }


@contextmanager
def recorded() -> Iterator[tuple[Place, str]]:
    replies = [
        calling("write", path="<i>page.html", content=HOSTILE + "\n"),
        calling("shell", command="cat *.html; rm *.html"),
        calling("shell", command="cat *.html"),
        {"calls": [{"name": "read", "arguments": "{not json"}]},
        calling("spawn_agent", task_name="count", message=HOSTILE),
        calling("wait_agent"),
        HOSTILE,
    ]
    agents = {"count": [calling("shell", command="wc *.html"), "One line."]}
    with support.scratch({"TREADLE_PROVIDER": "script"}) as place:
        script = place.home / "script.json"
        script.write_text(json.dumps({"replies": replies, "agents": agents}))
        flags = ("--output-format=json", "--price=3,15", "--deny=shell(rm:*)", "--check=true")
        run = place.run("run", f"--model={script}", *flags, HOSTILE)
        assert run.returncode == 0, run.stdout
        yield place, json.loads(run.stdout)["session_id"]


def harbors_models(folder: Path) -> None:
    """Harbor needs Python 3.12 and much else; its models need only pydantic."""
    support.run_step(
        *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder),
        *("--python-version", "3.13", "--only-binary", ":all:", HARBOR),
        advice="Check that pip can reach its index.",
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [n for n in wheel.namelist() if "/models/trajectories/" in n])


def read_by(program: str, form: str) -> str:
    models = support.cached(support.folder_for("harbor", [HARBOR]), harbors_models)
    with recorded() as (place, session):
        export = place.run("audit", "export", session, "--format", form).stdout
    command = [str(support.pip_install(*PACKAGES)), "-c", program]
    return subprocess.check_output(command, input=export, text=True, cwd=models).strip()


def test_harbor_reads_the_trajectory() -> None:
    assert read_by(READ_ATIF, "atif") == "10 1"


def test_opentelemetry_reads_the_trace() -> None:
    assert read_by(READ_OTLP, "otlp") == "19"


def test_chromium_shows_the_reports_text_as_text() -> None:
    with recorded() as (place, session):
        page = place.home / "report.html"
        assert place.run("audit", "export", session, "-o", str(page)).returncode == 0
        # Without the policy, so that the escaping alone is on trial.
        page.write_text(page.read_text().replace("Content-Security-Policy", "none"))
        flags = ["--headless", f"--user-data-dir={place.home}/browser", "--dump-dom"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        shown = subprocess.run(
            [chromium(), *flags, *OFFLINE, "--disable-background-networking", page.as_uri()],
            capture_output=True,
            text=True,
            check=True,
            timeout=support.STARTUP_SECONDS,
        ).stdout
    assert "<title>Treadle run" in shown and "The journal verifies" in shown
    assert shown.count("&lt;script&gt;") >= 5
    assert not any(tag in shown for tag in ("<script", "<img", "<i>page"))
