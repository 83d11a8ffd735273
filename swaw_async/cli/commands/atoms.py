"""`swaw atoms`: check, compile, load and draw a corpus of knowledge atoms."""

import argparse
from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

from swaw_async.atoms import drawing
from swaw_async.atoms.checking import Report, check_corpus, open_corpus
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.loader import load
from swaw_async.cli.findings import show_finding_lines, show_findings
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.graph.drawing.render import RENDERERS
from swaw_async.protocol.wording import counted

_Result = TypeVar("_Result")
SUMMARY = "Check, compile, load and draw .prime atom corpora"
_SUMMARIES = {
    "check": "Report every problem in .prime sources or a compiled corpus",
    "compile": "Check the sources, then write a directory for each atom",
    "load": "List atoms with all that they bring along, prerequisites first",
    "graph": "Draw the atoms and their edges",
}


async def main(call: Invocation) -> int:
    name, parser, words = call.subcommand("atoms", _SUMMARIES)
    shown = "SRC" if name == "compile" else "DIR"
    parser.add_argument("corpus", metavar=shown, help="A directory of atoms, or one .prime file")
    parser.flag("--json", "Print one JSON document")
    command = {"check": _check, "compile": _compile, "load": _load, "graph": _graph}[name]
    return await command(call, parser, words)


async def _read(work: Callable[[], _Result]) -> _Result:
    """Reading changes nothing, so an interrupt need not wait for it."""
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)


async def _open(call: Invocation, options: argparse.Namespace) -> Corpus:
    return await _read(lambda: open_corpus(call.caller.absolute(options.corpus)))


def _add_kinds(parser: Parser) -> None:
    meaning = "How to count an edge between the wrong kinds (default: error)"
    parser.add_argument("--kinds", choices=("error", "warn"), default="error", help=meaning)


async def _report(corpus: Corpus, options: argparse.Namespace) -> Report:
    is_lenient = options.kinds == "warn"
    return await _read(lambda: check_corpus(corpus, "warning" if is_lenient else "error"))


def _show(call: Invocation, report: Report, *, as_json: bool) -> int:
    atoms, edges, findings = report
    return show_findings(call.console, len(atoms), len(edges), findings, as_json=as_json)


async def _check(call: Invocation, parser: Parser, words: list[str]) -> int:
    _add_kinds(parser)
    options = parser.read(words)
    return _show(call, await _report(await _open(call, options), options), as_json=options.json)


async def _compile(call: Invocation, parser: Parser, words: list[str]) -> int:
    from swaw_async.atoms.compiler import compile_atoms

    parser.add_argument("-o", "--out", required=True, help="The directory to write to")
    _add_kinds(parser)
    options = parser.read(words)
    if not options.out:
        parser.error("-o needs a directory")
    corpus = await _open(call, options)
    report = await _report(corpus, options)
    if report.has_errors:
        return _show(call, report, as_json=options.json)
    out = call.caller.absolute(options.out)
    result = await anyio.to_thread.run_sync(compile_atoms, corpus, report.atoms, out)
    if options.json:
        findings = [finding.to_json() for finding in report.findings]
        totals = {"nodes": len(report.atoms), "edges": len(report.edges), "findings": findings}
        call.console.json(totals | result._asdict())
    else:
        show_finding_lines(call.console, report.findings)
        for atom_id in result.removed:
            call.console.out(f"Removed {atom_id}, which is not in the sources")
        changes = ", ".join(f"{len(ids)} {name}" for name, ids in result._asdict().items())
        call.console.out(f"{counted(len(report.atoms), 'atom')} in {out}: {changes}")
    return 0


async def _load(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.add_argument("ids", metavar="ID", nargs="+", help="An id, or a slug that fits one atom")
    parser.flag("--enhance", "Add one hop of `enhances`, where that conflicts with nothing")
    parser.flag("--content", "Print each atom's body as well")
    options = parser.read(words)
    corpus = await _open(call, options)
    atoms, skipped = await _read(lambda: load(corpus, options.ids, enhance=options.enhance))
    wanted = atoms if options.content else []
    bodies = await _read(lambda: {atom.id: corpus.content(atom) for atom in wanted})
    if options.json:
        document: dict[str, object] = {"order": [atom.id for atom in atoms]}
        if skipped:
            document["skipped"] = [problem.to_json() for problem in skipped]
        call.console.json(document | ({"content": bodies} if options.content else {}))
        return 0
    show_finding_lines(call.console, skipped)
    for atom in atoms:
        body = bodies.get(atom.id, "").replace("\r\n", "\n").rstrip()
        call.console.out(f"<!-- {atom.id} -->\n{body}\n" if options.content else atom.id)
    return 0


async def _graph(call: Invocation, parser: Parser, words: list[str]) -> int:
    renderers = {"text": drawing.to_text, **RENDERERS}
    formats = [*renderers, "json"]
    parser.add_argument("--format", choices=formats, default="text", help="Default: text")
    options = parser.read(words)
    corpus = await _open(call, options)
    picture = await _read(lambda: drawing.draw(corpus))
    if options.json or options.format == "json":
        call.console.json(drawing.to_json(picture))
    else:
        call.console.out((await _read(lambda: renderers[options.format](picture))).rstrip("\n"))
    return 0
