"""`swaw module`."""

import os

from swaw_async.api.datahome import off_loop
from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.home.layout import Layout
from swaw_async.home.modules.authoring import Publication, sync_all
from swaw_async.home.modules.publishing import open_source, publish
from swaw_async.home.modules.releases import Release, every_release, verify_release
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.wording import counted

SUMMARY = "Publish, sync, list and verify Module Releases"
_COMMANDS = {
    "publish": "Publish a binary, a script or a Python package as a release",
    "sync": "Publish each changed source in author/ as the next patch version",
    "list": "List the releases",
    "verify": "Verify every release against its manifest",
}


async def main(call: Invocation) -> int:
    name, parser, words = call.subcommand("module", _COMMANDS)
    parser.flag("--json", "print the result as JSON")
    if name == "publish":
        return await _publish(call, parser, words)
    as_json, layout = parser.read(words).json, call.open_home().layout
    problems: list[Problem] = []
    if name == "sync":
        synced, problems = await off_loop(lambda: sync_all(layout))
        rows = [{**one.release.to_json(), "published": one.is_new} for one in synced]
        lines = [_outcome(one) for one in synced] or [f"No sources in {layout.path('author')}"]
    else:
        releases = await off_loop(lambda: _verify_all(layout, problems))
        rows = [release.to_json() for release in releases]
        lines = [f"{one}  {one.platform}  {one.executable}" for one in releases]
        if name == "verify":
            lines = [
                f"{counted(len(releases), 'release')} verified, {counted(len(problems), 'problem')}"
            ]
    if as_json:
        call.console.json({"releases": rows, "findings": [one.to_json() for one in problems]})
    else:
        show_finding_lines(call.console, problems)
        for line in lines:
            call.console.out(line)
    return 1 if problems else 0


def _outcome(synced: Publication) -> str:
    return f"{'Published' if synced.is_new else 'Unchanged'} {synced.release}"


def _verify_all(layout: Layout, problems: list[Problem]) -> list[Release]:
    sound = []
    for module, platform, version in every_release(layout, problems):
        try:
            sound.append(verify_release(layout, module, version, platform))
        except Refusal as refusal:
            problems += refusal.problems
    return sound


async def _publish(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.add_argument("path", metavar="PATH", help="a binary, a script or a package directory")
    parser.add_argument("--id", required=True, metavar="P/G/M", help="publisher/group/module")
    parser.add_argument("--version", required=True, metavar="X.Y.Z")
    parser.add_argument("--name", metavar="EXE", help="the executable's name (default: PATH's)")
    options, layout = parser.read(words), call.open_home().layout
    path = call.caller.absolute(options.path)
    name = options.name or os.path.basename(os.path.normpath(path))

    def work() -> Publication:
        with open_source(path) as content:
            return Publication(*publish(layout, content, options.id, options.version, name))

    synced = await off_loop(work)
    if options.json:
        call.console.json({**synced.release.to_json(), "published": synced.is_new})
    else:
        call.console.out(f"{_outcome(synced)}, executable {name}")
    return 0
