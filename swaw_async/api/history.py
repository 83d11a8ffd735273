"""Listing, following, cancelling, pruning and replanning the Runs on record."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import anyio
import anyio.to_thread

from swaw_async.home.cache.trimming import size_bound, trim
from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.runs.journal import JOURNAL_FILE, decode_events, is_live
from swaw_async.home.runs.leftovers import clear_leftovers
from swaw_async.home.runs.record import CANCEL_FILE, RunRecord, log_stem
from swaw_async.home.runs.store import RunStore
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.build import make_plan, read_and_plan
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.each.ids import is_instance_of, template_id
from swaw_async.protocol.errors import Refusal, did_you_mean, refuse
from swaw_async.protocol.events import Event, RunStarted
from swaw_async.protocol.names import is_within
from swaw_async.supervisor.calls import (
    Rerun,
    check_replay,
    own_policy_of,
    recorded_call,
    recorded_versions,
)
from swaw_async.supervisor.data.reuse import earlier_results, successes_in
from swaw_async.supervisor.output.capture import SUFFIXES
from swaw_async.system.clock import now_ms

POLL_SECONDS = 0.05
_CHUNK = 256 * 1024


class Pruned(NamedTuple):
    runs: list[str]
    cache_entries: int


class Tail:
    """Reads a growing file from where it last stopped. The file may not exist yet."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0

    async def chunks(self) -> AsyncIterator[bytes]:
        if os.path.isfile(self.path) and os.path.getsize(self.path) > self.offset:
            import aiofiles

            async with aiofiles.open(self.path, "rb") as file:
                await file.seek(self.offset)
                while chunk := await file.read(_CHUNK):
                    self.offset += len(chunk)
                    yield chunk


def attempt_logs(run_directory: str, node_id: str, attempt: int) -> dict[int, Tail]:
    """The stored stdout and stderr of one attempt, by stream."""
    stem = log_stem(run_directory, node_id, attempt)
    return {stream: Tail(stem + suffix) for stream, suffix in SUFFIXES.items()}


def newest_runs(layout: Layout, damaged: list[Refusal] | None = None) -> Iterator[RunRecord]:
    """All Runs, each read when it is reached. Why any is left out is added to `damaged`."""
    return RunStore(layout).records(damaged)


def read_run(layout: Layout, run_id: str) -> RunRecord:
    return RunStore(layout).find(run_id)


def run_ids(layout: Layout) -> list[str]:
    """Newest first. No Run is read."""
    return RunStore(layout).ids()


def call_of(record: RunRecord) -> Mapping[str, Any]:
    """The `call` of a Run's first event. Only that line of its journal is read."""
    with open(os.path.join(record.directory, JOURNAL_FILE), "rb") as journal:
        events, _ = decode_events(journal.readline())
    return next((one.call for one in events if isinstance(one, RunStarted)), {})


def used_dask(layout: Layout, run: str) -> bool:
    """Whether a Run was on a cluster."""
    return call_of(read_run(layout, run)).get("dask") is not None


async def event_batches(layout: Layout, record: RunRecord) -> AsyncGenerator[list[Event], None]:
    """The journal from its beginning until the Run has ended: one batch a poll, empty or not."""
    tail = Tail(os.path.join(record.directory, JOURNAL_FILE))
    while True:
        is_last = not is_live(record.directory)
        if is_last:
            await anyio.to_thread.run_sync(RunStore(layout).open, record.id)
        events: list[Event] = []
        if raw := b"".join([chunk async for chunk in tail.chunks()]):
            events, whole = await anyio.to_thread.run_sync(decode_events, raw)
            tail.offset -= len(raw) - whole  # An unfinished line is read again next time.
        yield events
        if is_last:
            return
        await anyio.sleep(POLL_SECONDS)


async def wait_until_over(record: RunRecord) -> None:
    while is_live(record.directory):
        await anyio.sleep(POLL_SECONDS / 2)


def request_cancel(record: RunRecord, force: bool) -> None:
    if record.state != "running" or not is_live(record.directory):
        raise refuse("not-running", f"the Run {record.id} has ended; there is nothing to cancel")
    with open(os.path.join(record.directory, CANCEL_FILE), "ab") as file:
        file.write(b"!!" if force else b"!")


def cache_bound(caller: Caller) -> int:
    """The size that this caller's Runs keep the cache to."""
    return size_bound(caller.environment)


def prune(layout: Layout, keep: int | None, older_than: float | None, cache_size: int) -> Pruned:
    clear_leftovers(layout)
    store = RunStore(layout)
    if keep is None and older_than is None:
        return Pruned([], trim(layout, cache_size))
    removed = store.prune(keep, older_than)
    # An entry goes with the last Run that used it. File times lag the clock by a tick.
    oldest = min((store.started_at_ms(one) - 20 for one in store.ids()), default=now_ms() + 1)
    unused_since = min(oldest, now_ms() + 1 - (older_than or 0) * 1000)
    return Pruned(removed, trim(layout, cache_size, unused_since))


def plan_resume(
    layout: Layout, caller: Caller, record: RunRecord, rerun: Sequence[str], reuse_all: bool
) -> Rerun:
    request, options = recorded_call(layout, record, caller)

    def plan_again(maps: SkillMaps) -> Plan:
        # A skipped node may have been deleted since, and a resume has no way to take --skip back.
        skip = tuple(one for one in request.skip if maps.exists(template_id(one)))
        return make_plan(maps, replace(request, skip=skip))

    plan = read_maps(layout, plan_again)
    successes = successes_in(RunStore(layout).chain(record))
    ids = [node.id for node in plan.nodes if node.callable]
    if any(node.template for node in plan.nodes):  # The Run may well have these again.
        ids = list(dict.fromkeys((*ids, *record.callables, *successes)))
    forced = [one for root in rerun for one in _named_by(root, ids)]
    found = earlier_results(plan, successes, set(forced), reuse_all)
    results = found.reusable, tuple(forced), found.declined, reuse_all, found.for_instances
    # An audit reuses nothing, which would leave nothing to resume.
    return Rerun(plan, replace(options, audit=False), record.id, *results, own_policy_of(record))


def _named_by(root: str, ids: list[str]) -> list[str]:
    """The callables that `--rerun` means: the one named, its instances, or all beneath."""
    own = [one for one in ids if one == root or ("@" in one and is_instance_of(one, root))]
    beneath = (one for one in ids if is_within(one, root) or is_within(template_id(one), root))
    if matches := own or list(beneath):
        return matches
    step = did_you_mean(root, ids[:5000], "`swaw runs show` lists the nodes")
    raise refuse("unknown-node", f"--rerun {root} matches no node of this Run; {step}", root)


def plan_replay(layout: Layout, caller: Caller, record: RunRecord) -> Rerun:
    request, options = recorded_call(layout, record, caller)
    plan = read_and_plan(layout, replace(request, pins=recorded_versions(record)))
    check_replay(plan, record)
    everything = tuple(node.id for node in plan.nodes if node.callable)
    options = replace(options, cache=False)
    return Rerun(plan, options, record.id, forced=everything, own_policy=own_policy_of(record))
