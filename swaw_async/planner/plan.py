"""The frozen plan that every front end runs or draws."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from swaw_async.home.maps.reader import Node
from swaw_async.home.modules.releases import Release
from swaw_async.home.spaces.resources import MountRevision
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.each.declaration import MOST_INSTANCES, Each
from swaw_async.protocol.each.ids import READING, as_seen_from
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.names import Target, describe_target
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import PLAN_SCHEMA
from swaw_async.protocol.settings import DEFAULTS, EMPTY, NO_CONTRACT, Contract, Settings
from swaw_async.protocol.skill import exec_directory

# Edges of these kinds only order their ends: the later runs even if the earlier fails.
ALWAYS_SOFT = frozenset(("cleanup", "enhances"))
# The id of the join between two steps has this between the group's id and a number.
STEP_JOIN = "/.step-"


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """What a call asks for. `from_run` supplies a lone node's inputs; `pins` fixes versions.

    With `names`, as `swaw run` has them, each stands for what it would in a reference, and
    `target` is the first.
    """

    target: Target
    caller: Caller
    arguments: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    closed: bool = False
    from_run: str | None = None
    pins: Mapping[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    params: Mapping[str, str] = field(default_factory=dict)
    # Each node's values in the Run that is resumed or replayed.
    recorded_params: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Whether this is the call of a Run on record. It is not public.
    is_recorded: bool = False

    def __str__(self) -> str:
        return describe_target(self.target, self.names)


class Matched(NamedTuple):
    """What `each.files` has found: its path as the pattern spells it, and its absolute path."""

    relative: str
    path: str


class Item(NamedTuple):
    """What an instance is made for."""

    name: str
    values: Mapping[str, str]
    # One for each `each.files` at or above the instance. The innermost comes last.
    matches: tuple[Matched, ...] = ()
    # The node that `each.from` names.
    maker: str | None = None

    @property
    def path(self) -> str | None:
        return self.matches[-1].path if self.matches else None


@dataclass(frozen=True, slots=True)
class Template:
    """What a node within an `each` keeps until its instances are made."""

    # The nodes with `each`, at or above it, whose items are still to come. The outermost is first.
    owners: tuple[Node, ...] = field(compare=False)
    # The callable in the map. A join has none.
    node: Node | None = field(default=None, compare=False)
    has_prerequisites: bool = False

    @property
    def each(self) -> Each:
        assert self.owners[0].flow.each is not None
        return self.owners[0].flow.each


# For each template, the number of each instance's item and the instance's id.
Instances = Mapping[str, Sequence[tuple[int, str]]]


def instances_of(
    instances: Instances, node_id: str, numbers: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[int, ...], str]]:
    """The nodes that an id stands for, each with the numbers of its items from the outermost."""
    if node_id not in instances:
        yield numbers, node_id
        return
    for number, inner in instances[node_id]:
        yield from instances_of(instances, inner, (*numbers, number))


class PlanNode(NamedTuple):
    """A callable, or a join that stands for a category or for a template's instances."""

    id: str
    callable: bool
    role: str
    release: Release | None = None
    fixed: tuple[str, ...] = ()
    dynamic: tuple[str, ...] = ()
    settings: Settings = DEFAULTS
    contract: Contract = NO_CONTRACT
    # The names of child nodes, whose working directories lie in this node's.
    children: tuple[str, ...] = ()
    # `requested` or `condition`, when the plan already knows that the node will not run.
    skipped: Reason | None = None
    # The nodes that name this one as their clean-up.
    cleans: tuple[str, ...] = ()
    # For each input from a category, the callables in it that produce the output.
    gathers: Mapping[str, tuple[str, ...]] = EMPTY
    # The prerequisites that it waits for only to have their outputs as inputs.
    suppliers: tuple[str, ...] = ()
    # For a node that runs alone: the project paths that its absent prerequisites collect.
    collected_upstream: tuple[str, ...] = ()
    params: Mapping[str, str] = EMPTY
    # For a service: the node that is called until it succeeds.
    probe: "PlanNode | None" = None
    is_task: bool = False
    # For an instance. Within nested `each`, it has the values of the outer items too.
    item: Item | None = None
    # In a finished plan, only the nodes within an `each.from` have one.
    template: Template | None = None

    def for_item(
        self,
        node_id: str,
        item: Item,
        params: Mapping[str, str],
        settings: Settings,
        contract: Contract,
    ) -> "PlanNode":
        """Another instance. This takes a third of the time of `_replace`."""
        fields = (node_id, *self[1:6], settings, contract, *self[8:14], params, *self[15:17])
        return tuple.__new__(PlanNode, (*fields, item, None))

    @property
    def item_path(self) -> str | None:
        """For an instance: what `each.files` has matched."""
        return self.item.path if self.item else None

    @property
    def template_root(self) -> str:
        """For a template: the id beneath which the instances that come next will lie."""
        assert self.template is not None
        return as_seen_from(self.id, self.template.owners[0].id)

    @property
    def reads_items(self) -> bool:
        """Whether this is the join at which the Run grows."""
        return self.template is not None and self.id == self.template_root + READING

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.fixed + self.dynamic

    @property
    def path_params(self) -> dict[str, str]:
        """The values of its parameters of type path, but for the empty ones."""
        declared = self.settings.params
        names = (name for name in declared if declared[name].type == "path")
        return {name: self.params[name] for name in names if self.params.get(name)}

    @property
    def exec_directory(self) -> str | None:
        """The DIR of `exec -C DIR`, if that is what the node runs."""
        return exec_directory(self.release.module, self.fixed) if self.release else None

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "id": self.id,
            "callable": self.callable,
            "role": self.role,
            "moduleRelease": self.release.to_json() if self.release else None,
            "arguments": list(self.arguments),
        }
        if self.dynamic:
            shown["dynamicArguments"] = list(self.dynamic)
        if self.params:
            shown["params"] = dict(self.params)
        if self.settings is not DEFAULTS or self.contract is not NO_CONTRACT:
            shown["settings"] = self.settings.to_json() | self.contract.to_json()
        if self.probe:
            shown["probe"] = self.probe.to_json()
        if self.template and self.callable:
            shown["each"] = self.template.each.to_json()
        if self.skipped:
            shown["skipped"] = self.skipped
        return shown


