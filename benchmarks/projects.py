"""Writes a graph as a skill map, and makes the calls of swaw that are timed."""

import contextlib
import json
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

from benchmarks.graphs import Graph
from benchmarks.peers import program_path
from benchmarks.timing import ENVIRONMENT, Entrant, Invalid
from swaw_async.home.layout import Layout
from swaw_async.home.maps.editing import initialise, skill_bytes
from swaw_async.home.modules.publishing import publish
from swaw_async.protocol.flow import FLOW_SCHEMA
from swaw_async.protocol.skill import EXEC_MODULE, Skill

SWAW = str(Path(sysconfig.get_path("scripts"), "swaw"))
ROOT = "core/graph"


class Project:
    """A DataHome whose map holds one graph. A map that is already there is used again."""

    def __init__(self, root: Path, graph: Graph, program: str = SWAW) -> None:
        self._program = program
        self.directory = root / graph.name / "swaw"
        self.size = len(graph.steps)
        self.ids = [f"{ROOT}/{step.group}/{step.name}" for step in graph.steps]
        self._layout = Layout(str(self.directory / ".swaw"))
        self.runs = Path(self._layout.path("runs"))
        self.exports = Path(self._layout.path("export"))
        if not (complete := self.directory / "complete").exists():
            shutil.rmtree(self.directory, ignore_errors=True)
            self._write_map(graph)
            complete.touch()
        self.forget_runs()

    def _write_map(self, graph: Graph) -> None:
        initialise(self._layout)
        module = f"bench/tools/{graph.program}"
        with open(program_path(graph.program), "rb") as program:
            publish(self._layout, program, module, "1.0.0", graph.program)
        ids = {step.name: one for step, one in zip(graph.steps, self.ids, strict=True)}
        for step in graph.steps:
            directory = Path(self._layout.path("map", ids[step.name]))
            directory.mkdir(parents=True)
            if step.directory is None:
                skill = Skill(module, "1.*", graph.program, step.arguments)
            else:
                arguments = ("-C", step.directory, graph.program, *step.arguments)
                skill = Skill(EXEC_MODULE, "1.*", "exec", arguments)
            (directory / "skill.toml").write_bytes(skill_bytes(skill))
            if step.parents or step.flow:
                requires = json.dumps([ids[parent] for parent in step.parents])
                flow = f'schema = "{FLOW_SCHEMA}"\nrequires = {requires}\n{step.flow}'
                (directory / "flow.toml").write_bytes(flow.encode())

    def forget_runs(self) -> None:
        for space in ("runs", "cache", "export"):
            shutil.rmtree(self._layout.path(space), ignore_errors=True)

    def swaw(self, *words: str) -> str:
        done = subprocess.run(
            [self._program, *words],
            cwd=self.directory,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Invalid(f"`swaw {' '.join(words)}` failed in {self.directory}:\n{done.stderr}")
        return done.stdout

    @contextlib.contextmanager
    def host(self) -> Iterator[None]:
        """A new resident host, so that its peak memory is that of the calls in the block."""
        self.swaw("host", "stop")
        started = json.loads(self.swaw("host", "start", "--json"))
        try:
            yield
            # Calls fall back silently, and start-up on both sides would flatter a ratio.
            ended = json.loads(self.swaw("host", "status", "--json"))
            if ended["pid"] != started["pid"] or not ended["served"]:
                raise Invalid(f"the warm host did not serve the calls in {self.directory}")
        finally:
            with contextlib.suppress(Invalid):
                self.swaw("host", "stop")

    def host_peak_bytes(self) -> int | None:
        """Only Linux tells another process's peak."""
        try:
            pid = json.loads(self.swaw("host", "status", "--json"))["pid"]
        except Invalid:
            return None
        if not (pid and psutil.LINUX):
            return None
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
        return int(peak[1]) * 1024 if peak else None

    def host_read_bytes(self) -> int | None:
        """What the host and its ended children have read so far. Only Linux tells that."""
        pid = json.loads(self.swaw("host", "status", "--json"))["pid"]
        counters = Path(f"/proc/{pid}/io")
        if not counters.exists():
            return None
        read = re.search(r"rchar: (\d+)", counters.read_text())
        return int(read[1]) if read else None

    def call(self, name: str, words: str, line: str, count: int = 1) -> Entrant:
        """A call whose output must match the pattern `line` so many times."""
        return Entrant(
            name,
            [self._program, *words.split()],
            self.directory,
            lambda output: len(re.findall(line, output, re.M)) == count,
        )

    def run(self, name: str, options: str) -> Entrant:
        return self.call(name, f"{ROOT}/.tree {options}", f"^{self.size} succeeded, 0 failed")

    def run_with_hits(self, name: str, options: str, hits: Collection[str]) -> Entrant:
        """A Run whose record must show every node as succeeded, and just `hits` as cached."""

        def is_recorded_so(_output: str) -> bool:
            # RunIds sort by time. `swaw runs show` would count as a call that the host served.
            nodes = json.loads(max(self.runs.glob("*/run.json")).read_bytes())["nodes"]
            succeeded = {one for one, node in nodes.items() if node["state"] == "succeeded"}
            cached = {one for one, node in nodes.items() if node["reason"] == "cached"}
            return succeeded == set(self.ids) and cached == set(hits)

        return self.run(name, options)._replace(did_it_all=is_recorded_so)

    def plan(self, name: str, options: str = "") -> Entrant:
        return self.call(name, f"{ROOT}/.plan {options}", rf"^  {ROOT}/\S+  bench/", self.size)
