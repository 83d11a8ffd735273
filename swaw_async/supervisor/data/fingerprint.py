"""All that a node reads, as it is at one moment. The cache and resume both go by this."""

import contextlib
import os
from collections.abc import Iterator

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.sources.patterns import is_exclusion
from swaw_async.home.sources.walk import Barred
from swaw_async.planner.plan import Item, PlanNode
from swaw_async.planner.source_checks import no_match_message
from swaw_async.protocol import reasons
from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.each.ids import template_id
from swaw_async.supervisor.data.input_list import ITEM_INPUT, Listed, in_order_of_items
from swaw_async.supervisor.data.outputs import place_of
from swaw_async.supervisor.data.reading.contents import Contents, was_touched
from swaw_async.supervisor.data.reading.facts import Facts, changed_facts, digest_of
from swaw_async.supervisor.data.reading.named_files import NamedFiles, within_project
from swaw_async.supervisor.data.reading.source_readings import NamedReading, Reading
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.data.variables import file_variables
from swaw_async.supervisor.executors.base import NodeFailure
from swaw_async.system.files import under
from swaw_async.system.listings import ROOT, Identity, identity_of

VERSION = "2"
_OF_THE_RUN = frozenset(("SWAW_RUN_ID", "SWAW_RUN_DIR", "SWAW_NODE_DIR", "SWAW_LOG"))
# Where no key needs its content, a larger file that is merely named counts by its status.
_LARGEST_READ_FOR_A_RESUME = 1024 * 1024


