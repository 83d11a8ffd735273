"""What each tool does."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from swaw_async import DataHome, Plan, Rerun, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import newest_runs, wait_until_over
from swaw_async.api.skills import SkillText, save_skill, saved_script
from swaw_async.mcp import requests, results
from swaw_async.mcp.allow_list import AllowList, node_of
from swaw_async.mcp.outputs import output_page
from swaw_async.mcp.own_runs import OwnRuns, RequestId
from swaw_async.mcp.paging import Document, paged
from swaw_async.mcp.progress import Report, report_waiting
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import CORE, parse_node_id, parse_target
from swaw_async.protocol.params import Scalar
from swaw_async.reports.hints import advice_on

_RUNS_PER_PAGE = 20
_RUN_OPTIONS = {"jobs", "fail_fast", "timeout", "cache", "confirmed"}


class ToolCall(NamedTuple):
    """One request of the client. `began` is on anyio's clock."""

    id: RequestId
    report: Report
    began: float


def _as_meant(target: str | list[str]) -> str | list[str]:
    """Takes a task's name without its list, and a subtree's target within one."""
    if isinstance(target, str):
        return [target] if "/" not in target and target != CORE else target
    if assignment := next((name for name in target if "=" in name and "@" not in name), None):
        raise refuse("usage", f"{quoted(assignment)} is no name; give values in `params`")
    return target[0] if len(target) == 1 and node_of(target[0]) != target[0] else target


def _number(value: Scalar) -> Scalar:
    """To JSON Schema, 3.0 is an integer."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


class Tools:
    def __init__(
        self,
        home: DataHome,
        allow_list: AllowList,
        background: TaskGroup,
        max_wait: float | None = None,
    ) -> None:
        self._home = home
        self._allow_list = allow_list
        self._max_wait = max_wait
        self.runs = OwnRuns(home, background)

    async def find(self, request: requests.Find, _: ToolCall) -> Document:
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

    async def help(self, request: requests.Help, _: ToolCall) -> Document:
        node = await self._home.describe(node_of(request.node), request.language)
        node["allowed"] = self._allow_list.covers(node["id"])
        text = node["help"] or ""
        if request.script:
            self._allow_list.check_saving(node["id"])
            text = await saved_script(self._home, node["id"])
        return await off_loop(lambda: results.help_page(self._home, node, request, text))

    async def save(self, request: requests.Save, _: ToolCall) -> Document:
        node_id = parse_node_id(request.node, allow_map=True)
        self._allow_list.check_saving(node_id)
        params = request.model_dump(include={"params"}, exclude_none=True).get("params")
        text = SkillText(
            node_id, request.script, request.help, params, request.outputs, request.dependencies
        )
        saved = await save_skill(self._home, text)
        node = await self._home.describe(node_id)
        return results.saved_page(saved, node, is_allowed=self._allow_list.covers(node_id))

    async def plan(self, request: requests.ShowPlan, _: ToolCall) -> Document:
        plan = await self._plan(request)
        self._allow_list.check_plan(plan)
        return await off_loop(lambda: results.plan_page(plan, request.offset))

    async def run(self, request: requests.StartRun, call: ToolCall) -> Document:
        return await self._execute(await self._plan(request), request, call)

    async def resume(self, request: requests.Resume, call: ToolCall) -> Document:
        run = (await self._record(request.run)).id
        work = await self._home.plan_resume(run, rerun=request.rerun, reuse_all=request.reuse_all)
        return await self._execute(work, request, call)

    async def status(self, request: requests.Status, call: ToolCall) -> Document:
        if request.run is None:
            return await off_loop(lambda: self._list_runs(request.offset))
        record = await self._record(request.run)
        if record.state == "running" and request.wait_seconds:
            with anyio.move_on_after(request.wait_seconds):
                await report_waiting(record, call.report)
            record = await self._home.record(record.id)
        return await self._status_page(record, request.offset)

    async def logs(self, request: requests.Logs, _: ToolCall) -> Document:
        record = await self._record(request.run)
        return await off_loop(lambda: results.logs_page(record, request))

    async def output(self, request: requests.ReadOutput, _: ToolCall) -> Document:
        record = await self._record(request.run)
        return await off_loop(lambda: output_page(record, request))

    async def cancel(self, request: requests.Cancel, _: ToolCall) -> Document:
        record = await self._record(request.run)
        if own := self.runs.find(record.id):
            own.cancel("cancelled by the MCP client", force=request.force)
            await wait_until_over(record)
            ended = await self._home.record(record.id)
        else:
            ended = await self._home.cancel(record.id, force=request.force)
        return await self._status_page(ended)

    def _visible_runs(self) -> Iterator[RunRecord]:
        return filter(self._allow_list.covers_run, newest_runs(self._home.layout))

    def _list_runs(self, offset: int) -> Document:
        records = list(itertools.islice(self._visible_runs(), offset, offset + _RUNS_PER_PAGE + 1))
        shown = (
            results.run_head(one) | ({"startedHere": True} if self.runs.find(one.id) else {})
            for one in records[:_RUNS_PER_PAGE]
        )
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
        target = _as_meant(call.target)
        # Only the plan has the ids that a list's names stand for, so they are checked there.
        if isinstance(target, str):
            parsed = parse_target(target.removesuffix("/"))
            self._allow_list.check_nodes([parsed.node])
            target = str(parsed)
        source = None if call.from_run is None else (await self._record(call.from_run)).id
        return await self._home.plan(
            target,
            call.arguments,
            params={name: _number(one) for name, one in call.params.items() if one is not None},
            skip=call.skip,
            closed=call.closed,
            from_run=source,
        )

    async def _execute(
        self, work: Plan | Rerun, request: requests.Execution, call: ToolCall
    ) -> Document:
        """Checks a plan and runs it. Every Run starts here, so what runs is what was checked."""
        plan = work.plan if isinstance(work, Rerun) else work
        self._allow_list.check_plan(plan)
        options = request.model_dump(include=_RUN_OPTIONS, exclude_none=True)
        own = await self.runs.start(work, options)
        self.runs.remember(own.run.id, advice_on(plan))
        seconds = self._max_wait if request.wait_seconds is None else request.wait_seconds
        if request.wait:
            deadline = math.inf if seconds is None else call.began + seconds
            await self.runs.wait(own, deadline, call.report, call.id)
        record = await (own.run.wait() if own.run.has_ended else self._home.record(own.run.id))
        return await self._status_page(record)

    async def _status_page(self, record: RunRecord, offset: int = 0) -> Document:
        remarks = self.runs.remarks_on(record.id)
        return await off_loop(lambda: results.status_page(record, offset, remarks))
