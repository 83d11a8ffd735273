"""Who takes part in a Run: the selection, and whatever that pulls in."""

from collections.abc import Iterable, Iterator

from swaw_async.home.skill_maps import Node, SkillMaps
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.plan import PlanRequest
from swaw_async.planner.references import Reference, confirm, follow, references_of
from swaw_async.protocol.errors import Problem, nearest, refuse
from swaw_async.protocol.flow import NO_FLOW
from swaw_async.protocol.names import ancestors, resolve_reference
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.verbs import EXCLUSION_CODES

MAX_SELECTION = 250_000
PULLING = frozenset(("requires", "inputs", "validates-with", "cleanup"))
_AFFECT_THE_PLAN = PULLING | {"enhances", "supplies-to", *EXCLUSION_CODES}


# A reference that bears on the plan, and the node it names.
Declared = tuple[Reference, Node]


class Participants:
    def __init__(self, maps: SkillMaps, request: PlanRequest, inheritance: Inheritance) -> None:
        self._maps = maps
        self._request = request
        self._inheritance = inheritance
        self._skip = frozenset(request.skip)
        self._unread: list[Node] = []
        self._read: set[str] = set()
        self._members: dict[str, list[Node]] = {}
        self._beneath: dict[str, list[str]] | None = None
        self.selected: dict[str, Node] = {}
        self.selection_roots: list[Node] = []
        self.required_roots: dict[str, Node] = {}
        self.callables: dict[str, Node] = {}
        # Why each directly skipped callable is skipped.
        self.skipped: dict[str, str] = {}
        self.declared: list[Declared] = []
        self.empty_categories: list[str] = []

    def gather(self, roots: Iterable[Node]) -> None:
        for node in self._with_included(roots, self.selection_roots):
            self.selected[node.id] = node
            if len(self.selected) > MAX_SELECTION:
                message = f"the selection has over {MAX_SELECTION:,} nodes; run a smaller subtree"
                raise refuse("too-large", message, self._request.target.node)
            if node.callable:
                self.join(node)
        self._read_empty_categories()
        while self._unread:
            node = self._unread.pop()
            self._read_references(node)
            while node.parent and node.parent.id not in self._read:
                node = node.parent
                self._read.add(node.id)
                if not node.callable:
                    self._read_references(node)
        self._read_skipped()
        self._check_skips()

    def join(self, node: Node) -> None:
        if node.id in self.callables:
            return
        self.callables[node.id] = node
        if self._skip and self._is_requested(node.id):
            self.skipped[node.id] = "requested"
        elif self.is_ruled_out(node):
            self.skipped[node.id] = "condition"
        else:
            self._unread.append(node)

    def is_ruled_out(self, node: Node) -> bool:
        when = self._inheritance.settings(node).when
        return bool(when and when.unmet(PLATFORM, self._request.caller.environment))

    def members(self, category: Node) -> list[Node]:
        """The callables that a category stands for as the target of a reference."""
        if category.id not in self._members:
            found = self._with_included([category], [])
            self._members[category.id] = [node for node in found if node.callable]
        return self._members[category.id]

    def beneath(self, node_id: str) -> list[str]:
        """The participating callables below a node."""
        if self._beneath is None:
            self._beneath = {}
            for one in self.callables:
                for ancestor in ancestors(one):
                    self._beneath.setdefault(ancestor, []).append(one)
        return self._beneath.get(node_id, [])

    def _with_included(self, roots: Iterable[Node], reached: list[Node]) -> Iterator[Node]:
        """Each node at or beneath the roots, or beneath what those include, once."""
        seen: set[str] = set()
        reached += roots
        for root in reached:
            for node in () if root.id in seen else self._maps.walk(root):
                if node.id in seen:
                    continue
                seen.add(node.id)
                yield node
                if "includes" in node.flow.edges and not self._is_left_out(node):
                    references = (
                        Reference(node, "includes", t) for t in node.flow.edges["includes"]
                    )
                    reached += filter(None, (follow(self._maps, one) for one in references))

    def _is_requested(self, node_id: str) -> bool:
        return node_id in self._skip or not self._skip.isdisjoint(ancestors(node_id))

    def _is_left_out(self, node: Node) -> bool:
        return self._is_requested(node.id) or (node.callable and self.is_ruled_out(node))

    def _read_empty_categories(self) -> None:
        occupied: set[str] = set()
        for node in self.callables.values():
            parent = node.parent
            while parent and parent.id not in occupied:
                occupied.add(parent.id)
                parent = parent.parent
        for node in self.selected.values():
            if not node.callable and node.id not in occupied:
                self.empty_categories.append(node.id)
                if not self._is_requested(node.id):
                    self._read_references(node)

    def _read_references(self, node: Node) -> None:
        if node.flow is NO_FLOW:
            return
        for reference in references_of(node):
            if reference.key not in _AFFECT_THE_PLAN:
                confirm(self._maps, reference)
                continue
            # Most references name a selected callable, which is read and takes part already.
            target = self.selected.get(resolve_reference(node.id, reference.text) or "")
            if target is None or not target.callable:
                target = follow(self._maps, reference)
                if not target or (reference.key in PULLING and not self._pull(reference, target)):
                    continue
            self.declared.append((reference, target))

    def _pull(self, reference: Reference, target: Node) -> bool:
        if target.callable:
            wanted = [target]
        elif reference.key == "cleanup" or not self.members(target):
            lacks = "is a category" if self.members(target) else "has no callable beneath it"
            message = f"names {target.id}, which {lacks}; name a node with a skill.toml"
            self._maps.problems.append(reference.problem("not-callable", message, target.id))
            return False
        elif target.id in self.required_roots:
            return True
        else:
            self.required_roots[target.id] = target
            wanted = [node for node in self.members(target) if not self.is_ruled_out(node)]
        for node in wanted:
            if self._request.closed and node.id not in self.selected:
                message = f"needs {node.id}, outside the selection; drop --closed or select more"
                self._maps.problems.append(reference.problem("outside-selection", message, node.id))
                return False
            self.join(node)
        return True

    def _read_skipped(self) -> None:
        """A skipped node pulls nothing in, but keeps its edges to those who take part anyway."""
        passed: set[str] = set()
        for node_id in self.skipped:
            node: Node | None = self.callables[node_id]
            while node and (node.id == node_id or node.id not in self._read):
                if node.id not in passed and (node.id == node_id or not node.callable):
                    passed.add(node.id)
                    self._keep_edges(node)
                node = node.parent

    def _keep_edges(self, node: Node) -> None:
        for reference in references_of(node):
            target_id = reference.target_id or ""
            takes_part = target_id in self.callables or self.beneath(target_id)
            target = self._maps.find(target_id) if takes_part else None
            if target and reference.key in _AFFECT_THE_PLAN:
                self.declared.append((reference, target))

    def _check_skips(self) -> None:
        for node_id in self._request.skip:
            if not (node_id in self.selected or node_id in self.callables or self.beneath(node_id)):
                match = nearest(node_id, list({**self.selected, **self.callables})[:5000])
                step = f"did you mean {match}?" if match else "`/.plan` lists the nodes"
                message = f"--skip {node_id} matches no node of this Run; {step}"
                self._maps.problems.append(Problem("unknown-skip", message, (node_id,)))
