"""Make the long files and the archives that tasks start with, the same on every run."""

import gzip
import io
import random
import tarfile
from collections.abc import Mapping
from string import Template

AREAS = "audio batch cache disk event frame graph index job link media node page query route"
PARTS = "buffer client driver engine filter guard helper loader mapper parser reader store worker"
ROLES = "main spare inner outer early late"
USERS = "amara bo carlos dina emil farah goran hana ivo june kofi lena"


def rows(count: int, *templates: str, at: Mapping[int, str] | None = None) -> str:
    """Each row is one of the templates, or the one that `at` gives for its number.

    A template may use $n, $num, $time, $user, and $name or $NAME, which no other row has.
    """
    dice = random.Random(templates[0])
    names = [f"{r}_{a}_{p}" for r in ROLES.split() for a in AREAS.split() for p in PARTS.split()]
    dice.shuffle(names)
    text, second = "", 6 * 3600
    for n in range(count):
        second += dice.randrange(1, 40)
        name = names[n % len(names)] + str(n // len(names) or "")
        text += Template((at or {}).get(n, dice.choice(templates)) + "\n").safe_substitute(
            n=1000 + n,
            num=dice.randrange(100, 1000),
            time=f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}",
            user=dice.choice(USERS.split()),
            name=name,
            NAME=name.upper(),
        )
    return text


def scattered(times: int, count: int, template: str) -> dict[int, str]:
    """This is an `at` that puts the template on so many of `count` rows."""
    return dict.fromkeys(random.Random(template).sample(range(count), times), template)


def tarball(members: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(text.encode()), 1_700_000_000
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)
