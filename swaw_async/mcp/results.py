"""Nodes, plans and Runs as pages for an agent. These functions read files."""

from typing import Any

from swaw_async import DataHome, Plan, RunRecord
from swaw_async.api.browse import summarize
from swaw_async.api.tasks import params_of_task
from swaw_async.mcp import requests
from swaw_async.mcp.paging import RESULT_BYTES, Document, clipped, log_page, paged, text_page
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.events import NodeReady
from swaw_async.reports.text import standing_events, state_of

_PAGE = 100
_HELP_BYTES = 12 * 1024
_FACTS_BYTES = 5 * 1024
_TAIL_BYTES = 2000
_STATE_ORDER = ("failed", "running", "blocked", "skipped", "waiting", "succeeded")


def _without_blanks(document: Document) -> Document:
    return {key: value for key, value in document.items() if value not in (None, [], {})}


def help_page(home: DataHome, node: Document, request: requests.Help) -> Document:
    children, text = node["children"], node["help"] or ""
    facts = {key: node[key] for key in node if key not in ("children", "help", "moduleRelease")}
    facts["params"] = params_of_task(home.layout, node["id"]) or node["settings"].get("params")
    head = clipped(_without_blanks(facts), _FACTS_BYTES) | {"total": len(children)}
    head["help"], head["nextTextOffset"] = text_page(text, request.text_offset, _HELP_BYTES)
    ids = children[request.offset : request.offset + _PAGE]
    entries, _ = summarize(home.layout, ids, request.language)
    shown = ({"id": one.id, "callable": one.callable, "summary": one.summary} for one in entries)
    return paged(head, "children", shown, request.offset, len(children))


def plan_page(plan: Plan, offset: int) -> Document:
    nodes = plan.nodes[offset : offset + _PAGE]
    after: dict[str, list[str]] = {node.id: [] for node in nodes}
    for edge in plan.edges:
        if edge.after in after:
            after[edge.after].append(edge.before)
    items = (
        {
            "id": node.id,
            "callable": node.callable,
            "role": node.role,
            "module": str(node.release) if node.release else None,
            "arguments": list(node.arguments),
            "params": dict(node.params),
            "skipped": node.skipped,
            "after": after[node.id],
        }
        for node in nodes
    )
    head = {
        "target": str(plan.request),
        "callables": sum(node.callable for node in plan.nodes),
        "warnings": list(map(str, plan.warnings)),
        "questions": list(plan.questions),
        "total": len(plan.nodes),
    }
    return paged(head, "nodes", map(_without_blanks, items), offset, len(plan.nodes))


def run_head(record: RunRecord) -> Document:
    return {
        "runId": record.id,
        "target": record.target,
        "state": record.state,
        "ok": None if record.state == "running" else record.ok,
        "exitCode": record.exit_code,
        "error": record.error,
        "startedAtUnixMs": record.started_at_ms,
        "completedAtUnixMs": record.completed_at_ms,
    }


def _activities(record: RunRecord) -> dict[str, Document]:
    """The services that are ready now, and the nodes that wait for a lock."""
    found: dict[str, Document] = {}
    for node_id, event in standing_events(record).items():
        if isinstance(event, NodeReady):
            found[node_id] = {"ready": True}
        else:
            holder = {"lock": event.lock, "runId": event.holder_run_id, "node": event.holder_node}
            found[node_id] = {"state": "waiting", "waitsFor": holder}
    return found


def status_page(record: RunRecord, offset: int, **more: Any) -> Document:
    activities = _activities(record)

    def item(node_id: str) -> Document:
        shown: Document = {"id": node_id, "state": state_of(record, node_id)}
        shown |= activities.get(node_id, {})
        if result := record.nodes.get(node_id):
            shown |= {
                "reason": result.reason,
                "message": result.message,
                "exitCode": result.exit_code,
                "blockedBy": result.blocked_by,
                "attempts": result.attempts,
                "seconds": result.seconds,
                "outputs": dict(result.outputs),
                "usage": result.usage and result.usage.to_json(),
            }
        if shown["state"] == "failed" or record.call.method == "node" or record.names == (node_id,):
            for kind in ("stdout", "stderr"):
                end = log_page(record.log_path(node_id, kind), None, _TAIL_BYTES, _TAIL_BYTES)
                shown[kind] = end["text"] or None
                shown[f"{kind}Omitted"] = end["offset"] or None
        return _without_blanks(shown)

    ids = sorted(record.callables, key=lambda one: _STATE_ORDER.index(state_of(record, one)))
    head = run_head(record) | {"directory": record.directory, "counts": record.counts, **more}
    shown = map(item, ids[offset : offset + _PAGE])
    return paged(head | {"total": len(ids)}, "nodes", shown, offset, len(ids))


def _chosen_node(record: RunRecord, given: str | None) -> str:
    nodes = record.callables
    if given is None:
        if len(nodes) == 1:
            return nodes[0]
        failed = [node_id for node_id, node in record.nodes.items() if node.state == "failed"]
        running = [node_id for node_id in record.attempts if node_id not in record.nodes]
        if candidates := failed + running:
            return candidates[0]
        raise refuse("usage", "no node of this Run has failed; name one, as `status` lists them")
    if given not in nodes:
        step = did_you_mean(given, nodes[:5000], "`status` lists its nodes")
        raise refuse("unknown-node", f"the Run {record.id} has no node {quoted(given)}; {step}")
    return given


def logs_page(record: RunRecord, request: requests.Logs) -> Document:
    node_id = _chosen_node(record, request.node)
    latest = record.attempts.get(node_id, 0)
    if request.attempt is not None and request.attempt > latest:
        raise refuse("usage", f"there was no attempt {request.attempt}; the last was {latest}")
    streams = [request.stream] if request.stream else ["stdout", "stderr"]
    page: Document = {"runId": record.id, "node": node_id, "attempt": request.attempt or latest}
    room = (RESULT_BYTES - 1024 - len(node_id)) // len(streams)
    for stream in streams:
        kind = "jsonl" if stream == "structured" else stream
        path = record.log_path(node_id, kind, request.attempt)
        page[stream] = log_page(path, request.offset, request.limit, room)
    return page
