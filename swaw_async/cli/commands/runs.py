"""`swaw runs`."""

import argparse
import itertools
import re
import time

from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation, Parser, duration, whole_number
from swaw_async.cli.run.execute import run_plan
from swaw_async.cli.run.logs import show_logs
from swaw_async.cli.run.options import add_run_options
from swaw_async.home.cache.store import DEFAULT_SIZE
from swaw_async.home.runs.record import RunRecord
from swaw_async.home.runs.store import RunStore
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.records import STDOUT
from swaw_async.protocol.wording import counted
from swaw_async.reports.formats import REPORTS
from swaw_async.reports.text import counts_line

SUMMARY = "List, show, follow, cancel, resume, replay and prune Runs"
_COMMANDS = {
    "list": "List Runs, newest first",
    "show": "Show a Run and its nodes, or export it as JUnit XML or a trace",
    "logs": "Print or follow what modules wrote",
    "cancel": "Cancel a Run and wait for it to end",
    "resume": "Make the same call again, reusing what succeeded",
    "replay": "Run everything again with the recorded versions",
    "prune": "Remove old Runs, and the cache entries that only they used",
}


async def main(call: Invocation) -> int:
    name, parser, words = call.subcommand("runs", _COMMANDS)
    if name not in ("list", "prune"):
        parser.add_argument("run", metavar="RUN", help="an id, a unique prefix or suffix, or last")
    if name in ("resume", "replay"):
        return await _again(call, parser, words, is_resume=name == "resume")
    parser.flag("--json", "print the result as JSON")
    commands = {"list": _list, "show": _show, "logs": show_logs, "cancel": _cancel, "prune": _prune}
    return await commands[name](call, parser, words)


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


async def _list(call: Invocation, parser: Parser, words: list[str]) -> int:
    limit = "how many to show (default: 20)"
    parser.add_argument("-n", "--limit", type=whole_number(1), default=20, metavar="N", help=limit)
    parser.flag("--all", "show every Run")
    options, store = parser.read(words), RunStore(call.open_home().layout)
    damaged: list[Refusal] = []
    most = None if options.all else options.limit
    found = itertools.islice(store.records(damaged), most and most + 1)
    records = await off_loop(lambda: list(found))
    shown = records[:most]
    if options.json:
        rows = [record.summary() for record in shown]
        call.console.json({"runs": rows, "more": len(records) > len(shown)}, indent=None)
    elif shown:
        call.console.out("\n".join(map(_row, shown)))
    if not options.json and (len(records) > len(shown) or not records):
        call.console.err("There are older Runs; --all lists them." if records else "No Runs yet.")
    for refusal in damaged:
        call.console.err(f"[WARNING] {refusal}")
    return 0


async def _show(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.add_argument("--format", choices=REPORTS, default="text", help="default: text")
    options = parser.read(words)
    record = await call.open_home().record(options.run)
    report = REPORTS["json" if options.json else options.format]
    call.console.write(STDOUT, (await off_loop(lambda: report(record))).encode())
    return 0


async def _cancel(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.flag("--force", "kill at once, and run no clean-up")
    options = parser.read(words)
    record = await call.open_home().cancel(options.run, force=options.force)
    if options.json:
        call.console.json(record.to_json())
    else:
        call.console.out(f"The Run {record.id} has ended: {counts_line(record)}")
    return 0


async def _again(call: Invocation, parser: Parser, words: list[str], *, is_resume: bool) -> int:
    parser.epilog = "Options that are not given are those of the recorded call."
    if is_resume:
        rerun = "run this node, or this category, again even if it succeeded; repeatable"
        parser.add_argument("--rerun", action="append", default=[], metavar="ID", help=rerun)
        parser.flag("--reuse-all", "also reuse exec -C nodes that declare no sources")
    add_run_options(parser)
    options, home = parser.read(words), call.open_home()
    if is_resume:
        work = await home.plan_resume(options.run, rerun=options.rerun, reuse_all=options.reuse_all)
    else:
        work = await home.plan_replay(options.run)
    return await run_plan(call, home, work, options)


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no size such as 500M or 10G")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


async def _prune(call: Invocation, parser: Parser, words: list[str]) -> int:
    add = parser.add_argument
    add("--keep", type=whole_number(0), metavar="N", help="keep the newest N Runs")
    add("--older-than", type=duration, metavar="D", help="remove only Runs older than, say, 7d")
    add("--cache-size", type=_size, metavar="SIZE", help="bound the cache (default: 10G)")
    options = parser.read(words)
    if (options.keep, options.older_than, options.cache_size) == (None, None, None):
        raise refuse("usage", "say what to remove, with --keep N or --older-than D")
    pruned = await call.open_home().prune(
        keep=options.keep,
        older_than=options.older_than,
        cache_size=DEFAULT_SIZE if options.cache_size is None else options.cache_size,
    )
    if options.json:
        call.console.json({"removed": pruned.runs, "cacheEntries": pruned.cache_entries})
    else:
        cache = f", and {pruned.cache_entries} from the cache" if pruned.cache_entries else ""
        call.console.out(f"Removed {counted(len(pruned.runs), 'Run')}{cache}")
    return 0
