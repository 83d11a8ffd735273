"""Asks a host how it is, or to leave. All of it blocks."""

import contextlib
import glob
import json
import os
import sys
import time
from typing import TYPE_CHECKING, Any

import psutil

from swaw_async.client import wire
from swaw_async.client.endpoint import connect, receive_frame, wait_without_limit
from swaw_async.client.starting import is_listening, lock_path, try_lock
from swaw_async.protocol.errors import refuse

if TYPE_CHECKING:
    from swaw_async.client.endpoint import Connection

Status = dict[str, Any]
_ANSWER_SECONDS = 15.0


def _order(endpoint: str, order: str) -> "tuple[Status, Connection] | None":
    with contextlib.ExitStack() as undo:
        try:
            connection = undo.enter_context(contextlib.closing(connect(endpoint, _ANSWER_SECONDS)))
            connection.sendall(wire.frame(wire.CONTROL, order.encode()))
            kind, payload = receive_frame(connection)
        except (FileNotFoundError, ConnectionError):
            return None
        except TimeoutError:
            message = "the host does not answer; end its process, or use --no-host"
            raise refuse("no-host", message, file=endpoint) from None
        except PermissionError as error:
            raise refuse("no-host", f"{error}; until that is put right, no host is used") from None
        except wire.WireError:
            kind = wire.ERROR
        if kind != wire.STATUS:
            message = "another program's host listens here, so calls run in their own process"
            raise refuse("foreign-host", f"{message}; stop it with that program", file=endpoint)
        undo.pop_all()
        return json.loads(payload), connection


def ask(endpoint: str, order: str) -> Status | None:
    """The host's status as it got the order; None if there is no host."""
    if answer := _order(endpoint, order):
        answer[1].close()
    return answer[0] if answer else None


def stop_all(endpoint: str, *, force: bool) -> list[Status]:
    """Stops the host, and retired ones that still have Runs. Returns once they have exited."""
    _outwait_start(endpoint)
    retired = [] if sys.platform == "win32" else glob.glob(f"{endpoint}.*")
    answers = [_order(one, "kill" if force else "stop") for one in (endpoint, *retired)]
    for status, connection in filter(None, answers):
        with contextlib.closing(connection), contextlib.suppress(OSError):
            wait_without_limit(connection)
            connection.recv(1)
        _outwait_exit(status["pid"])
    for path in retired:  # A killed one leaves its socket behind.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    return [status for status, _ in filter(None, answers)]


def _outwait_start(endpoint: str) -> None:
    """Waits for a host that is just starting, or else clears away what a killed one left."""
    if sys.platform == "win32" or not os.path.exists(lock_path(endpoint)):
        return
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not is_listening(endpoint) and time.monotonic() < deadline:
        if (lock := try_lock(endpoint)) is not None:
            for path in (endpoint, lock_path(endpoint)):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
            os.close(lock)
            return
        time.sleep(0.02)


def _outwait_exit(pid: int) -> None:
    """The wait is bounded, because in another PID namespace the number means someone else."""
    deadline = time.monotonic() + 2
    with contextlib.suppress(psutil.Error):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.002)
