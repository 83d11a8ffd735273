"""Nodes, plans and Runs as pages for an agent. These functions read files."""

from collections.abc import Mapping

from swaw_async import DataHome, Plan, RunRecord
from swaw_async.api.browse import summarize
from swaw_async.api.skills import Saved
from swaw_async.api.tasks import params_of_task
from swaw_async.mcp import requests
from swaw_async.mcp.paging import (
    HEAD_BYTES,
    RESULT_BYTES,
    Document,
    clipped,
    log_page,
    paged,
    size_of,
    text_page,
)
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.events import NodeEnded, NodeReady
from swaw_async.protocol.skill import RESULT
from swaw_async.protocol.wording import some_of
from swaw_async.reports.hints import advice_on, hints_on
from swaw_async.reports.outputs import named_callable, outputs_of, result_of
from swaw_async.reports.text import ran_again, remarks_on, standing_events, state_of

_PAGE = 100
_HELP_BYTES = 12 * 1024
_FACTS_BYTES = 5 * 1024
_SCHEMA_BYTES = 10 * 1024
_TAIL_BYTES = 2000
_STATE_ORDER = ("failed", "running", "blocked", "skipped", "waiting", "succeeded")


def _without_blanks(document: Document) -> Document:
    return {key: value for key, value in document.items() if value not in (None, [], {})}


def help_page(home: DataHome, node: Document, request: requests.Help, text: str) -> Document:
    """`text` is the node's help, or its script if that was asked for."""
    children = node["children"]
    facts = {key: node[key] for key in node if key not in ("children", "help", "moduleRelease")}
    facts["params"] = params_of_task(home.layout, node["id"]) or node["settings"].get("params")
    # The schema has its own room, as it is what a call goes by.
    schema = clipped({"paramsSchema": facts.pop("paramsSchema")}, _SCHEMA_BYTES)
    head = clipped(_without_blanks(facts), _FACTS_BYTES) | schema | {"total": len(children)}
    room = min(_HELP_BYTES, HEAD_BYTES - 256 - size_of(head))
    page, head["nextTextOffset"] = text_page(text, request.text_offset, room)
    head["script" if request.script else "help"] = page
    ids = children[request.offset : request.offset + _PAGE]
    entries, _ = summarize(home.layout, ids, request.language)
    shown = ({"id": one.id, "callable": one.callable, "summary": one.summary} for one in entries)
    return paged(head, "children", shown, request.offset, len(children))


def saved_page(saved: Saved, node: Document, *, is_allowed: bool) -> Document:
    warnings = []
    if names := saved.undeclared_imports:
        step = "save it again with their packages as `dependencies`"
        warnings.append(f"the script imports {some_of(names, 20)}, which nothing declares; {step}")
    outputs = list(node["settings"].get("outputs", ()))
    if saved.names_the_result and RESULT not in outputs:
        step = 'to get it back as a value, add "result": "result.json" to `outputs`'
        warnings.append(f"the script names result.json, which is no output; {step}")
    if not is_allowed:
        warnings.append("this server will not run it; ask the user to add an --allow")
    return {
        "id": node["id"],
        "created": saved.is_new,
        "module": saved.publication.release.module,
        "version": saved.publication.release.version,
        "published": saved.publication.is_new,
        "paramsSchema": node["paramsSchema"],
        "outputs": outputs,
        "allowed": is_allowed,
        "warnings": warnings,
    }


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
        **advice_on(plan),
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


def _advice(record: RunRecord, of_plan: Mapping[str, list[str]]) -> Document:
    hints = [*of_plan.get("hints", ()), *hints_on(record)]
    if record.state == "running":
        hints.append("the Run goes on; call `status` with its runId and `waitSeconds` for its end")
    return _without_blanks({"warnings": of_plan.get("warnings"), "hints": hints})


def status_page(record: RunRecord, offset: int, of_plan: Mapping[str, list[str]]) -> Document:
    """`of_plan` is what `advice_on` gave, if this server has started the Run."""
    activities, reasons_to_run = _activities(record), ran_again(record)
    endings = {event.node: event for event in record.events_of(NodeEnded)}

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
                "outputs": outputs_of(record, node_id),
                "ranAgain": reasons_to_run.get(node_id),
                "hints": remarks_on(endings[node_id]) if node_id in endings else None,
                "usage": result.usage and result.usage.to_json(),
            }
        if shown["state"] == "failed" or record.call.method == "node" or record.names == (node_id,):
            for kind in ("stdout", "stderr"):
                end = log_page(record.log_path(node_id, kind), None, _TAIL_BYTES, _TAIL_BYTES)
                shown[kind] = end["text"] or None
                shown[f"{kind}Omitted"] = end["offset"] or None
        return _without_blanks(shown) | result_of(record, node_id)

    ids = sorted(record.callables, key=lambda one: _STATE_ORDER.index(state_of(record, one)))
    head = run_head(record) | {"directory": record.directory, "counts": record.counts}
    head |= _advice(record, of_plan)
    if not offset and (named := named_callable(record)):
        head |= result_of(record, named)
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
