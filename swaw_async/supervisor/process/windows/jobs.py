"""Job Objects, and processes that are born inside one.

Neither `subprocess` nor pywin32 can name a job to CreateProcess. Starting suspended and assigning
afterwards would leak the child of a supervisor that is killed in between.
"""

import ctypes
import subprocess
import sys
from collections.abc import Mapping
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

import win32job

from swaw_async.protocol.records import Usage
from swaw_async.supervisor.process.base import Command

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)

_HANDLE_LIST = 0x0002_0002
_JOB_LIST = 0x0002_000D
_UNICODE_ENVIRONMENT = 0x0400
_EXTENDED_STARTUP_INFO = 0x0008_0000
_LONGEST_DIRECTORY = 258
_TICKS_PER_SECOND = 10_000_000


class _StartupInfo(ctypes.Structure):
    """STARTUPINFOEXW."""

    _fields_ = (
        ("size", wintypes.DWORD),
        ("names", wintypes.LPWSTR * 3),
        ("geometry", wintypes.DWORD * 7),
        ("flags", wintypes.DWORD),
        ("show", wintypes.WORD),
        ("reserved_size", wintypes.WORD),
        ("reserved", wintypes.LPVOID),
        ("standard_handles", wintypes.HANDLE * 3),
        ("attributes", wintypes.LPVOID),
    )


class _ProcessInformation(ctypes.Structure):
    _fields_ = (
        ("process", wintypes.HANDLE),
        ("thread", wintypes.HANDLE),
        ("ids", wintypes.DWORD * 2),
    )


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())


def enable_ctrl_c() -> None:
    """Stops ignoring Ctrl-C. Children would inherit that, and never hear a request to stop."""
    _kernel.SetConsoleCtrlHandler(None, False)


def _environment_block(environment: Mapping[str, str]) -> bytes:
    """The variables, sorted as Windows wants. Of names that differ only in case, the last wins."""
    entries = {name.upper(): f"{name}={value}" for name, value in environment.items()}
    block = "\0".join(entries[name] for name in sorted(entries)) + "\0\0"
    return block.encode("utf-16-le", "surrogatepass")


def _usable_directory(path: str) -> str:
    """The path, or its short form if it is too long for a process to start in."""
    short = ctypes.create_unicode_buffer(_LONGEST_DIRECTORY + 5)
    if len(path) > _LONGEST_DIRECTORY and path[1] == ":":
        _kernel.GetShortPathNameW("\\\\?\\" + path, short, len(short))
    return short.value[4:] or path


class JobObject:
    """A set of processes that die, with all their descendants, when it is closed or we die."""

    def __init__(self) -> None:
        _check(handle := _kernel.CreateJobObjectW(None, None))
        self._handle: Any = handle
        kind = win32job.JobObjectExtendedLimitInformation
        limits = self._query(kind)
        # No breaking away: the shells of Cygwin and Git leave every job that lets them.
        flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        flags |= win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
        limits["BasicLimitInformation"]["LimitFlags"] = flags
        win32job.SetInformationJobObject(handle, kind, limits)

    def _query(self, kind: int) -> Any:
        return win32job.QueryInformationJobObject(self._handle, kind)

    def start(self, command: Command, standard_handles: tuple[int, int, int], flags: int) -> int:
        """Starts a process in the job and returns its handle. It inherits only the three given."""
        distinct = set(standard_handles)
        lists = {
            _HANDLE_LIST: (wintypes.HANDLE * len(distinct))(*distinct),
            _JOB_LIST: (wintypes.HANDLE * 1)(self._handle),
        }
        count = len(lists)
        size = ctypes.c_size_t()
        _kernel.InitializeProcThreadAttributeList(None, count, 0, ctypes.byref(size))
        attributes = ctypes.create_string_buffer(size.value)
        made = _kernel.InitializeProcThreadAttributeList(attributes, count, 0, ctypes.byref(size))
        _check(made)
        startup = _StartupInfo(
            size=ctypes.sizeof(_StartupInfo),
            flags=subprocess.STARTF_USESTDHANDLES,
            standard_handles=standard_handles,
            attributes=ctypes.addressof(attributes),
        )
        started = _ProcessInformation()
        try:
            for kind, handles in lists.items():
                value = (ctypes.c_size_t(kind), handles, ctypes.c_size_t(ctypes.sizeof(handles)))
                _check(_kernel.UpdateProcThreadAttribute(attributes, 0, *value, None, None))
            # With the program named apart from the line, nothing is searched or appended.
            succeeded = _kernel.CreateProcessW(
                command.argv[0],
                ctypes.create_unicode_buffer(subprocess.list2cmdline(command.argv)),
                None,
                None,
                True,
                flags | _UNICODE_ENVIRONMENT | _EXTENDED_STARTUP_INFO,
                _environment_block(command.environment),
                _usable_directory(command.directory),
                ctypes.byref(startup),
                ctypes.byref(started),
            )
            _check(succeeded)
        finally:
            _kernel.DeleteProcThreadAttributeList(attributes)
        _kernel.CloseHandle(wintypes.HANDLE(started.thread))
        return int(started.process)

    def members(self) -> tuple[int, ...]:
        """The ids of its living processes."""
        return tuple(self._query(win32job.JobObjectBasicProcessIdList))

    def is_empty(self) -> bool:
        return not self._query(win32job.JobObjectBasicAccountingInformation)["ActiveProcesses"]

    def usage(self) -> Usage:
        """What all its processes have used. The peak is that of their committed memory."""
        times = self._query(win32job.JobObjectBasicAccountingInformation)
        ticks = times["TotalUserTime"] + times["TotalKernelTime"]
        peak = self._query(win32job.JobObjectExtendedLimitInformation)["PeakJobMemoryUsed"]
        return Usage(ticks / _TICKS_PER_SECOND, peak)

    def kill(self, exit_code: int) -> None:
        _kernel.TerminateJobObject(wintypes.HANDLE(self._handle), exit_code)

    def close(self) -> None:
        _kernel.CloseHandle(wintypes.HANDLE(self._handle))
