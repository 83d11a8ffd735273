"""How one plan differs from another, in words for the one who is about to run it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from swaw_async import Plan
from swaw_async.api.browse import flow_texts
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import printable
from swaw_async.protocol.setting_text import settings_text

Kind = Literal["added", "removed", "changed"]
_Json = Mapping[str, Any]


class Version(NamedTuple):
    """A plan as in `plan.json`. If its nodes' `flow.toml`s are known, durations are spelt so."""

    document: _Json
    flow_texts: Mapping[str, Sequence[bytes]] = {}

    @classmethod
    def of(cls, plan: Plan) -> "Version":
        return cls(plan.to_json(), {node.id: flow_texts(node) for node in plan.map_nodes})

    def settings_of(self, node: _Json) -> dict[str, str]:
        texts = self.flow_texts.get(template_id(node["id"]), ())
        return settings_text(node.get("settings", {}), texts)


class _Difference(NamedTuple):
    """One of the whole plan has no node."""

    node: str | None
    kind: Kind
    text: str


def differences(before: Version, after: Version) -> list[dict[str, Any]]:
    """Each has `nodes`: one node, or the instances of one that all differ in that way."""
    found = [*_of_nodes(before, after), *_of_edges(before.document, after.document)]
    for key, name in (("questions", "the questions"), ("mounts", "the mounts' revisions")):
        if before.document.get(key) != after.document.get(key):
            found.append(_Difference(None, "changed", f"{name} have changed"))
    if not found and _callables(before.document) != _callables(after.document):
        found.append(_Difference(None, "changed", "the nodes stand in another order"))
    groups: dict[object, dict[str, Any]] = {}
    for node, kind, text in dict.fromkeys(found):
        group = groups.setdefault(
            (node and template_id(node), text), {"kind": kind, "text": printable(text), "nodes": []}
        )
        group["nodes"] += [node] if node else []
    return list(groups.values())


def _callables(document: _Json) -> list[str]:
    return [node["id"] for node in document["nodes"] if node["callable"]]


def _of_nodes(before: Version, after: Version) -> Iterator[_Difference]:
    old = {node["id"]: node for node in before.document["nodes"] if node["callable"]}
    for node in after.document["nodes"]:
        if not node["callable"]:
            continue
        was = old.pop(node["id"], None)
        if was is None:
            yield _Difference(node["id"], "added", "is new in the plan")
        elif was != node:
            texts = list(_of_a_node(was, node, before, after)) or ["is declared in another way"]
            yield from (_Difference(node["id"], "changed", text) for text in texts)
    yield from (_Difference(node_id, "removed", "is no longer in the plan") for node_id in old)


def _facts(node: _Json) -> dict[str, str | None]:
    release = node["moduleRelease"]
    return {
        "skipped": node.get("skipped"),
        "role": node["role"],
        "module": release and f"{release['module']} {release['version']}",
        "arguments": shlex.join(node["arguments"]) or None,
        **{f"parameter {name}": shlex.quote(one) for name, one in node.get("params", {}).items()},
    }


def _of_a_node(was: _Json, now: _Json, before: Version, after: Version) -> Iterator[str]:
    old, new = _facts(was) | before.settings_of(was), _facts(now) | after.settings_of(now)
    old_settings, new_settings = was.get("settings", {}), now.get("settings", {})
    for name in old | new:
        is_only_respelt = name in old_settings and old_settings[name] == new_settings.get(name)
        if old.get(name) != new.get(name) and not is_only_respelt:
            change = f"{old.get(name) or '(none)'} → {new.get(name) or '(none)'}"
            yield f"{name}: " + change.replace("\n", "; ")
    if old["module"] == new["module"] and was["moduleRelease"] != now["moduleRelease"]:
        yield "its module has other bytes"
    for key, name in (("probe", "its probe"), ("each", "where its items come from")):
        if was.get(key) != now.get(key):
            yield f"{name} has changed"


def _of_edges(before: _Json, after: _Json) -> Iterator[_Difference]:
    def edges(document: _Json) -> dict[tuple[str, str, str], None]:
        return dict.fromkeys(
            (one["to"], one["from"], one["kind"] if one.get("hard", True) else "even if it fails")
            for one in document["edges"]
        )

    old, new = edges(before), edges(after)
    staying = {one["id"] for one in before["nodes"]} & {one["id"] for one in after["nodes"]}
    for these, others, verb in ((new, old, "now waits"), (old, new, "no longer waits")):
        for edge in these:
            node, earlier, kind = edge
            is_own_instance = template_id(earlier) == template_id(node)
            if edge not in others and node in staying and not is_own_instance:
                yield _Difference(node, "changed", f"{verb} for {earlier} ({kind})")
