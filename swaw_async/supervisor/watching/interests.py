"""Which files matter to a plan, and to which of its nodes."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import UNIGNORED, FileSet
from swaw_async.home.sources.patterns import as_literal
from swaw_async.home.sources.walk import Barred
from swaw_async.home.tasks.source import task_file_path
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.names import is_within
from swaw_async.protocol.params import filled
from swaw_async.supervisor.data.reading.named_files import NamedFiles
from swaw_async.supervisor.watching.staleness import has_dependents
from swaw_async.system.files import is_inside


def _for_any_item(template: PlanNode) -> PlanNode:
    """A template with sources and outputs that cover those of whatever instances it will have."""
    contract = template.contract

    def pattern(text: str) -> str:
        given = template.params
        return filled(text, lambda name: as_literal(given[name]) if name in given else "*")

    sources, outputs = tuple(map(pattern, contract.sources)), {}
    for name, output in contract.outputs.items():
        parts = filled(output.collect or "", template.params.get).split("/")
        directory = "/".join(itertools.takewhile(lambda part: "$" not in part, parts))
        if directory and not any(is_within(one, directory) for one in sources):
            outputs[name] = output._replace(collect=directory)
    return template._replace(contract=contract._replace(sources=sources, outputs=outputs))


class Interests:
    """Without a plan, only the declarations matter. Making it blocks."""

    def __init__(
        self, layout: Layout, plan: Plan | None = None, tracked_despite_rules: Iterable[str] = ()
    ) -> None:
        self._layout = layout
        self._barred = Barred(os.path.realpath(layout.root))
        # The declared outputs of all nodes.
        self.outputs = self._barred
        self.readers: dict[FileSet, set[str]] = {}
        # The node that declares each output, but for the services, which may change theirs.
        self.makers: dict[str, str] = {}
        # Services that only a change to a file that their command names restarts.
        self.lasting_services: list[str] = []
        declarations = [task_file_path(layout), layout.modules]
        declarations += [layout.path("map"), layout.path("author")]
        if plan is not None:
            names = {name for names in plan.env_files for name in names}
            declarations += [os.path.join(layout.project, name) for name in names]
            self._add_nodes(plan)
        if UNIGNORED in self.readers and (tracked := self._set_of(tracked_despite_rules)):
            self.readers.setdefault(tracked, set()).update(self.readers[UNIGNORED])
        items = map(self._from_project, plan.item_sources if plan else ())
        self.declarations = (*self._set_of(declarations), *items)

    @property
    def sets(self) -> frozenset[FileSet]:
        return frozenset((self.declarations, *self.readers))

    def readers_of(self, sets: Collection[FileSet]) -> set[str]:
        return {node_id for one in sets for node_id in self.readers.get(one, ())}

    def _add_nodes(self, plan: Plan) -> None:
        probes = {node.contract.ready.node for node in plan.nodes if node.contract.ready}
        outputs: list[str] = []
        for node in plan.nodes:
            if not node.callable or node.skipped:
                continue
            if node.template is not None:
                node = _for_any_item(node)
            barred = self._barred.with_outputs(self._layout.project, node.contract)
            outputs += barred.outputs
            if named := self._set_of(self._named_paths(plan, node, barred)):
                self.readers.setdefault(named, set()).add(node.id)
            ready = node.contract.ready
            if not ready:
                self.makers |= dict.fromkeys(barred.outputs, node.id)
            if ready and not node.contract.sources and has_dependents(plan, node.id, ready.node):
                self.lasting_services.append(node.id)
            elif node.contract.sources or not (node.cleans or node.id in probes):
                self.readers.setdefault(node.contract.sources or UNIGNORED, set()).add(node.id)
        self.outputs = self._barred._replace(outputs=tuple(outputs))

    def _named_paths(self, plan: Plan, node: PlanNode, barred: Barred) -> Iterator[str]:
        """What a node reads beside its sources: Resources, and the files that its command names."""
        for source in node.contract.inputs.values():
            if path := plan.resources.get((source.space or "", source.path or "")):
                yield path
        if node.item_path:
            yield node.item_path
        if node.contract.sources or node.contract.ready:
            project = self._layout.project
            named = NamedFiles(self._layout, plan, node, self._layout.scratch)
            paths = [path for _, path in named.in_script(barred)]
            paths += [path for _, found in named.files(barred) for path in found]
            yield from (path for path in paths if is_inside(project, path))
            yield from named.paths.values()

    def _from_project(self, pattern: str) -> str:
        with contextlib.suppress(ValueError):  # It lies on another drive.
            if os.path.isabs(pattern):
                return os.path.relpath(pattern, self._layout.project).replace(os.sep, "/")
        return pattern

    def _set_of(self, paths: Iterable[str]) -> FileSet:
        patterns = set()
        for path in paths:
            with contextlib.suppress(ValueError):  # It lies on another drive.
                relative = os.path.relpath(path, self._layout.project)
                patterns.add(as_literal(relative.replace(os.sep, "/")))
        return tuple(sorted(patterns))
