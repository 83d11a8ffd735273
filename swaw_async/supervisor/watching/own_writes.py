"""Tells a Run's own writes from the user's saves.

No system tells an ordinary user who wrote a file. So a change is a save if the Runs cannot have
made it, and theirs if it shows signs of that. Any other starts a round, but only a few times in a
row for each file, which ends every loop. After that it waits until the file has come to rest, so
that the last of many saves is not lost.
"""

import enum
import os
import re
import time
from collections.abc import Iterable

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import UNIGNORED, Change
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import Caller
from swaw_async.supervisor.watching import evidence
from swaw_async.supervisor.watching.repository import TrackedFiles
from swaw_async.supervisor.watching.rewrites import Rewrites
from swaw_async.supervisor.watching.write_counts import WriteCounts, WrittenByOthers
from swaw_async.supervisor.watching.write_history import WriteHistory

_REDIRECTION = re.compile(r"""(?:>|\btee\s+(?:-a\s+)?)\s*["']?([^\s"';&|<>()]+)""")
_WORD = re.compile(r"[\w.@+-]+")
_LOG_OR_DATABASE = re.compile(r".*\.(log|pid|db|sqlite3?|rdb|aof)(-wal|-shm|-journal)?")
_ROUNDS_THAT_CANCEL = 3


class Writer(enum.Enum):
    USER = enum.auto()
    # It gives a new round, but stops nothing.
    DOUBTFUL = enum.auto()
    # It gives a new round once the file has stopped changing.
    DEFERRED = enum.auto()
    # It gives no round, but its readers run in the next one.
    PRESUMABLY_THE_RUN = enum.auto()
    THE_RUN = enum.auto()


class Activity(enum.Enum):
    """What could be writing."""

    NOTHING = enum.auto()
    ROUND = enum.auto()
    SERVICES = enum.auto()


def _new_history(is_of_the_users_kind: bool) -> WriteHistory:
    if is_of_the_users_kind:
        return WriteHistory(prompt_rounds=6, late_rounds=2)
    return WriteHistory(prompt_rounds=2, late_rounds=1)