class Fingerprint:
    """`facts` are what the node reads. The `key` adds its definition and what lies upstream."""

    def __init__(
        self,
        state: RunState,
        node: PlanNode,
        directory: str,
        barred: Barred,
        sources: Reading | None,
        shared: dict[object, NamedReading] | None,
        hasher: Hasher,
    ) -> None:
        """`shared` has what other instances' commands name. That will do only for a hit."""
        self._state, self._node, self._hasher = state, node, hasher
        self._is_keyed = node.id in state.upstream.keyed
        self.barred = barred
        self.contents = Contents(hasher, self.barred)
        self.facts = {"version": VERSION}
        # Why the facts are incomplete, if they are.
        self.unfit: str | None = None
        self.missing_tools: list[str] = []
        # Each input's path, or for a category a path for each node id.
        self.paths: dict[str, str | dict[str, str]] = {}
        self._sources: Facts = {}
        # The files and directories that count as a whole, beside the sources and the inputs.
        self.named_paths: list[str] = []
        self._add_variables()
        self.listed: list[Listed] = []
        if node.contract.inputs:
            self._add_inputs()
        if node.item and node.item.matches:
            self._add_item(node.item)
        if sources is not None:
            self._add_sources(sources)
        self.is_partly_shared = False
        if shared is not None and self._names_as_its_siblings():
            arguments = self._share_named_files(directory, shared)
        else:
            arguments, _ = self._add_named_files(directory)
        self.basis = digest_of(self.facts)
        self._context: Facts = {}
        self.key = self._key(arguments) if self._is_keyed else None

    def details(self) -> Facts:
        """Every part of the key, with each source by itself. It serves to say what changed."""
        sources = {f"source:{path}": digest for path, digest in self._sources.items()}
        return {**self.facts, **sources, **self._context}

    def changes_since(self, before: "Fingerprint") -> list[str]:
        """The details that differ from an earlier fingerprint, or whose files were written."""
        if before.facts != self.facts:
            changed = changed_facts(before.details(), self.details())
        else:
            changed = []
        return list(dict.fromkeys((*changed, *self._touched_since(before))))

    def _touched_since(self, before: "Fingerprint") -> Iterator[str]:
        for fact, groups in before.contents.statuses.items():
            for then, now in zip(groups, self.contents.statuses.get(fact, ()), strict=False):
                touched = (
                    path for path in then if path in now and was_touched(then[path], now[path])
                )
                if fact == "sources":
                    yield from (f"source:{path}" for path in touched if not self._is_output(path))
                elif next(touched, None) is not None:
                    yield fact

    def _is_output(self, source: str) -> bool:
        """Whether a source, which a pattern must then have spelt out, is the node's to write."""
        return self.barred.has_output(os.path.realpath(under(self._state.project, source)))

    def _key(self, arguments: list[str]) -> str:
        node = self._node
        self._context = {
            "release": self._state.release_digest(node),
            "arguments": digest_of([len(node.fixed), arguments]),
            "outputs": digest_of(dict(node.contract.outputs)),
        }
        # A resume compares an item's values in the plans, so only the key needs them.
        for name in sorted(node.params.keys() - node.settings.params.keys()):
            self._context[f"parameter:{name}"] = digest_of([node.id, name, node.params[name]])
        for before, digest in self._state.upstream.digests(node.id).items():
            self._context[f"prerequisite:{before}"] = digest
        return digest_of([node.id, self.basis, self._context])

    def _add_variables(self) -> None:
        node, caller = self._node, self._state.plan.request.caller
        # The id makes it harder to guess a value from its digest.
        if node.settings.env:
            self.facts["env"] = digest_of([node.id, dict(node.settings.env)])
        if node.settings.path:
            self.facts["path"] = digest_of(list(node.settings.path))
        for name, value in node.params.items():
            if name not in node.settings.params:
                continue
            is_path = name in node.path_params
            portable = within_project(value, self._state.project) if is_path else value
            self.facts[f"parameter:{name}"] = digest_of([node.id, name, portable])
        for name, value in sorted(file_variables(self._state.plan, node).items()):
            self.facts[f"variable:{name}"] = digest_of([node.id, name, value])
        if node.contract.cache:
            given = {
                **caller.environment,
                "SWAW_CALLER_DIR": within_project(caller.directory, self._state.project),
                "SWAW_PROJECT_DIR": self._state.project,
            }
            # Every Run gives these new values, so a node that names one is never a hit.
            given |= dict.fromkeys(
                _OF_THE_RUN.intersection(node.contract.cache), self._state.directory
            )
            for name in sorted(variables_named(node.contract.cache, given)):
                self.facts[f"variable:{name}"] = digest_of([node.id, name, given[name]])

    def _add_inputs(self) -> None:
        node, listed = self._node, []
        for name, source in node.contract.inputs.items():
            fact = f"input:{name}"
            if source.space is not None and source.path is not None:
                path = self.paths[name] = self._state.resources[source.space, source.path]
                if not (os.path.isfile(path) or os.path.isdir(path)):
                    raise NodeFailure(reasons.CHANGED, f"the input {name} is no longer at {path}")
                content = self.contents.of_path(fact, path)
                self.facts[fact] = digest_of([source.space, source.path, content])
                listed.append(Listed(name, "", (), path))
                continue
            # Only a clean-up starts without a producer's success, and goes without that input.
            paths, facts = {}, {}
            for numbers, producer in self._state.producers(node, name):
                if producer in self._state.files:
                    paths[producer], content = self._artifact(fact, producer, source.output or "")
                    # A producer's other outputs lie beside this one, or in the project.
                    facts[producer] = [source.output, content, self._state.files[producer].outputs]
                    listed.append(Listed(name, producer, numbers, paths[producer]))
            if name in node.gathers:
                self.paths[name] = paths if "@" in "".join(paths) else dict(sorted(paths.items()))
            elif paths:
                (self.paths[name],) = paths.values()
            self.facts[fact] = digest_of(facts)
        self.listed = in_order_of_items(listed)
        order = [(one.name, one.producer) for one in self.listed]
        if order != sorted(order):
            self.facts["input-order"] = digest_of(order)

    def _add_item(self, item: Item) -> None:
        """The node may well move or remove its file, so its absence is only one more state."""
        fact, sources = f"input:{ITEM_INPUT}", self._node.contract.sources
        self.paths.setdefault(ITEM_INPUT, item.matches[-1].path)
        for match in item.matches:
            relative, path = match
            is_in_the_project = path == os.path.join(self._state.project, relative)
            if is_in_the_project and relative in sources:
                continue
            self.facts[fact] = digest_of([self.facts.get(fact), relative])
            # The sources, or an inner pattern, say which part of a directory counts.
            has_parts = (sources and is_in_the_project) or match is not item.matches[-1]
            counts = os.path.isfile(path) or (os.path.isdir(path) and not has_parts)
            if counts and not self.barred.has_output(os.path.realpath(path)):
                self._add_paths(fact, [path])

    def _artifact(self, fact: str, producer: str, output: str) -> tuple[str, str]:
        """The path of a producer's output, and a digest of what its identity leaves out."""
        files = self._state.files[producer]
        recorded = files.outputs[output]
        path, children = place_of(files.directory, recorded["path"], files.children)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            statuses = self._hasher.statuses(path, children)
            listing = self._hasher.listing_of(path, statuses)
            if ROOT in listing and identity_of(listing) == Identity(
                recorded["length"], recorded["sha256"]
            ):
                # An identity knows a link by its text, but the consumer reads what it leads to.
                if any(item.kind == "link" for item in listing.values()):
                    others = [os.path.join(os.path.realpath(path), name) for name in children]
                    barred = Barred(self.barred.home, (*self.barred.outputs, *others))
                    return path, self.contents.of_path(fact, path, barred)
                read = {one: statuses[one] for one, item in listing.items() if item.kind == "file"}
                self.contents.note_files(fact, read)
                return path, listing[ROOT].signature
        cause = f"the output {output} of {producer} changed after it was made"
        raise NodeFailure(reasons.CHANGED, f"{cause}; run {producer} again")

    def _add_sources(self, reading: Reading) -> None:
        contract, project = self._node.contract, self._state.project
        walk, self._sources, self.facts["sources"] = reading
        self.contents.note_walk("sources", walk)
        for pattern in contract.sources:
            if not (pattern in walk.matched or is_exclusion(pattern)):
                raise NodeFailure(reasons.CHANGED, no_match_message(pattern, contract, project))

    def _names_as_its_siblings(self) -> bool:
        """Whether this is a task's instance, in whose own directory no word can find a file."""
        node = self._node
        has_own_paths = node.children or node.path_params or node.contract.path_args
        return bool(node.item and node.is_task and self._is_keyed and not has_own_paths)

    def _share_named_files(self, directory: str, shared: dict[object, NamedReading]) -> list[str]:
        """Looking for the same programs and files would be a third of each instance's hit."""
        key = template_id(self._node.id), self._node.arguments
        known = shared.get(key)
        if known is not None and not any(map(self.barred.has_output, known.paths)):
            self.facts |= known.facts
            self.is_partly_shared = True
            return known.words
        before, self.named_paths = set(self.facts), []
        words, names_its_own = self._add_named_files(directory)
        if not (names_its_own or self.unfit):
            facts = {name: digest for name, digest in self.facts.items() if name not in before}
            shared[key] = NamedReading(facts, words, list(map(os.path.realpath, self.named_paths)))
        return words

    def _add_named_files(self, directory: str) -> tuple[list[str], bool]:
        """Returns the arguments as they are in every clone, and whether one names an output."""
        node, state = self._node, self._state
        has_words = node.arguments or node.settings.params
        if not (has_words or node.contract.tools or node.collected_upstream):
            return [], False
        named = NamedFiles(state.layout, state.plan, node, directory)
        for program in dict.fromkeys(filter(None, (named.program, *node.contract.tools))):
            if path := named.find(program):
                self._add_paths(f"program:{program}", [path])
            elif program in node.contract.tools:
                self.missing_tools.append(program)
        # Any other script runs again anyway, so its call need not wait for these.
        if self._is_keyed or node.contract.sources:
            for fact, path in named.in_script(self.barred):
                self._add_paths(fact, [path])
        if (
            (named.program or node.contract.tools)
            and self._is_keyed
            and (cluster := state.clusters.get(template_id(node.id)))
        ):
            self.facts["cluster"] = digest_of(cluster)  # The program is then a worker's.
        for word, paths in named.files(self.barred):
            self._add_paths(f"file:{word}", paths)
        for word, path in named.paths.items():
            if not os.path.isdir(path) or self.barred.has_output(os.path.realpath(path)):
                continue
            if self._is_keyed or state.plan.mode != "node":
                self._add_paths(f"directory:{word}", [path])
            else:  # A single call, which is hardly ever resumed, should not wait for a long walk.
                self.unfit = f"the directory {word} was not compared"
        for relative in node.collected_upstream:
            if os.path.exists(path := under(state.project, relative)):
                self._add_paths(f"file:{relative}", [path])
        return named.words, named.names_its_own

    def _add_paths(self, fact: str, paths: list[str]) -> None:
        """The node may never open these, so one that cannot be read does not fail it."""
        self.named_paths += paths
        try:
            self.facts[fact] = digest_of(
                [self.facts.get(fact), *(self._named(fact, one) for one in paths)]
            )
        except OSError as error:
            self.unfit = f"{error.filename} cannot be read ({error.strerror})"

    def _named(self, fact: str, path: str) -> str:
        # A resume copies the Run's own files, which keeps their content but not their status.
        if self._is_keyed or self._state.is_in_this_run(path):
            return self.contents.of_path(fact, path)
        if os.path.isdir(path) or os.path.getsize(path) > _LARGEST_READ_FOR_A_RESUME:
            return self.contents.status_of_path(path)
        return self.contents.of_path(fact, path)
