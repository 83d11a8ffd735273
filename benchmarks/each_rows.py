"""The rows about `each`: trivial instances from a sheet, and a task that copies many files."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.graphs import Graph, Step
from benchmarks.peers import peer_entrants
from benchmarks.projects import ROOT, Project
from benchmarks.timing import Entrant, time_once

_TASKS = """[tasks.copy]
each.files = "in/${name}.txt"
sources = ["in/${name}.txt"]
outputs = ["out/${name}.txt"]
run = 'cp "in/$name.txt" "out/$name.txt"'
"""
_SNAKEFILE = """rule all:
    input: expand("out/{name}.txt", name=glob_wildcards("in/{name}.txt").name)
rule copy:
    input: "in/{name}.txt"
    output: "out/{name}.txt"
    shell: "cp {input} {output}"
"""


def _names(count: int) -> list[str]:
    return [f"n{number}" for number in range(count)]


def _with_a_sheet(bench: Bench, count: int, *, is_cached: bool = False) -> Project:
    step = Step("each", "all", flow='each.rows = "items.csv"\n' + "cache = true\n" * is_cached)
    project = bench.project(Graph(f"each-{count}{'-cached' * is_cached}", "true", [step]))
    (project.directory / "items.csv").write_text("\n".join(["name", *_names(count)]))
    return project


def _plan(project: Project, name: str, target: str, count: int) -> Entrant:
    return project.call(name, f"{target}/.plan", rf"^{target}/.tree: {count} callables")


def _run(project: Project, name: str, target: str, count: int, reused: str = "") -> Entrant:
    return project.call(name, f"{target}/.tree -j 2", rf"^{count} succeeded, 0 .* in \S+{reused}$")


def each(bench: Bench) -> None:
    """10,000 trivial instances from a sheet: plan and run, -j 2, warm host"""
    count = bench.size(10_000)
    project = _with_a_sheet(bench, count)
    graph = Graph(f"each-{count}", "true", [Step(name, "all") for name in _names(count)])
    with project.host():
        dry = peer_entrants(bench.root, graph, ["ninja"], 2, dry_run=True)
        timings = bench.race([_plan(project, "plan", ROOT, count), *dry], 15)
        peers = peer_entrants(bench.root, graph, ["ninja"], 2)
        timings |= bench.race([_run(project, "run", ROOT, count), *peers], 5)
    bench.report.ratio(timings, "plan", "ninja -n", 3)
    bench.report.ratio(timings, "run", "ninja", 1.0)


def each_scale(bench: Bench) -> None:
    """From 10,000 to 100,000 trivial instances: plan and run, warm host"""
    counts = bench.size(10_000), bench.size(100_000)
    small, large = projects = [_with_a_sheet(bench, count) for count in counts]
    sized = list(zip(projects, counts, strict=True))
    plans = [_plan(project, f"plan {count:,}", ROOT, count) for project, count in sized]
    runs = [_run(project, f"run {count:,}", ROOT, count) for project, count in sized]
    bench.compare_sizes(small, large, plans, runs, plan_rounds=5, run_rounds=3)


def _write_files(directory: Path, count: int) -> None:
    shutil.rmtree(directory / "out", ignore_errors=True)
    (directory / "in").mkdir(parents=True, exist_ok=True)
    for name in _names(count):
        (directory / "in" / f"{name}.txt").write_text(name)


def _copying_project(bench: Bench, count: int) -> Project:
    project = bench.project(Graph(f"each-files-{count}", "true", []))
    project.forget_runs()
    _write_files(project.directory, count)
    (project.directory / "swaw.toml").write_text(_TASKS)
    return project


def _from_nothing(entrant: Entrant, count: int, forget: Callable[[], None]) -> Entrant:
    """Each round's outputs are counted and removed here, so that no round pays for that."""

    def made_all(output: str) -> bool:
        made = len(list((entrant.directory / "out").iterdir()))
        shutil.rmtree(entrant.directory / "out")
        forget()
        return made == count and entrant.did_it_all(output)

    return entrant._replace(did_it_all=made_all)


def _ninja(directory: Path, count: int, *options: str) -> Entrant:
    _write_files(directory, count)
    builds = (f"build out/{name}.txt: copy in/{name}.txt\n" for name in _names(count))
    (directory / "build.ninja").write_text("rule copy\n  command = cp $in $out\n" + "".join(builds))

    def reports_all(output: str) -> bool:
        return len(re.findall(r"^\[\d+/\d+\] cp ", output, re.M)) == count

    return Entrant(
        " ".join(["ninja", *options]), ["ninja", "-j2", *options], directory, reports_all
    )


def each_files(bench: Bench) -> None:
    """A cached task that copies each of 10,000 files: plan and first Run, -j 2, warm host"""
    count = bench.size(10_000)
    project = _copying_project(bench, count)
    plans = [_plan(project, "plan", "core/copy", count)]
    runs = [_from_nothing(_run(project, "run", "core/copy", count), count, project.forget_runs)]
    if shutil.which("ninja"):
        directory = project.directory.parent / "ninja"
        plans.append(_ninja(directory, count, "-n"))
        runs.append(_from_nothing(_ninja(directory, count), count, lambda: None))
    with project.host():
        timings = bench.race(plans, 15) | bench.race(runs, 3)
    bench.report.ratio(timings, "plan", "ninja -n", 3)
    bench.report.ratio(timings, "run", "ninja", 1.0)


def each_unchanged(bench: Bench) -> None:
    """Nothing changed: that task, and as many cached trivial instances, -j 2, warm host"""
    count = bench.size(10_000)
    project = _copying_project(bench, count)
    trivial, reused = _with_a_sheet(bench, count, is_cached=True), rf" \({count:,} reused\)"
    entrants = [
        _run(project, "files", "core/copy", count, reused),
        _run(trivial, "trivial", ROOT, count, reused),
    ]
    if shutil.which("snakemake"):
        directory = project.directory.parent / "snakemake"
        _write_files(directory, count)
        (directory / "Snakefile").write_text(_SNAKEFILE)
        # With two cores, Snakemake would need over an hour for its first run.
        first = ["snakemake", "-c", "500", "--scheduler", "greedy"]
        first += ["--max-jobs-per-timespan", "100000/1s"]
        time_once(Entrant("snakemake", first, directory, lambda text: "(100%) done" in text))
        command = ["snakemake", "-c", "2"]
        entrants.append(
            Entrant("snakemake", command, directory, lambda text: "Nothing to be" in text)
        )
    with project.host(), trivial.host():
        time_once(_run(project, "first Run", "core/copy", count))
        time_once(_run(trivial, "first Run", ROOT, count))
        timings = bench.race(entrants, 5)
    for name in ("trivial", "files"):
        bench.report.ratio(timings, name, "snakemake", 0.3)
