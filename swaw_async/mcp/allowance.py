"""`--allow`: what an agent may run, and which Runs it may read and cancel."""

from collections.abc import Sequence
from dataclasses import dataclass

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.runs.record import RunRecord
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import METHODS, is_within, parse_node_id
from swaw_async.protocol.wording import some_of


@dataclass(frozen=True, slots=True)
class Allowance:
    """Without any root, everything is allowed."""

    roots: tuple[str, ...] = ()

    def covers(self, node_id: str) -> bool:
        return not self.roots or any(is_within(node_id, root) for root in self.roots)

    def check_nodes(self, node_ids: Sequence[str]) -> None:
        if outside := [one for one in dict.fromkeys(node_ids) if not self.covers(one)]:
            raise refuse("not-allowed", f"this call needs {some_of(outside)}{self._rule}", *outside)

    def check_plan(self, plan: Plan) -> None:
        """A frozen plan names all that can run, by whatever edge it came to take part."""
        self.check_nodes([plan.target, *(n.id for n in plan.nodes if n.callable and not n.skipped)])

    def covers_run(self, record: RunRecord) -> bool:
        """Whether the agent could have started this Run. It reads the Run's plan."""
        if not self.roots:
            return True
        if not self.covers(record.call.node):
            return False
        nodes = record.plan["nodes"]  # There are none if the plan is lost.
        ran = (node["id"] for node in nodes if node["callable"] and not node.get("skipped"))
        return bool(nodes) and all(map(self.covers, ran))

    def check_run(self, record: RunRecord) -> None:
        if not self.covers_run(record):
            raise refuse("not-allowed", f"the Run {record.id} has other nodes{self._rule}")

    @property
    def _rule(self) -> str:
        allowed = some_of(list(self.roots))
        return f", but this server allows only {allowed}; ask the user to add an --allow"


def node_of(word: str) -> str:
    """Whoever has just run `core/ci/.tree` will name the node so too."""
    node, _, method = word.rpartition("/.")
    return node if method in METHODS else word


async def read_allowance(home: DataHome, given: Sequence[str]) -> Allowance:
    """A mistyped node is refused at once, and not when the agent first needs it."""
    roots = tuple(dict.fromkeys(parse_node_id(node_of(one), allow_map=True) for one in given))
    await off_loop(lambda: [SkillMaps(home.layout).require(root) for root in roots])
    return Allowance(roots)
