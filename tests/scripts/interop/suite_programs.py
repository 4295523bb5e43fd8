"""Real interactive programs through the job tool, and real libraries' schemas."""

import json
import re
import subprocess
import sys

import support
from suite_examples import calling, scripted
from support import Json

SHIM = r"```js\n(.*)\n```"

CRASH = """#include <stdio.h>
struct node { int value; struct node *next; };
static int last(struct node *list) { while (list->value) list = list->next; return 0; }
int main(void) {
    int count;
    printf("count? ");
    fflush(stdout);
    if (scanf("%d", &count) != 1) return 2;
    struct node only = { count, NULL };
    return last(&only);
}
"""

PYDANTIC = """
import datetime, decimal, enum, json, typing, uuid
import pydantic as p
class Colour(enum.Enum): RED = "red"
class Cat(p.BaseModel): kind: typing.Literal["cat"]
class Dog(p.BaseModel): kind: typing.Literal["dog"]; friend: "Dog | None" = None
rows = [
    (decimal.Decimal, "-1.50", []),
    (p.condecimal(max_digits=5, decimal_places=2), "123.45", None),
    (p.constr(pattern=r"^\\S+$"), "ab", "a\\u00a0b"),
    (tuple[int, str], [1, "a"], ["a", 1]),
    (set[int], [1, 2], [1, "x"]),
    (dict[Colour, uuid.UUID], {"red": str(uuid.UUID(int=1))}, {"blue": "x"}),
    (datetime.date | None, None, []),
    (typing.Annotated[Cat | Dog, p.Field(discriminator="kind")], {"kind": "dog"}, {"kind": "eel"}),
]
cases = []
for kind, good, bad in rows:
    adapter = p.TypeAdapter(kind)
    adapter.validate_python(good)
    cases.append([adapter.json_schema(), good, bad])
print(json.dumps(cases))
"""

ZOD = """
import { z } from "zod";
const tree = z.object({ get kids() { return z.array(tree); } });
const rows = [
  [z.email(), "a.b@example.test", "a..b@example.test"],
  [z.hostname(), "a.example.test", "-a.example.test"],
  [z.iso.duration(), "P1DT2H", "P"],
  [z.iso.datetime(), "2024-02-29T10:00:00Z", "2023-02-29T10:00:00Z"],
  [z.uuid(), "123e4567-e89b-42d3-a456-426614174000", "123"],
  [z.cidrv6(), "2001:db8::/32", "2001:db8::"],
  [z.emoji(), "👍🏽", "a"],
  [z.base64(), "YQ==", "Y"],
  [z.string().startsWith("a.").endsWith("]"), "a.b]", "ab]"],
  [z.tuple([z.int()], z.string()), [1, "a"], [1, 2]],
  [z.record(z.enum(["a"]), z.number().positive()), { a: 1 }, { a: 0 }],
  [tree, { kids: [{ kids: [] }] }, { kids: [{}] }],
];
const cases = rows.flatMap(([type, good, bad]) => {
  if (!type.safeParse(good).success || type.safeParse(bad).success) throw new Error(good);
  const targets = ["draft-2020-12", "draft-7"];
  return targets.map((target) => [z.toJSONSchema(type, { target }), good, bad]);
});
console.log(JSON.stringify(cases));
"""


def results(steps: list[Json], *flags: str) -> list[str]:
    """Play the calls, one a reply, and return what the model was told of each."""
    with scripted(*steps, "Done.") as place:
        (place.project / "crash.c").write_text(CRASH)
        done = place.run("run", *flags, "go")
        assert done.returncode == 0, done
        [journal] = place.home.rglob("sessions/*.jsonl")
        assert place.run("audit", "verify", journal.stem).returncode == 0
        records = [json.loads(line) for line in journal.read_text().splitlines()]
    return [record["outcome"]["text"] for record in records if record["type"] == "result"]


def test_gdb_finds_a_crash_with_and_without_the_sandbox() -> None:
    gdb = support.debian_program("gdb", "gdb")
    steps = [
        calling("shell", command="cc -g crash.c -o crash"),
        calling("shell", command=f"{gdb} -q ./crash", pty=True, timeout=50),
        calling("job", input="run\n", until=r"count\? $"),
        calling("job", input="41\n", until="(gdb) "),
        calling("job", input="print list\n"),
        calling("job", input="up\nprint count + 1\n", until=r"\$2 = .*\n"),
        calling("job", input="quit\n", until="y or n"),
        calling("job", input="y\n", timeout=50),
    ]
    for flags in ((), ("--sandbox",)):
        told = results(steps, *flags)
        assert "SIGSEGV" in told[3] and "crash.c:3" in told[3], told
        assert "(struct node *) 0x0" in told[4] and "$2 = 42" in told[5], told
        assert "ended with exit 0" in told[7] and "\x1b" not in "".join(told), told


def test_a_python_repl_keeps_its_state_through_an_interrupt() -> None:
    told = results(
        [
            calling("shell", command=f"{sys.executable} -q", pty=True, timeout=50),
            calling("job", input="def twice(n):\n    return 2 * n\n\ntwice(21)\n", until="^42$"),
            calling("job", input="print('spinning'); any(iter(lambda: 0, 1))\n", until="spinning"),
            calling("job", input="\x03", until=">>> "),
            calling("job", input="twice('é')\n"),
            calling("job", input="\x04", timeout=50),
        ]
    )
    assert "42" in told[1] and "KeyboardInterrupt" in told[3] and "'éé'" in told[4], told
    assert "ended with exit 0" in told[5], told


def check_schemas(cases: list[list[object]]) -> None:
    for schema, *answers in cases:
        for answer, code in zip(answers, (0, 3), strict=True):
            with scripted(*[json.dumps(answer)] * 3) as place:
                (place.project / "schema.json").write_text(json.dumps(schema))
                done = place.run("run", "--output-schema", "schema.json", "go")
            assert done.returncode == code, (schema, answer, done.stderr)


def test_pydantics_schemas_give_its_verdicts() -> None:
    python = support.pip_install("pydantic==2.14.4")
    check_schemas(json.loads(subprocess.check_output([python, "-c", PYDANTIC])))


def test_zods_schemas_give_its_verdicts() -> None:
    modules = support.npm_install("zod@4.6.7")
    command = [str(support.node()), "--input-type=module", "-e", ZOD]
    check_schemas(json.loads(subprocess.check_output(command, cwd=modules.parent)))


def test_the_shim_for_freecodes_clients_works_as_the_manual_has_it() -> None:
    with scripted() as place:
        shim = place.home / "server.js"
        shim.write_text(re.findall(SHIM, (support.ROOT / "docs/ipc.md").read_text())[0])
        done = subprocess.run(
            [support.node(), shim],
            input='{"id":1,"method":"session.list"}\n',
            cwd=place.project,
            env={**place.env, "PATH": str(support.TREADLE.parent)},
            capture_output=True,
            text=True,
            timeout=60,
        )
        support.expect(json.loads(done.stdout)["result"] == [] and not done.returncode, str(done))
