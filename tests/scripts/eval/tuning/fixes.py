"""These tasks mend a failing compile or a small bug. A model wrote them."""

from filler import rows
from task import Task, works

TASKS = [
    Task(
        "compile-bracket",
        "fix",
        "I get a compiler error when I run make here. Please sort it out.",
        {
            "Makefile": "uptime: uptime.c\n\tcc -o uptime uptime.c\n",
            "uptime.c": "#include <stdio.h>\n\nint main(void) {\n"
            "    int seconds = 9000;\n    int minutes = seconds / 60;\n"
            '    printf("%d min\\n", minutes;\n    return 0;\n}\n',
        },
        {"uptime.c": works("make -sB && ./uptime", "150 min", "printf")},
        shell="sed -i 's|minutes;|minutes);|' uptime.c",
        check="make",
    ),
    Task(
        "compile-include",
        "fix",
        "door.c lässt sich nicht kompilieren, bool ist angeblich unbekannt. Bitte reparieren.",
        {
            "door.c": "#include <stdio.h>\n\nint main(void) {\n"
            '    bool locked = true;\n    puts(locked ? "locked" : "open");\n'
            "    return 0;\n}\n"
        },
        {"door.c": works("cc -std=c11 -o door door.c && ./door", "locked", "bool")},
        shell="sed -i '1a #include <stdbool.h>' door.c",
        check="cc -std=c11 -o door door.c",
        language="de",
    ),
    Task(
        "compile-long-call",
        "fix",
        "There's a misspelt name somewhere in menu.c and now it won't "
        "build. Find it and correct it.",
        {
            "menu.c": "#include <stdio.h>\n\nstatic int items;\n"
            "static void add_item(const char *name) { items += !!name; }\n\n"
            "int main(void) {\n"
            + rows(230, '    add_item("$name");', at={141: '    add_itme("$name");'})
            + '    printf("%d\\n", items);\n    return 0;\n}\n'
        },
        {"menu.c": works("cc -o menu menu.c && ./menu", "230", "add_itme")},
        shell="sed -i s/add_itme/add_item/ menu.c",
        check="cc -o menu menu.c",
    ),
    Task(
        "bug-boundary",
        "fix",
        "An order of exactly 50 should ship for free, but shipping.py still charges for it.",
        {
            "shipping.py": "def fee(total):\n    if total > 50:\n        return 0\n"
            "    return 6\n\n\ndef label(order):\n    return f'#{order}'\n",
            "test_shipping.py": "from shipping import fee\n\n"
            "assert fee(50) == 0, '50 should be free'\nassert fee(20) == 6\n",
        },
        {
            "shipping.py": works(
                "python3 -c 'from shipping import *; print(fee(49), fee(50), fee(51), label(7))'",
                "6 0 0 #7",
                "total > 50",
            )
        },
        shell="sed -i 's/> 50/>= 50/' shipping.py",
        check="python3 -B test_shipping.py",
    ),
    Task(
        "bug-concatenate",
        "fix",
        "battery.py dies with a TypeError instead of printing the charge, please fix",
        {
            "battery.py": "def status(percent):\n    return 'Charge: ' + percent\n\n\n"
            "print(status(82))\n"
        },
        {
            "battery.py": works(
                "python3 -c 'import battery; print(battery.status(5))'",
                r"Charge: 82%?\sCharge: 5%?",
                "Charge|82",
            )
        },
        shell="sed -i 's/+ percent/+ str(percent)/' battery.py",
        check="python3 battery.py",
    ),
]
