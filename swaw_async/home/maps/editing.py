"""Writes the default map, and the files of a node."""

import os
from collections.abc import Mapping
from typing import Any

import tomli_w

from swaw_async.client.locate import has_task_file
from swaw_async.home.ignore_files import ignore_file_of, is_self_ignoring, write_ignore_file
from swaw_async.home.layout import Layout
from swaw_async.home.maps.subtrees import write_nodes
from swaw_async.home.modules.builtins import BUILTINS, DEFAULT_SKILLS
from swaw_async.home.modules.resolver import highest_release
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.flow import FLOW_SCHEMA
from swaw_async.protocol.names import CORE
from swaw_async.protocol.skill import SKILL_FILE, SKILL_SCHEMA, Skill
from swaw_async.system.files import staging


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
