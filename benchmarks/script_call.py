"""The row `script`: what a warm call adds to a script that has a dependency."""

import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.timing import ENVIRONMENT, Entrant
from benchmarks.warm_call import install

_MOST_ADDED_SECONDS = 0.05
_SIBLINGS = 50
_HEADER = '# /// script\n# dependencies = ["humanize"]\n# ///\n'
_SCRIPT = "import humanize\nprint(humanize.intcomma(1234567))\n"


def _write_programs(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    (root / "tool").mkdir(parents=True)
    (root / "one.py").write_text(_HEADER + _SCRIPT)
    (root / "tool/main.py").write_text(_HEADER + "import part0\n" + _SCRIPT)
    for number in range(_SIBLINGS):
        (root / f"tool/part{number}.py").write_text(f"VALUE = {number}\n" + "# A remark.\n" * 400)


def script(bench: Bench) -> None:
    """A script with a dependency, alone and among 50 files, beside its ready environment."""
    root = bench.root / "script"
    _write_programs(root)

    # The launcher that an older pip wrote into the checkout's environment is slower to start.
    swaw = str(install("uv" if shutil.which("uv") else "pip", root / "installed") / "swaw")

    def call(*words: str) -> None:
        subprocess.run([swaw, *words], cwd=root, env=ENVIRONMENT, check=True, capture_output=True)

    def entrant(name: str, *command: str) -> Entrant:
        return Entrant(name, command, root, lambda output: "1,234,567" in output)

    call("init")
    try:
        call("skill", "add", "core/one", "--script", "one.py")
        call("skill", "add", "core/tool", "--script", "tool", "--entry", "main.py")
        call("host", "start")
        call("core/one")
        (python,) = map(os.fspath, root.glob(".swaw/admin/runtime/swaw/*/*/venv/bin/python"))
        entrants = [
            entrant("python, one file", python, "one.py"),
            entrant("swaw, one file", swaw, "core/one"),
            entrant("python, a directory", python, "tool/main.py"),
            entrant("swaw, a directory", swaw, "core/tool"),
        ]
        timings = bench.race(entrants, 41)
    finally:
        call("host", "stop")
    for kind in ("one file", "a directory"):
        ours, theirs = f"swaw, {kind}", f"python, {kind}"
        bench.report.ratio(timings, ours, theirs)
        added = timings[ours].seconds - timings[theirs].seconds
        bench.report.figure(f"time added, {kind}", added, "s", _MOST_ADDED_SECONDS)
