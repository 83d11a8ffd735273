"""The host's named pipe. asyncio's own server sets no access list and accepts remote clients."""

import asyncio
import errno
import sys
from typing import Any

# ruff: noqa: E402
assert sys.platform == "win32"

from asyncio.windows_utils import PipeHandle

import pywintypes
import win32api
import win32pipe
import win32security
import winerror
from win32con import FILE_FLAG_OVERLAPPED

from swaw_async.host.transport.base import Listener, OnConnection

_BUFFER = 64 * 1024
_LOGON_GROUP = 0xC000_0000
# A client can connect only to an instance that exists already, so these are the backlog.
_LISTENERS = 8
_RETRY_SECONDS = 0.1


def _this_logon_session_only() -> Any:
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    groups = win32security.GetTokenInformation(token, win32security.TokenGroups)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    level, _ = win32security.GetTokenInformation(token, win32security.TokenIntegrityLevel)
    # Some service tokens have no logon SID.
    session = next((sid for sid, flags in groups if flags & _LOGON_GROUP == _LOGON_GROUP), user)
    text = win32security.ConvertSidToStringSid
    # The label keeps the session's unelevated programs out of an elevated host.
    rules = f"D:P(A;;FA;;;{text(session)})S:(ML;;NW;;;{text(level)})"
    attributes: Any = pywintypes.SECURITY_ATTRIBUTES()
    attributes.bInheritHandle = False
    attributes.SECURITY_DESCRIPTOR = (
        win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(rules, 1)
    )
    return attributes


class PipeListener(Listener):
    """Listens on a pipe, or raises PermissionError if its name is taken."""

    def __init__(self, name: str, on_connection: OnConnection) -> None:
        if _exists(name):
            raise _taken(name)
        self._name = name
        self._on_connection = on_connection
        self._security = _this_logon_session_only()
        # The proactor loop's pipe transport has no public constructor.
        self._loop: Any = asyncio.get_running_loop()
        self._listening: set[PipeHandle] = set()
        pipes = [self._new_instance(win32pipe.FILE_FLAG_FIRST_PIPE_INSTANCE)]
        pipes += [self._new_instance() for _ in range(_LISTENERS - 1)]
        self._listeners = [asyncio.create_task(self._listen(pipe)) for pipe in pipes]

    def close(self) -> None:
        """Accepts no more. Open connections go on, and keep the name taken until they end."""
        for listener in self._listeners:
            listener.cancel()
        while self._listening:
            self._listening.pop().close()

    def _new_instance(self, flags: int = 0) -> PipeHandle:
        access = win32pipe.PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags
        modes = (access, win32pipe.PIPE_REJECT_REMOTE_CLIENTS, win32pipe.PIPE_UNLIMITED_INSTANCES)
        sizes = (_BUFFER, _BUFFER)
        try:
            handle: Any = win32pipe.CreateNamedPipe(self._name, *modes, *sizes, 0, self._security)
        except pywintypes.error as error:
            if error.winerror in (winerror.ERROR_ACCESS_DENIED, winerror.ERROR_PIPE_BUSY):
                raise _taken(self._name) from None
            raise OSError(None, error.strerror, self._name, error.winerror) from None
        self._listening.add(pipe := PipeHandle(handle.Detach()))
        return pipe

    async def _listen(self, pipe: PipeHandle) -> None:
        while True:
            try:
                await self._loop._proactor.accept_pipe(pipe)
                accepted = True
            except OSError:  # The client has left already.
                accepted = False
            # The next instance comes first, so that the name is never free for another to take.
            following = await self._next_instance()
            self._listening.remove(pipe)
            if accepted:
                # The transport never calls DisconnectNamedPipe, which would discard unread bytes.
                protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._on_connection)
                self._loop._make_duplex_pipe_transport(pipe, protocol)
            else:
                pipe.close()
            pipe = following

    async def _next_instance(self) -> PipeHandle:
        while True:
            try:
                return self._new_instance()
            except OSError:  # The system is short of memory or handles.
                await asyncio.sleep(_RETRY_SECONDS)


def _exists(name: str) -> bool:
    """Whether the pipe exists. Wine ignores the flag that asks for the first instance."""
    try:
        win32pipe.WaitNamedPipe(name, 1)
    except pywintypes.error as error:
        return bool(error.winerror == winerror.ERROR_SEM_TIMEOUT)
    return True


def _taken(name: str) -> PermissionError:
    return PermissionError(errno.EACCES, "the pipe's name is taken", name)
