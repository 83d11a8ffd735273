"""Reads the sources of a Run's nodes. While nothing writes, nodes with the same ones share that."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.sources.patterns import source_patterns
from swaw_async.home.sources.walk import Barred, Walk
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.reading.facts import Facts
from swaw_async.supervisor.data.reading.walk_digests import digest_walk

_MOST_FILES_KEPT = 200_000
_MOST_FILES_ON_THE_LOOP = 2000


class Reading(NamedTuple):
    walk: Walk
    signatures: Facts
    digest: str


class NamedReading(NamedTuple):
    """What the command of one instance names, and so that of the others. `paths` are real."""

    facts: Facts
    words: list[str]
    paths: list[str]


class SourceReadings:
    def __init__(self, project: str) -> None:
        self._project = project
        self._kept: dict[tuple[str, ...], Reading] = {}
        self._named: dict[object, NamedReading] = {}
        self._files_kept = 0
        self._writers = 0

    def writing(self, does_write: bool = True) -> AbstractContextManager[None]:
        """For the event loop to hold while a module runs, or swaw writes what a node may read."""
        return self if does_write else nullcontext()

    def __enter__(self) -> None:
        self._writers += 1
        self._forget()

    def __exit__(self, *_: object) -> None:
        self._writers -= 1
        self._forget()

    def _forget(self) -> None:
        # A walk that is under way adds its reading to the old table, which nobody looks at.
        self._kept, self._files_kept, self._named = {}, 0, {}

    def named_readings(self) -> dict[object, NamedReading] | None:
        """The table that instances share while nothing writes."""
        return None if self._writers else self._named

    def kept(self, patterns: tuple[str, ...], barred: Barred) -> Reading | None:
        """An earlier node's reading, if this node's would be the same."""
        reading = self._kept.get(patterns)
        return reading if reading and reading.walk.is_same_with(barred) else None

    async def read(self, patterns: tuple[str, ...], barred: Barred, work: FileWork) -> Reading:
        kept = self._kept
        walk = Walk(self._project, source_patterns(patterns), barred)
        await work.step_through(walk.steps())

        def hash_files(hasher: Hasher) -> Reading:
            return Reading(walk, *digest_walk(walk, patterns, hasher))

        is_large = len(walk.files) > _MOST_FILES_ON_THE_LOOP
        reading = await (work.write(hash_files) if is_large else work.read(hash_files))
        if not self._writers and self._files_kept < _MOST_FILES_KEPT:
            kept[patterns] = reading
            self._files_kept += len(walk.files)
        return reading
