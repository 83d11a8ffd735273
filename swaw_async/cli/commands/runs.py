"""`swaw runs`."""

import time

from swaw_async import RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import list_runs
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options, given_options
from swaw_async.cli.run.execute import run_plan
from swaw_async.cli.run.logs import show_logs
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import refuse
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


async def run_list(call: Invocation, options: Options) -> int:
    limit = None if options.all else options.limit
    shown, has_more, damaged = await off_loop(lambda: list_runs(call.open_home().layout, limit))
    if options.json:
        rows = [record.summary() for record in shown]
        call.console.json({"runs": rows, "more": has_more}, indent=None)
    elif shown:
        call.console.out("\n".join(map(_row, shown)))
    if not options.json and (has_more or not shown):
        call.console.err("There are older Runs; --all lists them." if has_more else "No Runs yet.")
    for refusal in damaged:
        call.console.err(f"[WARNING] {refusal}")
    return 0


async def run_show(call: Invocation, options: Options) -> int:
    record = await call.open_home().record(options.run)
    report = REPORTS["json" if options.json else options.format]
    call.console.write(STDOUT, (await off_loop(lambda: report(record))).encode())
    return 0


async def run_cancel(call: Invocation, options: Options) -> int:
    record = await call.open_home().cancel(options.run, force=options.force)
    if options.json:
        call.console.json(record.to_json())
    else:
        call.console.out(f"The Run {record.id} has ended: {counts_line(record)}")
    return 0


async def run_logs(call: Invocation, options: Options) -> int:
    return await show_logs(call, options)


async def run_resume(call: Invocation, options: Options) -> int:
    home = call.open_home()
    work = await home.plan_resume(options.run, rerun=options.rerun, reuse_all=options.reuse_all)
    return await run_plan(call, home, work, options)


async def run_replay(call: Invocation, options: Options) -> int:
    home = call.open_home()
    return await run_plan(call, home, await home.plan_replay(options.run), options)


async def run_prune(call: Invocation, options: Options) -> int:
    limits = given_options(options, "keep", "older_than", "cache_size")
    if not limits:
        raise refuse("usage", "say what to remove, with --keep N or --older-than D")
    pruned = await call.open_home().prune(**limits)
    if options.json:
        call.console.json({"removed": pruned.runs, "cacheEntries": pruned.cache_entries})
    else:
        cache = f", and {pruned.cache_entries} from the cache" if pruned.cache_entries else ""
        call.console.out(f"Removed {counted(len(pruned.runs), 'Run')}{cache}")
    return 0
