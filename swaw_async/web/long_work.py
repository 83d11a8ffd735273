"""Work for a request that the page may stop waiting for, such as a search through a huge log."""

from collections.abc import Awaitable, Callable

import anyio
from starlette.requests import Request
from starlette.responses import Response


async def while_wanted(request: Request, work: Callable[[], Awaitable[Response]]) -> Response:
    """Does long work, and gives it up if the page hangs up. The body must have been read."""
    outcome: Response | Exception = Response(status_code=204)
    async with anyio.create_task_group() as tasks:

        async def cancel_at_a_hang_up() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        tasks.start_soon(cancel_at_a_hang_up)
        try:
            outcome = await work()
        except Exception as error:
            outcome = error  # It is raised below, since the task group would wrap it.
        tasks.cancel_scope.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
