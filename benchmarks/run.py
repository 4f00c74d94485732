"""Time every feature through the command line and the API, beside any peer that is given.

    python benchmarks/run.py [WORD...] [--wfomc COMMAND] [--forclift COMMAND]

Prints a Markdown table. Each figure comes from a fresh process: the best of three for liftwise,
and of up to three for a peer, which is not repeated once it takes over five seconds.
"""

import argparse
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from cases import CASES, Case

# Runs in its own process, so that the peak memory is this case's alone.
SOLVE = """
import json, sys, time, liftwise
path, verb, queries, options = json.loads(sys.argv[1])
start = time.perf_counter()
getattr(liftwise.load(path), verb)(*queries, **options)
print(time.perf_counter() - start)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str | None
    """None if the program failed or ran out of time."""


def run_once(command: list[str], folder: Path, limit: float) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True
        )
        alarm = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        alarm.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        alarm.cancel()
        process.returncode = status
        output.seek(0)
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Run(seconds, megabytes, None if status else output.read(10**4))


def runs(command: list[str], folder: Path, limit: float) -> list[Run]:
    done = [run_once(command, folder, limit)]
    while len(done) < 3 and done[0].seconds < 5:
        done.append(run_once(command, folder, limit))
    return sorted(done, key=lambda run: run.seconds)


def time_liftwise(case: Case, size: int, folder: Path, limit: float) -> tuple[Run, float | None]:
    """The whole process on the command line, and the seconds inside the API."""
    (folder / "model.mln").write_text(case.model.replace("$n", str(size)))
    words = [case.verb, "model.mln", "--json", "--time-limit", str(limit)]
    words += [word for query in case.queries for word in ("-q", query)]
    options: dict[str, object] = {"time_limit": limit}
    if case.exact:
        words.append("--exact")
        options["exact"] = True
    if case.evidence:
        # Streamed, because a child's peak memory starts from this process's own.
        with (folder / "facts.db").open("w") as file:
            file.writelines(f"{fact}\n" for fact in case.evidence(size))
        is_world = case.verb == "learn"
        words += ["--train" if is_world else "-e", "facts.db"]
        options["worlds" if is_world else "evidence"] = "facts.db"
    if case.tables:
        (folder / "tables").mkdir()
        for name, lines in case.tables(size).items():
            with (folder / "tables" / f"{name}.csv").open("w") as file:
                file.writelines(f"{line}\n" for line in lines)
        words += ["-e", "tables"]
        options["evidence"] = "tables"
    whole = runs([sys.executable, "-m", "liftwise", *words], folder, limit + 5)[0]
    call = json.dumps(["model.mln", case.verb, case.queries, options])
    solved = runs([sys.executable, "-c", SOLVE, call], folder, limit + 5)
    return whole, min((float(run.output) for run in solved if run.output), default=None)


def time_peer(key: str, text: str, command: str, ours: Run, folder: Path, limit: float) -> str:
    program, algorithm, extension = key.split(":")
    path = folder / f"peer.{extension}"
    path.write_text(text)
    words = ["-i", str(path), "-a", algorithm] if program == "wfomc" else [str(path)]
    tail = ["sh", "-c", '"$@" > peer.out && tail -n 1 peer.out', "sh"]
    run = runs([*tail, *shlex.split(command), *words], folder, limit)[0]
    if run.output is None:
        is_late = run.seconds >= limit
        return f"{program} " + (
            f"over {limit:g} s (over {limit / ours.seconds:.0f}x)" if is_late else "failed"
        )
    # Both programs end with the natural log of the count.
    theirs = re.findall(r"-?\d+\.\d+(?:E[+-]?\d+)?", run.output)
    expected = re.search(r'"log_count": "(.*?)"', ours.output or "")
    agrees = theirs and expected and abs(Decimal(theirs[-1]) / Decimal(expected[1]) - 1) < 1e-7
    verdict = "" if agrees else ", other answer"
    figures = f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"
    return f"{program} {figures} ({run.seconds / ours.seconds:.1f}x{verdict})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="run only cases with one of these in their name")
    parser.add_argument("--wfomc", metavar="COMMAND", help="takes -i FILE -a ALGORITHM")
    parser.add_argument("--forclift", metavar="COMMAND", help="takes FILE, and prints ln Z last")
    parser.add_argument("--limit", type=float, default=60, help="seconds for each run")
    arguments = parser.parse_args()
    print("| Case | Size | Command, s | API, s | MB | Peers, and their time over ours |")
    print("|---|--:|--:|--:|--:|---|")
    for case in CASES:
        if arguments.words and not any(word in case.name for word in arguments.words):
            continue
        for size in case.sizes:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                whole, solved = time_liftwise(case, size, folder, arguments.limit)
                peers = [
                    time_peer(
                        key, text.replace("$n", str(size)), command, whole, folder, arguments.limit
                    )
                    for key, text in case.peers.items()
                    if size == case.peer_size and (command := getattr(arguments, key.split(":")[0]))
                ]
            figures = "no answer | |"
            if whole.output is not None and solved is not None:
                figures = f"{whole.seconds:.2f} | {solved:.3f} | {whole.megabytes:.0f}"
            print(f"| {case.name} | {size:,} | {figures} | {'; '.join(peers)} |", flush=True)


if __name__ == "__main__":
    main()
