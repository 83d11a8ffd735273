"""Runs many histories of the model test, and prints their totals."""

import argparse
import collections
import concurrent.futures
import itertools
import sys
import time

from tests.reuse_model import histories, projects
from tests.reuse_model.faults import FAULTS
from tests.reuse_model.runner import Options, reuses_enough, run_history

_TOTALS = (
    "steps",
    "Runs checked",
    "repeated Runs",
    "hits",
    "resumed nodes",
    "failed nodes",
    "edits during a Run",
    "kills",
    "cancels",
    "mismatches",
)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.reuse_model", description=__doc__)
    features = projects.FEATURES + histories.FEATURES
    parser.add_argument("--steps", type=int, default=1000, help="steps in all")
    parser.add_argument("--length", type=int, default=100, help="steps in one history")
    parser.add_argument("--seed", type=int, default=1, help="of the first history; it counts up")
    parser.add_argument("--jobs", type=int, default=1, help="histories at once")
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        choices=features,
        metavar="FEATURE",
        help=f"leave out any of: {', '.join(features)}",
    )
    parser.add_argument(
        "--reuse-nothing", action="store_true", help="test the oracle: every Run has --no-cache"
    )
    parser.add_argument("--fault", choices=FAULTS, help="patch this fault into swaw")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    options = Options(frozenset(arguments.without), arguments.reuse_nothing, arguments.fault)
    starts = range(0, arguments.steps, arguments.length)
    lengths = [min(arguments.length, arguments.steps - start) for start in starts]
    seeds = itertools.count(arguments.seed)
    totals, started = collections.Counter(), time.monotonic()
    with concurrent.futures.ProcessPoolExecutor(arguments.jobs) as pool:
        for outcome in pool.map(run_history, seeds, lengths, itertools.repeat(options)):
            totals.update(outcome.totals)
            if outcome.failure:
                print(outcome.failure, end="\n\n", flush=True)
    print(f"{len(lengths)} histories in {time.monotonic() - started:.0f} s")
    print(", ".join(f"{name}: {totals[name]}" for name in _TOTALS))
    if totals["mismatches"]:
        return 1
    if not options.reuse_nothing and not reuses_enough(totals):
        print("The histories reused next to nothing, so they show little.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
