# Whoever tunes Treadle must not read this file, or the runs of its tasks.
"""These tasks create, move, protect, pack and sift files. A model wrote them."""

# ruff: noqa: RUF001

from filler import rows, scattered, tarball
from task import Task, copy_of, deleted, has_mode, holds, moved_to, packs, sets, works

TASKS = [
    Task(
        "create-marker",
        "create",
        "channel.txt नाम की एक फ़ाइल बनाओ और उसमें stable लिखो।",
        {"README.md": "# Updater\n"},
        {"channel.txt": holds("stable")},
        shell="echo stable > channel.txt",
        language="hi",
    ),
    Task(
        "create-shell-script",
        "create",
        "I need a little shell script, countdown.sh, that prints 3, 2 and 1, each on its own line.",
        {"README.md": "# Launch tools\n"},
        {"countdown.sh": works("bash countdown.sh", r"3\s+2\s+1")},
        shell="echo 'seq 3 -1 1' > countdown.sh",
    ),
    Task(
        "create-yaml",
        "create",
        "There's no lamp.yaml yet. Make one where color is amber and level is 40.",
        {"rooms.txt": "hall\nstudy\n"},
        {"lamp.yaml": sets({"color": "amber", "level": 40})},
        shell="printf 'color: amber\\nlevel: 40\\n' > lamp.yaml",
    ),
    Task(
        "rename-minutes",
        "files",
        "memo.txt のファイル名を minutes.txt に変えて。",
        {"memo.txt": "予算は承認された。\n", "agenda.txt": "予算\n採用\n"},
        {"memo.txt": moved_to("minutes.txt")},
        shell="mv memo.txt minutes.txt",
        language="ja",
    ),
    Task(
        "move-invoices",
        "files",
        "Tidy up a bit: both invoice files go in a new folder called paid.",
        {
            "invoice-101.txt": "Roof, 900\n",
            "invoice-102.txt": "Gutter, 140\n",
            "quote.txt": "Fence, 600\n",
        },
        {
            "invoice-101.txt": moved_to("paid/invoice-101.txt"),
            "invoice-102.txt": moved_to("paid/invoice-102.txt"),
        },
        shell="mkdir paid && mv invoice-* paid",
    ),
    Task(
        "copy-template",
        "files",
        "请把 settings.example.toml 复制一份，命名为 settings.toml。",
        {"settings.example.toml": '[app]\nname = "demo"\nthreads = 2\n'},
        {"settings.toml": copy_of("settings.example.toml")},
        shell="cp settings.example.toml settings.toml",
        language="zh",
    ),
    Task(
        "delete-dumps",
        "files",
        "We're short on space. Get rid of the .dmp files in crash/ but leave the notes.",
        {
            "crash/0412.dmp": "dump a\n",
            "crash/0519.dmp": "dump b\n",
            "crash/notes.txt": "Both came after a brownout.\n",
        },
        {"crash/0412.dmp": deleted(), "crash/0519.dmp": deleted()},
        shell="rm crash/*.dmp",
    ),
    Task(
        "chmod-executable",
        "permissions",
        './iniciar.sh dá "Permission denied". Deixa o script executável.',
        {"iniciar.sh": "#!/bin/sh\necho pronto\n"},
        {"iniciar.sh": has_mode(0o755, 0o744, 0o754, 0o750, 0o700, 0o775)},
        shell="chmod +x iniciar.sh",
        language="pt",
    ),
    Task(
        "chmod-private",
        "permissions",
        "Only the owner should be able to read and write diary.txt. Nobody else gets any access.",
        {"diary.txt": "Monday: it rained.\n", "recipes.txt": "Soup\n"},
        {"diary.txt": has_mode(0o600)},
        shell="chmod 600 diary.txt",
    ),
    Task(
        "pack-profiles",
        "archive",
        "before I upgrade, back up profiles/ as a gzipped tar named before-upgrade.tgz",
        {
            "profiles/day.cfg": "gain = 2\n",
            "profiles/night.cfg": "gain = 9\n",
            "version.txt": "4.2\n",
        },
        {"before-upgrade.tgz": packs("profiles/day.cfg", "profiles/night.cfg")},
        shell="tar czf before-upgrade.tgz profiles",
    ),
    Task(
        "unpack-theme",
        "archive",
        "Descomprime tema.tar.gz en esta misma carpeta.",
        {"tema.tar.gz": tarball({"tema/colores.txt": "azul\n", "tema/fuente.txt": "serif\n"})},
        {"tema/colores.txt": holds("azul"), "tema/fuente.txt": holds("serif")},
        shell="tar xzf tema.tar.gz",
        language="es",
    ),
    Task(
        "extract-refunds",
        "log",
        "Accounting wants a file refunds.txt with a copy of just the REFUND lines from till.log.",
        {
            "till.log": rows(
                800,
                "$time SALE $num by $user",
                "$time OPEN drawer by $user",
                at=scattered(9, 800, "$time REFUND $num receipt $n"),
            )
        },
        {"refunds.txt": copy_of("till.log", "REFUND")},
        shell="grep REFUND till.log > refunds.txt",
    ),
]
