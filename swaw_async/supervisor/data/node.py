"""The file work before and after one attempt. It blocks, so it runs on a thread."""

import contextlib
import json
import os

from swaw_async.home.cache.store import CacheStore, DamagedEntry
from swaw_async.home.runs.record import log_stem
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import NO_CONTRACT
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.outputs import Outputs, Recorded
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import BoundInput, NodeFailure, StopRequest
from swaw_async.system import trees
from swaw_async.system.files import is_link, under, walk, write_atomically

_LOG_SUFFIXES = (".stdout", ".stderr", ".jsonl")


class NodeData:
    @staticmethod
    def is_needed(state: RunState, node: PlanNode) -> bool:
        declares = node.contract is not NO_CONTRACT or bool(node.settings.env)
        return declares or node.id in state.keyed or node.id in state.reusable

    def __init__(
        self, state: RunState, node: PlanNode, directory: str, attempt: int, stop: StopRequest
    ) -> None:
        self._state, self._node, self._directory = state, node, directory
        self._attempt = attempt
        self.log_stem = log_stem(state.directory, node.id, attempt)
        self._check = stop.check
        self._cache = CacheStore(state.layout)
        self._provenance = Provenance()
        self._fingerprint: Fingerprint | None = None
        self.outputs = Outputs(state.layout, node, directory, stop)
        self.inputs: dict[str, BoundInput] = {}
        self.recorded: Recorded = {}
        # After a cache hit, this is the stem of the stored output.
        self.cached_logs: str | None = None

    def _read(self) -> Fingerprint:
        return Fingerprint(self._state, self._node, self._directory, trees.Hasher(self._check))

    def prepare(self) -> Reason | None:
        """Takes an earlier result and says which kind, or else binds the inputs for a process."""
        fingerprint = self._fingerprint = self._read()
        self._provenance.basis = fingerprint.basis
        if self._node.id in self._state.keyed:
            self._provenance.key = fingerprint.key
        self.outputs.clear()
        if self._attempt == 1 and self._resume(fingerprint):
            self.outputs.export()
            return reasons.RESUMED
        if self._node.contract.cache is not None and self._take_from_cache(fingerprint):
            self.outputs.export()
            return reasons.CACHED
        for name, bound in fingerprint.paths.items():
            if isinstance(bound, str):
                self.inputs[name] = BoundInput(bound)
            else:
                self.inputs[name] = BoundInput(f"{self.log_stem}.input-{name}.json", bound)
                write_atomically(self.inputs[name].path, json.dumps(bound).encode(), sync=False)
        return None

    def _resume(self, fingerprint: Fingerprint) -> bool:
        earlier = self._state.reusable.get(self._node.id)
        if earlier is None or earlier.basis != fingerprint.basis:
            return False
        if self._state.newest_prerequisite(self._node.id) > earlier.executed_in:
            return False
        old = earlier.files
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if os.path.isdir(old.directory):
                trees.copy(old.directory, self._directory, old.children, self._check)
                self._retarget_links(old.directory)
                if self.outputs.match(old.outputs):
                    for suffix in _LOG_SUFFIXES:
                        if os.path.exists(earlier.log_stem + suffix):
                            trees.copy(earlier.log_stem + suffix, self.log_stem + suffix)
                    self.recorded = old.outputs
                    self._provenance.executed_in = earlier.executed_in
                    return True
        trees.empty(self._directory, self._node.children)
        return False

    def _retarget_links(self, old_directory: str) -> None:
        """Points absolute links into the old Run at this one, as no Run works in another's."""
        depth = len(self._node.id)
        old_run, new_run = old_directory[:-depth], self._directory[:-depth]
        for relative, status in walk(self._directory, self._node.children):
            path = under(self._directory, relative)
            if is_link(status) and (target := os.readlink(path)).startswith(old_run):
                os.unlink(path)
                os.symlink(new_run + target.removeprefix(old_run), path)

    def _why_not_cached(self) -> str | None:
        if not self._state.use_cache:
            return "--no-cache was given"
        if self._node.contract.cleanup or self._node.cleans:
            return "a node with a clean-up, or that is one, is never cached"
        return None

    def _take_from_cache(self, fingerprint: Fingerprint) -> bool:
        key = fingerprint.key
        miss = self._why_not_cached()
        try:
            recorded = None if miss else self._cache.lookup(key, trees.Hasher(self._check))
            if recorded is not None and (edited := fingerprint.edited_output(recorded)):
                self._cache.discard(key)  # This makes room for this attempt's result.
                miss = f"file {edited} changed"
            elif recorded is not None:
                with contextlib.suppress(FileNotFoundError):  # It is being pruned.
                    self.outputs.restore(lambda name: self._cache.output_path(key, name))
                if self.outputs.match(recorded):
                    self.recorded = recorded
                    with contextlib.suppress(OSError):
                        self._cache.remember(self._node.id, fingerprint.ingredients)
                    self.cached_logs = self._cache.log_stem(key)
                    return True
                self.outputs.clear()
                self._cache.discard(key)
                raise DamagedEntry
        except DamagedEntry:
            miss = "the entry was damaged"
        miss = miss or self._cache.explain_miss(self._node.id, fingerprint.ingredients)
        self._provenance.cache_miss = miss
        return False

    def accept_as_done(self) -> bool:
        """Publishes the outputs of work that a `status` call found done, unless one is missing."""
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
        """Publishes the outputs of a module that exited with 0, and caches them if it may."""
        self._publish_outputs()
        before = self._fingerprint
        if before is None or self._node.contract.cache is None or self._why_not_cached():
            return
        # The work is done and exported, so nothing that goes wrong from here on fails the node.
        try:
            after = self._read()
            if (after.key, after.stamps) != (before.key, before.stamps):
                raise NodeFailure(reasons.CHANGED, "what it reads changed while it ran")
            if link := self.outputs.unportable_link():
                raise NodeFailure(reasons.CHANGED, link)
            places = self.outputs.places
            self._cache.store(before.key, self.recorded, places, self.log_stem, self._check)
            self._cache.remember(self._node.id, before.ingredients)
        except (NodeFailure, OSError) as error:
            cause = str(error) or "it was stopped"
            self._provenance.cache_miss = f"{self._provenance.cache_miss}; not stored: {cause}"

    def close(self) -> Provenance:
        """Tidies up, and returns what the journal keeps beside the node's result."""
        for bound in self.inputs.values():
            if bound.gathered is not None:  # It holds absolute paths, which a DataHome must not.
                with contextlib.suppress(OSError):
                    os.unlink(bound.path)
        return self._provenance
