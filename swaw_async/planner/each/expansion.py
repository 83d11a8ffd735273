"""Replaces templates with their instances: in a plan, and in a Run once items can be read."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node
from swaw_async.planner.callables import Callables
from swaw_async.planner.each import checks
from swaw_async.planner.each.copies import Copier, Copies
from swaw_async.planner.each.fans import Fan, fans_of
from swaw_async.planner.each.items import ItemReader
from swaw_async.planner.each.picks import Picks
from swaw_async.planner.params.item_names import captured_names
from swaw_async.planner.plan import Edge, Instances, Item, Plan, PlanNode, as_join
from swaw_async.protocol.each.declaration import MOST_INSTANCES
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.params import names_in
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import is_spelt_inside

_MOST_DECLARED = 512 * 2**20
_BYTES_PER_ENTRY = 64


class Growth(NamedTuple):
    """What a Run gains. The `templates` stand for their `instances` from now on."""

    root: str
    items: int
    templates: list[str]
    nodes: list[PlanNode]
    edges: list[Edge]
    instances: Instances
    resources: Mapping[tuple[str, str], str]
    notices: list[str]


@dataclass(frozen=True, slots=True)
class GrowingPlan(Plan):
    """A plan with `each.from`. Its expander makes the instances that only the Run can know."""

    expander: "Expander" = field(kw_only=True, repr=False, compare=False)


def _size_of(template: PlanNode) -> int:
    """About how many bytes each instance needs for its own variables and paths."""
    contract, values = template.contract, template.params
    texts = [*template.settings.env.values(), *values, *contract.sources, *contract.inputs]
    texts += [one.collect or one.path for one in contract.outputs.values()]
    filled_in = sum(len(values.get(name, "")) for text in texts for name in names_in(text))
    return sum(map(len, texts)) + filled_in + len(texts) * _BYTES_PER_ENTRY


class Expander:
    def __init__(self, layout: Layout, callables: Callables, picks: Picks) -> None:
        self._layout, self._callables, self._picks = layout, callables, picks
        self._claims = checks.OutputClaims()
        self._made = self._declared = 0
        self.instances: dict[str, Sequence[tuple[int, str]]] = {}
        # The roots whose items have been read, and the names of those items' values.
        self.roots: set[str] = set()
        self.names: set[str] = set()
        # For each root that has read files or a sheet: its owner, itself, and those files.
        self.files_read: list[tuple[Node, str, Sequence[str]]] = []
        self.item_sources: list[str] = []
        # The roots of which values have picked only some items, though a node outside waits.
        self._awaited_in_part: list[str] = []

    def for_a_run(self) -> "Expander":
        """A plan can be run many times, so no Run changes the plan's own."""
        return Expander(self._layout, self._callables.with_own_problems(), self._picks)

    def expand(
        self, nodes: Sequence[PlanNode], edges: Sequence[Edge]
    ) -> tuple[list[PlanNode], list[Edge]]:
        """Makes every instance that need not wait for a node. The edges come back in no order.

        What is wrong joins the problems of the callables.
        """
        fans = fans_of(nodes, edges)
        while due := [one for one in fans if one.each.source is None or not one.callables]:
            nodes, edges = self._expand_once(due, nodes, edges)
            is_nested = any(len(n.template.owners) > 1 for f in due for n in f.nodes if n.template)
            fans = fans_of(nodes, edges) if is_nested else [one for one in fans if one not in due]
        pending = {fan.root for fan in fans}
        return [
            as_join(one) if one.template and one.template_root not in pending else one
            for one in nodes
        ], list(edges)

    def _expand_once(
        self, fans: list[Fan], nodes: Sequence[PlanNode], edges: Sequence[Edge]
    ) -> tuple[list[PlanNode], list[Edge]]:
        replaced = {node.id: [as_join(node)] for fan in fans for node in fan.nodes}
        copied: set[str] = set()
        added: list[Edge] = []
        to_cleanups: list[Edge] = []
        for fan in fans:
            if not fan.callables:  # All are skipped, so no items are needed.
                continue
            try:
                reader = self._reader(fan)
                if not (items := reader.read()):
                    raise reader.why_none(fan.root)
                copies = self._copy(fan, reader, items, fan.leaving)
            except Refusal as refusal:
                self._callables.problems.extend(refusal.problems)
                continue
            self._note_sources(fan, reader, items)
            for node in fan.nodes:
                join = replaced[node.id] if node.id in fan.leaving else []
                replaced[node.id] = copies.nodes[node.id] + join
            copied.update(copies.nodes)
            added += copies.edges
            to_cleanups += copies.to_cleanups
        kept = [edge for edge in (*edges, *to_cleanups) if edge.after not in copied]
        return [one for node in nodes for one in replaced.get(node.id, (node,))], kept + added

    def grow(
        self, fan: Fan, artifact: str | None, sift: Callable[[list[Item]], list[Item]]
    ) -> Growth:
        """The instances of an `each.from`, or a Refusal. `sift` leaves out what is no item."""
        problems = self._callables.problems
        problems.clear()
        self.instances = {}
        reader = self._reader(fan)
        items = sift(reader.read(artifact))
        templates = [node.id for node in fan.nodes]
        copies = self._copy(fan, reader, items, set(templates))
        nodes = [one for template in templates for one in copies.nodes[template]]
        nodes, edges = self.expand(nodes, copies.edges + copies.to_cleanups)
        if errors := [one for one in problems if one.severity == "error"]:
            raise Refusal(*errors)
        count = len(copies.nodes[templates[0]])
        resources = dict(self._callables.contracts.resources)
        notices = [str(one) for one in problems] + self.notes_on_picks()
        if not items:
            notices.append(f"there is no {fan.each} for {fan.root}")
        return Growth(fan.root, count, templates, nodes, edges, self.instances, resources, notices)

    def notes_on_picks(self) -> list[str]:
        """Says, once, that a gather will not be whole."""
        roots, self._awaited_in_part = self._awaited_in_part, []
        cause = f"what waits for {some_of(roots, 3)} gets only the instances that this call picks"
        return [cause] if roots else []

    def _reader(self, fan: Fan) -> ItemReader:
        first, project = fan.callables[0], self._layout.project
        captured = captured_names(fan.each, first.settings.params)
        given = {name: value for name, value in first.params.items() if name not in captured}
        for name, path in first.path_params.items():
            if is_spelt_inside(project, path):
                given[name] = os.path.relpath(path, project).replace(os.sep, "/")
        outer: Mapping[str, str] = first.item.values if first.item else {}
        view = self._callables.contracts.view
        return ItemReader(self._layout, view, fan.owner, {**given, **outer})

    def _note_sources(self, fan: Fan, reader: ItemReader, items: list[Item]) -> None:
        paths = (
            [reader.sheet_path] if reader.sheet_path else [one.path for one in items if one.path]
        )
        self.files_read.append((fan.owner, fan.root, paths))
        self.item_sources += reader.globs

    def _picked(self, fan: Fan, reader: ItemReader, items: list[Item]) -> list[Item]:
        self.roots.add(fan.root)
        self.names.update(reader.names)
        named = self._picks.by_ids(fan.root, items, is_needed_whole=fan.is_awaited)
        picked = self._picks.by_values(named)
        if named and not picked:
            raise reader.refusal("unknown-item", self._picks.no_match(fan.root, named), "")
        if len(picked) < len(named) and fan.is_awaited:
            self._awaited_in_part.append(fan.root)
        return picked

    def _copy(
        self, fan: Fan, reader: ItemReader, items: list[Item], joins: Collection[str]
    ) -> Copies:
        items = self._picked(fan, reader, items)
        self._made += len(items) * len(fan.callables)
        if self._made > MOST_INSTANCES:
            cause = f"with those of {fan.root}, the Run has over {MOST_INSTANCES:,} instances"
            raise reader.refusal("too-large", f"{cause}; split the work", "")
        self._declared += len(items) * sum(map(_size_of, fan.callables))
        if self._declared > _MOST_DECLARED:
            cause = f"with those of {fan.root}, the variables and paths of all instances"
            cause += f" come to over {_MOST_DECLARED // 2**20} MiB"
            raise reader.refusal("too-large", f"{cause}; split the work, or declare less", "")
        problems = self._callables.problems
        problems_before = len(problems)
        copies = Copier(fan, items, self._picks, self._callables).copy(joins)
        if errors := [one for one in problems[problems_before:] if one.severity == "error"]:
            raise Refusal(*errors)
        for template in fan.callables:
            self._check(reader, template, copies.nodes[template.id])
            self.instances[template.id] = copies.members[template.id]
        return copies

    def _check(self, reader: ItemReader, template: PlanNode, copies: list[PlanNode]) -> None:
        problem = checks.heading_in_script(template, reader.headings)
        if template.template and len(template.template.owners) == 1:
            problem = problem or checks.unknown_name(template, copies)
            problem = problem or self._claims.add(template, copies)
            if reader.pattern and reader.is_in_the_project:
                project = self._layout.project
                problem = problem or checks.output_among_items(
                    reader.pattern, project, template, copies
                )
        if problem:
            raise Refusal(problem)
