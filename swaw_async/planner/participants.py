"""The nodes that take part in a Run: the selection, and whatever that pulls in."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.params.values import ParamValues
from swaw_async.planner.plan import PlanRequest
from swaw_async.planner.references import Reference, confirm, declarers_of, follow, references_of
from swaw_async.planner.subtrees import Root, Subtrees
from swaw_async.protocol import reasons
from swaw_async.protocol.errors import Problem, nearest, refuse
from swaw_async.protocol.flow_values import NO_FLOW
from swaw_async.protocol.names import ancestors, is_within, resolve_reference
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.verbs import EXCLUSION_CODES
from swaw_async.protocol.wording import some_of

MAX_SELECTION = 250_000
PULLING = frozenset(("requires", "inputs", "validates-with", "cleanup", "each"))
_ORDERING = PULLING | {"enhances", "supplies-to", "ready"}
_FOR_ALL_OF_AN_INSTANCE = _ORDERING - {"cleanup", "ready"}
_AFFECT_THE_PLAN = _ORDERING | {*EXCLUSION_CODES}
# A reference that bears on the plan, and the node it names.
Declared = tuple[Reference, Node]


def without(ids: Iterable[str], left_out: Container[str]) -> list[str]:
    return [one for one in ids if one not in left_out]


class Participants:
    """The nodes of a Run, and their references. `unconditional` takes every `when` as true."""

    def __init__(
        self,
        maps: SkillMaps,
        request: PlanRequest,
        inheritance: Inheritance,
        params: ParamValues,
        unconditional: bool,
    ) -> None:
        self._params = params
        self._unconditional = unconditional
        self.maps = maps
        self._request = request
        self._inheritance = inheritance
        self._skip = frozenset(request.skip)
        self._unread: list[Node] = []
        self._read: set[str] = set()
        # Categories whose references were looked at without a running callable beneath them.
        self._examined: set[str] = set()
        self._subtrees: dict[str, Subtrees] = {}
        # The categories that the selection and the requirements reach.
        self._categories: dict[str, Node] = {}
        self._beneath: dict[str, list[str]] | None = None
        self.selected: dict[str, Node] = {}
        self._selection = Subtrees([])
        self.required_roots: dict[str, Node] = {}
        self.callables: dict[str, Node] = {}
        # Why each directly skipped callable is skipped.
        self.skipped: dict[str, Reason] = {}
        self.declared: list[Declared] = []
        self.empty_categories: list[str] = []
        # The caller's variables that a `when` has asked about.
        self.variables: set[str] = set()
        # Whether a `when` has asked about a parameter or an `env-file`.
        self.depends_on_values = False

    @property
    def selection_roots(self) -> list[Node]:
        """The selected nodes whose whole subtree is selected with them."""
        return self._selection.walked

    @property
    def named_parents(self) -> list[Node]:
        """The named callables that have another named node beneath them."""
        named = [root.node for root in self._selection.roots if root.is_named]
        above = {one for node in named for one in ancestors(node.id)}
        return [node for node in named if node.callable and node.id in above]

    @property
    def required_subtrees(self) -> list[Node]:
        """The roots of the subtrees that are required as a whole."""
        roots: list[Node] = []
        for root in self.required_roots.values():
            roots += self._subtrees[root.id].walked if root.flow.steps else [root]
        return roots

    @property
    def playbooks(self) -> list[Node]:
        """The categories that take part, and bring in members by `steps` or `includes`."""
        return [node for node in self._categories.values() if node.flow.is_playbook]

    def groups(self, *, with_selected: bool) -> list[Node]:
        """The categories with `steps` that take part. A required one keeps its order anyway."""
        holders = [self._subtrees[one] for one in self.required_roots]
        holders += [self._selection] if with_selected else []
        found = (node for holder in holders for node in holder.categories if node.flow.steps)
        return list(dict.fromkeys(found))

    def gather(self, roots: Iterable[Node]) -> None:
        selection = self._selection
        selection.roots += (Root(node, is_named=bool(self._request.names)) for node in roots)
        for node in self._explore(selection):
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
                elif node.flow.each:  # Its children have instances even where it takes no part.
                    self._read_references(node, only="each")
        for subtrees in (selection, *(self._subtrees[one] for one in self.required_roots)):
            for node in subtrees.withheld:
                if node.id not in self.callables:
                    self.callables[node.id] = node
                    self.skipped[node.id] = reasons.REQUESTED
                    if subtrees is selection:
                        self.selected[node.id] = node
            self._categories.update((one.id, one) for one in subtrees.categories)
        self._read_skipped()
        for category in self._categories.values():
            self._examine(category)
        self._check_skips()

    def join(self, node: Node) -> None:
        if node.id in self.callables:
            return
        self.callables[node.id] = node
        if self._skip and self.is_requested(node.id):
            self.skipped[node.id] = reasons.REQUESTED
        elif self.is_ruled_out(node):
            self.skipped[node.id] = reasons.CONDITION
        else:
            self._unread.append(node)

    def is_ruled_out(self, node: Node) -> bool:
        return not self._unconditional and self.unmet_condition(node) is not None

    def unmet_condition(self, node: Node) -> str | None:
        """The part of the node's `when` that is false for this caller."""
        settings = self._inheritance.settings(node)
        if settings.when is None:
            return None
        when = settings.when
        if when.env and (owners := self._inheritance.each_owners(node)):
            # What may depend on an item is decided for each instance.
            of_items = ItemNames(owners, settings.params)
            when = when._replace(
                env={one: when.env[one] for one in when.env if one not in of_items}
            )
        self.variables.update(when.env)
        if when.env and (settings.params or settings.env_file):
            self.depends_on_values = True
            return when.unmet(PLATFORM, self._params.variables_of(node, settings))
        return when.unmet(PLATFORM, self._request.caller.environment)

    def members(self, category: Node) -> list[Node]:
        """The callables that a category stands for as the target of a reference."""
        subtrees = self._subtrees_of(category)
        return subtrees.callables + subtrees.withheld if subtrees.withheld else subtrees.callables

    def sides(self, source: Node, target: Node) -> tuple[list[str], list[str]]:
        """The callables at each end of an exclusion. What two playbooks share is on no side."""
        these, those = (
            [end.id] if end.callable else [one.id for one in self.members(end)]
            for end in (source, target)
        )
        shared = set(these).intersection(those)
        if len(shared) in (0, len(these), len(those)):
            return these, those
        return without(these, shared), without(those, shared)

    def beneath(self, node_id: str) -> list[str]:
        """The participating callables below a node."""
        if self._beneath is None:
            self._beneath = {}
            for one in self.callables:
                for ancestor in ancestors(one):
                    self._beneath.setdefault(ancestor, []).append(one)
        return self._beneath.get(node_id, [])

    def is_requested(self, node_id: str) -> bool:
        """Whether `--skip` names the node, or one above it."""
        skip = self._skip
        return bool(skip) and (node_id in skip or not skip.isdisjoint(ancestors(node_id)))

    def idle_members(self, members: list[Node], left_out: Container[str]) -> set[str]:
        """Ids of clean-ups and validators whose nodes have all left the Run.

        A validator is a check in its own right, so its subject's false `when` does not excuse it.
        """
        dropped = {one.id for one in members if one.id in left_out}
        gone = dropped | {one.id for one in members if self.is_ruled_out(one)}
        if not gone:
            return set()
        # For each key and target, the members that name that target under that key.
        naming: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for member in members:
            for declarer in declarers_of(member):
                if declarer is member or "validates-with" in declarer.flow.edges:
                    for reference in references_of(declarer):
                        naming[reference.key, reference.target_id].add(member.id)
        served = {}
        for member in members:
            owners = naming["cleanup", member.id]
            subjects = [naming["validates-with", one.id] for one in declarers_of(member)]
            if owners or any(subjects):
                served[member.id] = owners, subjects
        idle: set[str] = set()
        while found := {
            one
            for one, (owners, subjects) in served.items()
            if one not in idle and owners <= gone and all(some <= dropped for some in subjects)
        }:
            idle |= found
            gone |= found
            dropped |= found
        return idle

    def _subtrees_of(self, category: Node) -> Subtrees:
        if category.id not in self._subtrees:
            subtrees = self._subtrees[category.id] = Subtrees([Root(category, is_named=True)])
            subtrees.callables += (node for node in self._explore(subtrees) if node.callable)
        return self._subtrees[category.id]

    def _explore(self, subtrees: Subtrees) -> Iterator[Node]:
        return subtrees.explore(self.maps, self.is_requested, self.is_ruled_out)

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
                if not self.is_requested(node.id):
                    self._examined.add(node.id)
                    self._read_references(node)

    def _read_references(self, node: Node, only: str | None = None) -> None:
        if node.flow is NO_FLOW:
            return
        for reference in references_of(node):
            if only and reference.key != only:
                continue
            if reference.key not in _AFFECT_THE_PLAN:
                confirm(self.maps, reference)
                continue
            # Most references name a selected callable, which is read and takes part already.
            target = self.selected.get(resolve_reference(node.id, reference.text) or "")
            if target is None or not target.callable:
                target = follow(self.maps, reference)
                if not target or (reference.key in PULLING and not self._pull(reference, target)):
                    continue
            self.declared.append((reference, target))
            if target.flow.each and target.callable and reference.key in _FOR_ALL_OF_AN_INSTANCE:
                self._reach_children(reference, target)

    def _reach_children(self, reference: Reference, target: Node) -> None:
        """From outside, a callable with `each` acts as a category of its instances' nodes."""
        if is_within(reference.source.id, target.id):
            return
        for node in self.maps.walk(target):
            is_member = node is not target and node.callable and not self.is_ruled_out(node)
            if is_member and (reference.key not in PULLING or self._pull(reference, node)):
                self.declared.append((reference, node))

    def _pull(self, reference: Reference, target: Node) -> bool:
        """Makes the target take part. False, with a problem, if it cannot."""
        if target.callable:
            wanted = [target]
        elif reference.key == "cleanup" or not self.members(target):
            lacks = "is a category" if self.members(target) else "has no callable beneath it"
            message = f"names {target.id}, which {lacks}; name a node with a skill.toml"
            self.maps.problems.append(reference.problem("not-callable", message, target.id))
            return False
        elif target.id in self.required_roots:
            return True
        else:
            self.required_roots[target.id] = target
            wanted = self._pulled_by(target)
        for node in wanted:
            if self._request.closed and node.id not in self.selected:
                message = f"needs {node.id}, outside the selection; drop --closed or select more"
                self.maps.problems.append(reference.problem("outside-selection", message, node.id))
                return False
            self.join(node)
        return True

    def _pulled_by(self, category: Node) -> list[Node]:
        subtrees = self._subtrees_of(category)
        # A skipped member is either a dropped variant, or skips all that wait for the category.
        skipped = {one.id for one in subtrees.callables if self.is_requested(one.id)}
        skipped.update(one.id for one in subtrees.withheld)
        idle = self.idle_members(self.members(category), skipped) - skipped
        wanted = (node for node in subtrees.callables if node.id not in idle or node.children)
        return [node for node in wanted if not self.is_ruled_out(node)]

    def _read_skipped(self) -> None:
        """Keeps the edges from skipped nodes to those that take part. They pull nothing in."""
        for node_id in self.skipped:
            node: Node | None = self.callables[node_id]
            while node and (node.id == node_id or node.id not in self._read):
                if node.id not in self._examined and (node.id == node_id or not node.callable):
                    self._examined.add(node.id)
                    self._keep_edges(node)
                node = node.parent

    def _keep_edges(self, node: Node) -> None:
        for reference in references_of(node):
            if not confirm(self.maps, reference) or reference.key not in _AFFECT_THE_PLAN:
                continue
            target_id = reference.target_id or ""
            takes_part = target_id in self.callables or self.beneath(target_id)
            # A playbook has no callable beneath it, yet it may be one end of an exclusion.
            is_playbook = reference.key in EXCLUSION_CODES and target_id in self._categories
            if (takes_part or is_playbook) and (target := self.maps.find(target_id)):
                self.declared.append((reference, target))

    def _examine(self, category: Node) -> None:
        """Reads a category's exclusions. No other verb of a playbook binds what it includes."""
        if category.flow is NO_FLOW:
            return
        declarers = declarers_of(category) if category.flow.is_playbook else [category]
        for node in declarers:
            if node.id not in self._read and node.id not in self._examined:
                self._examined.add(node.id)
                for reference in references_of(node):
                    if reference.key not in EXCLUSION_CODES:
                        confirm(self.maps, reference)
                    elif target := follow(self.maps, reference):
                        self.declared.append((reference, target))
        self._warn_of_unreached_steps(category)
        ordering = [one for one in references_of(category) if one.key in _ORDERING]
        if ordering and not any(node.callable for node in self.maps.walk(category)):
            cause = f"orders nothing: {category.id} has no callable beneath it"
            step = "declare it on the skills themselves"
            message = f"{cause}, and what a node includes does not count; {step}"
            for one in ordering:
                self.maps.problems.append(one.problem("unbound-edge", message, severity="warning"))

    def _warn_of_unreached_steps(self, group: Node) -> None:
        """A group's settings look as if they held for all its steps, but go only downward."""
        keys = [key for key in ("env", "env-file", "path", "when") if key in group.flow.keys]
        if not (keys and group.flow.steps):
            return
        steps = (one.target_id or "" for one in references_of(group) if one.key == "steps")
        if outside := [one for one in steps if not is_within(one, group.id)]:
            cause = f"{keys[0]} holds only beneath {group.id}, not for {some_of(outside, 3)}"
            message = f"{cause}; move it to the nodes that need it"
            problem = group.problem("unreached-step", message, keys[0], severity="warning")
            self.maps.problems.append(problem)

    def _check_skips(self) -> None:
        for node_id in self._request.skip:
            is_reached = node_id in self.callables or self.beneath(node_id)
            if not is_reached and not any(is_within(one, node_id) for one in self._categories):
                match = nearest(node_id, list({**self.selected, **self.callables})[:5000])
                step = f"did you mean {match}?" if match else "`/.plan` lists the nodes"
                message = f"--skip {node_id} matches no node of this Run; {step}"
                self.maps.problems.append(Problem("unknown-skip", message, (node_id,)))
