"""The rows that measure what reuse costs: in time, in bytes read and in disk."""

import shlex
import sys
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.graphs import Graph, Step, layered
from benchmarks.packages import make_packages, task_graph, write_packages
from benchmarks.projects import Project
from benchmarks.timing import Invalid, time_once
from benchmarks.turbo import turbo_entrants

MB = 1000**2
GB = 1000**3
CACHED = "cache = true\n"


def unchanged(bench: Bench) -> None:
    """Nothing changed: 30 packages, 15,000 sources of 4 kB, 60 cached tasks, warm host"""
    packages = make_packages(3 if bench.quick else 30, bench.size(15_000))
    graph = task_graph(packages)
    project = bench.project(graph)
    write_packages(project.directory, packages)
    peers = turbo_entrants(bench.root / graph.name / "turbo", packages)
    with project.host():
        _fill_cache(project)
        timings = bench.race([project.run_with_hits("swaw", "-j 2", project.ids), *peers], 15)
    bench.report.ratio(timings, "swaw", "turbo", 1.0)


def hits(bench: Bench) -> None:
    """2,000 trivial nodes, all hits, against running them, -j 2, warm host"""
    graph = layered(bench.size(2000))
    cached_steps = [step._replace(flow=CACHED) for step in graph.steps]
    cached = bench.project(Graph(f"{graph.name}-cached", graph.program, cached_steps))
    plain = bench.project(graph)
    entrants = [
        cached.run_with_hits("all hits", "-j 2", cached.ids),
        cached.run_with_hits("--no-cache", "-j 2 --no-cache", hits=[]),
        plain.run_with_hits("no cache key", "-j 2", hits=[]),
    ]
    with cached.host(), plain.host():
        _fill_cache(cached)
        timings = bench.race(entrants, 9)
    bench.report.ratio(timings, "all hits", "--no-cache", 0.5)
    bench.report.ratio(timings, "all hits", "no cache key")


def input_reads(bench: Bench) -> None:
    """Bytes that the host reads for an output of 1 GB with 20 consumers, -j 2"""
    size = bench.size(GB)
    output = 'outputs.data = "data"\n'
    plain = bench.project(_artifact_graph("input", size, output, consumers=20))
    cached = bench.project(_artifact_graph("input-cached", size, CACHED + output, consumers=20))
    for label, project, expected_hits in (
        ("producer without cache", plain, []),
        ("producer with cache, a miss", cached, []),
        ("producer with cache, a hit", cached, cached.ids[:1]),
    ):
        with project.host():
            before = project.host_read_bytes()
            time_once(project.run_with_hits(label, "-j 2", expected_hits))
            after = project.host_read_bytes()
        read = None if before is None or after is None else (after - before) / GB
        bench.report.figure(f"read, {label}", read, "GB", 3)
    # These few files are large, and later rows need the room.
    plain.forget_runs()
    cached.forget_runs()


def hit_disk(bench: Bench) -> None:
    """Disk added by 20 hits of a 50 MB artifact with an export and a consumer, warm host"""
    size = bench.size(50 * MB)
    output = 'outputs.data = { path = "data", export = "data" }\n'
    project = bench.project(_artifact_graph("artifact", size, CACHED + output, consumers=1))
    export = project.exports / "data"
    with project.host():
        _fill_cache(project)
        before = allocated_bytes(project.directory)
        for _ in range(20):
            time_once(project.run_with_hits("swaw", "-j 2", project.ids[:1]))
            if not export.is_file() or export.stat().st_size != size:
                raise Invalid(f"a hit did not leave the whole artifact in {export}")
        added = allocated_bytes(project.directory) - before
    bench.report.figure("disk added by 20 hits", added / MB, "MB", 5)


def allocated_bytes(directory: Path) -> int:
    """The disk that a tree takes. A file with several hard links counts once."""
    statuses = [path.lstat() for path in (directory, *directory.rglob("*"))]
    blocks = {(status.st_dev, status.st_ino): status.st_blocks for status in statuses}
    return sum(blocks.values()) * 512


def _fill_cache(project: Project) -> None:
    time_once(project.run_with_hits("the first Run", "-j 2", hits=[]))


def _artifact_graph(name: str, size: int, producer_flow: str, consumers: int) -> Graph:
    """A first step that writes `size` random bytes to `data`, and uncached steps that take them.

    No step reads the bytes from a file, as Linux would add that to what the host has read.
    """
    write = (
        "import os\n"
        "with open('data', 'wb') as file:\n"
        f"    while left := {size} - file.tell():\n"
        f"        file.write(os.urandom(min(left, {MB})))\n"
    )
    produce = shlex.join([sys.executable, "-I", "-S", "-c", write])
    consume = f'test $(wc -c < "$SWAW_INPUT_DATA") -eq {size}'
    bound = 'inputs.data = { from = "../producer", output = "data" }\n'
    steps = [Step("producer", "all", arguments=("-c", produce), flow=producer_flow)]
    for number in range(consumers):
        steps.append(Step(f"consumer{number}", "all", arguments=("-c", consume), flow=bound))
    return Graph(f"{name}-{size}", "sh", steps)
