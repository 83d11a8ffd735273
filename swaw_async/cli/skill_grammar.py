"""The subcommands of `swaw skill` and `swaw module`."""

from swaw_async.cli.shared_options import JSON, LANGUAGE
from swaw_async.cli.syntax import Argument, command, flag, repeatable

_NODE_ID = Argument("id", "a node id, such as core/ci/test", "ID", "node")
_WORKS_IN = "run PROGRAM in DIR, relative to the project"
_TEMPLATE = "the subtree to copy, such as core/templates/count"
_ENTRY = Argument("--entry", "the file to run, if the script is a directory", "FILE", "file")
_WITH = Argument(
    "--with",
    "install this package in the script's own environment; repeatable",
    "PACKAGE",
    dest="packages",
    action="append",
    default=[],
)
_FORCE = flag("--force", "drop edits that were made to the copy")
SKILL_COMMANDS = {
    "add": command(
        "Make a command (after --), a script or a published module a skill",
        _NODE_ID,
        JSON,
        Argument("-C", _WORKS_IN, "DIR", "file", dest="directory"),
        Argument("--module", "name a published module, or the module for --script", "P/G/M"),
        Argument("--version", "such as 1.2.* (default: the highest major version)", "SELECTOR"),
        Argument(
            "--script", "copy a script or a directory to author/ and publish it", "PATH", "file"
        ),
        _ENTRY,
        _WITH,
        repeatable("--requires", "repeatable", "NODE"),
        Argument("--summary", "one line for /.help", "TEXT"),
        usage="swaw skill add ID [OPTIONS] [-- PROGRAM ARG...]",
        epilog="With --module or --script, the words after -- are its fixed arguments.",
        passes_words=True,
    ),
    "show": command("Show a node's help, release, arguments and edges", _NODE_ID, JSON, LANGUAGE),
    "update": command(
        "Publish a skill's script again, from its original if that has changed",
        _NODE_ID,
        Argument("--script", "take this as its original from now on", "PATH", "file"),
        _ENTRY,
        _WITH,
        _FORCE,
        JSON,
    ),
    "remove": command(
        "Remove a node that nothing refers to",
        _NODE_ID,
        flag("-r --recursive", "also remove the nodes beneath it"),
        JSON,
    ),
    "import": command(
        "Make skills of an Agent Skills folder, or of a tree of them",
        Argument("directory", "a folder with a SKILL.md, or one above several", "DIR", "file"),
        Argument("--at", "the node that DIR becomes", "NODE", "node", required=True),
        _WITH,
        _FORCE,
        JSON,
        epilog="It runs nothing. Repeat it to bring the skills up to date.",
    ),
    "expand": command(
        "Copy a template once for each file that a pattern matches in a space",
        Argument("template", _TEMPLATE, "TEMPLATE", "node"),
        Argument("--over", "such as 'samples:**/*.csv'", "SPACE:GLOB", required=True),
        Argument("--at", "the node beneath which the copies lie", "NODE", "node", required=True),
        flag("--force", "also replace or remove copies that were edited"),
        JSON,
        epilog="Each callable of a copy finds its file in SWAW_INPUT_ITEM.",
    ),
}

MODULE_COMMANDS = {
    "publish": command(
        "Publish a binary, a script or a directory as a release",
        JSON,
        Argument("path", "a binary, a script or a directory", "PATH", "file"),
        Argument("--id", "publisher/group/module", "P/G/M", required=True),
        Argument("--version", metavar="X.Y.Z", required=True),
        Argument("--name", "the executable's name (default: PATH's)", "EXE"),
        _ENTRY,
        _WITH,
    ),
    "sync": command("Publish each changed source in author/ as the next patch version", JSON),
    "list": command("List the releases", JSON),
    "verify": command("Verify every release against its manifest", JSON),
}