class OwnWrites:
    """`judge`, `write_counts` and `rewrites` block, and only one thread at a time may use them."""

    def __init__(self, layout: Layout, caller: Caller) -> None:
        self.activity = Activity.NOTHING
        self.write_counts = WriteCounts(layout.scratch)
        self.rewrites = Rewrites()
        self._project, self._caller = layout.project, caller
        self._logs = evidence.own_logs()
        self._round_number = 0
        self._round_began = self._round_ended = time.monotonic()
        self._redirected: set[str] = set()
        self._words: set[str] = set()
        # These are found out when they are first needed in a round.
        self._tracked: TrackedFiles | None = None
        self._held: set[str] = set()
        # Of the changes that are being judged.
        self._written_by_others = WrittenByOthers()
        self._half_written: set[str] = set()
        self._contents: dict[str, bytes | None] = {}
        self._passed_over: set[str] = set()
        self._saved_by_user: set[str] = set()
        self._saved_while_nothing_ran: set[str] = set()
        self._histories: dict[str, WriteHistory] = {}
        # Files that appear while something runs share a history, as their names may never recur.
        # The user's kind of file, such as a source, has one, and all others have one.
        self._new_files: set[str] = set()
        self._of_new_files = {True: _new_history(True), False: _new_history(False)}

    def begin_round(self, plan: Plan) -> None:
        self.activity = Activity.ROUND
        self._round_number += 1
        self._round_began = time.monotonic()
        self.rewrites = Rewrites()
        self._redirected, self._words, self._held, self._tracked = set(), set(), set(), None
        for node in plan.nodes:
            command = " ".join(node.arguments)
            self._words.update(_WORD.findall(command))
            if node.exec_directory is not None:
                directory = os.path.join(self._project, node.exec_directory)
                names = _REDIRECTION.findall(command)
                self._redirected.update(os.path.realpath(os.path.join(directory, n)) for n in names)

    def end_round(self, has_services: bool) -> None:
        self.activity = Activity.SERVICES if has_services else Activity.NOTHING
        self._round_ended = time.monotonic()

    def take_quiet(self, paths: Iterable[str]) -> list[str]:
        """Those of these deferred files that should have their round now."""
        now = time.monotonic()
        histories = {path: self._histories.get(os.path.realpath(path)) for path in paths}
        quiet = {path: one for path, one in histories.items() if not one or one.is_quiet(now)}
        for history in set(filter(None, quiet.values())):
            history.note_late_round()
        return list(quiet)

    def judge(self, changes: list[Change]) -> list[Writer]:
        paths = [os.path.realpath(change.path) for change in changes]
        self._written_by_others, self._half_written = WrittenByOthers(), set()
        if self.activity is not Activity.NOTHING and not self._logs.issuperset(paths):
            self._written_by_others = self.write_counts.written_by_others(paths)
            if not self._held.issuperset(paths):
                self._held |= evidence.held_by_runs()
            if self.activity is Activity.ROUND:
                self._note_rewrites(changes, paths)
        self.write_counts.disk.note_changes(path for path in paths if path not in self._logs)
        writers = [self._writer_of(one, path) for one, path in zip(changes, paths, strict=True)]
        for path, writer in zip(paths, writers, strict=True):
            if writer is Writer.PRESUMABLY_THE_RUN:
                self._passed_over.add(path)
            else:
                self._passed_over.discard(path)
        return writers

    def is_looping(self, path: str) -> bool:
        """Whether a file starts no round because it has started too many."""
        history = self._histories.get(os.path.realpath(path))
        return history is not None and history.is_looping

    def is_new(self, path: str) -> bool:
        """Whether a file appeared while something ran, with no sure save since."""
        return os.path.realpath(path) in self._new_files

    def _note_rewrites(self, changes: list[Change], paths: list[str]) -> None:
        for change, path in zip(changes, paths, strict=True):
            is_log = path in self._logs or _LOG_OR_DATABASE.fullmatch(os.path.basename(path))
            is_new = not change.was_there or path in self._new_files
            if any(path in found for found in self._written_by_others):
                self.rewrites.discard(path)
            elif not (is_log or is_new or path in self._redirected):
                self.rewrites.add(path, self._is_users_file(change, path))
        if held := [path for path in paths if path in self.rewrites and path in self._held]:
            self.rewrites.note_writes_to_held(held)
            self._half_written = evidence.being_rewritten_by_runs().intersection(held)

    def _writer_of(self, change: Change, path: str) -> Writer:
        if path in self._logs:
            return Writer.THE_RUN
        if path in self._half_written:
            return Writer.PRESUMABLY_THE_RUN
        is_known = change.was_there or path in self._contents
        # No round has answered a file that was passed over, so the same content counts again.
        is_unanswered = path in self._passed_over and not self._was_half_written(path)
        digest = None if is_unanswered else evidence.digest_of(path)
        before, self._contents[path] = self._contents.get(path), digest
        if self.activity is Activity.NOTHING:
            self._note_save(path)
            self._saved_while_nothing_ran.add(path)
            self._histories.pop(path, None)
            return Writer.USER
        if digest is not None and digest == before:
            return Writer.THE_RUN
        if not is_known:
            self._new_files.add(path)
            is_users_kind = self._is_of_the_users_kind(change, path)
            is_likely_saved = is_users_kind or self._is_in_a_tracked_directory(path)
            self._histories[path] = self._of_new_files[is_likely_saved]
        if path not in self._histories:
            self._histories[path] = _new_history(self._is_of_the_users_kind(change, path))
        history = self._histories[path]
        now = time.monotonic()
        lag = 0 if self.activity is Activity.ROUND else now - self._round_ended
        history.add_write(now, self._round_number, lag)
        if self._is_a_save(change, path, history):
            if path in self._new_files:
                del self._histories[path]
            # The user's new file says nothing about those that a task keeps making.
            if not (path in self._new_files and history.is_looping):
                history.accept_save()
            self._note_save(path)
            return Writer.USER
        if self._has_signs_of_a_task(change, path):
            return Writer.PRESUMABLY_THE_RUN
        return self._count(history, path)

    def _was_half_written(self, path: str) -> bool:
        return self.activity is Activity.ROUND and path in self.rewrites and path in self._held

    def _note_save(self, path: str) -> None:
        self._saved_by_user.add(path)
        self._new_files.discard(path)
        if self.activity is Activity.NOTHING:  # The watch was at rest, so no loop is under way.
            for history in (*self._histories.values(), *self._of_new_files.values()):
                history.rounds.clear()

    def _is_a_save(self, change: Change, path: str, history: WriteHistory) -> bool:
        # A container writes without being a process of the Runs, but seldom to a source.
        if path in self._written_by_others.after_any_write:
            return not history.is_steady or self._looks_like_a_source(change, path)
        if self._has_signs_of_a_task(change, path):
            return False
        if path in self._written_by_others.after_disk_writes:
            could_be_a_container = history.is_steady or history.came_with_a_round
            return not could_be_a_container or self._looks_like_a_source(change, path)
        if history.is_regular or history.changes_with_every_round or self._was_half_written(path):
            return False
        has_paused = history.follows_a_pause(self._round_began)
        if not change.was_there:
            has_repository = bool(self._tracked_files().paths)
            return has_paused and has_repository and self._looks_like_a_source(change, path)
        if not has_paused:
            return history.came_by_itself and self._is_users_file(change, path)
        return not self.write_counts.is_available or self._is_of_the_users_kind(change, path)

    def _is_of_the_users_kind(self, change: Change, path: str) -> bool:
        return path in self._saved_by_user or self._looks_like_a_source(change, path)

    def _looks_like_a_source(self, change: Change, path: str) -> bool:
        """Whether a file is declared, was surely saved before, or is like one that git tracks."""
        if change.sets != {UNIGNORED} or path in self._saved_while_nothing_ran:
            return True
        return not self._tracked_files().paths or self._tracked_files().has_one_like(path)

    def _is_in_a_tracked_directory(self, path: str) -> bool:
        """Tasks mostly write to the project's root, or to directories of their own."""
        directory = os.path.dirname(path)
        is_root = directory == os.path.realpath(self._project)
        return not is_root and self._tracked_files().has_one_in(directory)

    def _is_users_file(self, change: Change, path: str) -> bool:
        if change.sets != {UNIGNORED} or path in self._saved_by_user:
            return True
        return path in self._tracked_files().paths

    def _tracked_files(self) -> TrackedFiles:
        if self._tracked is None:
            self._tracked = TrackedFiles(self._project, self._caller)
        return self._tracked

    def _has_signs_of_a_task(self, change: Change, path: str) -> bool:
        name = os.path.basename(path)
        is_named = path in self._redirected or (path in self._new_files and name in self._words)
        if is_named and self.activity is Activity.ROUND and path not in self._saved_by_user:
            return True
        is_data = is_named or path in self._held or _LOG_OR_DATABASE.fullmatch(name) is not None
        return is_data and not self._is_users_file(change, path)

    def _count(self, history: WriteHistory, path: str) -> Writer:
        history.count(self._round_number)
        if history.is_looping:
            return Writer.PRESUMABLY_THE_RUN if history.was_caused_by_a_round else Writer.DEFERRED
        is_made_by_a_task = path in self._new_files and self.activity is Activity.ROUND
        if is_made_by_a_task or len(history.rounds) > _ROUNDS_THAT_CANCEL:
            return Writer.DOUBTFUL
        return Writer.USER
