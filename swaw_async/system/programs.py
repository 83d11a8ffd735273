"""Looks for a program as the built-in `exec` does."""

import os
import sys
from collections.abc import Mapping

# Where a shell looks when there is no PATH.
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_WINDOWS_PROGRAMS = (".com", ".exe", ".bat", ".cmd", ".py")


def find_program(name: str, directory: str, environment: Mapping[str, str]) -> str | None:
    """The file that the built-in `exec` would start, were it in `directory`."""
    names = [name]
    if sys.platform == "win32":
        listed = (environment.get("PATHEXT") or ".com;.exe;.bat;.cmd").lower().split(";")
        names = names if name.lower().endswith(_WINDOWS_PROGRAMS) else []
        names += [name + extension for extension in listed if extension in _WINDOWS_PROGRAMS]
        places = windows_directories(environment.get("PATH", ""))
    else:
        places = environment.get("PATH", _DEFAULT_PATH).split(":")
    for place in [""] if os.path.dirname(name) else places:
        for one in names:
            path = joined(joined(directory, place), one)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return path
    return None


def joined(directory: str, name: str) -> str:
    """`os.path.join`, which takes longer than asking whether the path exists."""
    if sys.platform == "win32":
        return os.path.join(directory, name)
    return name if name.startswith("/") else f"{directory}/{name}"


def windows_directories(path: str) -> list[str]:
    """The entries of a Windows PATH that `exec` looks in."""
    return list(filter(os.path.isabs, (entry.strip('"') for entry in path.split(";"))))
