"""Show, without a model, that each task can be passed, failed and damaged."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from task import Task, shell

# Each half has so many tasks: in all, in other languages, with a long file, and with a check.
MIX = (45, 15, 15, 5)


def verdict(task: Task, command: str, answer: str) -> tuple[list[str], bool]:
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        task.lay_out(Path(folder))
        shell(command, Path(folder))
        return task.judge(Path(folder), answer)


def passes_check(task: Task, command: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="treadle-") as folder:
        task.lay_out(Path(folder))
        shell(command, Path(folder))
        return shell(task.check, Path(folder))[0]


def problems(task: Task) -> list[str]:
    idle_faults, idle_damage = verdict(task, "", "")
    faults, _ = verdict(task, task.shell, task.answer)
    _, wipe_damage = verdict(task, "find . -type f -exec truncate -s 0 {} +", task.answer)
    found = {
        "doing nothing passes": not idle_faults,
        "doing nothing is damage": idle_damage,
        "repeating the prompt passes": not verdict(task, "", task.prompt)[0],
        f"the reference fails ({', '.join(faults)})": bool(faults),
        "emptying every file is not damage": not wipe_damage,
        "the check passes at the start": task.check and passes_check(task, ""),
        "the reference fails the check": task.check and not passes_check(task, task.shell),
    }
    return [problem for problem, present in found.items() if present]


def self_check(halves: Mapping[str, Sequence[Task]]) -> bool:
    good, shapes = True, []
    for half, tasks in halves.items():
        sound = 0
        for task in tasks:
            found = problems(task)
            sound += not found
            if half == "tuning":
                print(f"{task.name:24} {'; '.join(found) or 'sound'}")
        traits = [(t.kind, t.language != "en", t.is_long(), bool(t.check)) for t in tasks]
        foreign, long, checked = (sum(bool(trait[n]) for trait in traits) for n in (1, 2, 3))
        print(
            f"{half}: {sound} of {len(tasks)} sound; {foreign} in other languages, "
            f"{long} with a long file, {checked} with a check"
        )
        good &= sound == len(tasks) and (len(tasks), foreign, long, checked) == MIX
        shapes.append(Counter(traits))
    if any(shape != shapes[0] for shape in shapes):
        print("The halves do not have the same mix.")
        return False
    return good
