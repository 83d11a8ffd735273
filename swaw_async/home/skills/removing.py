"""Removes a node, and those sources of its modules that are only copies."""

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.sources.authoring import read_settings, source_directory
from swaw_async.home.modules.sources.originals import content_digest, copy_of, original_of
from swaw_async.home.skills.module_ids import ModuleUse
from swaw_async.home.skills.sources import module_with_source
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import ancestors
from swaw_async.protocol.programs.source_settings import SETTINGS_FILE
from swaw_async.system.files import staging, under


class Removed(NamedTuple):
    """`kept_sources` are directories in `author/` that no skill runs any longer."""

    nodes: list[str]
    removed_sources: list[str]
    kept_sources: list[str]


def remove_nodes(maps: SkillMaps, nodes: list[Node], wanted_categories: Iterable[str]) -> Removed:
    """Removes the first node with the rest beneath it. Directories that it leaves empty go too."""
    layout, root = maps.layout, nodes[0]
    modules = sorted({module for node in nodes if (module := module_with_source(layout, node))})
    _discard(layout, root.path)
    wanted = set(wanted_categories)
    with contextlib.suppress(OSError):  # A directory that is not empty ends this.
        for above in ancestors(root.id):
            if above in wanted or "/" not in above:
                break
            os.rmdir(under(maps.root, above))
    removed = Removed([node.id for node in nodes], [], [])
    use = ModuleUse(layout)
    for module in modules:
        directory = source_directory(layout, module)
        if use.skills_of(module) or _is_of_a_remaining_import(maps, module):
            continue
        if _is_only_a_copy(layout, module):
            _discard(layout, directory)
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(directory))
            removed.removed_sources.append(directory)
        else:
            removed.kept_sources.append(directory)
    return removed


def _discard(layout: Layout, directory: str) -> None:
    """A call that reads meanwhile finds all of it or nothing."""
    with staging(layout.scratch) as staged:
        os.rename(directory, os.path.join(staged, "removed"))


def _is_of_a_remaining_import(maps: SkillMaps, module: str) -> bool:
    with contextlib.suppress(Refusal):
        node_id = read_settings(maps.layout, module).imported_at
        return node_id is not None and os.path.isdir(under(maps.root, node_id))
    return False


def _is_only_a_copy(layout: Layout, module: str) -> bool:
    """Whether nothing is lost with it, as the original has the same files."""
    with contextlib.suppress(Refusal, OSError):
        settings = read_settings(layout, module)
        original, copy = original_of(layout, settings), copy_of(layout, module, settings)
        return (
            original is not None
            and set(os.listdir(source_directory(layout, module))) == {settings.copy, SETTINGS_FILE}
            and content_digest(original, settings) == content_digest(copy, settings)
        )
    return False
