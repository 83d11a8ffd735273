"""A plan as text, JSON or a picture. None of them reads the map again."""

import shlex

from swaw_async.graph.drawing.picture import Arrow, Box, Look, Picture
from swaw_async.graph.drawing.render import RENDERERS
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.errors import printable, refuse

FORMATS = ("text", "json", *RENDERERS)


def render_plan(plan: Plan, format: str = "text") -> str:
    """The plan in one of the formats of `/.plan`."""
    if format not in FORMATS:
        raise refuse("usage", f"there is no format {format!r}; use one of {', '.join(FORMATS)}")
    if format == "json":
        return plan.to_bytes().decode()
    return _text(plan) if format == "text" else RENDERERS[format](picture_of(plan))


def _note(node: PlanNode) -> str:
    if node.skipped:
        return f"skipped: {node.skipped}"
    if not node.callable:
        return "category"
    return "required" if node.role == "required" else ""


def _look(node: PlanNode) -> Look:
    if not node.callable:
        return "join"
    return "faded" if node.skipped else "outside" if node.role == "required" else "solid"


def picture_of(plan: Plan) -> Picture:
    boxes = [Box(node.id, _note(node), _look(node)) for node in plan.nodes]
    arrows = [Arrow(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return Picture(str(plan.request.target), boxes, arrows)


def _text(plan: Plan) -> str:
    waits: dict[str, list[str]] = {node.id: [] for node in plan.nodes}
    for before, after, kind, hard in plan.edges:
        is_softened = not hard and kind not in ("cleanup", "enhances")
        waits[after].append(f"    after {before} ({kind}{', even if it fails' * is_softened})")
    callables = sum(node.callable for node in plan.nodes)
    lines = [f"{plan.request.target}: {callables} callable{'s' * (callables != 1)}"]
    for node in plan.nodes:
        line = f"  {node.id}  [{note}]" if (note := _note(node)) else f"  {node.id}"
        if node.release:
            line += f"  {node.release}"
        if node.fixed or node.dynamic:
            line += "  " + printable(shlex.join(node.arguments)).replace("\n", "\\n")
        lines.append(line)
        lines += waits[node.id]
    return "\n".join([*lines, ""])
