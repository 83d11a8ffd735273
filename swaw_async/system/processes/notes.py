"""The notes from which another process can find a supervisor's modules, one a line.

? MARKS          a child with these marks is about to be spawned (none: the spawn failed)
+ SESSION TIME   it was spawned by this time
= SESSION TIME   the session was still ours at this time
- SESSION...     these sessions are empty, and their leaders are about to be reaped
"""

import sys
from collections.abc import Iterable

assert sys.platform != "win32"

from swaw_async.system.processes.sessions import OwnedSession, marked_sessions

SPAWN_FAILED = b"?\n"


def about_to_spawn(marks: bytes | None) -> bytes:
    return b"? %s\n" % marks


def spawned(session: OwnedSession) -> bytes:
    return b"+ %d %d\n" % (session.number, session.owned_at)


def renewed(session: OwnedSession) -> bytes:
    return b"= %d %d\n" % (session.number, session.owned_at)


def emptied(sessions: Iterable[OwnedSession]) -> bytes:
    return b"-" + b"".join([b" %d" % one.number for one in sessions]) + b"\n"


class NotedSessions:
    """What the notes so far amount to."""

    def __init__(self) -> None:
        self.owned: dict[int, OwnedSession] = {}
        self.spawning_marks: bytes | None = None

    def read(self, line: bytes) -> None:
        kind, *words = line.split()
        if kind == b"?":
            self.spawning_marks = words[0] if words else None
        elif kind == b"+":
            number, owned_at = map(int, words)
            # A guardian that replaces another in the middle of a spawn hears of it twice.
            if self.spawning_marks:
                self.owned[number] = OwnedSession(number, owned_at, self.spawning_marks)
            self.spawning_marks = None
        elif kind == b"=":
            if session := self.owned.get(int(words[0])):
                session.owned_at = int(words[1])
        elif kind == b"-":
            for word in words:
                self.owned.pop(int(word), None)

    def find_unfinished_spawn(self) -> None:
        """Adds the child of a supervisor that died inside a spawn, going by its marks."""
        if marks := self.spawning_marks:
            for number in marked_sessions(marks):
                self.owned.setdefault(number, OwnedSession(number, 0, marks))
