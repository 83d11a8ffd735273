"""Module sources in the `author` space, and publishing those that changed."""

import hashlib
import os
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.modules.publishing import is_source_clutter, open_source, publish
from swaw_async.home.modules.releases import Release, installed_versions, verify_release
from swaw_async.home.reading import NOTES
from swaw_async.protocol.errors import Problem, Refusal, io_refusal, refuse
from swaw_async.protocol.names import is_segment
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import under


class Publication(NamedTuple):
    release: Release
    is_new: bool


def source_directory(layout: Layout, module: str) -> str:
    return under(layout.path("author"), module)


def _contents(directory: str) -> list[str]:
    return sorted(n for n in os.listdir(directory) if not is_source_clutter(n) and n not in NOTES)


def source_path(layout: Layout, module: str) -> str:
    """The one script or package of an authored module."""
    directory = source_directory(layout, module)
    names = _contents(directory)
    if "__main__.py" in names:
        return directory
    if len(names) != 1:
        found = ", ".join(names[:5]) if names else "nothing"
        message = f"a module's source is one script or one package, but here is {found}"
        step = "keep one file, or add a __main__.py"
        raise refuse("invalid-module", f"{message}; {step}", file=directory)
    return os.path.join(directory, names[0])


def _authored_modules(layout: Layout, problems: list[Problem]) -> list[str]:
    """The ids of the sources in `author/`. Stray files join `problems`."""
    root = layout.path("author")
    found = [""] if os.path.isdir(root) else []
    for _ in ("publisher", "group", "module"):
        found = [f"{at}/{name}".lstrip("/") for at in found for name in _contents(under(root, at))]
        for stray in [one for one in found if not os.path.isdir(under(root, one))]:
            found.remove(stray)
            message = "this is no module's source; move it to author/<publisher>/<group>/<module>/"
            problems.append(Problem("invalid-module", message, file=under(root, stray)))
    return found


def _latest(layout: Layout, module: str) -> Release | None:
    versions = installed_versions(layout, module)
    return verify_release(layout, module, versions[-1]) if versions else None


def _matches(path: str, release: Release) -> bool:
    with open_source(path) as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == release.sha256


def sync_module(layout: Layout, module: str) -> Publication:
    """Publishes a source that differs from its latest release, as the next patch version."""
    path = source_path(layout, module)
    with layout.lock("sync"):
        latest = _latest(layout, module)
        if latest and _matches(path, latest):
            return Publication(latest, False)
        if latest and (numbers := parse_version(latest.version)):
            version = f"{numbers[0]}.{numbers[1]}.{numbers[2] + 1}"
            executable = latest.executable
        else:
            name = os.path.basename(path).lower()
            version = "1.0.0"
            executable = name if is_segment(name) else module.split("/")[-1]
        with open_source(path) as content:
            return Publication(*publish(layout, content, module, version, executable))


def sync_all(layout: Layout) -> tuple[list[Publication], list[Problem]]:
    """Publishes every source that changed. A broken one holds back no other."""
    synced: list[Publication] = []
    problems: list[Problem] = []
    for module in _authored_modules(layout, problems):
        try:
            synced.append(sync_module(layout, module))
        except (Refusal, OSError) as error:
            refusal = error if isinstance(error, Refusal) else io_refusal(error)
            file = refusal.problems[0].file or source_directory(layout, module)
            problems += refusal.at(file).problems
    return synced, problems


def stale_source_warning(layout: Layout, module: str) -> Problem | None:
    directory = source_directory(layout, module)
    if not os.path.isdir(directory):
        return None
    try:
        latest = _latest(layout, module)
        if latest is None or _matches(source_path(layout, module), latest):
            return None
        message = f"the source differs from {latest}; `swaw module sync` publishes it"
    except (Refusal, OSError):
        message = "the source cannot be compared with its release; `swaw module sync` says why"
    return Problem("stale-source", message, file=directory, severity="warning")
