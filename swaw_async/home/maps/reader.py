"""Reads a user's skill maps, one node at a time and each node at most once."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from swaw_async.home.layout import Layout
from swaw_async.home.maps.listing import FILE_LIMITS, NodeListing
from swaw_async.home.maps.read_stamps import ReadStamps
from swaw_async.home.maps.task_view import OutOfLine, TaskView
from swaw_async.home.modules.builtins import DEFAULT_SKILLS
from swaw_async.home.parse_cache import Parsed
from swaw_async.home.parsing import flow_from, skill_from
from swaw_async.home.reading import Spellings, is_plain_directory, read_bounded
from swaw_async.home.transactions import finish_moves
from swaw_async.protocol.errors import (
    Problem,
    Refusal,
    Severity,
    as_refusal,
    io_refusal,
    nearest,
    refuse,
)
from swaw_async.protocol.flow_values import CALLABLE_KEYS, FLOW_FILE, NO_FLOW, PLAYBOOK_KEYS, Flow
from swaw_async.protocol.names import CORE, LONGEST_PATH, MAX_DEPTH, METHODS, id_fault
from swaw_async.protocol.skill import SKILL_FILE, Skill
from swaw_async.system.files import under

# Passing through a directory must cost the same however many nodes it holds.
_PASSING_LIMIT = 256
_SUGGESTIONS = 25
_SUGGESTION_CANDIDATES = 3000


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One directory. A node that is only passed through has no `skill` and no `children` yet."""

    id: str
    path: str
    parent: "Node | None"
    callable: bool = False
    opened: bool = False
    skill: Skill | None = None
    flow: Flow = NO_FLOW
    children: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # Set if the node is a task of `swaw.toml`.
    task_view: TaskView | None = None

    def file(self, name: str) -> str:
        return self.path + os.sep + name

    def place(self, *keys: str, value: str | None = None) -> tuple[str, int | None]:
        """The file and line in which the user wrote a key of this node's `flow.toml`."""
        if view := self.task_view:
            return view.path, view.tasks.line_of(self.id, *keys, value=value)
        return self.file(FLOW_FILE), self.flow.line_of(*keys, value=value)

    def problem(
        self,
        code: str,
        message: str,
        *keys: str,
        value: str | None = None,
        severity: Severity = "error",
    ) -> Problem:
        """A problem with a key of this node's `flow.toml`."""
        return Problem(
            code, message, (self.id,), *self.place(*keys, value=value), severity=severity
        )


