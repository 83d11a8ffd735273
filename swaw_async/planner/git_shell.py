"""Finds the shells of Git for Windows, whose installer puts only `Git\\cmd` on PATH."""

import os

from swaw_async.system.programs import find_program, windows_directories

_SHELLS = ("sh", "bash")


def with_git_shell(path: str, program: str) -> str:
    """The PATH, with `Git\\bin` at its end if the program is a shell that is only there.

    The shells in that directory put Git's other tools, such as `rm`, on PATH by themselves.
    """
    if program not in _SHELLS or find_program(program, "", {"PATH": path}):
        return path
    for directory in windows_directories(path):
        root, name = os.path.split(os.path.normpath(directory))
        if name.lower() == "cmd" and os.path.isfile(os.path.join(directory, "git.exe")):
            shells = os.path.join(root, "bin")
            if os.path.isfile(os.path.join(shells, f"{program}.exe")):
                return f"{path};{shells}"
    return path
