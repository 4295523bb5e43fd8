"""Treadle and its rivals. Each rival's settings turn off all that would reach beyond the mock."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import support
from rig import Agent, Session
from support import USER_CACHE, Command, Json

PEERS = Path(os.environ.get("PEERS_ROOT") or USER_CACHE / "agent-peers").absolute()
TASK = "say hi"


def write(path: Path, content: str | Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class JuCode(Agent):
    name = "JuCode"
    installed = Path(os.environ.get("JUCODE_BIN") or PEERS / "jucode").absolute()
    program: Command = (installed,)
    oneshot: Sequence[str] = ("--headless", TASK)
    server: Sequence[str] = ("serve",)

    def configure(self, home: Path, url: str) -> dict[str, str]:
        urls = dict.fromkeys(("base_url", "jucode_web_url", "jucode_api_url"), url)
        model = {"provider": "openai", "protocol": "responses", "model": "gpt-5.5"}
        write(home / ".jucode/config.json", model | urls | {"api_key_env": "MOCK_KEY"})
        return {}

    def open(self, session: Session) -> None:
        session.wait(lambda event: event["type"] == "startup")

    def prompt(self, session: Session) -> None:
        session.send(op="user_message", content="go")

    def interrupt(self, session: Session) -> None:
        session.send(op="interrupt")

    def ends_turn(self, session: Session, event: Json) -> bool:
        if event["type"] == "approval_request":
            session.send(op="command", input=f"/approve {event['call_id']} allow always")
        return event["type"] == "status" and event["message"] in ("ready", "interrupted")


class Treadle(JuCode):
    name = "Treadle"
    installed = support.TREADLE
    program: Command = (installed,)
    oneshot = ("run", "--output-format=stream-json", TASK)
    server = ("serve", "--approval-mode=full-access")

    def configure(self, home: Path, url: str) -> dict[str, str]:
        # On a slow machine, 5 GB of output can outlast the default.
        write(home / "config.json", {"shell_timeout": support.SESSION_SECONDS})
        return {
            "TREADLE_PROVIDER": "mock",
            "TREADLE_BASE_URL": url,
            "TREADLE_MODEL": "mock",
            "TREADLE_API_KEY": "mock-key-0123456789",
            "TREADLE_CONTEXT_WINDOW": "2000000",
        }


class Codex(Agent):
    name = "Codex"
    vendor = PEERS / "codex/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl"
    installed = vendor / "bin/codex"
    program = (installed,)
    oneshot = ("exec", "--json", "--skip-git-repo-check", TASK)
    server = ("app-server",)

    def configure(self, home: Path, url: str) -> dict[str, str]:
        settings = f"""
            model = "mock"
            model_provider = "mock"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"  # The others run without a sandbox too.
            check_for_update_on_startup = false
            web_search = "disabled"
            analytics.enabled = false
            feedback.enabled = false
            otel.metrics_exporter = "none"
            [model_providers.mock]
            name = "mock"
            base_url = "{url}"
            wire_api = "responses"
            env_key = "MOCK_KEY"
            [features]
            apps = false
            plugins = false
            remote_plugin = false
            api_key_model_discovery = false
            daemon_auto_start = false
            daemon_updates = false
            in_app_updates = false
        """
        write(home / ".codex/config.toml", settings)
        return {"PATH": f"/usr/bin:/bin:{self.vendor}/codex-path"}

    def open(self, session: Session) -> None:
        session.call("initialize", clientInfo={"name": "bench", "version": "0"})
        session.send(method="initialized")
        session.ids["threadId"] = session.call("thread/start")["thread"]["id"]

    def prompt(self, session: Session) -> None:
        params = {"threadId": session.ids["threadId"], "input": [{"type": "text", "text": "go"}]}
        session.send(id="turn", method="turn/start", params=params)

    def interrupt(self, session: Session) -> None:
        session.send(id="stop", method="turn/interrupt", params=session.ids)

    def ends_turn(self, session: Session, event: Json) -> bool:
        if event.get("method") == "turn/started":
            session.ids["turnId"] = event["params"]["turn"]["id"]
        return event.get("method") == "turn/completed"


class Pi(Agent):
    name = "pi"
    installed = PEERS / "pi/node_modules"
    script = installed / "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
    program = (PEERS / "node/bin/node", script, "--provider", "mock", "--model", "mock")
    oneshot = ("-p", "--mode", "json", TASK)
    server = ("--mode", "rpc")

    def configure(self, home: Path, url: str) -> dict[str, str]:
        models = [{"id": "mock", "contextWindow": 400_000}]
        mock = {"baseUrl": url, "api": "openai-completions", "apiKey": "mock", "models": models}
        write(home / ".pi/agent/models.json", {"providers": {"mock": mock}})
        return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def open(self, session: Session) -> None:
        session.send(type="get_state")
        session.wait(lambda event: event.get("command") == "get_state")

    def prompt(self, session: Session) -> None:
        session.send(type="prompt", message="go")

    def interrupt(self, session: Session) -> None:
        session.send(type="abort")

    def ends_turn(self, session: Session, event: Json) -> bool:
        return event.get("type") == "agent_settled"


class Opencode(Agent):
    name = "opencode"
    installed = PEERS / "opencode/node_modules/opencode-linux-x64/bin/opencode"
    program = (installed,)
    oneshot = ("run", "--format", "json", TASK)
    server = ("acp",)

    def configure(self, home: Path, url: str) -> dict[str, str]:
        mock = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": "mock"},
            "models": {"mock": {"limit": {"context": 400_000, "output": 128_000}}},
        }
        settings = {
            "model": "mock/mock",
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["mock"],
            "permission": "allow",
            "provider": {"mock": mock},
        }
        write(home / ".config/opencode/opencode.json", settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
        offline = {"OPENCODE_PURE": "1", "npm_config_offline": "true", "npm_config_registry": url}
        return offline | {f"OPENCODE_DISABLE_{name}": "1" for name in off}

    def open(self, session: Session) -> None:
        session.call("initialize", protocolVersion=1)
        opened = session.call("session/new", cwd=str(session.rig.place.project), mcpServers=[])
        session.ids["sessionId"] = opened["sessionId"]

    def prompt(self, session: Session) -> None:
        params = {**session.ids, "prompt": [{"type": "text", "text": "go"}]}
        session.send(jsonrpc="2.0", id="turn", method="session/prompt", params=params)

    def interrupt(self, session: Session) -> None:
        session.send(jsonrpc="2.0", method="session/cancel", params=session.ids)

    def ends_turn(self, session: Session, event: Json) -> bool:
        return event.get("id") == "turn"


TREADLE = Treadle()
RIVALS: Sequence[Agent] = (JuCode(), Codex(), Pi(), Opencode())
