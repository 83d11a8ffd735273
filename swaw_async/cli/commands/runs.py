"""`swaw runs`."""

import itertools
import time

from swaw_async import RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import cache_bound, newest_runs
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import run_plan
from swaw_async.cli.run.logs import show_logs
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.records import STDOUT
from swaw_async.protocol.wording import counted
from swaw_async.reports.formats import REPORTS
from swaw_async.reports.text import counts_line


def _row(record: RunRecord) -> str:
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.started_at_ms / 1000))
    ended = record.completed_at_ms
    took = "" if ended is None else format_duration(max(0, ended - record.started_at_ms) / 1000)
    status = (record.error or record.state).partition(":")[0]
    if record.exit_code is not None:
        status = "ok" if record.ok else f"exit {record.exit_code}"
    elif status not in ("running", "interrupted"):
        status = "failed"
    return f"{record.id}  {started}  {took:>6}  {status:<11}  {record.target}"


async def run_list(call: Invocation) -> int:
    limit = None if call.options.all else call.options.limit
    damaged: list[Refusal] = []
    records = newest_runs(call.open_home().layout, damaged)
    found = await off_loop(lambda: list(itertools.islice(records, limit + 1 if limit else None)))
    shown = found[:limit]
    has_more = len(found) > len(shown)
    if call.options.json:
        rows = [record.summary() for record in shown]
        call.console.json({"runs": rows, "more": has_more}, indent=None)
    elif shown:
        call.console.out("\n".join(map(_row, shown)))
    if not call.options.json and (has_more or not shown):
        call.console.err("There are older Runs; --all lists them." if has_more else "No Runs yet.")
    for refusal in damaged:
        call.console.err(f"[WARNING] {refusal}")
    return 0


async def run_show(call: Invocation) -> int:
    record = await call.open_home().record(call.options.run)
    report = REPORTS["json" if call.options.json else call.options.format]
    call.console.write(STDOUT, (await off_loop(lambda: report(record))).encode())
    return 0


async def run_cancel(call: Invocation) -> int:
    record = await call.open_home().cancel(call.options.run, force=call.options.force)
    return call.answer(record.to_json(), f"The Run {record.id} has ended: {counts_line(record)}")


async def run_logs(call: Invocation) -> int:
    return await show_logs(call)


async def run_resume(call: Invocation) -> int:
    home = call.open_home()
    work = await home.plan_resume(call.options.run, **call.given("rerun", "reuse_all"))
    if not call.options.audit and (await home.record(work.source_run_id)).findings is not None:
        call.console.err("[NOTE] this resume is not audited; with --audit, every node runs again")
    return await run_plan(call, home, work)


async def run_replay(call: Invocation) -> int:
    home = call.open_home()
    return await run_plan(call, home, await home.plan_replay(call.options.run))


async def run_prune(call: Invocation) -> int:
    limits = call.given("keep", "older_than", "cache_size")
    if not limits:
        raise refuse(
            "usage", "say what to remove, with --keep N, --older-than D or --cache-size SIZE"
        )
    if "cache_size" not in limits:
        limits["cache_size"] = cache_bound(call.caller)
    pruned = await call.open_home().prune(**limits)
    cache = f", and {pruned.cache_entries} from the cache" if pruned.cache_entries else ""
    text = f"Removed {counted(len(pruned.runs), 'Run')}{cache}"
    return call.answer({"removed": pruned.runs, "cacheEntries": pruned.cache_entries}, text)
