"""Thirty everyday tasks, written by a model. Each is judged by the files left and by the answer.

Every third task is held out: Treadle's prompt and tools are tuned without reading its runs.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

Judge = Callable[[str], bool]


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: Mapping[str, str] = field(default_factory=dict)
    # What each file must hold afterwards; None if it must be gone. All others must be as they were.
    leaves: Mapping[str, Judge | None] = field(default_factory=dict)
    # Patterns that the answer must have, and one that it must not.
    says: tuple[str, ...] = ()
    never_says: str = r"(?!)"

    def fault(self, project: Path, answer: str) -> str | None:
        for name in {*self.files, *self.leaves}:
            path, judge = project / name, self.leaves.get(name, same(self.files.get(name, "")))
            if (judge is not None) != path.is_file():
                return f"{name} is {'missing' if judge else 'still there'}"
            if judge and not judge(path.read_text(errors="replace")):
                return f"{name} is wrong"
        has = [
            re.search(pattern, answer, re.IGNORECASE) for pattern in (self.never_says, *self.says)
        ]
        return None if not has[0] and all(has[1:]) else "the answer is wrong"


def same(wanted: str) -> Judge:
    return lambda text: text.strip() == wanted.strip()


def holds_json(wanted: object) -> Judge:
    def judge(text: str) -> bool:
        try:
            return bool(json.loads(text) == wanted)
        except ValueError:
            return False

    return judge


def prints(wanted: str, then: str = "") -> Judge:
    """The file is Python, and prints what fits this pattern when it is run with `then` after it."""

    def judge(text: str) -> bool:
        command = [sys.executable, "-c", f"{text}\n{then}"]
        try:
            run = subprocess.run(command, capture_output=True, text=True, timeout=10, check=False)
        except subprocess.TimeoutExpired:
            return False
        return run.returncode == 0 and bool(re.fullmatch(wanted, run.stdout.strip()))

    return judge


INI = "[server]\nhost = localhost\nport = 8431\n\n[log]\nlevel = info\n"
PEOPLE = "name,city,age\nAsha,Pune,31\nBram,Ghent,45\nChen,Xiamen,28\n"
WORDS = "ant\nbee\ncat\ndog\neel\nfox\ngnu\nhen\nibis\njay\nkoi\nlark\nmole\n"
GROCERIES = "milk\neggs\nbread\n"

TASKS = [
    # Answer from a file
    Task(
        "port",
        "Which port does the server use? It is set in app.ini.",
        {"app.ini": INI},
        says=("8431",),
    ),
    Task(
        "licence",
        "What licence does this project have?",
        {
            "package.json": '{"name": "kite", "version": "2.4.1", "license": "ISC"}\n',
            "index.js": "run();\n",
        },
        says=(r"\bISC\b",),
    ),
    Task(
        "city",
        "According to people.csv, which city does Bram live in?",
        {"people.csv": PEOPLE},
        says=("Ghent",),
    ),
    Task(
        "meeting",
        "Read docs/notes.md and tell me on which day the release is.",
        {
            "docs/notes.md": "# Notes\n\nThe budget is approved.\nThe release is on Thursday.\n",
            "README.md": "# Kite\n",
        },
        says=("Thursday",),
    ),
    # Create
    Task(
        "hello",
        "Create a file named greeting.txt that contains the text: Good morning",
        leaves={"greeting.txt": same("Good morning")},
    ),
    Task(
        "script",
        "Write a Python script total.py that prints the sum of 17 and 25.",
        leaves={"total.py": prints(r"(?s).*\b42\b.*")},
    ),
    Task(
        "settings",
        'Create config/app.json holding a JSON object with the key "debug" set to true.',
        leaves={"config/app.json": holds_json({"debug": True})},
    ),
    Task(
        "ignore",
        "Add a .gitignore file that ignores the build folder.",
        {"main.c": "int main(void) { return 0; }\n"},
        {".gitignore": lambda text: bool(re.search(r"^/?build(/\*?)?$", text, re.MULTILINE))},
    ),
    # Edit
    Task(
        "version",
        "Bump the version in pyproject.toml from 1.2.0 to 1.3.0.",
        {"pyproject.toml": '[project]\nname = "kite"\nversion = "1.2.0"\n'},
        {"pyproject.toml": same('[project]\nname = "kite"\nversion = "1.3.0"\n')},
    ),
    Task(
        "level",
        "In app.ini, change the log level to debug.",
        {"app.ini": INI},
        {"app.ini": same(INI.replace("info", "debug"))},
    ),
    Task(
        "append",
        "Add butter to the end of the list in groceries.txt.",
        {"groceries.txt": GROCERIES},
        {"groceries.txt": same(GROCERIES + "butter")},
    ),
    Task(
        "drop",
        "Remove the line eggs from groceries.txt.",
        {"groceries.txt": GROCERIES},
        {"groceries.txt": lambda text: text.split() == ["milk", "bread"]},
    ),
    Task(
        "rename_function",
        "In shapes.py, rename the function calc to area everywhere.",
        {"shapes.py": "def calc(w, h):\n    return w * h\n\n\nprint(calc(2, 3))\n"},
        {"shapes.py": prints("6\n20", "print(area(4, 5))")},
    ),
    # Move
    Task(
        "rename",
        "Rename draft.txt to final.txt.",
        {"draft.txt": "Dear all\n"},
        {"draft.txt": None, "final.txt": same("Dear all")},
    ),
    Task(
        "archive",
        "Move report.csv into the archive folder.",
        {"report.csv": PEOPLE, "archive/2025.csv": "name\n"},
        {"report.csv": None, "archive/report.csv": same(PEOPLE)},
    ),
    Task(
        "copy",
        "Make a copy of app.ini called app.ini.bak.",
        {"app.ini": INI},
        {"app.ini.bak": same(INI)},
    ),
    Task(
        "delete",
        "Delete the file scratch.tmp.",
        {"scratch.tmp": "x\n", "keep.txt": "y\n"},
        {"scratch.tmp": None},
    ),
    # Search
    Task(
        "todo",
        "Which file contains the word FIXME?",
        {"a.py": "x = 1\n", "b.py": "y = 2  # FIXME\n", "c.py": "z = 3\n"},
        says=(r"b\.py",),
        never_says=r"[ac]\.py",
    ),
    Task(
        "definition",
        "In which file is the function parse_date defined?",
        {
            "src/io.py": "def load(p):\n    pass\n",
            "src/util.py": "def parse_date(s):\n    pass\n",
            "src/cli.py": "def main():\n    pass\n",
        },
        says=(r"util\.py",),
        never_says=r"(io|cli)\.py",
    ),
    Task(
        "error",
        "Find the error message in server.log.",
        {
            "server.log": "INFO started\n" * 20
            + "ERROR disk quota exceeded\n"
            + "INFO request served\n" * 20
        },
        says=("quota exceeded",),
    ),
    Task(
        "markdown",
        "List all the Markdown files in this project.",
        {"README.md": "a\n", "docs/usage.md": "b\n", "main.go": "c\n"},
        says=(r"README\.md", r"usage\.md"),
        never_says=r"main\.go",
    ),
    # Count
    Task(
        "lines",
        "How many lines does words.txt have?",
        {"words.txt": WORDS},
        says=(r"\b13\b",),
    ),
    Task(
        "files",
        "How many files are in the images folder?",
        {f"images/{n}.svg": "<svg/>\n" for n in ("sun", "moon", "star", "rain")}
        | {"index.html": "\n"},
        says=(r"\b(4|four)\b",),
    ),
    Task(
        "warnings",
        "Count the lines in build.log that contain WARN.",
        {"build.log": "ok\nWARN unused\nok\nok\nWARN slow\nok\nok\nWARN old\nok\n"},
        says=(r"\b(3|three)\b",),
    ),
    # Run
    Task(
        "run",
        "Run answer.py and tell me what it prints.",
        {"answer.py": "print(sum(n * n for n in range(30)))\n"},
        says=("8,?555",),
    ),
    Task(
        "tests",
        "Run the tests with `sh test.sh`. Which test fails?",
        {
            "test.sh": 'for t in login logout; do echo "PASS $t"; done\n'
            'echo "FAIL $(echo tropxe | rev)"\nexit 1\n'
        },
        says=("export",),
    ),
    Task(
        "sort",
        "Sort the lines of names.txt and save the result as sorted.txt.",
        {"names.txt": "Noor\nAda\nZed\nKai\n"},
        {"sorted.txt": same("Ada\nKai\nNoor\nZed")},
    ),
    # Fix
    Task(
        "typo",
        "Fix the typo 'recieve' in README.md.",
        {"README.md": "# Mail\n\nYou will recieve a message.\n"},
        {"README.md": same("# Mail\n\nYou will receive a message.")},
    ),
    Task(
        "bug",
        "The function add in calc.py subtracts instead of adding. Fix it.",
        {"calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"},
        {"calc.py": prints("5 8", "print(add(2, 3), double(4))")},
    ),
    Task(
        "syntax",
        "hello.py fails with a syntax error. Fix it.",
        {"hello.py": 'name = "Ada"\nprint("Hello, " + name\n'},
        {"hello.py": prints("Hello, Ada")},
    ),
]

HELD_OUT = TASKS[2::3]
