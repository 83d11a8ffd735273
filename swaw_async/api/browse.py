"""The maps one directory at a time, for front ends that show more than `/.help` may list."""

from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.maps.help import HelpEntry, read_help
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.help_text import summary_of
from swaw_async.protocol.names import parse_node_id


class Directory(NamedTuple):
    names: Sequence[str]
    problems: Sequence[Problem]


class Glimpse(NamedTuple):
    entry: HelpEntry
    is_broken: bool


async def list_directory(home: DataHome, node: str | None) -> Directory:
    """The names of a node's children, or of the maps. None of the children is read."""
    node_id = None if node is None else parse_node_id(node, allow_map=True)

    def read() -> Directory:
        maps = SkillMaps(home.layout)
        names = maps.map_ids() if node_id is None else maps.require(node_id).children
        return Directory(names, maps.problems)

    return await off_loop(read)


async def glimpse(home: DataHome, nodes: Sequence[str], language: str) -> list[Glimpse]:
    """The nodes' lines of `/.help`. A node that is broken or gone does not hide the others."""
    ids = [parse_node_id(node, allow_map=True) for node in nodes]

    def read() -> list[Glimpse]:
        maps, entries = SkillMaps(home.layout), {}
        for node in filter(None, map(maps.find, ids)):
            text = read_help(maps, node, language)
            summary = summary_of(text) if text else None
            entries[node.id] = HelpEntry(node.id, node.callable, summary, len(node.children))
        broken = {one for problem in maps.problems for one in problem.nodes}
        return [
            Glimpse(entries[one], one in broken)
            if one in entries
            else Glimpse(HelpEntry(one, False, None, 0), True)
            for one in ids
        ]

    return await off_loop(read)
