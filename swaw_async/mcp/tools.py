"""What each tool does."""

import itertools
from collections.abc import Iterator

import anyio
from anyio.abc import TaskGroup, TaskStatus

from swaw_async import DataHome, Plan, Rerun, Run, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import newest_runs, wait_until_over
from swaw_async.mcp import requests, results
from swaw_async.mcp.allow_list import AllowList, node_of
from swaw_async.mcp.paging import Document, paged
from swaw_async.mcp.progress import Report, report_until_ended, report_waiting
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import parse_target

_RUNS_PER_PAGE = 20
_RUN_OPTIONS = {"jobs", "fail_fast", "timeout", "cache", "confirmed"}


class Tools:
    def __init__(self, home: DataHome, allow_list: AllowList, background: TaskGroup) -> None:
        self._home = home
        self._allow_list = allow_list
        self._background = background  # It owns the Runs that nobody waits for, and cancels them.
        self._live: set[Run] = set()

    def cancel_runs(self, why: str, *, force: bool = False) -> None:
        for run in self._live:
            run.cancel(why, force=force)

    async def find(self, request: requests.Find, _: Report) -> Document:
        end = min(request.offset + request.limit, requests.MOST_FOUND)
        found = await self._home.find(
            request.words, limit=end, language=request.language, refresh=request.refresh
        )
        matches = (
            {**match._asdict(), "allowed": self._allow_list.covers(match.id)}
            for match in found.matches[request.offset :]
        )
        total = min(len(found.matches) + found.more, requests.MOST_FOUND)
        head = {"everyWord": found.every_word, "upToDate": found.up_to_date}
        return paged(head, "matches", matches, request.offset, total)

    async def help(self, request: requests.Help, _: Report) -> Document:
        node = await self._home.describe(node_of(request.node), request.language)
        node["allowed"] = self._allow_list.covers(node["id"])
        return await off_loop(lambda: results.help_page(self._home, node, request))

    async def plan(self, request: requests.ShowPlan, _: Report) -> Document:
        plan = await self._plan(request)
        self._allow_list.check_plan(plan)
        return await off_loop(lambda: results.plan_page(plan, request.offset))

    async def run(self, request: requests.StartRun, report: Report) -> Document:
        return await self._execute(await self._plan(request), request, report)

    async def resume(self, request: requests.Resume, report: Report) -> Document:
        run = (await self._record(request.run)).id
        work = await self._home.plan_resume(run, rerun=request.rerun, reuse_all=request.reuse_all)
        return await self._execute(work, request, report)

    async def status(self, request: requests.Status, report: Report) -> Document:
        if request.run is None:
            return await off_loop(lambda: self._list_runs(request.offset))
        record = await self._record(request.run)
        if record.state == "running" and request.wait_seconds:
            with anyio.move_on_after(request.wait_seconds):
                await report_waiting(record, report)
            record = await self._home.record(record.id)
        return await off_loop(lambda: results.status_page(record, request.offset))

    async def logs(self, request: requests.Logs, _: Report) -> Document:
        record = await self._record(request.run)
        return await off_loop(lambda: results.logs_page(record, request))

    async def cancel(self, request: requests.Cancel, _: Report) -> Document:
        record = await self._record(request.run)
        if own := next((run for run in self._live if run.id == record.id), None):
            own.cancel("cancelled by the MCP client", force=request.force)
            await wait_until_over(record)
            ended = await self._home.record(record.id)
        else:
            ended = await self._home.cancel(record.id, force=request.force)
        return await off_loop(lambda: results.status_page(ended, 0))

    def _visible_runs(self) -> Iterator[RunRecord]:
        return filter(self._allow_list.covers_run, newest_runs(self._home.layout))

    def _list_runs(self, offset: int) -> Document:
        records = list(itertools.islice(self._visible_runs(), offset, offset + _RUNS_PER_PAGE + 1))
        shown = map(results.run_head, records[:_RUNS_PER_PAGE])
        return paged({}, "runs", shown, offset, offset + len(records))

    async def _record(self, name: str) -> RunRecord:
        if name.lower() == "last":
            if latest := await off_loop(lambda: next(self._visible_runs(), None)):
                return latest
            raise refuse("unknown-run", "there is no Run yet; start one with `run`")
        record = await self._home.record(name)
        await off_loop(lambda: self._allow_list.check_run(record))
        return record

    async def _plan(self, call: requests.TargetRequest) -> Plan:
        target = call.target
        # Only the plan has the ids that a list's names stand for, so they are checked there.
        if isinstance(target, str):
            parsed = parse_target(target.removesuffix("/"))
            self._allow_list.check_nodes([parsed.node])
            target = str(parsed)
        source = None if call.from_run is None else (await self._record(call.from_run)).id
        return await self._home.plan(
            target,
            call.arguments,
            params=call.params,
            skip=call.skip,
            closed=call.closed,
            from_run=source,
        )

    async def _execute(
        self, work: Plan | Rerun, request: requests.Execution, report: Report
    ) -> Document:
        """Checks a plan and runs it. Every Run starts here, so what runs is what was checked."""
        plan = work.plan if isinstance(work, Rerun) else work
        self._allow_list.check_plan(plan)
        if request.wait:
            record = await self._supervise(work, request, report)
        else:
            run_id = await self._background.start(self._supervise, work, request, None)
            record = await self._home.record(run_id)
        more = {"warnings": list(map(str, plan.warnings))} if plan.warnings else {}
        return await off_loop(lambda: results.status_page(record, 0, **more))

    async def _supervise(
        self,
        work: Plan | Rerun,
        request: requests.Execution,
        report: Report | None,
        *,
        task_status: TaskStatus[str] = anyio.TASK_STATUS_IGNORED,
    ) -> RunRecord:
        options = request.model_dump(include=_RUN_OPTIONS, exclude_none=True)
        try:
            async with self._home.start(work, output=False, **options) as run:
                self._live.add(run)
                task_status.started(run.id)
                if report is not None:
                    await report_until_ended(run, report)
            return await run.wait()
        finally:
            self._live = {one for one in self._live if not one.has_ended}
