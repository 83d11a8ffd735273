"""What a front end needs to show a picture: layouts, Gantt charts and Mermaid's limits."""

from typing import Any

from swaw_async.graph.drawing.gantt import to_gantt as to_gantt
from swaw_async.graph.drawing.layout import lay_out
from swaw_async.graph.drawing.mermaid_limits import mermaid_warnings as mermaid_warnings
from swaw_async.graph.drawing.picture import STROKES, Picture
from swaw_async.graph.drawing.svg import on_dark
from swaw_async.graph.drawing.svg import to_svg as to_svg
from swaw_async.home.runs.record import RunRecord
from swaw_async.planner.folding import folded_picture as folded_picture
from swaw_async.planner.plan import Edge, Plan, PlanNode, PlanRequest
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal


def strokes() -> dict[str, Any]:
    """How each kind of edge is drawn."""
    return {
        kind: {"light": stroke.colour, "dark": on_dark(stroke.colour), "dashed": stroke.dashed}
        for kind, stroke in STROKES.items()
    }


def lay_out_picture(picture: Picture, band_width: int) -> dict[str, Any] | None:
    """Where the boxes and wires lie, or None if the picture is too large to be laid out."""
    try:
        drawing = lay_out(picture, band_width)
    except Refusal:
        return None
    return drawing._asdict() | {
        "tiles": [tile._asdict() for tile in drawing.tiles],
        "frames": [frame._asdict() for frame in drawing.frames],
        "wires": [wire._asdict() for wire in drawing.wires],
    }


def recorded_graph(record: RunRecord) -> Plan:
    """As much of a Run's frozen plan as a picture shows. It has no releases, and cannot be run."""
    nodes = tuple(
        PlanNode(one["id"], one["callable"], one["role"], skipped=one.get("skipped"))
        for one in record.plan["nodes"]
    )
    edges = tuple(Edge(one["from"], one["to"], one["kind"]) for one in record.plan["edges"])
    return Plan(
        PlanRequest(record.call, Caller(record.directory, {}), names=record.names), nodes, edges
    )
