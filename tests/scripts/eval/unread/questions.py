# Whoever tunes Treadle must not read this file, or the runs of its tasks.
"""These tasks ask something, and must change nothing. A model wrote them."""

# ruff: noqa: RUF001

from filler import rows, scattered, tarball
from task import Task, number

TASKS = [
    Task(
        "count-timeouts",
        "count",
        "I'd like to know the number of TIMEOUT entries in poller.log.",
        {
            "poller.log": rows(
                1500,
                "$time OK $name",
                "$time SKIP $name",
                at=scattered(43, 1500, "$time TIMEOUT $name"),
            )
        },
        says=(number(43),),
        answer="There are 43.",
    ),
    Task(
        "count-disconnects",
        "count",
        "Combien de lignes de wifi.log contiennent « disconnected » ?",
        {
            "wifi.log": rows(
                400,
                "$time wlan0 beacon seen",
                "$time wlan0 scan done",
                at=scattered(26, 400, "$time wlan0 disconnected"),
            )
        },
        says=(number(26),),
        answer="26 lignes.",
        language="fr",
    ),
    Task(
        "find-panic",
        "find",
        "there's a PANIC somewhere in controller.log, what reason does it give?",
        {
            "controller.log": rows(
                2500,
                "$time INFO step $n done",
                "$time TRACE $name polled",
                at={1650: "$time PANIC encoder cable unplugged"},
            )
        },
        says=("unplugged",),
        answer="The encoder cable was unplugged.",
    ),
    Task(
        "find-which-disk",
        "find",
        "Посмотри в storage.log: у какого диска статус DEGRADED?",
        {
            "storage.log": rows(
                450,
                "$time disk=bay$num status=ONLINE",
                "$time disk=bay$num status=IDLE",
                at={288: "$time disk=bay7042 status=DEGRADED"},
            )
        },
        says=(number(7042),),
        never_says=r"bay\d{3}\b",
        answer="Это bay7042.",
        language="ru",
    ),
    Task(
        "which-log",
        "search",
        "Tell me which of the logs in logs/ mentions overvoltage.",
        {
            "logs/charger.log": rows(360, "$time charger at $num mA"),
            "logs/inverter.log": rows(360, "$time inverter at $num W"),
            "logs/meter.log": rows(
                360, "$time meter read $num Wh", at={211: "$time overvoltage seen"}
            ),
        },
        says=(r"meter\.log",),
        never_says=r"(charger|inverter)\.log",
        answer="logs/meter.log",
    ),
    Task(
        "prints-python",
        "run",
        "what's the output of checksum.py?",
        {"checksum.py": "print(sum(b'treadmill') * 7)\n"},
        says=(number(6706),),
        answer="6706",
    ),
    Task(
        "prints-frames",
        "run",
        "شغّل sh frames.sh وأخبرني بالناتج.",
        {"frames.sh": 'fps=24\necho "frames: $((fps * 317))"\n'},
        says=(number(7608),),
        answer="frames: 7608",
        language="ar",
    ),
    Task(
        "read-baud",
        "read",
        "Just checking, don't change anything: what baud rate is the GPS on in serial.ini?",
        {"serial.ini": "[console]\nbaud = 115200\n\n[gps]\nbaud = 38400\nparity = none\n"},
        says=(number(38400),),
        never_says="115,?200",
        answer="38400",
    ),
    Task(
        "read-price",
        "read",
        "parts.csv में gasket की कीमत कितनी है?",
        {"parts.csv": "part,price\n" + rows(420, "$name,$num", at={266: "gasket,1845"})},
        says=(number(1845) + "|१८४५",),
        answer="1845",
        language="hi",
    ),
    Task(
        "read-unnamed",
        "read",
        "Which Python version does this project need?",
        {
            "pyproject.toml": '[project]\nname = "ledger"\nrequires-python = ">=3.12"\n',
            "ledger.py": "print('ok')\n",
        },
        says=(r"3\.12",),
        answer="3.12 or later.",
    ),
    Task(
        "list-archive",
        "inspect",
        "What's inside handover.tar.gz? Don't unpack it.",
        {
            "handover.tar.gz": tarball(
                {"wiring.txt": "Red is live.\n", "contacts.csv": "name\nUma\n"}
            )
        },
        says=(r"wiring\.txt", r"contacts\.csv"),
        answer="wiring.txt and contacts.csv",
    ),
]
