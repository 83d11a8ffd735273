"""Times this checkout beside an earlier commit, and fails if it is over a tenth slower.

Both are installed in the same way, each with a warm host of its own, and take turns.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.graphs import layered
from benchmarks.projects import Project
from benchmarks.report import Report, describe_machine
from benchmarks.timing import race
from benchmarks.warm_call import REPOSITORY, install

MOST_RATIO = 1.1
NOW = "this checkout"
# For each row: its graph, the call that is timed, and the rounds.
ROWS = {
    "run": (layered(1000), lambda project, name: project.run(name, "-j 2"), 31),
    "plan": (layered(10_000), Project.plan, 31),
    "warm call": (
        layered(10, layers=2),
        lambda project, name: project.call(name, project.ids[0], r"^\[RUN\]"),
        301,
    ),
}


def install_commit(commit: str, place: Path) -> Path:
    (source := place / "source").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return install("pip", place / "venv", source)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.against", description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    report = Report(judges=True)
    report.line(describe_machine())
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        programs = {
            NOW: install("pip", Path(scratch, "now", "venv")),
            commit: install_commit(commit, Path(scratch, "then")),
        }
        for row, (graph, call, rounds) in ROWS.items():
            report.line(f"\n{row}")
            with contextlib.ExitStack() as hosts:
                entrants = []
                for name, directory in programs.items():
                    project = Project(directory.parents[1], graph, str(directory / "swaw"))
                    hosts.enter_context(project.host())
                    entrants.append(call(project, name))
                timings = race(entrants, rounds)
            report.timings(timings)
            report.ratio(timings, NOW, commit, MOST_RATIO)
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
