"""Follows what one attempt writes to the project, since a restore may replace nothing else."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.notes import written_files
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import PlanNode
from swaw_async.supervisor.data.project.authorship import Authorship
from swaw_async.supervisor.data.project.collected import Collected, Listings
from swaw_async.supervisor.data.project.writers import Writer


class Written(NamedTuple):
    """`in_place` is as in Limits. `unfit` is set if the outputs may be partly another Run's."""

    in_place: dict[str, str]
    unfit: str | None


class AttemptInProject:
    def __init__(
        self,
        layout: Layout,
        run_directory: str,
        node: PlanNode,
        outputs: Sequence[Collected],
        *,
        is_remote: bool,
    ) -> None:
        self._is_remote = is_remote
        self._layout, self._run_directory = layout, run_directory
        self._node, self._outputs = node, outputs
        self._writer: Writer | None = None
        self._followed: dict[str, Authorship] = {}

    def begin(self, hasher: Hasher) -> None:
        self._writer = Writer(self._layout, self._run_directory, self._outputs)
        is_cached = self._node.contract.cache is not None
        for output in self._outputs:
            self._followed[output.name] = Authorship(
                output, hasher, is_cached=is_cached, is_remote=self._is_remote
            )

    def stop_watching(self) -> None:
        for one in self._followed.values():
            one.stop_watching()

    def end(self, hasher: Hasher, listings: Listings | None) -> Written:
        """Notes what the attempt wrote. `listings` are those of a success."""
        assert self._writer is not None
        notes, runs = written_files(self._layout), self._writer.overlapping_runs()
        earlier, written, in_place = notes.read(self._node.id), {}, {}
        for name, followed in self._followed.items():
            listing = None if listings is None else listings[name]
            verdict = followed.verdict(listing, earlier, hasher, was_alone=not runs)
            written.update(verdict.written)
            if verdict.dependence is not None:
                in_place[name] = verdict.dependence
        notes.write(self._node.id, "attempt", written)
        others = [one for one in runs if one != os.path.basename(self._run_directory)]
        unfit = f"the Run {others[0]} wrote to its outputs at the same time" if others else None
        return Written(in_place, unfit)

    def files_written(self) -> dict[str, int]:
        """The size of each file that `end` found written, by its project path."""
        found = (one.files_written() for one in self._followed.values())
        return {path: size for sizes in found for path, size in sizes.items()}

    def close(self) -> None:
        for one in self._followed.values():
            one.close()
        if self._writer is not None:
            self._writer.close()
