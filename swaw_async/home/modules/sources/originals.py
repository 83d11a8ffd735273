"""A source that is a copy: its original, and which of the two and the release have changed."""

import hashlib
import os
from collections.abc import Callable
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.modules.bundle_files import facts_of
from swaw_async.home.modules.sources.authoring import (
    contents,
    has_source,
    latest_release,
    program_in,
    read_settings,
    source_directory,
)
from swaw_async.home.modules.sources.listing import is_source_clutter, list_program
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.names import is_segment
from swaw_async.protocol.programs.bundle import FileFacts, digest_of
from swaw_async.protocol.programs.source_settings import SourceSettings
from swaw_async.system.files import is_spelt_inside


def name_of_copy(original: str, *, is_directory: bool) -> str:
    name = os.path.basename(os.path.abspath(original))
    if is_directory:
        return "program" if is_source_clutter(name) else name
    if is_segment(name.lower()):
        return name
    return "main.py" if name.lower().endswith(".py") else "main"


def written_path(layout: Layout, original: str) -> str:
    """A path as the settings hold it. One in the project stays true in every clone."""
    above, name = os.path.split(original.rstrip(os.sep))
    path = os.path.normpath(os.path.join(os.path.realpath(above), name))
    project = os.path.realpath(layout.project)
    if is_spelt_inside(project, path):
        return os.path.relpath(path, project).replace(os.sep, "/")
    return path


def original_of(layout: Layout, settings: SourceSettings) -> str | None:
    """The original's absolute path, if there is one and it is still there."""
    if settings.original is None:
        return None
    path = os.path.normpath(os.path.join(layout.project, settings.original))
    return path if os.path.isfile(path) or os.path.isdir(path) else None


def content_digest(
    path: str, settings: SourceSettings, facts: Callable[[str], FileFacts] = facts_of
) -> str:
    """The same for an original and its unedited copy."""
    if not os.path.exists(path):
        raise refuse("invalid-module", "there is no such file; correct the path", file=path)
    if not os.path.isdir(path):
        return facts(path).sha256[:32]
    is_foreign, is_limited = settings.imported_at is not None, settings.entry is not None
    files = list_program(path, is_foreign=is_foreign, is_limited=is_limited).files
    return digest_of({relative: facts(one) for relative, one in files.items()})


def _is_edited(copy: str, settings: SourceSettings) -> bool:
    """git may have given a clone's copy other line ends."""
    readings = (facts_of, _facts_with_lf)
    return all(content_digest(copy, settings, facts) != settings.digest for facts in readings)


def _facts_with_lf(path: str) -> FileFacts:
    with open(path, "rb") as file:
        content = file.read()
    text = content if b"\0" in content else content.replace(b"\r\n", b"\n")
    return facts_of(path)._replace(sha256=hashlib.sha256(text).hexdigest())


def copy_of(layout: Layout, module: str, settings: SourceSettings) -> str:
    """The file or directory in `author/` that stands for the original."""
    directory = source_directory(layout, module)
    if settings.copy is not None:
        return os.path.join(directory, settings.copy)
    return program_in(directory, settings).path


def entry_in_copy(settings: SourceSettings) -> str | None:
    """The entry as a path from the copy, and so from the original."""
    return settings.entry and settings.entry.removeprefix(f"{settings.copy}/")


class Changes(NamedTuple):
    """Which side has changed since the copy was made. While they are equal, neither counts."""

    in_original: bool = False
    in_copy: bool = False


def changes_since_copying(layout: Layout, module: str, settings: SourceSettings) -> Changes:
    original, copy = original_of(layout, settings), copy_of(layout, module, settings)
    if not os.path.exists(copy):
        return Changes(in_original=original is not None)
    of_copy = content_digest(copy, settings)
    of_original = content_digest(original, settings) if original else settings.digest
    if of_copy == of_original:
        return Changes()
    return Changes(of_original != settings.digest, _is_edited(copy, settings))


def unused_original_warnings(layout: Layout, module: str, node_id: str) -> list[Problem]:
    """After an update: why it went by the copy, if it did."""
    settings = read_settings(layout, module)
    original = original_of(layout, settings)
    if original and changes_since_copying(layout, module, settings).in_copy:
        cause = f"this copy differs from its unchanged original, {original}, so the copy counts"
        code, message = "edited-copy", f"{cause}; --force takes the original"
    elif settings.original and not original:
        cause = f"its original, {settings.original}, is gone, so this copy counts"
        step = "import it from there" if settings.imported_at else "name it with --script"
        code, message = "no-original", f"{cause}; if it has moved, {step}"
    else:
        return []
    file = copy_of(layout, module, settings)
    return [Problem(code, message, (node_id,), file, severity="warning")]


def paths_to_replace(
    layout: Layout, module: str, settings: SourceSettings, original: str, *, force: bool
) -> list[str]:
    """What a new copy of `original` takes the place of. Edits that it would undo are refused."""
    directory, copy = source_directory(layout, module), copy_of(layout, module, settings)
    if not force and os.path.exists(copy):
        is_same = content_digest(copy, settings) == content_digest(original, settings)
        is_edited = not is_same and _is_edited(copy, settings)
        if is_edited and (settings.digest or not _is_published(layout, module, settings)):
            step = f"put what you want of them into {original}, then replace it with --force"
            raise refuse("edited-copy", f"this copy has edits of its own; {step}", file=copy)
    if copy != directory:
        return [copy]
    return [os.path.join(directory, name) for name in contents(directory)]


def _is_published(layout: Layout, module: str, settings: SourceSettings) -> bool:
    latest = latest_release(layout, module)
    program = program_in(source_directory(layout, module), settings)
    return latest is not None and (
        program.is_published_as(latest) or program.has_the_files_of(latest)
    )


def stale_source_warning(layout: Layout, module: str, node_id: str) -> Problem | None:
    """A warning if the module, which this node runs, is not as its author has last written it."""
    if not has_source(layout, module):
        return None
    file = source_directory(layout, module)
    try:
        settings, latest = read_settings(layout, module), latest_release(layout, module)
        original = original_of(layout, settings)
        # Every call comes here, and usually the original's digest alone settles it.
        may_differ = original and content_digest(original, settings) != settings.digest
        if original and may_differ and changes_since_copying(layout, module, settings).in_original:
            file = original
            cause = f"this has changed, but {node_id} still has its earlier copy"
            message = f"{cause}; `swaw skill update {node_id}` publishes it"
        elif (
            latest is None
            or settings.entries == ()
            or program_in(file, settings).is_published_as(latest)
        ):
            return None
        else:
            message = f"the source differs from {latest}; `swaw module sync` publishes it"
    except (Refusal, OSError):
        step = f"`swaw skill update {node_id}` says why"
        message = f"the source cannot be compared with its release; {step}"
    return Problem("stale-source", message, file=file, severity="warning")
