"""The calls that plan, draw and start."""

import contextlib
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome, Plan, render_plan
from swaw_async.api.datahome import off_loop
from swaw_async.api.params import CallParams, params_of_call
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.params import text_of
from swaw_async.web import messages
from swaw_async.web.confirming import start_if_confirmed
from swaw_async.web.messages import attachment, json_response, params_of, parse, words_of
from swaw_async.web.plans import views
from swaw_async.web.plans.differences import Version, differences
from swaw_async.web.plans.planning import plan_for, target_of
from swaw_async.web.plans.shown import Shown, ShownPlans, digest_of, plan_changed
from swaw_async.web.runner import Runner

_UNKNOWN_CHANGE = {"kind": "changed", "text": "it is not the plan that was shown", "nodes": []}


class PlanRoutes:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home, self._runner = home, runner
        self._shown = ShownPlans()
        self.routes = [
            Route("/api/plan", self._plan),
            Route("/api/plan.svg", self._picture),
            Route("/api/params", self._params),
            Route("/api/start", self._start, methods=["POST"]),
        ]

    async def _plan(self, request: Request) -> Response:
        query = await parse(request, messages.ComparedPlanQuery)
        plan = await plan_for(self._home, query)
        digest = await off_loop(lambda: digest_of(plan))
        changes = [] if query.since in (None, digest) else await self._changes(query.since, plan)
        self._shown.add(digest, Shown(query, plan))
        more = {"digest": digest, "changes": changes}
        return await off_loop(lambda: json_response(views.plan_view(plan) | more))

    async def _changes(self, since: str | None, plan: Plan) -> list[dict[str, Any]]:
        """What has changed in the project since that plan, without what the form has changed."""
        earlier = self._shown.find(since or "")
        if earlier is None:
            return [_UNKNOWN_CHANGE]
        with contextlib.suppress(Refusal):
            plan = await plan_for(self._home, earlier.query)

        def compare() -> list[dict[str, Any]]:
            if digest_of(plan) == since:
                return []
            return differences(Version.of(earlier.plan), Version.of(plan)) or [_UNKNOWN_CHANGE]

        return await off_loop(compare)

    async def _picture(self, request: Request) -> Response:
        query = await parse(request, messages.PictureQuery)
        shown = self._shown.find(query.digest or "")
        plan = shown.plan if shown else await plan_for(self._home, query)

        def draw() -> str:
            if query.digest is None:
                return render_plan(plan, "svg")
            if not shown and digest_of(plan) != query.digest:
                raise plan_changed()
            return views.plan_svg(plan)

        return Response(await off_loop(draw), 200, attachment("plan.svg"), "image/svg+xml")

    async def _params(self, request: Request) -> Response:
        query = await parse(request, messages.CallQuery)
        target, names = target_of(query), words_of(query.names, "names")
        found = await off_loop(lambda: params_of_call(self._home.layout, target, names))
        given = None
        with contextlib.suppress(Refusal):  # The plan says what is wrong with the words.
            given = params_of(query.params)
        fields = [_field(name, found) for name in found.declared]
        return json_response({"fields": fields, "given": given, "hasItems": found.has_items})

    async def _start(self, request: Request) -> Response:
        body = await parse(request, messages.StartBody)
        plan = await plan_for(self._home, body)
        if await off_loop(lambda: digest_of(plan)) != body.digest:
            raise plan_changed()
        options = {"jobs": body.jobs, "fail_fast": body.fail_fast, "audit": body.audit}
        return await start_if_confirmed(self._runner, plan, body.confirmed, **options)


def _field(name: str, params: CallParams) -> dict[str, Any]:
    """A parameter in the form. Its nodes may each declare it in a way of their own."""
    ways = params.declared[name]
    is_from_items = name in params.from_items
    defaults = [f"${one.env}" for one in ways if one.env]
    defaults += [text_of(one.default) or "empty" for one in ways if one.default is not None]
    is_needed = any(one.default is None and one.env is None for one in ways)
    offered = [value for one in ways for value in one.offered]
    return {
        "name": name,
        "type": ways[0].type,
        "help": next((one.help for one in ways if one.help), None),
        "choices": list(dict.fromkeys(offered)) if all(one.offered for one in ways) else [],
        "defaults": ["each item's"] if is_from_items else list(dict.fromkeys(defaults)),
        "isRequired": is_needed and not is_from_items,
    }
