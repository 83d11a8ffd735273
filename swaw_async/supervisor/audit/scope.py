"""Which accesses an audit is about."""

import functools
import os
import re

from swaw_async.home.layout import BUNDLES, Layout
from swaw_async.home.runs.ids import is_run_id
from swaw_async.home.runs.record import LOGS
from swaw_async.home.sources.patterns import Patterns
from swaw_async.home.spaces.resources import BASE_SPACES, derived_names, find_space
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import CORE
from swaw_async.supervisor.audit.accesses import CHANGED, Access
from swaw_async.supervisor.audit.places import Places, nearest
from swaw_async.system.files import is_inside

_TOOL_CACHE = re.compile(
    r"(^|/)(__pycache__|\.(git|hg|jj|svn|hypothesis|turbo|eslintcache|stylelintcache|parcel-cache)"
    r"|\.(pytest|mypy|ruff|import_linter)_cache|[^/]+\.egg-info|node_modules/\.(cache|vite[^/]*)"
    r")(/|\Z)"
)


def mounts_of(layout: Layout) -> dict[str, str]:
    """The name of each mount by its directory. One that holds the project would forbid all work."""
    mounts = {}
    for name in derived_names(layout):
        try:
            _, kind, root, _ = find_space(layout, name)
        except Refusal:  # Its record is damaged, and so no node of the plan uses it.
            continue
        if kind == "remote":
            mounts[layout.path("spaces", name)] = name
        elif kind == "local" and root is not None and not is_inside(root, layout.project):
            mounts[root] = name
    return mounts


@functools.lru_cache(maxsize=256)
def _ignored_by(patterns: tuple[str, ...]) -> Patterns:
    return Patterns(patterns, passed_over=())


class Scope:
    def __init__(self, layout: Layout, caller: Caller, places: Places, run_id: str) -> None:
        self._places, self._run_id = places, run_id
        self._user_home = f"{places.home}/{layout.user}"
        self._modules = f"{places.home}/{os.path.relpath(layout.modules, layout.root)}"
        self._temporary: dict[str, bool] = {}
        directory = caller.environment.get("TMPDIR", "")
        if os.path.isabs(directory) and not is_inside(directory, layout.project):
            self._temporary[places.of(directory).path or ""] = True

    def includes(self, access: Access, ignored: tuple[str, ...]) -> bool:
        """`ignored` is the node's `audit-ignore`."""
        path, relative = access.path, self._places.relative(access.path)
        if _TOOL_CACHE.search(relative or path) or nearest(self._temporary, path):
            return False
        if ignored and relative and _ignored_by(ignored).match(relative):
            return False
        return not path.startswith(self._places.home + "/") or self._includes_in_home(access)

    def _includes_in_home(self, access: Access) -> bool:
        """Leaves out swaw's own files, which a module changes by calling swaw."""
        is_change = bool(access.kinds & CHANGED)
        if access.path.startswith(self._modules + "/"):
            return is_change
        _, space, *rest = (*access.path[len(self._places.home) + 1 :].split("/"), "")
        if space == "map":
            return is_change
        if not access.path.startswith(self._user_home + "/"):
            return False
        if (access.path + "/").startswith(f"{self._user_home}/{BUNDLES}/"):
            return False  # The release stands for these files, in the fingerprint too.
        if space != "runs":
            return space == "spaces" or space in BASE_SPACES
        run_id, name, *_ = (*rest, "")
        if run_id == self._run_id:
            return name != LOGS
        return bool(is_change and is_run_id(run_id) and run_id < self._run_id and name == CORE)
