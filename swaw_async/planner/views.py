"""A plan as text, JSON or a picture. None of them reads the map again."""

import shlex

from swaw_async.graph.drawing.picture import Arrow, Box, Look, Picture
from swaw_async.graph.drawing.render import RENDERERS
from swaw_async.planner.plan import ALWAYS_SOFT, STEP_JOIN, Plan, PlanNode
from swaw_async.protocol.each.declaration import MOST_LISTED
from swaw_async.protocol.each.ids import READING, template_id
from swaw_async.protocol.errors import printable, refuse
from swaw_async.protocol.wording import and_more, counted

FORMATS = ("text", "json", *RENDERERS)
_SHOWN_OF_MANY = 3


def render_plan(plan: Plan, format: str = "text") -> str:
    """The plan in one of the formats of `/.plan`."""
    if format not in FORMATS:
        raise refuse("usage", f"there is no format {format!r}; use one of {', '.join(FORMATS)}")
    if format == "json":
        return plan.to_bytes().decode()
    return _text(plan) if format == "text" else RENDERERS[format](picture_of(plan))


def _note_and_look(node: PlanNode) -> tuple[str, Look]:
    if node.skipped:
        return f"skipped: {node.skipped}", "faded"
    if not node.callable and node.id.endswith(READING):
        return "reads the items", "join"
    if not node.callable:
        return "between steps" if STEP_JOIN in node.id else "category", "join"
    return ("required", "outside") if node.role == "required" else ("", "solid")


def picture_of(plan: Plan) -> Picture:
    boxes = [Box(node.id, *_note_and_look(node)) for node in plan.nodes]
    arrows = [Arrow(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return Picture(str(plan.request), boxes, arrows)


def _left_out(plan: Plan) -> tuple[set[str], dict[str, str]]:
    """The instances that the text only counts, and the line in place of the first of each kind."""
    kinds: dict[str, list[str]] = {}
    for node in plan.nodes if plan.instances else ():
        if node.item is not None or "@" in node.id:
            kinds.setdefault(template_id(node.id), []).append(node.id)
    hidden: set[str] = set()
    lines = {}
    for kind, ids in kinds.items():
        if len(ids) > MOST_LISTED:
            hidden.update(ids[_SHOWN_OF_MANY:])
            more = f"{and_more(len(ids) - _SHOWN_OF_MANY)} instances of {kind}"
            lines[ids[_SHOWN_OF_MANY]] = f"  ... {more}; --format json lists all"
    return hidden, lines


def _text(plan: Plan) -> str:
    hidden, in_their_place = _left_out(plan)
    waits: dict[str, list[str]] = {node.id: [] for node in plan.nodes if node.id not in hidden}
    for before, after, kind, hard in plan.edges:
        if not hidden or (before not in hidden and after not in hidden):
            remark = "" if hard or kind in ALWAYS_SOFT else ", even if it fails"
            waits[after].append(f"    after {before} ({kind}{remark})")
    callables = sum(node.callable for node in plan.nodes)
    lines = [f"{plan.request}: {counted(callables, 'callable')}"]
    for node in plan.nodes:
        if node.id in in_their_place:
            lines.append(in_their_place[node.id])
        elif node.id in plan.instances and not node.callable:
            lines.append(
                f"  {node.id}  [all of its {counted(len(plan.instances[node.id]), 'instance')}]"
            )
        elif node.id not in hidden:
            _add_lines_of(node, lines)
            lines += waits[node.id]
    lines += (f"asks first: {question}" for question in plan.questions)
    return "\n".join([*lines, ""])


def _add_lines_of(node: PlanNode, lines: list[str]) -> None:
    note, _ = _note_and_look(node)
    line = f"  {node.id}  [{note}]" if note else f"  {node.id}"
    if node.release:
        line += f"  {node.release}"
    if node.fixed or node.dynamic:
        line += "  " + printable(shlex.join(node.arguments)).replace("\n", "\\n")
    lines.append(line)
    if node.template and node.callable:
        items = printable(str(node.template.each))
        lines.append(f"    one instance for each {items}, read during the Run")
    for name, value in node.params.items():
        lines.append(printable(f"    with {name}={shlex.quote(value)}").replace("\n", "\\n"))
    if ready := node.contract.ready:
        sign, value = next(iter(ready.to_json().items()))
        lines.append(printable(f"    a service, ready by {sign} {value!r}"))
    if node.settings.locks:
        lines.append(f"    locks {', '.join(node.settings.locks)}")
