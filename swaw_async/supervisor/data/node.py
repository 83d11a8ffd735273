"""The work with files before and after one attempt."""

import contextlib
import json
import os
from functools import partial

from swaw_async.home.runs.record import log_stem
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.events import NOT_STORED, Limits, Provenance
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import INPUT_LIST, NO_CONTRACT
from swaw_async.supervisor.data.cache_hits import Hit, Lookup
from swaw_async.supervisor.data.cache_storing import Storing
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.input_list import input_list_bytes
from swaw_async.supervisor.data.limits import NoReuse
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.reading.facts import changed_facts, describe_changes, shortened
from swaw_async.supervisor.data.reading.source_readings import Reading
from swaw_async.supervisor.data.resuming import Resuming, note_label
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.data.steadiness import Steadiness
from swaw_async.supervisor.executors.base import BoundInput, NodeFailure, StopRequest
from swaw_async.system.files import write_atomically


class NodeData:
    @staticmethod
    def is_needed(state: RunState, node: PlanNode) -> bool:
        has_variables = node.settings.env or node.settings.env_file or node.settings.params
        reads = node.contract is not NO_CONTRACT or has_variables or node.fixed or node.dynamic
        if reads or node.item_path:
            return True
        return node.id in state.upstream.keyed or node.id in state.earlier.reusable

    def __init__(
        self, state: RunState, node: PlanNode, directory: str, attempt: int, stop: StopRequest
    ) -> None:
        self._state, self._node, self._attempt, self._stop = state, node, attempt, stop
        self._work = FileWork(state.hashes, state.threads, stop)
        self._barred = state.barred_for(node)
        self.provenance = Provenance()
        self._steadiness: Steadiness | None = None
        # The key, if the node is cached.
        self._key: str | None = None
        self.log_stem = log_stem(state.directory, node.id, attempt)
        self.outputs = Outputs(state, node, directory, self.log_stem)
        self.inputs: dict[str, BoundInput] = {}
        # The file that lists the inputs, and the paths in it.
        self.input_list: str | None = None
        self.listed: list[str] = []
        self.hit: Hit | None = None
        # Why an earlier success of the node was not taken over.
        self.declined: str | None = None

    @property
    def fingerprint(self) -> Fingerprint:
        """That with which the module starts. Only `prepare` without a reuse makes one."""
        assert self._steadiness is not None
        return self._steadiness.before

    async def _read(self, kept: Reading | None = None, *, may_share: bool = False) -> Fingerprint:
        """`kept` is another node's reading of the same sources, which saves a new one."""
        state, node, sources = self._state, self._node, kept
        if node.contract.sources and sources is None:
            try:
                sources = await state.readings.read(node.contract.sources, self._barred, self._work)
            except PermissionError as error:
                step = "allow that, or exclude it from sources with `!`"
                message = f"the source {error.filename} cannot be read; {step}"
                raise NodeFailure(reasons.SPAWN, message) from None
        directory = self.outputs.directory
        shared = state.readings.named_readings() if may_share else None
        reading = partial(Fingerprint, state, node, directory, self._barred, sources, shared)
        return await self._work.read(reading)

    async def _take_fingerprint(
        self, kept: Reading | None = None, *, may_share: bool = False
    ) -> Fingerprint:
        fingerprint = await self._read(kept, may_share=may_share)
        provenance = self.provenance
        provenance.basis, provenance.key = fingerprint.basis, fingerprint.key
        provenance.facts = shortened(fingerprint.facts)
        if self._node.contract.cache is not None:
            self._key = fingerprint.key
        return fingerprint

    async def prepare(self) -> Reason | None:
        """Takes an earlier result and says which kind, or else gets ready for a process."""
        # Another node may do this work meanwhile, and so replace files that the fingerprint saw.
        protection = self._state.protection_for(self._node)
        sources = self._node.contract.sources
        kept = self._state.readings.kept(sources, self._barred)
        fingerprint = await self._take_fingerprint(kept, may_share=True)
        for tool in fingerprint.missing_tools:
            self._state.notify_once(f"cache.tools names {tool}, which is not on PATH")
        await self._clear_outputs()
        if await self._resume(fingerprint):
            reason = reasons.RESUMED
        elif await self._take_from_cache(fingerprint):
            reason = reasons.CACHED
        else:
            if protection is not None:
                await self._work.write(protection)
            if protection is not None or kept is not None or fingerprint.is_partly_shared:
                fingerprint = await self._take_fingerprint()
            await self._prepare_for_a_process(fingerprint)
            return None
        if self.outputs.is_exporting:
            with self._state.readings.writing():
                await self._work.write(lambda hasher: self.outputs.export(hasher, if_changed=True))
        self.provenance.restored = self.outputs.restored
        self._remember(fingerprint)
        return reason

    async def forget_status_call(self) -> None:
        """Gets ready for the module's real call, after a `status` call that found work to do."""
        await self._clear_outputs()
        self._make_parents()
        if self.outputs.is_collecting:
            self.outputs.in_project.close()
            await self._work.write(self.outputs.in_project.begin)

    async def _clear_outputs(self) -> None:
        if self.outputs.places and os.listdir(self.outputs.directory):
            await self._work.write(lambda _: self.outputs.clear())

    async def _resume(self, fingerprint: Fingerprint) -> bool:
        earlier = self._state.earlier.reusable.get(self._node.id)
        if earlier is None or self._attempt > 1:
            return False
        if self._key is not None and self._state.earlier.is_refreshing:
            self.declined = "--refresh-cache was given"
            return False
        resuming = Resuming(self._state, self._node, self.outputs, earlier)
        try:
            with self._state.readings.writing(self.outputs.is_collecting):
                await self._work.write(partial(resuming.take, fingerprint))
        except NoReuse as why:
            self.declined = str(why)
            return False
        if resuming.new_secrets:
            cause = f"{min(resuming.new_secrets)} was no secret then"
            self._state.notify_once(f"the logs of reused nodes stay in the earlier Run, as {cause}")
        self.provenance.executed_in = earlier.executed_in
        self.provenance.written = earlier.provenance.written
        self.provenance.limits = earlier.provenance.limits
        return True

    def _why_not_cached(self, fingerprint: Fingerprint) -> str | None:
        """What keeps the node from both taking and storing a result."""
        if self._node.contract.ready:
            return "a service is never cached"
        if service := self._state.upstream.service_prepared_by(self._node):
            return f"its dependents may need what it does in {service}"
        if self._node.contract.cleanup or self._node.cleans:
            return "a node with a clean-up, or that is one, is never cached"
        return fingerprint.unfit or self._state.upstream.why_unfit(self._node.id)

    async def _take_from_cache(self, fingerprint: Fingerprint) -> bool:
        if self._key is None:
            return False
        miss = self._state.cache_options.why_unread or self._why_not_cached(fingerprint)
        if miss is None and self._node.id in self._state.earlier.forced:
            miss = "--rerun names it"
        if miss is None:
            lookup = Lookup(self._state, self.outputs, self._key, self._work)
            try:
                self.hit = await lookup.take(self._stop)
            except NoReuse as why:
                miss = str(why) or self._explain_miss(fingerprint)
            else:
                self.provenance.limits = self.hit.limits.to_json() or None
                self.provenance.from_shared_cache = self.hit.is_shared
        self.provenance.cache_miss = miss
        return miss is None

    def _explain_miss(self, fingerprint: Fingerprint) -> str:
        before, now = self._state.latest.read(self._node.id), shortened(fingerprint.details())
        if not before:
            return "no earlier result"
        changes = changed_facts(before, now)
        return describe_changes(changes, before, now) or "the last such result is not in the cache"

    def _remember(self, fingerprint: Fingerprint) -> None:
        """Keeps the details of a success's fingerprint, to say later what has changed."""
        if self._key is not None or self._node.contract.sources:
            label = note_label(self.provenance)
            if not self._state.latest.has_label(self._node.id, label):
                self._state.latest.write(self._node.id, label, shortened(fingerprint.details()))

    async def _prepare_for_a_process(self, fingerprint: Fingerprint) -> None:
        for name, bound in fingerprint.paths.items():
            if isinstance(bound, str):
                self.inputs[name] = BoundInput(bound)
            else:
                self.inputs[name] = BoundInput(f"{self.log_stem}.input-{name}.json", bound)
                write_atomically(self.inputs[name].path, json.dumps(bound).encode(), sync=False)
        self.listed = [one.path for one in fingerprint.listed]
        if self._node.contract.inputs and (content := input_list_bytes(self.listed)) is not None:
            self.input_list = f"{self.log_stem}.inputs"
            write_atomically(self.input_list, content, sync=False)
        elif self.listed and self._node.is_task:
            cause = f"an input of {template_id(self._node.id)} has a line break in its name"
            self._state.notify_once(f"{cause}, so {INPUT_LIST} is not set")
        self._make_parents()
        self._steadiness = await self._work.write(
            lambda _: Steadiness(fingerprint, has_remote_writers=self._state.has_remote_writers),
            is_small=fingerprint.contents.is_small,
        )
        if self.outputs.is_collecting:
            await self._work.write(self.outputs.in_project.begin, is_small=self.outputs.are_small())

    def _make_parents(self) -> None:
        """Any other skill may have been written to `mkdir` them itself, which would then fail."""
        node = self._node
        gathered = (one for ids in node.gathers.values() for one in ids)
        if node.is_task or node.item or not self._state.instances.keys().isdisjoint(gathered):
            self.outputs.make_parents()

    async def accept_as_done(self) -> bool:
        """Publishes the outputs of work that a `status` call found done, unless one is missing."""
        try:
            await self._publish()
        except NodeFailure:
            self._stop.check()
            return False
        return True

    async def _publish(self) -> Limits:
        """Publishes the outputs, and finds out whether the result is fit to be used again."""
        limits = Limits()
        if self.outputs.places:
            limits = await self._work.write(self.outputs.publish, is_small=self.outputs.are_small())
        self.provenance.limits = limits.to_json() or None
        steadiness = self._steadiness
        assert steadiness is not None
        # The work is done and exported, so nothing that goes wrong from here on fails the node.
        try:
            after = await self._read()
            is_cached = self._key is not None
            self.provenance.unfit, written = await self._work.write(
                lambda _: steadiness.verdict(after, is_cached=is_cached),
                is_small=after.contents.is_small,
            )
            self.provenance.unfit = self.outputs.unfit or self.provenance.unfit
            self.provenance.written = written or None
        except (NodeFailure, OSError) as error:
            changed = f"what it reads changed while it ran ({error})"
            self.provenance.unfit = changed if str(error) else "it was stopped as it ended"
        return limits

    async def finish(self, unfit: str | None = None) -> None:
        """Publishes the outputs of a module that exited with 0, and caches them if it may.

        `unfit` is a reason, known only to the caller, why the result must not be used again.
        """
        limits = await self._publish()
        before, provenance = self.fingerprint, self.provenance
        provenance.unfit = unfit or provenance.unfit
        if self._key is not None and not self._state.cache_options.is_written:
            return
        if provenance.unfit is None:
            self._remember(before)
        if self._key is None or self._why_not_cached(before):
            return
        storing = Storing(self._state, self.outputs, self._key, self._work)
        try:
            if why := provenance.unfit or self.outputs.unportable_link:
                raise NoReuse(why)
            await storing.store(limits)
        except (NoReuse, NodeFailure, OSError) as error:
            storing.discard()
            cause = str(error) or "it was stopped"
            provenance.cache_miss = f"{provenance.cache_miss}; {NOT_STORED}{cause}"

    async def note_failure(self, reason: Reason | None) -> None:
        """Notes what a failed module wrote, and that no stored success can stand for it."""
        if self._key is not None and reason not in (reasons.CANCELLED, reasons.LOST):
            Storing(self._state, self.outputs, self._key, self._work).disprove()
        if self.outputs.is_collecting and reason != reasons.CANCELLED:
            with contextlib.suppress(NodeFailure, OSError):
                await self._work.write(self.outputs.note_failure)

    def close(self) -> Provenance:
        """Tidies up, and returns what the journal keeps beside the node's result."""
        self.outputs.close()
        if self._steadiness is not None:
            self._steadiness.close()
        for log in self.hit.logs.values() if self.hit else ():
            log.close()
        lists = [bound.path for bound in self.inputs.values() if bound.gathered is not None]
        # They hold absolute paths, which a DataHome must not.
        for path in filter(None, (*lists, self.input_list)):
            with contextlib.suppress(OSError):
                os.unlink(path)
        return self.provenance
