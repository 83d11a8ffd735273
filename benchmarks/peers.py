"""Writes a graph for each of the other runners, in the form that is quickest for it."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.graphs import Graph, Step
from benchmarks.timing import ENVIRONMENT, Entrant, Invalid


def program_path(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Invalid(f"the benchmarks need the program {name}; put it on PATH")


def _commands(graph: Graph) -> list[tuple[Step, list[str]]]:
    program = program_path(graph.program)
    return [(step, [program, *step.arguments]) for step in graph.steps]


def _makefile(graph: Graph) -> str:
    lines = [".PHONY: all " + " ".join(step.name for step in graph.steps)]
    lines.append("all: " + " ".join(graph.last_steps()))
    for step, command in _commands(graph):
        lines += [f"{step.name}: {' '.join(step.parents)}", "\t" + " ".join(command)]
    return "\n".join([*lines, ""])


def _ninja_file(graph: Graph) -> str:
    """No step creates its output, so every step runs every time."""
    lines = ["rule step", f"  command = {program_path(graph.program)} $arguments"]
    for step in graph.steps:
        lines.append(f"build {step.name}: step {' '.join(step.parents)}")
        if step.arguments:
            lines.append(f"  arguments = {' '.join(step.arguments)}")
    return "\n".join([*lines, ""])


def _dodo(graph: Graph) -> str:
    """An action that is a list needs no shell."""
    tasks = [
        {"basename": step.name, "actions": [command], "task_dep": list(step.parents)}
        for step, command in _commands(graph)
    ]
    return f"def task_all():\n    yield from {tasks!r}\n"


def _taskfile(graph: Graph) -> str:
    tasks = {
        step.name: {"deps": step.parents, "cmds": [" ".join(command)]}
        for step, command in _commands(graph)
    }
    tasks["default"] = {"deps": graph.last_steps()}
    return json.dumps({"version": "3", "run": "once", "tasks": tasks}, indent=1)


def _snakefile(graph: Graph) -> str:
    """One rule with a wildcard, which Snakemake reads far sooner than a rule for each step."""
    steps = {step.name: (step.parents, " ".join(command)) for step, command in _commands(graph)}
    return f"""import json
STEPS = json.loads({json.dumps(steps)!r})
rule all:
    input: ["done/" + name for name in {graph.last_steps()!r}]
rule step:
    input: lambda wildcards: ["done/" + name for name in STEPS[wildcards.name][0]]
    output: touch("done/{{name}}")
    params: command=lambda wildcards: STEPS[wildcards.name][1]
    shell: "{{params.command}}"
"""


class Peer(NamedTuple):
    """`step_line` matches once in the output for each step that ran, or would run."""

    file: str
    write: Callable[[Graph], str]
    options: str
    step_line: str


PEERS = {
    "make": Peer("Makefile", _makefile, "-j {jobs}", r"^/"),
    "ninja": Peer("build.ninja", _ninja_file, "-j {jobs}", r"^\[\d+/\d+\] /"),
    "doit": Peer("dodo.py", _dodo, "-n {jobs} -P thread", r"^\.  n\d"),
    "task": Peer("Taskfile.yml", _taskfile, "-C {jobs}", r"^task: \[n\d"),
    "snakemake": Peer("Snakefile", _snakefile, "-c {jobs} --forceall", r"^(local)?rule step:"),
}


def installed_versions() -> dict[str, str | None]:
    names = [*PEERS, "turbo"]
    versions: dict[str, str | None] = dict.fromkeys(names)
    for name in filter(shutil.which, names):
        told = subprocess.run([name, "--version"], env=ENVIRONMENT, capture_output=True, text=True)
        number = re.search(r"\d+(\.\d+)+", told.stdout)
        versions[name] = number[0] if number else "of unknown version"
    return versions


def peer_entrants(
    root: Path, graph: Graph, names: list[str], jobs: int, *, dry_run: bool = False
) -> list[Entrant]:
    """Those of the named peers that are installed."""
    return [_entrant(root, graph, name, jobs, dry_run) for name in names if shutil.which(name)]


def _entrant(root: Path, graph: Graph, name: str, jobs: int, dry_run: bool) -> Entrant:
    peer = PEERS[name]
    directory = root / graph.name / name
    directory.mkdir(parents=True, exist_ok=True)
    (directory / peer.file).write_text(peer.write(graph), encoding="utf-8")
    dry = ["-n"] * dry_run
    return Entrant(
        " ".join([name, *dry]),
        [name, *peer.options.format(jobs=jobs).split(), *dry],
        directory,
        lambda output: len(re.findall(peer.step_line, output, re.M)) == len(graph.steps),
        slow=name == "snakemake",
    )
