"""`swaw module`."""

import os
from typing import Any

from swaw_async.api.modules import publish_module, sync_modules, verify_modules
from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import counted


async def run_publish(call: Invocation, options: Options) -> int:
    path = call.caller.absolute(options.path)
    name = options.name or os.path.basename(os.path.normpath(path))
    release, is_new = await publish_module(
        call.open_home(), path, options.id, options.version, name
    )
    if options.json:
        call.console.json({**release.to_json(), "published": is_new})
    else:
        call.console.out(f"{_outcome(is_new)} {release}, executable {name}")
    return 0


async def run_sync(call: Invocation, options: Options) -> int:
    home = call.open_home()
    synced, problems = await sync_modules(home)
    rows = [{**release.to_json(), "published": is_new} for release, is_new in synced]
    lines = [f"{_outcome(is_new)} {release}" for release, is_new in synced]
    lines = lines or [f"No sources in {home.layout.path('author')}"]
    return _report(call, options, rows, lines, problems)


async def run_list(call: Invocation, options: Options) -> int:
    releases, problems = await verify_modules(call.open_home())
    lines = [f"{one}  {one.platform}  {one.executable}" for one in releases]
    return _report(call, options, [one.to_json() for one in releases], lines, problems)


async def run_verify(call: Invocation, options: Options) -> int:
    releases, problems = await verify_modules(call.open_home())
    line = f"{counted(len(releases), 'release')} verified, {counted(len(problems), 'problem')}"
    return _report(call, options, [one.to_json() for one in releases], [line], problems)


def _outcome(is_new: bool) -> str:
    return "Published" if is_new else "Unchanged"


def _report(
    call: Invocation, options: Options, rows: list[Any], lines: list[str], problems: list[Problem]
) -> int:
    if options.json:
        call.console.json({"releases": rows, "findings": [one.to_json() for one in problems]})
    else:
        show_finding_lines(call.console, problems)
        for line in lines:
            call.console.out(line)
    return 1 if problems else 0
