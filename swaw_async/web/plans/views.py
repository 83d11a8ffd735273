"""A plan as the page draws it."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from swaw_async import Plan
from swaw_async.api.pictures import folded_picture, lay_out_picture, to_svg
from swaw_async.protocol.errors import printable
from swaw_async.protocol.wording import counted
from swaw_async.web.plans.differences import Version
from swaw_async.web.plans.environment import caller_variables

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


def graph_view(plan: Plan, version: Version, *, is_run: bool) -> dict[str, Any]:
    picture = folded_picture(plan, _room_for_counts if is_run else _instances)
    is_drawn = 0 < len(picture.boxes) <= _MOST_BOXES
    drawing = lay_out_picture(picture, _BAND_WIDTH) if is_drawn else None
    if drawing and len(drawing["wires"]) > _MOST_WIRES:
        drawing = None
    nodes = [_node(node, version) for node in version.document["nodes"]]
    edges = [(edge.before, edge.after, edge.kind) for edge in plan.edges]
    return {"nodes": nodes, "edges": edges, "drawing": drawing}


def values_from_variables(nodes: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The value of each parameter that has an `env`, if these nodes of a `plan.json` agree."""
    found: dict[str, set[str]] = {}
    with_env: set[str] = set()
    for node in nodes:
        declared = node.get("settings", {}).get("params", {})
        for name, value in node.get("params", {}).items():
            found.setdefault(name, set()).add(value)
            if "env" in declared.get(name, ()):
                with_env.add(name)
    return {name: found[name].pop() for name in sorted(with_env) if len(found[name]) == 1}


def plan_view(plan: Plan) -> dict[str, Any]:
    version = Version.of(plan)
    return {
        **graph_view(plan, version, is_run=False),
        "valuesFromVariables": values_from_variables(version.document["nodes"]),
        "questions": plan.questions,
        "variables": caller_variables(plan),
        "warnings": [problem.to_json() for problem in plan.warnings],
    }


def plan_svg(plan: Plan) -> str:
    """The graph of `plan_view`, as a file."""
    return to_svg(folded_picture(plan, _instances))
