"""Digests what a walk of sources found. One that found the same as before gets the same digest.

Comparing two walks is quicker than looking up each file's hash again.
"""

from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.known_hashes import version_of
from swaw_async.home.sources.walk import Walk
from swaw_async.supervisor.data.reading.contents import digest_of_table, signatures_of_walk
from swaw_async.supervisor.data.reading.facts import Facts

_MOST_FILES = 100_000


class _Digested(NamedTuple):
    found: object
    signatures: Facts
    digest: str


class _EarlierWalks:
    """A host's Runs all share this."""

    def __init__(self) -> None:
        self.by_sources: dict[tuple[str, tuple[str, ...]], _Digested] = {}
        self._files = 0

    def keep(self, sources: tuple[str, tuple[str, ...]], digested: _Digested) -> None:
        self._files += len(digested.signatures)
        if self._files > _MOST_FILES:
            self.by_sources, self._files = {}, 0
        else:
            self.by_sources[sources] = digested


_earlier = _EarlierWalks()


def digest_walk(walk: Walk, patterns: tuple[str, ...], hasher: Hasher) -> tuple[Facts, str]:
    """The signature of each source, and a digest of them all."""
    versions = list(map(version_of, walk.files.values()))
    links = {path: walk.links[path] for path in walk.matching_links}
    found = versions, list(walk.files), links, walk.aliases, walk.empty_directories
    digested = _earlier.by_sources.get((walk.root, patterns))
    if digested is None or digested.found != found:
        # A version stands for its content only if its hash was known before this read.
        is_trustworthy = hasher.knows_all(versions)
        signatures = signatures_of_walk(walk, hasher)
        digested = _Digested(found, signatures, digest_of_table(signatures))
        if is_trustworthy:
            _earlier.keep((walk.root, patterns), digested)
    return digested.signatures, digested.digest
