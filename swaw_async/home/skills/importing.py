"""Makes skills of Agent Skills folders, and keeps them in line with those."""

import contextlib
import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.maps.subtrees import digest_of_files
from swaw_async.home.modules.sources.authoring import Publication, read_settings, sync_module
from swaw_async.home.modules.sources.copying import copy_original, write_settings
from swaw_async.home.modules.sources.needs import undeclared_imports
from swaw_async.home.modules.sources.originals import (
    changes_since_copying,
    content_digest,
    copy_of,
    original_of,
    paths_to_replace,
    unused_original_warnings,
)
from swaw_async.home.skills.advice import program_warnings
from swaw_async.home.skills.agent_folders import AgentSkill, read_agent_skill
from swaw_async.home.skills.module_ids import ModuleUse, imported_module, own_module_ids
from swaw_async.home.skills.node_files import (
    check_skill_id,
    checked_skill,
    sound_node,
    write_node_files,
)
from swaw_async.protocol.errors import Problem, Refusal, as_refusal, refuse
from swaw_async.protocol.programs.agent_skill import as_segment
from swaw_async.protocol.programs.dependencies import merged
from swaw_async.protocol.programs.source_settings import SourceSettings
from swaw_async.protocol.skill import SKILL_FILE, Skill
from swaw_async.protocol.versions import selector_for
from swaw_async.system.files import names_in, under


class Imported(NamedTuple):
    """One Agent Skill. `undeclared` has, by callable, the imports that nothing provides."""

    id: str
    folder: str
    callables: list[str]
    undeclared: dict[str, list[str]]
    publication: Publication | None
    warnings: list[Problem]


def import_folders(
    layout: Layout, folders: Mapping[str, str], packages: tuple[str, ...], *, force: bool
) -> tuple[list[Imported], list[Problem]]:
    """Imports each folder as its node, or brings that up to date. A broken one stops no other."""
    imported: list[Imported] = []
    problems: list[Problem] = []
    use = ModuleUse(layout)
    for node_id, folder in folders.items():
        try:
            with layout.lock("map"):
                imported.append(_import_folder(layout, use, node_id, folder, packages, force))
        except (Refusal, OSError) as error:
            refusal = as_refusal(error)
            problems += refusal.at(refusal.problems[0].file or folder, node_id).problems
    return imported, problems


def _import_folder(
    layout: Layout,
    use: ModuleUse,
    node_id: str,
    folder: str,
    packages: tuple[str, ...],
    force: bool,
) -> Imported:
    check_skill_id(node_id)
    node = sound_node(SkillMaps(layout), node_id)
    module = imported_module(layout, node_id)
    settings = read_settings(layout, module) if module else SourceSettings()
    original = original_of(layout, settings)
    if module and original and os.path.samefile(original, folder):
        return refresh_import(layout, module, packages, force=force)
    beneath = f"{node_id}/{as_segment(os.path.basename(os.path.abspath(folder)))}"
    if node and node.files and module is None:
        message = f"{node_id} has files of its own already; choose another --at, such as {beneath}"
        raise refuse("exists", message, node_id, file=node.path)
    if module and not force and content_digest(folder, settings) != settings.digest:
        if node and node.files:
            cause = f"{node_id} was imported from {settings.original}, which had other files"
            step = f"replace it with --force, or choose another --at, such as {beneath}"
            raise refuse("exists", f"{cause}; {step}", node_id, file=folder)
        # A removed skill has left this source behind, and it no longer has a node.
        write_settings(layout, module, settings._replace(imported_at=None, written=None))
        module, settings = None, SourceSettings()
    packages, earlier = merged(settings.packages, packages), _earlier_scripts(layout, settings)
    skill = read_agent_skill(folder, node_id, packages, earlier)
    if module:
        replaced = paths_to_replace(layout, module, settings, folder, force=force)
    else:
        for child in sorted(set(node.children if node else ()) & skill.scripts.keys()):
            message = f"{node_id}/{child} exists, and a script has that name; choose another --at"
            raise refuse("exists", message, node_id, file=folder)
        module, replaced = next(filter(use.looks_free, own_module_ids(node_id))), []
    copy_original(layout, module, skill.program, settings._replace(imported_at=node_id), replaced)
    return _publish(layout, module, skill, force)


