"""The file work before and after one attempt. It blocks, so it runs on a thread."""

import contextlib
import json
import os
from typing import NamedTuple

from swaw_async.home.cache.store import CacheStore, DamagedEntry
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import NO_CONTRACT
from swaw_async.supervisor.data.fingerprint import Readings
from swaw_async.supervisor.data.outputs import Outputs, Recorded
from swaw_async.supervisor.data.run_state import DataFlow
from swaw_async.supervisor.executors.base import BoundInput, NodeFailure, StopRequest
from swaw_async.system import trees
from swaw_async.system.files import is_link, under, write_atomically

_LOG_SUFFIXES = (".stdout", ".stderr", ".jsonl")


class Shortcut(NamedTuple):
    """The node has succeeded without a process. `logs` is the stem of output to show again."""

    reason: Reason
    logs: str | None = None


class NodeData:
    @staticmethod
    def is_needed(flow: DataFlow, node: PlanNode) -> bool:
        declares = node.contract is not NO_CONTRACT or bool(node.settings.env)
        return declares or node.id in flow.keyed or node.id in flow.reusable

    def __init__(
        self, flow: DataFlow, node: PlanNode, directory: str, log_stem: str, stop: StopRequest
    ) -> None:
        self._flow, self._node, self._directory = flow, node, directory
        self._log_stem, self._stop = log_stem, stop
        self._cache = CacheStore(flow.layout)
        self._provenance = Provenance()
        self._readings: Readings | None = None
        self.outputs = Outputs(flow.layout, node, directory, self._check)
        self.inputs: dict[str, BoundInput] = {}
        self.recorded: Recorded = {}

    def _check(self) -> None:
        if self._stop.reason is not None:
            raise NodeFailure(self._stop.reason, "")

    def _read(self) -> Readings:
        return Readings(self._flow, self._node, self._directory, self._check)

    def prepare(self, attempt: int) -> Shortcut | None:
        readings = self._readings = self._read()
        self._provenance.basis = readings.basis
        if self._node.id in self._flow.keyed:
            self._provenance.key = readings.key
        self.outputs.clear()
        shortcut = (attempt == 1 and self._resume(readings)) or self._take_from_cache(readings)
        if shortcut:
            self.outputs.export()
            return shortcut
        for name, bound in readings.paths.items():
            if isinstance(bound, str):
                self.inputs[name] = BoundInput(bound)
            else:
                self.inputs[name] = BoundInput(f"{self._log_stem}.input-{name}.json", bound)
                write_atomically(self.inputs[name].path, json.dumps(bound).encode(), sync=False)
        return None

    def _resume(self, readings: Readings) -> Shortcut | None:
        earlier = self._flow.reusable.get(self._node.id)
        if earlier is None or earlier.basis != readings.basis:
            return None
        if self._flow.newest_prerequisite(self._node.id) > earlier.executed_in:
            return None
        old = earlier.product
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if os.path.isdir(old.directory):
                trees.copy(old.directory, self._directory, old.children, self._check)
                self._retarget_links(old.directory)
                if self.outputs.match(old.outputs):
                    for suffix in _LOG_SUFFIXES:
                        if os.path.exists(earlier.log_stem + suffix):
                            trees.copy(earlier.log_stem + suffix, self._log_stem + suffix)
                    self.recorded = old.outputs
                    self._provenance.executed_in = earlier.executed_in
                    return Shortcut(Reason.RESUMED)
        trees.empty(self._directory, self._node.children)
        return None

    def _retarget_links(self, old_directory: str) -> None:
        """An absolute link into the old Run would let this one work in that one's directory."""
        depth = len(self._node.id)
        old_run, new_run = old_directory[:-depth], self._directory[:-depth]
        for relative, status in trees.walk(self._directory, self._node.children):
            path = under(self._directory, relative)
            if is_link(status) and (target := os.readlink(path)).startswith(old_run):
                os.unlink(path)
                os.symlink(new_run + target.removeprefix(old_run), path)

    def _why_not_cached(self) -> str | None:
        if not self._flow.use_cache:
            return "--no-cache was given"
        if self._node.contract.cleanup or self._node.cleans:
            return "a node with a clean-up, or that is one, is never cached"
        return None

    def _take_from_cache(self, readings: Readings) -> Shortcut | None:
        if self._node.contract.cache is None:
            return None
        miss, key = self._why_not_cached(), readings.key
        try:
            recorded = None if miss else self._cache.lookup(key, trees.Hasher(self._check))
            if recorded is not None and (edited := readings.edited_output(recorded)):
                self._cache.discard(key)  # To make room for this attempt's result.
                miss = f"file {edited} changed"
            elif recorded is not None:
                with contextlib.suppress(FileNotFoundError):  # It is being pruned.
                    self.outputs.restore(lambda name: self._cache.output_path(key, name))
                if self.outputs.match(recorded):
                    self.recorded = recorded
                    with contextlib.suppress(OSError):
                        self._cache.remember(self._node.id, readings.ingredients)
                    return Shortcut(Reason.CACHED, self._cache.log_stem(key))
                self.outputs.clear()
                self._cache.discard(key)
                raise DamagedEntry
        except DamagedEntry:
            miss = "the entry was damaged"
        miss = miss or self._cache.explain_miss(self._node.id, readings.ingredients)
        self._provenance.cache_miss = miss
        return None

    def accept_as_done(self) -> bool:
        """After a `status` call said so. Work whose outputs are missing is not done."""
        try:
            self._publish_outputs()
        except NodeFailure:
            self._check()
            return False
        return True

    def _publish_outputs(self) -> None:
        self.outputs.collect()
        self.recorded = self.outputs.identify()
        self.outputs.export()

    def finish(self) -> None:
        """After the module exited with 0."""
        self._publish_outputs()
        before = self._readings
        if before is None or self._node.contract.cache is None or self._why_not_cached():
            return
        # The work is done and exported, so nothing that goes wrong from here on fails the node.
        try:
            after = self._read()
            if (after.key, after.stamps) != (before.key, before.stamps):
                raise NodeFailure(Reason.CHANGED, "what it reads changed while it ran")
            if link := self.outputs.unportable_link():
                raise NodeFailure(Reason.CHANGED, link)
            places = self.outputs.places
            self._cache.store(before.key, self.recorded, places, self._log_stem, self._check)
            self._cache.remember(self._node.id, before.ingredients)
        except (NodeFailure, OSError) as error:
            cause = str(error) or "it was stopped"
            self._provenance.cache_miss = f"{self._provenance.cache_miss}; not stored: {cause}"

    def close(self) -> Provenance:
        """What the journal keeps beside the node's result."""
        for bound in self.inputs.values():
            if bound.gathered is not None:  # It holds absolute paths, which a DataHome must not.
                with contextlib.suppress(OSError):
                    os.unlink(bound.path)
        return self._provenance
