"""A resume or a replay takes `--dask` from the record, which the thin client does not read."""

import anyio.to_thread

from swaw_async.api.history import used_dask
from swaw_async.api.hosting import Layout
from swaw_async.cli.parsing import HelpShown, read_command_options
from swaw_async.client.options import CommandLine
from swaw_async.protocol.errors import Refusal


def runs_again(line: CommandLine) -> bool:
    return line.head == "runs" and line.after[:1] in (["resume"], ["replay"])


async def runs_again_on_dask(layout: Layout, line: CommandLine) -> bool:
    if not runs_again(line) or line.has_option("--no-dask"):
        return False
    try:
        name = read_command_options(line).run
        return await anyio.to_thread.run_sync(used_dask, layout, name)
    except (Refusal, HelpShown, OSError):  # The call itself will say what is wrong.
        return False
