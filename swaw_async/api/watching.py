"""Runs a call again whenever what it reads changes. Each round is a Run of its own."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol

import anyio
import anyio.abc

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.runs.store import RunStore
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.supervisor.calls import Rerun
from swaw_async.supervisor.data.reuse import EarlierResults, earlier_results
from swaw_async.supervisor.handle import Run
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.watching.changes import Changes
from swaw_async.supervisor.watching.interests import Interests, redefined_nodes
from swaw_async.supervisor.watching.own_writes import Activity, Writer

# What a refused call lacks may be any file, so it is also planned again this often.
_RETRY_SECONDS = 2.0
_OF_THE_CALL = ("usage", "invalid-target")
_STALE = "a change made it stale"


class Front(Protocol):
    """Shows a watch to its user."""

    async def carry_out(self, home: DataHome, plan: Plan, changed: Sequence[str]) -> None:
        """Runs a round's plan through `home.start`. `changed` are the paths that led to it."""

    def waiting(self) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...

    def note(self, message: str) -> None: ...


class _Round(DataHome):
    """The DataHome as one round has it: the Run that is started takes over from the last round."""

    def __init__(self, home: DataHome, caller: Caller, plan: Plan) -> None:
        super().__init__(home.layout, caller)
        self.frozen_plan = plan
        self.started: Run | None = None
        self.has_begun, self.is_over = anyio.Event(), anyio.Event()
        self.is_stale = False
        self._source_run_id: str | None = None
        self._earlier = EarlierResults()

    def take_over(self, run_id: str, stale: Mapping[str, str]) -> None:
        """`stale` says of each node without sources why it must run again. It blocks."""
        with contextlib.suppress(Refusal):  # The Run was pruned meanwhile.
            record = RunStore(self.layout).find(run_id)
            found = earlier_results(self.frozen_plan, [record], (), reuse_all=True)
            reusable = {key: one for key, one in found.reusable.items() if key not in stale}
            declined = {key: why for key, why in stale.items() if key in found.reusable}
            self._earlier = EarlierResults(reusable, {**found.declined, **declined})
            self._source_run_id = run_id

    @contextlib.asynccontextmanager
    async def start(
        self, plan: Plan | Rerun, *, output: bool = False, **options: Any
    ) -> AsyncIterator[Run]:
        if isinstance(plan, Plan) and self._source_run_id is not None:
            reusable, declined = self._earlier.reusable, self._earlier.declined
            plan = Rerun(plan, RunOptions(**options), self._source_run_id, reusable, (), declined)
        async with super().start(plan, output=output, **options) as self.started:
            self.has_begun.set()
            yield self.started


class Watch:
    def __init__(
        self, home: DataHome, caller: Caller, make_plan: Callable[[], Awaitable[Plan]], front: Front
    ) -> None:
        self._home, self._caller, self._make_plan, self._front = home, caller, make_plan, front
        self._notes: set[str] = set()
        self._changes = Changes(home.layout, caller, self._note_once)
        self._last: _Round | None = None
        # The problems that were last reported, until a round has started.
        self._reported: list[str] | None = None
        self._planning = anyio.CancelScope()
        self._has_run = False
        # It is raised only at the end, since a task group would wrap it.
        self._failure: Refusal | None = None

    def stop(self) -> None:
        """Starts no further round. `run` returns when the front has ended those under way."""
        self._planning.cancel()

    async def run(self) -> None:
        """Goes on until `stop`. It raises a Refusal that no change to a file could mend."""
        with contextlib.closing(self._changes):
            async with anyio.create_task_group() as rounds, anyio.create_task_group() as looking:
                looking.start_soon(self._changes.keep_looking)
                try:
                    with self._planning:
                        await self._start_rounds(rounds)
                except Refusal as refusal:
                    self._failure = refusal
                looking.cancel_scope.cancel()
        if self._failure is not None:
            raise self._failure

    def _note_once(self, message: str) -> None:
        if message not in self._notes:
            self._notes.add(message)
            self._front.note(message)

    async def _start_rounds(self, rounds: anyio.abc.TaskGroup) -> None:
        changes = self._changes
        await changes.follow(changes.interests)
        while True:
            plan = await self._plan()
            if plan is not None and self._is_due(plan):
                if self._last is None or self._last.is_over.is_set():
                    await self._begin(plan, rounds)
                else:
                    await self._stop_stale(self._last, plan)
            with anyio.move_on_after(_RETRY_SECONDS if plan is None else None):
                await changes.wait()
                while plan is not None and not (changes.has_new_declarations or self._is_due(plan)):
                    await changes.wait()

    async def _plan(self) -> Plan | None:
        """Today's plan, whose files are followed from now on, or None if it is refused."""
        while True:
            self._changes.has_new_declarations = False
            try:
                plan = await self._make_plan()
            except Refusal as refusal:
                if refusal.code in _OF_THE_CALL and self._last is None:
                    raise
                self._report(refusal)
                return None
            # An env-file that was not followed yet may have changed since it was read.
            declarations = self._changes.interests.declarations
            await self._follow(plan)
            if declarations == self._changes.interests.declarations:
                return plan

    async def _follow(self, plan: Plan) -> None:
        await self._changes.follow(await off_loop(lambda: Interests(self._home.layout, plan)))

    def _report(self, refusal: Refusal) -> None:
        if self._reported != (lines := list(refusal.lines())):
            self._reported = lines
            self._front.refused(refusal)
            self._front.waiting()

    def _is_due(self, plan: Plan) -> bool:
        if self._last is None or self._reported is not None:
            return True
        is_saved = bool(self._changes.readers(Writer.USER, Writer.DOUBTFUL))
        return is_saved or self._last.frozen_plan != plan

    async def _stop_stale(self, current: _Round, plan: Plan) -> None:
        await current.has_begun.wait()
        stale = self._changes.readers(Writer.USER) | redefined_nodes(current.frozen_plan, plan)
        if stale and current.started is not None and not current.is_stale:
            current.is_stale = True
            current.started.cancel(_STALE)

    async def _begin(self, plan: Plan, rounds: anyio.abc.TaskGroup) -> None:
        changes, last = self._changes, self._last
        await changes.look()
        new = _Round(self._home, self._caller, plan)
        changed = changes.paths(Writer.USER, Writer.DOUBTFUL)
        touched = changes.readers(*Writer)
        changes.pending.clear()
        if last is not None and last.started is not None:
            # Whether declared sources have changed is for their fingerprint to say.
            without_sources = {node.id for node in plan.nodes if not node.contract.sources}
            stale = dict.fromkeys(touched & without_sources, "the project's files changed")
            stale |= dict.fromkeys(
                redefined_nodes(last.frozen_plan, plan), "its declaration changed"
            )
            run_id = last.started.id
            await off_loop(lambda: new.take_over(run_id, stale))
        self._last, self._reported = new, None
        changes.own_writes.begin_round(plan, self._home.layout.project)
        rounds.start_soon(self._carry_out, new, changed)

    async def _carry_out(self, current: _Round, changed: Sequence[str]) -> None:
        try:
            await self._front.carry_out(current, current.frozen_plan, changed)
        except Refusal as refusal:
            if not self._has_run:
                self._failure = refusal
                self.stop()
            else:
                self._front.refused(refusal)
        self._has_run = True
        current.has_begun.set()
        await self._changes.look()
        self._changes.own_writes.activity = Activity.NOTHING
        current.is_over.set()
        if not (
            self._planning.cancel_called or self._changes.readers(Writer.USER, Writer.DOUBTFUL)
        ):
            self._front.waiting()
        self._changes.wake()
