"""The `swaw` command."""

import gc
import os
import sys


def _signed(code: int) -> int:
    """The exit code as the signed number that Python wants. One from Windows has 32 bits."""
    return code - 2**32 if code >= 2**31 else code


def main() -> int:
    gc.set_threshold(100_000)  # Imports leave no garbage, so collecting among them is waste.
    try:
        from swaw_async.client.calling import call_host, is_for_host
        from swaw_async.client.endpoint import NoHost
        from swaw_async.client.options import CommandLine

        words = sys.argv[1:]
        line = CommandLine(words)
        no_host = None
        if os.environ.get("SWAW_NO_HOST", "0") in ("", "0") and is_for_host(line):
            try:
                # Nothing is buffered, and tearing the interpreter down takes as long as the call.
                os._exit(_signed(call_host(line, words)))
            except NoHost as reason:
                no_host = reason
        from swaw_async.launch import run_here

        return _signed(run_here(line, no_host))
    except KeyboardInterrupt:  # It came before anything had started, or any handler was set.
        return 130
