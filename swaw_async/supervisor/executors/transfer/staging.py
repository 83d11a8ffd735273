"""What an attempt takes to its worker, and how its files come back."""

import os
from typing import NamedTuple

from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.settings import INPUT_LIST, Input, input_variable
from swaw_async.supervisor.executors.base import Attempt
from swaw_async.supervisor.executors.jobserver import without_lost_jobserver
from swaw_async.supervisor.executors.transfer import chunks
from swaw_async.supervisor.executors.transfer.chunks import BadChunk, Chunk, Source, Unpacker
from swaw_async.supervisor.executors.transfer.release_cache import ReleaseName
from swaw_async.system import trees
from swaw_async.system.files import is_link, names_in, remove_tree, replace, scratch_name, under

# The names in an attempt's directory on the worker, and in the chunks that come back.
WORK, LOG, INPUTS = "work", "log.jsonl", "inputs"


# One path, a path for each node, or the paths that SWAW_INPUTS lists.
Places = str | dict[str, str] | list[str]


class ModuleCall(NamedTuple):
    """What a worker is to run. `inputs` holds paths in the attempt's directory, by variable.

    `unset` and `secret_names` may hold patterns. What `variables` sets is never unset.
    """

    release: ReleaseName
    arguments: tuple[str, ...]
    variables: dict[str, str]
    unset: list[str]
    inputs: dict[str, Places]
    secret_names: list[str]
    children: tuple[str, ...]
    umask: int | None


class CallStager:
    """Turns an attempt into a call for a worker, and the files that must go with it."""

    def __init__(self, plan: Plan) -> None:
        self._caller = plan.request.caller
        self._nodes = {template_id(node.id): node for node in plan.nodes if node.callable}
        self._secret_names = sorted({name for one in plan.nodes for name in one.settings.secrets})

    def stage(self, attempt: Attempt) -> tuple[ModuleCall, list[Source]]:
        node, given = attempt.node, self._caller.environment
        release = node.release
        assert release is not None
        inputs, sources = self._inputs(attempt)
        # An earlier attempt, a `status` call or the parent's module may have left something.
        if set(os.listdir(attempt.directory)).difference(node.children):
            sources.append(Source(WORK, attempt.directory, node.children))
        if os.path.isfile(log := attempt.variables["SWAW_LOG"]):
            sources.append(Source(LOG, log))
        # A cache key holds the caller's values, so those must be what the module sees.
        keyed = node.contract.cache or ()
        sent = variables_named((*node.settings.secrets, *keyed), given)
        named = without_lost_jobserver({name: given[name] for name in sent})
        call = ModuleCall(
            ReleaseName(release.module, release.version, release.platform, release.sha256),
            attempt.arguments,
            named | attempt.variables,
            [name for name in keyed if name not in given and name not in attempt.variables],
            inputs,
            self._secret_names,
            node.children,
            self._caller.umask,
        )
        return call, sources

    def _inputs(self, attempt: Attempt) -> tuple[dict[str, Places], list[Source]]:
        places: dict[str, Places] = {}
        names: dict[str, str] = {}
        sources: list[Source] = []
        runs = os.path.dirname(attempt.variables["SWAW_RUN_DIR"])

        def take(path: str, producer_id: str | None, output: str | None) -> str:
            producer = self._nodes.get(template_id(producer_id or ""))
            is_whole = producer is not None and producer.contract.outputs[output or ""].path == "."
            name = f"{INPUTS}/{len(sources)}/{os.path.basename(os.path.normpath(path))}"
            without = producer.children if producer and is_whole else ()
            # An output may link to its producer's other files, which the worker does not have.
            bound = chunks.ANYWHERE if output is None else os.path.realpath(runs)
            sources.append(Source(name, path, without, bound))
            names[path] = name
            return name

        for name, bound in attempt.inputs.items():
            source = attempt.node.contract.inputs.get(name, Input())
            places[input_variable(name)] = (
                take(bound.path, source.producer, source.output)
                if bound.gathered is None
                else {one: take(path, one, source.output) for one, path in bound.gathered.items()}
            )
        if INPUT_LIST in attempt.variables:
            places[INPUT_LIST] = [names[path] for path in attempt.listed]
        return places, sources


class ResultReceiver:
    """Takes an attempt's files back, and moves them in once all have arrived. It blocks."""

    def __init__(self, attempt: Attempt) -> None:
        self._directory, self._children = attempt.directory, attempt.node.children
        self._log = attempt.variables["SWAW_LOG"]
        self._staging = scratch_name(self._log)
        self._unpacker = Unpacker(self._staging, {WORK: self._directory})

    def receive(self, chunk: Chunk) -> None:
        self._unpacker.unpack(chunk)
        if chunk.is_last:
            self._unpacker.close()
            self._move_in()

    def _move_in(self) -> None:
        work, log = under(self._staging, WORK), under(self._staging, LOG)
        if any(os.path.lexists(path) and is_link(os.lstat(path)) for path in (work, log)):
            raise BadChunk("the working directory or the log is a link")
        if os.path.isfile(log):
            replace(log, self._log)
        trees.empty(self._directory, self._children)
        for name in names_in(work):
            destination = os.path.join(self._directory, name)
            if name in self._children or os.path.lexists(destination):
                raise BadChunk(f"{name!r} is the directory of a child node")
            os.rename(os.path.join(work, name), destination)

    def close(self) -> None:
        self._unpacker.close()
        remove_tree(self._staging)
