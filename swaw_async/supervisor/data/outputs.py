"""A node's declared outputs: in its working directory, in the project, and as exports."""

import contextlib
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from swaw_async.home.cache.hasher import Hasher, Observer
from swaw_async.home.spaces.resources import path_within
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Refusal, quoted
from swaw_async.protocol.events import Limits
from swaw_async.protocol.names import ancestors
from swaw_async.supervisor.data.cache.linked_outputs import SMALL
from swaw_async.supervisor.data.limits import NoReuse
from swaw_async.supervisor.data.mentions import Mentions
from swaw_async.supervisor.data.project.attempt import AttemptInProject
from swaw_async.supervisor.data.project.collected import Listings, outermost_collected
from swaw_async.supervisor.data.project.failed_outputs import keep_written_files
from swaw_async.supervisor.data.project.restoring import Change, Restorer
from swaw_async.supervisor.data.project.writers import Writer
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import NodeFailure
from swaw_async.system import trees
from swaw_async.system.files import (
    is_inside,
    is_real_file,
    remove_tree,
    scratch_name,
    status_of,
    under,
)
from swaw_async.system.listings import Listing, differences, identity_of

_FEW_OUTPUTS = 4
Recorded = Mapping[str, Mapping[str, Any]]


def place_of(directory: str, path: str, children: Collection[str]) -> tuple[str, Collection[str]]:
    """An output's absolute path, and the names in it that belong to child nodes."""
    return (directory, children) if path == "." else (under(directory, path), ())


