"""Ends the modules that have outlived both their supervisor and its guardian."""

import contextlib
import sys
from collections.abc import Iterable

assert sys.platform != "win32"

from swaw_async.system.processes import table
from swaw_async.system.processes.notes import NotedSessions
from swaw_async.system.processes.sessions import (
    KILL_SECONDS,
    OwnedSession,
    kill_sessions,
    possible_members,
)


def end_survivors(notes: Iterable[bytes]) -> list[int]:
    """Kills what proves to be a module's. It returns what may be one's too, and still lives."""
    noted = NotedSessions()
    for line in notes:
        with contextlib.suppress(ValueError, IndexError):  # The line is damaged.
            noted.read(line)
    with contextlib.suppress(ValueError):
        noted.find_unfinished_spawn()
    sessions = list(noted.owned.values())
    for session in sessions:
        session.needs_proof = True  # The notes may be weeks old.
    with contextlib.suppress(ValueError):
        kill_sessions(sessions, KILL_SECONDS)
    members = possible_members(one for one in sessions if not _is_a_strangers(one))
    return sorted(pid for pid in members if (facts := table.facts_of(pid)) and facts.is_alive)


def _is_a_strangers(session: OwnedSession) -> bool:
    """Whether the number has gone to a new process. It cannot while our session has a member."""
    leader = table.facts_of(session.number)
    return bool(leader and leader.started_at and leader.started_at > session.owned_at)
