"""Writes to a skill map: the default map, and new skills."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from swaw_async.client.locate import has_task_file
from swaw_async.home.ignore_files import ignore_file_of, is_self_ignoring, write_ignore_file
from swaw_async.home.layout import Layout
from swaw_async.home.maps.listing import FILE_LIMITS, NODE_FILES
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.maps.subtrees import write_nodes
from swaw_async.home.modules.authoring import source_directory, source_path, sync_module
from swaw_async.home.modules.builtins import BUILTINS, DEFAULT_SKILLS
from swaw_async.home.modules.publishing import open_source
from swaw_async.home.modules.releases import installed_versions
from swaw_async.home.modules.resolver import highest_release
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.flow import FLOW_SCHEMA, parse_flow
from swaw_async.protocol.flow_values import FLOW_FILE
from swaw_async.protocol.help_text import parse_help
from swaw_async.protocol.names import CORE, is_segment, module_id_fault
from swaw_async.protocol.skill import EXEC_MODULE, SKILL_FILE, SKILL_SCHEMA, Skill
from swaw_async.protocol.skill_document import parse_skill
from swaw_async.protocol.versions import selector_fault, selector_for
from swaw_async.system.files import hash_file, staging, under, write_atomically


def _toml(table: Mapping[str, Any]) -> bytes:
    try:
        return tomli_w.dumps(table).encode()
    except UnicodeEncodeError:
        raise refuse("usage", "an argument is not valid Unicode; retype it") from None


def skill_bytes(skill: Skill) -> bytes:
    return _toml({"schema": SKILL_SCHEMA, **skill._asdict()})


def flow_bytes(keys: Mapping[str, Any]) -> bytes:
    return _toml({"schema": FLOW_SCHEMA, **keys})


def initialise(layout: Layout) -> bool:
    """Creates what a new DataHome lacks, and says whether that was anything.

    One that was made for a `swaw.toml` gets the default skills, and a `.gitignore` to commit.
    """
    root = layout.root
    lacks_ignore_file = not os.path.lexists(ignore_file_of(root)) or is_self_ignoring(root)
    is_for_tasks = is_self_ignoring(root) or (lacks_ignore_file and has_task_file(root))
    lacks_skills = is_for_tasks or not os.path.lexists(layout.path("map", CORE))
    if lacks_skills:
        _add_default_skills(layout)
        for module, builtin in BUILTINS.items():
            highest_release(layout, module, builtin.version)
    if lacks_ignore_file:
        with layout.lock("ignore"):
            write_ignore_file(root, ignores_itself=False)
    return lacks_skills or lacks_ignore_file


def _add_default_skills(layout: Layout) -> None:
    """Adds those whose names in the map `core` are free."""
    core = layout.path("map", CORE)
    os.makedirs(os.path.dirname(core), exist_ok=True)
    with layout.lock("map"), staging(layout.scratch) as staged:
        for node_id, (skill, texts) in DEFAULT_SKILLS.items():
            files = {name: text.encode() for name, text in texts.items()}
            write_nodes(staged, {node_id: {SKILL_FILE: skill_bytes(skill), **files}})
        staged_core = os.path.join(staged, CORE)
        if not os.path.lexists(core):
            os.rename(staged_core, core)
            return
        for name in os.listdir(staged_core):
            if not os.path.lexists(os.path.join(core, name)):
                os.rename(os.path.join(staged_core, name), os.path.join(core, name))


@dataclass(frozen=True, slots=True)
class NewSkill:
    """A skill to add. With neither `module` nor `script`, it runs the module `exec`."""

    id: str
    arguments: Sequence[str] = ()
    module: str | None = None
    version: str | None = None
    script: str | None = None
    requires: Sequence[str] = ()
    summary: str | None = None


def add_skill(layout: Layout, new: NewSkill) -> Skill:
    """Writes a skill's files. All is checked first, and no file is overwritten."""
    if not new.id.startswith(CORE + "/"):
        message = f"only the map {CORE} chooses executables; add {CORE}/{new.id.partition('/')[2]}"
        raise refuse("misplaced-skill", message, new.id)
    if taken := set(new.id.split("/")).intersection(NODE_FILES):
        message = f"{min(taken)} is the name of a node's own file; choose another id"
        raise refuse("invalid-name", message, new.id)
    _, *groups, node_name = new.id.split("/")
    group = ".".join(groups) or CORE
    default_module = f"local/{group}/{node_name}" if new.script else EXEC_MODULE
    module = new.module or default_module
    if fault := module_id_fault(module):
        raise refuse("invalid-module", f"the module id is not valid: {fault}")
    if new.version and (fault := selector_fault(new.version)):
        raise refuse("usage", f"--version {new.version!r} is not valid: {fault}")
    files = _side_files(new)
    # The release is not known yet, so a long name stands in for its executable.
    _checked_skill(new, Skill(module, "1.*", "x" * 64, tuple(new.arguments)))
    with layout.lock("map"):
        maps = SkillMaps(layout)
        node = maps.find(new.id)
        maps.raise_problems()
        for name in (SKILL_FILE, *files):
            if node and name in node.files:
                message = f"{new.id} already has this file; edit it, or choose another id"
                raise refuse("exists", message, new.id, file=node.file(name))
        if new.script:
            _copy_to_author(layout, new.script, module)
            sync_module(layout, module)
        versions = installed_versions(layout, module)
        selector = new.version or selector_for(versions[-1] if versions else "1.0.0")
        release = highest_release(layout, module, selector)
        skill = Skill(module, selector, release.executable, tuple(new.arguments))
        files[SKILL_FILE] = _checked_skill(new, skill)
        directory = under(maps.root, new.id)
        os.makedirs(directory, exist_ok=True)
        # skill.toml comes last, so the node never runs without its requirements.
        for name, content in files.items():
            write_atomically(os.path.join(directory, name), content)
    return skill


def _checked_skill(new: NewSkill, skill: Skill) -> bytes:
    raw = skill_bytes(skill)
    if len(raw) > FILE_LIMITS[SKILL_FILE]:
        raise refuse("usage", "the arguments exceed 16 KiB; put them in a file", new.id)
    try:
        parse_skill(raw)
    except Refusal as refusal:
        raise refuse("usage", refusal.problems[0].message, new.id) from None
    return raw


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


def _copy_to_author(layout: Layout, script: str, module: str) -> None:
    open_source(script).close()  # It refuses what cannot be published.
    directory = source_directory(layout, module)
    if os.path.lexists(directory):
        present = source_path(layout, module)
        if os.path.samefile(present, script):
            return
        are_files = os.path.isfile(present) and os.path.isfile(script)
        if are_files and hash_file(present) == hash_file(script):
            return
        message = f"{module} already has another source; name a new module with --module"
        raise refuse("exists", message, file=present)
    name = os.path.basename(os.path.abspath(script))
    with staging(layout.scratch) as staged:
        if os.path.isdir(script):
            shutil.copytree(script, os.path.join(staged, name))
        else:
            shutil.copy(script, os.path.join(staged, name if is_segment(name.lower()) else "main"))
        os.makedirs(os.path.dirname(directory), exist_ok=True)
        os.rename(staged, directory)
