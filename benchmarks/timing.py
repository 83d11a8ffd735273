"""Times whole processes, in turns, and checks what each one did."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

_UNWANTED = ("SWAW_", "MAKE", "NINJA_", "TURBO_", "GIT_", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)}
ENVIRONMENT |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1"}

# Linux counts the memory of whoever starts a process into its peak, so a small process does that.
_STOPWATCH = """
import os, sys, time
began = time.perf_counter()
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 1, 2)])
_, status, usage = os.wait4(pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss, status, file=sys.stderr)
"""  # noqa: E501
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Invalid(Exception):
    """A command failed or did not do all the work, so its time means nothing."""


class Entrant(NamedTuple):
    """`did_it_all` judges the output. One that is `slow` runs once, with no warm-up."""

    name: str
    command: Sequence[str]
    directory: Path
    did_it_all: Callable[[str], bool]
    slow: bool = False


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int
    rounds: int = 1


def time_once(entrant: Entrant) -> Timing:
    with tempfile.TemporaryFile() as output:
        stopwatch = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _STOPWATCH, *entrant.command],
            cwd=entrant.directory,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
        output.seek(0)
        text = output.read().decode(errors="replace")
    if stopwatch.returncode:
        raise Invalid(f"{entrant.name} could not be started:\n{stopwatch.stderr}")
    seconds, peak, status = stopwatch.stderr.split()
    if int(status) or not entrant.did_it_all(text):
        fault = "failed" if int(status) else "did not do all the work"
        raise Invalid(f"{entrant.name} {fault} in {entrant.directory}:\n{text[-2000:]}")
    return Timing(float(seconds), int(peak) * _RSS_UNIT)


def race(entrants: Sequence[Entrant], rounds: int) -> dict[str, Timing]:
    """Each entrant's median time and highest peak, after a warm-up. The order rotates."""
    for entrant in entrants:
        if not entrant.slow:
            time_once(entrant)
    timings: dict[str, list[Timing]] = {entrant.name: [] for entrant in entrants}
    for number in range(rounds):
        first = number % len(entrants)
        for entrant in (*entrants[first:], *entrants[:first]):
            if not entrant.slow or number == rounds // 2:
                timings[entrant.name].append(time_once(entrant))
    return {
        name: Timing(
            statistics.median(one.seconds for one in taken),
            max(one.peak_bytes for one in taken),
            len(taken),
        )
        for name, taken in timings.items()
    }
