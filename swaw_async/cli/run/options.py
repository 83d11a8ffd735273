"""The options that a Run takes on the command line."""

import argparse
from typing import Any

from swaw_async.cli.invocation import Parser, duration, whole_number
from swaw_async.cli.run.labelled_output import OUTPUT_MODES

_FIELDS = ("jobs", "fail_fast", "timeout", "grace", "cache", "dask", "show")


def add_selection_options(parser: Parser) -> None:
    skip = "skip that node and all beneath it; repeatable"
    parser.add_argument("--skip", action="append", default=[], metavar="ID", help=skip)
    parser.flag("--closed", "refuse requirements outside the selection")


def add_run_options(parser: Parser) -> None:
    add = parser.add_argument
    jobs = "run at most N modules at once (default: the usable CPUs, or the cluster's threads)"
    add("-j", "--jobs", type=whole_number(1), metavar="N", help=jobs)
    add("--fail-fast", action="store_true", default=None, help="start nothing after a failure")
    add("--timeout", type=duration, metavar="D", help="limit for the whole Run, such as 10m")
    add("--grace", type=duration, metavar="D", help="time from TERM to KILL (default: 5s)")
    add("--no-cache", dest="cache", action="store_false", default=None, help="ignore the cache")
    where = parser.add_mutually_exclusive_group()
    cluster = "run the modules on this Dask cluster; `local` starts one"
    where.add_argument("--dask", metavar="ADDRESS", help=cluster)
    here = "run on this machine, though the resumed or replayed Run used Dask"
    where.add_argument("--no-dask", action="store_true", help=here)
    shown = f"how module output is shown: {', '.join(OUTPUT_MODES)}"
    add("--output", dest="show", choices=OUTPUT_MODES, metavar="MODE", help=shown)
    exclusive = parser.add_mutually_exclusive_group()
    exclusive.add_argument("--json", action="store_true", help="print the result as JSON")
    exclusive.add_argument("--events", action="store_true", help="print events as JSON lines")
    exclusive.add_argument("--detach", action="store_true", help="leave the Run to the host")


def given_run_options(options: argparse.Namespace) -> dict[str, Any]:
    """The fields of RunOptions that were given."""
    values = {name: getattr(options, name, None) for name in _FIELDS}
    given = {name: value for name, value in values.items() if value is not None}
    return {**given, "dask": None} if getattr(options, "no_dask", False) else given
