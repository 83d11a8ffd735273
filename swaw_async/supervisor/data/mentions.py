"""Finds what ties a node's outputs to one place: the paths that they mention, and their links."""

import json
import os
import re
from collections.abc import Callable
from urllib.parse import quote

from swaw_async.home.layout import Layout
from swaw_async.protocol.events import Limits
from swaw_async.supervisor.data.reading.facts import digest_of
from swaw_async.system.files import is_spelt_inside
from swaw_async.system.listings import Listing, path_of


def project_digest(layout: Layout) -> str:
    """Stands for the project's path, which no record may hold."""
    return digest_of(os.path.realpath(layout.project))[:32]


def _forms_of(path: str) -> list[bytes]:
    """A path as programs write it: plainly, in a URL, in JSON, and with its spaces escaped."""
    plain = os.fsencode(path)
    in_json = json.dumps(path)[1:-1].encode()
    in_url = quote(plain.replace(b"\\", b"/"), safe="/:").encode()
    return [plain, in_url, in_json, plain.replace(b" ", b"\\ "), plain.replace(b"\\", b"/")]


class Mentions:
    """Looks through outputs as they are hashed."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        places = {layout.project, os.path.realpath(layout.project), os.path.realpath(layout.root)}
        self._places = {form for place in places for form in _forms_of(place)}
        self._runs_prefix = os.fsencode(os.path.join(layout.user, "runs", ""))
        self._run_path = re.compile(re.escape(self._runs_prefix) + b"([0-9a-f]{32})")
        self._overlap = max(len(self._runs_prefix) + 32, *map(len, self._places))
        self._run_ids: set[str] = set()
        self._names_the_project = False
        # A link that would dangle, or lead to this Run, in a copy of its output.
        self.unportable_link: str | None = None

    def observer(self) -> Callable[[bytes], None]:
        tail = b""

        def observe(chunk: bytes) -> None:
            nonlocal tail
            self._search(tail + chunk[: self._overlap])
            self._search(chunk)
            tail = chunk[-self._overlap :]

        return observe

    def _search(self, data: bytes) -> None:
        if self._runs_prefix in data:
            self._run_ids.update(found.decode() for found in self._run_path.findall(data))
        if not self._names_the_project:
            self._names_the_project = any(place in data for place in self._places)

    def add_links(self, name: str, listing: Listing, origin: str) -> None:
        """Notes the links of an output that its module made at `origin`."""
        runs = self._layout.path("runs")
        for relative, item in listing.items():
            if item.kind != "link":
                continue
            self._search(os.fsencode(item.content))
            folder = os.path.dirname(path_of(origin, relative))
            target = os.path.normpath(os.path.join(folder, item.content))
            if not os.path.isabs(item.content) and is_spelt_inside(origin, target):
                continue
            if is_spelt_inside(runs, target) or is_spelt_inside(os.path.realpath(runs), target):
                self.unportable_link = (
                    f"the link {relative} in the output {name} holds only in this Run"
                )
            elif not (os.path.isabs(item.content) or is_spelt_inside(self._layout.project, target)):
                self._names_the_project = True

    def limits(self) -> Limits:
        # Text that merely looks like a Run's path must not keep a result from ever being used.
        runs = [
            one for one in sorted(self._run_ids) if os.path.isdir(self._layout.path("runs", one))
        ]
        project = project_digest(self._layout) if self._names_the_project else None
        return Limits(runs=runs, project=project)