class Outputs:
    """The outputs of one attempt. Whatever takes a Hasher blocks."""

    def __init__(self, state: RunState, node: PlanNode, directory: str, log_stem: str) -> None:
        self._state, self._layout, self._node_id = state, state.layout, node.id
        self.directory, self.log_stem = directory, log_stem
        self._declared = node.contract.outputs
        self.places = {
            name: place_of(directory, output.path, node.children)
            for name, output in self._declared.items()
        }
        self.is_exporting = any(output.export for output in self._declared.values())
        self.is_collecting = any(output.collect for output in self._declared.values())
        if self.is_collecting:
            collected = self._collected = outermost_collected(state.project, node)
            self._restorer = Restorer(state.layout, node.id, collected, log_stem)
            is_remote = template_id(node.id) in state.clusters
            self.in_project = AttemptInProject(
                state.layout, state.directory, node, collected, is_remote=is_remote
            )
        # These are known once the outputs have been published, or taken from an earlier result.
        self.listings: Listings = {}
        self.recorded: Recorded = {}
        self.unportable_link: str | None = None
        self.unfit: str | None = None
        self.restored: str | None = None

    def close(self) -> None:
        if self.is_collecting:
            self.in_project.close()

    def clear(self) -> None:
        for path, children in self.places.values():
            if path == self.directory:
                trees.empty(path, children)
            # An earlier attempt may have left a link on the way, which must not be followed out.
            elif is_inside(self.directory, os.path.dirname(path)):
                remove_tree(path)

    def are_small(self) -> bool:
        """Whether they are absent or a few short files, which are not worth a thread."""
        if self.is_exporting or len(self._declared) > _FEW_OUTPUTS:
            return False
        for name, output in self._declared.items():
            in_project = output.collect and under(self._layout.project, output.collect)
            status = status_of(in_project or self.places[name][0])
            if status is not None and not (is_real_file(status) and status.st_size <= SMALL):
                return False
        return True

    def make_parents(self) -> None:
        paths = [self.places[name][0] for name, one in self._declared.items() if not one.collect]
        paths += [one.root for one in self._collected] if self.is_collecting else []
        for parent in {os.path.dirname(path) for path in paths}:
            if not os.path.isdir(parent):
                os.makedirs(parent, exist_ok=True)

    def publish(self, hasher: Hasher) -> Limits:
        """Collects, identifies and exports what a module made, and says where it is valid."""
        if self.is_collecting:
            self.in_project.stop_watching()
            self._collect(hasher)
        mentions = Mentions(self._layout)
        self._adopt({name: self._list(name, hasher, mentions.observer) for name in self.places})
        for name, output in self._declared.items():
            in_project = output.collect and under(self._layout.project, output.collect)
            origin = os.path.normpath(in_project or self.places[name][0])
            mentions.add_links(name, self.listings[name], origin)
        self.unportable_link = mentions.unportable_link
        limits = mentions.limits()
        if self.is_collecting:
            in_place, self.unfit = self.in_project.end(hasher, self.listings)
            limits = limits._replace(in_place=in_place)
        self.export(hasher)
        return limits

    def note_linked(self, name: str, *, has_copies: bool) -> None:
        """Tells the Run that an output shares the cache's blobs, or may once the Run has ended."""
        place = self._node_id, self.places[name][0], self.listings[name]
        is_collected = self._declared[name].collect is not None
        self._state.linked.add(*place, is_collected=is_collected, has_copies=has_copies)

    def note_failure(self, hasher: Hasher) -> None:
        self.in_project.stop_watching()
        self.in_project.end(hasher, None)
        written = self.in_project.files_written()
        for output in self._declared.values():
            if output.collect is not None:
                places = self._layout.project, self.directory
                keep_written_files(*places, output, written, hasher.check)

    def _collect(self, hasher: Hasher) -> None:
        for name, output in self._declared.items():
            if output.collect is not None:
                source = under(self._layout.project, output.collect)
                self._require(name, source)
                if is_inside(source, self.directory):
                    message = f"the output {name} would collect the Run itself; name another path"
                    raise NodeFailure(reasons.MISSING_OUTPUT, message)
                remove_tree(self.places[name][0])
                trees.copy(source, self.places[name][0], output.exclude, hasher.check)

    def _require(self, name: str, path: str) -> None:
        if not (os.path.isfile(path) or os.path.isdir(path)):
            step = "write it there, or correct the node's outputs"
            raise NodeFailure(reasons.MISSING_OUTPUT, f"the output {name} is not at {path}; {step}")

    def _list(self, name: str, hasher: Hasher, observer: Observer | None = None) -> Listing:
        path, children = self.places[name]
        self._require(name, path)
        if not is_inside(self.directory, path):
            message = f"the output {name} is a link out of the working directory; copy it in"
            raise NodeFailure(reasons.MISSING_OUTPUT, message)
        return hasher.listing(path, children, observer)

    def _record_of(self, name: str, listing: Listing) -> Mapping[str, Any]:
        length, sha256 = identity_of(listing)
        return {"path": self._declared[name].path, "length": length, "sha256": sha256}

    def _adopt(self, listings: Listings) -> None:
        self.listings = listings
        self.recorded = {name: self._record_of(name, listings[name]) for name in self.places}

    def listings_if_recorded(self, recorded: Recorded, hasher: Hasher) -> Listings:
        """Lists the outputs, and raises NoReuse unless they are as an earlier Run recorded them."""
        listings = {}
        for name in self.places:
            with contextlib.suppress(NodeFailure):
                listings[name] = self._list(name, hasher)
            hasher.check()
            if name not in listings or self._record_of(name, listings[name]) != recorded.get(name):
                raise NoReuse(f"its output {name} has changed in the earlier Run's directory")
        return listings

    def changes_in_project(
        self, listings: Listings, limits: Limits, hasher: Hasher
    ) -> list[Change]:
        """What it takes to give the project an earlier result. NoReuse says what is in the way."""
        if not self.is_collecting:
            return []
        with _as_no_reuse():
            return self._restorer.changes_to(listings, limits.in_place, hasher)

    def take(
        self, listings: Listings, limits: Limits, changes: list[Change], hasher: Hasher
    ) -> None:
        """Takes an earlier result that lies in the working directory, and restores the project."""
        if self.is_collecting:
            copies = {name: path for name, (path, _) in self.places.items()}
            if changes:
                writing = self._layout, self._state.directory, self._collected
                with _as_no_reuse(), contextlib.closing(Writer(*writing)):
                    self._restorer.restore(changes, copies, hasher)
                self.restored = self._restorer.describe(changes)
            self._restorer.note_restored(listings, limits.in_place)
        self._adopt(listings)

    def _destination(self, path: str, export: str) -> str:
        def failure(cause: object) -> NodeFailure:
            return NodeFailure(
                reasons.MISSING_OUTPUT, f"cannot export to {quoted(export)}: {cause}"
            )

        root = self._layout.path("export")
        if export.endswith(("/", "/.")) and not os.path.isdir(path):
            raise failure("the output is a file, and would replace that directory; add its name")
        try:
            destination = path_within(root, export)
        except Refusal as refusal:
            raise failure(refusal) from None
        for above in ancestors(posixpath.normpath(export)):
            if os.path.isfile(file := under(root, above)):
                raise failure(f"{file} is a file; remove it, or export elsewhere")
        return destination

    def export(self, hasher: Hasher, *, if_changed: bool = False) -> None:
        """Copies outputs to the export space. All are staged first, so a failure shows none."""
        with contextlib.ExitStack() as afterwards:
            ready = []
            for name, output in self._declared.items():
                if output.export is None:
                    continue
                path, children = self.places[name]
                destination = self._destination(path, output.export)
                if if_changed and _holds(destination, self.listings[name], hasher):
                    continue
                staged, aside = scratch_name(destination), scratch_name(destination)
                for scratch in (staged, aside):
                    self._state.leftovers.add_scratch(scratch)
                    afterwards.callback(remove_tree, scratch)
                trees.copy(path, staged, children, hasher.check)
                ready.append((staged, destination, aside))
            for staged, destination, aside in ready:
                trees.put_in_place(staged, destination, aside)


def _holds(path: str, listing: Listing, hasher: Hasher) -> bool:
    with contextlib.suppress(OSError):
        return not os.path.islink(path) and not differences(hasher.listing(path), listing)
    return False


@contextlib.contextmanager
def _as_no_reuse() -> Iterator[None]:
    """The module may manage what swaw cannot, or else fail in its own words."""
    try:
        yield
    except OSError as error:
        path = error.filename2 or error.filename
        raise NoReuse(f"{path} cannot be restored ({error.strerror})") from None
