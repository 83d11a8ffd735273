"""Warns where git treats a copy in `author/` otherwise than its author would expect."""

import os
from collections.abc import Iterable

from swaw_async.home.git import ask_git
from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.modules.sources.authoring import read_settings
from swaw_async.home.modules.sources.listing import list_program
from swaw_async.home.modules.sources.originals import copy_of, original_of
from swaw_async.home.skills.sources import module_with_source
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import up_to_repository


def git_warnings(layout: Layout, caller: Caller, node_ids: Iterable[str]) -> list[Problem]:
    """Names the files that a clone would lack, and the ignored ones that git would now get."""
    if not up_to_repository(layout.root) or _ignored(caller, layout.user_home, ["author"]):
        return []
    maps, warnings = SkillMaps(layout), []
    for node in filter(None, map(maps.find, node_ids)):
        if module := module_with_source(layout, node):
            settings = read_settings(layout, module)
            original, copy = original_of(layout, settings), copy_of(layout, module, settings)
            warnings += [
                Problem("ignored-by-git", message, (node.id,), copy, severity="warning")
                for message in _messages(caller, original, copy)
            ]
    return warnings


def _messages(caller: Caller, original: str | None, copy: str) -> Iterable[str]:
    is_directory = os.path.isdir(copy)
    directory = copy if is_directory else os.path.dirname(copy)
    files = (
        list(list_program(copy, is_limited=False).files)
        if is_directory
        else [os.path.basename(copy)]
    )
    lacking = _ignored(caller, directory, files)
    if lacking:
        step = "narrow the rule, or add the files with `git add --force`"
        yield f"git ignores {some_of(lacking)} here, so a clone would run without that; {step}"
    if original and is_directory:
        private = _ignored(caller, original, files)
        exposed = [one for one in private if one not in lacking]
        # An original that is ignored as a whole is only a place to work in.
        if exposed and len(private) < len(files):
            step = "move any secret out of the program, and update the skill before you commit"
            yield f"git ignores {some_of(exposed)} in {original}, but not in this copy; {step}"


def _ignored(caller: Caller, directory: str, paths: list[str]) -> list[str]:
    given = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)
    found = ask_git(directory, caller, "check-ignore", "-z", "--stdin", given=given)
    return [path.removeprefix("./") for path in found]
