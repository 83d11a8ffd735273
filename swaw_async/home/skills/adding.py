"""Adds a skill: its node, and for a script its module."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from swaw_async.home.layout import Layout
from swaw_async.home.maps.editing import flow_bytes
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.modules.releases import installed_versions
from swaw_async.home.modules.resolver import highest_release
from swaw_async.home.modules.sources.authoring import (
    has_source,
    read_settings,
    source_directory,
    sync_module,
)
from swaw_async.home.modules.sources.bundling import describe_bundle
from swaw_async.home.modules.sources.copying import copy_original, write_settings
from swaw_async.home.modules.sources.originals import content_digest, copy_of, entry_in_copy
from swaw_async.home.modules.sources.program import Program
from swaw_async.home.skills.advice import program_warnings
from swaw_async.home.skills.module_ids import ModuleUse, own_module_ids
from swaw_async.home.skills.node_files import (
    check_skill_id,
    checked_skill,
    sound_node,
    write_node_files,
)
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.flow import parse_flow
from swaw_async.protocol.flow_values import FLOW_FILE
from swaw_async.protocol.help_text import parse_help
from swaw_async.protocol.names import module_id_fault
from swaw_async.protocol.programs.source_settings import SourceSettings
from swaw_async.protocol.skill import EXEC_MODULE, SKILL_FILE, Skill
from swaw_async.protocol.versions import selector_fault, selector_for
from swaw_async.system.files import is_inside


@dataclass(frozen=True, slots=True)
class NewSkill:
    """A skill to add. With neither `module` nor `script`, it runs the module `exec`."""

    id: str
    arguments: Sequence[str] = ()
    module: str | None = None
    version: str | None = None
    script: Program | None = None
    requires: Sequence[str] = ()
    summary: str | None = None


def add_skill(layout: Layout, new: NewSkill) -> list[Problem]:
    """Writes a skill's files, and gives warnings. All is checked first, and none is overwritten."""
    check_skill_id(new.id)
    module = new.module or (next(own_module_ids(new.id)) if new.script else EXEC_MODULE)
    if fault := module_id_fault(module):
        raise refuse("invalid-module", f"the module id is not valid: {fault}")
    if new.version and (fault := selector_fault(new.version)):
        raise refuse("usage", f"--version {new.version!r} is not valid: {fault}")
    files = _side_files(new)
    # The release is not known yet, so a long name stands in for its executable.
    checked_skill(new.id, Skill(module, "1.*", "x" * 64, tuple(new.arguments)))
    with layout.lock("map"):
        maps = SkillMaps(layout)
        node = sound_node(maps, new.id)
        for name in (SKILL_FILE, *files):
            if node and name in node.files:
                step = "edit it, or choose another id"
                if new.script and name == SKILL_FILE:
                    step = f"`swaw skill update {new.id}` publishes its script again"
                message = f"{new.id} already has this file; {step}"
                raise refuse("exists", message, new.id, file=node.file(name))
        if new.script:
            describe_bundle(new.script)  # It refuses what cannot be published.
            module = new.module or _module_for(layout, new.id, new.script)
            _make_source(layout, module, new.script)
            sync_module(layout, module)
        versions = installed_versions(layout, module)
        selector = new.version or selector_for(versions[-1] if versions else "1.0.0")
        release = highest_release(layout, module, selector)
        skill = Skill(module, selector, release.executable, tuple(new.arguments))
        write_node_files(maps, new.id, {**files, SKILL_FILE: checked_skill(new.id, skill)})
    return program_warnings(new.id, new.script) if new.script else []


def _side_files(new: NewSkill) -> dict[str, bytes]:
    files = {}
    if new.requires:
        files[FLOW_FILE] = flow_bytes({"requires": list(new.requires)})
        parse_flow(files[FLOW_FILE])
    if new.summary is not None:
        files["help.md"] = new.summary.encode(errors="surrogatepass") + b"\n"
        try:
            parse_help(files["help.md"])
        except Refusal as refusal:
            raise refuse("usage", f"--summary: {refusal.problems[0].message}") from None
    return files


def _module_for(layout: Layout, node_id: str, script: Program) -> str:
    use = ModuleUse(layout)
    return next(
        module
        for module in own_module_ids(node_id)
        if _lies_in(layout, module, script)
        or _is_copied_to(layout, module, script)
        or use.looks_free(module)
    )


def _lies_in(layout: Layout, module: str, script: Program) -> bool:
    return is_inside(source_directory(layout, module), script.path)


def _is_copied_to(layout: Layout, module: str, script: Program) -> bool:
    if not has_source(layout, module):
        return False
    settings = read_settings(layout, module)
    copy = copy_of(layout, module, settings)
    return (
        settings.entries is None
        and (entry_in_copy(settings), settings.packages) == (script.entry, script.packages)
        and os.path.exists(copy)
        and content_digest(copy, settings) == content_digest(script.path, settings)
    )


def _make_source(layout: Layout, module: str, script: Program) -> None:
    directory, settings = source_directory(layout, module), read_settings(layout, module)
    if _lies_in(layout, module, script):
        if script.entry:
            entry = os.path.relpath(os.path.join(script.path, script.entry), directory)
            settings = settings._replace(entry=entry.replace(os.sep, "/"), entries=None)
        if script.entry or script.packages:
            write_settings(layout, module, settings._replace(packages=script.packages))
    elif not os.path.lexists(directory):
        copy_original(layout, module, script, SourceSettings(), [])
    elif not _is_copied_to(layout, module, script):
        message = f"{module} already has another source; name a new module with --module"
        raise refuse("exists", message, file=directory)
