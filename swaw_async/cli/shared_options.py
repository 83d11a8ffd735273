"""The options that `grammar` and `atoms_grammar` both declare."""

from swaw_async.cli.syntax import choice, flag

JSON = flag("--json", "print the result as JSON")
KINDS = choice("--kinds", ("error", "warn"), "how to report an edge between the wrong kinds")
