"""Answers a request to start a Run, which may first need a yes."""

from collections.abc import Collection
from typing import Any

from starlette.responses import Response

from swaw_async import Plan, Rerun
from swaw_async.protocol.errors import Refusal
from swaw_async.web.messages import json_response
from swaw_async.web.runner import Runner


async def start_if_confirmed(
    runner: Runner, work: Plan | Rerun, confirmed: Collection[str], **options: Any
) -> Response:
    """A yes counts only for the questions that were shown. The refusal has those to show."""
    questions = (work.plan if isinstance(work, Rerun) else work).questions
    try:
        run_id = await runner.start(work, confirmed=set(questions) <= set(confirmed), **options)
    except Refusal as refusal:
        if refusal.code != "unconfirmed":
            raise
        return json_response({**refusal.to_json(), "questions": questions}, 400)
    return json_response({"id": run_id})
