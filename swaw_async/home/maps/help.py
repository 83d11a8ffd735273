"""`/.help`: the summaries of a subtree, within fixed budgets."""

from typing import NamedTuple

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.protocol import help_text
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import LANGUAGES, MAX_DEPTH

BUDGET = 4096


class HelpEntry(NamedTuple):
    """One line of `/.help`."""

    id: str
    callable: bool
    summary: str | None
    children: int

    def __str__(self) -> str:
        return help_text.help_line(self.id, self.callable, self.summary)


def read_help(maps: SkillMaps, node: Node, language: str = "en") -> str | None:
    """The node's help text in that language. All its help files are validated."""
    if language not in LANGUAGES:
        raise refuse("usage", f"there is no language {quoted(language)}; use en, zh or zh-CN")
    present = [name for name in help_text.HELP_FILES if name in node.files]
    texts = {name: maps.parse(node, name, help_text.parse_help) for name in present}
    return next((texts[name] for name in LANGUAGES[language] if name in texts), None)


def read_whole_help(maps: SkillMaps, node: Node, language: str = "en") -> str | None:
    """Like `read_help`, with the rest of a `help.md` that is too long for one file."""
    text = read_help(maps, node, language)
    chosen = next((name for name in LANGUAGES[language] if name in node.files), None)
    if text and chosen == "help.md" and help_text.HELP_REST_FILE in node.files:
        text += maps.parse(node, help_text.HELP_REST_FILE, help_text.parse_help_rest) or ""
    return text


def list_help(maps: SkillMaps, node_id: str, depth: int, language: str) -> list[HelpEntry]:
    if not 1 <= depth <= MAX_DEPTH:
        raise refuse("usage", f"the depth is {depth}; give one from 1 to {MAX_DEPTH}")
    inspected = node_id.count("/") + 1
    entries = []
    pending = [(maps.require(node_id), 0)]
    while pending:
        node, level = pending.pop()
        if level == depth and maps.problems:
            inspected += _drop_name_problems(maps, node)
        inspected += len(node.children)
        # Every shown node is inspected, so this one test keeps both budgets.
        if inspected > BUDGET:
            message = f"help for {node_id} would inspect more than {BUDGET:,} directories"
            step = "a smaller depth or a node further down" if depth > 1 else "a node further down"
            raise refuse("too-large", f"{message}; ask for {step}", node_id)
        text = read_help(maps, node, language)
        summary = help_text.summary_of(text) if text else None
        entries.append(HelpEntry(node.id, node.callable, summary, len(node.children)))
        if level < depth:
            pending += [(child, level + 1) for child in reversed(maps.children(node))]
    maps.raise_problems()
    return entries


def _drop_name_problems(maps: SkillMaps, node: Node) -> int:
    """Drops and counts the problems with its children's names, which lie beyond the depth."""
    before = len(maps.problems)
    dropped = "invalid-name", (node.id,)
    maps.problems[:] = [one for one in maps.problems if (one.code, one.nodes) != dropped]
    return before - len(maps.problems)
