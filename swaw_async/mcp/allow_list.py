"""`--allow` and `--allow-save`: what an agent may run and save, and which Runs it may read."""

from collections.abc import Sequence
from dataclasses import dataclass

from swaw_async import DataHome, Plan, RunRecord
from swaw_async.api.browse import list_directory
from swaw_async.api.datahome import off_loop
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import CORE, METHODS, is_within, parse_node_id
from swaw_async.protocol.records import with_probes
from swaw_async.protocol.wording import some_of


@dataclass(frozen=True, slots=True)
class AllowList:
    """The subtrees that an agent may run. Without any root, everything is allowed."""

    roots: tuple[str, ...] = ()
    # The node beneath which it may save skills. That does not allow it to run them.
    save_root: str | None = None

    def covers(self, node_id: str) -> bool:
        return not self.roots or any(is_within(node_id, root) for root in self.roots)

    def check_nodes(self, node_ids: Sequence[str]) -> None:
        if outside := [one for one in dict.fromkeys(node_ids) if not self.covers(one)]:
            raise refuse("not-allowed", f"this call needs {some_of(outside)}{self._rule}", *outside)

    def check_saving(self, node_id: str) -> None:
        if self.save_root is None:
            step = "ask the user to add --allow-save"
            raise refuse("not-allowed", f"this server shows and saves no scripts; {step}")
        if not node_id.startswith(self.save_root + "/"):
            step = f"give an id such as {self.save_root}/{node_id.rpartition('/')[2]}"
            cause = f"this server saves only beneath {self.save_root}"
            raise refuse("not-allowed", f"{cause}; {step}", node_id)

    def check_plan(self, plan: Plan) -> None:
        """Checks all that the plan would run, by whatever edge it came to take part."""
        running = [node.id for node in plan.nodes_and_probes if node.callable and not node.skipped]
        self.check_nodes([plan.target, *plan.request.names, *running])

    def covers_run(self, record: RunRecord) -> bool:
        """Whether the agent could have started this Run. It reads the Run's plan."""
        if not self.roots:
            return True
        if not all(map(self.covers, (record.call.node, *record.names))):
            return False
        nodes = record.plan["nodes"]  # There are none if the plan is lost.
        called = with_probes(nodes)
        ran = (node["id"] for node in called if node["callable"] and not node.get("skipped"))
        return bool(nodes) and all(map(self.covers, ran))

    def check_run(self, record: RunRecord) -> None:
        if not self.covers_run(record):
            raise refuse("not-allowed", f"the Run {record.id} has other nodes{self._rule}")

    @property
    def _rule(self) -> str:
        allowed = some_of(self.roots)
        return f", but this server allows only {allowed}; ask the user to add an --allow"


def node_of(word: str) -> str:
    """The node without a method. Whoever has just run `core/ci/.tree` will name the node so too."""
    node, _, method = word.rpartition("/.")
    return node if method in METHODS else word


async def read_allow_list(
    home: DataHome, given: Sequence[str], allow_save: str | None = None
) -> AllowList:
    """Reads `--allow`. A mistyped node is refused at once, not when the agent first needs it."""
    roots = tuple(dict.fromkeys(parse_node_id(node_of(one), allow_map=True) for one in given))
    save_root = None if allow_save is None else parse_node_id(allow_save, allow_map=True)
    if save_root and not is_within(save_root, CORE):
        message = f"only the map {CORE} holds skills; write --allow-save {CORE}/NAME"
        raise refuse("misplaced-skill", message)
    # The first save makes these.
    present = [root for root in roots if not (save_root and is_within(root, save_root))]
    await off_loop(lambda: [list_directory(home.layout, root) for root in present])
    return AllowList(roots, save_root)
