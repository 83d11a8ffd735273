"""Finds what a node wrote where it may only read."""

import os
from collections.abc import Mapping, Sequence

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.places import nearest
from swaw_async.supervisor.data.input_list import Listed

_ADMIN_MODULE = "swaw/core/admin"


class ForeignWrites:
    def __init__(self, evidence: Evidence, mounts: Mapping[str, str]) -> None:
        self._evidence, self._places = evidence, evidence.places
        layout = evidence.layout
        named = {layout.path("map"): "map/", layout.modules: "modules/"}
        named |= {directory: f"the mount {name}" for directory, name in mounts.items()}
        self._areas = {self._path(directory): name for directory, name in named.items()}
        self._runs = os.path.dirname(evidence.run_directory) + "/"

    def _path(self, spelt: str) -> str:
        return self._places.of(spelt).path or spelt

    def of(self, number: int, inputs: Sequence[Listed]) -> dict[str, list[str]]:
        """The paths that a node changed, by the name of the place that they lie in."""
        node = self._evidence.traced[number]
        if node.release is not None and node.release.module == _ADMIN_MODULE:
            return {}
        own = {one.path: True for one in self._evidence.outputs_of(number)}
        given = {self._path(one.path): f"its input {one.name}" for one in inputs}
        producers = {one.producer for one in inputs}
        found: dict[str, list[str]] = {}
        changes = kind.LEFT | kind.REMOVED | kind.MADE_DIRECTORY
        for _, path, kinds, _ in self._evidence.log.of_node(number, changes):
            if kinds & kind.TEMPORARY:
                continue
            area = nearest(given, path) or self._directory_of_another(node.id, path)
            if area is None and not nearest(own, path):
                area = nearest(self._areas, path) or self._input_in_the_project(path, producers)
            if area is not None:
                found.setdefault(area, []).append(path)
        return found

    def _directory_of_another(self, node_id: str, path: str) -> str | None:
        evidence = self._evidence
        if path.startswith(self._runs) and not path.startswith(evidence.run_directory + "/"):
            return "the directory of a node of an earlier Run"
        owner = nearest(evidence.node_directories, path)
        return None if owner in (None, node_id) else f"the directory of {owner}"

    def _input_in_the_project(self, path: str, producers: set[str]) -> str | None:
        output = self._evidence.declared_output(path)
        producer = None if output is None else self._evidence.traced[output.node].id
        return f"its input from {producer}" if producer in producers else None
