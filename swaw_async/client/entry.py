"""The `swaw` command."""

import sys

from swaw_async.client.options import CommandLine


def main() -> int:
    line = CommandLine(sys.argv[1:])
    try:
        from swaw_async.cli.local import run_in_process

        return run_in_process(line)
    except KeyboardInterrupt:  # It came during the imports, before any handler was set.
        return 130
