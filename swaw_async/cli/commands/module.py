"""`swaw module`."""

import os
from typing import Any

from swaw_async.api.modules import Program, publish_module, sync_modules, verify_modules
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import counted


async def run_publish(call: Invocation) -> int:
    path = call.caller.absolute(call.options.path)
    name = call.options.name or os.path.basename(os.path.normpath(path))
    home = call.open_home()
    options = call.options
    program = Program.as_given(path, options.entry, options.packages, call.caller.directory)
    release, is_new = await publish_module(home, program, options.id, options.version, name)
    text = f"{_outcome(is_new)} {release}, executable {name}"
    return call.answer({**release.to_json(), "published": is_new}, text)


async def run_sync(call: Invocation) -> int:
    home = call.open_home()
    synced, problems = await sync_modules(home)
    rows = [{**release.to_json(), "published": is_new} for release, is_new in synced]
    lines = [f"{_outcome(is_new)} {release}" for release, is_new in synced]
    lines = lines or [f"No sources in {home.layout.path('author')}"]
    return _report(call, rows, lines, problems)


async def run_list(call: Invocation) -> int:
    releases, problems = await verify_modules(call.open_home())
    lines = [f"{one}  {one.platform}  {one.executable}" for one in releases]
    return _report(call, [one.to_json() for one in releases], lines, problems)


async def run_verify(call: Invocation) -> int:
    releases, problems = await verify_modules(call.open_home())
    line = f"{counted(len(releases), 'release')} verified, {counted(len(problems), 'problem')}"
    return _report(call, [one.to_json() for one in releases], [line], problems)


def _outcome(is_new: bool) -> str:
    return "Published" if is_new else "Unchanged"


def _report(call: Invocation, rows: list[Any], lines: list[str], problems: list[Problem]) -> int:
    if not call.options.json:
        call.warn(problems)
    call.answer({"releases": rows, "findings": [one.to_json() for one in problems]}, *lines)
    return 1 if problems else 0
