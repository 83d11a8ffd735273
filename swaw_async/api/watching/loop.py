"""Starts a round for each change, and stops what the change has made stale."""

import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence

import anyio
import anyio.abc
import anyio.to_thread

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.api.watching.front import Front, Rest
from swaw_async.api.watching.round import Round
from swaw_async.home.layout import find_layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, io_refusal
from swaw_async.protocol.events import Provenance
from swaw_async.supervisor.watching.changes import Changes, Pending
from swaw_async.supervisor.watching.interests import Interests
from swaw_async.supervisor.watching.outputs import OutputCheck
from swaw_async.supervisor.watching.own_writes import Activity, Writer
from swaw_async.supervisor.watching.repository import tracked_despite_rules
from swaw_async.supervisor.watching.staleness import redefined_nodes, with_dependents

# What a refused call lacks may be any file, so it is also planned again this often.
_RETRY_SECONDS = 2.0
_SERVICE_CHECK_SECONDS = 0.25
_REST_CHECK_SECONDS = 0.5
_REWRITE_CHECK_SECONDS = 0.1
# A Run that goes on does not say when its front has shown all, so that is given this long.
_SHOWING_SECONDS = 0.1
_PATIENCE_SECONDS = 10.0
_EARLY_COUNT_PAUSES = (0.25, 0.25, 0.5, 1.0)
_OF_THE_CALL = ("usage", "invalid-target")
_STALE = "a change made it stale"
_SAVES = (Writer.USER, Writer.DOUBTFUL)