class SkillMaps:
    """One call's view of the maps. Whatever is wrong in the nodes it reads joins `problems`."""

    def __init__(
        self, layout: Layout, stamps: ReadStamps | None = None, task_view: TaskView | None = None
    ) -> None:
        """`stamps` gets every path on which a node, or a node's existence, is found to depend.

        With a `task_view`, a task's node that differs from its task raises OutOfLine.
        """
        finish_moves(layout)
        self.layout = layout
        self.stamps = stamps
        self.task_view = task_view
        self.root = layout.path("map")
        self.problems: list[Problem] = []
        self._nodes: dict[str, Node | None] = {}
        self._spellings = Spellings()
        self._suggestions_left = _SUGGESTIONS
        self._candidates: list[str] | None = None
        self._exists = is_plain_directory(self.root)

    def raise_problems(self) -> None:
        if errors := [problem for problem in self.problems if problem.severity == "error"]:
            raise Refusal(*errors)

    def map_ids(self) -> list[str]:
        if not self._exists:
            return []
        listing = NodeListing(self.root, "")
        strays = [problem.file for problem in listing.problems]
        strays += [os.path.join(self.root, name) for name in listing.files]
        message = f"map/ holds only maps; move this into one, such as {CORE}/"
        self.problems += [Problem("stray-file", message, file=file) for file in strays]
        self.problems += listing.child_problems
        return listing.children

    def find(self, node_id: str) -> Node | None:
        """The node, fully read, or None if there is none."""
        node = self._nodes.get(node_id)
        if node is None:
            return None if id_fault(node_id) else self._reach(node_id, open_it=True)
        if not node.opened:
            self._read(node, open_it=True)
        return node

    def exists(self, node_id: str) -> bool:
        """Whether there is such a node. Nothing is read, so a broken one does no harm."""
        if self._nodes.get(node_id) is not None:
            return True
        return not id_fault(node_id) and self._is_directory(node_id)

    def require(self, node_id: str) -> Node:
        node = self.find(node_id)
        if node is None:
            self.raise_problems()
            match = self._method_meant(node_id) or self.nearest_id(node_id)
            step = f"did you mean {match}?" if match else f"`swaw {CORE}/.help` lists the nodes"
            if self.task_view and match == f"{CORE}/{node_id}":
                step = f"run the task with `swaw run {node_id}`, or write its id, {match}"
            elif self.task_view and node_id in DEFAULT_SKILLS:
                step = "`swaw init` adds it"
            raise refuse("unknown-node", f"there is no node {node_id}; {step}", node_id)
        return node

    def _method_meant(self, node_id: str) -> str | None:
        for method in METHODS:
            stem = node_id.removesuffix(method)
            if stem != node_id and stem[-1:] in (".", "/") and self.exists(stem[:-1]):
                return f"{stem[:-1]}/.{method}"
        return None

    def children(self, node: Node) -> list[Node]:
        found = []
        for name in node.children:
            child_id = f"{node.id}/{name}"
            child = self._nodes.get(child_id)
            if child is None:
                child = self._nodes[child_id] = Node(child_id, node.path + os.sep + name, node)
            if not child.opened:
                self._read(child, open_it=True)
            found.append(child)
        return found

    def walk(self, root: Node) -> Iterator[Node]:
        """The node and all beneath it: depth first, children in byte order."""
        pending = [root]
        while pending:
            node = pending.pop()
            yield node
            if node.children:
                pending += reversed(self.children(node))

    def _reach(self, node_id: str, *, open_it: bool) -> Node | None:
        """Finds a node through its ancestors, which are only passed through."""
        if node_id in self._nodes:
            return self._nodes[node_id]
        parent_id = node_id.rpartition("/")[0]
        parent = self._reach(parent_id, open_it=False) if parent_id else None
        node = None
        if (parent or not parent_id) and self._is_directory(node_id):
            node = Node(node_id, under(self.root, node_id), parent)
            self._read(node, open_it=open_it)
        self._nodes[node_id] = node
        return node

    def _is_directory(self, node_id: str) -> bool:
        path = under(self.root, node_id)
        self._stamp(os.path.dirname(path))  # It holds the name, in one letter case or another.
        self._stamp(path)
        try:
            is_directory = is_plain_directory(path, self._spellings)
        except Refusal as refusal:
            self.problems += [replace(problem, nodes=(node_id,)) for problem in refusal.problems]
            return False
        if self.task_view and not is_directory:
            self.task_view.check_absence(node_id)
        return is_directory

    def _stamp(self, path: str) -> None:
        if self.stamps is not None:
            self.stamps.add(path)

    def _read(self, node: Node, *, open_it: bool) -> None:
        node.opened = open_it
        self._stamp(node.path)
        try:
            listing = NodeListing(node.path, node.id, None if open_it else _PASSING_LIMIT)
        except OSError as error:
            self.problems += io_refusal(error).at(node.path, node.id).problems
            return
        if view := self.task_view:
            node.task_view = view if node.id in view.tasks.nodes else None
            view.check_files(node.id, listing.files)
            if open_it:
                view.check_children(node.id, listing.children)
        self.problems += listing.problems
        node.files = tuple(listing.files)
        node.callable = SKILL_FILE in node.files
        if node.callable and not node.id.startswith(CORE + "/"):
            node.callable = False
            where = "a map's root" if node.parent is None else f"a map other than {CORE}"
            message = f"{where} cannot choose an executable; move this skill to {CORE}/<name>/"
            file = node.file(SKILL_FILE)
            self.problems.append(Problem("misplaced-skill", message, (node.id,), file))
        if FLOW_FILE in node.files and node.flow is NO_FLOW:
            node.flow = self.parse(node, FLOW_FILE, flow_from) or NO_FLOW
            if not node.callable:
                self._check_category_keys(node)
            elif node.flow.steps:
                message = "only a category has steps; move them to one, and require that"
                self.problems.append(node.problem("invalid-document", message, "steps"))
                node.flow = node.flow._replace(steps=())
        if not open_it:
            return
        if node.callable:
            node.skill = self.parse(node, SKILL_FILE, skill_from)
        self.problems += listing.child_problems
        if listing.children and node.id.count("/") >= MAX_DEPTH:
            message = f"its children lie more than {MAX_DEPTH} directories deep; flatten the map"
            self.problems.append(Problem("too-large", message, (node.id,), node.path))
        else:
            node.children = tuple(listing.children)

    def parse(self, node: Node, name: str, parse: Callable[[bytes], Parsed]) -> Parsed | None:
        """One of a node's files, or None if it has a problem."""
        path = node.file(name)
        self._stamp(path)
        try:
            raw = read_bounded(path, FILE_LIMITS[name])
            if node.task_view:
                node.task_view.check_file(node.id, name, raw)
            return parse(raw)
        except OutOfLine:
            raise
        except (Refusal, OSError) as error:
            refusal = as_refusal(error)
            problems = refusal.at(path, node.id).problems
            if node.task_view:
                file, line = node.place()
                problems = tuple(replace(one, file=file, line=line) for one in problems)
            self.problems += problems
            return None

    def _check_category_keys(self, node: Node) -> None:
        in_core = node.id.partition("/")[0] == CORE
        for key in node.flow.keys:
            if not in_core and key not in PLAYBOOK_KEYS:
                rule = f"outside the map {CORE}, flow.toml holds only kind, steps and verbs"
            elif key in CALLABLE_KEYS:
                rule = "this node is a category, as it has no skill.toml"
            else:
                continue
            message = f"{key} is not allowed here: {rule}; move it to a callable in {CORE}"
            self.problems.append(node.problem("invalid-document", message, key))
            node.flow = node.flow._replace(contract=NO_FLOW.contract)

    def nearest_id(self, wanted: str) -> str | None:
        """The existing id most like `wanted`. The effort is bounded, so there may be none."""
        self._suggestions_left -= 1
        if self._suggestions_left < 0 or len(wanted) > LONGEST_PATH:
            return None
        if self._candidates is None:
            self._candidates = self._ids_beneath("")
        wanted = wanted.strip().replace("\\", "/").lower()
        known = wanted
        while known and (id_fault(known) or not os.path.isdir(under(self.root, known))):
            known = known.rpartition("/")[0]
        if known == wanted and "/" in known:
            return known
        found = {one for one in (*self._ids_beneath(known), *self._candidates) if "/" in one}
        name = wanted.rpartition("/")[2]
        namesakes = [one for one in found if one.endswith("/" + name)]
        return nearest(wanted, namesakes, cutoff=0) or nearest(wanted, found, cutoff=0.4)

    def _ids_beneath(self, start: str) -> list[str]:
        """Some of the ids beneath a node, breadth first. The list grows during the loop."""
        found = [start]
        for parent in found:
            if len(found) > _SUGGESTION_CANDIDATES:
                break
            with contextlib.suppress(OSError):
                listing = NodeListing(under(self.root, parent), parent, _SUGGESTION_CANDIDATES)
                found += [f"{parent}/{name}".lstrip("/") for name in listing.children]
        return found[1:]
