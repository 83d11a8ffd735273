"""The `runs` space: finding Runs, settling those whose supervisor is gone, and pruning."""

import contextlib
import glob
import os
import re
import time
from collections.abc import Iterator

from swaw_async.home.layout import Layout
from swaw_async.home.runs import lock as run_lock
from swaw_async.home.runs.journal import JOURNAL_FILE, encode_event, read_events
from swaw_async.home.runs.record import (
    LOGS,
    RUN_FILE,
    UNMASKED,
    RunRecord,
    ended_nodes,
    read_run_document,
    write_run_document,
)
from swaw_async.protocol.errors import Refusal, io_refusal, quoted, refuse
from swaw_async.protocol.records import Event, NodeResult, ended_document, run_result
from swaw_async.system.clock import now_ms
from swaw_async.system.files import is_link, remove_tree, replace

INTERRUPTED = "interrupted: the supervisor ended before the Run did"
_is_run_id = re.compile("[0-9a-f]{32}").fullmatch
_DOOMED = ".pruned-"


def new_run_id() -> str:
    """A UUIDv7. Its 12 spare bits hold the fraction of the millisecond, so ids sort by time."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    random = int.from_bytes(os.urandom(8)) >> 2 | 1 << 63
    return f"{milliseconds:012x}7{nanoseconds * 4096 // 1_000_000:03x}{random:016x}"


def _created_ms(run_id: str) -> int:
    return int(run_id[:12], 16)


def is_live(run_directory: str) -> bool:
    return run_lock.is_held(os.path.join(run_directory, JOURNAL_FILE))


class RunStore:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.root = layout.path("runs")

    def ids(self) -> list[str]:
        """Newest first."""
        try:
            return sorted(filter(_is_run_id, os.listdir(self.root)), reverse=True)
        except FileNotFoundError:
            return []

    def _is_recorded(self, run_id: str) -> bool:
        return os.path.exists(os.path.join(self.root, run_id, RUN_FILE))

    def find(self, name: str) -> RunRecord:
        """A Run by its id, a unique prefix or suffix, or `last`."""
        wanted = name.lower()
        ids = [wanted] if _is_run_id(wanted) else self.ids()
        if wanted != "last":
            ids = [one for one in ids if wanted and wanted in (one[: len(name)], one[-len(name) :])]
        recorded = filter(self._is_recorded, ids)
        first = next(recorded, None)
        if first is None:
            message = f"there is no Run {quoted(name)}; `swaw runs list` shows the Runs"
            raise refuse("unknown-run", message)
        if wanted != "last" and (second := next(recorded, None)):
            message = f"{name!r} fits {first}, {second} and perhaps more; give more of the id"
            raise refuse("ambiguous-run", message)
        return self.open(first)

    def open(self, run_id: str) -> RunRecord:
        directory = os.path.join(self.root, run_id)
        record = RunRecord(directory, read_run_document(directory, with_nodes=False))
        # Swaw Harness keeps no journal, so nothing tells whether its Runs are still going.
        is_ours = record.state == "running" and os.path.exists(
            os.path.join(directory, JOURNAL_FILE)
        )
        return self._settle(directory) if is_ours and not is_live(directory) else record

    def records(self, damaged: list[Refusal] | None = None) -> Iterator[RunRecord]:
        """Newest first. Records that cannot be read are passed over, and join `damaged`."""
        for run_id in self.ids():
            try:
                yield self.open(run_id)
            except (FileNotFoundError, NotADirectoryError):
                continue  # It is being created or pruned.
            except (Refusal, OSError) as error:
                if damaged is not None:
                    damaged.append(error if isinstance(error, Refusal) else io_refusal(error))

    def chain(self, record: RunRecord) -> Iterator[RunRecord]:
        """The Run, the one that it resumes, and so on back, as far as they are on record."""
        with contextlib.suppress(Refusal):
            yield record
            while (source := record.source_run_id) and source < record.id:
                yield (record := self.find(source))

    def _in_use(self, run_ids: list[str]) -> set[str]:
        """The live Runs, and those that they may still copy results from."""
        found = {one for one in run_ids if is_live(os.path.join(self.root, one))}
        for run_id in list(found):
            with contextlib.suppress(Refusal, OSError):
                found.update(record.id for record in self.chain(self.open(run_id)))
        return found

    def _settle(self, directory: str) -> RunRecord:
        with contextlib.ExitStack() as stack:
            # On a full or read-only disk the Run still reads as interrupted.
            with contextlib.suppress(OSError):
                stack.enter_context(self._layout.lock("settle"))
            running = RunRecord(directory, read_run_document(directory))
            if running.state != "running":
                return running
            events, length = read_events(directory)
            closing = _closing_events(running, events)
            for unmasked in glob.glob(f"*{UNMASKED}", root_dir=os.path.join(directory, LOGS)):
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(directory, LOGS, unmasked))
            events += closing
            nodes = ended_nodes(events)
            nodes = {one: nodes[one] for one in running.callables if one in nodes} | nodes
            document = ended_document(running.to_json(), events[-1]["result"], nodes)
            with contextlib.suppress(OSError):
                with open(os.path.join(directory, JOURNAL_FILE), "r+b") as journal:
                    journal.truncate(length)
                    journal.seek(length)
                    journal.write(b"".join(map(encode_event, closing)))
                for node_id in nodes:
                    with contextlib.suppress(OSError):
                        os.makedirs(running.node_directory(node_id), exist_ok=True)
                write_run_document(directory, document)
            return RunRecord(directory, document, nodes)

    def prune(self, keep: int | None, older_than: float | None) -> list[str]:
        """Removes Runs beyond the newest `keep` that are older than so many seconds."""
        recorded = [run_id for run_id in self.ids() if self._is_recorded(run_id)]
        cutoff = now_ms() - (older_than or 0) * 1000
        doomed = [one for one in recorded[keep or 0 :] if _created_ms(one) <= cutoff]
        # A supervisor that died while creating its Run left a directory without a record.
        abandoned = set(self.ids()).difference(recorded)
        doomed += [one for one in abandoned if _created_ms(one) < now_ms() - 3_600_000]
        removed, in_use = [], self._in_use(self.ids())
        for run_id in doomed:
            directory = os.path.join(self.root, run_id)
            with contextlib.suppress(FileNotFoundError):
                if is_link(os.lstat(directory)) or run_id not in in_use:
                    # Renamed first, so that nobody reads a half-removed Run.
                    replace(directory, os.path.join(self.root, _DOOMED + run_id))
                    removed.append(run_id)
        for name in os.listdir(self.root) if os.path.isdir(self.root) else ():
            if name.startswith(_DOOMED):
                with contextlib.suppress(FileNotFoundError):
                    remove_tree(os.path.join(self.root, name))
        return removed


def _closing_events(running: RunRecord, events: list[Event]) -> list[Event]:
    """What a dead supervisor left unsaid. Its last sign of life stands for the Run's end."""
    if events and events[-1]["event"] == "run-ended":
        return []
    dated_ms = os.stat(os.path.join(running.directory, JOURNAL_FILE)).st_mtime_ns // 1_000_000
    at = max(dated_ms, events[-1]["atUnixMs"] if events else running.started_at_ms)
    begun: dict[str, NodeResult] = {}
    for event in (event for event in events if event["event"] == "node-started"):
        first = NodeResult("failed", "interrupted", started_at_ms=event["atUnixMs"])
        result = begun.setdefault(event["node"], first)
        result.attempts, result.completed_at_ms = event["attempt"], at
    ended = ended_nodes(events)
    upstream: dict[str, list[str]] = {}
    for edge in running.plan["edges"]:
        if edge.get("hard", True):
            upstream.setdefault(edge["to"], []).append(edge["from"])
    culprits: dict[str, str] = {}
    closing: list[Event] = []
    for node in running.plan["nodes"]:
        node_id, known = node["id"], ended.get(node["id"])
        if known and known.state == "failed" and known.reason not in ("cancelled", "interrupted"):
            culprits[node_id] = node_id
        elif failed := [culprits[one] for one in upstream.get(node_id, ()) if one in culprits]:
            culprits[node_id] = min(failed)
        if known or not node["callable"]:
            continue
        if node_id in begun:
            result = begun[node_id]
        elif node_id in culprits and not node.get("skipped"):
            result = NodeResult("blocked", blocked_by=culprits[node_id])
        else:
            result = NodeResult("skipped", node.get("skipped", "interrupted"))
        closing.append({"event": "node-ended", "atUnixMs": at, "node": node_id, **result.to_json()})
    end = {"event": "run-ended", "atUnixMs": at, "result": run_result(at, error=INTERRUPTED)}
    return [*closing, end]
