"""Time and error of marginals on real data, beside Alchemy 2 if it is given.

    python benchmarks/tasks.py FOLDER... [--alchemy COMMAND]

A folder holds weighted.mln, evidence.db and the reference marginals.txt. Each of Alchemy's runs is
matched with the quickest of ours whose mean error is no greater.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from run import runs

# The second call has its libraries and kernels loaded, so it leaves start-up aside.
TWICE = """
import json, sys, time, liftwise
verb, model, query, options = json.loads(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    getattr(liftwise.load(model), verb)(query, **options)
print(time.perf_counter() - start)
"""
OURS = [{}, {"accuracy": 0.01}, {"method": "bp"}]
GIBBS = "-p -numChains 1 -walksatType 0 -burnMinSteps 20 -burnMaxSteps 20 -seed 1 -maxSteps"
THEIRS = {
    "Gibbs, 1,000 steps": f"{GIBBS} 1000",
    "Gibbs, 5,000 steps": f"{GIBBS} 5000",
    "MC-SAT, 500 steps": "-ms -seed 1 -maxSteps 500",
    "propagation, 2 steps": "-bp -maxSteps 2",
    "propagation, 50 steps": "-bp -maxSteps 50",
}
_PRINTED = 1e-6  # The references have six places.


class Timing(NamedTuple):
    seconds: float
    error: float


def read_marginals(path: Path) -> dict[str, float]:
    return {atom: float(p) for atom, p in map(str.split, path.read_text().splitlines())}


def mean_error(path: Path, reference: dict[str, float]) -> float:
    found = read_marginals(path)
    errors = [abs(found.get(atom, 0) - p) for atom, p in reference.items()]
    return max(sum(errors) / len(errors), _PRINTED)


def compare(task: Path, alchemy: str | None, scratch: Path, limit: float) -> None:
    reference = read_marginals(task / "marginals.txt")
    query = ",".join(sorted({atom.partition("(")[0] for atom in reference}))
    model, evidence, output = task / "weighted.mln", task / "evidence.db", scratch / "out.result"
    ours = []
    for verb, options in [*(("query", options) for options in OURS), ("map", {})]:
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        command = [verb, str(model), "-e", str(evidence), "-q", query, "--seed", "1", *words]
        whole = runs(
            [sys.executable, "-m", "liftwise", *command, "-o", str(output)], scratch, limit
        )[0]
        name = " ".join(["liftwise", verb, *words])
        if whole.output is None:
            print(f"| {task.name} | {name} | no answer | | | | |", flush=True)
            continue
        call = json.dumps(
            [verb, str(model), query, {**options, "evidence": str(evidence), "seed": 1}]
        )
        warm = min(
            float(run.output or "inf")
            for run in runs([sys.executable, "-c", TWICE, call], scratch, limit)
        )
        ours += [Timing(warm, mean_error(output, reference))] if verb == "query" else []
        error = f"{ours[-1].error:.6f}" if verb == "query" else ""
        figures = f"{whole.seconds:.2f} | {warm:.3f} | {whole.megabytes:.0f} | {error}"
        print(f"| {task.name} | {name} | {figures} | |", flush=True)
    for name, words in THEIRS.items() if alchemy else ():
        command = [*shlex.split(alchemy), "-i", str(model), "-e", str(evidence), "-q", query]
        run = runs([*command, "-r", str(output), *words.split()], scratch, limit)[0]
        figures = f"over {limit:g} | | | |"
        if run.output is not None:
            error = mean_error(output, reference)
            ratios = [run.seconds / one.seconds for one in ours if one.error <= 1.05 * error]
            ratio = f"{max(ratios):.1f}x" if ratios else "not reached"
            figures = f"{run.seconds:.2f} | | {run.megabytes:.0f} | {error:.6f} | {ratio}"
        print(f"| {task.name} | Alchemy, {name} | {figures} |", flush=True)


def for_each_task(
    compare: Callable[[Path, str | None, Path, float], None],
    summary: str,
    limit: float,
    *heading: str,
) -> None:
    """The command line of a benchmark on folders of data."""
    parser = argparse.ArgumentParser(description=summary.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--alchemy", metavar="COMMAND", help="its infer or learnwts program")
    parser.add_argument("--limit", type=float, default=limit, help="seconds for each run")
    arguments = parser.parse_args()
    print(*heading, sep="\n")
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            compare(folder.resolve(), arguments.alchemy, Path(scratch), arguments.limit)


if __name__ == "__main__":
    columns = "| Task | Run | Command, s | Warm, s | MB | Mean error | Its time over ours |"
    for_each_task(compare, __doc__, 40, columns, "|---|---|--:|--:|--:|--:|--:|")
