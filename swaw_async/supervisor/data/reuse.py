"""What earlier Runs offer this one: results to resume from, and inputs for a lone node."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from swaw_async.home.runs.record import RunRecord, read_run_document
from swaw_async.planner.plan import Instances, Plan, PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.each.ids import is_instance_of
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.events import NodeEnded, NodeStarted, Provenance, ReuseDeclined, RunStarted
from swaw_async.protocol.records import with_probes
from swaw_async.protocol.settings import EMPTY

WITHOUT_SOURCES = "it works in the project and has no sources; add them, or give --reuse-all"
_COMPARED = {
    "moduleRelease": "the release",
    "arguments": "the arguments",
    "params": "a parameter",
    "settings": "flow.toml",
}


class NodeFiles(NamedTuple):
    """A succeeded node's files. `children` are the names in `directory` that are not its own."""

    directory: str
    outputs: Mapping[str, Mapping[str, Any]]
    children: Collection[str]


class Reusable(NamedTuple):
    """An earlier success: the Run `executed_in` did the work."""

    files: NodeFiles
    log_stem: str
    executed_in: str
    ended_at_ms: int
    provenance: Provenance
    # The names and patterns of the variables that its logs have masked.
    secrets: Collection[str]


class Supplied(NamedTuple):
    """What `--from-run` gives to a lone node."""

    files: Mapping[str, NodeFiles] = EMPTY
    instances: Instances = EMPTY


class Success(NamedTuple):
    """A node's last success. `planned` is the node as that Run's plan has it."""

    record: RunRecord
    event: NodeEnded
    planned: Mapping[str, Any]
    children: Collection[str]
    secrets: Collection[str]

    def as_reusable(self, node: PlanNode) -> Reusable:
        record, event = self.record, self.event
        files = _files_of(record, node.id, (*node.children, *self.children))
        stem = record.log_path(node.id).removesuffix(".stdout")
        executed_in = event.provenance.executed_in or record.id
        return Reusable(files, stem, executed_in, event.at_unix_ms, event.provenance, self.secrets)


class EarlierResults(NamedTuple):
    """The successes that a resume may take over, and for each other one why it may not."""

    reusable: Mapping[str, Reusable] = EMPTY
    declined: Mapping[str, str] = EMPTY
    reuse_all: bool = False
    # The nodes that `--rerun` names, which the cache must not answer for either.
    forced: Collection[str] = ()
    # Whether the resume was given `--refresh-cache`, and the resumed Run was not.
    is_refreshing: bool = False
    # The successes among which instances that are made during the Run may find theirs.
    for_instances: Mapping[str, Success] = EMPTY

    def with_nodes(self, nodes: Iterable[PlanNode]) -> "EarlierResults":
        """Decides for these nodes too."""
        if not self.for_instances:
            return self
        reusable, declined = dict(self.reusable), dict(self.declined)
        for node in nodes:
            success = self.for_instances.get(node.id)
            if success is None or not node.release or node.skipped or node.template:
                continue
            is_forced = node.id in self.forced
            why = "--rerun names it" if is_forced else why_never_reused(node, self.reuse_all)
            if why := why or _why_redefined(node, success.planned):
                declined[node.id] = why
            else:
                reusable[node.id] = success.as_reusable(node)
        return self._replace(reusable=reusable, declined=declined)


def _files_of(record: RunRecord, node_id: str, children: Iterable[str]) -> NodeFiles:
    return NodeFiles(record.node_directory(node_id), record.nodes[node_id].outputs, set(children))


def _children_in(record: RunRecord) -> dict[str, set[str]]:
    children: dict[str, set[str]] = {}
    for node_id in record.callables:
        while "/" in node_id:
            node_id, _, name = node_id.rpartition("/")
            children.setdefault(node_id, set()).add(name)
    return children


def _secrets_in(record: RunRecord) -> set[str]:
    nodes = with_probes(record.plan_at_start["nodes"])
    return {name for one in nodes for name in one.get("settings", EMPTY).get("secrets", ())}


def why_never_reused(node: PlanNode, reuse_all: bool) -> str | None:
    if node.contract.ready:
        return "it is a service"
    if node.contract.cleanup or node.cleans:
        return "it has or is a clean-up"
    is_declared = node.contract.sources or node.contract.cache is not None
    if node.exec_directory is not None and not (is_declared or reuse_all):
        return WITHOUT_SOURCES
    return None


def _why_redefined(node: PlanNode, then: Mapping[str, Any]) -> str | None:
    now = node.to_json()
    for key, words in _COMPARED.items():
        if _compared(now, key) != _compared(then, key):
            return f"{words} changed"
    return None


