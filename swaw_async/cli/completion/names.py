"""Node ids, methods, spaces and Run ids that begin with some text. These functions read files."""

import contextlib
import itertools
import os
import time

from swaw_async.home.layout import Layout
from swaw_async.home.reading import is_plain_directory, read_bounded
from swaw_async.home.runs.record import RunRecord, read_run_document
from swaw_async.home.runs.store import RunStore
from swaw_async.home.spaces.resources import BASE_SPACES, derived_names
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.help_text import HELP_LIMIT, LANGUAGES, parse_help, summary_of
from swaw_async.protocol.names import ancestors, id_fault, is_segment
from swaw_async.system.files import entry_is_link, under

MOST_NODES = 200
_MOST_RUNS = 20
_SCAN_SECONDS = 0.3
_METHODS = {
    ".tree": "Run the subtree and what it requires",
    ".tree.parent-success": "The same, with every child after its parent's success",
    ".tree.no-structure": "The same, ordered by explicit edges alone",
    ".plan": "Show the plan and run nothing",
    ".help": "List nodes with their summaries",
}


def _children(directory: str, prefix: str, most: int) -> tuple[list[str], bool]:
    """Some nodes that begin so, and whether they are all."""
    names: list[str] = []
    deadline = time.monotonic() + _SCAN_SECONDS
    with contextlib.suppress(OSError), os.scandir(directory) as scan:
        for entry in scan:
            if len(names) == most or time.monotonic() > deadline:
                return sorted(names), False
            is_named = entry.name.startswith(prefix) and is_segment(entry.name)
            if is_named and entry.is_dir(follow_symlinks=False) and not entry_is_link(entry):
                names.append(entry.name)
    return sorted(names), True


def _summary(directory: str) -> str:
    for name in LANGUAGES["en"]:
        with contextlib.suppress(OSError, Refusal):
            return summary_of(parse_help(read_bounded(under(directory, name), HELP_LIMIT)))
    return ""


def node_names(layout: Layout, text: str, *, as_target: bool) -> dict[str, str]:
    """One level of the maps. A word that ends in `/` is one that can go on."""
    root = layout.path("map")
    parent, slash, prefix = text.rpartition("/")
    if slash and id_fault(parent):
        return {}
    on_the_way = [parent, *ancestors(parent)] if parent else []
    if not all(is_plain_directory(under(root, one)) for one in reversed(on_the_way)):
        return {}
    names, is_whole = _children(under(root, parent), prefix, MOST_NODES)
    found: dict[str, str] = {}
    for node_id in (parent + slash + name for name in names):
        directory = under(root, node_id)
        summary, has_children = _summary(directory), bool(_children(directory, "", 1)[0])
        if as_target:
            can_end = os.path.isfile(under(directory, "skill.toml"))
            can_go_on = has_children or not can_end or os.path.isfile(under(directory, "flow.toml"))
        else:
            can_end, can_go_on = not has_children, has_children
        found |= {node_id: summary} if can_end else {}
        found |= {node_id + "/": summary} if can_go_on else {}
    if not is_whole:
        found[text] = "there are more"  # Keeps the shell from adding what only these few share.
    if as_target and parent:
        methods = _METHODS if "/" in parent else {".help": _METHODS[".help"]}
        found |= {f"{parent}/{name}": meaning for name, meaning in methods.items()}
    return found


def space_names(layout: Layout, text: str) -> dict[str, str]:
    return {name: "" for name in (*derived_names(layout), *BASE_SPACES) if name.startswith(text)}


def run_names(layout: Layout, text: str) -> dict[str, str]:
    store, found = RunStore(layout), {"last": "the newest Run"}
    for run_id in itertools.islice((i for i in store.ids() if i.startswith(text)), _MOST_RUNS):
        directory = os.path.join(store.root, run_id)
        with contextlib.suppress(OSError, Refusal):
            record = RunRecord(directory, read_run_document(directory, with_nodes=False))
            outcome = "running" if record.state == "running" else "ok" if record.ok else "failed"
            found[run_id] = f"{record.target} ({outcome})"
    return found
