"""The `swaw` command."""

import sys

from swaw_async.client.options import CommandLine


def main() -> int:
    line = CommandLine(sys.argv[1:])
    try:
        from swaw_async.launch import run_here

        return run_here(line)
    except KeyboardInterrupt:  # It came during the imports, before any handler was set.
        return 130
