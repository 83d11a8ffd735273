"""The calls that resume and replay a Run, and that first say what this would do."""

import hashlib
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome, Rerun, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.previews import WITHOUT_SOURCES, Expected, preview_resume
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import printable, refuse
from swaw_async.web import messages
from swaw_async.web.confirming import start_if_confirmed
from swaw_async.web.long_work import while_wanted
from swaw_async.web.messages import json_response, parse
from swaw_async.web.plans.differences import Version, differences
from swaw_async.web.plans.environment import caller_variables
from swaw_async.web.runner import Runner
from swaw_async.web.runs.recorded_call import other_options

_WITHOUT_A_SUCCESS = {"failed": "it failed", "blocked": "it was blocked"}


class RepeatRoutes:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home, self._layout, self._runner = home, home.layout, runner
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
        rerun = await self._plan_resume(request, body)
        if body.digest is not None:
            await _require_as_shown(body.digest, rerun, await preview_resume(self._layout, rerun))
        return await start_if_confirmed(self._runner, rerun, body.confirmed)

    async def _replay(self, request: Request) -> Response:
        body = await parse(request, messages.RepeatBody)
        rerun = await self._home.plan_replay(request.path_params["run"])
        if body.digest is not None:
            await _require_as_shown(body.digest, rerun, _preview_replay(rerun))
        return await start_if_confirmed(self._runner, rerun, body.confirmed)

    async def _preview_resume(self, request: Request) -> Response:
        rerun = await self._plan_resume(request, await parse(request, messages.ResumeBody))

        async def preview() -> Response:
            return await self._preview(rerun, await preview_resume(self._layout, rerun))

        return await while_wanted(request, preview)

    async def _preview_replay(self, request: Request) -> Response:
        rerun = await self._home.plan_replay(request.path_params["run"])
        return await self._preview(rerun, _preview_replay(rerun))

    async def _preview(self, rerun: Rerun, expected: dict[str, Expected]) -> Response:
        record = await self._home.record(rerun.source_run_id)

        def respond() -> Response:
            then, dropped_policy = record.stored_plan, f"--policy {rerun.own_policy}"
            preview = {
                "digest": _digest_of(rerun, expected),
                "groups": _groups(expected, record, rerun),
                "changes": differences(Version(then), Version.of(rerun.plan)) if then else [],
                "canReuseMore": any(one.why == WITHOUT_SOURCES for one in expected.values()),
                "beganHere": self._runner.began_here(record.id),
                "options": [one for one in other_options(record) if one != dropped_policy],
                "variables": caller_variables(rerun.plan),
            }
            return json_response(preview)

        return await off_loop(respond)


def _preview_replay(rerun: Rerun) -> dict[str, Expected]:
    return {
        node.id: Expected("runs", "once for each item" if node.template else "")
        for node in rerun.plan.nodes
        if node.callable and not node.skipped
    }


def _digest_of(rerun: Rerun, expected: dict[str, Expected]) -> str:
    """It covers the plan, and which of its nodes run."""
    outcomes = " ".join(one.outcome for one in expected.values())
    return hashlib.sha256(rerun.plan.to_bytes() + outcomes.encode()).hexdigest()


async def _require_as_shown(digest: str, rerun: Rerun, expected: dict[str, Expected]) -> None:
    if await off_loop(lambda: _digest_of(rerun, expected)) != digest:
        cause = "the plan, or what it reuses, has changed since it was shown"
        raise refuse("plan-changed", f"{cause}; look at it again, then start it")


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
