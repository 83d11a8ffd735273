"""Has a swaw process meet other conditions than this machine's, through `sitecustomize`."""

# The guardian starts without `site`, so its command line gets the same change.
WITHOUT_PROC = """
import os, sys
from swaw_async.system.processes import table
table.HAS_PROC = False
from swaw_async.supervisor.process.posix import guardian, spawner, starter, watchers
spawner.best_starter, spawner.best_watcher = starter.Starter, watchers.PortableWatcher
change = "from swaw_async.system.processes import table; table.HAS_PROC = False; main("
guardian._START = guardian._START.replace("main(", change)
def refuse_ps(event, arguments):
    if event == "subprocess.Popen" and os.path.basename(arguments[0]) == "ps":
        raise PermissionError("the sandbox does not allow ps")
sys.addaudithook(refuse_ps)
"""


def clock_moved_by(seconds):
    return f"""
import time
real_ns, real = time.time_ns, time.time
time.time_ns = lambda: real_ns() + {seconds} * 10**9
time.time = lambda: real() + {seconds}
"""


def imitating(project, code):
    """The variables with which `project.swaw` runs this code first."""
    file = project.write(f"../imitation-{abs(hash(code))}/sitecustomize.py", code)
    return {"PYTHONPATH": str(file.parent.resolve())}
