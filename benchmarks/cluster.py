"""Times Runs on a real `dask scheduler` with two `dask worker` processes, all on this machine.

Efficiency is the modules' time, shared evenly among the threads, over the time of the whole
`swaw` process. Fails if that is under 85% on 32 threads.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import distributed
import psutil

LEAST_EFFICIENCY = 0.85
SWAW = (sys.executable, "-m", "swaw_async")
PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("SWAW_", "DASK_", "PYTHONDONTWRITEBYTECODE"))
} | {"SWAW_NO_HOST": "1"}


class Cluster:
    def __init__(self, client: distributed.Client, pids: list[int]) -> None:
        self.client = client
        self._processes = [psutil.Process(pid) for pid in pids]

    def cpu_seconds(self) -> tuple[float, float]:
        """The CPU time of the scheduler, and of the workers without the modules."""
        scheduler, *workers = (sum(one.cpu_times()[:2]) for one in self._processes)
        return scheduler, sum(workers)


@contextlib.contextmanager
def cluster_of(threads: int) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        file = os.path.join(directory, "scheduler.json")
        worker = ("worker", "--no-nanny", "--nthreads", str(threads // 2))
        pids = []
        for words in (("scheduler", "--port", "0"), worker, worker):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *PRIVATE, "--scheduler-file", file],
                env=ENVIRONMENT | {"DASK_TEMPORARY_DIRECTORY": directory},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            pids.append(process.pid)
        client = stack.enter_context(distributed.Client(scheduler_file=file))
        client.wait_for_workers(2, timeout=60)
        yield Cluster(client, pids)


def write_nodes(project: Path, name: str, count: int, *command: str) -> None:
    skill = (
        'schema = "swaw.harness.skill/v2"\nmodule = "swaw/core/exec"\nversion = "1.*"\n'
        f'executable = "exec"\narguments = {json.dumps(command)}\n'
    )
    for number in range(count):
        directory = project / ".swaw/admin/map/core" / name / f"n{number}"
        directory.mkdir(parents=True)
        (directory / "skill.toml").write_text(skill)


def run(project: Path, name: str, cluster: Cluster) -> tuple[float, float, list[float]]:
    """Seconds of the process and of its Run; CPU seconds of swaw, the scheduler and the workers."""
    address = cluster.client.scheduler.address
    command = [*SWAW, f"core/{name}/.tree", "--dask", address, "--json"]
    before = (sum(os.times()[2:4]), *cluster.cpu_seconds())
    began = time.perf_counter()
    done = subprocess.run(command, cwd=project, env=ENVIRONMENT, capture_output=True, check=False)
    seconds = time.perf_counter() - began
    after = (sum(os.times()[2:4]), *cluster.cpu_seconds())
    if done.returncode:
        sys.exit(done.stderr.decode())
    record = json.loads(done.stdout)
    inner = (record["result"]["completedAtUnixMs"] - record["startedAtUnixMs"]) / 1000
    return seconds, inner, [new - old for old, new in zip(before, after, strict=True)]


def bare_map(cluster: Cluster, count: int, spawn: bool) -> float:
    client, began = cluster.client, time.perf_counter()
    if spawn:
        futures = client.map(subprocess.check_call, [["true"]] * count, pure=False)
    else:
        futures = client.map(abs, range(count), pure=False)
    client.gather(futures)
    return time.perf_counter() - began


def report_cost(project: Path, count: int) -> None:
    with cluster_of(8) as cluster:
        run(project, "one", cluster)  # The workers import swaw and fetch the release.
        start_up, _, idle_cpu = run(project, "one", cluster)
        _, seconds, cpu = run(project, "empty", cluster)
        bare_map(cluster, 8, spawn=True)
        bare, spawning = bare_map(cluster, count, False), bare_map(cluster, count, True)
    print(f"\n{count} nodes of `true` on 8 threads, in ms a node")
    print(f"  swaw                        {1000 * seconds / count:6.2f}")
    for name, other in (("client.map of abs", bare), ("client.map that runs true", spawning)):
        print(f"  {name:<27} {1000 * other / count:6.2f}   swaw takes {seconds / other:.1f}x")
    costs = [(busy - idle) / (count - 1) for busy, idle in zip(cpu, idle_cpu, strict=True)]
    for name, cost in zip(("supervisor", "scheduler", "workers"), costs, strict=True):
        print(f"  CPU of the {name:<16} {1000 * cost:6.2f}")
    print(f"One supervisor tops out near {1 / max(costs[:2]):.0f} nodes a second.")
    print(f"A whole Run of one node takes {start_up:.2f} s.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=400)
    parser.add_argument("--threads", type=int, nargs="*", default=[8, 32, 64])
    options = parser.parse_args()
    is_good = True
    with tempfile.TemporaryDirectory() as directory:
        project = Path(directory)
        subprocess.run(
            [*SWAW, "init"], cwd=project, env=ENVIRONMENT, capture_output=True, check=True
        )
        write_nodes(project, "one", 1, "true")
        write_nodes(project, "empty", options.nodes, "true")
        write_nodes(project, "sleeps", options.nodes, "sleep", "1")
        print(f"{options.nodes} one-second sleeps")
        print("  threads  process s  efficiency  Run s  efficiency  best possible")
        for threads in options.threads:
            with cluster_of(threads) as cluster:
                run(project, "one", cluster)
                seconds, inner, _ = run(project, "sleeps", cluster)
            ideal, waves = options.nodes / threads, -(-options.nodes // threads)
            print(
                f"  {threads:7}  {seconds:9.2f}  {ideal / seconds:10.1%}  {inner:5.2f}"
                f"  {ideal / inner:10.1%}  {ideal / waves:13.1%}"
            )
            if (threads, options.nodes) == (32, 400) and ideal / seconds < LEAST_EFFICIENCY:
                is_good = False
        report_cost(project, options.nodes)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
