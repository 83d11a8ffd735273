"""Plans and Runs as the page draws them."""

import shlex
from typing import Any

from swaw_async import Plan, RunRecord
from swaw_async.api.pictures import folded_picture, lay_out_picture, recorded_graph, to_svg
from swaw_async.protocol.errors import printable
from swaw_async.protocol.wording import counted
from swaw_async.web.plans.differences import Version

# Past these, a graph costs the browser more than it tells the reader, and the list is shown.
_MOST_BOXES = 1_000
_MOST_WIRES = 4_000
_BAND_WIDTH = 1_100


def _node(node: dict[str, Any], version: Version) -> dict[str, Any]:
    release, settings = node.get("moduleRelease"), node.get("settings", {})
    shown = {
        **{key: node.get(key) for key in ("id", "callable", "role", "skipped")},
        "module": f"{release['module']} {release['version']}" if release else None,
        "arguments": printable(shlex.join(node.get("arguments", ()))),
        "params": [
            printable(f"{name}={shlex.quote(value)}")
            for name, value in node.get("params", {}).items()
        ],
    }
    seldom = {
        "settings": settings and version.settings_of(node),
        "outputs": settings.get("outputs"),
        "awaitsItems": "each" in node,
    }
    return shown | {key: value for key, value in seldom.items() if value}


def _instances(count: int) -> str:
    return counted(count, "instance")


def _room_for_counts(count: int) -> str:
    """In a Run the page puts up to four states there, each as a shape and a number."""
    return _instances(count).ljust(min(4, count) * (3 + len(str(count))))


def _graph(plan: Plan, version: Version, *, is_run: bool) -> dict[str, Any]:
    picture = folded_picture(plan, _room_for_counts if is_run else _instances)
    is_drawn = 0 < len(picture.boxes) <= _MOST_BOXES
    drawing = lay_out_picture(picture, _BAND_WIDTH) if is_drawn else None
    if drawing and len(drawing["wires"]) > _MOST_WIRES:
        drawing = None
    nodes = [_node(node, version) for node in version.document["nodes"]]
    edges = [(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return {"nodes": nodes, "edges": edges, "drawing": drawing}


def plan_view(plan: Plan) -> dict[str, Any]:
    return {
        **_graph(plan, Version.of(plan), is_run=False),
        "questions": plan.questions,
        "warnings": [problem.to_json() for problem in plan.warnings],
    }


def plan_svg(plan: Plan) -> str:
    """The graph of `plan_view`, as a file."""
    return to_svg(folded_picture(plan, _instances))


def run_summary(record: RunRecord) -> dict[str, Any]:
    """A Run's row in the history. It has counts where they cost no reading of the journal."""
    summary = record.summary()
    return {
        "id": record.id,
        "node": record.call.node,
        "method": record.call.method,
        "names": record.names,
        "target": record.target,
        "startedAtUnixMs": record.started_at_ms,
        **{key: summary.get(key) for key in ("result", "counts", "sourceRunId")},
    }


def _given_params(record: RunRecord) -> dict[str, str]:
    """The values that the call gave, as its nodes got them, so that a path stays the same file."""
    given = record.started.call.get("params", {}) if record.started else {}
    params = {}
    for name, text in given.items():
        got = {one["params"][name] for one in record.plan["nodes"] if name in one.get("params", ())}
        params[name] = got.pop() if len(got) == 1 else text
    return params


def run_view(record: RunRecord) -> dict[str, Any]:
    """A Run with its own frozen plan, whatever the map has come to say."""
    graph = _graph(recorded_graph(record), Version(record.plan), is_run=True)
    return run_summary(record) | graph | {"params": _given_params(record)}
