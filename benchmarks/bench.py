"""What every row is given: its sizes, its rounds, the projects and the report."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.graphs import Graph
from benchmarks.projects import Project
from benchmarks.report import Report
from benchmarks.timing import Entrant, Timing, race


@dataclass
class Bench:
    root: Path
    report: Report
    quick: bool
    given_rounds: int | None
    workflows: Path | None
    projects: dict[str, Project] = field(default_factory=dict)

    def rounds(self, usual: int) -> int:
        return self.given_rounds or (1 if self.quick else usual)

    def size(self, full: int) -> int:
        return max(20, full // 100) if self.quick else full

    def project(self, graph: Graph) -> Project:
        if graph.name not in self.projects:
            self.projects[graph.name] = Project(self.root, graph)
        return self.projects[graph.name]

    def race(self, entrants: list[Entrant], usual_rounds: int) -> dict[str, Timing]:
        timings = race(entrants, self.rounds(usual_rounds))
        self.report.timings(timings)
        return timings
