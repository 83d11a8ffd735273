"""Which instances a call asks for: by `name=value`, or by their ids."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from swaw_async.planner.plan import Item, Plan, PlanRequest
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.names import Target, ancestors, is_within
from swaw_async.protocol.wording import some_of

_SUGGESTED_AMONG = 5000


def without_instances(request: PlanRequest) -> PlanRequest:
    """The request as far as the maps can answer it. They know no instance."""
    if "@" not in "".join((request.target.node, *request.names, *request.skip)):
        return request
    return replace(
        request,
        target=Target(template_id(request.target.node), request.target.method),
        names=tuple(dict.fromkeys(map(template_id, request.names))),
        skip=tuple(one for one in request.skip if "@" not in one),
    )


def require_one_instance(plan: Plan) -> None:
    """Refuses the call of a single node that does not come to exactly one."""
    target, nodes = plan.target, plan.nodes
    if any(node.template for node in nodes):
        message = f"the items of {target} are read during a Run; run {target}/.tree"
        raise refuse("needs-inputs", message, target)
    if len(nodes) != 1:
        one = f", or name one, such as {nodes[0].id}" if nodes else ""
        message = f"{target} has {len(nodes):,} instances; run {target}/.tree{one}"
        raise refuse("not-callable", message, target)
    if nodes[0].skipped:
        message = f"the `when` of {nodes[0].id} does not hold; meet that, or change it"
        raise refuse("condition", message, target)


def _names_beneath(root: str, ids: Iterable[str]) -> dict[str, set[str]]:
    """For each item of the root that these ids name, what they name within it."""
    found: dict[str, set[str]] = {}
    for node_id in ids:
        if node_id.startswith(f"{root}/@"):
            name, _, rest = node_id.removeprefix(f"{root}/@").partition("/")
            found.setdefault(name, set()).add(template_id(f"/{rest}").rstrip("/"))
    return found


class Picks:
    def __init__(self, request: PlanRequest, wanted_whole: Collection[str]) -> None:
        """`wanted_whole` has the callables that the call also brings in without an `@`."""
        self._values, self._wanted_whole = request.params, wanted_whole
        self._named = [one for one in request.names or (request.target.node,) if "@" in one]
        self.skipped = frozenset(one for one in request.skip if "@" in one)
        self._is_recorded = request.is_recorded

    def is_skipped(self, node_id: str) -> bool:
        return node_id in self.skipped or not self.skipped.isdisjoint(ancestors(node_id))

    def by_values(self, items: list[Item]) -> list[Item]:
        for name, value in self._values.items():
            if items and name in items[0].values:
                items = [item for item in items if item.values[name] == value]
        return items

    def no_match(self, root: str, items: list[Item]) -> str:
        """Why `by_values` has left none of these items."""
        asked = {name: one for name, one in self._values.items() if name in items[0].values}
        step = "ask for fewer values"
        for name, value in asked.items():
            offered = list(dict.fromkeys(item.values[name] for item in items))
            if value not in offered:
                listing = f"{name} is one of {some_of(offered, 10)}"
                step = did_you_mean(value, offered[:_SUGGESTED_AMONG], listing)
        shown = " and ".join(f"{name} = {quoted(value)}" for name, value in asked.items())
        return f"no item of {root} has {shown}; {step}"

    def by_ids(self, root: str, items: list[Item], *, is_needed_whole: bool) -> list[Item]:
        """`is_needed_whole` says that a node outside waits for the instances."""
        named = _names_beneath(root, self._named)
        # A resume cannot take --skip back, so there the item may well be gone.
        skipped = {} if self._is_recorded else _names_beneath(root, self.skipped)
        if not (named or skipped):
            return items
        names = [item.name for item in items]
        for name in (named.keys() | skipped.keys()).difference(names):
            listing = f"it has {some_of(names, 10)}" if names else "it has none"
            step = did_you_mean(name, names[:_SUGGESTED_AMONG], listing)
            raise refuse(
                "unknown-node", f"{root} has no instance @{name}; {step}", f"{root}/@{name}"
            )
        in_map = template_id(root)
        whole = [one for one in self._wanted_whole if is_within(one, in_map)]
        parts = {in_map + rest for inner in named.values() for rest in inner}
        is_covered = all(any(is_within(one, part) for one in whole) for part in parts)
        if len(set(map(frozenset, named.values()))) > 1 or (whole and not is_covered):
            cause = f"this call names other nodes in one instance of {root} than in another"
            raise refuse("usage", f"{cause}; name the same in each, or make separate calls", root)
        if not named or is_needed_whole or whole:
            return items
        return [item for item in items if item.name in named]

    def unmatched(self, roots: Collection[str], pending: Sequence[str]) -> list[str]:
        """The ids with an `@` that follows no node with `each`. `pending` roots are read later."""
        found = []
        for node_id in (*self._named, *(() if self._is_recorded else self.skipped)):
            is_pending = any(node_id.startswith(f"{root}/@") for root in pending)
            if not is_pending and node_id.rpartition("/@")[0] not in roots:
                found.append(node_id)
        return found
