"""How a file that is not Python is started, and why it could not be."""

import os

from swaw_async.protocol.programs.python_source import first_line

_INTERPRETERS = {".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}


def implied_interpreter(path: str, source: bytes) -> str | None:
    """The program that a script's name asks for, if it has no `#!` line."""
    if first_line(source).startswith(b"#!") or b"\0" in source:
        return None
    return _INTERPRETERS.get(os.path.splitext(path)[1].lower())


def start_fault(path: str, source: bytes) -> str | None:
    """The cause and the next step, if the file is plainly not fit to be started."""
    if b"\0" in source or path.lower().endswith((".bat", ".cmd")):
        return None
    implied, has_line = implied_interpreter(path, source), first_line(source).startswith(b"#!")
    if not (implied or has_line):
        return "nothing says which language it is in; begin it with a #! line"
    if implied != "node" and source.startswith(b"\xef\xbb\xbf"):
        return "it begins with a BOM; save it as UTF-8 without one"
    if implied != "node" and source.partition(b"\n")[0].endswith(b"\r"):
        return "its lines end in CRLF; save it with LF line ends"
    return None
