"""Finds the hand-written nodes that git ignores, and that a clone would therefore lack."""

import contextlib
import os
from typing import NamedTuple

from swaw_async.home.git import ask_git
from swaw_async.home.ignore_files import ignore_file_of, is_outdated
from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_record import read_record
from swaw_async.home.maps.listing import BATCH_FILE
from swaw_async.home.maps.reader import Node
from swaw_async.home.modules.builtins import DEFAULT_SKILLS
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem, Refusal, quoted
from swaw_async.protocol.names import ancestors
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import is_inside, up_to_repository


class _Rule(NamedTuple):
    file: str
    line: int
    pattern: str


def ignored_by_git(layout: Layout, caller: Caller, nodes: list[Node]) -> list[Problem]:
    """One warning for each rule that keeps files of these nodes out of git."""
    maps = f"{layout.user}/map"
    # A map may be a repository of its own, for which the project's rules do not count.
    map_ids = {node.id.partition("/")[0] for node in nodes}
    apart = {one for one in map_ids if os.path.lexists(layout.path("map", one, ".git"))}
    files = {
        f"{maps}/{node.id}/{name}": node
        for node in nodes
        for name in node.files
        if node.id.partition("/")[0] not in apart
    }
    rules = _ask_git(layout.root, caller, [maps, *files]) if files else {}
    is_all_ignored = rules.pop(maps, None) is not None
    copies = _batch_copies(nodes) if rules else set()
    ignored: dict[_Rule, dict[str, None]] = {}
    # A batch's record belongs in git only if its copies are there.
    has_ignored_copies = any(_is_copy(files[path], copies) for path in rules)
    for path, rule in rules.items():
        if has_ignored_copies and path.endswith(BATCH_FILE):
            continue
        if not (_is_copy(files[path], copies) or files[path].task_view):
            ignored.setdefault(rule, {})[files[path].id] = None
    if is_all_ignored and all(ids.keys() <= DEFAULT_SKILLS.keys() for ids in ignored.values()):
        return []
    return [_warning(layout, rule, list(ids), is_all_ignored) for rule, ids in ignored.items()]


def _warning(layout: Layout, rule: _Rule, ids: list[str], is_all_ignored: bool) -> Problem:
    if is_all_ignored:
        step = "remove the rule, as the .gitignore that `swaw init` writes keeps Runs out of git"
    elif is_outdated(layout.root) and not is_inside(layout.root, rule.file):
        step = f"run `swaw init`, which updates {ignore_file_of(layout.root)} to let nodes in"
    else:
        step = "narrow the rule, or add the files with `git add --force`"
    cause = f"the rule {quoted(rule.pattern)} keeps files of {some_of(ids)} out of git"
    message = f"{cause}, so a clone would lack them; {step}"
    return Problem("ignored-by-git", message, tuple(ids), rule.file, rule.line, severity="warning")


def _batch_copies(nodes: list[Node]) -> set[str]:
    """The ids of the copies that `swaw skill expand` made, and can make again."""
    copies: set[str] = set()
    holders = list(nodes)
    parent = nodes[0].parent
    while parent is not None:  # Only a part of a batch may be checked.
        holders.append(parent)
        parent = parent.parent
    for node in holders:
        with contextlib.suppress(Refusal, OSError):  # Other checks tell of a damaged record.
            if record := read_record(node):
                copies.update(f"{node.id}/{name}" for name in record.copies)
    return copies


def _is_copy(node: Node, copies: set[str]) -> bool:
    return not copies.isdisjoint((node.id, *ancestors(node.id)))


def _ask_git(root: str, caller: Caller, paths: list[str]) -> dict[str, _Rule]:
    """The rule for each ignored one of these paths in the DataHome. Empty if git cannot say."""
    directories = up_to_repository(os.path.realpath(root))
    if not directories:
        return {}
    top = directories[-1]  # git spells the files of its rules from there.
    given = b"".join(os.fsencode(path) + b"\0" for path in paths)
    fields = ask_git(root, caller, "check-ignore", "--verbose", "-z", "--stdin", given=given)
    asked, rules = set(paths), {}
    for start in range(0, len(fields) - 3, 4):
        file, line, pattern, path = fields[start : start + 4]
        # git also names the rule that lets a path in.
        if path in asked and line.isdecimal() and not pattern.startswith("!"):
            rules[path] = _Rule(os.path.normpath(os.path.join(top, file)), int(line), pattern)
    return rules
