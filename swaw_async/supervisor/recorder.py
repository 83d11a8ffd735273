"""Writes a Run's directory: `run.json`, the plan, the journal and the nodes' directories."""

import contextlib
import os
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.runs.journal import Journal
from swaw_async.home.runs.record import LOGS, PLAN_FILE, RUN_FILE, RunRecord, write_run_document
from swaw_async.planner.plan import Plan
from swaw_async.protocol import records
from swaw_async.protocol.events import Audited, Event, RunEnded, RunStarted
from swaw_async.system.clock import now_ms
from swaw_async.system.files import is_real_directory, remove_tree, under, write_new


def storage_error(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        cause = "the Run's directory was removed or moved while it ran"
        return f"{cause}; call it anew, and spare the DataHome, as with `git clean -e .swaw`"
    cause = f"cannot write {error.filename or 'the record'}: {error.strerror or error}"
    return f"{cause}; free some space or fix the cause, then resume the Run"


class Recorder:
    """The writer of one Run's directory. Creating it puts the Run on disk, locked and `running`."""

    def __init__(self, layout: Layout, plan: Plan, started: RunStarted) -> None:
        self._plan = plan
        self.started = started
        self.id = started.run_id
        self.directory = layout.path("runs", self.id)
        self._made = {""}
        self._document = self._running_document()
        os.makedirs(self.directory)
        with contextlib.ExitStack() as undo:
            undo.callback(remove_tree, self.directory)
            self.journal = Journal(self.directory)
            undo.callback(self.journal.close)
            os.mkdir(os.path.join(self.directory, LOGS))
            # A subtree cannot be settled after a power cut without its plan.
            plan_file = os.path.join(self.directory, PLAN_FILE)
            write_new(plan_file, plan.to_bytes(), sync=not plan.is_one_node)
            self.journal.append(started)
            write_run_document(self.directory, self._document)
            undo.pop_all()

    def _running_document(self) -> dict[str, Any]:
        document = {
            "schema": records.RUN_SCHEMA if self._plan.mode == "node" else records.TREE_RUN_SCHEMA,
            "runId": self.id,
            "startedAtUnixMs": self.started.at_unix_ms,
            "target": self._plan.request.target.to_json(),
        }
        if self._plan.mode == "node":
            node = self._plan.nodes[0]
            document["moduleRelease"] = node.release.to_json() if node.release else None
            document["argumentsUtf16"] = records.utf16_units(node.arguments)
        elif self._plan.request.names:
            document["targets"] = list(self._plan.request.names)
        if self._plan.mode != "node" and self.started.source_run_id:
            document["sourceRunId"] = self.started.source_run_id
        return {**document, "result": records.run_result()}

    def note_audit(self, audited: Audited) -> None:
        self._document |= audited.for_run_document()

    def check_presence(self) -> None:
        """Raises FileNotFoundError if other commands could no longer find the Run."""
        for path in (self.journal.path, os.path.join(self.directory, RUN_FILE)):
            os.lstat(path)

    def make_directory(self, node_id: str) -> str:
        """Makes a node's directory. It may exist already, but not as a file or a link."""
        path = under(self.directory, node_id)
        parent = node_id.rpartition("/")[0]
        if parent not in self._made:
            self.make_directory(parent)
        try:
            os.mkdir(path)
        except FileNotFoundError:
            # A module may have removed a directory above it, but a removed Run stays removed.
            if not os.path.isdir(self.directory):
                raise
            os.makedirs(path)
        except FileExistsError:
            if not is_real_directory(os.lstat(path)):
                raise
        self._made.add(node_id)
        return path

    def complete(
        self, nodes: dict[str, records.NodeResult], exit_code: int | None, error: str | None
    ) -> tuple[RunRecord, Event]:
        """The final record and the last event. If they cannot be stored, both say so."""
        for node_id in (*nodes, *self._plan.empty_categories):
            if node_id not in self._made:
                with contextlib.suppress(OSError):
                    self.make_directory(node_id)
        now = now_ms()
        event = RunEnded(now, records.run_result(now, exit_code, error))
        try:
            self.journal.append(event)
            self.journal.sync()
        except OSError as failure:
            event.result = records.run_result(now_ms(), error=error or storage_error(failure))
        document = records.ended_document(self._document, event.result, nodes)
        try:
            write_run_document(self.directory, document)
        except OSError as failure:
            event.result = records.run_result(now_ms(), error=error or storage_error(failure))
            document["result"] = event.result
        return RunRecord(self.directory, document, nodes), event
