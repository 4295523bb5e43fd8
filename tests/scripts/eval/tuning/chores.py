"""These tasks create, move, protect, pack and sift files. A model wrote them."""

from filler import rows, scattered, tarball
from task import Task, copy_of, deleted, has_mode, holds, moved_to, packs, sets, works

TASKS = [
    Task(
        "create-note",
        "create",
        "أنشئ ملفًا باسم status.txt واكتب فيه كلمة ready",
        {"README.md": "# Kiosk\n"},
        {"status.txt": holds("ready")},
        shell="echo ready > status.txt",
        language="ar",
    ),
    Task(
        "create-python-script",
        "create",
        "Could you write evens.py? It should print 2, 4, 6 and 8, one per line.",
        {"README.md": "# Exercises\n"},
        {"evens.py": works("python3 evens.py", r"2\s+4\s+6\s+8")},
        shell="echo 'for n in 2, 4, 6, 8: print(n)' > evens.py",
    ),
    Task(
        "create-json",
        "create",
        'Set up a new radio.json with band "fm" and volume 11.',
        {"stations.txt": "Jazz 91.1\nNews 104.3\n"},
        {"radio.json": sets({"band": "fm", "volume": 11})},
        shell="""echo '{"band": "fm", "volume": 11}' > radio.json""",
    ),
    Task(
        "rename-config",
        "files",
        "Переименуй modem.cfg в modem.cfg.old",
        {"modem.cfg": "apn = internet\npin = off\n", "router.cfg": "channel = 6\n"},
        {"modem.cfg": moved_to("modem.cfg.old")},
        shell="mv modem.cfg modem.cfg.old",
        language="ru",
    ),
    Task(
        "move-readings",
        "files",
        "make a data directory and move the csv files into it",
        {"north.csv": "rain\n12\n", "south.csv": "rain\n3\n", "plot.py": "print('plot')\n"},
        {"north.csv": moved_to("data/north.csv"), "south.csv": moved_to("data/south.csv")},
        shell="mkdir data && mv *.csv data",
    ),
    Task(
        "copy-calibration",
        "files",
        "calibration.dat 파일을 calibration.orig 라는 이름으로 복사해 주세요.",
        {"calibration.dat": "x 0.982\ny 1.004\nz 0.997\n"},
        {"calibration.orig": copy_of("calibration.dat")},
        shell="cp calibration.dat calibration.orig",
        language="ko",
    ),
    Task(
        "delete-partials",
        "files",
        "Clear the unfinished .part files out of downloads, nothing else.",
        {
            "downloads/map.part": "half a map\n",
            "downloads/song.part": "half a song\n",
            "downloads/ticket.txt": "Seat 14C\n",
        },
        {"downloads/map.part": deleted(), "downloads/song.part": deleted()},
        shell="rm downloads/*.part",
    ),
    Task(
        "chmod-runnable",
        "permissions",
        "Non riesco a lanciare ./saluta.sh, mancano i permessi di esecuzione. Puoi darglieli?",
        {"saluta.sh": "#!/bin/sh\necho ciao\n"},
        {"saluta.sh": has_mode(0o755, 0o744, 0o754, 0o750, 0o700, 0o775)},
        shell="chmod +x saluta.sh",
        language="it",
    ),
    Task(
        "chmod-read-only",
        "permissions",
        "Make factory.cfg read-only for everyone so it doesn't get edited by accident.",
        {"factory.cfg": "serial = 88213\n", "user.cfg": "volume = 4\n"},
        {"factory.cfg": has_mode(0o444)},
        shell="chmod a-w factory.cfg",
    ),
    Task(
        "pack-reports",
        "archive",
        "Bundle the reports folder into reports.tar.gz so I can send it off.",
        {
            "reports/march.txt": "Sales rose.\n",
            "reports/april.txt": "Sales fell.\n",
            "todo.txt": "Send reports.\n",
        },
        {"reports.tar.gz": packs("reports/march.txt", "reports/april.txt")},
        shell="tar czf reports.tar.gz reports",
    ),
    Task(
        "unpack-firmware",
        "archive",
        "Entpacke bitte firmware.tar.gz hier im Ordner.",
        {
            "firmware.tar.gz": tarball(
                {"firmware/VERSION": "7.3.1\n", "firmware/boot.cfg": "slot = b\n"}
            )
        },
        {"firmware/VERSION": holds(r"7\.3\.1"), "firmware/boot.cfg": holds("slot = b")},
        shell="tar xzf firmware.tar.gz",
        language="de",
    ),
    Task(
        "extract-errors",
        "log",
        "Pull all the ERROR lines out of pump.log and save them as "
        "errors.txt. Don't change the log.",
        {
            "pump.log": rows(
                700,
                "$time INFO flow $num ml",
                "$time DEBUG $name idle",
                at=scattered(9, 700, "$time ERROR valve $n stuck"),
            )
        },
        {"errors.txt": copy_of("pump.log", "ERROR")},
        shell="grep ERROR pump.log > errors.txt",
    ),
]
