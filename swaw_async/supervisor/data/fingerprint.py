"""Digests of what a node reads: the ingredients of its cache key, and of its reuse."""

import contextlib
import os
import stat
from collections.abc import Iterator

from swaw_async.home.cache.store import digest_of
from swaw_async.home.sources import matching_sources
from swaw_async.planner.contracts import no_match_message
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.supervisor.data.outputs import Recorded, place_of
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import NodeFailure
from swaw_async.system.files import under
from swaw_async.system.trees import Hasher, Identity


class Fingerprint:
    """All that a node reads, as it is at this moment."""

    def __init__(self, state: RunState, node: PlanNode, directory: str, hasher: Hasher) -> None:
        self._state, self._node, self._directory = state, node, directory
        self._hasher = hasher
        # Each input's path, or for a category a path for each node id.
        self.paths: dict[str, str | dict[str, str]] = {}
        self._named_outputs: set[str] = set()
        self.ingredients = {**dict(self._inputs()), **dict(self._sources())}
        if node.settings.env:
            self.ingredients["the env table"] = digest_of([node.id, dict(node.settings.env)])
        self.basis = digest_of(self.ingredients) if self.ingredients else None
        if node.id in state.keyed:
            self.ingredients.update(self._facts())
        self.key = digest_of([node.id, self.ingredients])
        self.stamps = tuple(self._hasher.stamps)

    def _content(self, path: str) -> str:
        """A digest of a file or directory. The run bit counts, as a script needs it."""
        return self._hasher.artifact(path, follow_links=True).sha256 + _run_bit(path)

    def _inputs(self) -> Iterator[tuple[str, str]]:
        for name, source in self._node.contract.inputs.items():
            if source.space is not None and source.path is not None:
                path = self.paths[name] = self._state.plan.resources[source.space, source.path]
                if not (os.path.isfile(path) or os.path.isdir(path)):
                    raise NodeFailure(reasons.CHANGED, f"the input {name} is no longer at {path}")
                yield f"input {name}", digest_of([source.space, source.path, self._content(path)])
                continue
            # Only a clean-up starts without a producer's success, and goes without that input.
            producers = self._node.gathers.get(name, (source.producer or "",))
            paths, facts = {}, {}
            for producer in sorted(producers):
                if producer in self._state.files:
                    paths[producer], facts[producer] = self._artifact(producer, source.output or "")
            if name in self._node.gathers:
                self.paths[name] = paths
            elif paths:
                (self.paths[name],) = paths.values()
            yield f"input {name}", digest_of(facts)

    def _artifact(self, producer: str, output: str) -> tuple[str, object]:
        files = self._state.files[producer]
        recorded = files.outputs[output]
        path, children = place_of(files.directory, recorded["path"], files.children)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            links_before = self._hasher.links_seen
            found = self._hasher.artifact(path, children)
            if found == Identity(recorded["length"], recorded["sha256"]):
                # An identity knows a link by its text, but the consumer reads what it leads to.
                if self._hasher.links_seen > links_before:
                    found = self._hasher.artifact(path, children, follow_links=True)
                return path, [recorded["path"], found.sha256 + _run_bit(path)]
        cause = f"the output {output} of {producer} changed after it was made"
        raise NodeFailure(reasons.CHANGED, f"{cause}; run {producer} again")

    def _sources(self) -> Iterator[tuple[str, str]]:
        layout = self._state.layout
        files = set()
        for pattern in self._node.contract.sources:
            matches = set(matching_sources(layout, pattern))
            if not matches:
                raise NodeFailure(reasons.CHANGED, no_match_message(pattern, layout.project))
            files |= matches
        for relative in sorted(files):
            yield f"source {relative}", self._content(under(layout.project, relative))

    def _facts(self) -> Iterator[tuple[str, str]]:
        node, environment = self._node, self._state.plan.request.caller.environment
        yield "the release", digest_of(node.release.to_json() if node.release else None)
        yield "the arguments", digest_of([node.fixed, node.dynamic])
        yield "the declared outputs", digest_of(dict(node.contract.outputs))
        for name in node.contract.cache or ():
            yield f"variable {name}", digest_of([node.id, name, environment.get(name)])
        for word in dict.fromkeys(node.arguments):
            if files := self._files_named_by(word):
                yield f"file {word}", digest_of([self._content(path) for path in files])
        for before, digest in self._state.prerequisite_digests(node.id).items():
            yield f"prerequisite {before}", digest

    def _files_named_by(self, word: str) -> list[str]:
        """The files that a module could take a word, or the value in it, to name."""
        node, project = self._node, self._state.layout.project
        bases = [project, self._state.plan.request.caller.directory, self._directory]
        if node.exec_directory is not None:
            bases.append(os.path.join(project, node.exec_directory))
        attached = word[2:] if word[:1] == "-" else word.removeprefix("@")
        names = filter(None, dict.fromkeys((word, word.partition("=")[2], attached)))
        paths = [os.path.join(base, name) for name in names for base in bases]
        files = [os.path.realpath(path) for path in paths if os.path.isfile(path)]
        origins = {name: one.collect for name, one in node.contract.outputs.items() if one.collect}
        collected = {name: os.path.realpath(under(project, path)) for name, path in origins.items()}
        self._named_outputs.update(name for name, path in collected.items() if path in files)
        inputs = [path for path in dict.fromkeys(files) if path not in collected.values()]
        return [path for path in inputs if not self._is_own(path)]

    def _is_own(self, real_path: str) -> bool:
        """Whether a path lies in the working directory, and not in a child node's."""
        own = os.path.join(os.path.realpath(self._directory), "")
        first = real_path.removeprefix(own).partition(os.sep)[0]
        return real_path.startswith(own) and first not in self._node.children

    def edited_output(self, recorded: Recorded) -> str | None:
        """A collected file that an argument names, and that is not as the stored attempt left it.

        The key leaves such a file out, as the node writes it. But the node may read it first.
        """
        for name in sorted(self._named_outputs):
            relative = self._node.contract.outputs[name].collect or ""
            with contextlib.suppress(FileNotFoundError):
                found = self._hasher.file(under(self._state.layout.project, relative))
                if found.sha256 != recorded[name]["sha256"]:
                    return relative
        return None


def _run_bit(path: str) -> str:
    return "x" if os.path.isfile(path) and os.stat(path).st_mode & stat.S_IXUSR else ""
