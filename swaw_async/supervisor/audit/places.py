"""Gives each file one path, however a process has spelt it.

That is its real path. But what a link in the project leads out to goes by the link's path, as it
does in `sources`. A file that lies outside, and was not reached from within, has none.
"""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from swaw_async.home.layout import Layout

Value = TypeVar("Value")
_MOST_LINKS = 40
_MOST_KEPT = 20_000
# Links in these mean another thing to us than to the traced process.
_OF_A_PROCESS = ("/proc/", "/dev/fd", "/dev/std")


class Place(NamedTuple):
    real: str
    path: str | None
    # The paths of the links in the project that were followed on the way.
    links: tuple[str, ...] = ()


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def nearest(table: Mapping[str, Value], path: str) -> Value | None:
    """The value for a path, or for the nearest directory above it that has one."""
    while path and path not in table:
        path = parent_of(path)
    return table.get(path)


class Places:
    """It keeps the directories that it has resolved, and is for one thread at a time."""

    def __init__(self, layout: Layout, mounts: Iterable[str]) -> None:
        """`mounts` are further directories whose files have paths."""
        self.project = os.path.realpath(layout.project).rstrip("/")
        self.home = f"{self.project}/{os.path.basename(layout.root)}"
        self._roots = {os.path.realpath(layout.root): self.home, self.project: self.project}
        for real in map(os.path.realpath, mounts):
            self._roots.setdefault(real, real)
        self._top = self.at("/")
        self._directories: dict[tuple[Place, str], Place] = {}
        # The real paths that those were found through.
        self._passed: set[str] = set()
        # The text of links that a trace has shown. They may be gone by the time that it is read.
        self._made_links: dict[str, str] = {}

    def at(self, real: str) -> Place:
        for root, path in self._roots.items():
            if real.startswith(root) and real[len(root) : len(root) + 1] in ("", "/"):
                return Place(real, path + real[len(root) :])
        return Place(real, None)

    def relative(self, path: str) -> str | None:
        """A path as declarations have it, if it lies in the project."""
        return path[len(self.project) + 1 :] if path.startswith(self.project + "/") else None

    def shown(self, path: str) -> str:
        return self.relative(path) or path

    def of(self, path: str, *, follows: bool = True) -> Place:
        """The place of an absolute path."""
        place = self.entry(self._top, path)
        return self.followed(place) if follows else place

    def entry(self, start: Place, spelt: str) -> Place:
        """Where a path leads. A link at its end is not followed."""
        parent, slash, name = spelt.rpartition("/")
        if not slash:
            return self._step(start, name)
        key = self._top if spelt[0] == "/" else start, parent
        if key not in self._directories:
            if len(self._directories) > _MOST_KEPT:
                self._forget()
            self._directories[key] = self._walk(key[0], parent, _MOST_LINKS)
        return self._step(self._directories[key], name)

    def followed(self, place: Place, links_left: int = _MOST_LINKS) -> Place:
        """Where a place leads if it is a link, and otherwise the place."""
        if not links_left or place.real.startswith(_OF_A_PROCESS):
            return place
        try:
            text = self._made_links.get(place.real) or os.readlink(place.real)
        except OSError:
            return place
        start = self._top if text.startswith("/") else self.at(parent_of(place.real) or "/")
        target = self._walk(start, text, links_left - 1)
        links = (*place.links, *filter(None, (place.path,)), *target.links)
        return Place(target.real, target.path or place.path, links)

    def note_change(self, place: Place, link_text: str | None = None) -> None:
        """Call this when a link or a directory may have come or gone."""
        if place.real in self._passed or len(self._made_links) > _MOST_KEPT:
            self._forget()
            self._made_links.clear()
        self._made_links.pop(place.real, None)
        if link_text:
            self._made_links[place.real] = link_text

    def _forget(self) -> None:
        self._directories.clear()
        self._passed.clear()

    def _walk(self, place: Place, spelt: str, links_left: int) -> Place:
        for name in spelt.split("/"):
            if name not in ("", "."):
                place = self._step(place, name)
                self._passed.add(place.real)
                place = self.followed(place, links_left)
        return place

    def _step(self, directory: Place, name: str) -> Place:
        if name in ("", "."):
            return directory
        if name == "..":
            return self.at(parent_of(directory.real) or "/")._replace(links=directory.links)
        real, path, _ = self.at(f"{directory.real.rstrip('/')}/{name}")
        if path is None and directory.path is not None:
            path = f"{directory.path}/{name}"
        return Place(real, path, directory.links)
