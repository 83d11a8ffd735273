"""The calls that resume and replay a Run, and that first say what this would do."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome, Rerun, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.previews import WITHOUT_SOURCES, Expected, preview_resume
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import printable
from swaw_async.web import messages
from swaw_async.web.messages import json_response, parse, while_wanted
from swaw_async.web.plans.differences import Version, differences
from swaw_async.web.plans.shown import digest_of, plan_changed
from swaw_async.web.runner import Runner
from swaw_async.web.runs.environment import caller_variables

_WITHOUT_A_SUCCESS = {"failed": "it failed", "blocked": "it was blocked"}


class RepeatRoutes:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home, self._runner = home, runner
        self.routes = [
            Route("/api/runs/{run}/resume", self._resume, methods=["POST"]),
            Route("/api/runs/{run}/resume/preview", self._preview_resume, methods=["POST"]),
            Route("/api/runs/{run}/replay", self._replay, methods=["POST"]),
            Route("/api/runs/{run}/replay/preview", self._preview_replay, methods=["POST"]),
        ]

    async def _plan_resume(self, request: Request, body: messages.ResumeBody) -> Rerun:
        run = request.path_params["run"]
        return await self._home.plan_resume(run, rerun=body.rerun, reuse_all=body.reuse_all)

    async def _resume(self, request: Request) -> Response:
        body = await parse(request, messages.ResumeBody)
        return await self._start(await self._plan_resume(request, body), body)

    async def _replay(self, request: Request) -> Response:
        body = await parse(request, messages.RepeatBody)
        return await self._start(await self._home.plan_replay(request.path_params["run"]), body)

    async def _start(self, rerun: Rerun, body: messages.RepeatBody) -> Response:
        if body.digest is not None and await off_loop(lambda: digest_of(rerun.plan)) != body.digest:
            raise plan_changed()
        return await self._runner.start_if_confirmed(rerun, body.confirmed)

    async def _preview_resume(self, request: Request) -> Response:
        rerun = await self._plan_resume(request, await parse(request, messages.ResumeBody))

        async def preview() -> Response:
            return await self._preview(rerun, await preview_resume(self._home.layout, rerun))

        return await while_wanted(request, preview)

    async def _preview_replay(self, request: Request) -> Response:
        rerun = await self._home.plan_replay(request.path_params["run"])
        running = (node.id for node in rerun.plan.nodes if node.callable and not node.skipped)
        return await self._preview(rerun, dict.fromkeys(running, Expected("runs", "")))

    async def _preview(self, rerun: Rerun, expected: dict[str, Expected]) -> Response:
        record = await self._home.record(rerun.source_run_id)

        def respond() -> Response:
            then = record.stored_plan
            preview = {
                "digest": digest_of(rerun.plan),
                "groups": _groups(expected, record, rerun),
                "changes": differences(Version(then), Version.of(rerun.plan)) if then else [],
                "canReuseMore": any(one.why == WITHOUT_SOURCES for one in expected.values()),
                "beganHere": self._runner.has_started(record.id),
                "variables": caller_variables(rerun.plan),
            }
            return json_response(preview)

        return await off_loop(respond)


def _groups(expected: dict[str, Expected], record: RunRecord, rerun: Rerun) -> list[dict[str, Any]]:
    """A node, or its instances, with one outcome for one reason."""
    groups: dict[object, dict[str, Any]] = {}
    forced = set(rerun.forced)
    for node_id, (outcome, why) in expected.items():
        if why and node_id in forced:
            why = "you chose to run it again"
        elif why == WITHOUT_SOURCES:
            why = "it works in the project and has no sources; see Reuse all, below"
        elif why is None and outcome == "runs":
            result = record.nodes.get(node_id)
            why = _WITHOUT_A_SUCCESS.get(result.state if result else "", "it did not run")
        group: dict[str, Any] = {"outcome": outcome, "why": why and printable(why), "nodes": []}
        groups.setdefault((template_id(node_id), outcome, why), group)["nodes"].append(node_id)
    return list(groups.values())
