"""Plans and Runs as the page draws them."""

import hashlib
import shlex
from typing import Any

from swaw_async import Plan, RunRecord
from swaw_async.api.pictures import lay_out_plan, recorded_graph
from swaw_async.protocol.errors import printable

# Past these, a graph costs the browser more than it tells the reader, and the list is shown.
_MOST_NODES = 1_000
_MOST_WIRES = 4_000
_BAND_WIDTH = 1_100


def digest_of(plan: Plan) -> str:
    return hashlib.sha256(plan.to_bytes()).hexdigest()


def _node(node: dict[str, Any]) -> dict[str, Any]:
    release = node.get("moduleRelease")
    return {
        **{key: node.get(key) for key in ("id", "callable", "role", "skipped")},
        "module": f"{release['module']} {release['version']}" if release else None,
        "arguments": printable(shlex.join(node.get("arguments", ()))),
        "params": [
            printable(f"{name}={shlex.quote(value)}")
            for name, value in node.get("params", {}).items()
        ],
    }


def _graph(plan: Plan, nodes: list[dict[str, Any]]) -> dict[str, Any]:
    drawing = lay_out_plan(plan, _BAND_WIDTH) if 0 < len(nodes) <= _MOST_NODES else None
    if drawing and len(drawing["wires"]) > _MOST_WIRES:
        drawing = None
    edges = [(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return {"nodes": list(map(_node, nodes)), "edges": edges, "drawing": drawing}


def plan_view(plan: Plan) -> dict[str, Any]:
    return {
        **_graph(plan, [node.to_json() for node in plan.nodes]),
        "digest": digest_of(plan),
        "questions": plan.questions,
        "warnings": [problem.to_json() for problem in plan.warnings],
    }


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
    graph = _graph(recorded_graph(record), record.plan["nodes"])
    return run_summary(record) | graph | {"params": _given_params(record)}
