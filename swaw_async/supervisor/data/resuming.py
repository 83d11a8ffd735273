"""Takes over a node's success from the Run that is resumed, if it still holds."""

import contextlib
import os

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.runs.log_order import ORDER_SUFFIX
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.events import Limits, Provenance
from swaw_async.supervisor.data.cache.linked_outputs import may_be_linked
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.limits import NoReuse, check_place, keep_mentioned_runs
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.reading.facts import changed_facts, describe_changes, shortened
from swaw_async.supervisor.data.reading.named_files import NamedFiles
from swaw_async.supervisor.data.reuse import Reusable
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.system import trees
from swaw_async.system.files import is_link, under, walk
from swaw_async.system.long_paths import reachable

_LOG_SUFFIXES = (".stdout", ".stderr", ".jsonl", ORDER_SUFFIX)


class Resuming:
    def __init__(
        self, state: RunState, node: PlanNode, outputs: Outputs, earlier: Reusable
    ) -> None:
        self._state, self._node, self._outputs, self._earlier = state, node, outputs, earlier
        # The earlier logs may hold any value that these have had, so they are not taken over.
        self.new_secrets = state.logged_variables.secrets.difference(earlier.secrets)

    def check(self, fingerprint: Fingerprint) -> Limits:
        """Raises NoReuse unless the node would do the same work again. It changes nothing."""
        earlier = self._earlier
        if why := earlier.provenance.unfit or fingerprint.unfit or self._why_changed(fingerprint):
            raise NoReuse(why)
        if newer := self._state.upstream.newer_than(self._node.id, earlier.executed_in):
            raise NoReuse(f"its prerequisite {newer} has run since")
        limits = Limits.from_json(earlier.provenance.limits or {})
        check_place(self._state.layout, limits)
        return limits

    def take(self, fingerprint: Fingerprint, hasher: Hasher) -> None:
        """Copies the earlier result into the Run and the project, or raises NoReuse. It blocks."""
        earlier, limits = self._earlier, self.check(fingerprint)
        keep_mentioned_runs(self._state.layout, limits, self._state.directory)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(trees.empty, self._outputs.directory, self._node.children)
            self._copy_directory(hasher)
            listings = self._outputs.listings_if_recorded(earlier.files.outputs, hasher)
            changes = self._outputs.changes_in_project(listings, limits, hasher)
            self._outputs.take(listings, limits, changes, hasher)
            on_failure.pop_all()
        for name, listing in listings.items():
            if self._node.contract.cache is not None and may_be_linked(listing):
                self._outputs.note_linked(name, has_copies=True)
        log_stem = self._outputs.log_stem
        for suffix in _LOG_SUFFIXES:
            if not self.new_secrets and os.path.exists(earlier.log_stem + suffix):
                trees.copy(earlier.log_stem + suffix, log_stem + suffix, check=hasher.check)

    def _why_changed(self, fingerprint: Fingerprint) -> str | None:
        then, now = self._earlier.provenance, shortened(fingerprint.facts)
        if then.facts is None:
            is_proved = len(now) == 1 and then.basis is None
            if is_proved or self._reads_only_older_files(fingerprint):
                return None
            return "the earlier Run recorded too little to prove it unchanged"
        names = [one for one in changed_facts(then.facts, now) if one not in (then.written or ())]
        if not names:
            return None
        if "sources" in names and self._state.latest.has_label(self._node.id, note_label(then)):
            before, details = (
                self._state.latest.read(self._node.id),
                shortened(fingerprint.details()),
            )
            names += [one for one in changed_facts(before, details) if one.startswith("source:")]
            return describe_changes(names, before, details)
        return describe_changes(names, then.facts, now)

    def _reads_only_older_files(self, fingerprint: Fingerprint) -> bool:
        """For a Run that recorded no facts: whether a node that declares none is as it was.

        That Run did not record its PATH either, so only the system's own programs count.
        """
        node, state = self._node, self._state
        kinds = {name.partition(":")[0] for name in fingerprint.facts}
        if node.contract.cache is not None or self._outputs.is_collecting:
            return False
        if not kinds <= {"version", "env", "program", "file"}:
            return False
        if state.earlier.reuse_all:
            return True
        named = NamedFiles(state.layout, state.plan, node, self._outputs.directory)
        paths = [path for _, found in named.files(fingerprint.barred) for path in found]
        if named.program is not None:
            program = named.find(named.program)
            if program is None or os.path.dirname(program) not in os.defpath.split(os.pathsep):
                return False
            paths.append(program)
        return all(os.stat(path).st_ctime * 1000 < self._earlier.ended_at_ms for path in paths)

    def _copy_directory(self, hasher: Hasher) -> None:
        old, directory = self._earlier.files, self._outputs.directory
        try:
            if not os.path.isdir(old.directory):
                raise NoReuse("its earlier directory is gone")
            trees.copy(old.directory, directory, old.children, hasher.check)
        except (FileNotFoundError, PermissionError) as error:
            raise NoReuse(f"its earlier files cannot be copied ({error.strerror})") from None
        # Absolute links into the old Run are pointed at this one, as no Run works in another's.
        depth = len(self._node.id)
        old_run, new_run = old.directory[:-depth], directory[:-depth]
        for relative, status in walk(directory, self._node.children):
            with reachable(under(directory, relative)) as path:
                if is_link(status) and (target := os.readlink(path)).startswith(old_run):
                    os.unlink(path)
                    os.symlink(new_run + target.removeprefix(old_run), path)


def note_label(provenance: Provenance) -> str:
    """The label of the note that holds the details of a result's fingerprint."""
    return provenance.key or provenance.basis or ""
