"""Reads the items at a join, and tells each part of the Run of the instances that it gains."""

from collections.abc import Callable

from swaw_async.planner.each.expansion import Growth
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import Event, FannedOut
from swaw_async.supervisor.attempts import RunContext
from swaw_async.supervisor.fan_out.reading import ItemReading
from swaw_async.supervisor.locks.nesting import Nesting
from swaw_async.supervisor.node_states import NodeStates
from swaw_async.supervisor.run_nodes import RunNodes
from swaw_async.supervisor.scheduling.instructions import Instruction
from swaw_async.supervisor.scheduling.scheduler import Scheduler
from swaw_async.supervisor.scheduling.workload import Addition, added_task
from swaw_async.system.clock import now_ms
from swaw_async.system.collector import collector_paused


class Growing:
    def __init__(
        self,
        context: RunContext,
        nodes: RunNodes,
        states: NodeStates,
        nesting: Nesting,
        emit: Callable[[Event], None],
    ) -> None:
        self._context, self._nodes, self._states = context, nodes, states
        self._nesting, self._emit = nesting, emit
        self._reading = ItemReading(context.state, nodes.find, states.results)

    async def at(self, join: int, scheduler: Scheduler) -> list[Instruction]:
        """The instances are in the journal before any of them starts."""
        try:
            growth = await self._reading.read(self._nodes.by_index[join].id)
        except Refusal as refusal:
            templates = self._context.forecast.tasks[join].hard
            self._states.remarks |= dict.fromkeys(templates, str(refusal))
            return scheduler.items_failed(join)
        if growth is None or not scheduler.may_grow(join):
            return scheduler.grow(join, Addition())
        with collector_paused():
            self._emit(_event_of(growth))
            return scheduler.grow(join, self._take_in(growth))

    def _take_in(self, growth: Growth) -> Addition:
        state, place = self._context.state, self._nodes.place
        state.grow(growth)
        if self._context.audit is not None:
            self._context.audit.grow(growth.nodes, growth.edges)
        if not growth.nodes:
            return Addition()
        templates = self._nodes.add(growth.nodes, growth.templates)
        instances: dict[int, list[int]] = {place[one]: [] for one in growth.templates}
        for node, template in zip(growth.nodes, templates, strict=True):
            instances[template].append(place[node.id])
            self._nesting.add_instance(place[node.id], node, template)
        tasks = [added_task(node, state.instances, place) for node in growth.nodes]
        edges = [(place[before], place[after], hard) for before, after, _, hard in growth.edges]
        addition = self._context.forecast.expect(tasks, templates)
        return addition._replace(edges=edges, instances=instances)


def _event_of(growth: Growth) -> FannedOut:
    """Without items the templates stay what they are, and succeed."""
    return FannedOut(
        now_ms(),
        growth.root,
        growth.items,
        growth.templates if growth.nodes else [],
        [node.to_json() for node in growth.nodes],
        [edge.to_json() for edge in growth.edges],
    )
