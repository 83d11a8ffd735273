"""The row `audit`: what tracing adds to the scenario `release`."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.projects import SWAW
from benchmarks.timing import ENVIRONMENT, Entrant

_SCENARIO = Path(__file__).parents[1] / "scenarios" / "release"
# A node that nothing orders makes the audit trace every other node's looks for files too.
_TASKS = '[tasks]\nloose = "true"\n'


def _copy_of_the_scenario(root: Path) -> Path:
    def left_out(parent: str, names: list[str]) -> set[str]:
        return set(names) - {"map", "author"} if parent.endswith("admin") else set()

    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(_SCENARIO, root, ignore=left_out)
    (root / "swaw.toml").write_text(_TASKS)
    return root


def audit(bench: Bench) -> None:
    """The scenario `release` under --audit, beside the same with --no-cache."""
    if not shutil.which("strace"):
        bench.report.line("  strace is not installed")
        return
    root = _copy_of_the_scenario(bench.root / "audit")
    # The scenario's nodes look for ruff and python on PATH.
    swaw = ["env", f"PATH={Path(sys.executable).parent}:{ENVIRONMENT['PATH']}", SWAW]

    def call(*words: str) -> None:
        subprocess.run([*swaw, *words], cwd=root, env=ENVIRONMENT, check=True, capture_output=True)

    def entrant(name: str, words: str, says: str) -> Entrant:
        return Entrant(name, [*swaw, *words.split()], root, lambda output: says in output)

    entrants = [
        entrant("plain", "run release --no-cache", "5 succeeded, 0 failed"),
        entrant("audited", "run release --audit", "Audited 5 nodes: 0 errors"),
        entrant("audited beside a node", "run release loose --audit", "Audited 6 nodes: 0 errors"),
    ]
    call("module", "sync")
    call("host", "start")
    try:
        timings = bench.race(entrants, 7)
    finally:
        call("host", "stop")
    bench.report.ratio(timings, "audited", "plain", 2)
    bench.report.ratio(timings, "audited beside a node", "plain")
