"""The `runs` space: finding Runs, and pruning them."""

import contextlib
import os
from collections.abc import Iterator

from swaw_async.home.layout import Layout
from swaw_async.home.runs.ids import is_run_id, new_run_id, time_in_id_ms
from swaw_async.home.runs.journal import JOURNAL_FILE, is_live
from swaw_async.home.runs.leftovers import clear_leftovers
from swaw_async.home.runs.record import RUN_FILE, RunRecord, read_run_document
from swaw_async.home.runs.settling import settle_dead_run
from swaw_async.home.runs.uses import used_by, without_pruning
from swaw_async.protocol.errors import Refusal, as_refusal, quoted, refuse
from swaw_async.system.clock import now_ms
from swaw_async.system.files import is_link, names_in, remove_tree, replace, status_of

_PRUNED_PREFIX = ".pruned-"
_ABANDONED_MS = 3_600_000


class RunStore:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.root = layout.path("runs")

    def ids(self) -> list[str]:
        """The RunIds, newest first."""
        try:
            return sorted(filter(is_run_id, os.listdir(self.root)), reverse=True)
        except FileNotFoundError:
            return []

    def new_id(self) -> str:
        return new_run_id(names_in(self.root))

    def _is_recorded(self, run_id: str) -> bool:
        return os.path.exists(os.path.join(self.root, run_id, RUN_FILE))

    def find(self, name: str) -> RunRecord:
        """A Run by its id, a unique prefix or suffix, or `last`."""
        wanted = name.lower()
        ids = [wanted] if is_run_id(wanted) else self.ids()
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

    def as_stored(self, run_id: str) -> RunRecord:
        """Unlike `open`, this leaves a dead Run unsettled."""
        directory = os.path.join(self.root, run_id)
        return RunRecord(directory, read_run_document(directory, with_nodes=False))

    def open(self, run_id: str) -> RunRecord:
        record = self.as_stored(run_id)
        directory = record.directory
        # Swaw Harness keeps no journal, so nothing tells whether its Runs are still going.
        journal = os.path.join(directory, JOURNAL_FILE)
        if record.state == "running" and os.path.exists(journal) and not is_live(directory):
            clear_leftovers(self._layout)
            return settle_dead_run(self._layout, directory)
        return record

    def records(self, damaged: list[Refusal] | None = None) -> Iterator[RunRecord]:
        """The Runs, newest first. Those that cannot be read are passed over, and join `damaged`."""
        for run_id in self.ids():
            try:
                yield self.open(run_id)
            except (FileNotFoundError, NotADirectoryError):
                continue  # It is being created or pruned.
            except (Refusal, OSError) as error:
                if damaged is not None:
                    damaged.append(as_refusal(error))

    def chain(self, record: RunRecord) -> Iterator[RunRecord]:
        """The Run, the one that it resumes, and so on back, as far as they are on record."""
        with contextlib.suppress(Refusal):
            yield record
            while (source := record.source_run_id) and source < record.id:
                record = self.find(source)
                yield record

    def _in_use(self) -> set[str]:
        """The live Runs, and those that they may still read from."""
        found = {one for one in self.ids() if is_live(os.path.join(self.root, one))}
        for run_id in list(found):
            found.update(used_by(os.path.join(self.root, run_id)))
            with contextlib.suppress(Refusal, OSError):
                found.update(record.id for record in self.chain(self.open(run_id)))
        return found

    def started_at_ms(self, run_id: str) -> int:
        """When a Run began, by the clock of that moment."""
        with contextlib.suppress(Refusal, OSError):
            return self.as_stored(run_id).started_at_ms
        status = status_of(os.path.join(self.root, run_id))
        return min(time_in_id_ms(run_id), int(status.st_mtime * 1000) if status else now_ms())

    def _older_than(self, ids: list[str], seconds: float) -> list[str]:
        """Those that are old by their own date, or that came before one which is.

        A date in the future says nothing, and no Run is older than a young one before it.
        """
        now, oldest_first, count = now_ms(), ids[::-1], 0
        cutoff = now - seconds * 1000
        for number, run_id in enumerate(oldest_first, 1):
            if time_in_id_ms(run_id) <= cutoff or (started := self.started_at_ms(run_id)) <= cutoff:
                count = number
            elif started <= now:
                break
        return oldest_first[:count][::-1]

    def prune(self, keep: int | None, older_than: float | None) -> list[str]:
        """Removes Runs beyond the newest `keep` that are older than so many seconds."""
        ids = self.ids()
        recorded = [run_id for run_id in ids if self._is_recorded(run_id)]
        expired = recorded[keep or 0 :]
        if older_than:
            expired = self._older_than(expired, older_than)
        # A supervisor that died while creating its Run left a directory without a record.
        abandoned = set(ids).difference(recorded)
        expired += [one for one in abandoned if self.started_at_ms(one) < now_ms() - _ABANDONED_MS]
        removed = []
        with without_pruning(self._layout):
            in_use = self._in_use()
            for run_id in expired:
                directory = os.path.join(self.root, run_id)
                with contextlib.suppress(FileNotFoundError):
                    if is_link(os.lstat(directory)) or run_id not in in_use:
                        # It is renamed first, so that nobody reads a half-removed Run.
                        replace(directory, os.path.join(self.root, _PRUNED_PREFIX + run_id))
                        removed.append(run_id)
        for name in names_in(self.root):
            if name.startswith(_PRUNED_PREFIX):
                with contextlib.suppress(FileNotFoundError):
                    remove_tree(os.path.join(self.root, name))
        return removed
