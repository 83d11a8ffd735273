"""Which files of the project a node's fingerprint covers."""

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from swaw_async.home.sources.patterns import is_exclusion, source_patterns
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.names import is_within
from swaw_async.supervisor.audit.places import Places, nearest
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.reading.upstream import Upstream


def is_among(sources: tuple[str, ...], places: Places, path: str) -> bool:
    relative, home = places.relative(path), os.path.basename(places.home)
    return bool(sources and relative and source_patterns(sources).match(relative, home))


@dataclass
class Coverage:
    """`paths` count with all beneath them, `links` only themselves."""

    paths: dict[str, bool] = field(default_factory=dict)
    links: set[str] = field(default_factory=set)
    sources: set[tuple[str, ...]] = field(default_factory=set)
    # The nodes whose outputs count.
    nodes: set[str] = field(default_factory=set)

    def add_path(self, places: Places, spelt: str) -> None:
        place = places.of(spelt)
        self.links.update(place.links)
        if place.path is not None:
            self.paths[place.path] = True

    def update(self, other: "Coverage") -> None:
        self.paths |= other.paths
        self.links |= other.links
        self.sources |= other.sources
        self.nodes |= other.nodes

    def covers(self, places: Places, path: str) -> bool:
        if path in self.links or nearest(self.paths, path):
            return True
        return any(is_among(sources, places, path) for sources in self.sources)

    def leads_through(self, link: str) -> bool:
        """Whether a covered file may have been named by way of this link, which its path hides."""
        target = os.path.realpath(link)
        return any(is_within(path, target) for path in self.paths)


def own_coverage(places: Places, node: PlanNode, fingerprint: Fingerprint) -> Coverage:
    """That of a node without what lies upstream, as its module starts."""
    coverage = Coverage()
    if node.contract.sources:
        coverage.sources.add(node.contract.sources)
    env_files = (os.path.join(places.project, name) for name in node.settings.env_file)
    for path in (*fingerprint.named_paths, *env_files, *(one.path for one in fingerprint.listed)):
        coverage.add_path(places, path)
    coverage.nodes.update(one.producer for one in fingerprint.listed if one.producer)
    for walk in (walk for found in fingerprint.contents.walks.values() for walk in found):
        # What a pattern reaches through a link has another path than the one that it matched.
        for relative in walk.links:
            coverage.links.update(places.of(f"{walk.root}/{relative}").links)
        for relative in walk.files if walk.links else ():
            if nearest(walk.links, relative) is not None:
                coverage.add_path(places, f"{walk.root}/{relative}")
    return coverage


class UpstreamCoverage:
    """What a node's key takes over from its prerequisites, however far upstream."""

    def __init__(self, upstream: Upstream, own: Mapping[str, Coverage]) -> None:
        self._upstream, self._own = upstream, own
        # The instances of a node mostly have the same prerequisites.
        self._merged = functools.lru_cache(maxsize=64)(self._merge)

    def of(self, node_id: str) -> Coverage:
        return self._merged(tuple(self._upstream.counted_for(node_id)))

    def _merge(self, prerequisites: tuple[str, ...]) -> Coverage:
        seen, pending = set(prerequisites), list(prerequisites)
        while pending:
            fresh = set(self._upstream.counted_for(pending.pop())) - seen
            seen |= fresh
            pending += fresh
        merged = Coverage(nodes=seen)
        for node_id in seen & self._own.keys():
            merged.update(self._own[node_id])
        merged.sources = set(_joined(merged.sources))
        return merged


def _joined(lists: Iterable[tuple[str, ...]]) -> Iterable[tuple[str, ...]]:
    """Lists of patterns as fewer lists. Only one with an exclusion must stay by itself."""
    plain: set[str] = set()
    for patterns in lists:
        if any(map(is_exclusion, patterns)):
            yield patterns
        else:
            plain.update(patterns)
    if plain:
        yield tuple(sorted(plain))
