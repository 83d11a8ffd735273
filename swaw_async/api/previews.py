"""What a resume would reuse, told before it starts."""

from swaw_async.home.layout import Layout
from swaw_async.supervisor.calls import Rerun
from swaw_async.supervisor.data.cache.options import cache_options
from swaw_async.supervisor.data.resume_preview import Expected as Expected
from swaw_async.supervisor.data.resume_preview import ResumePreview
from swaw_async.supervisor.data.reuse import WITHOUT_SOURCES as WITHOUT_SOURCES
from swaw_async.supervisor.data.reuse import EarlierResults, Supplied
from swaw_async.supervisor.data.run_state import RunState


async def preview_resume(layout: Layout, rerun: Rerun) -> dict[str, Expected]:
    """For each callable that is not skipped: whether its result would be reused, or why not."""
    plan, directory = rerun.plan, layout.path("runs", rerun.source_run_id)
    found = rerun.reusable, rerun.declined, rerun.reuse_all, rerun.forced
    earlier = EarlierResults(*found, for_instances=rerun.for_instances)
    caching = cache_options(layout, plan.request.caller, rerun.options)
    return await ResumePreview(
        RunState(layout, plan, directory, caching, earlier, Supplied())
    ).make()
