"""Runs swaw beside the peers that are installed, and holds the figures against the targets.

The exit code is 1 if a target is missed, and 2 if a command failed or left work undone.
"""

import argparse
import compileall
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import swaw_async
from benchmarks.bench import Bench
from benchmarks.report import Report, describe_machine
from benchmarks.rows import ROWS
from benchmarks.timing import Invalid


def _read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:<14}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="default: all of them")
    add("--rounds", type=int, metavar="N", help="timed rounds (default: a few, by row)")
    add("--workflows", type=Path, metavar="DIR", help="a directory of .tsv graphs")
    add("--keep", type=Path, metavar="DIR", help="keep the generated maps here, and reuse them")
    add("--quick", action="store_true", help="small sizes and one round; no target is judged")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; use {', '.join(ROWS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.workflows and not any(options.workflows.glob("*.tsv")):
        parser.error(f"there is no .tsv file in {options.workflows}")
    if os.name != "posix":
        parser.error("the benchmarks need a POSIX system")
    return options


def main() -> int:
    options = _read_options()
    compileall.compile_dir(Path(swaw_async.__file__).parent, quiet=1)
    report = Report(judges=not options.quick)
    report.line(describe_machine())
    is_valid = True
    with contextlib.ExitStack() as stack:
        root = options.keep or stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-"))
        bench = Bench(
            Path(root).absolute(), report, options.quick, options.rounds, options.workflows
        )
        for name in dict.fromkeys(options.rows or ROWS):
            remark = " (scaled down)" if options.quick else ""
            report.line(f"\n{name}: {ROWS[name].__doc__}{remark}")
            began = time.monotonic()
            try:
                ROWS[name](bench)
            except Invalid as error:
                report.line(f"  INVALID: {error}")
                is_valid = False
            report.line(f"  (this row took {time.monotonic() - began:.0f} s)")
        if report.missed:
            report.line(f"\nMissed: {'; '.join(report.missed)}")
        # Only now, because creating files is slower on ext4 just after many were removed.
        for project in bench.projects.values():
            project.forget_runs()
    return int(bool(report.missed)) if is_valid else 2


if __name__ == "__main__":
    sys.exit(main())
