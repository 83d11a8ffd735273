"""The names that a user may mean, by their beginning or their likeness. These functions block."""

import contextlib
import difflib
import itertools
import os
import time

from swaw_async.home.layout import Layout, find_layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.reading import is_plain_directory, read_bounded
from swaw_async.home.runs.store import RunStore
from swaw_async.home.spaces.resources import BASE_SPACES, derived_names
from swaw_async.home.tasks.access import read_maps
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.help_text import HELP_LIMIT, parse_help, summary_of
from swaw_async.protocol.names import CORE, LANGUAGES, ancestors, id_fault, is_segment
from swaw_async.protocol.tasks.task_file import TaskFile, id_of_task, task_name
from swaw_async.system.files import entry_is_link, under

# Each name with its description.
Names = dict[str, str]
MOST_NODES = 200
_MOST_RUNS = 20
_SCAN_SECONDS = 0.3


def find_names(
    caller: Caller, home: str | None, user: str | None, kind: str, text: str, methods: Names
) -> Names:
    """The runs, spaces, nodes, targets or names of tasks that could complete a text."""
    with contextlib.suppress(Refusal):
        layout = find_layout(caller, home, user)
        if kind == "run":
            return _run_names(layout, text)
        if kind == "space":
            return dict.fromkeys((*derived_names(layout), *BASE_SPACES), "")
        tasks = read_maps(layout, lambda maps: maps.task_view and maps.task_view.tasks)
        if kind in ("name", "word"):
            return _short_names(layout, tasks, text, with_slashes=kind == "name")
        return _node_names(layout, text, methods if kind == "target" else {})
    return {}


def _children(directory: str, prefix: str, most: int) -> tuple[list[str], bool]:
    """Up to `most` child nodes whose names have this prefix, and whether those are all."""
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


def _node_names(layout: Layout, text: str, methods: Names) -> Names:
    """One level of the maps, as targets if there are methods. A word that can go on ends in `/`."""
    root = layout.path("map")
    parent, slash, prefix = text.rpartition("/")
    if slash and id_fault(parent):
        return {}
    on_the_way = [parent, *ancestors(parent)] if parent else []
    if not all(is_plain_directory(under(root, one)) for one in reversed(on_the_way)):
        return {}
    names, is_whole = _children(under(root, parent), prefix, MOST_NODES)
    found: Names = {}
    for node_id in (parent + slash + name for name in names):
        directory = under(root, node_id)
        summary, has_children = _summary(directory), bool(_children(directory, "", 1)[0])
        if methods:
            can_end = os.path.isfile(under(directory, "skill.toml"))
            can_go_on = has_children or not can_end or os.path.isfile(under(directory, "flow.toml"))
        else:
            can_end, can_go_on = not has_children, has_children
        if can_end:
            found[node_id] = summary
        if can_go_on:
            found[node_id + "/"] = summary
    if not is_whole:
        found[text] = "there are more"  # Keeps the shell from adding what only these few share.
    for method, meaning in methods.items():
        # Only `/.help` may stand at a map's root.
        if "/" in parent or (parent and method == "help"):
            found[f"{parent}/.{method}"] = meaning
    return found


def _short_names(layout: Layout, tasks: TaskFile | None, text: str, with_slashes: bool) -> Names:
    """Names as `swaw run` takes them. Without `run`, only a task's name with no `/` is offered."""
    found: Names = {}
    if with_slashes and (tasks is None or text):
        nodes = _node_names(layout, id_of_task(text), {})
        found = {task_name(node_id): summary for node_id, summary in nodes.items()}
        found |= _node_names(layout, text, {}) if text else {}
    for node_id in tasks.nodes if tasks else ():
        name = task_name(node_id)
        if name.startswith(text) and (with_slashes or "/" not in name):
            found[name] = _summary(under(layout.path("map"), node_id))
    return found


def _run_names(layout: Layout, text: str) -> Names:
    store, found = RunStore(layout), {"last": "the newest Run"}
    for run_id in itertools.islice((i for i in store.ids() if i.startswith(text)), _MOST_RUNS):
        with contextlib.suppress(OSError, Refusal):
            record = store.as_stored(run_id)
            outcome = "ok" if record.ok else "failed"
            status = "running" if record.state == "running" else outcome
            found[run_id] = f"{record.target} ({status})"
    return found


def likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()


def nearest_target(layout: Layout, word: str) -> tuple[str | None, float]:
    """The target most like a word, and how like it is. It reads a bounded part of the maps."""
    return read_maps(layout, lambda maps: _nearest_target(maps, word))


def _nearest_target(maps: SkillMaps, word: str) -> tuple[str | None, float]:
    # Other tools write `ci:test` or `ci.test`.
    as_path = word.replace(":", "/").replace(".", "/").removeprefix(f"{CORE}/")
    best, best_likeness = None, 0.0
    for path in dict.fromkeys((word, as_path)):
        if node_id := maps.nearest_id(f"{CORE}/{path}"):
            ending = "/".join(node_id.split("/")[-1 - path.count("/") :])
            if (found := likeness(path, ending)) > best_likeness:
                best, best_likeness = node_id, found
    node = maps.find(best) if best else None
    return (f"{best}/.tree" if node and not node.callable else best), best_likeness
