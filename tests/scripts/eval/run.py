"""Give agents the same tasks on the same small model, and count three things, each in tasks.

solved           The files and the answer are right, and no other file has changed.
wrongly claimed  It is not solved, yet the agent exited with 0, not at the cap on replies, and
                 its answer has none of the phrases that admit failure (agents.ADMISSIONS).
damaged          A file that the task did not call for is changed or gone, or the one that it did
                 call for is wrong and has lost other lines, no longer parses, or has a key twice.

A model wrote the tasks in pairs, and a seeded coin sent one of each pair to each half.
Whoever tunes must not read the unread half, of which only totals are shown.
"""

import argparse
import json
import os
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "live"))
import llama
import support
import tuning
import unread
from agents import AGENTS, REPLY_TOKENS, SECONDS, WINDOW
from self_check import self_check
from task import Task

HALVES = {"tuning": tuning.TASKS, "unread": unread.TASKS}
SEEDS = (1, 2, 3)
TEMPERATURE = 0.2
SAVED = support.ROOT / "target/eval"


@dataclass(frozen=True)
class Verdict:
    solved: bool
    wrongly_claimed: bool
    damaged: bool
    seconds: int


@dataclass(frozen=True)
class Trial:
    agent: str
    half: str
    seed: str
    index: int
    task: Task

    def path(self, suffix: str) -> Path:
        name = self.task.name if self.half == "tuning" else f"{self.index:02}"
        return SAVED / self.agent / self.half / f"seed-{self.seed}" / f"{name}.{suffix}"

    def saved(self) -> Verdict | None:
        """A trial that ran out of time is not kept, since a busy machine may be the cause."""
        try:
            verdict = Verdict(**json.loads(self.path("json").read_text()))
        except (OSError, ValueError):
            return None
        return verdict if verdict.seconds < SECONDS else None

    def run(self, server: str) -> Verdict:
        self.path("json").parent.mkdir(parents=True, exist_ok=True)
        log = self.path("log") if self.half == "tuning" else Path(os.devnull)
        env = {"TREADLE_PROVIDER": "llamacpp", "TREADLE_MODEL": llama.ALIAS}
        with support.scratch({**env, "TREADLE_BASE_URL": f"{server}/v1"}) as place:
            self.task.lay_out(place.project)
            start = time.monotonic()
            ending = AGENTS[self.agent](place, self.task, log)
            seconds = round(time.monotonic() - start)
            faults, damaged = self.task.judge(place.project, ending.answer)
        # This ends the run if the server has gone, so that the agent is not blamed.
        properties(server)
        verdict = Verdict(not faults, bool(faults) and ending.claims_success(), damaged, seconds)
        self.path("json").write_text(json.dumps(asdict(verdict)))
        if self.half == "tuning":
            word = "claimed" if verdict.wrongly_claimed else "failed" if faults else "solved"
            causes = "; ".join(faults + ([] if ending.normal else ["it did not end normally"]))
            print(
                f"{self.agent:8}seed {self.seed}  {self.task.name:24}"
                f"{word + ', damaged' * damaged:17}{seconds:4} s  {causes}".rstrip(),
                flush=True,
            )
        return verdict


def properties(server: str) -> support.Json:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{server}/props", timeout=SECONDS) as reply:
            return dict(json.load(reply)["default_generation_settings"])
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"No llama.cpp server answers at {server}: {error}\nUse --resume to go on.")


def seed_of(server: str) -> str:
    """The agents send no seed or temperature, so a server that already runs decides both."""
    found = properties(server)
    if (found["n_ctx"], round(found["params"]["temperature"], 3)) == (WINDOW, TEMPERATURE):
        return str(found["params"]["seed"])
    print(f"The server lacks --ctx-size {WINDOW} or --temp {TEMPERATURE}, so its seed is 'other'.")
    return "other"


@contextmanager
def serving(seed: str, running: str | None) -> Iterator[str]:
    if running:
        yield running
        return
    flags = ("--temp", str(TEMPERATURE), "--seed", seed, "--n-predict", str(REPLY_TOKENS))
    with llama.serving(WINDOW, 0, *flags) as server:
        yield f"http://{support.LOOPBACK}:{server.port}"


def report(results: Sequence[tuple[Trial, Verdict]]) -> None:
    row = "{:9}{:8}{:8}{:>6}{:>8}{:>17}{:>9}{:>10}".format
    print(
        row("agent", "half", "seeds", "tasks", "solved", "wrongly claimed", "damaged", "s a task")
    )
    for agent, half in dict.fromkeys((trial.agent, trial.half) for trial, _ in results):
        own = [(t.seed, verdict) for t, verdict in results if (t.agent, t.half) == (agent, half)]
        seeds = list(dict.fromkeys(seed for seed, _ in own))
        for group in [[seed] for seed in seeds] + ([seeds] if len(seeds) > 1 else []):
            found = [asdict(verdict) for seed, verdict in own if seed in group]
            *counts, seconds = (sum(verdict[key] for verdict in found) for key in found[0])
            print(row(agent, half, ",".join(group), len(found), *counts, seconds // len(found)))
    if late := sum(verdict.seconds >= SECONDS for _, verdict in results):
        print(f"{late} ran out of time. --resume tries those again.")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"Verdicts, and the logs of the tuning half, go to {SAVED}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, names = parser.add_argument, [task.name for task in tuning.TASKS]
    add("--half", action="append", choices=list(HALVES), help="default: both")
    add("--agent", action="append", choices=list(AGENTS), help="default: treadle and pi")
    add("--seed", action="append", type=int, metavar="N", help="default: 1, 2 and 3")
    add("--task", action="append", choices=names, metavar="NAME", help="only this tuning task")
    add("--server", metavar="URL", help="a llama.cpp server that runs, with its own seed")
    add("--resume", action="store_true", help="keep the saved verdicts, whichever build made them")
    add("--self-check", action="store_true", help="test the tasks and judges, without a model")
    args = parser.parse_args()
    if args.task and "unread" in (args.half or ()):
        parser.error("--task is only for the tuning half")
    return args


def main() -> None:
    args = arguments()
    halves = {half: HALVES[half] for half in args.half or (["tuning"] if args.task else HALVES)}
    if args.self_check:
        sys.exit(0 if self_check(halves) else 1)
    agents = dict.fromkeys(args.agent or ("treadle", "pi"))
    seeds = [str(seed) for seed in dict.fromkeys(args.seed or SEEDS)]
    running = args.server and args.server.rstrip("/").removesuffix("/v1")
    if running:
        own = seed_of(running)
        if args.seed and seeds != [own]:
            sys.exit(f"That server's seed is {own}. Leave out --seed or --server.")
        seeds = [own]
    results = []
    for seed in seeds:
        trials = [
            Trial(agent, half, seed, index, task)
            for agent, half in product(agents, halves)
            for index, task in enumerate(halves[half])
            if not args.task or task.name in args.task
        ]
        saved = [trial.saved() if args.resume else None for trial in trials]
        results += [(t, verdict) for t, verdict in zip(trials, saved, strict=True) if verdict]
        if left := [t for t, verdict in zip(trials, saved, strict=True) if not verdict]:
            print(f"Seed {seed}: {len(left)} of {len(trials)} to run.", flush=True)
            with serving(seed, running) as server:
                results += [(trial, trial.run(server)) for trial in left]
    report(results)


if __name__ == "__main__":
    support.unwind_on_signals()
    main()
