"""The modules that skills have for themselves, and who else runs them."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator

from swaw_async.home.layout import ADMIN, Layout
from swaw_async.home.modules.releases import installed_versions
from swaw_async.home.modules.sources.authoring import has_source, read_settings, source_directory
from swaw_async.home.parsing import skill_from
from swaw_async.home.reading import read_bounded
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.names import CORE, module_id_fault
from swaw_async.protocol.skill import SKILL_FILE, SKILL_LIMIT

LOCAL = "local/"


def own_module_ids(node_id: str) -> Iterator[str]:
    """The ids that a node's own module may have, the plainest first. They never end."""
    _, *groups, name = node_id.split("/")
    module = f"{LOCAL}{'.'.join(groups) or CORE}/{name}"
    if fault := module_id_fault(module):
        raise refuse("invalid-module", f"the module id is not valid: {fault}")
    yield module
    yield from (f"{module}-{number}" for number in itertools.count(2))


def imported_module(layout: Layout, node_id: str) -> str | None:
    """The module that holds the files of the Agent Skill at this node."""
    if not node_id.startswith(CORE + "/"):
        return None
    with contextlib.suppress(Refusal):
        plainest = next(own_module_ids(node_id))
        above, name = os.path.split(source_directory(layout, plainest))
        for other in sorted(os.listdir(above)) if os.path.isdir(above) else ():
            module = f"{plainest.rpartition('/')[0]}/{other}"
            is_candidate = other == name or other.removeprefix(f"{name}-").isdigit()
            if is_candidate and read_settings(layout, module).imported_at == node_id:
                return module
    return None


class ModuleUse:
    """Which skills run which module. All users share the releases, so all their maps are read."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def skills_of(self, module: str) -> list[str]:
        """Node ids. Those of another user have that user's name before them."""
        by_module, broken = self._skills
        named = [node_id for node_id, raw in broken if module.encode() in raw]
        return sorted([*by_module.get(module, ()), *named])

    def is_free(self, module: str) -> bool:
        """Whether a new source under this id would change nothing that exists."""
        return not (has_source(self._layout, module) or self.skills_of(module))

    def looks_free(self, module: str) -> bool:
        """Like `is_free`, but it reads no map for an id that was never published."""
        is_new = not (has_source(self._layout, module) or installed_versions(self._layout, module))
        return is_new or self.is_free(module)

    @functools.cached_property
    def _skills(self) -> tuple[dict[str, list[str]], list[tuple[str, bytes]]]:
        by_module: dict[str, list[str]] = {}
        broken = []
        for node_id, path in self._skill_files():
            raw = b""
            try:
                raw = read_bounded(path, SKILL_LIMIT)
                by_module.setdefault(skill_from(raw).module, []).append(node_id)
            except (Refusal, OSError):
                broken.append((node_id, raw))
        return by_module, broken

    def _skill_files(self) -> Iterator[tuple[str, str]]:
        for user in sorted({ADMIN, *os.listdir(self._layout.root)}):
            maps = os.path.join(self._layout.root, user, "map")
            owner = "" if user == self._layout.user else f"{user}'s "
            for directory, _, names in os.walk(os.path.join(maps, CORE)):
                if SKILL_FILE in names:
                    node_id = os.path.relpath(directory, maps).replace(os.sep, "/")
                    yield owner + node_id, os.path.join(directory, SKILL_FILE)