def _compared(node: Mapping[str, Any], key: str) -> object:
    """More memory after a failure is no reason to do the successes again."""
    value = node.get(key)
    if key == "settings" and value:
        value = {name: one for name, one in value.items() if name not in ("cpus", "memory")}
    return value or None


def _superseded(record: RunRecord) -> Iterator[str]:
    """The nodes whose older results are void: this Run started them, or `--rerun` named them."""
    for event in record.journal:
        if isinstance(event, RunStarted):
            yield from event.rerun or ()
        elif isinstance(event, ReuseDeclined):
            yield event.id
        elif isinstance(event, NodeStarted) and not event.reusing:
            yield event.node


def successes_in(chain: Iterable[RunRecord]) -> dict[str, Success]:
    """The successes of the resumed Run, and of those that it resumed in turn.

    A resume that was itself cut short has not lost what it had not yet copied.
    """
    found: dict[str, Success] = {}
    void: set[str] = set()
    for record in chain:
        planned = {node["id"]: node for node in record.plan["nodes"]}
        children, secrets = _children_in(record), _secrets_in(record)
        for event in record.events_of(NodeEnded):
            node_id, result = event.node, event.result
            if result.state == "succeeded" and node_id not in void and node_id not in found:
                then = planned.get(node_id, EMPTY)
                found[node_id] = Success(record, event, then, children.get(node_id, ()), secrets)
        void.update(_superseded(record))
    return found


def earlier_results(
    plan: Plan, successes: Mapping[str, Success], forced: Collection[str], reuse_all: bool
) -> EarlierResults:
    results = EarlierResults({}, {}, reuse_all, forced, for_instances=successes)
    results = results.with_nodes(plan.nodes)
    is_growing = any(node.template for node in plan.nodes)
    return results if is_growing else results._replace(for_instances=EMPTY)


def _suppliers(record: RunRecord) -> Iterator[RunRecord]:
    """A Run and those that it took inputs from, so that `--from-run last` can be repeated."""
    with contextlib.suppress(FileNotFoundError, LookupError):  # It was pruned, or is damaged.
        while True:
            yield record
            named = record.started.call["fromRun"] if record.started else None
            supplier = os.path.basename(named or "")
            if not "" < supplier < record.id:
                return
            directory = os.path.join(os.path.dirname(record.directory), supplier)
            record = RunRecord(directory, read_run_document(directory))


def _instances_in(record: RunRecord, producer: str) -> list[str] | None:
    """The instances that a template had in a Run, if it had any or was meant to."""
    own = [one for one in record.plan["nodes"] if one["callable"] and "@" in one["id"]]
    own = [one for one in own if is_instance_of(one["id"], producer)]
    if not own:
        result = record.nodes.get(producer)
        return [] if result and result.reason == reasons.NO_ITEMS else None
    return [one["id"] for one in own if one.get("skipped") != reasons.CONDITION]


def supplied_files(plan: Plan, named: RunRecord) -> Supplied:
    """The producers of a lone node's inputs, as they were in an earlier Run."""
    node = plan.nodes[0]
    files: dict[str, NodeFiles] = {}
    instances: dict[str, list[tuple[int, str]]] = {}
    chain = [(one, set(one.callables), _children_in(one)) for one in _suppliers(named)]
    for name, source in node.contract.inputs.items():
        named_producer = [source.producer] if source.producer else []
        for wanted in node.gathers.get(name, named_producer):
            found = (_instances_in(one[0], wanted) for one in chain if name in node.gathers)
            made = next((one for one in found if one is not None), None)
            if made is not None and made != [wanted]:
                instances[wanted] = list(enumerate(made))
            for producer in [wanted] if made is None else made:
                with_producer = (one for one in chain if producer in one[1])
                record, _, children = next(with_producer, chain[0])
                result = record.nodes.get(producer)
                if result is None or source.output not in result.outputs:
                    cause = f"the Run {record.id} has no output {source.output!r} of {producer}"
                    step = f"name a Run in which it succeeded, or run {node.id}/.tree"
                    raise refuse("missing-output", f"{cause}; {step}", node.id, producer)
                files[producer] = _files_of(record, producer, children.get(producer, ()))
    return Supplied(files, instances)


def runs_of(supplied: Mapping[str, NodeFiles]) -> set[str]:
    """The ids of the Runs in which these files lie."""
    return {os.path.basename(one.directory[: -len(name) - 1]) for name, one in supplied.items()}
