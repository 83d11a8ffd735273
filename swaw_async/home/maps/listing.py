"""Sorts the entries of one directory of a skill map into children, files and problems."""

import itertools
import os

from swaw_async.home.reading import NOTES, is_leftover, link_problem
from swaw_async.protocol.errors import Problem, nearest
from swaw_async.protocol.flow_values import FLOW_FILE, FLOW_LIMIT
from swaw_async.protocol.help_text import HELP_FILES, HELP_LIMIT, HELP_REST_FILE, HELP_REST_LIMIT
from swaw_async.protocol.names import is_segment, segment_fault
from swaw_async.protocol.skill import SKILL_FILE, SKILL_LIMIT
from swaw_async.system.files import entry_is_link, is_link, is_real_file

NODE_FILES = (SKILL_FILE, FLOW_FILE, *HELP_FILES, HELP_REST_FILE)
# The record that `swaw skill expand` keeps beside the copies it made.
BATCH_FILE = ".batch.json"
FILE_LIMITS = {SKILL_FILE: SKILL_LIMIT, FLOW_FILE: FLOW_LIMIT, BATCH_FILE: 32 * 1024 * 1024}
FILE_LIMITS |= dict.fromkeys(HELP_FILES, HELP_LIMIT) | {HELP_REST_FILE: HELP_REST_LIMIT}
# The names of the files that a node may hold, by their lower case.
FILE_SPELLINGS = {name.lower(): name for name in (*NODE_FILES, *NOTES)}
# What each file of a newer Swaw Harness says, and where swaw reads that. By spelling alone, each
# is nearest to the wrong file.
_NEWER_HARNESS_FILES = {
    "tool.toml": ("what a node runs", SKILL_FILE),
    "check.toml": ("what a node depends on", FLOW_FILE),
}


class NodeListing:
    """What a node's directory holds. `child_problems` concern what would be its children."""

    __slots__ = ("child_problems", "children", "files", "problems")

    def __init__(self, path: str, node_id: str, limit: int | None = None) -> None:
        """Of a directory with more than `limit` entries, only the node's own files are found."""
        self.children: list[str] = []
        self.files: list[str] = []
        self.problems: tuple[Problem, ...] = ()
        self.child_problems: tuple[Problem, ...] = ()
        with os.scandir(path) as scan:
            entries = list(scan if limit is None else itertools.islice(scan, limit + 1))
        if limit is not None and len(entries) > limit:
            self._find_files_by_name(path, node_id)
            return
        for entry in entries:
            name = entry.name
            # In earlier releases a node could have the name of the rest of a help text.
            if name in FILE_LIMITS and not (name == HELP_REST_FILE and entry.is_dir()):
                if entry.is_file(follow_symlinks=False) and not entry_is_link(entry):
                    self.files.append(name)
                else:
                    self.problems += (_irregular(entry.path, node_id),)
            elif is_segment(name) and not entry_is_link(entry) and entry.is_dir():
                self.children.append(name)
            elif not is_leftover(entry) and (name != ".git" or "/" in node_id):
                self._reject(entry, node_id)
        self.children.sort()

    def _find_files_by_name(self, path: str, node_id: str) -> None:
        for name in (*NODE_FILES, BATCH_FILE):
            file = os.path.join(path, name)
            if os.path.lexists(file):
                if is_real_file(os.lstat(file)):
                    self.files.append(name)
                else:
                    self.problems += (_irregular(file, node_id),)

    def _reject(self, entry: os.DirEntry[str], node_id: str) -> None:
        name, path = entry.name, entry.path
        if entry_is_link(entry):
            self.child_problems += (link_problem(path, node_id),)
        elif entry.is_dir() and not name.startswith("."):
            message = f"this directory cannot be a node: {segment_fault(name)}"
            self.child_problems += (Problem("invalid-name", message, (node_id,), path),)
        else:
            self.problems += (Problem("stray-file", _stray_message(entry), (node_id,), path),)


def _irregular(path: str, node_id: str) -> Problem:
    if is_link(os.lstat(path)):
        return link_problem(path, node_id)
    return Problem("stray-file", "this must be a regular file; replace it", (node_id,), path)


def _stray_message(entry: os.DirEntry[str]) -> str:
    name = entry.name
    if name == ".node-facet":
        return "a node has no facets; remove it, and declare the node in skill.toml"
    if name.startswith("."):
        plain = name.lstrip(".")
        step = f"rename it to {plain!r} or remove it" if is_segment(plain) else "remove it"
        return f"a dot directory is not a node, since methods begin with a dot; {step}"
    allowed = f"a node holds only {', '.join(NODE_FILES)}"
    if name.lower() in _NEWER_HARNESS_FILES:
        purpose, ours = _NEWER_HARNESS_FILES[name.lower()]
        cause = f"a newer Swaw Harness says in {name} {purpose}, but swaw does not read it"
        return f"{cause}; say that in {ours!r}, which has its own keys, and remove this file"
    meant = nearest(name, FILE_SPELLINGS)
    if name.lower().startswith("help.") and name.lower() not in FILE_SPELLINGS:
        meant = "help.md"
    step = f"did you mean {FILE_SPELLINGS[meant]!r}?" if meant else "move this file out of the map"
    return f"{allowed}; {step}"
