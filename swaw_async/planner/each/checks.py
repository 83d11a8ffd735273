"""Refuses instances that would get in each other's way, or be made from the wrong files."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from swaw_async.home.maps.reader import Node
from swaw_async.planner.each.file_pattern import FilePattern
from swaw_async.planner.plan import PlanNode
from swaw_async.planner.writers import Writers
from swaw_async.protocol.each.ids import innermost_instance, template_id
from swaw_async.protocol.errors import Problem, did_you_mean, quoted
from swaw_async.protocol.names import ancestors, is_within
from swaw_async.protocol.params import NAME, names_in
from swaw_async.protocol.tasks.task_file import task_name
from swaw_async.protocol.wording import some_of


def declarer_of(template: PlanNode) -> Node:
    assert template.template is not None and template.template.node is not None
    return template.template.node


class _Claims:
    """The paths that the instances of one template write in one place."""

    def __init__(self) -> None:
        self._writers: dict[str, str] = {}
        # For each directory above a path, the first node to write beneath it.
        self._directories: dict[str, str] = {}
        # Two nodes write in each of these, so whoever claims it, or one above, has a rival.
        self._shared: set[str] = {""}

    def rival(self, path: str, node_id: str) -> str | None:
        """Notes the path as the node's, and gives another that has it, or one above or beneath."""
        rivals = [self._writers.setdefault(path, node_id), self._directories.get(path, node_id)]
        parent = path.rpartition("/")[0]
        if parent not in self._shared:
            for above in ancestors(path):
                rivals.append(self._writers.get(above, node_id))
                self._directories.setdefault(above, node_id)
            if self._directories[parent] != node_id:
                self._shared.add(parent)
        for one in rivals:
            if one != node_id:
                return one
        return None


class OutputClaims:
    """The paths that the instances of each template write, in the project and as exports."""

    def __init__(self) -> None:
        self._claims: dict[tuple[str, str], _Claims] = defaultdict(_Claims)
        self._of_any_template: dict[str, dict[str, str]] = {"collect": {}, "export": {}}

    def add(self, template: PlanNode, instances: Sequence[PlanNode]) -> Problem | None:
        declarer = declarer_of(template)
        for place in ("collect", "export"):
            names = [n for n, one in template.contract.outputs.items() if getattr(one, place)]
            claims, everyone = self._claims[declarer.id, place], self._of_any_template[place]
            for node in instances if names else ():
                for name in () if node.skipped else names:
                    path = posixpath.normpath(getattr(node.contract.outputs[name], place))
                    if rival := claims.rival(path, node.id):
                        return _shared(declarer, name, path, rival, node)
                    first = everyone.setdefault(path, node.id)
                    if first != node.id and not _share_an_item(first, node.id):
                        message = f"{first} and {node.id} both write {quoted(path)}; rename one"
                        return declarer.problem("shared-output", message, "outputs", name)
        return None


def _share_an_item(first: str, second: str) -> bool:
    """The steps for one item may well work on one file in turn."""
    one, other = innermost_instance(first), innermost_instance(second)
    return is_within(one, other) or is_within(other, one)


def unknown_name(template: PlanNode, instances: Sequence[PlanNode]) -> Problem | None:
    """A mistyped name would stay in the path as it is written."""
    declarer = declarer_of(template)
    contract = declarer.flow.contract
    running = next((node for node in instances if not node.skipped), None)
    paths: list[tuple[tuple[str, ...], str]] = [(("sources",), one) for one in contract.sources]
    for name, output in contract.outputs.items():
        paths.append((("outputs", name), f"{output.collect or output.path} {output.export or ''}"))
    known = [*running.params, *running.settings.params] if running else []
    for keys, path in paths if running else ():
        if unknown := [one for one in names_in(path) if one not in known]:
            step = did_you_mean(unknown[0], known, f"its instances have {some_of(known, 20)}")
            message = f"${unknown[0]} in {keys[0]} is no parameter of {declarer.id}; {step}"
            return declarer.problem("invalid-items", message, *keys)
    return None


def _shared(declarer: Node, name: str, path: str, rival: str, node: PlanNode) -> Problem:
    values = node.item.values if node.item else {}
    written = declarer.flow.contract.outputs[name]
    mentioned = names_in(f"{written.collect or ''} {written.export or ''}")
    missing = [f"${{{one}}}" for one in values if one not in mentioned]
    step = f"put {' or '.join(missing[:4]) or 'a value that tells them apart'} in its path"
    message = f"{rival} and {node.id} both write {quoted(path)}; {step}"
    return declarer.problem("shared-output", message, "outputs", name)


def output_among_items(
    pattern: FilePattern, project: str, template: PlanNode, instances: Sequence[PlanNode]
) -> Problem | None:
    """An output that matches `each.files` would be an item of the next Run."""
    for node in instances if template.contract.outputs else ():
        for name, output in () if node.skipped else node.contract.outputs.items():
            if not output.collect or pattern.first_name not in output.collect:
                continue
            if not pattern.would_match(path := posixpath.normpath(output.collect)):
                continue
            if node.item and node.item.path != os.path.join(project, path):
                cause = f"the output {quoted(path)} matches each.files, and would be an item next"
                message = f"{cause}; write it to another directory, or narrow the pattern"
                return declarer_of(template).problem("invalid-items", message, "outputs", name)
    return None


def heading_in_script(template: PlanNode, headings: Mapping[str, str]) -> Problem | None:
    """For the column `R1`, a script's `$R1` would quietly be empty."""
    declarer = declarer_of(template)
    script = declarer.task_view.tasks.script_of(declarer.id) if declarer.task_view else None
    for name, heading in headings.items() if script else ():
        is_other_spelling = heading != name and re.fullmatch(NAME, heading)
        if (
            not is_other_spelling
            or heading in template.settings.env
            or f"{heading}=" in (script or "")
        ):
            continue
        if heading in names_in(script or ""):
            message = f"the column {quoted(heading)} gives ${name}, not ${heading}; write that"
            return declarer.problem("invalid-items", message, "run")
    return None


def written_during_the_run(
    project: str, nodes: Iterable[PlanNode], read: Sequence[tuple[Node, str, Sequence[str]]]
) -> Iterator[Problem]:
    """`read` has each owner and root whose items were read before the Run, and from which files."""
    writers = Writers(nodes if any(paths for _, _, paths in read) else ())
    start = len(os.path.join(project, ""))
    for owner, root, paths in read if writers else ():
        for path in (one[start:].replace(os.sep, "/") for one in paths if one.startswith(project)):
            writer = writers.of(path)
            if writer and not is_within(writer, root):
                cause = f"each reads {quoted(path)} before the Run, in which {writer} writes it"
                step = f'add each.from = "{task_name(template_id(writer))}", or keep the two apart'
                yield owner.problem("invalid-items", f"{cause}; {step}", "each")
                break
