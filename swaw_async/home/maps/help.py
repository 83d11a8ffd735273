"""`/.help`: the summaries of a subtree, within fixed budgets."""

from typing import NamedTuple

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.help_text import (
    HELP_FILES,
    HELP_LIMIT,
    LANGUAGES,
    help_line,
    parse_help,
    summary_of,
)
from swaw_async.protocol.names import MAX_DEPTH

BUDGET = 4096


class HelpEntry(NamedTuple):
    """One line of `/.help`."""

    id: str
    callable: bool
    summary: str | None
    children: int

    def __str__(self) -> str:
        return help_line(self.id, self.callable, self.summary)


def read_help(maps: SkillMaps, node: Node, language: str = "en") -> str | None:
    """The node's help text in that language. All its help files are validated."""
    if language not in LANGUAGES:
        raise refuse("usage", f"there is no language {quoted(language)}; use en, zh or zh-CN")
    texts = {
        name: maps.parse(node, name, HELP_LIMIT, parse_help)
        for name in HELP_FILES
        if name in node.files
    }
    return next((texts[name] for name in LANGUAGES[language] if name in texts), None)


def list_help(maps: SkillMaps, node_id: str, depth: int, language: str) -> list[HelpEntry]:
    if not 1 <= depth <= MAX_DEPTH:
        raise refuse("usage", f"the depth is {depth}; give one from 1 to {MAX_DEPTH}")
    inspected = node_id.count("/") + 1
    entries = []
    pending = [(maps.require(node_id), 0)]
    while pending:
        node, level = pending.pop()
        if level == depth and maps.problems:
            inspected += _forgive_children(maps, node)
        inspected += len(node.children)
        # Every shown node is inspected, so this one test keeps both budgets.
        if inspected > BUDGET:
            raise _over_budget(node_id, depth)
        text = read_help(maps, node, language)
        summary = summary_of(text) if text else None
        entries.append(HelpEntry(node.id, node.callable, summary, len(node.children)))
        if level < depth:
            pending += [(child, level + 1) for child in reversed(maps.children(node))]
    maps.raise_problems()
    return entries


def _forgive_children(maps: SkillMaps, node: Node) -> int:
    """Directories beyond the depth are counted, but their names are not judged."""
    before = len(maps.problems)
    maps.problems[:] = [
        problem
        for problem in maps.problems
        if problem.code != "invalid-name" or problem.nodes != (node.id,)
    ]
    return before - len(maps.problems)


def _over_budget(node_id: str, depth: int) -> Refusal:
    smaller = "a smaller depth or " if depth > 1 else ""
    message = f"help for {node_id} would inspect more than {BUDGET:,} directories"
    return refuse("too-large", f"{message}; ask for {smaller}a node further down", node_id)
