"""The questions that `confirm` asks before a Run starts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.outline import Confirmation, Step
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.participants import Participants
from swaw_async.planner.plan import PlanNode
from swaw_async.planner.references import Reference, declarers_of, follow
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import nearest, printable
from swaw_async.protocol.params import filled, names_in
from swaw_async.protocol.tasks.task_file import task_name
from swaw_async.protocol.wording import some_of

_SHOWN_VALUES = 20


def confirmations(participants: Participants, steps: Sequence[Step]) -> tuple[Confirmation, ...]:
    """Each `confirm` that stands before a callable that will run.

    It is the callable's own, or that of a category above it or of a group that brings it in.
    """
    maps = participants.maps
    called = (*steps, *(step.probe for step in steps if step.probe))
    running = {step.id: step.node for step in called if step.node and not step.skipped}
    guarded: dict[Node, list[str]] = {}
    # Siblings share their categories, which are looked at once.
    above: dict[Node | None, list[Node]] = {}
    for node in running.values():
        if node.parent not in above:
            above[node.parent] = [one for one in _categories_above(node) if _declarer(maps, one)]
        for category in above[node.parent]:
            guarded.setdefault(category, []).append(node.id)
        if _declarer(maps, node):
            guarded[node] = [node.id]
    groups: dict[Node, list[str]] = {}
    for group in participants.playbooks:
        if _declarer(maps, group) and not participants.is_requested(group.id):
            members = [one.id for one in participants.members(group) if one.id in running]
            groups[group] = guarded.pop(group, []) + members
    return tuple(
        Confirmation(node, declarer, tuple(ids))
        for node, ids in (groups | guarded).items()
        if ids and (declarer := _declarer(maps, node))
    )


def _categories_above(node: Node) -> list[Node]:
    """The outermost comes first."""
    _, *categories = declarers_of(node)
    return categories[::-1]


def _declarer(maps: SkillMaps, node: Node) -> Node | None:
    """The node, or the first that it `extends`, whose `confirm` holds for it, if that asks."""
    if node.flow.confirm is None and "extends" not in node.flow.edges:
        return None
    pending, seen = [node], {node.id}
    while pending:
        current = pending.pop()
        if current.flow.confirm is not None:
            return current if current.flow.confirm else None
        for text in reversed(current.flow.edges.get("extends", ())):
            base = follow(maps, Reference(current, "extends", text))
            if base and base.id not in seen:
                seen.add(base.id)
                pending.append(base)
    return None


def confirm_of(maps: SkillMaps, node: Node) -> str | bool | None:
    """The nearest `confirm` that holds for a node, as it is written."""
    declarers = filter(None, (_declarer(maps, one) for one in declarers_of(node)))
    return next((one.flow.confirm for one in declarers), None)


def questions(
    maps: SkillMaps, found: Sequence[Confirmation], nodes: Iterable[PlanNode]
) -> tuple[str, ...]:
    """The texts, each once. A `$name` that is no parameter adds a warning to the maps' problems."""
    by_id: dict[str, list[PlanNode]] = {}
    for node in nodes if found else ():
        for called in filter(None, (node, node.probe)):
            if called.callable and not called.skipped:
                by_id.setdefault(template_id(called.id), []).append(called)
    texts = []
    for one in found:
        if guarded := [node for node_id in one.guarded for node in by_id.get(node_id, ())]:
            texts.append(_question(maps, one, guarded))
    return tuple(dict.fromkeys(texts))


def _question(maps: SkillMaps, confirmation: Confirmation, guarded: list[PlanNode]) -> str:
    node, declarer, _ = confirmation
    template = declarer.flow.confirm
    if not isinstance(template, str):
        return f"Run {task_name(node.id) if node.task_view else node.id}?"
    declared = {name for one in guarded for name in (*one.settings.params, *one.params)}
    to_come = [ItemNames(one.template.owners, {}) for one in guarded if one.template]
    for name in names_in(template):
        if name not in declared and not any(name in names for names in to_come):
            match = nearest(name, declared, cutoff=0.8)
            step = f"did you mean ${match}?" if match else f"declare params.{name}, or remove the $"
            message = f"${name} in confirm stays as it is written; {step}"
            problem = declarer.problem("unreplaced-name", message, "confirm")
            maps.problems.append(replace(problem, nodes=(), severity="warning"))

    def value_of(name: str) -> str | None:
        """The members of a group may differ, and then the question names every value."""
        values = dict.fromkeys(one.params[name] for one in guarded if name in one.params)
        return some_of(list(values), _SHOWN_VALUES).replace("\n", "\\n") if values else None

    return printable(filled(template, value_of).strip())
