"""Which files of a directory belong to its program."""

import os
from typing import NamedTuple

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.programs.source_settings import SETTINGS_FILE
from swaw_async.system.files import is_inside, under

MOST_FILES = 20_000
MOST_BYTES = 512 * 2**20
_CLUTTER_NAMES = ("__pycache__", "Thumbs.db", "desktop.ini")


class Listing(NamedTuple):
    """`files` has the absolute path for each relative one."""

    files: dict[str, str]
    hidden: list[str]
    outward_links: list[str]
    empty_directories: list[str]


def is_source_clutter(name: str) -> bool:
    return name.startswith(".") or name.endswith(("~", ".pyc")) or name in _CLUTTER_NAMES


def list_program(root: str, *, is_foreign: bool = False, is_limited: bool = True) -> Listing:
    """Links are followed. In a foreign directory, those that lead out of it are left out."""
    listing = Listing({}, [], [], [])
    count = size = 0
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(under(root, prefix)) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        if prefix and not entries:
            listing.empty_directories.append(prefix)
        for entry in entries:
            relative = prefix + entry.name
            if entry.name.startswith("."):
                listing.hidden.append(relative)
            elif is_source_clutter(entry.name) or relative == SETTINGS_FILE:
                continue
            elif is_foreign and entry.is_symlink() and not is_inside(root, entry.path):
                listing.outward_links.append(relative)
            elif entry.is_file():
                listing.files[relative] = entry.path
                size += entry.stat().st_size if is_limited else 0
            elif not entry.is_dir() or (entry.is_symlink() and _leads_back(root, relative)):
                message = "only files and real directories can be packed; replace or remove it"
                raise refuse("invalid-module", message, file=entry.path)
            elif not os.path.exists(os.path.join(entry.path, "pyvenv.cfg")):
                pending.append(relative + "/")
            count += 1
            if is_limited and (count > MOST_FILES or size > MOST_BYTES):
                cause = f"this has over {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB"
                step = "name a directory that holds only the program"
                raise refuse("too-large", f"{cause}; {step}", file=root)
    return listing


def _leads_back(root: str, link: str) -> bool:
    """Whether a link leads to or above a directory on the way to it, and so would never end."""
    parts = link.split("/")
    on_the_way = (os.path.join(root, *parts[:depth]) for depth in range(len(parts)))
    return any(is_inside(under(root, link), directory) for directory in on_the_way)
