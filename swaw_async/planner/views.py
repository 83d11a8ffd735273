"""A plan as text, JSON or a picture. None of them reads the map again."""

import shlex

from swaw_async.graph.drawing.picture import Arrow, Box, Look, Picture
from swaw_async.graph.drawing.render import RENDERERS
from swaw_async.planner.plan import ALWAYS_SOFT, STEP_JOIN, Plan, PlanNode
from swaw_async.protocol.errors import printable, refuse
from swaw_async.protocol.wording import counted

FORMATS = ("text", "json", *RENDERERS)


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
    if not node.callable:
        return "between steps" if STEP_JOIN in node.id else "category", "join"
    return ("required", "outside") if node.role == "required" else ("", "solid")


def picture_of(plan: Plan) -> Picture:
    boxes = [Box(node.id, *_note_and_look(node)) for node in plan.nodes]
    arrows = [Arrow(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return Picture(str(plan.request), boxes, arrows)


def _text(plan: Plan) -> str:
    waits: dict[str, list[str]] = {node.id: [] for node in plan.nodes}
    for before, after, kind, hard in plan.edges:
        remark = "" if hard or kind in ALWAYS_SOFT else ", even if it fails"
        waits[after].append(f"    after {before} ({kind}{remark})")
    callables = sum(node.callable for node in plan.nodes)
    lines = [f"{plan.request}: {counted(callables, 'callable')}"]
    for node in plan.nodes:
        note, _ = _note_and_look(node)
        line = f"  {node.id}  [{note}]" if note else f"  {node.id}"
        if node.release:
            line += f"  {node.release}"
        if node.fixed or node.dynamic:
            line += "  " + printable(shlex.join(node.arguments)).replace("\n", "\\n")
        lines.append(line)
        for name, value in node.params.items():
            lines.append(printable(f"    with {name}={shlex.quote(value)}").replace("\n", "\\n"))
        if ready := node.contract.ready:
            sign, value = next(iter(ready.to_json().items()))
            lines.append(printable(f"    a service, ready by {sign} {value!r}"))
        if node.settings.locks:
            lines.append(f"    locks {', '.join(node.settings.locks)}")
        lines += waits[node.id]
    lines += (f"asks first: {question}" for question in plan.questions)
    return "\n".join([*lines, ""])
