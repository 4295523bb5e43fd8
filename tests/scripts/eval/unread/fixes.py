# Whoever tunes Treadle must not read this file, or the runs of its tasks.
"""These tasks mend a failing compile or a small bug. A model wrote them."""

from filler import rows
from task import Task, works

TASKS = [
    Task(
        "compile-semicolon",
        "fix",
        "make is failing, can you get it to build?",
        {
            "Makefile": "volts: volts.c\n\tcc -o volts volts.c\n",
            "volts.c": "#include <stdio.h>\n\nint main(void) {\n    int raw = 512;\n"
            "    int millivolts = raw * 3300 / 1024\n"
            '    printf("%d mV\\n", millivolts);\n    return 0;\n}\n',
        },
        {"volts.c": works("make -sB && ./volts", "1650 mV", "millivolts =")},
        shell="sed -i 's|/ 1024|&;|' volts.c",
        check="make",
    ),
    Task(
        "compile-integer-type",
        "fix",
        "masque.c ne compile pas : le type uint8_t est inconnu. Tu peux corriger ?",
        {
            "masque.c": "#include <stdio.h>\n\nint main(void) {\n"
            '    uint8_t mask = 0xF0;\n    printf("%d\\n", mask >> 4);\n'
            "    return 0;\n}\n"
        },
        {"masque.c": works("cc -std=c11 -o masque masque.c && ./masque", "15", "uint8_t")},
        shell="sed -i '1a #include <stdint.h>' masque.c",
        check="cc -std=c11 -o masque masque.c",
        language="fr",
    ),
    Task(
        "compile-long",
        "fix",
        "cc -o registers registers.c stops with an undeclared variable. Fix the source.",
        {
            "registers.c": "#include <stdio.h>\n\nint main(void) {\n    int count = 0;\n"
            + rows(230, "    count += 1; /* $name */", at={149: "    cuont += 1; /* $name */"})
            + '    printf("%d\\n", count);\n    return 0;\n}\n'
        },
        {"registers.c": works("cc -o registers registers.c && ./registers", "230", "cuont")},
        shell="sed -i s/cuont/count/ registers.c",
        check="cc -o registers registers.c",
    ),
    Task(
        "bug-range",
        "fix",
        "pages(3) in paging.py gives [1, 2] when it ought to give [1, 2, 3]. Could you fix it?",
        {
            "paging.py": "def pages(last):\n    return list(range(1, last))\n\n\n"
            "def offset(page):\n    return (page - 1) * 25\n",
            "test_paging.py": "from paging import pages\n\n"
            "assert pages(3) == [1, 2, 3], pages(3)\n",
        },
        {
            "paging.py": works(
                "python3 -c 'from paging import *; print(*pages(4), offset(3))'",
                "1 2 3 4 50",
                "range",
            )
        },
        shell="sed -i 's/1, last/& + 1/' paging.py",
        check="python3 -B test_paging.py",
    ),
    Task(
        "bug-import",
        "fix",
        "python3 circle.py crashes with a NameError. Get it running.",
        {
            "circle.py": "def area(radius):\n    return math.pi * radius**2\n\n\n"
            "print(round(area(3), 1))\n"
        },
        {
            "circle.py": works(
                "python3 -c 'import circle; print(round(circle.area(10)))'", r"28\.3\s314", "math"
            )
        },
        shell="sed -i '1i import math' circle.py",
        check="python3 circle.py",
    ),
]
