"""Segments, node ids, targets, references and languages."""

import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import did_you_mean, quoted, refuse

CORE = "core"
IGNORE_FILE = ".gitignore"
MAX_DEPTH = 64
LONGEST_PATH = 4096
TREE_MODES = ("tree", "tree.parent-success", "tree.no-structure")
METHODS = (*TREE_MODES, "plan", "help")
# The method that each value of `--mode` stands for.
MODE_NAMES = {method.removeprefix("tree."): method for method in (*TREE_MODES, "node")}
# For each language, its help files in the order in which they are tried.
LANGUAGES = {
    "en": ("help.en.md", "help.md"),
    "zh": ("help.zh.md", "help.md"),
    "zh-CN": ("help.zh-CN.md", "help.zh.md", "help.md"),
}

_DEVICE = r"(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\.|$)"
# The characters of a segment. Unlike `is_segment`, this admits the names of devices.
SEGMENT_PATTERN = "[a-z0-9](?:[a-z0-9._+-]*[a-z0-9_+-])?"
is_segment = re.compile(rf"(?!{_DEVICE})[a-z0-9][a-z0-9._+-]{{0,254}}(?<!\.)").fullmatch


def segment_fault(name: str) -> str | None:
    """Why a name is no segment, with the next step."""
    if is_segment(name):
        return None
    if not name:
        return "it has an empty part; remove the extra '/'"
    if name != name.strip():
        return f"{quoted(name)} begins or ends with a space; remove it"
    if is_segment(name.lower()):
        return f"{quoted(name)} has capitals; write {name.lower()!r}"
    if name.startswith("@"):
        return f"{quoted(name)} is an instance, which only a Run has; name the node with each"
    if "\\" in name:
        return "it has a backslash; separate its parts with '/'"
    if re.match(_DEVICE, name.lower()):
        return f"{quoted(name)} is a device name on Windows; choose another"
    step = "use up to 255 of a-z, 0-9 and . _ + -, with a letter or digit first and no dot last"
    return f"{quoted(name)} is not a legal name; {step}"


def id_fault(node_id: str) -> str | None:
    """Why a text is neither a node id nor a map id."""
    parts = node_id.split("/")
    if len(parts) > MAX_DEPTH + 1:
        return f"it is more than {MAX_DEPTH} directories deep; flatten the map"
    return next(filter(None, map(segment_fault, parts)), None)


def module_id_fault(module: str) -> str | None:
    if module.count("/") != 2:
        return f"{quoted(module)} must have three parts; write <publisher>/<group>/<module>"
    return id_fault(module)


class Target(NamedTuple):
    """A node and what to do with it. `method` is `node` for the node alone."""

    node: str
    method: str

    def __str__(self) -> str:
        return self.node if self.method == "node" else f"{self.node}/.{self.method}"

    def to_json(self) -> dict[str, str]:
        map_id, _, path = self.node.partition("/")
        return {"skillMapId": map_id, "skillPath": path, "method": self.method}


def describe_target(target: Target, names: Sequence[str]) -> str:
    """What a call asked for, as it would be typed after `swaw`."""
    if not names:
        return str(target)
    return " ".join(["run", *(name.removeprefix(f"{CORE}/") for name in names)])


def parse_target(text: str) -> Target:
    node, _, last = text.rpartition("/")
    if node and last.startswith(".") and last.strip("."):
        method = last[1:]
        if method not in METHODS:
            known = [f".{name}" for name in METHODS]
            hint = did_you_mean(last, known, f"use one of {', '.join(known)}")
            raise refuse("invalid-target", f"unknown method {quoted(last)}; {hint}")
    else:
        node, method = text, "node"
    if fault := id_fault(template_id(node)):
        raise refuse("invalid-target", f"{quoted(text)} is not a target: {fault}")
    if "/" not in node and method != "help":
        step = f"`swaw {node}/.help` lists its nodes"
        raise refuse("invalid-target", f"{quoted(text)} names a whole map, not a node; {step}")
    return Target(node, method)


def parse_node_id(text: str, *, allow_map: bool = False) -> str:
    """A node id as typed on a command line."""
    node = text.removesuffix("/")
    fault = id_fault(node)
    if not fault and "/" not in node and not allow_map:
        fault = f"it needs a map and a path, such as {CORE}/{'NAME' if node == CORE else node}"
    if fault:
        raise refuse("invalid-target", f"{quoted(text)} is not a node id: {fault}")
    return node


def parse_id_in_a_run(text: str) -> str:
    """Like `parse_node_id`, where the id may also be an instance's."""
    parse_node_id(template_id(text))
    return text.removesuffix("/")


def id_of_callable(name: str) -> str:
    """A name as `swaw run` takes it, as an id. Only `core` has callables."""
    return name if is_within(name, CORE) else f"{CORE}/{name}"


def resolve_reference(source: str, reference: str) -> str | None:
    """The id that a reference in `source` stands for, or None if it climbs out of its map."""
    if not reference.startswith("."):
        return reference.removesuffix("/")
    parts = source.split("/")
    for part in reference.removesuffix("/").split("/"):
        if part == "..":
            parts.pop()
            if not parts:
                return None
        elif part != ".":
            parts.append(part)
    return "/".join(parts)


def ancestors(node_id: str) -> Iterator[str]:
    """The ids above a node, from its parent up to the map's root."""
    while node_id := node_id.rpartition("/")[0]:
        yield node_id


def is_within(node_id: str, root: str) -> bool:
    return node_id == root or node_id.startswith(root + "/")


def relative_path_fault(path: str) -> str | None:
    """Why a declared path might not stay inside the directory it starts from."""
    if len(path) > LONGEST_PATH:
        return f"it has over {LONGEST_PATH:,} characters; shorten it"
    if "\0" in path:
        return "it holds a NUL; remove it"
    if path.startswith(("/", "\\")) or re.match(r"[A-Za-z]:[/\\]", path):
        return "it is absolute; write a relative path"
    if sys.platform == "win32" and path[1:2] == ":":
        return "it names a drive; write a relative path"
    if ".." in re.split(r"[/\\]", path):
        return "it leaves its directory through '..'; write a path inside it"
    return None
