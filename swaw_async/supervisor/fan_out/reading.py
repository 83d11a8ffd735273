"""Reads the items of an `each.from` from what its maker has left, and makes their instances."""

import functools
from collections.abc import Callable, Mapping

import anyio
import anyio.to_thread

from swaw_async.planner.each.expansion import GrowingPlan, Growth
from swaw_async.planner.each.fans import Fan, fans_of
from swaw_async.planner.each.file_pattern import may_lie_in
from swaw_async.planner.plan import Item, PlanNode, instances_of
from swaw_async.protocol.each.ids import READING, as_seen_from
from swaw_async.protocol.each.sheets import INVALID_ITEMS
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import is_within, resolve_reference
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.outputs import place_of
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.fan_out import leftovers
from swaw_async.system.collector import collector_paused


class ItemReading:
    def __init__(
        self,
        state: RunState,
        node_of: Callable[[str], PlanNode | None],
        results: Mapping[str, NodeResult],
    ) -> None:
        plan = state.plan
        assert isinstance(plan, GrowingPlan)
        self._state, self._node_of, self._results = state, node_of, results
        self._expander = plan.expander.for_a_run()
        self._fans = {fan.root + READING: fan for fan in fans_of(plan.nodes, plan.edges)}
        # The expander is for one thread at a time.
        self._limiter = anyio.CapacityLimiter(1)

    async def read(self, join_id: str) -> Growth | None:
        """None if every template is skipped. Items that are of no use are a Refusal."""
        fan = self._fans.pop(join_id, None)
        if fan is None or not fan.callables:
            return None
        named = resolve_reference(fan.owner.id, fan.each.source or "") or ""
        maker = as_seen_from(fan.root, named)
        makers = [
            one
            for template in self._state.instances
            if is_within(template, maker)
            for _, one in instances_of(self._state.instances, template)
        ]
        notices: list[str] = []
        sift = functools.partial(self._sift, fan, maker, makers, notices)
        grow = collector_paused()(self._expander.grow)
        growth = await anyio.to_thread.run_sync(
            grow, fan, self._artifact(fan, maker), sift, limiter=self._limiter
        )
        self._fans |= {one.root + READING: one for one in fans_of(growth.nodes, growth.edges)}
        for notice in (*notices, *growth.notices):
            self._state.notify(notice)
        return growth

    def _artifact(self, fan: Fan, maker: str) -> str | None:
        if fan.each.output is None:
            return None
        files = self._state.files.get(maker)
        if files is None:
            raise refuse(INVALID_ITEMS, f"{maker} has made no output; correct each.from")
        return place_of(files.directory, files.outputs[fan.each.output]["path"], files.children)[0]

    def _sift(
        self, fan: Fan, maker: str, instances: list[str], notices: list[str], items: list[Item]
    ) -> list[Item]:
        project, node = self._state.project, self._node_of(maker)
        if fan.each.files is None:
            return items
        if instances:
            made_by = filter(None, map(self._node_of, instances))
            return leftovers.only_those_made(items, project, made_by)
        outputs = node.contract.outputs if node else {}
        for name, limit in self._state.in_place.get(maker, {}).items():
            if fan.each.output is None:
                leftovers.refuse_unwritten(items, project, "", maker, limit)
            elif fan.each.output == name:
                root, prefix = self._artifact(fan, maker) or "", outputs[name].collect or ""
                leftovers.refuse_unwritten(items, root, prefix, maker, limit)
        result = self._results.get(maker)
        declared = (one.collect for one in outputs.values() if one.collect)
        is_declared = fan.each.output or any(may_lie_in(fan.each.files, one) for one in declared)
        if not is_declared and result and result.reason is None and result.started_at_ms:
            older = leftovers.older_files_notice(items, project, maker, result.started_at_ms)
            notices += filter(None, [older])
        return [item._replace(maker=maker) for item in items]
