"""Keeps Runs and caches out of a Python project's sdist.

hatchling packs all that one `.gitignore` does not exclude, and never reads the DataHome's own.
"""

import os
import re

from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.protocol.toml_text import load_toml
from swaw_async.system.files import O_BINARY, up_to_repository, write_all

# hatchling matches these from the package's directory, also when the file lies above it.
_BLOCK = """\
# Added by swaw: of {name}, only skill maps and module sources may reach an sdist.
# To do without these rules, delete them and keep this comment.
/{pattern}/*
!/{pattern}/*/
/{pattern}/*/*
!/{pattern}/*/map/
!/{pattern}/*/author/
"""
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def add_sdist_rules(layout: Layout) -> str | None:
    """Adds the rules where a package needs them, and gives a note for the user if it did.

    Every Run calls this, so the cheap tests come first. It blocks, and may raise OSError.
    """
    # The sdist of a package further up in the repository would hold the DataHome too.
    packages = up_to_repository(layout.project) or [layout.project]
    notes = (_add_for(package, layout) for package in packages)
    return "; ".join(filter(None, notes)) or None


def _add_for(package: str, layout: Layout) -> str | None:
    pyproject = os.path.join(package, "pyproject.toml")
    if not os.path.isfile(pyproject) or b"build-backend" not in (settings := _read(pyproject)):
        return None
    name = os.path.relpath(layout.root, package).replace(os.sep, "/")
    package, project = os.path.realpath(package), os.path.realpath(layout.project)
    path = _file_that_hatchling_reads(package) or os.path.join(package, IGNORE_FILE)
    if not (name.isprintable() and _needs_rules(path, name) and _has_build_backend(settings)):
        return None
    with layout.lock("ignore"):
        content = _read(path) if os.path.isfile(path) else b""
        if not _can_take_rules(content, name):
            return None
        _write_after(path, content, _addition(content, name))
    # The note is stored in the journal, which holds no path of this machine.
    shown = os.path.relpath(path, project)
    place = f"the project's {shown}" if shown == IGNORE_FILE else f"{shown}, above the project"
    return f"Added rules to {place}, so that the Runs and caches in {name} stay out of an sdist"


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _has_build_backend(settings: bytes) -> bool:
    try:
        table = load_toml(settings.decode()).get("build-system")
    except (ValueError, Refusal):
        return False
    return isinstance(table, dict) and "build-backend" in table


def _file_that_hatchling_reads(directory: str) -> str | None:
    """The nearest `.gitignore` in the repository. A new one in the project would hide it."""
    while not os.path.isfile(path := os.path.join(directory, IGNORE_FILE)):
        parent = os.path.dirname(directory)
        if parent == directory or os.path.exists(os.path.join(directory, ".git")):
            return None
        directory = parent
    return path


def _needs_rules(path: str, name: str) -> bool:
    if os.path.isfile(path):
        return _can_take_rules(_read(path), name)
    return not os.path.lexists(path)


def _can_take_rules(content: bytes, name: str) -> bool:
    """Not if it is UTF-16, or names the DataHome anywhere, which is then the user's decision."""
    if content.startswith(_UTF16_MARKS) or b"\0" in content:
        return False
    # `sub/.swaw` is another DataHome than `.swaw`, but `.swaw/` and `*/.swaw` may cover both.
    mention = rb"(?<![\w-])(?<![\w-]/)%b(?![\w-])" % re.escape(name.encode())
    last = re.escape(name.rpartition("/")[2].encode())
    anywhere = rb"(?m)^%b/?\s*$|\*/%b(?![\w-])" % (last, last)
    return not (re.search(mention, content) or re.search(anywhere, content))


def _addition(content: bytes, name: str) -> bytes:
    """The rules as they follow this content: after a blank line, and with its line ends."""
    text = _BLOCK.format(name=name, pattern=re.sub(r"[\\*?\[\]]", r"\\\g<0>", name))
    if content:
        text = ("\n" if content.endswith(b"\n") else "\n\n") + text
    return text.encode().replace(b"\n", b"\r\n" if b"\r\n" in content else b"\n")


def _write_after(path: str, content: bytes, addition: bytes) -> None:
    """Writes in place, which keeps the file's mode, owner and links."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | O_BINARY, 0o666)
    try:
        # Projects that share the file share no lock. With O_APPEND, each could add the rules.
        os.lseek(descriptor, len(content), os.SEEK_SET)
        write_all(descriptor, addition)
    except OSError:
        os.ftruncate(descriptor, len(content))  # Half of the rules would never be completed.
        raise
    finally:
        os.close(descriptor)
