"""The graphs that swaw and its peers all run."""

import csv
import graphlib
import random
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    """Only swaw reads `flow`, further lines of flow.toml, and `directory`, that of `exec -C`."""

    name: str
    group: str
    parents: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    flow: str = ""
    directory: str | None = None


class Graph(NamedTuple):
    """Every step runs `program` with its own arguments."""

    name: str
    program: str
    steps: list[Step]

    def last_steps(self) -> list[str]:
        needed = {parent for step in self.steps for parent in step.parents}
        return [step.name for step in self.steps if step.name not in needed]


def layered(size: int, layers: int = 20) -> Graph:
    """Layers of steps that do nothing, each with three prerequisites in the layer before."""
    width = size // layers
    chance = random.Random(size)
    steps = []
    for number in range(width * layers):
        layer = number // width
        before = range((layer - 1) * width, layer * width) if layer else ()
        parents = sorted(chance.sample(before, min(3, len(before))))
        steps.append(Step(f"n{number}", f"l{layer:02}", tuple(f"n{one}" for one in parents)))
    return Graph(f"layered-{size}", "true", steps)


def workflow(file: Path, jobs: int, lower_bound: float) -> Graph:
    """A recorded workflow as sleeps, scaled so that no schedule can beat `lower_bound` seconds.

    The file has tab-separated columns `task`, `seconds` and `parents` (separated by commas).
    """
    with file.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    seconds = {row["task"]: float(row["seconds"]) for row in rows}
    parents = {row["task"]: row["parents"].replace(",", " ").split() for row in rows}
    ends: dict[str, float] = {}
    for task in graphlib.TopologicalSorter(parents).static_order():
        ends[task] = seconds[task] + max((ends[one] for one in parents[task]), default=0)
    scale = lower_bound / max(*ends.values(), sum(seconds.values()) / jobs)
    steps = [
        Step(f"n{task}", "all", tuple(f"n{one}" for one in before), (f"{seconds[task] * scale:f}",))
        for task, before in parents.items()
    ]
    return Graph(f"{file.stem}-{lower_bound:g}s", "sleep", steps)