class Watch:
    def __init__(
        self, home: DataHome, caller: Caller, make_plan: Callable[[], Awaitable[Plan]], front: Front
    ) -> None:
        self._home, self._make_plan, self._front = home, make_plan, front
        self._caller = caller
        self._notes: set[str] = set()
        # What the front was last told, unless something else was said since.
        self._rest: Rest | None = None
        self._is_beginning = False
        self._changes = Changes(home.layout, caller, self._note_once)
        self._tracked_despite_rules = tracked_despite_rules(home.layout.project, caller)
        self._last: Round | None = None
        # The rounds that are not closed, the oldest first.
        self._open: list[Round] = []
        self._confirmed: set[str] = set()
        self._has_run = False
        # The problems that were last reported, until a round has started.
        self._reported: list[str] | None = None
        self._reported_after: list[Pending] = []
        self._planning = anyio.CancelScope()
        # It is raised only at the end, since a task group would wrap it.
        self._failure: Exception | None = None

    def stop(self) -> None:
        """Starts no further round. `run` returns when the front has ended those under way."""
        self._planning.cancel()

    async def run(self) -> None:
        """Goes on until `stop`. It raises a Refusal that no change to a file could mend."""
        with contextlib.closing(self._changes):
            async with anyio.create_task_group() as rounds, anyio.create_task_group() as looking:
                looking.start_soon(self._changes.keep_looking)
                looking.start_soon(self._changes.keep_counting)
                try:
                    with self._planning:
                        await self._start_rounds(rounds, looking)
                except (Refusal, OSError) as error:
                    self._failure = error
                    rounds.cancel_scope.cancel()
                looking.cancel_scope.cancel()
        if self._failure is not None:
            raise self._failure

    def _note_once(self, message: str) -> None:
        if message not in self._notes:
            self._notes.add(message)
            self._front.note(message)
            self._rest = None

    async def _start_rounds(
        self, rounds: anyio.abc.TaskGroup, looking: anyio.abc.TaskGroup
    ) -> None:
        changes = self._changes
        await changes.follow(changes.interests)
        while True:
            plan = await self._plan()
            if plan is None:
                with anyio.move_on_after(_RETRY_SECONDS):
                    await changes.wait()
                continue
            if self._is_due(plan):
                if self._last is None or self._last.over.is_set():
                    looking.start_soon(self._attend_rest, await self._begin(plan, rounds))
                else:
                    await self._stop_stale(self._last, plan)
                    continue
            await changes.wait()
            while not (changes.has_new_declarations or self._is_due(plan)):
                await changes.wait()

    async def _plan(self) -> Plan | None:
        """Today's plan, whose files are followed from now on, or None if it is refused."""
        while True:
            self._changes.has_new_declarations = False
            try:
                await off_loop(self._restore_home)
                plan = await self._make_plan()
            except Refusal as refusal:
                if refusal.code in _OF_THE_CALL and self._last is None and self._reported is None:
                    raise
                self._report(refusal)
                return None
            # An env-file that was not followed yet may have changed since it was read.
            declarations = self._changes.interests.declarations
            await self._follow(plan)
            if declarations == self._changes.interests.declarations:
                return plan

    def _restore_home(self) -> None:
        """The DataHome of a `swaw.toml` is ignored by git, so `git clean` removes it."""
        find_layout(self._caller, self._home.layout.root)

    async def _follow(self, plan: Plan) -> None:
        layout, tracked = self._home.layout, self._tracked_despite_rules
        interests = await off_loop(lambda: Interests(layout, plan, tracked))
        await self._changes.follow(interests)
        for service in interests.lasting_services:
            cause = f"{service} has no sources"
            self._note_once(f"{cause}, so only a script that its command names restarts it")

    def _report(self, refusal: Refusal) -> None:
        lines = list(refusal.lines())
        saves = [one for one in self._changes.pending.values() if one.writer is Writer.USER]
        # It is said again after each save, which would otherwise seem to be ignored.
        if self._reported != lines or self._reported_after != saves:
            self._reported, self._reported_after = lines, saves
            self._front.refused(refusal)
            self._front.waiting(Rest(up=list(self._services_up()), is_refused=True))

    def _is_due(self, plan: Plan) -> bool:
        if self._last is None or self._reported is not None or self._last.outdated:
            return True
        return bool(self._changes.readers(*_SAVES)) or self._last.frozen_plan != plan

    def _services_up(self) -> dict[str, Provenance]:
        return {name: up for one in self._open for name, up in one.services_up().items()}

    async def _stop_stale(self, current: Round, plan: Plan) -> None:
        """Returns when the round is over, or there is another change."""
        await current.begun.wait()
        await self._let_rewrites_end(current)
        saves = [one for one in self._changes.pending.values() if one.writer is Writer.USER]
        saves.sort(key=lambda one: one.last_at_ms)
        times = {reader: one.last_at_ms for one in saves for reader in one.readers}
        if current.started is not None:
            stale = await anyio.to_thread.run_sync(current.overtaken, times)
            await self._cancel(current, stale | redefined_nodes(current.frozen_plan, plan))
        with anyio.move_on_after(_PATIENCE_SECONDS) as waiting:
            await self._changes.wait()
        if not waiting.cancelled_caught:
            return
        await self._let_rewrites_end(current)
        if not await self._cancel(current, times.keys()) and not current.over.is_set():
            step = "a node that never ends needs `ready`, which makes it a service"
            self._note_once(f"the next round waits for the nodes that are still running; {step}")

    async def _let_rewrites_end(self, current: Round) -> None:
        while not current.over.is_set() and await self._changes.may_be_half_written():
            with anyio.move_on_after(_REWRITE_CHECK_SECONDS):
                await current.over.wait()

    async def _cancel(self, current: Round, stale: Collection[str]) -> bool:
        """Returns whether any of these nodes, or of their dependents, had work left."""
        if current.started is None or not stale:
            return False
        unfinished = await anyio.to_thread.run_sync(current.unfinished)
        has_work = not unfinished.isdisjoint(with_dependents(current.frozen_plan, stale))
        if has_work and not current.over.is_set():
            self._front.cancelling(self._changed())
        await current.started.stop_nodes(stale, _STALE)
        return has_work

    def _changed(self) -> list[str]:
        return sorted({*self._changes.paths(*_SAVES), *self._changes.declared})

    async def _begin(self, plan: Plan, rounds: anyio.abc.TaskGroup) -> Round:
        changes = self._changes
        self._is_beginning = True
        # A service may write as it stops, and the user may save meanwhile.
        while True:
            await changes.look()
            answered = dict(changes.pending)
            changed = self._changed()
            new, stale_services = await self._prepare(plan)
            if not stale_services:
                break
            await self._stop_services(stale_services)
        changes.forget(answered)
        changes.declared.clear()
        self._last, self._reported, self._rest, self._is_beginning = new, None, None, False
        self._open.append(new)
        changes.own_writes.begin_round(plan)
        rounds.start_soon(self._carry_out, new, changed)
        return new

    async def _prepare(self, plan: Plan) -> tuple[Round, set[str]]:
        """The next round, and the services that must be gone before it starts."""
        new, last = Round(self._home, plan), self._last
        if last is None:
            return new, set()
        redefined = redefined_nodes(last.frozen_plan, plan)
        # Whether a task's own write has changed declared sources is for their fingerprint to say.
        without_sources = {node.id for node in plan.nodes if not node.contract.sources}
        written = self._changes.readers(Writer.PRESUMABLY_THE_RUN) & without_sources
        stale = dict.fromkeys(written, "a task changed the project's files")
        stale |= self._changes.causes(*_SAVES, Writer.DEFERRED)
        stale |= dict.fromkeys(redefined, "its declaration changed")
        outdated = self._changes.readers(*_SAVES, Writer.DEFERRED) | redefined | last.outdated
        await off_loop(lambda: new.take_over(last, stale))
        new.borrowed = self._services_up()
        staying = new.borrowed.keys() - outdated
        return new, new.borrowed.keys() - (staying - new.expected_to_run(staying))

    async def _stop_services(self, services: Collection[str]) -> None:
        # A later round's services may depend on an earlier one's, but never the other way.
        for one in reversed(list(self._open)):
            if one.started is not None and (own := one.services_up().keys() & services):
                await one.started.stop_nodes(own, _STALE)
                await one.started.until_idle()
                if one.started.has_ended:
                    await one.closed.wait()

    async def _carry_out(self, current: Round, changed: Sequence[str]) -> None:
        plan = current.frozen_plan
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._see_through, current)
            try:
                is_confirmed = bool(plan.questions) and self._confirmed.issuperset(plan.questions)
                await self._front.carry_out(current, plan, changed, is_confirmed)
            except Refusal as refusal:
                if self._has_run:
                    self._front.refused(refusal)
                else:
                    self._failure = refusal
                    self.stop()
            except OSError as error:  # The DataHome may have been removed under the Run.
                self._front.refused(io_refusal(error))
                self._rest = None
            self._open.remove(current)
            current.begun.set()
            current.closed.set()
        if not self._open:
            await self._changes.look()
            if not self._open:
                self._changes.own_writes.activity = Activity.NOTHING

    async def _see_through(self, current: Round) -> None:
        """Waits for the end of a round's work, and lets the next one begin."""
        await current.begun.wait()
        async with anyio.create_task_group() as tasks:
            if run := current.started:
                self._has_run = True
                self._confirmed.update(current.frozen_plan.questions)
                if current.borrowed:
                    tasks.start_soon(self._check_borrowed, current)
                tasks.start_soon(self._count_early_writes, current)
                await run.until_idle()
            if run is None or run.has_ended:
                await current.closed.wait()
            else:
                self._front.outlasting()
            await anyio.to_thread.run_sync(current.read_results)
            await self._changes.look()
            if self._services_up():
                await self._changes.count_writes()
            self._changes.own_writes.end_round(has_services=bool(self._services_up()))
            current.over.set()
            self._changes.wake()

    async def _count_early_writes(self, current: Round) -> None:
        """Many tasks write only as they start, and a save soon after that should be sure."""
        for seconds in _EARLY_COUNT_PAUSES:
            with anyio.move_on_after(seconds):
                await current.over.wait()
                return
            await self._changes.count_writes()

    async def _attend_rest(self, current: Round) -> None:
        """From a round's end to the next, tells the front how things stand, and checks outputs."""
        await current.over.wait()
        changes, services = self._changes, {*current.borrowed, *self._services_up()}
        outputs = OutputCheck(changes)
        with anyio.move_on_after(_SHOWING_SECONDS):
            await current.closed.wait()
        up = list(self._services_up())
        while current is self._last and not self._planning.cancel_called:
            outputs.report_lost()
            await changes.catch_up()
            # What a service has said as it ended is shown by the next turn.
            was_up, up = up, list(self._services_up())
            rest = Rest(
                failed=current.failed,
                down=sorted(services.difference(up)),
                up=up,
                passed_over=changes.passed_over(Writer.PRESUMABLY_THE_RUN),
                deferred=changes.passed_over(Writer.DEFERRED),
            )
            is_due = self._is_beginning or current.outdated or changes.readers(*_SAVES)
            if rest != self._rest and up == was_up and not (is_due or self._reported):
                self._rest = rest
                self._front.waiting(rest)
            await anyio.sleep(_REST_CHECK_SECONDS)

    async def _check_borrowed(self, current: Round) -> None:
        """Stops what depends on a service of an earlier round, if that service ends."""
        assert current.started is not None
        left = set(current.borrowed)
        while left and not current.closed.is_set():
            for service in left - self._services_up().keys():
                left.remove(service)
                dependents = with_dependents(current.frozen_plan, [service])
                await current.started.stop_nodes(dependents, f"the service {service} ended")
            with anyio.move_on_after(_SERVICE_CHECK_SECONDS):
                await current.closed.wait()
