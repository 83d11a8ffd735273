"""Shows what a command changed in a DataHome, and kills one at a chosen moment."""

import sys

# A prefix for `Project.swaw`. The word after it says before which rename the process dies.
KILLED_AT_RENAME = [
    sys.executable,
    "-c",
    """
import os, runpy, sys
left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event == "os.rename" and "moves" in str(arguments) and "moves.json" not in str(arguments):
        left -= 1
        left or os.kill(os.getpid(), 9)
sys.addaudithook(count)
del sys.argv[:4]
runpy.run_module("swaw_async", run_name="__main__")
""",
]


def snapshot(project, *, times=False):
    """Everything in and beside the DataHome but its scratch space."""
    return {
        str(path.relative_to(project.root)): (
            path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
            times and path.is_file() and path.stat().st_mtime_ns,
        )
        for path in project.root.rglob("*")
        if ".work" not in path.parts
    }
