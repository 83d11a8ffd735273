"""Audits many random projects, and prints how many faults were found and how many were quiet."""

import argparse
import concurrent.futures
import sys

from tests.audit_model.trial import KEYS, run_trial


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.audit_model", description=__doc__)
    parser.add_argument("--projects", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="of the first project; it counts up")
    parser.add_argument("--jobs", type=int, default=1, help="projects at once")
    arguments = parser.parse_args()
    seeds, outcomes = range(arguments.seed, arguments.seed + arguments.projects), []
    with concurrent.futures.ProcessPoolExecutor(arguments.jobs) as pool:
        for outcome in pool.map(run_trial, seeds):
            outcomes.append(outcome)
            for fault in filter(None, (outcome.false_finding, outcome.missed)):
                print(f"seed {outcome.seed}: {fault}\n", flush=True)
    for removed in KEYS:
        trials = [one for one in outcomes if one.removed == removed]
        found = sum(not one.missed for one in trials)
        print(f"{removed} taken out: {found} of {len(trials)} found, with the right line")
    quiet = sum(not one.false_finding for one in outcomes)
    print(f"correct: {quiet} of {len(outcomes)} without a finding")
    return int(any(one.false_finding or one.missed for one in outcomes))


if __name__ == "__main__":
    sys.exit(main())
