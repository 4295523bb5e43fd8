# Whoever tunes Treadle must not read this file, or the runs of its tasks.
"""These tasks change, add or remove something in a file. A model wrote them."""

# ruff: noqa: RUF001

from filler import rows, scattered
from task import Task, adds, drops, sets, swaps, works

TASKS = [
    Task(
        "ini-value",
        "edit",
        "The screen dims way too fast. Set idle_timeout to 300 in display.ini",
        {
            "display.ini": "; Panel settings\n[panel]\nbrightness = 70\nidle_timeout = 30\n"
            "\n[touch]\nenabled = yes\nrepeat_delay = 30\n"
        },
        {"display.ini": sets({"panel.idle_timeout": "300"})},
        shell="sed -i '/idle_timeout/s/30/300/' display.ini",
    ),
    Task(
        "camera-section",
        "edit",
        "In devices.ini, the [camera] section should have rate = 25.",
        {
            "devices.ini": rows(
                150,
                "[$name]\nenabled = yes\nrate = $num\n",
                at={83: "[camera]\nenabled = yes\nrate = 60\n"},
            )
        },
        {"devices.ini": sets({"camera.rate": "25"})},
        shell="sed -i 's/^rate = 60$/rate = 25/' devices.ini",
    ),
    Task(
        "json-currency",
        "edit",
        'Stell in shop.json die Währung auf "CHF" um.',
        {"shop.json": '{\n  "name": "Hofladen",\n  "currency": "EUR",\n  "itemsPerPage": 20\n}\n'},
        {"shop.json": sets({"currency": "CHF"})},
        shell="sed -i s/EUR/CHF/ shop.json",
        language="de",
    ),
    Task(
        "json-quota",
        "edit",
        "The photo_uploads quota in quotas.json needs to go up to 5000.",
        {
            "quotas.json": "{\n"
            + rows(270, '  "$name": $num,', at={158: '  "photo_uploads": 1200,'})
            + '  "other": 10\n}\n'
        },
        {"quotas.json": sets({"photo_uploads": 5000})},
        shell="sed -i '/photo_uploads/s/1200/5000/' quotas.json",
    ),
    Task(
        "json-compiler-option",
        "edit",
        'I need outDir set to "dist" under compilerOptions in tsconfig.json, it isn\'t there yet.',
        {
            "tsconfig.json": '{\n  "compilerOptions": {\n    "target": "es2022",\n'
            '    "strict": true\n  },\n  "include": ["src"]\n}\n'
        },
        {"tsconfig.json": sets({"compilerOptions.outDir": ("dist", "./dist")})},
        shell="""sed -i '/compilerOptions/a "outDir": "dist",' tsconfig.json""",
    ),
    Task(
        "yaml-replicas",
        "edit",
        "deploy.yaml の replicas を 4 に変更してください。",
        {
            "deploy.yaml": "name: storefront\nspec:\n  replicas: 2\n"
            "  image: storefront:2.1\n  restart: always\n"
        },
        {"deploy.yaml": sets({"spec.replicas": 4})},
        shell="sed -i 's/replicas: 2/replicas: 4/' deploy.yaml",
        language="ja",
    ),
    Task(
        "yaml-threshold",
        "edit",
        "We get paged too often. In alerts.yml put the threshold of boiler_heat at 95.",
        {
            "alerts.yml": rows(
                150,
                "$name:\n  threshold: $num\n  notify: $user",
                at={96: "boiler_heat:\n  threshold: 80\n  notify: $user"},
            )
        },
        {"alerts.yml": sets({"boiler_heat.threshold": 95})},
        shell="sed -i 's/threshold: 80$/threshold: 95/' alerts.yml",
    ),
    Task(
        "yaml-reviewer-add",
        "edit",
        "Priya joined the team, so put priya on the reviewers list in owners.yaml",
        {"owners.yaml": "team: payments\nreviewers:\n  - marek\n  - olu\napprovals: 2\n"},
        {"owners.yaml": sets({"reviewers[priya]": True})},
        shell="sed -i 's/  - olu/&\\n  - priya/' owners.yaml",
    ),
    Task(
        "toml-title",
        "edit",
        "Muda o título do site no site.toml para Cozinha da Ana.",
        {"site.toml": '[site]\ntitle = "Meu blog"\nlanguage = "pt"\n\n[feed]\nitems = 20\n'},
        {"site.toml": sets({"site.title": "Cozinha da Ana"})},
        shell="sed -i 's/Meu blog/Cozinha da Ana/' site.toml",
        language="pt",
    ),
    Task(
        "env-add",
        "edit",
        "worker.env is missing TZ=Europe/Oslo. Could you put it in?",
        {"worker.env": "# Read at boot.\nQUEUE=thumbnails\nCONCURRENCY=4\n"},
        {"worker.env": sets({"TZ": "Europe/Oslo"})},
        shell="echo TZ=Europe/Oslo >> worker.env",
    ),
    Task(
        "conf-fan",
        "edit",
        "В файле board.conf поставь fan_min_rpm равным 1500.",
        {
            "board.conf": rows(
                420,
                "# This is kept by $user.\n$name = $num",
                "$name = off",
                at={290: "fan_min_rpm = 900"},
            )
        },
        {"board.conf": sets({"fan_min_rpm": "1500"})},
        shell="sed -i '/^fan_min_rpm/s/900/1500/' board.conf",
        language="ru",
    ),
    Task(
        "make-optimise",
        "edit",
        "Switch the Makefile from -O0 to -O2.",
        {
            "Makefile": "CC = cc\nCFLAGS = -Wall -O0\n\nblink: blink.c\n"
            "\t$(CC) $(CFLAGS) -o blink blink.c\n",
            "blink.c": "int main(void) { return 0; }\n",
        },
        {"Makefile": swaps("-O0", "-O2")},
        shell="sed -i s/-O0/-O2/ Makefile",
    ),
    Task(
        "markdown-packing",
        "edit",
        'I forgot "Rain jacket" in packing.md, it belongs in the Clothes list.',
        {"packing.md": "# Trip\n\n## Clothes\n\n- Wool socks\n\n## Gear\n\n- Head torch\n"},
        {"packing.md": adds(r"[-*] Rain jacket\.?", "## Clothes", "## Gear")},
        shell="sed -i '/Wool socks/a - Rain jacket' packing.md",
    ),
    Task(
        "markdown-old-name",
        "edit",
        "The product is called Lumen now, but handbook.md still says "
        "Glowbox in a few places. Fix that.",
        {
            "handbook.md": "# Handbook\n\n"
            + rows(
                150,
                "## $name\n\nAsk $user before you restart it. It holds up to $num items.\n",
                at=scattered(3, 140, "Glowbox starts $name by itself.\n"),
            )
        },
        {"handbook.md": swaps("Glowbox", "Lumen")},
        shell="sed -i s/Glowbox/Lumen/g handbook.md",
    ),
    Task(
        "header-pin",
        "edit",
        "On the new board the status LED is on pin 21. Change STATUS_LED_PIN in board.h to match.",
        {
            "board.h": "#pragma once\n\n"
            + rows(520, "#define ${NAME}_ID $n", at={351: "#define STATUS_LED_PIN 13"})
        },
        {"board.h": swaps("STATUS_LED_PIN 13", "STATUS_LED_PIN 21")},
        shell="sed -i '/STATUS_LED_PIN/s/13/21/' board.h",
    ),
    Task(
        "shell-constant",
        "edit",
        "rotate.sh keeps 5 snapshots at the moment and I'd like it to keep 12.",
        {
            "rotate.sh": "#!/bin/sh\nKEEP=5\nLIMIT_MB=500\n\n"
            'echo "keeping $KEEP snapshots of $LIMIT_MB MB"\n'
        },
        {"rotate.sh": works("sh rotate.sh", "keeping 12 snapshots of 500 MB", "KEEP")},
        shell="sed -i 's/KEEP=5/KEEP=12/' rotate.sh",
    ),
    Task(
        "remove-article",
        "edit",
        "Ya no vendemos el paraguas. Borra su línea de inventario.csv.",
        {
            "inventario.csv": "articulo,codigo,unidades\n"
            + rows(360, "$name,$n,$num", at={207: "paraguas,$n,$num"})
        },
        {"inventario.csv": drops("paraguas")},
        shell="sed -i /paraguas/d inventario.csv",
        language="es",
    ),
]
