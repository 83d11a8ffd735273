"""Checks a skill's id and files before they are written."""

import os
from collections.abc import Mapping

from swaw_async.home.maps.editing import skill_bytes
from swaw_async.home.maps.listing import FILE_LIMITS, NODE_FILES
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.names import CORE, id_fault
from swaw_async.protocol.skill import SKILL_FILE, Skill
from swaw_async.protocol.skill_document import parse_skill
from swaw_async.system.files import under, write_atomically


def check_skill_id(node_id: str) -> None:
    if fault := id_fault(node_id):
        raise refuse("invalid-name", f"{node_id} cannot be a node: {fault}")
    if not node_id.startswith(CORE + "/"):
        message = f"only the map {CORE} chooses executables; add {CORE}/{node_id.partition('/')[2]}"
        raise refuse("misplaced-skill", message, node_id)
    if taken := set(node_id.split("/")).intersection(NODE_FILES):
        message = f"{min(taken)} is the name of a node's own file; choose another id"
        raise refuse("invalid-name", message, node_id)


def checked_skill(node_id: str, skill: Skill) -> bytes:
    raw = skill_bytes(skill)
    if len(raw) > FILE_LIMITS[SKILL_FILE]:
        raise refuse("usage", "the arguments exceed 16 KiB; put them in a file", node_id)
    try:
        parse_skill(raw)
    except Refusal as refusal:
        raise refuse("usage", refusal.problems[0].message, node_id) from None
    return raw


def sound_node(maps: SkillMaps, node_id: str) -> Node | None:
    """The node, if there is one. A problem in it or on the way to it is refused."""
    node = maps.find(node_id)
    maps.raise_problems()
    return node


def write_node_files(maps: SkillMaps, node_id: str, files: Mapping[str, bytes | None]) -> None:
    """None removes a file. `skill.toml` comes last, so the node never runs without the others."""
    directory = under(maps.root, node_id)
    os.makedirs(directory, exist_ok=True)
    for name in sorted(files, key=SKILL_FILE.__eq__):
        path, content = os.path.join(directory, name), files[name]
        if content is not None:
            write_atomically(path, content)
        elif os.path.lexists(path):
            os.unlink(path)
