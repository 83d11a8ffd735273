"""How a release's executable is started, and why it could not be."""

import ast
import errno
import os
import re
import shlex
import shutil
import sys
import warnings

from swaw_async.home.modules.builtins import PROGRAMS
from swaw_async.protocol.errors import RAISE_THE_FILE_LIMIT

_WINDOWS_EXEC = os.path.join(PROGRAMS, "exec.py")
_INVALID_DIRECTORY = 267
_SHELL_EXEC = b"#!/bin/sh\n# The built-in module swaw/core/exec"
_CRLF = "its #! line ends in CRLF; save the script with LF line ends and publish it again"
_HEAD = 64 * 1024
_is_python = re.compile(r"(python|pypy)[0-9.]*[tw]?(\.exe)?").fullmatch


def _shebang(head: bytes) -> list[str]:
    line = head.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []


def _interpreter(words: list[str]) -> str:
    """The program that a `#!` line names, looking through `env`."""
    if os.path.basename(words[0]) != "env":
        return words[0]
    return next((word for word in words[1:] if word[0] != "-" and "=" not in word), "env")


def _reads_as_python(path: str, head: bytes) -> bool:
    if head.startswith(b"PK"):
        import zipfile

        try:
            with zipfile.ZipFile(path) as archive:
                return "__main__.py" in archive.namelist()
        except zipfile.BadZipFile:
            return False
    if b"\0" in head:
        return False
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read(64 * _HEAD))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    # A lone word such as `ls` parses too.
    return any(isinstance(one, ast.Call | ast.Import | ast.ImportFrom) for one in ast.walk(tree))


def launch_prefix(path: str, search_path: str | None) -> tuple[str, ...]:
    """The command that starts a module. Python whose `#!` line would fail gets our interpreter."""
    if sys.platform == "win32" and path.endswith((".bat", ".cmd")):
        # Windows would hand the arguments to cmd.exe as code; `exec` keeps them text.
        return (sys.executable, "-I", _WINDOWS_EXEC, path)
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    words = _shebang(head)
    if not words:
        # By its name, a script with a syntax error gets Python's own message.
        is_named = path.endswith(".py") and b"\0" not in head
        return (sys.executable, path) if is_named or _reads_as_python(path, head) else (path,)
    interpreter = _interpreter(words)
    if not _is_python(os.path.basename(interpreter)):
        return (path,)
    works = (
        sys.platform != "win32"
        and head.startswith(b"#!")
        and b"\r" not in head.partition(b"\n")[0]
        and (interpreter == words[0] or len(words) == 2 or words[1].startswith("-S"))
        and os.access(path, os.X_OK)
        and os.access(words[0], os.X_OK)
        and shutil.which(interpreter, path=search_path or os.defpath) is not None
    )
    return (path,) if works else (sys.executable, path)


def shebang_of(path: str) -> list[str]:
    with open(path, "rb") as file:
        return _shebang(file.readline(512))


def python_of(path: str, search_path: str | None) -> tuple[str, ...]:
    """The Python of a script's `#!` line where that works, and otherwise ours."""
    words = shebang_of(path)
    names_python = words and _is_python(os.path.basename(_interpreter(words)))
    if names_python and launch_prefix(path, search_path) == (path,):
        return tuple(words)
    return (sys.executable,)


def is_shell_exec(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_SHELL_EXEC)) == _SHELL_EXEC


def prefix_keeping_variables(path: str) -> tuple[str, ...] | None:
    """Starts the built-in `exec` with bash, since dash would drop variables such as `a.b`."""
    bash = shutil.which("bash", path=os.defpath) if is_shell_exec(path) else None
    return (bash, "-p", path) if bash else None


def missing_interpreter(path: str, search_path: str | None) -> str | None:
    """Why a script's `#!/usr/bin/env NAME` would fail, which would look like an exit with 127."""
    with open(path, "rb") as file:
        line = file.readline(512)
    words = _shebang(line)
    if words and sys.platform == "win32":
        return "Windows runs no #! script but Python; name its interpreter with `swaw skill add`"
    if len(words) != 2 or os.path.basename(words[0]) != "env":
        return None
    if line.endswith(b"\r\n"):
        return _CRLF
    if words[1][0] == "-" or shutil.which(words[1], path=search_path or os.defpath):
        return None
    return f"its interpreter {words[1]} is not on PATH; install it"


def explain_spawn_error(path: str, error: OSError) -> str:
    cause = error.strerror or str(error)
    if sys.platform == "win32":
        if error.winerror == _INVALID_DIRECTORY:
            return "its directory's path is too long for Windows; move the DataHome further up"
        if error.errno == errno.ENOEXEC:
            return "it is no program for Windows; publish a binary, a batch file or Python"
        return cause
    if error.errno == errno.EMFILE:
        return f"{cause}; {RAISE_THE_FILE_LIMIT}"
    try:
        with open(path, "rb") as file:
            line = file.readline(512)
    except OSError:
        return cause
    words = _shebang(line)
    if error.errno == errno.ENOENT and error.filename == path:
        if words and line.endswith(b"\r\n"):
            return _CRLF
        missing = f"interpreter {shlex.quote(words[0])}" if words else "dynamic loader"
        return f"its {missing} is missing; install it"
    if error.errno == errno.ENOEXEC:
        return f"{cause}: it is no program for this machine; a script must begin with a #! line"
    if error.errno == errno.EACCES:
        return f"{cause}; check its run bit, and that its file system allows running programs"
    return cause
