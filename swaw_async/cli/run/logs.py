"""`swaw runs logs`: stored output, of one node as it was or of all with labels."""

import json
import os
from typing import Any

from swaw_async import RunRecord
from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.api.history import Tail, event_batches
from swaw_async.cli.console import Console
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.labelled_output import LineLabeller
from swaw_async.protocol.each.ids import is_instance_of
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.events import FannedOut, NodeEnded, NodeEvent, NodeStarted
from swaw_async.protocol.names import id_of_callable
from swaw_async.protocol.records import STDOUT

_JSON_LIMIT = 1024 * 1024


class _Log:
    """One attempt's log, printed as far as it has been written."""

    def __init__(self, console: Console, path: str, label: str | None) -> None:
        self._console = console
        self._tail = Tail(path)
        self._labeller = LineLabeller(label) if label else None

    async def catch_up(self, *, is_complete: bool) -> None:
        async for chunk in self._tail.chunks():
            self._console.write(STDOUT, self._labeller.feed(chunk) if self._labeller else chunk)
            await self._console.drain()
        if is_complete and self._labeller:
            self._console.write(STDOUT, self._labeller.finish())


async def show_logs(call: Invocation) -> int:
    options = call.options
    home = call.open_home()
    if options.follow and (options.json or options.attempt):
        raise refuse("usage", "-f follows every attempt as it is; leave out --json and --attempt")
    record = await home.record(options.run)
    kind = "stderr" if options.stderr else "stdout"
    if options.structured:
        kind = "jsonl"
    nodes = await off_loop(lambda: _chosen_nodes(record, options.node, options.attempt))
    is_labelled = len(nodes) > 1 or (options.node is None and record.call.method != "node")
    if options.json:
        logs = await off_loop(lambda: [_as_json(record, n, kind, options.attempt) for n in nodes])
        call.console.json({"runId": record.id, "logs": logs})
    elif options.follow and record.state == "running":
        await _follow(call.console, home, record, set(nodes), kind, is_labelled)
    else:
        for node_id in nodes:
            path = record.log_path(node_id, kind, options.attempt)
            log = _Log(call.console, path, node_id if is_labelled else None)
            await log.catch_up(is_complete=True)
        if not is_labelled and options.attempt is None and record.attempts.get(nodes[0], 0) > 1:
            last = record.attempts[nodes[0]]
            call.console.err(f"[NOTE] this was attempt {last}; --attempt N shows an earlier one")
    return 0


def _chosen_nodes(record: RunRecord, node: str | None, attempt: int | None) -> list[str]:
    nodes = record.callables
    if node is not None:
        node = node.removesuffix("/")
        node = node if node in nodes else id_of_callable(node)
        chosen = [node] if node in nodes else [one for one in nodes if is_instance_of(one, node)]
        if not chosen:
            step = did_you_mean(node, nodes[:5000], "`swaw runs show` lists its nodes")
            raise refuse("unknown-node", f"the Run {record.id} has no node {quoted(node)}; {step}")
        nodes = chosen
    most = max((record.attempts.get(one, 0) for one in nodes), default=0)
    if attempt is not None and attempt > most:
        raise refuse("usage", f"there was no attempt {attempt}; the last was {most}")
    return nodes


async def _follow(
    console: Console, home: DataHome, record: RunRecord, nodes: set[str], kind: str, labelled: bool
) -> None:
    open_logs: dict[str, _Log] = {}
    async for events in event_batches(home.layout, record):
        for event in events:
            if isinstance(event, FannedOut) and not nodes.isdisjoint(event.templates):
                nodes.difference_update(event.templates)
                nodes.update(one["id"] for one in event.nodes if one["callable"])
                labelled = True
            if not isinstance(event, NodeEvent) or event.node not in nodes:
                continue
            node_id = event.node
            if node_id in open_logs:
                await open_logs.pop(node_id).catch_up(is_complete=True)
            if isinstance(event, NodeStarted):
                path = record.log_path(node_id, kind, event.attempt)
                open_logs[node_id] = _Log(console, path, node_id if labelled else None)
            elif isinstance(event, NodeEnded):
                nodes.remove(node_id)
        for log in open_logs.values():
            await log.catch_up(is_complete=False)
        if not nodes and not labelled:
            return


def _as_json(record: RunRecord, node_id: str, kind: str, attempt: int | None) -> dict[str, Any]:
    path = record.log_path(node_id, kind, attempt)
    size = os.path.getsize(path) if os.path.exists(path) else 0
    text = record.log_tail(node_id, kind, _JSON_LIMIT, attempt).decode(errors="replace")
    entry: dict[str, Any] = {"node": node_id, "length": size, "truncated": size > _JSON_LIMIT}
    if kind == "jsonl":
        lines = filter(str.strip, text.split("\n"))
        return {**entry, "entries": [_structured(line) for line in lines]}
    return {**entry, "text": text}


def _structured(line: str) -> dict[str, Any]:
    """One entry of a structured log. A line that is no JSON object becomes its message."""
    try:
        entry = json.loads(line, parse_constant=str)
    except (ValueError, RecursionError):
        entry = None
    return entry if isinstance(entry, dict) else {"level": None, "message": line}
