"""Runs beside the makers' SDKs.

`check API` reads request bodies from stdin, and prints what the SDK's request types do not allow.
`send CLOUD URL` has the SDK's own client for that cloud send one request.
"""

import collections.abc
import importlib
import json
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

REQUEST_TYPES = {
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
}


def faults(value: object, kind: type, where: str) -> Iterator[str]:
    """Pydantic would check an Iterable only when it is read, and would let unknown keys by."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        yield from faults(value, arguments[0], where)
    elif origin in (typing.Union, types.UnionType):
        # The choice that got furthest has the most useful faults.
        found = [list(faults(value, choice, where)) for choice in arguments]
        if all(found):
            yield from max(
                found, key=lambda it: min(fault.count("/") for fault in it) - len(it) / 9
            )
    elif origin is typing.Literal:
        if value not in arguments:
            yield f"{where}: {value!r} is none of {arguments}"
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if not isinstance(value, list):
            yield f"{where}: no list"
            return
        for at, item in enumerate(value):
            yield from faults(item, arguments[0], f"{where}/{at}")
    elif hasattr(kind, "__required_keys__") and isinstance(value, dict):
        yield from object_faults(value, kind, where)
    elif hasattr(kind, "__required_keys__"):
        yield f"{where}: no object"
    elif str(kind) != "typing.Any" and not isinstance(value, origin or kind):
        yield f"{where}: no {kind}"


def object_faults(value: dict[str, Any], kind: type, where: str) -> Iterator[str]:
    fields = typing.get_type_hints(kind, include_extras=True)
    for key, field in fields.items():
        if typing.get_origin(field) is typing.Required and key not in value:
            yield f"{where}/{key}: missing"
    for key, item in value.items():
        if key in fields:
            yield from faults(item, fields[key], f"{where}/{key}")
        elif getattr(kind, "__extra_items__", None) is not object:
            yield f"{where}/{key}: unknown"


def gemini_faults(body: dict[str, Any]) -> Iterator[str]:
    """These types are models that forbid unknown keys."""
    genai = importlib.import_module("google.genai.types")
    models = {
        "contents": genai.Content,
        "systemInstruction": genai.Content,
        "tools": genai.Tool,
        "generationConfig": genai.GenerationConfig,
    }
    for key, value in body.items():
        for item in value if isinstance(value, list) else [value]:
            try:
                models[key].model_validate_json(json.dumps(item))
            except (KeyError, ValueError) as error:
                yield f"/{key}: {error!r}"


def check(api: str) -> None:
    for body in json.load(sys.stdin):
        if api == "gemini":
            found = gemini_faults(body)
        else:
            module, name = REQUEST_TYPES[api]
            found = faults(body, getattr(importlib.import_module(module), name), "")
        for fault in found:
            print(fault)


def send(cloud: str, url: str, model: str) -> None:
    anthropic = importlib.import_module("anthropic")
    if cloud == "vertex":
        own = {"region": "global", "project_id": "p", "access_token": "k"}
        client = anthropic.AnthropicVertex(base_url=f"{url}/v1", **own)
    elif cloud == "foundry":
        client = anthropic.AnthropicFoundry(base_url=f"{url}/anthropic", api_key="k")
    else:
        own = {"api_key": "k", "aws_region": "us-east-1"}
        client = anthropic.AnthropicBedrockMantle(base_url=f"{url}/anthropic", **own)
    messages = [{"role": "user", "content": "go"}]
    client.messages.create(model=model, max_tokens=9, messages=messages, stream=True).close()


if __name__ == "__main__":
    if sys.argv[1] == "check":
        check(sys.argv[2])
    else:
        send(*sys.argv[2:])
