"""Asks a host how it is, or to leave. All of it blocks."""

import contextlib
import glob
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from swaw_async.client import wire
from swaw_async.client.endpoint import Connection, connect, receive_frame
from swaw_async.client.starting import is_listening, lock_path, try_lock
from swaw_async.protocol.errors import refuse

Status = dict[str, Any]
_ANSWER_SECONDS = 15.0


def _send(endpoint: str, order: str) -> tuple[Status, Connection] | None:
    """Sends an order, and returns the host's status and the connection, which is still open."""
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
    """Sends an order, and returns the host's status from just before; None if there is no host."""
    if (answer := _send(endpoint, order)) is None:
        return None
    status, connection = answer
    connection.close()
    return status


def stop_all(endpoint: str, *, force: bool) -> list[Status]:
    """Stops the host, and retired ones that still have Runs. Returns once they have exited."""
    _wait_for_start(endpoint)
    retired = [] if sys.platform == "win32" else glob.glob(f"{endpoint}.*")
    answers = [_send(one, "kill" if force else "stop") for one in (endpoint, *retired)]
    for status, connection in filter(None, answers):
        with contextlib.closing(connection), contextlib.suppress(OSError):
            connection.settimeout(None)
            connection.recv(1)
        _wait_for_exit(status["pid"])
    for path in retired:  # A killed one leaves its socket behind.
        Path(path).unlink(missing_ok=True)
    return [status for status, _ in filter(None, answers)]


def _wait_for_start(endpoint: str) -> None:
    """Waits for a host that is just starting, or else clears away what a killed one left."""
    if sys.platform == "win32" or not os.path.exists(lock_path(endpoint)):
        return
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not is_listening(endpoint) and time.monotonic() < deadline:
        if (lock := try_lock(endpoint)) is not None:
            Path(endpoint).unlink(missing_ok=True)
            Path(lock_path(endpoint)).unlink(missing_ok=True)
            os.close(lock)
            return
        time.sleep(0.02)


def _wait_for_exit(pid: int) -> None:
    """Waits for the exit, but not for long: in another PID namespace the pid is someone else's."""
    deadline = time.monotonic() + 2
    with contextlib.suppress(psutil.Error):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.002)
