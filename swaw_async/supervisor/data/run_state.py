"""What the nodes of one Run share: the results so far, the cache, and what is known of files."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.known_hashes import KnownHashes
from swaw_async.home.cache.notes import latest_facts
from swaw_async.home.cache.store import CacheStore
from swaw_async.home.cache.trimming import note_growth
from swaw_async.home.layout import Layout
from swaw_async.home.runs.leftovers import LeftoverNotes
from swaw_async.home.runs.record import LOGS
from swaw_async.home.runs.uses import forget_uses
from swaw_async.home.sources.walk import Barred
from swaw_async.planner.plan import Plan, PlanNode, instances_of
from swaw_async.protocol.events import Limits, Provenance
from swaw_async.protocol.names import ancestors
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.borrowed_inputs import BorrowedInputs
from swaw_async.supervisor.data.cache.linked_outputs import LinkedOutputs
from swaw_async.supervisor.data.cache.logged_variables import LoggedVariables
from swaw_async.supervisor.data.cache.options import CacheOptions
from swaw_async.supervisor.data.file_work import THREADS
from swaw_async.supervisor.data.reading.facts import digest_of
from swaw_async.supervisor.data.reading.source_readings import SourceReadings
from swaw_async.supervisor.data.reading.upstream import Upstream
from swaw_async.supervisor.data.reuse import EarlierResults, NodeFiles, Supplied
from swaw_async.supervisor.executors.base import NodeFailure
from swaw_async.system.files import under

if TYPE_CHECKING:
    from swaw_async.planner.each.expansion import Growth
    from swaw_async.supervisor.data.cache.shared import SharedCache


class RunState:
    """Threads may read it, as a node asks only about settled prerequisites."""

    def __init__(
        self,
        layout: Layout,
        plan: Plan,
        directory: str,
        cache_options: CacheOptions,
        earlier: EarlierResults,
        supplied: Supplied,
    ) -> None:
        """`supplied` are the files that `--from-run` gives to a lone node. This writes nothing."""
        self.layout, self.plan, self.directory = layout, plan, directory
        self.project = layout.project
        self.cache_options, self.earlier = cache_options, earlier
        self.files = dict(supplied.files)
        # These two grow with the Run.
        self.instances = {**plan.instances, **supplied.instances}
        self.resources = dict(plan.resources)
        # For each node, the `inPlace` of its result.
        self.in_place: dict[str, Mapping[str, str]] = {}
        self.upstream = Upstream(plan, is_resume=bool(earlier.reusable or earlier.for_instances))
        self.cache = CacheStore(layout)
        self.logged_variables = LoggedVariables(plan)
        self.hashes = KnownHashes(layout)
        self.latest = latest_facts(layout)
        self.readings = SourceReadings(layout.project)
        # Files are half made here, on the file system of the Run and of the cache.
        self.scratch = os.path.join(directory, LOGS)
        self.leftovers = LeftoverNotes(layout, os.path.basename(directory))
        self.linked = LinkedOutputs(self.cache, self.scratch)
        self.threads = anyio.CapacityLimiter(THREADS)
        self.shared: SharedCache | None = None
        self.notify: Callable[[str], None] = lambda _: None
        # For each node of the maps that runs on another machine, its cluster's identity.
        self.clusters: Mapping[str, str] = {}
        # Modules on other machines work in the project, and inotify does not see what they do.
        self.has_remote_writers = False
        # The bytes added to the cache since its size was last counted.
        self.cache_growth = 0
        self._borrowed = BorrowedInputs(self.files, self.scratch)
        self._notices: set[str] = set()
        self._release_digests: dict[str, str] = {}
        self._barred = Barred(os.path.realpath(layout.root))
        self._real_directory = os.path.join(os.path.realpath(directory), "")

    def settled(self, node: PlanNode, result: NodeResult, provenance: Provenance) -> None:
        if result.outputs:
            directory = under(self.directory, node.id)
            self.files[node.id] = NodeFiles(directory, result.outputs, node.children)
        if provenance.limits:
            self.in_place[node.id] = Limits.from_json(provenance.limits).in_place
        self.upstream.settled(node, result, provenance)

    def grow(self, growth: "Growth") -> None:
        self.instances |= growth.instances
        self.resources |= growth.resources
        self.earlier = self.earlier.with_nodes(growth.nodes)
        if growth.nodes:
            self.upstream.add(growth.nodes, growth.edges, growth.templates)

    def producers(self, node: PlanNode, name: str) -> list[tuple[tuple[int, ...], str]]:
        """The nodes from which an input comes, each with the numbers of its items."""
        named = node.gathers.get(name, (node.contract.inputs[name].producer or "",))
        return [one for node_id in named for one in instances_of(self.instances, node_id)]

    def producers_of(self, node: PlanNode) -> Iterator[str]:
        for name, source in node.contract.inputs.items():
            if source.producer is not None:
                yield from (one for _, one in self.producers(node, name))
        if node.item and node.item.maker:
            yield node.item.maker

    def notify_once(self, message: str) -> None:
        if message not in self._notices:
            self._notices.add(message)
            self.notify(message)

    def barred_for(self, node: PlanNode) -> Barred:
        return self._barred.with_outputs(self.project, node.contract)

    def is_in_this_run(self, real_path: str) -> bool:
        return real_path.startswith(self._real_directory)

    def release_digest(self, node: PlanNode) -> str:
        assert node.release is not None
        if node.release.directory not in self._release_digests:
            self._release_digests[node.release.directory] = digest_of(node.release.to_json())
        return self._release_digests[node.release.directory]

    def protection_for(self, node: PlanNode) -> Callable[[Hasher], None] | None:
        """The work, if any, that keeps a module's writes from the cache and from earlier Runs."""
        if self._borrowed.are_originals:
            return self._borrowed.copy
        if not self.linked:
            return None
        nearby = (*ancestors(node.id), *self.upstream.callables_before(node.id))
        outputs = self.linked.within_reach(self.producers_of(node), nearby)
        return (lambda hasher: self.linked.unlink(outputs, hasher)) if outputs else None

    async def keep_cache_bounded(self) -> None:
        """Counts the cache's growth once it is large, so that a long Run cannot fill the disk."""
        if self.cache_growth > self.cache_options.bound / 10:
            growth, self.cache_growth = self.cache_growth, 0
            counting = self.layout, growth, self.cache_options.bound
            await anyio.to_thread.run_sync(note_growth, *counting, limiter=self.threads)

    def close(self, check: Callable[[], None]) -> None:
        """Tidies up once no module runs. It blocks, and `check` may cut the longest part short."""
        with contextlib.suppress(NodeFailure):
            self.linked.link_again(Hasher(self.hashes, check))
        self._borrowed.give_back()
        forget_uses(self.directory)
        self.hashes.save()
        if self.cache_growth:
            note_growth(self.layout, self.cache_growth, self.cache_options.bound)
