"""Plans and Runs as the page draws them."""

import hashlib
import shlex
from collections.abc import Mapping
from typing import Any

from swaw_async.graph.drawing.layout import lay_out
from swaw_async.graph.drawing.picture import STROKES, Picture
from swaw_async.graph.drawing.svg import on_dark
from swaw_async.home.runs.record import RunRecord
from swaw_async.planner.plan import Edge, Plan, PlanNode, PlanRequest
from swaw_async.planner.views import picture_of
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, printable

# Past these, a graph costs the browser more than it tells the reader, and the list is shown.
MOST_NODES = 1_000
MOST_WIRES = 4_000
_BAND_WIDTH = 1_100


def strokes() -> dict[str, Any]:
    return {
        kind: {"light": stroke.colour, "dark": on_dark(stroke.colour), "dashed": stroke.dashed}
        for kind, stroke in STROKES.items()
    }


def digest_of(plan: Plan) -> str:
    return hashlib.sha256(plan.to_bytes()).hexdigest()


def _drawing(picture: Picture) -> dict[str, Any] | None:
    if not 0 < len(picture.boxes) <= MOST_NODES:
        return None
    try:
        drawing = lay_out(picture, _BAND_WIDTH)
    except Refusal:
        return None
    if len(drawing.wires) > MOST_WIRES:
        return None
    return drawing._asdict() | {
        "tiles": [tile._asdict() for tile in drawing.tiles],
        "frames": [frame._asdict() for frame in drawing.frames],
        "wires": [wire._asdict() for wire in drawing.wires],
    }


def _node(node: Mapping[str, Any]) -> dict[str, Any]:
    release = node.get("moduleRelease")
    return {
        **{key: node.get(key) for key in ("id", "callable", "role", "skipped")},
        "module": release and f"{release['module']} {release['version']}",
        "arguments": printable(shlex.join(node.get("arguments", ()))),
    }


def _graph(stored: Mapping[str, Any], picture: Picture) -> dict[str, Any]:
    nodes = [_node(node) for node in stored["nodes"]]
    return {"nodes": nodes, "edges": picture.arrows, "drawing": _drawing(picture)}


def plan_view(plan: Plan) -> dict[str, Any]:
    return {
        **_graph(plan.to_json(), picture_of(plan)),
        "digest": digest_of(plan),
        "warnings": [problem.to_json() for problem in plan.warnings],
    }


def run_summary(record: RunRecord) -> dict[str, Any]:
    """Counts are given where they cost no reading of the journal."""
    summary = record.summary()
    return {
        "id": record.id,
        "node": record.call.node,
        "method": record.call.method,
        "target": record.target,
        "startedAtUnixMs": record.started_at_ms,
        **{key: summary.get(key) for key in ("result", "counts", "sourceRunId")},
    }


def run_view(record: RunRecord, caller: Caller) -> dict[str, Any]:
    """The Run's own frozen plan, whatever the map says by now."""
    stored = record.plan
    nodes = tuple(
        PlanNode(one["id"], one["callable"], one["role"], skipped=one.get("skipped"))
        for one in stored["nodes"]
    )
    edges = tuple(Edge(one["from"], one["to"], one["kind"]) for one in stored["edges"])
    picture = picture_of(Plan(PlanRequest(record.call, caller), nodes, edges))
    return run_summary(record) | _graph(stored, picture)
