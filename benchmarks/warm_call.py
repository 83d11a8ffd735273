"""Times warm calls against `python -c pass`, as a user installs swaw.

The calls are of a trivial native module, and of a task `true`, alone and among 200 in its
`swaw.toml`. Fails if one takes more than twice as long. With --soak, it makes many calls instead,
and fails if the host's memory or descriptors grow.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
MOST_RATIO = 2.0
MOST_GROWTH_MIB = 3
# Compiled bytecode is part of an installation, and the caller's DataHome is none of our business.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name != "PYTHONDONTWRITEBYTECODE" and not name.startswith("SWAW_")
}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def install(installer: str, place: Path, source: Path = REPOSITORY) -> Path:
    """The directory that holds `python` and `swaw`."""
    if installer == "current":
        return Path(sys.executable).parent
    python = place / "bin" / "python"
    if installer == "uv":
        run("uv", "venv", "--python", sys.executable, place)
        run("uv", "pip", "install", "--python", python, "--refresh-package=swaw-async", source)
    else:
        run(sys.executable, "-m", "venv", place)
        if installer == "pip":
            run(python, "-m", "pip", "install", "--upgrade", "pip")
        run(python, "-m", "pip", "install", source)
    return python.parent


def add_module(swaw: Path, project: Path) -> None:
    module = "bench/native/true"
    run(swaw, "init", cwd=project)
    program = shutil.which("true") or sys.exit("this benchmark needs the program `true`")
    run(swaw, "module", "publish", program, "--id", module, "--version", "1.0.0", cwd=project)
    run(swaw, "skill", "add", "core/true", "--module", module, cwd=project)


def write_tasks(project: Path, count: int) -> None:
    others = (
        f'[tasks.other-{number}]\nhelp = "Task {number}"\nrun = "echo {number}"\nrequires = "true"'
        for number in range(1, count)
    )
    (project / "swaw.toml").write_text("\n\n".join(['[tasks]\ntrue = "true"', *others]))


@contextlib.contextmanager
def warm_project(swaw: Path, project: Path, tasks: int) -> Iterator[psutil.Process]:
    """Makes `core/true`, as a skill or as one of so many tasks, and gives its host."""
    project.mkdir()
    if tasks:
        write_tasks(project, tasks)
    else:
        add_module(swaw, project)
    try:
        yield psutil.Process(json.loads(run(swaw, "host", "start", "--json", cwd=project))["pid"])
    finally:
        run(swaw, "host", "stop", cwd=project)


def seconds(project: Path, *command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=project, env=ENVIRONMENT, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def check_all_were_served(swaw: Path, project: Path, calls: int) -> None:
    served = json.loads(run(swaw, "host", "status", "--json", cwd=project))["served"]
    if served != calls:
        sys.exit(f"the host served {served} of the {calls} calls")


def compare(installer: str, programs: Path, project: Path, tasks: int, calls: int) -> bool:
    swaw, word = programs / "swaw", "true" if tasks else "core/true"
    pairs = [
        (seconds(project, programs / "python", "-c", "pass"), seconds(project, swaw, word))
        for _ in range(calls)
    ]
    check_all_were_served(swaw, project, calls)
    python, call = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
    remark = "  (its launcher imports re)" if "import re\n" in swaw.read_text() else ""
    times = f"python {python:5.1f} ms  swaw {call:5.1f} ms  {call / python:.2f}x"
    print(f"{installer:12} {f'task, of {tasks}' if tasks else 'module':13} {times}{remark}")
    return call / python <= MOST_RATIO


def soak(programs: Path, project: Path, host: psutil.Process, calls: int) -> bool:
    """The first tenth of the calls warms the host up."""
    samples, step = [], max(1, calls // 10)
    for tenth in range(1, 11):
        for _ in range(step):
            seconds(project, programs / "swaw", "core/true")
        time.sleep(0.1)  # The host closes a connection just after its client has left.
        samples.append((host.memory_info().rss / 2**20, host.num_fds()))
        print(f"{tenth * step:7} calls  {samples[-1][0]:6.1f} MiB  {samples[-1][1]} descriptors")
    check_all_were_served(programs / "swaw", project, 10 * step)
    return samples[-1][0] - samples[0][0] <= MOST_GROWTH_MIB and samples[-1][1] <= samples[0][1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--installer",
        action="append",
        choices=("pip", "uv", "bundled-pip", "current"),
        help="repeatable; `current` installs nothing (default: pip and uv; for --soak, current)",
    )
    parser.add_argument("--calls", type=int, help="default: 200; for --soak, 10000")
    parser.add_argument("--soak", action="store_true")
    options, passed = parser.parse_args(), True
    for installer in options.installer or (["current"] if options.soak else ["pip", "uv"]):
        if installer == "uv" and not shutil.which("uv"):
            print("uv           is not on PATH")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            programs = install(installer, Path(scratch, "venv"))
            for tasks in (0,) if options.soak else (0, 1, 200):
                project = Path(scratch, f"project-{tasks}")
                with warm_project(programs / "swaw", project, tasks) as host:
                    if options.soak:
                        passed &= soak(programs, project, host, options.calls or 10_000)
                    else:
                        passed &= compare(installer, programs, project, tasks, options.calls or 200)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
