"""Follows the working directory of each traced process, from which its relative paths start."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from swaw_async.supervisor.audit.places import Place
from swaw_async.supervisor.audit.tracing.lines import ENDED, Call

FORKS = ("clone", "clone3", "fork", "vfork")
# In another PID namespace, the number that strace goes by follows in a comment.
_CHILD = re.compile(r"(?:\d+ /\* )?(\d+)")
_MOST_WAITING = 10_000


@dataclass(slots=True)
class WorkingDirectory:
    """Threads share one."""

    place: Place


class Processes:
    """A child's first calls may come before its parent's fork has returned. They wait for that."""

    def __init__(self, start: Place) -> None:
        self._start = start
        self._first: int | None = None
        self._directories: dict[int, WorkingDirectory] = {}
        self._waiting: dict[int, list[Call]] = {}
        self.has_first_ended = False

    def due(self, call: Call) -> Iterator[tuple[Call, WorkingDirectory]]:
        """The calls that this one lets be placed, itself among them."""
        if self._first is None:
            self._first = call.pid
            self._directories[call.pid] = WorkingDirectory(self._start)
        directory = self._directories.get(call.pid)
        if directory is None:
            waiting = self._waiting.setdefault(call.pid, [])
            waiting.append(call)
            if len(waiting) > _MOST_WAITING:
                yield from self._adopt(call.pid, self._best_guess())
        elif call.name == ENDED:
            self.has_first_ended |= call.pid == self._first
            if call.pid != self._first:
                del self._directories[call.pid]
            yield call, directory
        elif call.name not in FORKS:
            yield call, directory
        elif child := _CHILD.match(call.result):
            is_shared = "CLONE_FS" in call.details
            inherited = directory if is_shared else WorkingDirectory(directory.place)
            yield from self._adopt(int(child[1]), inherited)

    def rest(self) -> Iterator[tuple[Call, WorkingDirectory]]:
        """The calls of children whose parents were killed within their fork."""
        while self._waiting:
            yield from self._adopt(next(iter(self._waiting)), self._best_guess())

    def _best_guess(self) -> WorkingDirectory:
        """Most calls also tell their working directory, which then corrects this."""
        assert self._first is not None
        return WorkingDirectory(self._directories[self._first].place)

    def _adopt(
        self, pid: int, directory: WorkingDirectory
    ) -> Iterator[tuple[Call, WorkingDirectory]]:
        self._directories[pid] = directory
        for call in self._waiting.pop(pid, ()):
            yield from self.due(call)
