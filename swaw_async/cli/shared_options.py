"""The options that several parts of the grammar declare."""

from swaw_async.cli.syntax import choice, flag
from swaw_async.protocol.names import LANGUAGES

JSON = flag("--json", "print the result as JSON")
KINDS = choice("--kinds", ("error", "warn"), "how to report an edge between the wrong kinds")
LANGUAGE = choice("--language", LANGUAGES)