def as_join(template: PlanNode) -> PlanNode:
    """What is left of a template once it stands for its instances."""
    return PlanNode(template.id, False, template.role)


class Edge(NamedTuple):
    """`before` ends before `after` starts. Over a hard edge it must also succeed."""

    before: str
    after: str
    kind: str
    hard: bool = True

    def to_json(self) -> dict[str, Any]:
        shown = {"from": self.before, "to": self.after, "kind": self.kind}
        return shown if self.hard else {**shown, "hard": False}


def _json_lines(nodes: Sequence[PlanNode]) -> Iterator[str]:
    """Instances often differ only in their ids and values, so the rest is encoded once."""
    like, before, after = None, "", ""
    for node in nodes:
        if node.item is None or node.skipped or node.probe or node.template or not node.params:
            yield json.dumps(node.to_json())
            continue
        if node[1:8] != like:
            like, shown = node[1:8], node.to_json() | {"id": "", "params": 0}
            before, _, after = json.dumps(shown).removeprefix('{"id": ""').partition('"params": 0')
        yield f'{{"id": "{node.id}"{before}"params": {json.dumps(node.params)}{after}'


@dataclass(frozen=True, slots=True)
class Plan:
    """What one call would run. `nodes` are in a topological order."""

    request: PlanRequest = field(repr=False)
    nodes: tuple[PlanNode, ...]
    edges: tuple[Edge, ...]
    warnings: tuple[Problem, ...] = ()
    # Selected categories without a callable beneath them. They still get a directory.
    empty_categories: tuple[str, ...] = ()
    # The absolute path of each Resource that is an input, by space and path.
    resources: Mapping[tuple[str, str], str] = field(default_factory=dict, repr=False)
    mounts: Mapping[str, MountRevision] = field(default_factory=dict)
    # The variables of each `env-file`. They may be secrets, so no record has them.
    env_files: Mapping[tuple[str, ...], Mapping[str, str]] = field(default_factory=dict, repr=False)
    # What `confirm` asks, with the parameters filled in. The Run starts only after a yes to all.
    questions: tuple[str, ...] = ()
    # These are not public.
    instances: Instances = field(default_factory=dict, repr=False)
    # Patterns as in `sources`, of the project's files from which `each` has its items.
    item_sources: tuple[str, ...] = field(default=(), repr=False)
    # The callables as the maps had them, by which an audit says where a line belongs.
    map_nodes: Sequence[Node] = field(default=(), repr=False, compare=False)

    @property
    def target(self) -> str:
        return self.request.target.node

    @property
    def mode(self) -> str:
        return self.request.target.method

    @property
    def is_one_node(self) -> bool:
        """Whether the call names one callable, and nothing else takes part. This is not public."""
        is_named_alone = len(self.nodes) == 1 and self.request.names == (self.nodes[0].id,)
        return self.mode == "node" or is_named_alone

    @property
    def most_at_once(self) -> int:
        """How many nodes could ever run side by side. This is not public."""
        return MOST_INSTANCES if any(node.template for node in self.nodes) else len(self.nodes)

    @property
    def nodes_and_probes(self) -> list[PlanNode]:
        """All whose modules the Run may call. This is not public."""
        return [*self.nodes, *(node.probe for node in self.nodes if node.probe)]

    def _head(self) -> dict[str, Any]:
        head: dict[str, Any] = {"schema": PLAN_SCHEMA, "target": self.target, "mode": self.mode}
        if self.request.names:
            head["targets"] = list(self.request.names)
        if self.questions:
            head["questions"] = list(self.questions)
        if self.mounts:
            head["mounts"] = {
                name: {"revision": mount.revision, "syncedAtUnixMs": mount.synced_at_ms}
                for name, mount in sorted(self.mounts.items())
            }
        return head

    def to_json(self) -> dict[str, Any]:
        nodes = [node.to_json() for node in self.nodes]
        return {**self._head(), "nodes": nodes, "edges": [edge.to_json() for edge in self.edges]}

    def to_bytes(self) -> bytes:
        """`to_json` as text, with one node or edge a line."""
        nodes = ",\n  ".join(_json_lines(self.nodes))
        # Ids and kinds hold nothing that JSON escapes, and there are many edges.
        edges = ",\n  ".join(
            f'{{"from": "{before}", "to": "{after}", "kind": "{kind}"'
            + ("}" if hard else ', "hard": false}')
            for before, after, kind, hard in self.edges
        )
        head = json.dumps(self._head())[:-1]
        return f'{head},\n "nodes": [\n  {nodes}],\n "edges": [\n  {edges}]}}\n'.encode()
