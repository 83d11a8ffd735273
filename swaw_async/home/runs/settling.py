"""Completes the record of a Run whose supervisor died."""

import contextlib
import glob
import os

from swaw_async.home.layout import Layout
from swaw_async.home.runs import record
from swaw_async.home.runs.journal import JOURNAL_FILE, read_events
from swaw_async.home.runs.record import LOGS, UNMASKED, RunRecord, ended_nodes
from swaw_async.protocol import reasons
from swaw_async.protocol.events import (
    Audited,
    NodeEnded,
    NodeStarted,
    Provenance,
    RunEnded,
    encode_event,
)
from swaw_async.protocol.records import NodeResult, ended_document, run_result
from swaw_async.protocol.spreading import spread


def settle_dead_run(layout: Layout, directory: str) -> RunRecord:
    """The final record. On a full or read-only disk it is not stored, but reads the same."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(layout.lock("settle"))
        running = RunRecord(directory, record.read_run_document(directory))
        if running.state != "running":
            return running
        events, length = read_events(directory)
        running.journal = events
        if events and isinstance(events[-1], RunEnded):
            closing: list[NodeEnded | RunEnded] = []
            result = events[-1].result
        else:
            # The Run is taken to have ended at its last sign of life.
            dated_ms = os.stat(os.path.join(directory, JOURNAL_FILE)).st_mtime_ns // 1_000_000
            at = max(dated_ms, events[-1].at_unix_ms if events else running.started_at_ms)
            result = run_result(at, error="interrupted: the supervisor ended before the Run did")
            closing = [*_end_remaining_nodes(running, at), RunEnded(at, result)]
        for unmasked in glob.glob(f"*{UNMASKED}", root_dir=os.path.join(directory, LOGS)):
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(directory, LOGS, unmasked))
        nodes = ended_nodes([*events, *closing])
        nodes = {one: nodes[one] for one in running.callables if one in nodes} | nodes
        document = ended_document(running.to_json(), result, nodes)
        for audited in running.events_of(Audited):
            document |= audited.for_run_document()
        with contextlib.suppress(OSError):
            with open(os.path.join(directory, JOURNAL_FILE), "r+b") as journal:
                journal.truncate(length)
                journal.seek(length)
                journal.write(b"".join(map(encode_event, closing)))
            for node_id in nodes:
                with contextlib.suppress(OSError):
                    os.makedirs(running.node_directory(node_id), exist_ok=True)
            record.write_run_document(directory, document)
        return RunRecord(directory, document, nodes)


def _end_remaining_nodes(running: RunRecord, at: int) -> list[NodeEnded]:
    """An event for each callable whose result the supervisor did not record."""
    ended = ended_nodes(running.journal)
    skipped = [node for node in running.plan["nodes"] if node.get("skipped")]
    known = {node["id"]: NodeResult("skipped", node["skipped"]) for node in skipped}
    for event in running.events_of(NodeStarted):
        first = NodeResult("failed", reasons.INTERRUPTED, started_at_ms=event.at_unix_ms)
        result = known.setdefault(event.node, first)
        result.attempts = event.attempt
        result.completed_at_ms = at
    edges = ((one["from"], one["to"]) for one in running.plan["edges"] if one.get("hard", True))
    results = spread(known | ended, edges)
    # Only blocking is taken over. Any other node that never started was skipped by the crash.
    blocked = {one: result for one, result in results.items() if result.state == "blocked"}
    decided = blocked | known
    never_started = NodeResult("skipped", reasons.INTERRUPTED)
    remaining = [one for one in running.callables if one not in ended]
    return [NodeEnded(at, one, decided.get(one, never_started), Provenance()) for one in remaining]
