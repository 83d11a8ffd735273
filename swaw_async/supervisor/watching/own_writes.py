"""Tells a Run's own writes from the user's saves.

No system tells an ordinary user who wrote a file, so this goes by evidence. In doubt a change
is a save, since a needless round does less harm than a missing one.
"""

import contextlib
import enum
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil

from swaw_async.home.sources.followed import UNIGNORED, Change
from swaw_async.planner.plan import Plan

_LARGEST_COMPARED = 4 * 1024 * 1024
_REDIRECTION = re.compile(r"""(?:>|\btee\s+(?:-a\s+)?)\s*["']?([^\s"';&|<>()]+)""")
_WORD = re.compile(r"[\w.@+-]+")
_LOG_OR_DATABASE = re.compile(r".*\.(log|pid|db|sqlite3?|rdb|aof)(-wal|-shm|-journal)?")
# A file gains suspicion with each round in a row in which it changes, and much more if it does
# so at the same moment of the round, as programs do and people do not.
_FOR_AN_UNLIKELY_FILE, _FOR_ANY_MOMENT, _FOR_THE_SAME_MOMENT = 1, 2, 8
_DOUBTFUL_FROM, _PRESUMED_FROM = 16, 24
# Between rounds, a file counts as held open for this long after it was seen so.
_HELD_SECONDS = 1.0


class Writer(enum.Enum):
    USER = enum.auto()
    # It gives a new round, but stops nothing.
    DOUBTFUL = enum.auto()
    # It gives no round, but its readers run in the next one.
    PRESUMABLY_THE_RUN = enum.auto()
    THE_RUN = enum.auto()


class Activity(enum.Enum):
    """What could be writing."""

    NOTHING = enum.auto()
    ROUND = enum.auto()
    SERVICES = enum.auto()


@dataclass(slots=True)
class _Suspicion:
    round_number: int
    seconds_into_round: float
    activity: Activity
    points: int


class OwnWrites:
    """`judge` blocks."""

    def __init__(self) -> None:
        self.activity = Activity.NOTHING
        self._round_number = 0
        self._round_began = time.monotonic()
        self._redirected: set[str] = set()
        self._words: set[str] = set()
        self._contents: dict[str, bytes | None] = {}
        self._suspicions: dict[str, _Suspicion] = {}
        self._saved_by_user: set[str] = set()
        self._made_by_runs: set[str] = set()
        self._seen: set[str] = set()
        # When each file was last seen open for writing in a process of the Runs, in this round.
        self._held_at: dict[str, float] = {}
        # Where this call's own output goes, as with `> log` or `| tee log`.
        self._logs = set(_open_for_writing(_pipeline()))

    def begin_round(self, plan: Plan, project: str) -> None:
        self.activity = Activity.ROUND
        self._round_number += 1
        self._round_began = time.monotonic()
        self._redirected, self._words, self._held_at = set(), set(), {}
        for node in plan.nodes:
            command = " ".join(node.arguments)
            self._words.update(_WORD.findall(command))
            if node.exec_directory is not None:
                directory = os.path.join(project, node.exec_directory)
                names = _REDIRECTION.findall(command)
                self._redirected.update(os.path.realpath(os.path.join(directory, n)) for n in names)

    def judge(self, changes: list[Change]) -> list[Writer]:
        paths = [os.path.realpath(change.path) for change in changes]
        if self.activity is Activity.SERVICES:
            since = time.monotonic() - _HELD_SECONDS
            self._held_at = {path: at for path, at in self._held_at.items() if at > since}
        if self.activity is not Activity.NOTHING and set(paths).difference(
            self._held_at, self._logs
        ):
            held = _open_for_writing(psutil.Process().children(recursive=True))
            self._held_at |= dict.fromkeys(set(held) - self._saved_by_user, time.monotonic())
        writers = [self._writer_of(one, path) for one, path in zip(changes, paths, strict=True)]
        self._seen.update(paths)
        return writers

    def is_suspected(self, path: str) -> bool:
        """Whether its rhythm is what speaks for the Run as a file's writer."""
        found = self._suspicions.get(os.path.realpath(path))
        return found is not None and found.points >= _PRESUMED_FROM

    def _writer_of(self, change: Change, path: str) -> Writer:
        if path in self._logs:
            return Writer.THE_RUN
        if self.activity is Activity.NOTHING:
            self._suspicions.pop(path, None)
            self._saved_by_user.add(path)
            self._contents[path] = _digest(path)
            return Writer.USER
        # An editor may move a file away before it writes it anew.
        is_new = not change.was_there and path not in self._seen
        is_source = change.sets != {UNIGNORED}
        if path not in self._saved_by_user and self._has_signs_of_a_task(path, is_new, is_source):
            if suspicion := self._suspicions.get(path):
                suspicion.round_number = self._round_number
            return Writer.PRESUMABLY_THE_RUN
        before, self._contents[path] = self._contents.get(path), _digest(path)
        if before is not None and before == self._contents[path]:
            return Writer.THE_RUN
        points = self._suspect(path, is_new, is_source or path in self._saved_by_user)
        if points >= _PRESUMED_FROM:
            return Writer.PRESUMABLY_THE_RUN
        return Writer.DOUBTFUL if points >= _DOUBTFUL_FROM else Writer.USER

    def _has_signs_of_a_task(self, path: str, is_new: bool, is_source: bool) -> bool:
        name = os.path.basename(path)
        if self.activity is Activity.ROUND:
            if is_new and name in self._words:
                self._made_by_runs.add(path)
            if path in self._made_by_runs:
                return True
        is_data = not is_source and _LOG_OR_DATABASE.fullmatch(name) is not None
        return is_data or path in self._held_at or path in self._redirected

    def _suspect(self, path: str, is_new: bool, is_edited: bool) -> int:
        """`is_edited` says that the user is known to work on the file, or likely to."""
        seconds, is_round = time.monotonic() - self._round_began, self.activity is Activity.ROUND
        last = self._suspicions.get(path)
        if last and last.activity is Activity.SERVICES and last.points >= _PRESUMED_FROM:
            return last.points
        if last and last.round_number == self._round_number:
            return last.points
        points = _DOUBTFUL_FROM if is_new and is_round else _FOR_ANY_MOMENT
        if last and last.round_number == self._round_number - 1:
            if abs(seconds - last.seconds_into_round) < 0.1 + seconds * 0.03:
                # Between rounds is when people save, so that takes the most proof.
                is_likely = is_round and not is_edited
                points = last.points + (
                    _FOR_THE_SAME_MOMENT if is_likely else _FOR_AN_UNLIKELY_FILE
                )
            elif is_round or last.points >= _PRESUMED_FROM:
                points = last.points + (0 if is_edited else _FOR_ANY_MOMENT)
        self._suspicions[path] = _Suspicion(self._round_number, seconds, self.activity, points)
        return points


def _digest(path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COMPARED:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return None


def _pipeline() -> list[psutil.Process]:
    """This process, and each `tee` in its process group."""
    found = [psutil.Process()]
    if sys.platform != "win32":
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(OSError):
                if process.info["name"] == "tee" and os.getpgid(process.pid) == os.getpgrp():
                    found.append(process)
    return found


def _open_for_writing(processes: list[psutil.Process]) -> Iterator[str]:
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            for file in process.open_files():
                # Only Linux gives the mode. Elsewhere, only stdout and stderr are sure.
                if getattr(file, "mode", "r") != "r" or file.fd in (1, 2):
                    yield file.path
