"""Learn formulas from all the worlds but one, and score that one, for each world in turn.

python benchmarks/folds.py imdb.mln imdb1.db imdb2.db imdb3.db imdb4.db imdb5.db
"""

import argparse
import time
from pathlib import Path

import liftwise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("worlds", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, help="a folder for the learned models")
    arguments = parser.parse_args()
    model, total = liftwise.load(arguments.model), 0.0
    print("| Held out | Log-likelihood | Exact | Learning | Scoring |\n|---|---|---|---|---|")
    for world in arguments.worlds:
        start = time.perf_counter()
        learned = model.learn([w for w in arguments.worlds if w != world], structure=True)
        middle = time.perf_counter()
        score = liftwise.parse(learned.text).score(evidence=world)
        total += float(score.log_likelihood)
        print(
            f"| {world.stem} | {score.log_likelihood:.1f} | {score.exact} "
            f"| {middle - start:.1f} s{', cut short' * learned.cut_short} "
            f"| {time.perf_counter() - middle:.1f} s |",
            flush=True,
        )
        if arguments.keep:
            (arguments.keep / f"{world.stem}.mln").write_text(learned.text, encoding="utf-8")
    print(f"| Total | {total:.1f} | | | |")


if __name__ == "__main__":
    main()
