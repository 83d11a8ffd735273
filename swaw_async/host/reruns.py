"""A resume or a replay takes `--dask` from the record, which the thin client does not read."""

import functools
import os

import anyio.to_thread

from swaw_async.cli.invocation import HelpShown, Parser
from swaw_async.cli.run.options import add_run_options
from swaw_async.client.options import CommandLine
from swaw_async.home.layout import Layout
from swaw_async.home.runs.journal import JOURNAL_FILE, decode_events
from swaw_async.home.runs.store import RunStore
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import RunStarted


def runs_again(line: CommandLine) -> bool:
    return line.head == "runs" and line.after[:1] in (["resume"], ["replay"])


async def runs_again_on_dask(layout: Layout, line: CommandLine) -> bool:
    if not runs_again(line) or line.has_option("--no-dask"):
        return False
    try:
        name = _parser().parse_known_args(line.after[1:])[0].run
        return await anyio.to_thread.run_sync(_used_dask, layout, name)
    except (Refusal, HelpShown, OSError):  # The call itself will say what is wrong.
        return False


@functools.cache
def _parser() -> Parser:
    """It knows which options take a value, and so which word names the Run."""
    parser = Parser("swaw runs")
    parser.add_argument("run")
    parser.add_argument("--rerun")
    add_run_options(parser)
    return parser


def _used_dask(layout: Layout, name: str) -> bool:
    with open(os.path.join(RunStore(layout).find(name).directory, JOURNAL_FILE), "rb") as journal:
        events, _ = decode_events(journal.readline())
    return any(isinstance(one, RunStarted) and one.call.get("dask") is not None for one in events)
