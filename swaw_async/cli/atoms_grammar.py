"""The subcommands of `swaw atoms`, as `grammar` lists them."""

from swaw_async.cli.shared_options import JSON, KINDS
from swaw_async.cli.syntax import Argument, choice, command, flag

_CORPUS_HELP = "a directory of atoms, or one .prime file"
_CORPUS = Argument("corpus", _CORPUS_HELP, "DIR", "file")
_FORMAT = choice("--format", ("text", "dot", "mermaid", "svg", "json"))
_MISSING = choice(
    "--missing", ("error", "warn"), "how to report a reference that fits no atom, or several"
)
ATOM_COMMANDS = {
    "check": command(
        "Report every problem in .prime sources or a compiled corpus",
        _CORPUS,
        JSON,
        KINDS,
        _MISSING,
    ),
    "compile": command(
        "Check the sources, then write a directory for each atom",
        Argument("corpus", _CORPUS_HELP, "SRC", "file"),
        JSON,
        Argument("-o --out", "the directory to write to", "OUT", "file", required=True),
        KINDS,
        _MISSING,
    ),
    "load": command(
        "List atoms with all that they bring along, prerequisites first",
        _CORPUS,
        JSON,
        Argument("ids", "an id, or a slug that fits one atom", "ID", nargs="+"),
        flag("--enhance", "add one hop of `enhances`, where that conflicts with nothing"),
        flag("--content", "print each atom's body as well"),
        _MISSING,
    ),
    "graph": command("Draw the atoms and their edges", _CORPUS, JSON, _FORMAT),
}