def refresh_import(
    layout: Layout, module: str, packages: tuple[str, ...], *, force: bool
) -> Imported:
    """Goes by the original, unless that is gone or only the copy has been edited."""
    settings = read_settings(layout, module)
    assert settings.imported_at is not None
    original = original_of(layout, settings)
    changes = changes_since_copying(layout, module, settings)
    node_id, added = settings.imported_at, merged(settings.packages, packages)
    earlier = _earlier_scripts(layout, settings)
    if original and (changes.in_original or not changes.in_copy or force):
        skill = read_agent_skill(original, node_id, added, earlier)
        replaced = paths_to_replace(layout, module, settings, original, force=force)
        copy_original(layout, module, skill.program, settings, replaced)
    else:
        skill = read_agent_skill(copy_of(layout, module, settings), node_id, added, earlier)
    return _publish(layout, module, skill, force)


def _earlier_scripts(layout: Layout, settings: SourceSettings) -> dict[str, str]:
    """The entry that each child of an imported skill runs now."""
    maps = SkillMaps(layout)
    node = maps.find(settings.imported_at) if settings.imported_at else None
    return {
        child.id.rpartition("/")[2]: child.skill.arguments[0].partition("/")[2]
        for child in (maps.children(node) if node else ())
        if child.skill and child.skill.arguments[:1] in [(one,) for one in settings.entries or ()]
    }


def _publish(layout: Layout, module: str, skill: AgentSkill, force: bool) -> Imported:
    """Publishes the copy, and writes the nodes."""
    settings = read_settings(layout, module)
    node_id = settings.imported_at
    assert node_id is not None
    entries = {child: f"{settings.copy}/{entry}" for child, entry in skill.scripts.items()}
    settings = settings._replace(entries=tuple(entries.values()))
    write_settings(layout, module, settings._replace(packages=skill.program.packages))
    publication = sync_module(layout, module) if entries else None
    wanted = {
        posixpath.join(child, name): content
        for child, files in skill.help.items()
        for name, content in files.items()
    }
    if publication:
        release = publication.release
        for child, entry in entries.items():
            check_skill_id(f"{node_id}/{child}")
            runs = Skill(module, selector_for(release.version), release.executable, (entry,))
            wanted[f"{child}/{SKILL_FILE}"] = checked_skill(node_id, runs)
    of_nodes = _write_nodes(SkillMaps(layout), node_id, wanted, settings.written or {}, force)
    written = {path: _digest(content) for path, content in sorted(wanted.items())}
    write_settings(layout, module, read_settings(layout, module)._replace(written=written))
    missing = undeclared_imports(skill.program)
    ids = {entry: f"{node_id}/{child}" for child, entry in skill.scripts.items()}
    undeclared = {ids[entry]: names for entry, names in missing.items()}
    warnings = [*skill.warnings, *of_nodes, *program_warnings(node_id, skill.program, missing)]
    warnings += unused_original_warnings(layout, module, node_id)
    return Imported(
        node_id, skill.program.path, list(ids.values()), undeclared, publication, warnings
    )


def _digest(content: bytes) -> str:
    return digest_of_files({"": content})[:16]


def _write_nodes(
    maps: SkillMaps,
    node_id: str,
    wanted: Mapping[str, bytes],
    written: Mapping[str, str],
    force: bool,
) -> list[Problem]:
    """Changes only files that are as an import wrote them. The others are kept, with a warning."""
    root = under(maps.root, node_id)
    if not names_in(root):
        written = {}
    changes: dict[str, dict[str, bytes | None]] = {}
    warnings = []
    for path in sorted({*wanted, *written}):
        child, name = posixpath.split(path)
        sound_node(maps, posixpath.join(node_id, child).rstrip("/"))  # It refuses a link.
        file = under(root, path)
        present = _digest(Path(file).read_bytes()) if os.path.isfile(file) else None
        new = _digest(wanted[path]) if path in wanted else None
        if present == written.get(path) or force:
            changes.setdefault(child, {})[name] = wanted.get(path)
        elif present is not None and new not in (present, written.get(path)):
            message = "this file was edited, and is kept as it is; --force replaces it"
            warnings.append(Problem("edited-copy", message, (node_id,), file, severity="warning"))
    for child, files in changes.items():
        child_id = posixpath.join(node_id, child)
        if SKILL_FILE in files and files[SKILL_FILE] is None:
            cause = f"the script of {child_id} is gone, and so is that callable"
            message = f"{cause}; `swaw check` names whatever still refers to it"
            warnings.append(Problem("left-out", message, (child_id,), severity="warning"))
        write_node_files(maps, child_id, files)
        with contextlib.suppress(OSError):  # It is empty only if its script is gone.
            os.rmdir(under(root, child))
    return warnings
