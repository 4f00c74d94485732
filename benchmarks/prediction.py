"""Time to learn weights, and how well they predict, beside Alchemy 2 if it is given.

    python benchmarks/prediction.py FOLDER... [--alchemy COMMAND]

A folder holds model.mln, train*.db, evidence.db and truth.db, whose predicates are predicted.
liftwise scores every learned model, so that only the learning differs.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from run import run_once, runs
from tasks import for_each_task

LIFTWISE = [sys.executable, "-m", "liftwise"]
# Alchemy's 100 steps may outlast the limit, so it is told to stop in time to write its weights.
_ALCHEMY_SHARE = 0.7


def learners(
    task: Path, query: str, alchemy: str | None, limit: float
) -> Iterator[tuple[str, list[str], str]]:
    """Each one's name and command, and the format of its output."""
    model, worlds = str(task / "model.mln"), sorted(map(str, task.glob("train*.db")))
    ours = [*LIFTWISE, "learn", model, "-q", query, "--seed", "1"]
    ours += [word for world in worlds for word in ("--train", world)]
    for objective in "conditional", "pseudo":
        yield f"liftwise, {objective}", [*ours, "--objective", objective], "mln"
    if alchemy:
        command = [*shlex.split(alchemy), "-d", "-i", model, "-t", ",".join(worlds), "-ne", query]
        command += ["-dMaxSec", f"{_ALCHEMY_SHARE * limit:g}"]
        yield "Alchemy", [*command, *["-multipleDatabases"] * (len(worlds) > 1)], "alchemy"


def quality(task: Path, query: str, learned: Path, language: str, limit: float) -> str:
    command = [*LIFTWISE, "score", str(learned), "--format", language, "-q", query, "--json"]
    command += ["-e", str(task / "evidence.db"), "--truth", str(task / "truth.db")]
    command += ["--seed", "1", "--time-limit", str(limit / 2)]
    for method in "auto", "bp":  # Chains refuse a model that has several phases.
        if output := run_once([*command, "--method", method], learned.parent, limit).output:
            reply = json.loads(output)
            figures = f"{reply['auc_pr']:.4f} | {reply['conditional_log_likelihood']:.4f}"
            return f"{figures} | {reply['method']}"
    return "| | no answer"


def compare(task: Path, alchemy: str | None, scratch: Path, limit: float) -> None:
    lines = (task / "truth.db").read_text().split()
    query = ",".join(sorted({line.lstrip("!").partition("(")[0] for line in lines if "(" in line}))
    learned = scratch / "learned.mln"
    for name, command, language in learners(task, query, alchemy, limit):
        run = runs([*command, "-o", str(learned)], scratch, limit)[0]
        figures = f"{'over' if run.seconds >= limit else 'failed after'} {run.seconds:.0f} | | | |"
        if run.output is not None:
            scores = quality(task, query, learned, language, limit)
            figures = f"{run.seconds:.2f} | {run.megabytes:.0f} | {scores}"
        print(f"| {task.name} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    columns = "| Task | Learner | Learning, s | MB | AUC-PR | Log-likelihood per atom | Scored by |"
    for_each_task(compare, __doc__, 60, columns, "|---|---|--:|--:|--:|--:|---|")
