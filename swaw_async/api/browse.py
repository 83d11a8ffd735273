"""The maps and the Runs, a little at a time. These functions read files, so use `off_loop`."""

from collections.abc import Iterator, Sequence

from swaw_async.api.datahome import DataHome
from swaw_async.home.maps.help import HelpEntry, read_help
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.runs.record import RunRecord
from swaw_async.home.runs.store import RunStore
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.help_text import summary_of
from swaw_async.protocol.names import parse_node_id


def list_directory(home: DataHome, node: str | None) -> tuple[Sequence[str], Sequence[Problem]]:
    """The names of a node's children, or of the maps, and any problems. No child is read."""
    maps = SkillMaps(home.layout)
    if node is None:
        return maps.map_ids(), maps.problems
    return maps.require(parse_node_id(node, allow_map=True)).children, maps.problems


def summarize(home: DataHome, ids: list[str], language: str) -> tuple[list[HelpEntry], set[str]]:
    """Each node's line of `/.help`, and the ids of those that are broken or gone."""
    maps = SkillMaps(home.layout)
    entries = []
    broken = set()
    for node_id in ids:
        if node := maps.find(node_id):
            text = read_help(maps, node, language)
            summary = summary_of(text) if text else None
            entries.append(HelpEntry(node.id, node.callable, summary, len(node.children)))
        else:
            entries.append(HelpEntry(node_id, False, None, 0))
            broken.add(node_id)
    return entries, broken.union(*(problem.nodes for problem in maps.problems))


def newest_runs(home: DataHome) -> Iterator[RunRecord]:
    """All Runs, the newest first. Each is read only when it is reached."""
    return RunStore(home.layout).records()
