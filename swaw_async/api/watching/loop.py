"""Starts a round for each change, and stops what the change has made stale."""

import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Protocol

import anyio
import anyio.abc
import anyio.to_thread

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.api.watching.round import Round
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import Provenance
from swaw_async.supervisor.watching.changes import Changes
from swaw_async.supervisor.watching.interests import Interests
from swaw_async.supervisor.watching.own_writes import Activity, Writer
from swaw_async.supervisor.watching.staleness import redefined_nodes, with_dependents

# What a refused call lacks may be any file, so it is also planned again this often.
_RETRY_SECONDS = 2.0
_SERVICE_CHECK_SECONDS = 0.25
# A Run that goes on does not say when its front has shown all, so that is given this long.
_SHOWING_SECONDS = 0.1
_PATIENCE_SECONDS = 10.0
_OF_THE_CALL = ("usage", "invalid-target")
_STALE = "a change made it stale"
_SAVES = (Writer.USER, Writer.DOUBTFUL)


class Front(Protocol):
    """Shows a watch to its user."""

    async def carry_out(
        self, home: DataHome, plan: Plan, changed: Sequence[str], is_confirmed: bool
    ) -> None:
        """Runs a round's plan through `home.start`, beside earlier Runs that still have services.

        `changed` are the paths that led to it. `is_confirmed` says that each of its questions
        got a yes in an earlier round.
        """

    def waiting(self, failed: Sequence[str], services: Sequence[str]) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...

    def note(self, message: str) -> None: ...


class Watch:
    def __init__(
        self, home: DataHome, caller: Caller, make_plan: Callable[[], Awaitable[Plan]], front: Front
    ) -> None:
        self._home, self._make_plan, self._front = home, make_plan, front
        self._notes: set[str] = set()
        self._changes = Changes(home.layout, caller, self._note_once)
        self._last: Round | None = None
        # The rounds that are not closed, the oldest first.
        self._open: list[Round] = []
        self._confirmed: set[str] = set()
        self._has_run = False
        # The problems that were last reported, until a round has started.
        self._reported: list[str] | None = None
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
                try:
                    with self._planning:
                        await self._start_rounds(rounds)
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

    async def _start_rounds(self, rounds: anyio.abc.TaskGroup) -> None:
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
                    await self._begin(plan, rounds)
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

    async def _follow(self, plan: Plan) -> None:
        interests = await off_loop(lambda: Interests(self._home.layout, plan))
        await self._changes.follow(interests)
        for service in interests.lasting_services:
            self._note_once(f"{service} has no sources, so it stays up when files change")

    def _report(self, refusal: Refusal) -> None:
        if self._reported != (lines := list(refusal.lines())):
            self._reported = lines
            self._front.refused(refusal)
            self._front.waiting((), list(self._services_up()))

    def _is_due(self, plan: Plan) -> bool:
        if self._last is None or self._reported is not None or self._last.outdated:
            return True
        return bool(self._changes.readers(*_SAVES)) or self._last.frozen_plan != plan

    def _services_up(self) -> dict[str, Provenance]:
        return {name: up for one in self._open for name, up in one.services_up().items()}

    async def _stop_stale(self, current: Round, plan: Plan) -> None:
        """Returns when the round is over, or there is another change."""
        await current.begun.wait()
        stale = self._changes.readers(Writer.USER) | redefined_nodes(current.frozen_plan, plan)
        if stale and current.started is not None:
            await current.started.stop_nodes(stale, _STALE)
        with anyio.move_on_after(_PATIENCE_SECONDS) as waiting:
            await self._changes.wait()
        if waiting.cancelled_caught:
            step = "a node that never ends needs `ready`, which makes it a service"
            self._note_once(f"the next round waits for the nodes that are still running; {step}")

    async def _begin(self, plan: Plan, rounds: anyio.abc.TaskGroup) -> None:
        changes = self._changes
        # A service may write as it stops, and the user may save meanwhile.
        while True:
            await changes.look()
            answered = dict(changes.pending)
            changed = changes.paths(*_SAVES)
            new, stale_services = await self._prepare(plan)
            if not stale_services:
                break
            await self._stop_services(stale_services)
        changes.forget(answered)
        self._last, self._reported = new, None
        self._open.append(new)
        changes.own_writes.begin_round(plan, self._home.layout.project)
        rounds.start_soon(self._carry_out, new, changed)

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
        stale |= self._changes.causes(*_SAVES)
        stale |= dict.fromkeys(redefined, "its declaration changed")
        outdated = self._changes.readers(*_SAVES) | redefined | last.outdated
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
                await run.until_idle()
            if run is None or run.has_ended:
                await current.closed.wait()
            await anyio.to_thread.run_sync(current.read_results)
            await self._changes.look()
            activity = Activity.SERVICES if self._services_up() else Activity.NOTHING
            self._changes.own_writes.activity = activity
            current.over.set()
            self._changes.wake()
            with anyio.move_on_after(_SHOWING_SECONDS):
                await current.closed.wait()
            is_last = current is self._last and not self._planning.cancel_called
            if is_last and not (current.outdated or self._changes.readers(*_SAVES)):
                self._front.waiting(current.failed, list(self._services_up()))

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
