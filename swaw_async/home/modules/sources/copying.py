"""Writes a module's source into `author/`: whole, and only if it can be published."""

import os
import shutil
from collections.abc import Callable

import tomli_w

from swaw_async.home.layout import Layout
from swaw_async.home.modules.sources.authoring import program_in, source_directory
from swaw_async.home.modules.sources.bundling import describe_bundle
from swaw_async.home.modules.sources.originals import content_digest, name_of_copy, written_path
from swaw_async.home.modules.sources.program import Program
from swaw_async.home.reading import read_bounded
from swaw_async.home.transactions import move_together
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.programs.source_settings import (
    SETTINGS_FILE,
    SETTINGS_LIMIT,
    SourceSettings,
)
from swaw_async.protocol.rewriting import rewritten
from swaw_async.system.files import staging, under, write_atomically, write_new


def _settings_bytes(layout: Layout, module: str, settings: SourceSettings) -> bytes:
    """The file, with any comments that it has now."""
    path = os.path.join(source_directory(layout, module), SETTINGS_FILE)
    try:
        if os.path.isfile(path):
            return rewritten(read_bounded(path, SETTINGS_LIMIT), settings.to_table(), {})
        return tomli_w.dumps(settings.to_table()).encode()
    except UnicodeEncodeError:
        raise refuse("invalid-module", "a path is not valid Unicode; rename it") from None


def write_settings(layout: Layout, module: str, settings: SourceSettings) -> None:
    directory = source_directory(layout, module)
    if settings.entries != ():
        describe_bundle(program_in(directory, settings))
    raw = _settings_bytes(layout, module, settings)
    write_atomically(os.path.join(directory, SETTINGS_FILE), raw)


def write_source(
    layout: Layout, module: str, fill: Callable[[str], SourceSettings], replaced: list[str]
) -> None:
    """`fill` writes into a directory. That takes the place of the `replaced` paths, all at once."""
    directory = source_directory(layout, module)
    with staging(layout.scratch) as staged:
        os.mkdir(new := os.path.join(staged, "new"))
        settings = fill(new)
        write_new(os.path.join(new, SETTINGS_FILE), _settings_bytes(layout, module, settings))
        names = os.listdir(new)
        old = {*replaced, *(os.path.join(directory, name) for name in names)}
        present = sorted(filter(os.path.lexists, old))
        moves = [(path, os.path.join(staged, f"old-{at}")) for at, path in enumerate(present)]
        moves += [(os.path.join(new, name), os.path.join(directory, name)) for name in names]
        move_together(layout, staged, moves)


def copy_original(
    layout: Layout, module: str, original: Program, settings: SourceSettings, replaced: list[str]
) -> None:
    """Makes a copy of `original` the module's source. Of `settings`, what an import has is kept."""
    name = name_of_copy(original.path, is_directory=original.is_directory)
    entries = tuple(f"{name}/{entry}" for entry in original.entries)

    def fill(directory: str) -> SourceSettings:
        copy = os.path.join(directory, name)
        if original.is_directory:
            for relative, path in original.files.items():
                os.makedirs(os.path.dirname(under(copy, relative)), exist_ok=True)
                _copy_file(path, under(copy, relative))
        else:
            _copy_file(original.path, copy)
        return settings._replace(
            entry=entries[0] if entries and not original.has_choice else None,
            entries=entries if original.has_choice else None,
            packages=original.packages,
            original=written_path(layout, original.path),
            copy=name,
            digest=content_digest(copy, settings),
        )

    describe_bundle(original)  # Its refusals name the user's own files.
    write_source(layout, module, fill, replaced)


def _copy_file(source: str, destination: str) -> None:
    """The copy can be edited even if the original is read-only."""
    shutil.copy(source, destination)
    os.chmod(destination, os.stat(destination).st_mode & 0o777 | 0o200)
