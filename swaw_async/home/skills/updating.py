"""Publishes a skill's script again, from its original if that has changed."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.sources.authoring import (
    Publication,
    authored_program,
    read_settings,
    source_directory,
    sync_module,
)
from swaw_async.home.modules.sources.copying import copy_original, write_settings
from swaw_async.home.modules.sources.originals import (
    Changes,
    changes_since_copying,
    entry_in_copy,
    original_of,
    paths_to_replace,
    unused_original_warnings,
)
from swaw_async.home.modules.sources.program import Program, entry_within
from swaw_async.home.skills.advice import program_warnings
from swaw_async.home.skills.importing import refresh_import
from swaw_async.home.skills.sources import module_with_source
from swaw_async.protocol.errors import Problem, refuse
from swaw_async.protocol.programs.dependencies import merged
from swaw_async.protocol.programs.source_settings import SourceSettings
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.versions import admits, selector_for
from swaw_async.system.files import is_inside


@dataclass(frozen=True, slots=True)
class SkillUpdate:
    """`script` is a new original. `packages` are added. `force` drops edits to the copy."""

    id: str
    script: str | None = None
    entry: str | None = None
    packages: tuple[str, ...] = ()
    force: bool = False
    # Where an `entry` may start, if it is not in the program as it is written.
    caller_directory: str | None = None


class Updated(NamedTuple):
    """An Agent Skill without scripts has no publication."""

    publication: Publication | None
    warnings: list[Problem]


def update_skill(layout: Layout, update: SkillUpdate) -> Updated:
    with layout.lock("map"):
        maps = SkillMaps(layout)
        node = maps.require(update.id)
        maps.raise_problems()
        module = module_with_source(layout, node) or _refuse_without_source(node)
        settings = read_settings(layout, module)
        if settings.entries is not None and (update.script or update.entry):
            step = "edit its files, or import it again from its new place"
            raise refuse("usage", f"{module} has several entries; {step}", node.id)
        if settings.imported_at and maps.exists(settings.imported_at):
            done = refresh_import(layout, module, update.packages, force=update.force)
            publication, warnings = done.publication, done.warnings
        else:
            program = _update_source(layout, module, settings, update)
            publication = sync_module(layout, module)
            warnings = program_warnings(node.id, program)
            warnings += unused_original_warnings(layout, module, node.id)
    return Updated(publication, warnings + _passed_over(node, publication))


def _refuse_without_source(node: Node) -> str:
    if node.skill is None:
        message = f"{node.id} is a category; name a skill in it, as `swaw {node.id}/.help` lists"
        raise refuse("not-callable", message, node.id)
    cause = f"{node.id} runs {node.skill.module}, which has no source in author/"
    step = "edit its skill.toml, or publish a new version with `swaw module publish`"
    raise refuse("no-source", f"{cause}; {step}", node.id, file=node.file(SKILL_FILE))


def _update_source(
    layout: Layout, module: str, settings: SourceSettings, update: SkillUpdate
) -> Program:
    """Brings `author/` up to date, and gives the program in the place where it is to be edited."""
    directory = source_directory(layout, module)
    packages = merged(settings.packages, update.packages)
    original = update.script or original_of(layout, settings)
    if original and is_inside(directory, original):
        message = f"this is the source of {module} already; leave out --script"
        raise refuse("usage", message, file=original)
    changes = changes_since_copying(layout, module, settings) if settings.original else Changes()
    is_outdated = changes.in_original or (changes.in_copy and update.force)
    if original and (update.script or is_outdated):
        program = _original_program(original, settings, update, packages)
        replaced = paths_to_replace(layout, module, settings, original, force=update.force)
        copy_original(layout, module, program, settings, replaced)
        return program
    wanted = settings._replace(packages=packages)
    if update.entry:
        copy = os.path.join(directory, settings.copy or "")
        if not os.path.isdir(copy):
            raise refuse("usage", f"{update.id} is one file; name its directory with --script too")
        entry = entry_within(original or copy, update.entry, update.caller_directory)
        wanted = wanted._replace(entry=f"{settings.copy}/{entry}" if settings.copy else entry)
    if wanted != settings:
        write_settings(layout, module, wanted)
    if original and not changes.in_copy:
        return _original_program(original, wanted, update, packages)
    return authored_program(layout, module)


def _original_program(
    path: str, settings: SourceSettings, update: SkillUpdate, packages: tuple[str, ...]
) -> Program:
    if settings.entries is not None:
        entries = tuple(entry.partition("/")[2] for entry in settings.entries)
        return Program(path, entries, True, packages, settings.imported_at is not None)
    earlier = entry_in_copy(settings) if os.path.isdir(path) else None
    return Program.as_given(path, update.entry or earlier, packages, update.caller_directory)


def _passed_over(node: Node, publication: Publication | None) -> list[Problem]:
    if not (node.skill and publication) or admits(node.skill.version, publication.release.version):
        return []
    cause = f"{node.id} asks for the version {node.skill.version}, so it does not run this one"
    message = f'{cause}; write version = "{selector_for(publication.release.version)}"'
    return [Problem("stale-source", message, (node.id,), node.file(SKILL_FILE), severity="warning")]
