"""Keeps a stored log from showing a variable that has become a secret since.

Its value may have changed too, so masking the log again would not do. Instead an entry names
the variables whose values its logs hold.
"""

import functools
import os
from collections.abc import Collection

from swaw_async.home.cache.entry import Entry
from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import variables_named
from swaw_async.supervisor.output.joined_text import JoinedText
from swaw_async.supervisor.output.secret_forms import forms_of, secret_names

# A longer log is taken to hold every variable that was not masked.
_LONGEST_SEARCHED = 256 * 1024


class LoggedVariables:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    @functools.cached_property
    def secrets(self) -> set[str]:
        """The names and patterns that this Run masks."""
        return secret_names(self._plan)

    @functools.cached_property
    def _unmasked(self) -> dict[str, set[bytes]]:
        """The forms of each variable that is no secret in this Run."""
        forms: dict[str, set[bytes]] = {}
        for given in (self._plan.request.caller.environment, *self._plan.env_files.values()):
            for name in set(given).difference(variables_named(self.secrets, given)):
                forms.setdefault(name, set()).update(forms_of(given[name]))
        return forms

    def found_in(self, logs: Collection[str]) -> list[str]:
        """The variables whose values these files may hold. It blocks."""
        found: set[str] = set()
        for path in logs:
            if os.path.getsize(path) > _LONGEST_SEARCHED:
                return sorted(self._unmasked)
            with open(path, "rb") as file:
                is_in_the_log = JoinedText(file.read()).joined.__contains__
            for name, forms in self._unmasked.items():
                if any(map(is_in_the_log, forms)):
                    found.add(name)
        return sorted(found)

    def secret_in(self, entry: Entry) -> str | None:
        """A secret of this Run that the entry's logs may hold."""
        if not (entry.logs and self.secrets):
            return None
        if entry.logged_variables is None:
            return min(self.secrets)
        return min(variables_named(self.secrets, entry.logged_variables), default=None)
