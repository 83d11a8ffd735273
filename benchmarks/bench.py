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

    def compare_sizes(
        self,
        small: Project,
        large: Project,
        plans: list[Entrant],
        runs: list[Entrant],
        *,
        plan_rounds: int,
        run_rounds: int,
    ) -> dict[str, Timing]:
        """Holds ten times the work to its targets. Each list has the small project's call first."""
        with small.host(), large.host():
            timings = self.race(plans, plan_rounds)
            timings |= self.race([runs[0], runs[1]._replace(slow=True)], run_rounds)
            host_peak = large.host_peak_bytes()
        for before, after in (plans, runs):
            self.report.ratio(timings, after.name, before.name, 12)
        self.report.memory("host", host_peak, 1024)
        return timings
