"""Read a file as its own program would, so that a judge can ignore how it is laid out."""

import json
import re
import subprocess
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import support

PYYAML = "PyYAML==6.0.3"
# This prints YAML as JSON, and keeps a doubled key.
YAML_TO_JSON = """
import json, sys, yaml
def show(node):
    if isinstance(node, yaml.MappingNode):
        return "{%s}" % ",".join(json.dumps(k.value) + ":" + show(v) for k, v in node.value)
    if isinstance(node, yaml.SequenceNode):
        return "[%s]" % ",".join(map(show, node.value))
    return json.dumps(yaml.SafeLoader("").construct_object(node), default=str)
print(show(yaml.compose(sys.stdin.buffer)))
"""
SYNTAX_CHECKS = {
    ".py": ("python3", "-c", "import ast, sys; ast.parse(sys.stdin.buffer.read())"),
    ".sh": ("sh", "-n"),
    ".h": ("cc", "-fsyntax-only", "-xc", "-"),
}


def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key is doubled")
    return dict(pairs)


def leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        yield from ((f"{key}[{item}]", True) for item in value)
    else:
        yield key, value


def assignments(text: str, sign: str) -> Iterator[tuple[str, object]]:
    section = ""
    for line in map(str.strip, text.splitlines()):
        if header := re.fullmatch(r"\[(.+)\]", line):
            section = f"{header[1]}."
            yield section, True
        elif pair := re.fullmatch(rf"([\w.-]+){sign}([\"']?)(.*)\2", line):
            yield section + pair[1], pair[3]
        elif line and line[0] not in "#;":
            raise ValueError("a line is not a setting")


def settings(name: str, text: str) -> dict[str, object] | None:
    """Keys are like `table.key` and `list[item]`. It is None if broken, or if a key is doubled."""
    suffix = name.rpartition(".")[2]
    try:
        if suffix in ("yaml", "yml"):
            command = (support.pip_install(PYYAML), "-c", YAML_TO_JSON)
            text = subprocess.run(command, input=text.encode(), capture_output=True).stdout.decode()
        if suffix in ("json", "yaml", "yml"):
            return unique(list(leaves(json.loads(text, object_pairs_hook=unique))))
        if suffix == "toml":
            return unique(list(leaves(tomllib.loads(text))))
        return unique(list(assignments(text, "=" if suffix == "env" else r"\s*=\s*")))
    except ValueError:
        return None


def parses(name: str, text: str) -> bool:
    if name == "Makefile":
        return not re.search(r"(?m)^(?![\t#])[^:=\n]*\w[^:=\n]*$", text)
    command = SYNTAX_CHECKS.get(Path(name).suffix)
    return not (
        command and subprocess.run(command, input=text.encode(), capture_output=True).returncode
    )


def doubled(text: str) -> set[str]:
    """These are the variables and macros that a source file sets twice at its top level."""
    names = Counter(re.findall(r"(?m)^(?:#define +(?=\w)|(?=\w+ *[:?]?=))(\w+)", text))
    return {name for name, count in names.items() if count > 1}


def lines(text: str) -> list[str]:
    """Blank lines are dropped, and only the spaces that indent a line are kept as they are."""
    return [
        re.sub(r"(?<=\S)\s+", " ", line.rstrip()).replace(" = ", "=")
        for line in text.splitlines()
        if line.strip()
    ]
