#!/usr/bin/env python3
"""The built-in module swaw/core/exec on Windows. Arguments are passed on, never interpreted.

A process cannot become another here, so this one waits and hands on the exit code.
"""

import os
import signal
import subprocess
import sys

USAGE = """usage: exec [-C DIR] PROGRAM [ARG...]
Becomes PROGRAM, found on PATH. A relative DIR starts at the project directory.
"""
BATCH = (".bat", ".cmd")
STARTABLE = (".com", ".exe", *BATCH, ".py")
# cmd.exe acts on these even between quotes; on ! if the batch file turns on delayed expansion.
UNQUOTABLE = '"%!\r\n'


class Failure(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def enter(directory: str) -> None:
    try:
        os.chdir(os.path.join(os.environ.get("SWAW_PROJECT_DIR", "."), directory))
    except OSError:
        message = f"cannot enter the directory {directory}; check -C in skill.toml"
        raise Failure(125, message) from None


def find(program: str) -> str:
    """Unlike Windows itself, this never looks in the current directory for a bare name."""
    listed = (os.environ.get("PATHEXT") or ".com;.exe;.bat;.cmd").lower().split(";")
    names = [program + extension for extension in listed if extension in STARTABLE]
    if program.lower().endswith(STARTABLE):
        names.insert(0, program)
    if os.path.dirname(program):
        candidates = [*names, program]
    else:
        entries = [entry.strip('"') for entry in os.environ.get("PATH", "").split(";")]
        directories = filter(os.path.isabs, entries)
        candidates = [os.path.join(directory, name) for directory in directories for name in names]
    for candidate in filter(os.path.isfile, candidates):
        return os.path.abspath(candidate)
    raise Failure(127, f"{program} was not found; install it, or put its directory on PATH")


def batch_word(word: str) -> str:
    if word and all(one.isalnum() or one in "+-./:@\\_" for one in word):
        return word
    # A backslash before the closing quote would escape it for the program that the file calls.
    if word.endswith("\\") or any(one in UNQUOTABLE for one in word):
        raise Failure(
            126,
            f"cmd.exe would not pass {word!r} to a batch file unchanged; "
            "call the program that the batch file wraps, or pass the text in a variable",
        )
    return f'"{word}"'


def command_line(path: str, arguments: "list[str]") -> "tuple[str, str]":
    """The executable to start, and its whole command line."""
    if path.lower().endswith(BATCH):
        shell = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
        words = " ".join(map(batch_word, [path, *arguments]))
        return shell, f'cmd.exe /d /v:off /s /c "{words}"'
    argv = [sys.executable, path] if path.lower().endswith(".py") else [path]
    return argv[0], subprocess.list2cmdline(argv + arguments)


def run(path: str, arguments: "list[str]") -> int:
    executable, line = command_line(path, arguments)
    # The program shares our console and hears Ctrl-C itself. It would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.call(line, executable=executable, stdin=0, stdout=1, stderr=2)
    except OSError as error:
        raise Failure(126, f"cannot start {path}: {error.strerror}") from None
    # sys.exit takes a signed number.
    return code - 2**32 if code >= 2**31 else code


def main(arguments: "list[str]") -> int:
    if arguments[:1] == ["--help"]:
        sys.stdout.buffer.write(USAGE.encode())
        return 0
    try:
        if arguments[:1] == ["-C"] and len(arguments) >= 2:
            enter(arguments[1])
            arguments = arguments[2:]
        if not arguments or arguments[0].startswith("-"):
            sys.stderr.buffer.write(USAGE.encode())
            return 2
        return run(find(arguments[0]), arguments[1:])
    except Failure as failure:
        sys.stderr.buffer.write(f"exec: {failure}\n".encode(errors="backslashreplace"))
        return failure.code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
