"""What earlier Runs offer this one: results to resume from, and inputs for a lone node."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from swaw_async.home.runs.record import RunRecord, read_run_document
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.events import NodeEnded, NodeStarted, Provenance, ReuseDeclined, RunStarted
from swaw_async.protocol.settings import EMPTY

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


class EarlierResults(NamedTuple):
    """The successes that a resume may take over, and for each other one why it may not."""

    reusable: Mapping[str, Reusable] = EMPTY
    declined: Mapping[str, str] = EMPTY
    reuse_all: bool = False
    # The nodes that `--rerun` names, which the cache must not answer for either.
    forced: Collection[str] = ()
    # Whether the resume was given `--refresh-cache`, and the resumed Run was not.
    is_refreshing: bool = False


def _files_of(record: RunRecord, node_id: str, children: Iterable[str]) -> NodeFiles:
    return NodeFiles(record.node_directory(node_id), record.nodes[node_id].outputs, set(children))


def _children_in(record: RunRecord) -> dict[str, set[str]]:
    children: dict[str, set[str]] = {}
    for node_id in record.callables:
        while "/" in node_id:
            node_id, _, name = node_id.rpartition("/")
            children.setdefault(node_id, set()).add(name)
    return children


def _why_never_reused(node: PlanNode, reuse_all: bool) -> str | None:
    if node.contract.ready:
        return "it is a service"
    if node.contract.cleanup or node.cleans:
        return "it has or is a clean-up"
    if node.exec_directory is not None and not (node.contract.sources or reuse_all):
        return "it works in the project and has no sources; add them, or give --reuse-all"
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


def earlier_results(
    plan: Plan, chain: Iterable[RunRecord], rerun: Collection[str], reuse_all: bool
) -> EarlierResults:
    """The successes of the resumed Run, and of those that it resumed in turn.

    A resume that was itself cut short has not lost what it had not yet copied.
    """
    undecided = {node.id: node for node in plan.nodes if node.release and not node.skipped}
    reusable, declined = {}, {}
    for record in chain:
        planned = {node["id"]: node for node in record.plan["nodes"]}
        children = _children_in(record)
        for event in record.events_of(NodeEnded):
            if event.result.state != "succeeded" or event.node not in undecided:
                continue
            node = undecided.pop(event.node)
            why = "--rerun names it" if node.id in rerun else _why_never_reused(node, reuse_all)
            if why := why or _why_redefined(node, planned.get(node.id, {})):
                declined[node.id] = why
                continue
            files = _files_of(record, node.id, (*node.children, *children.get(node.id, ())))
            stem = record.log_path(node.id).removesuffix(".stdout")
            executed_in = event.provenance.executed_in or record.id
            ended_at_ms = event.at_unix_ms
            reusable[node.id] = Reusable(files, stem, executed_in, ended_at_ms, event.provenance)
        for node_id in _superseded(record):
            undecided.pop(node_id, None)
    return EarlierResults(reusable, declined, reuse_all)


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


def supplied_files(plan: Plan, named: RunRecord) -> dict[str, NodeFiles]:
    """The producers of a lone node's inputs, as they were in an earlier Run."""
    node = plan.nodes[0]
    files = {}
    chain = [(one, set(one.callables), _children_in(one)) for one in _suppliers(named)]
    for name, source in node.contract.inputs.items():
        named_producer = [source.producer] if source.producer else []
        for producer in node.gathers.get(name, named_producer):
            with_producer = (one for one in chain if producer in one[1])
            record, _, children = next(with_producer, chain[0])
            result = record.nodes.get(producer)
            if result is None or source.output not in result.outputs:
                cause = f"the Run {record.id} has no output {source.output!r} of {producer}"
                step = f"name a Run in which it succeeded, or run {node.id}/.tree"
                raise refuse("missing-output", f"{cause}; {step}", node.id, producer)
            files[producer] = _files_of(record, producer, children.get(producer, ()))
    return files


def runs_of(supplied: Mapping[str, NodeFiles]) -> set[str]:
    """The ids of the Runs in which these files lie."""
    return {os.path.basename(one.directory[: -len(name) - 1]) for name, one in supplied.items()}
