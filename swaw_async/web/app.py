"""The page's files, and the calls behind it."""

import contextlib
import os
from collections.abc import AsyncIterator
from importlib import resources
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from swaw_async import DataHome, Plan, Rerun, RunRecord, __version__, render_plan
from swaw_async.api.browse import list_directory, summarize
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import event_batches
from swaw_async.api.pictures import strokes
from swaw_async.api.tasks import params_of_task
from swaw_async.protocol.errors import Refusal, io_refusal, quoted, refuse
from swaw_async.protocol.names import (
    LANGUAGES,
    MODE_NAMES,
    Target,
    parse_id_in_a_run,
    parse_node_id,
)
from swaw_async.web import messages, views
from swaw_async.web.logs import read_page
from swaw_async.web.messages import encode, json_response, params_of, parse, words_of
from swaw_async.web.runner import Runner

# Windows takes media types from the registry, where .js is often wrong.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_EVENTS_PER_LINE = 2000


class _Handlers:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home = home
        self._runner = runner
        found = (resources.files("swaw_async.web") / "static").iterdir()
        self._files = {file.name: file.read_bytes() for file in found if file.is_file()}

    async def file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            return Response("Not Found", 404, media_type="text/plain")
        return Response(self._files[name], media_type=_TYPES.get(name.rpartition(".")[2]))

    async def about(self, request: Request) -> Response:
        about = {
            "project": os.path.basename(self._home.layout.project),
            "user": self._home.user,
            "version": __version__,
            "languages": list(LANGUAGES),
            "strokes": strokes(),
        }
        return json_response(about)

    async def directory(self, request: Request) -> Response:
        query = await parse(request, messages.DirectoryQuery)
        names, problems = await off_loop(lambda: list_directory(self._home.layout, query.node))
        return json_response({"names": names, "problems": [one.to_json() for one in problems]})

    async def summaries(self, request: Request) -> Response:
        body = await parse(request, messages.SummariesBody)
        ids = [parse_node_id(node, allow_map=True) for node in body.nodes]
        entries, broken = await off_loop(lambda: summarize(self._home.layout, ids, body.language))
        return json_response([one._asdict() | {"isBroken": one.id in broken} for one in entries])

    async def node(self, request: Request) -> Response:
        query = await parse(request, messages.NodeQuery)
        node = await self._home.describe(query.node, query.language)
        of_task = await off_loop(lambda: params_of_task(self._home.layout, node["id"]))
        params = of_task or node["settings"].get("params", {})
        more = {"children": len(node["children"]), "isTask": of_task is not None, "params": params}
        return json_response(node | more)

    async def _plan(self, query: messages.PlanQuery) -> Plan:
        target = Target(parse_id_in_a_run(query.node), MODE_NAMES[query.mode])
        return await self._home.plan(
            words_of(query.names, "names") or str(target),
            words_of(query.arguments, "Arguments"),
            params=params_of(query.params),
            skip=words_of(query.skip, "Skip"),
        )

    async def plan(self, request: Request) -> Response:
        plan = await self._plan(await parse(request, messages.PlanQuery))
        return await off_loop(lambda: json_response(views.plan_view(plan)))

    async def picture(self, request: Request) -> Response:
        plan = await self._plan(await parse(request, messages.PlanQuery))
        headers = {"content-disposition": 'attachment; filename="plan.svg"'}
        text = await off_loop(lambda: render_plan(plan, "svg"))
        return Response(text, headers=headers, media_type=_TYPES["svg"])

    async def start(self, request: Request) -> Response:
        body = await parse(request, messages.StartBody)
        plan = await self._plan(body)
        if await off_loop(lambda: views.digest_of(plan)) != body.digest:
            step = "look at the new plan, then run it"
            raise refuse("plan-changed", f"the plan has changed since it was shown; {step}")
        return await self._start(plan, body, jobs=body.jobs, fail_fast=body.fail_fast)

    async def _start(self, work: Plan | Rerun, answer: messages.Answer, **options: Any) -> Response:
        """A yes counts only for the questions that were shown. The refusal has those to show."""
        questions = (work.plan if isinstance(work, Rerun) else work).questions
        is_confirmed = set(questions) <= set(answer.confirmed)
        try:
            run_id = await self._runner.start(work, confirmed=is_confirmed, **options)
        except Refusal as refusal:
            if refusal.code != "unconfirmed":
                raise
            return json_response({**refusal.to_json(), "questions": questions}, 400)
        return json_response({"id": run_id})

    async def _record(self, request: Request) -> RunRecord:
        return await self._home.record(request.path_params["run"])

    async def history(self, request: Request) -> Response:
        limit = (await parse(request, messages.HistoryQuery)).limit
        records = await self._home.records(limit + 1)
        runs = [views.run_summary(record) for record in records[:limit]]
        return json_response({"runs": runs, "hasMore": len(records) > limit})

    async def run(self, request: Request) -> Response:
        record = await self._record(request)
        return await off_loop(lambda: json_response(views.run_view(record)))

    async def events(self, request: Request) -> Response:
        skip = (await parse(request, messages.EventsQuery)).skip
        lines = self._event_lines(await self._record(request), skip)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _event_lines(self, record: RunRecord, skip: int) -> AsyncIterator[bytes]:
        """The stream of `DataHome.follow`, with each batch as a JSON array on one line."""
        batches = event_batches(self._home.layout, record)
        async with contextlib.aclosing(batches):
            was_stopped = False
            async for batch in batches:
                for at in range(skip, len(batch), _EVENTS_PER_LINE):
                    events = batch[at : at + _EVENTS_PER_LINE]
                    yield encode([event.to_json() for event in events]) + b"\n"
                skip = max(0, skip - len(batch))
                if was_stopped:  # This is a round late, so that the last events get out.
                    return
                was_stopped = self._runner.has_stopped

    async def log(self, request: Request) -> Response:
        query = await parse(request, messages.LogQuery)
        record = await self._record(request)
        path = record.log_path(parse_id_in_a_run(query.node), query.kind, query.attempt)
        return json_response(await off_loop(lambda: read_page(path, query.start, query.end)))

    async def cancel(self, request: Request) -> Response:
        body = await parse(request, messages.CancelBody)
        await self._runner.cancel(request.path_params["run"], force=body.force)
        return json_response({})

    async def resume(self, request: Request) -> Response:
        body = await parse(request, messages.ResumeBody)
        run = request.path_params["run"]
        work = await self._home.plan_resume(run, rerun=body.rerun, reuse_all=body.reuse_all)
        return await self._start(work, body)

    async def replay(self, request: Request) -> Response:
        body = await parse(request, messages.Answer)
        work = await self._home.plan_replay(request.path_params["run"])
        return await self._start(work, body)


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        error = io_refusal(error)
    if isinstance(error, Refusal):
        return json_response(error.to_json(), 400)
    message = f"swaw has a bug: {quoted(repr(error))}; report it with the output of SWAW_DEBUG=1"
    return json_response(refuse("internal", message).to_json(), 500)


def make_app(home: DataHome, runner: Runner) -> Starlette:
    handlers = _Handlers(home, runner)
    routes = [
        Route("/", handlers.file),
        Route("/static/{name}", handlers.file),
        Route("/api/about", handlers.about),
        Route("/api/directory", handlers.directory),
        Route("/api/glimpses", handlers.summaries, methods=["POST"]),
        Route("/api/node", handlers.node),
        Route("/api/plan", handlers.plan),
        Route("/api/plan.svg", handlers.picture),
        Route("/api/start", handlers.start, methods=["POST"]),
        Route("/api/runs", handlers.history),
        Route("/api/runs/{run}", handlers.run),
        Route("/api/runs/{run}/events", handlers.events),
        Route("/api/runs/{run}/log", handlers.log),
        Route("/api/runs/{run}/cancel", handlers.cancel, methods=["POST"]),
        Route("/api/runs/{run}/resume", handlers.resume, methods=["POST"]),
        Route("/api/runs/{run}/replay", handlers.replay, methods=["POST"]),
    ]
    on_errors = dict.fromkeys((Refusal, OSError, Exception), _error_response)
    return Starlette(routes=routes, exception_handlers=on_errors)
