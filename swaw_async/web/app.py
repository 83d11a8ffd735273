"""The page's files, and the calls behind it."""

import contextlib
import os
from collections.abc import AsyncIterator
from importlib import resources

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

import swaw_async
from swaw_async.api.browse import glimpse, list_directory
from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.api.history import event_batches
from swaw_async.home.runs.record import RunRecord
from swaw_async.planner.plan import Plan
from swaw_async.planner.views import render_plan
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, io_refusal, quoted, refuse
from swaw_async.protocol.help_text import LANGUAGES
from swaw_async.protocol.names import MODE_NAMES, Target, parse_node_id
from swaw_async.web import messages, views
from swaw_async.web.logs import read_page
from swaw_async.web.messages import answer, encoded, read, words_of
from swaw_async.web.runner import Runner

# Windows takes types from the registry, where .js is often wrong.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_EVENTS_A_LINE = 2000


class _Files:
    def __init__(self) -> None:
        found = (resources.files("swaw_async.web") / "static").iterdir()
        self._files = {file.name: file.read_bytes() for file in found if file.is_file()}

    async def get(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            return Response("Not Found", 404, media_type="text/plain")
        return Response(self._files[name], media_type=_TYPES.get(name.rpartition(".")[2]))


class _MapCalls:
    def __init__(self, home: DataHome) -> None:
        self._home = home

    async def about(self, request: Request) -> Response:
        return answer(
            {
                "project": os.path.basename(self._home.layout.project),
                "user": self._home.user,
                "version": swaw_async.__version__,
                "languages": list(LANGUAGES),
                "strokes": views.strokes(),
            }
        )

    async def directory(self, request: Request) -> Response:
        asked = await read(request, messages.DirectoryQuestion)
        names, problems = await list_directory(self._home, asked.node)
        return answer({"names": names, "problems": [one.to_json() for one in problems]})

    async def glimpses(self, request: Request) -> Response:
        asked = await read(request, messages.GlimpseQuestion)
        found = await glimpse(self._home, asked.nodes, asked.language)
        return answer([one.entry._asdict() | {"isBroken": one.is_broken} for one in found])

    async def node(self, request: Request) -> Response:
        asked = await read(request, messages.NodeQuestion)
        node = await self._home.describe(asked.node, asked.language)
        return answer(node | {"children": len(node["children"])})


class _PlanCalls:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home, self._runner = home, runner

    async def _plan(self, asked: messages.PlanQuestion) -> Plan:
        target = Target(parse_node_id(asked.node), MODE_NAMES[asked.mode])
        arguments, skip = words_of(asked.arguments, "Arguments"), words_of(asked.skip, "Skip")
        return await self._home.plan(str(target), arguments, skip=skip)

    async def show(self, request: Request) -> Response:
        plan = await self._plan(await read(request, messages.PlanQuestion))
        return await off_loop(lambda: answer(views.plan_view(plan)))

    async def picture(self, request: Request) -> Response:
        plan = await self._plan(await read(request, messages.PlanQuestion))
        headers = {"content-disposition": 'attachment; filename="plan.svg"'}
        text = await off_loop(lambda: render_plan(plan, "svg"))
        return Response(text, headers=headers, media_type=_TYPES["svg"])

    async def start(self, request: Request) -> Response:
        order = await read(request, messages.StartOrder)
        plan = await self._plan(order)
        if await off_loop(lambda: views.digest_of(plan)) != order.digest:
            step = "look at the new plan, then run it"
            raise refuse("plan-changed", f"the plan has changed since it was shown; {step}")
        run_id = await self._runner.start(plan, jobs=order.jobs, fail_fast=order.fail_fast)
        return answer({"id": run_id})


class _RunCalls:
    def __init__(self, home: DataHome, runner: Runner, caller: Caller) -> None:
        self._home, self._runner, self._caller = home, runner, caller

    async def _record(self, request: Request) -> RunRecord:
        return await self._home.record(request.path_params["run"])

    async def history(self, request: Request) -> Response:
        limit = (await read(request, messages.HistoryQuestion)).limit
        records = await self._home.records(limit + 1)
        runs = [views.run_summary(record) for record in records[:limit]]
        return answer({"runs": runs, "hasMore": len(records) > limit})

    async def show(self, request: Request) -> Response:
        record = await self._record(request)
        return await off_loop(lambda: answer(views.run_view(record, self._caller)))

    async def events(self, request: Request) -> Response:
        skip = (await read(request, messages.EventsQuestion)).skip
        lines = self._event_lines(await self._record(request), skip)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _event_lines(self, record: RunRecord, skip: int) -> AsyncIterator[bytes]:
        """The stream of `DataHome.follow`, with each batch as a JSON array on one line."""
        batches = event_batches(self._home.layout, record)
        async with contextlib.aclosing(batches):
            was_stopped = False
            async for batch in batches:
                for at in range(skip, len(batch), _EVENTS_A_LINE):
                    yield (
                        encoded([one.to_json() for one in batch[at : at + _EVENTS_A_LINE]]) + b"\n"
                    )
                skip = max(0, skip - len(batch))
                if was_stopped:  # Checked a round late, so that the last events get out.
                    return
                was_stopped = self._runner.has_stopped

    async def log(self, request: Request) -> Response:
        asked, record = await read(request, messages.LogQuestion), await self._record(request)
        path = record.log_path(parse_node_id(asked.node), asked.kind, asked.attempt)
        return answer(await off_loop(lambda: read_page(path, asked.start, asked.end)))

    async def cancel(self, request: Request) -> Response:
        order = await read(request, messages.CancelOrder)
        await self._runner.cancel(request.path_params["run"], force=order.force)
        return answer({})

    async def resume(self, request: Request) -> Response:
        order, run = await read(request, messages.ResumeOrder), request.path_params["run"]
        work = await self._home.plan_resume(run, rerun=order.rerun, reuse_all=order.reuse_all)
        return answer({"id": await self._runner.start(work)})

    async def replay(self, request: Request) -> Response:
        work = await self._home.plan_replay(request.path_params["run"])
        return answer({"id": await self._runner.start(work)})


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        error = io_refusal(error)
    if isinstance(error, Refusal):
        return answer(error.to_json(), 400)
    message = f"swaw has a bug: {quoted(repr(error))}; report it with the output of SWAW_DEBUG=1"
    return answer(refuse("internal", message).to_json(), 500)


def make_app(home: DataHome, runner: Runner, caller: Caller) -> Starlette:
    files, maps = _Files(), _MapCalls(home)
    plans, runs = _PlanCalls(home, runner), _RunCalls(home, runner, caller)
    routes = [
        Route("/", files.get),
        Route("/static/{name}", files.get),
        Route("/api/about", maps.about),
        Route("/api/directory", maps.directory),
        Route("/api/glimpses", maps.glimpses, methods=["POST"]),
        Route("/api/node", maps.node),
        Route("/api/plan", plans.show),
        Route("/api/plan.svg", plans.picture),
        Route("/api/start", plans.start, methods=["POST"]),
        Route("/api/runs", runs.history),
        Route("/api/runs/{run}", runs.show),
        Route("/api/runs/{run}/events", runs.events),
        Route("/api/runs/{run}/log", runs.log),
        Route("/api/runs/{run}/cancel", runs.cancel, methods=["POST"]),
        Route("/api/runs/{run}/resume", runs.resume, methods=["POST"]),
        Route("/api/runs/{run}/replay", runs.replay, methods=["POST"]),
    ]
    handlers = dict.fromkeys((Refusal, OSError, Exception), _refused)
    return Starlette(routes=routes, exception_handlers=handlers)
