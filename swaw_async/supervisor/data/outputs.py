"""A node's declared outputs in its working directory."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Collection, Mapping
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.spaces.resources import path_within
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.errors import Refusal, quoted
from swaw_async.protocol.names import ancestors
from swaw_async.supervisor.executors.base import NodeFailure, StopRequest
from swaw_async.system import trees
from swaw_async.system.files import is_inside, is_link, remove_tree, scratch_name, under, walk

Recorded = Mapping[str, Mapping[str, Any]]


def place_of(directory: str, path: str, children: Collection[str]) -> tuple[str, Collection[str]]:
    """An output's absolute path, and the names in it that belong to child nodes."""
    return (directory, children) if path == "." else (under(directory, path), ())


class Outputs:
    def __init__(self, layout: Layout, node: PlanNode, directory: str, stop: StopRequest) -> None:
        self._layout, self._directory, self._check = layout, directory, stop.check
        self._declared = node.contract.outputs
        self.places = {
            name: place_of(directory, output.path, node.children)
            for name, output in self._declared.items()
        }

    def clear(self) -> None:
        for path, children in self.places.values():
            if path == self._directory:
                trees.empty(path, children)
            # An earlier attempt may have left a link on the way, which must not be followed out.
            elif is_inside(self._directory, os.path.dirname(path)):
                remove_tree(path)

    def restore(self, stored: Callable[[str], str]) -> None:
        """Copies stored outputs in. Outer ones go first, and bring inner ones with their links."""
        for name, (path, _) in sorted(self.places.items(), key=lambda item: len(item[1][0])):
            if path == self._directory or not os.path.exists(path):
                trees.copy(stored(name), path, (), self._check)

    def collect(self) -> None:
        for name, output in self._declared.items():
            if output.collect is not None:
                source = under(self._layout.project, output.collect)
                self._require(name, source)
                if is_inside(source, self._directory):
                    message = f"the output {name} would collect the Run itself; name another path"
                    raise NodeFailure(reasons.MISSING_OUTPUT, message)
                remove_tree(self.places[name][0])
                trees.copy(source, self.places[name][0], check=self._check)

    def _require(self, name: str, path: str) -> None:
        if not (os.path.isfile(path) or os.path.isdir(path)):
            step = "write it there, or correct [outputs] in flow.toml"
            raise NodeFailure(reasons.MISSING_OUTPUT, f"the output {name} is not at {path}; {step}")

    def identify(self) -> Recorded:
        recorded = {}
        for name, (path, children) in self.places.items():
            self._require(name, path)
            if not is_inside(self._directory, path):
                message = f"the output {name} is a link out of the working directory; copy it in"
                raise NodeFailure(reasons.MISSING_OUTPUT, message)
            length, digest = trees.Hasher(self._check).artifact(path, children)
            recorded[name] = {"path": self._declared[name].path, "length": length, "sha256": digest}
        return recorded

    def match(self, recorded: Recorded) -> bool:
        try:
            return self.identify() == recorded
        except NodeFailure:
            self._check()
            return False

    def unportable_link(self) -> str | None:
        """A link in an output that would dangle, or lead to this Run, in a copy of the output."""
        for name, (root, children) in self.places.items():
            if not os.path.isdir(root):
                continue
            for relative, status in walk(root, children):
                if not is_link(status):
                    continue
                text = os.readlink(under(root, relative))
                target = os.path.normpath(os.path.join(os.path.dirname(relative), text))
                into_a_run = os.path.isabs(text) and is_inside(self._layout.path("runs"), text)
                if into_a_run or target.split(os.sep)[0] == os.pardir:
                    return f"the link {relative} in the output {name} holds only in this Run"
        return None

    def _destination(self, path: str, export: str) -> str:
        def failure(cause: object) -> NodeFailure:
            return NodeFailure(
                reasons.MISSING_OUTPUT, f"cannot export to {quoted(export)}: {cause}"
            )

        root = self._layout.path("export")
        if export.endswith(("/", "/.")) and not os.path.isdir(path):
            raise failure("the output is a file, and would replace that directory; add its name")
        try:
            destination = path_within(root, export)
        except Refusal as refusal:
            raise failure(refusal) from None
        for above in ancestors(posixpath.normpath(export)):
            if os.path.isfile(file := under(root, above)):
                raise failure(f"{file} is a file; remove it, or export elsewhere")
        return destination

    def export(self) -> None:
        """Copies outputs to the export space. All are staged first, so a failure shows none."""
        with contextlib.ExitStack() as afterwards:
            ready = []
            for name, output in self._declared.items():
                if output.export is None:
                    continue
                path, children = self.places[name]
                destination = self._destination(path, output.export)
                afterwards.callback(remove_tree, staged := scratch_name(destination))
                trees.copy(path, staged, children, self._check)
                ready.append((staged, destination))
            for staged, destination in ready:
                trees.put_in_place(staged, destination)
