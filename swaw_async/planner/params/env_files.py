"""Reads the files that `env-file` names."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import TYPE_CHECKING

from swaw_async.home.reading import read_bounded
from swaw_async.protocol.caller import with_written_names
from swaw_async.protocol.errors import Problem, Refusal, as_refusal, refuse
from swaw_async.protocol.params import MOST_FILLED, too_much_filled
from swaw_async.protocol.settings import EMPTY
from swaw_async.protocol.text import INVALID, decode_text

if TYPE_CHECKING:
    from dotenv.parser import Binding

_LIMIT = 1024 * 1024
_SINGLE_QUOTED = re.compile(r"[^=]*=[ \t]*'")


def _line_of(binding: "Binding") -> int:
    """The parser counts the blank lines before a binding as its own."""
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")


class EnvFiles:
    """One call's view of the files. What is wrong with one joins `problems`."""

    def __init__(self, project: str, given: Mapping[str, str], problems: list[Problem]) -> None:
        self._project, self._given, self._problems = project, given, problems
        # For each list of files, its variables. Where the caller has one too, the caller's value.
        self.variables: dict[tuple[str, ...], Mapping[str, str]] = {}

    def read(self, names: tuple[str, ...]) -> Mapping[str, str]:
        """The variables of these files, of which a later one wins."""
        if not names:
            return EMPTY
        if names not in self.variables:
            found: dict[str, str] = {}
            for name in names:
                path = os.path.join(self._project, name)
                try:
                    self._add(path, found)
                except (Refusal, OSError) as error:
                    refusal = as_refusal(error)
                    self._problems += refusal.at(path).problems
            self.variables[names] = with_written_names(found)
        return self.variables[names]

    def _add(self, path: str, found: dict[str, str]) -> None:
        # `.env` may well be a directory: some name their virtual environment so.
        if not os.path.isfile(path):
            return
        # `dotenv_values` would fill in `${NAME}` from this process, and only log a bad line.
        from dotenv.parser import parse_stream
        from dotenv.variables import parse_variables

        text = decode_text(read_bounded(os.path.realpath(path), _LIMIT))
        filled_in = 0
        for binding in parse_stream(io.StringIO(text, newline=None)):
            name, value = binding.key, binding.value
            # The line is never quoted, as it may hold a secret.
            if binding.error or "\0" in binding.original.string:
                message = "this is no variable; write NAME=value, with each quote closed"
                raise refuse(INVALID, message, line=_line_of(binding))
            if name is None or value is None:
                continue
            if name.upper() == "PATH" or name.upper().startswith("SWAW_"):
                message = f"{name} cannot be set here, and is passed over; remove it"
                if name.upper() == "PATH":
                    message += ', and write path = ["DIR"] beside env-file'
                place = path, _line_of(binding)
                self._problems.append(
                    Problem("ignored-variable", message, (), *place, severity="warning")
                )
                continue
            if "${" in value and not _SINGLE_QUOTED.match(binding.original.string):
                known = ChainMap(dict(self._given), found)
                parts = [part.resolve(known) for part in parse_variables(value)]
                if (filled_in := filled_in + sum(map(len, parts))) > MOST_FILLED:
                    raise refuse("too-large", too_much_filled("this file"), line=_line_of(binding))
                value = "".join(parts)
            found[name] = self._given.get(name, value)
