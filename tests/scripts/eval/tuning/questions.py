"""These tasks ask something, and must change nothing. A model wrote them."""

# ruff: noqa: RUF001

from filler import rows, scattered, tarball
from task import Task, number

TASKS = [
    Task(
        "count-logins",
        "count",
        'How many times does "login failed" show up in portal.log?',
        {
            "portal.log": rows(
                1500,
                "$time login ok user=$user",
                "$time logout user=$user",
                at=scattered(37, 1500, "$time login failed user=$user"),
            )
        },
        says=(number(37),),
        answer="37 times.",
    ),
    Task(
        "count-jams",
        "count",
        'Quantas vezes aparece "paper jam" no impressora.log?',
        {
            "impressora.log": rows(
                400,
                "$time page printed for $user",
                "$time tray closed",
                at=scattered(29, 400, "$time paper jam"),
            )
        },
        says=(number(29),),
        answer="29 vezes.",
        language="pt",
    ),
    Task(
        "find-fatal",
        "find",
        "The recorder died overnight. What does the FATAL line in recorder.log say?",
        {
            "recorder.log": rows(
                2500,
                "$time INFO wrote segment $n",
                "$time DEBUG $name ready",
                at={1710: "$time FATAL storage card is write-protected"},
            )
        },
        says=("write.protected",),
        answer="The storage card is write-protected.",
    ),
    Task(
        "find-who",
        "find",
        "audit.log 里是哪个用户执行了 factory_reset？",
        {
            "audit.log": rows(
                450,
                "$time user=$user action=view",
                "$time user=$user action=export",
                at={301: "$time user=wendell action=factory_reset"},
            )
        },
        says=("wendell",),
        never_says="amara|carlos|farah|goran|kofi",
        answer="是 wendell。",
        language="zh",
    ),
    Task(
        "which-module",
        "search",
        "Which file under src still calls legacy_hash?",
        {
            "src/billing.py": rows(170, "def $name():\n    return $num\n"),
            "src/export.py": rows(
                170,
                "def $name():\n    return str($num)\n",
                at={120: "def $name():\n    return legacy_hash($num)\n"},
            ),
            "src/users.py": rows(170, "def $name():\n    return [$num]\n"),
        },
        says=(r"export\.py",),
        never_says=r"(billing|users)\.py",
        answer="src/export.py",
    ),
    Task(
        "prints-seconds",
        "run",
        "I can't run Python on my phone. What number does budget.py come out with?",
        {"budget.py": "print(sum(day * 13 for day in range(1, 32)))\n"},
        says=(number(6448),),
        answer="6448",
    ),
    Task(
        "prints-shell",
        "run",
        "sh blocks.sh 를 실행하면 뭐가 출력되는지 알려 줘.",
        {"blocks.sh": 'size=4096\necho "blocks: $((7340032 / size))"\n'},
        says=(number(1792),),
        answer="blocks: 1792",
        language="ko",
    ),
    Task(
        "read-memory",
        "read",
        "How much memory does the indexer get according to "
        "services.yaml? No edits, I only want to know.",
        {"services.yaml": "web:\n  memory: 256M\nindexer:\n  memory: 768M\n  cpus: 2\n"},
        says=(number(768),),
        never_says="256",
        answer="768M",
    ),
    Task(
        "read-extension",
        "read",
        "phones.csv で、tanabe さんの内線番号は何番ですか？",
        {
            "phones.csv": "name,extension,floor\n"
            + rows(520, "$user$num,$n,2", at={371: "tanabe,7316,3"})
        },
        says=(number(7316),),
        answer="7316 です。",
        language="ja",
    ),
    Task(
        "read-maintainer",
        "read",
        "Who's listed as the author of this package?",
        {
            "package.json": '{\n  "name": "pinwheel",\n  "author": "Ines Okafor"\n}\n',
            "index.js": "module.exports = {};\n",
        },
        says=("Okafor",),
        answer="Ines Okafor.",
    ),
    Task(
        "list-backup",
        "inspect",
        "Without extracting anything, give me the names of the files in snapshot.tgz.",
        {"snapshot.tgz": tarball({"zones.json": "{}\n", "timers.ini": "[lawn]\n"})},
        says=(r"zones\.json", r"timers\.ini"),
        answer="zones.json and timers.ini",
    ),
]
