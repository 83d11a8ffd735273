"""The row `watch`: how soon a save starts its task, and what waiting for one costs."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.bench import Bench
from benchmarks.timing import Invalid

_FILES_IN_A_DIRECTORY = 15
# A task's start is the moment at which its shell makes this file.
_TASKS = """
[tasks]
none = { run = ": > started.ran" }
some = { run = ": > started.ran", sources = ["src/p0/**/*.py"] }
all = { run = ": > started.ran", sources = ["src/**/*.py"] }
db = { run = "echo up; exec sleep 600", ready = { log = "up" } }
served = { run = ": > started.ran", requires = ["db"] }
"""
_LABELS = {"none": "no sources", "some": "a few files as sources", "all": "all files as sources"}
_LABELS["served"] = "beside a service"


def _write_project(root: Path, files: int) -> None:
    for number in range(files):
        directory = number // _FILES_IN_A_DIRECTORY
        file = root / f"src/p{directory // 10}/d{directory}/f{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n")
    (root / ".gitignore").write_text("*.ran\n*.pyc\nnode_modules/\n/dist/\n")
    (root / "swaw.toml").write_text(_TASKS)


@contextlib.contextmanager
def _watching(root: Path, task: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "swaw_async", "run", "--watch", task]
    environment = {key: value for key, value in os.environ.items() if key != "SWAW_HOME"}
    with subprocess.Popen(
        command, cwd=root, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        try:
            _await_end_of_round(process)
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def _await_end_of_round(process: subprocess.Popen[bytes]) -> None:
    assert process.stderr is not None
    for line in process.stderr:
        if b"[ERROR]" in line:
            raise Invalid(line.decode().strip())
        if b"waiting for changes" in line:
            return
    raise Invalid("the watch ended by itself")


def _seconds_to_start(root: Path, process: subprocess.Popen[bytes]) -> float:
    time.sleep(0.2)
    saved, started = root / "src/p0/d0/f0.py", root / "started.ran"
    started.unlink()
    saved.write_text(f"value = {time.time_ns()}\n")
    _await_end_of_round(process)
    if not started.exists():
        raise Invalid("a save did not start the task")
    return started.stat().st_mtime - saved.stat().st_mtime


def _idle_percent(process: subprocess.Popen[bytes], seconds: float) -> float:
    watcher = psutil.Process(process.pid)
    processes = [watcher, *watcher.children()]
    for one in processes:
        one.cpu_percent()
    time.sleep(seconds)
    return sum(one.cpu_percent() for one in processes)


def watch(bench: Bench) -> None:
    """from a save to the start of its task under --watch, in a project of 15,000 files"""
    root = bench.root / "watch"
    _write_project(root, bench.size(15_000))
    for task, label in _LABELS.items():
        with _watching(root, task) as process:
            times = [_seconds_to_start(root, process) for _ in range(bench.rounds(9))]
            bench.report.figure(f"save to start, {label}", statistics.median(times), "s", 0.3)
            idle = _idle_percent(process, 0.2 if bench.quick else 10)
            bench.report.figure(f"idle CPU, {label}", idle, "%", 1)
