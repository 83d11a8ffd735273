"""Chooses what goes into a pack, and makes it independent of the map that it leaves."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_document import restamp
from swaw_async.home.maps.batch_record import read_record
from swaw_async.home.maps.help import read_help
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.maps.subtrees import read_nodes
from swaw_async.home.modules.builtins import BUILTINS
from swaw_async.home.modules.releases import Release
from swaw_async.home.modules.resolver import Resolver
from swaw_async.home.modules.sources.originals import stale_source_warning
from swaw_async.home.tasks.access import read_maps
from swaw_async.packs.archive import Pack
from swaw_async.planner.inheritance import Inheritance, Layer
from swaw_async.planner.participants import PULLING
from swaw_async.planner.references import Reference, confirm, declarers_of, follow, references_of
from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.flow_values import FLOW_FILE, listed
from swaw_async.protocol.names import is_within
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.rewriting import EMPTY_FLOW, change_references, rewritten, table_of
from swaw_async.protocol.settings import as_written, overlay
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.verbs import EXCLUSION_CODES, kind_fault

# On a category, these bind every callable beneath it.
_HANDED_DOWN = {"requires", "validates-with", "enhances", "supplies-to", *EXCLUSION_CODES}
_BRINGS_ITS_TARGET = PULLING | {"includes", "steps", "extends", "ready"}


def gather_pack(layout: Layout, root: str) -> tuple[Pack, list[Problem]]:
    """The pack, and notes on what stays behind."""
    return read_maps(layout, lambda maps: Packer(maps, root).pack())


def _inherited_references(node: Node) -> Iterator[Reference]:
    for category in islice(declarers_of(node), 1, None):
        yield from (one for one in references_of(category) if one.key in _HANDED_DOWN)


class Packer:
    def __init__(self, maps: SkillMaps, root: str) -> None:
        self._maps = maps
        self._root = root
        self._inheritance = Inheritance(self._maps)
        self._nodes: dict[str, Node] = {}
        self._notes: list[Problem] = []

    def pack(self) -> tuple[Pack, list[Problem]]:
        self._gather()
        releases = self._releases()
        self._maps.raise_problems()
        if not any(node.callable for node in self._nodes.values()):
            message = f"{self._root} holds no callable; name a subtree that runs something"
            raise refuse("empty-selection", message, self._root)
        original = read_nodes(self._nodes.values())
        nodes = {node_id: dict(files) for node_id, files in original.items()}
        for node in self._nodes.values():
            raw = original[node.id].get(FLOW_FILE, EMPTY_FLOW)
            if (flow := self._flow(node, raw)) != raw:
                nodes[node.id][FLOW_FILE] = flow
        restamp(original, nodes)
        self._note_what_the_receiver_needs()
        return Pack(self._root, nodes, releases), list(dict.fromkeys(self._notes))

    def flows_of(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The flows that this map's nodes would have in a pack that held just `ids`."""
        self._nodes = {node.id: node for node in map(self._maps.find, ids) if node}
        flows = {}
        for node in self._nodes.values():
            references = (*references_of(node), *_inherited_references(node))
            if all(r.target_id in self._nodes for r in references if r.key in _BRINGS_ITS_TARGET):
                flows[node.id] = self._flow(node, node.flow.text or EMPTY_FLOW)
        return flows

    def _gather(self) -> None:
        maps = self._maps
        walked = set()
        root = maps.require(self._root)
        if owners := [one for one in self._inheritance.each_owners(root) if one is not root]:
            message = f"{root.id} has its values from the each of {owners[0].id}; pack that node"
            raise refuse("usage", message, root.id)
        pending = [(root, True)]
        while pending:
            node, with_children = pending.pop()
            if with_children and node.id not in walked:
                walked.add(node.id)
                pending += [(child, True) for child in maps.children(node)]
            if node.id in self._nodes:
                continue
            self._nodes[node.id] = node
            read_help(maps, node)
            # A node that lies within an `each` means nothing without it.
            pending += [(maps.require(one.id), True) for one in self._inheritance.each_owners(node)]
            if (batch := read_record(node)) and (template := maps.find(batch.template)):
                pending.append((template, True))
            for reference in (*references_of(node), *self._references_taken_in(node)):
                if reference.key not in _BRINGS_ITS_TARGET:
                    confirm(maps, reference)
                elif target := follow(maps, reference):
                    is_set = not target.callable and reference.key != "extends"
                    pending.append((target, is_set or reference.key == "includes"))

    def _loses_its_category(self, node: Node) -> bool:
        """Whether its nearest category stays behind, or would under `unpack --at`."""
        category = list(declarers_of(node))[1].id
        parted = is_within(node.id, self._root) and not is_within(category, self._root)
        return parted or category not in self._nodes

    def _releases(self) -> list[Release]:
        resolver = Resolver(self._maps.layout)
        found = set()
        for node in self._nodes.values():
            when = self._inheritance.settings(node).when
            try:
                if node.skill:
                    found.add(resolver.resolve(node.skill, node.id))
            except Refusal as refusal:
                if not when or when.allows(PLATFORM):
                    file = refusal.problems[0].file or node.file(SKILL_FILE)
                    self._maps.problems += refusal.at(file, node.id).problems
        modules = resolver.modules.items()
        stale = (stale_source_warning(self._maps.layout, *pair) for pair in modules)
        self._notes += filter(None, stale)
        built_in = {(module, builtin.version) for module, builtin in BUILTINS.items()}
        return sorted((r for r in found if (r.module, r.version) not in built_in), key=str)

    def _settings_taken_in(self, node: Node) -> Layer:
        return self._inheritance.handed_down(node.parent) if self._loses_its_category(node) else {}

    def _references_taken_in(self, node: Node) -> Iterable[Reference]:
        return _inherited_references(node) if self._loses_its_category(node) else ()

    def _flow(self, node: Node, raw: bytes) -> bytes:
        """The node's flow, with what it inherits from categories that stay behind written in.

        Installing those categories instead would also bind the receiver's own nodes beneath them.
        """
        table = table_of(raw)
        change_references(table, lambda key, text: self._kept(Reference(node, key, text)))
        bases = [one.target_id for one in references_of(node) if one.key == "extends"]
        # What a base inherits is not for nodes that extend it, so they take their share now.
        if any(self._settings_taken_in(self._nodes[base]) for base in bases if base):
            del table["extends"]
            table |= _as_toml(self._inheritance.own(node))
        if inherited := self._settings_taken_in(node):
            table |= _as_toml(overlay(inherited, self._inheritance.own(node)))
        for reference in self._references_taken_in(node):
            key, absolute = reference.key, reference.target_id or ""
            if ids := [absolute if one == reference.text else one for one in self._kept(reference)]:
                table[key] = list(dict.fromkeys([*listed(table.get(key, [])), *ids]))
                if kind_fault(key, table.get("kind"), None):
                    del table["kind"]
        return rewritten(raw, table, {})

    def _kept(self, reference: Reference) -> list[str]:
        """What stands for a reference in the pack: itself, its packed members, or nothing."""
        target_id = reference.target_id or ""
        if target_id in self._nodes:
            return [reference.text]
        if reference.key in _HANDED_DOWN:
            target = self._maps.find(target_id)
            members = self._maps.walk(target) if target and not target.callable else ()
            if packed := [one.id for one in members if one.callable and one.id in self._nodes]:
                return packed
        message = f"is left out, as the pack does not need {target_id}"
        self._notes.append(reference.problem("left-out", message, severity="note"))
        return []

    def _note_what_the_receiver_needs(self) -> None:
        skills = [(node, node.skill) for node in self._nodes.values() if node.skill]
        spaces, secrets = set(), set()
        for node, _ in skills:
            spaces |= {one.space for one in node.flow.contract.inputs.values() if one.space}
            eaches = (one.flow.each for one in self._inheritance.each_owners(node))
            spaces |= {each.space for each in eaches if each and each.space}
            settings = self._inheritance.settings(node)
            secrets |= set(variables_named(settings.secrets, settings.env))
        needs = [f"the Resources in the space {space}" for space in sorted(spaces)]
        if any(node.flow.contract.sources or skill.reads_project for node, skill in skills):
            needs.append("the project's files")
        if needs:
            message = f"a pack holds no data, so its receiver also needs {' and '.join(needs)}"
            self._notes.append(Problem("left-out", message, severity="note"))
        if secrets:
            message = f"the pack holds the value that env gives to {', '.join(sorted(secrets))}"
            step = "to keep a secret, take it from the caller's environment"
            self._notes.append(Problem("packed-secret", f"{message}; {step}", severity="warning"))


def _as_toml(layer: Layer) -> dict[str, Any]:
    return {name.replace("_", "-"): as_written(value) for name, value in sorted(layer.items())}
