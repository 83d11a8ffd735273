"""Starts a host, apart from its first caller. Only a cold call imports this.

The host is given the DataHome, the UserId and the descriptor of its lock (-1 on Windows). It
reports one line on stdout: `ready`, `taken`, or `refused CODE MESSAGE`.
"""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping

from swaw_async.client.endpoint import ABSENT, NoHost, connect, endpoint_of
from swaw_async.client.sandbox import PACKAGE

_START_SECONDS = 60.0
_KEPT_VARIABLES = frozenset((
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("SWAW_HOST_IDLE_SECONDS", "PYTHONHOME", "LD_LIBRARY_PATH"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME"),
    *("USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA"),
))  # fmt: skip
# The fork makes the host nobody's child, so that killing a caller's process tree spares it.
_BOOT = """import os, sys
if hasattr(os, "fork") and os.fork(): os._exit(0)
ours, *others = sys.argv[5:]
sys.path[:0] = [] if ours in sys.path else [ours]
sys.path += [path for path in others if path not in sys.path]
from swaw_async.host.main import main
main(*sys.argv[1:4], searched=sys.argv[4] == "searched")"""


def start_host(root: str, user: str, searched: bool, environment: Mapping[str, str]) -> None:
    """Returns when a host listens, whoever started it. Raises NoHost or OSError otherwise."""
    _check_can_start(environment)
    endpoint = endpoint_of(root, user)
    deadline = time.monotonic() + _START_SECONDS
    while not is_listening(endpoint):
        if (lock := try_lock(endpoint)) is not None:
            try:
                process = _spawn([root, user, str(lock)], searched, environment, lock)
            finally:
                if lock >= 0:
                    os.close(lock)
            _await_report(process)
            return
        if time.monotonic() > deadline:
            raise NoHost("another process holds the host's lock, and does not listen")
        time.sleep(0.02)


def _check_can_start(environment: Mapping[str, str]) -> None:
    if sys.getfilesystemencoding() != "utf-8":
        raise NoHost("a host serves only callers whose locale is UTF-8 or C")
    if sys.platform == "win32":
        if "SWAW_RUN_ID" in environment:
            raise NoHost("a host started by a module would die with it, and so would others' Runs")
    elif resource.getrlimit(resource.RLIMIT_CPU)[0] != resource.RLIM_INFINITY:
        raise NoHost("the limit on CPU time would sooner or later kill a host")


def is_listening(endpoint: str) -> bool:
    try:
        connect(endpoint, _START_SECONDS).close()
    except ABSENT:
        return False
    return True


def lock_path(endpoint: str) -> str:
    return endpoint.removesuffix(".sock") + ".lock"


if sys.platform == "win32":

    def try_lock(endpoint: str) -> int | None:
        """Takes no lock, since the pipe's name is the lock, and the host takes that."""
        return -1

else:
    import fcntl
    import resource

    from swaw_async.client.endpoint import check_private

    def try_lock(endpoint: str) -> int | None:
        """A descriptor that holds the right to listen there, or None if another has it."""
        directory = os.path.dirname(endpoint)
        path = lock_path(endpoint)
        with contextlib.suppress(FileExistsError):
            os.mkdir(directory, 0o700)
        check_private(directory)
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A holder removes the file as it leaves, and a lock on that file excludes nobody.
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return descriptor
        os.close(descriptor)
        return None


def _spawn(
    words: list[str], searched: bool, environment: Mapping[str, str], lock: int
) -> "subprocess.Popen[bytes]":
    libraries = sys.path if sys.flags.safe_path else sys.path[1:]
    command = [sys.executable, "-P", "-X", "utf8", "-c", _BOOT, *words]
    command += ["searched" if searched else "named", os.path.dirname(PACKAGE)]
    command += map(os.path.abspath, libraries)

    def popen(flags: int = 0) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=os.path.splitdrive(sys.executable)[0] + os.sep,
            env={name: value for name, value in environment.items() if name in _KEPT_VARIABLES},
            pass_fds=[lock] if lock >= 0 else [],
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        # It gets a hidden console, since with none each module would open a window.
        with contextlib.suppress(PermissionError):  # The caller's Job Object lets nobody out.
            return popen(subprocess.CREATE_NO_WINDOW | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        return popen(subprocess.CREATE_NO_WINDOW)
    process = popen()
    process.wait()
    return process


def _await_report(process: "subprocess.Popen[bytes]") -> None:
    lines = ["it ended without a word"]

    def read() -> None:
        assert process.stdout is not None
        with process.stdout:
            for raw in process.stdout:
                lines.append(raw.decode(errors="replace").strip())
                if lines[-1].partition(" ")[0] in ("ready", "taken", "refused"):
                    return

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(_START_SECONDS)
    if lines[-1].startswith("refused "):
        _, code, message = lines[-1].split(" ", 2)
        raise NoHost(message, code)
    if lines[-1] not in ("ready", "taken"):
        cause = "it is taking too long" if reader.is_alive() else lines[-1]
        raise NoHost(f"the host did not start: {cause}")
