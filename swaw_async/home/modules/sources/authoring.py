"""Module sources in the `author` space, and publishing those that changed."""

import os
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.modules.publishing import check_names, publish
from swaw_async.home.modules.releases import Release, installed_versions, verify_release
from swaw_async.home.modules.sources.bundling import open_program
from swaw_async.home.modules.sources.listing import is_source_clutter
from swaw_async.home.modules.sources.program import MAIN, Program, entry_within
from swaw_async.home.reading import NOTES, read_bounded
from swaw_async.protocol.errors import Problem, Refusal, as_refusal, refuse
from swaw_async.protocol.names import is_segment
from swaw_async.protocol.programs.source_settings import (
    SETTINGS_FILE,
    SETTINGS_LIMIT,
    SourceSettings,
    parse_settings,
)
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import under


class Publication(NamedTuple):
    release: Release
    is_new: bool


def source_directory(layout: Layout, module: str) -> str:
    return under(layout.path("author"), module)


def has_source(layout: Layout, module: str) -> bool:
    return os.path.isdir(source_directory(layout, module))


def contents(directory: str) -> list[str]:
    names = (name for name in os.listdir(directory) if name not in (*NOTES, SETTINGS_FILE))
    return sorted(name for name in names if not is_source_clutter(name))


def read_settings(layout: Layout, module: str) -> SourceSettings:
    path = os.path.join(source_directory(layout, module), SETTINGS_FILE)
    try:
        return parse_settings(read_bounded(path, SETTINGS_LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return SourceSettings()
    except Refusal as refusal:
        raise refusal.at(path) from None


def program_in(directory: str, settings: SourceSettings) -> Program:
    """The program of a module's source."""
    if entries := [settings.entry] if settings.entry else settings.entries:
        started = tuple(dict.fromkeys(entry_within(directory, one) for one in entries))
        return Program(directory, started, not settings.entry, settings.packages)
    names = contents(directory)
    if MAIN in names:
        return Program(directory, packages=settings.packages)
    if len(names) != 1:
        found = ", ".join(names[:5]) if names else "nothing"
        message = f"a module's source is one script or one package, but here is {found}"
        step = f"keep one file, add a {MAIN}, or name the file to run as entry in {SETTINGS_FILE}"
        raise refuse("invalid-module", f"{message}; {step}", file=directory)
    return Program(os.path.join(directory, names[0]), packages=settings.packages)


def authored_program(layout: Layout, module: str) -> Program:
    return program_in(source_directory(layout, module), read_settings(layout, module))


def _authored_modules(layout: Layout, problems: list[Problem]) -> list[str]:
    """The ids of the sources in `author/`. Stray files join `problems`."""
    root = layout.path("author")
    found = [""] if os.path.isdir(root) else []
    for _ in ("publisher", "group", "module"):
        found = [f"{at}/{name}".lstrip("/") for at in found for name in contents(under(root, at))]
        for stray in [one for one in found if not os.path.isdir(under(root, one))]:
            found.remove(stray)
            message = "this is no module's source; move it to author/<publisher>/<group>/<module>/"
            problems.append(Problem("invalid-module", message, file=under(root, stray)))
    return found


def latest_release(layout: Layout, module: str) -> Release | None:
    versions = installed_versions(layout, module)
    return verify_release(layout, module, versions[-1]) if versions else None


def publish_program(
    layout: Layout, program: Program, module: str, version: str, executable: str
) -> Publication:
    """The same program again succeeds, whichever version of swaw has packed it."""
    with open_program(program) as content:
        check_names(module, version, executable)
        if version in installed_versions(layout, module):
            release = verify_release(layout, module, version)
            is_same = program.is_published_as(release) or program.has_the_files_of(release)
            if is_same and release.executable == executable:
                return Publication(release, False)
        return Publication(*publish(layout, content, module, version, executable))


def sync_module(layout: Layout, module: str) -> Publication:
    """Publishes a source that differs from its latest release, as the next patch version."""
    with layout.lock("sync"):
        program = authored_program(layout, module)
        latest = latest_release(layout, module)
        if latest and program.is_published_as(latest):
            return Publication(latest, False)
        if latest and (numbers := parse_version(latest.version)):
            version = f"{numbers[0]}.{numbers[1]}.{numbers[2] + 1}"
            executable = latest.executable
        else:
            name = os.path.basename(program.path).lower()
            version = "1.0.0"
            executable = name if is_segment(name) else module.split("/")[-1]
        return publish_program(layout, program, module, version, executable)


def sync_all(layout: Layout) -> tuple[list[Publication], list[Problem]]:
    """Publishes every source that changed. A broken one holds back no other."""
    synced: list[Publication] = []
    problems: list[Problem] = []
    for module in _authored_modules(layout, problems):
        try:
            if read_settings(layout, module).entries != ():
                synced.append(sync_module(layout, module))
        except (Refusal, OSError) as error:
            refusal = as_refusal(error)
            file = refusal.problems[0].file or source_directory(layout, module)
            problems += refusal.at(file).problems
    return synced, problems
