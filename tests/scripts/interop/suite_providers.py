"""Treadle's requests against the makers' SDKs, through Squid, and with OpenSSL's certificates."""

import json
import shlex
import ssl
import subprocess
from pathlib import Path

import support
from recorder import Recorder, recording
from support import LOOPBACK, Json, expect

SDKS = ("anthropic==2.25.0", "openai==3.76.1", "google-genai==3.12.0")
PEER = Path(__file__).with_name("sdk_peer.py")
# Each form is a provider, its model, its address variable, its API, and further flags.
FORMS = [
    ("openai", "gpt-5.5", "OPENAI_BASE_URL", "chat", ""),
    ("openai", "gpt-5.5", "OPENAI_BASE_URL", "responses", "--api-type=responses"),
    ("azure", "deployment", "AZURE_OPENAI_ENDPOINT", "responses", ""),
    ("bedrock", "openai.gpt-5.5", "ANTHROPIC_BEDROCK_BASE_URL", "responses", ""),
    ("anthropic", "claude-sonnet-5-6", "ANTHROPIC_BASE_URL", "anthropic", ""),
    ("anthropic", "claude-sonnet-4-5", "ANTHROPIC_BASE_URL", "anthropic", ""),
    ("anthropic", "claude-sonnet-5", "ANTHROPIC_BASE_URL", "anthropic", "--effort=none"),
    ("bedrock", "anthropic.claude-sonnet-5-5", "ANTHROPIC_BEDROCK_BASE_URL", "anthropic", ""),
    ("foundry", "deployment", "ANTHROPIC_FOUNDRY_BASE_URL", "anthropic", ""),
    ("vertex", "claude-sonnet-4-5@20250929", "ANTHROPIC_VERTEX_BASE_URL", "anthropic", ""),
    ("gemini", "gemini-3.5-flash", "GOOGLE_GEMINI_BASE_URL", "gemini", ""),
    ("vertex", "gemini-2.5-pro", "GOOGLE_VERTEX_BASE_URL", "gemini", ""),
]


def converse(variables: dict[str, str], *flags: str) -> subprocess.CompletedProcess[str]:
    """Two turns, with a call, reasoning and an image. Returns the last that ran."""
    settings = {"TREADLE_API_KEY": "k", "TREADLE_CONTEXT_WINDOW": "200000", **variables}
    with support.scratch(settings) as place:
        (place.project / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
        first = place.run("run", "--retries=0", *flags, "go")
        return first if first.returncode else place.run("run", *flags, "--continue", "more")


def recorded(provider: str, model: str, variable: str, more: str) -> Recorder:
    with recording() as server, recording() as fallback:
        flags = [f"--provider={provider}", f"--model={model}", "--effort=high", *more.split()]
        # Were the variable ignored, the request would end at this proxy, which makes no tunnel.
        guard = {"HTTPS_PROXY": fallback.url, "GOOGLE_CLOUD_PROJECT": "p"}
        done = converse({variable: server.url, **guard}, *flags)
        expect(done.returncode == 0 and len(server.requests) == 3, f"{provider}: {done.stderr}")
        return server


def faults(api: str, bodies: list[Json]) -> list[str]:
    check = (support.pip_install(*SDKS), PEER, "check", api)
    return subprocess.check_output(check, input=json.dumps(bodies), text=True).splitlines()


def test_requests_fit_the_sdks_types() -> None:
    bodies: dict[str, list[Json]] = {}
    for provider, model, variable, api, more in FORMS:
        for _, _, body in recorded(provider, model, variable, more).requests:
            if body.pop("anthropic_version", None):
                # Vertex's client takes the model out, and puts the version in.
                body["model"] = model
            bodies.setdefault(api, []).append(body)
    for api, sent in bodies.items():
        expect(not (found := faults(api, sent)), f"{api}: {sorted(set(found))}")
        last = sent[-1]
        turns = last.get("messages") or last.get("input") or last["contents"]
        turns[0]["role"] = 7
        expect(faults(api, [last]), f"{api}: the check lets a wrong role by")


def test_claude_on_each_cloud_is_asked_as_its_sdk_asks() -> None:
    for provider, model, variable, api, more in FORMS:
        if api != "anthropic" or provider == "anthropic":
            continue
        with recording() as theirs:
            send = (support.pip_install(*SDKS), PEER, "send", provider, theirs.url, model)
            subprocess.run(send, check=True, env={})
        shapes = [
            (
                path,
                {key for key in ("model", "anthropic_version", "stream") if key in body},
                headers["authorization"] if provider != "foundry" else headers["x-api-key"],
            )
            for server in (theirs, recorded(provider, model, variable, more))
            for path, headers, body in server.requests[:1]
        ]
        expect(shapes[0] == shapes[1], f"{provider}: {shapes}")


def test_plain_http_passes_squid_with_its_usual_rules() -> None:
    squid = support.debian_program("squid", "squid")
    port = support.free_port()
    with support.scratch({}) as place, recording() as server:
        rules = [
            f"http_port {LOOPBACK}:{port}",
            "acl SSL_ports port 443",
            "http_access deny CONNECT !SSL_ports",
            "http_access allow localhost",
            *("pid_filename none", "access_log none", "cache_log /dev/null", "pinger_enable off"),
            *("shutdown_lifetime 0 seconds", "visible_hostname squid.invalid"),
        ]
        (config := place.home / "squid.conf").write_text("\n".join(rules))
        command = [squid, "-N", "-d1", "-f", str(config)]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as proxy:
            try:
                assert proxy.stderr
                is_ready = any(b"Accepting HTTP" in line for line in proxy.stderr)
                expect(is_ready, f"{shlex.join(command)} did not start")
                variables = {"http_proxy": f"http://{LOOPBACK}:{port}"}
                done = converse(variables, "--model=m", f"--base-url={server.url}")
            finally:
                support.stop(proxy)
        expect(done.returncode == 0, done.stderr)
        relayed = ["squid" in headers.get("Via", "") for _, headers, _ in server.requests]
        expect(relayed == [True] * 3, f"not all came through Squid: {relayed}")


def test_a_self_signed_certificate_is_trusted_as_given_for_its_name_and_its_dates() -> None:
    openssl = support.debian_program("openssl", "openssl")
    with support.scratch({}) as place:

        def make(name: str, address: str, is_expired: bool) -> str:
            made = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=own -keyout {name}.key"
            steps = [f"{made} -out {name}.pem -addext subjectAltName=IP:{address}"]
            if is_expired:
                steps.append(f"x509 -in {name}.pem -key {name}.key -days -1 -out {name}.pem")
            for step in steps:
                run = (openssl, *step.split())
                subprocess.run(run, cwd=place.home, check=True, capture_output=True)
            return str(place.home / name)

        own, other = make("own", LOOPBACK, False), make("other", "127.0.0.2", False)
        old = make("old", LOOPBACK, True)
        for shown, given, words in [
            (own, own, ""),
            (own, other, "certificate"),
            (other, other, "not valid for name"),
            (old, old, "clock"),
        ]:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(f"{shown}.pem", f"{shown}.key")
            with recording(context) as server:
                flags = ("--model=m", f"--base-url={server.url}", f"--ca-file={given}.pem")
                done = converse({}, *flags)
            expect(done.returncode == bool(words) and words in done.stderr, done.stderr)
