"""These tasks change, add or remove something in a file. A model wrote them."""

from filler import rows, scattered
from task import Task, adds, drops, sets, swaps, works

TASKS = [
    Task(
        "printer-copies",
        "edit",
        "printer.ini has copies at 2 and we keep wasting paper, make it 1 please.",
        {
            "printer.ini": "; Front desk\n[job]\ncopies = 2\nduplex = on\n\n[paper]\n"
            "size = A4\ntray = 2\n"
        },
        {"printer.ini": sets({"job.copies": "1"})},
        shell="sed -i '/copies/s/2/1/' printer.ini",
    ),
    Task(
        "mailer-section",
        "edit",
        "Can you raise workers to 8 for the mailer? It's under [mailer] in queues.ini.",
        {
            "queues.ini": rows(
                150,
                "[$name]\nworkers = $num\ndurable = no\n",
                at={77: "[mailer]\nworkers = 3\ndurable = no\n"},
            )
        },
        {"queues.ini": sets({"mailer.workers": "8"})},
        shell="sed -i 's/^workers = 3$/workers = 8/' queues.ini",
    ),
    Task(
        "json-theme",
        "edit",
        'Cambia el tema a "dark" en preferencias.json, por favor.',
        {"preferencias.json": '{\n  "language": "es",\n  "theme": "light",\n  "fontSize": 14\n}\n'},
        {"preferencias.json": sets({"theme": "dark"})},
        shell="sed -i s/light/dark/ preferencias.json",
        language="es",
    ),
    Task(
        "json-flag",
        "edit",
        "turn on new_checkout in flags.json",
        {
            "flags.json": "{\n"
            + rows(
                260, '  "$name": false,', '  "$name": true,', at={171: '  "new_checkout": false,'}
            )
            + '  "zoom": true\n}\n'
        },
        {"flags.json": sets({"new_checkout": True})},
        shell="sed -i '/new_checkout/s/false/true/' flags.json",
    ),
    Task(
        "json-script",
        "edit",
        'Add a "lint" script to package.json that runs eslint src',
        {
            "package.json": '{\n  "name": "tide-table",\n  "version": "0.4.0",\n'
            '  "scripts": {\n    "start": "node src/main.js"\n  }\n}\n'
        },
        {"package.json": sets({"scripts.lint": ("eslint src", "eslint src/")})},
        shell="""sed -i '/"scripts"/a "lint": "eslint src",' package.json""",
    ),
    Task(
        "yaml-epochs",
        "edit",
        "train.yaml 파일에서 epochs 값을 50으로 바꿔 줘.",
        {
            "train.yaml": "model: resnet18\ntraining:\n  epochs: 10\n  batch_size: 128\n"
            "  optimizer: adam\n"
        },
        {"train.yaml": sets({"training.epochs": 50})},
        shell="sed -i 's/epochs: 10/epochs: 50/' train.yaml",
        language="ko",
    ),
    Task(
        "yaml-retention",
        "edit",
        "schedule.yml: payroll_export should have keep_days 90 instead of 14",
        {
            "schedule.yml": rows(
                150,
                "$name:\n  owner: $user\n  keep_days: $num",
                at={102: "payroll_export:\n  owner: $user\n  keep_days: 14"},
            )
        },
        {"schedule.yml": sets({"payroll_export.keep_days": 90})},
        shell="sed -i 's/keep_days: 14$/keep_days: 90/' schedule.yml",
    ),
    Task(
        "yaml-list-add",
        "edit",
        "Please add rsync to the packages in provision.yml.",
        {"provision.yml": "hostname: kiosk\npackages:\n  - htop\n  - tmux\ntimezone: UTC\n"},
        {"provision.yml": sets({"packages[rsync]": True})},
        shell="sed -i 's/  - tmux/&\\n  - rsync/' provision.yml",
    ),
    Task(
        "toml-edition",
        "edit",
        "Dans Cargo.toml, passe l'édition à 2021.",
        {
            "Cargo.toml": '[package]\nname = "boussole"\nversion = "0.3.1"\n'
            'edition = "2018"\n\n[dependencies]\nlog = "0.4"\n'
        },
        {"Cargo.toml": sets({"package.edition": "2021"})},
        shell="sed -i s/2018/2021/ Cargo.toml",
        language="fr",
    ),
    Task(
        "env-add-mode",
        "edit",
        "add a variable SAMPLE_HZ with the value 50 to sensor.env",
        {"sensor.env": "# Greenhouse unit.\nBUS=i2c\nUNITS=metric\n"},
        {"sensor.env": sets({"SAMPLE_HZ": "50"})},
        shell="echo SAMPLE_HZ=50 >> sensor.env",
    ),
    Task(
        "conf-sessions",
        "edit",
        "把 gateway.conf 里的 max_sessions 改成 2048。",
        {
            "gateway.conf": rows(
                420,
                "# Ask $user before a change.\n$name = $num",
                "$name = auto",
                at={275: "max_sessions = 512"},
            )
        },
        {"gateway.conf": sets({"max_sessions": "2048"})},
        shell="sed -i '/^max_sessions/s/512/2048/' gateway.conf",
        language="zh",
    ),
    Task(
        "make-output",
        "edit",
        "The manual should be built into public, not out. Update OUTDIR in the Makefile.",
        {
            "Makefile": "SOURCE = manual.txt\nOUTDIR = out\n\nmanual:\n"
            "\tmkdir -p $(OUTDIR)\n\tcp $(SOURCE) $(OUTDIR)\n",
            "manual.txt": "Press the green button.\n",
        },
        {"Makefile": swaps("OUTDIR = out", "OUTDIR = public", "OUTDIR = ./public")},
        shell="sed -i 's/= out/= public/' Makefile",
    ),
    Task(
        "markdown-bullet",
        "edit",
        'In CHANGELOG.md add a bullet "Faster startup" under Unreleased.',
        {
            "CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n- Dark icons\n\n## 1.0.0\n\n"
            "- First release\n"
        },
        {"CHANGELOG.md": adds(r"[-*] Faster startup\.?", "## Unreleased", "## 1.0.0")},
        shell="sed -i '/Dark icons/a - Faster startup' CHANGELOG.md",
    ),
    Task(
        "markdown-misspelt",
        "edit",
        'Someone kept writing "calender" in runbook.md. Correct it to "calendar" everywhere.',
        {
            "runbook.md": "# Runbook\n\n"
            + rows(
                150,
                "## $name\n\nIf it stalls for $num seconds, drain it and then call $user.\n",
                at=scattered(3, 140, "Put the check of $name in the calender.\n"),
            )
        },
        {"runbook.md": swaps("calender", "calendar")},
        shell="sed -i s/calender/calendar/g runbook.md",
    ),
    Task(
        "header-buffer",
        "edit",
        "Bump UART_RX_SIZE to 256 in config.h, 64 keeps overflowing.",
        {
            "config.h": "#pragma once\n\n"
            + rows(520, "#define $NAME $num", at={333: "#define UART_RX_SIZE 64"})
        },
        {"config.h": swaps("UART_RX_SIZE 64", "UART_RX_SIZE 256")},
        shell="sed -i '/UART_RX_SIZE/s/64/256/' config.h",
    ),
    Task(
        "python-constant",
        "edit",
        "Make poll.py try 7 times rather than 3.",
        {
            "poll.py": "ATTEMPTS = 3\nPAUSE = 30\n\n\ndef plan():\n"
            "    return [PAUSE * n for n in range(ATTEMPTS)]\n"
        },
        {
            "poll.py": works(
                "python3 -c 'import poll; print(len(poll.plan()), poll.PAUSE)'", "7 30", "ATTEMPTS"
            )
        },
        shell="sed -i '1s/3/7/' poll.py",
    ),
    Task(
        "remove-badge",
        "edit",
        "Togli la riga di rossana da badge.csv, non lavora più qui.",
        {
            "badge.csv": "utente,tessera,reparto\n"
            + rows(
                440,
                "$user$num,$n,magazzino",
                "$user$num,$n,vendite",
                at={244: "rossana,$n,vendite"},
            )
        },
        {"badge.csv": drops("rossana")},
        shell="sed -i /rossana/d badge.csv",
        language="it",
    ),
]
