"""`swaw unpack`: works out what a pack would add to a DataHome, then adds all of it or nothing."""

import os
import shlex
from dataclasses import dataclass, field

from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_document import BatchRecord, restamp
from swaw_async.home.maps.batch_record import read_record
from swaw_async.home.maps.help import read_help
from swaw_async.home.maps.listing import BATCH_FILE
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.maps.subtrees import Nodes, check_destination, read_nodes, write_nodes
from swaw_async.home.modules import releases
from swaw_async.home.modules.builtins import BUILTINS
from swaw_async.home.modules.releases import Release, release_directory
from swaw_async.home.transactions import move_together
from swaw_async.packs.archive import Pack, damaged, read_pack
from swaw_async.packs.packing import Packer
from swaw_async.planner.references import references_of
from swaw_async.protocol.documents import parse_json
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.flow import parse_flow
from swaw_async.protocol.flow_values import FLOW_FILE, Flow
from swaw_async.protocol.names import CORE, ancestors, id_fault, is_within
from swaw_async.protocol.params import text_of
from swaw_async.protocol.rewriting import moved_flow, moved_id, rewritten, table_of
from swaw_async.protocol.settings import Settings, overlay
from swaw_async.protocol.skill import EXEC_MODULE, SKILL_FILE, Skill
from swaw_async.protocol.skill_document import parse_skill
from swaw_async.protocol.versions import admits, parse_version
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import remove_tree, under

_PINNED = "pinned to the pack's release, as a higher one is installed"
_UNPINNED = "here already, and running a higher release than the pack's"


@dataclass(slots=True)
class Additions:
    """The nodes and releases of a pack that the DataHome lacks."""

    root: str
    nodes: Nodes = field(default_factory=dict)
    releases: list[Release] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def commands(self) -> dict[str, str]:
        """For each new callable, what it runs."""
        shown = {}
        for node_id, files in self.nodes.items():
            if SKILL_FILE in files:
                skill = parse_skill(files[SKILL_FILE])
                program = "exec" if skill.module == EXEC_MODULE else skill.module
                shown[node_id] = shlex.join([program, *skill.arguments])
        return shown

    def status_commands(self) -> dict[str, str]:
        """For each new callable with a `status` call, what that runs first."""
        commands = self.commands()
        return {
            node_id: f"{commands[node_id]} {shlex.join(flow.contract.status)}".rstrip()
            for node_id, flow in self._flows()
            if flow.contract.status is not None and node_id in commands
        }

    def _flows(self) -> list[tuple[str, Flow]]:
        return [(one, parse_flow(f[FLOW_FILE])) for one, f in self.nodes.items() if FLOW_FILE in f]

    def variables(self) -> dict[str, dict[str, str]]:
        """What the nodes set, which can change what a command does as much as its arguments."""
        found = {one: _variables_set_by(flow) for one, flow in self._flows()}
        return {one: variables for one, variables in found.items() if variables}


def _variables_set_by(flow: Flow) -> dict[str, str]:
    settings = Settings(**overlay(overlay({}, flow.defaults), flow.settings))
    variables = dict(settings.env)
    for name, param in settings.params.items():
        if param.default is not None:
            variables[name] = text_of(param.default)
        if param.arg is not None:
            variables[f"{name} (as an argument)"] = str(param.arg)
    if settings.path:
        variables["PATH"] = os.pathsep.join((*settings.path, "..."))
    if settings.env_file:
        variables["env-file"] = ", ".join(settings.env_file)
    return variables


class Unpacking:
    """A verified pack, ready to install. `staged` is an empty directory in the scratch space."""

    def __init__(
        self, layout: Layout, staged: str, path: str, at: str | None, allow_upgrade: bool
    ) -> None:
        self._layout = layout
        self._staged = staged
        self._allow_upgrade = allow_upgrade
        pack = read_pack(path, under(staged, "modules"))
        try:
            _validate(pack, Layout(under(staged, "as-packed")))
        except Refusal as refusal:
            raise refusal.at(path) from None
        self._packed_root = pack.root
        self._pack = _moved(pack, at) if at and at != pack.root else pack
        self.additions = self._compare()

    def install(self) -> None:
        layout = self._layout
        new, map_root = under(self._staged, "map"), layout.path("map")
        with layout.lock("map"), layout.lock("modules"):
            if self._compare() != self.additions:
                raise refuse("exists", "the DataHome changed meanwhile; run this again")
            write_nodes(new, self.additions.nodes)
            moves = [
                (one.directory, release_directory(layout, one.module, one.platform, one.version))
                for one in self.additions.releases
            ]
            tops = {_first_missing(map_root, node_id) for node_id in self.additions.nodes}
            # The subtree comes last, so that it is never there without what it needs.
            for top in sorted(tops, key=lambda top: (is_within(self._pack.root, top), top)):
                moves.append((under(new, top), under(map_root, top)))
            move_together(layout, self._staged, moves)

    def _compare(self) -> Additions:
        pack = self._pack
        maps = SkillMaps(self._layout)
        additions = Additions(pack.root, releases=[r for r in pack.releases if self._is_new(r)])
        pinned = self._pinned()
        as_packed = Packer(SkillMaps(self._layout), self._packed_root).flows_of(pinned)
        remarks: dict[str, list[str]] = {_PINNED: [], _UNPINNED: []}
        for node_id, files in sorted(pinned.items()):
            present = maps.find(node_id)
            if present is None:
                additions.nodes[node_id] = files
                if files.get(SKILL_FILE) != pack.nodes[node_id].get(SKILL_FILE):
                    remarks[_PINNED].append(node_id)
                continue
            here = read_nodes([present])[node_id]
            # Packing writes a node's categories into it, and here they may still lie above it.
            here_if_packed = {**here, FLOW_FILE: as_packed.get(node_id, b"")}
            theirs = [_behaviour(here), _behaviour(here_if_packed)]
            is_exact = _behaviour(files) in theirs
            is_same = is_exact or _behaviour(pack.nodes[node_id]) in theirs
            is_inside = is_within(node_id, pack.root)
            holds_more = any(f"{node_id}/{name}" not in pinned for name in present.children)
            if not is_same or (is_inside and holds_more) or _lacks_copies(present, files):
                step = "choose another place with --at NODE" if is_inside else "move yours away"
                message = f"{node_id} exists and differs from the pack's; {step}"
                maps.problems.append(Problem("exists", message, (node_id,), present.path))
            elif not is_exact:
                remarks[_UNPINNED].append(node_id)
        maps.raise_problems()
        for text, ids in remarks.items():
            if ids:
                note = Problem("pinned", f"{some_of(ids, 3)}: {text}", tuple(ids), severity="note")
                additions.warnings.append(note)
        additions.warnings += self._upgrades(additions.releases)
        return additions

    def _is_new(self, release: Release) -> bool:
        if release.version not in releases.installed_versions(self._layout, release.module):
            return True
        present = releases.verify_release(self._layout, release.module, release.version)
        if present != release:
            message = f"{release} is installed with other bytes than the pack's"
            step = "ask its maker to publish it as a new version"
            raise refuse("version-taken", f"{message}; {step}", file=present.directory)
        return False

    def _versions_here(self, module: str) -> list[str]:
        builtin = [BUILTINS[module].version] if module in BUILTINS else []
        return releases.installed_versions(self._layout, module) + builtin

    def _pinned(self) -> Nodes:
        """The pack's nodes, each bound to the release that it was packed with."""
        carried: dict[str, list[str]] = {}
        for release in self._pack.releases:
            carried.setdefault(release.module, []).append(release.version)
        here = {module: self._versions_here(module) for module in carried}
        nodes = {node_id: dict(files) for node_id, files in self._pack.nodes.items()}
        for files in nodes.values():
            if SKILL_FILE not in files:
                continue
            skill = parse_skill(raw := files[SKILL_FILE])
            exact = _highest(skill, carried.get(skill.module, []))
            if exact and exact != _highest(skill, [exact, *here[skill.module]]):
                table = {**table_of(raw), "version": exact}
                files[SKILL_FILE] = rewritten(raw, table, {skill.version: exact})
        restamp(self._pack.nodes, nodes)
        return nodes

    def _upgrades(self, added: list[Release]) -> list[Problem]:
        """Warns of, or refuses, skills here that would run a new release. It skips broken ones."""
        maps = SkillMaps(self._layout)
        core = maps.find(CORE) if added else None
        skills = [(node.id, node.skill) for node in maps.walk(core) if node.skill] if core else []
        problems = []
        for release in added:
            before = self._versions_here(release.module)
            ids = [
                node_id
                for node_id, skill in skills
                if skill.module == release.module
                and _highest(skill, [*before, release.version]) == release.version
                # A copy of the pack's own node that so far had no release gains what it lacked.
                and (node_id not in self._pack.nodes or _highest(skill, before))
            ]
            if ids:
                message = f"{some_of(ids, 3)} would run the pack's {release} from now on"
                problems.append(Problem("upgrade", message, tuple(ids), severity="warning"))
        if problems and not self._allow_upgrade:
            step = "write an exact version in skill.toml, or accept with --allow-upgrade"
            raise Refusal(*(Problem(p.code, f"{p.message}; {step}", p.nodes) for p in problems))
        return problems


def _highest(skill: Skill, versions: list[str]) -> str | None:
    admitted = (version for version in versions if admits(skill.version, version))
    return max(admitted, key=lambda version: parse_version(version) or (), default=None)


def _behaviour(files: dict[str, bytes]) -> object:
    """What a node does, whatever its help, comments and line ends."""
    try:
        return {name: table_of(files[name]) for name in (SKILL_FILE, FLOW_FILE) if name in files}
    except (Refusal, ValueError, RecursionError):
        return None


def _lacks_copies(present: Node, files: dict[str, bytes]) -> bool:
    """Whether the record here lacks packed copies, which `skill expand` could never remove."""
    if BATCH_FILE not in files:
        return False
    record, packed = read_record(present), parse_json(files[BATCH_FILE], BatchRecord)
    return not packed.copies.keys() <= (record.copies.keys() if record else set())


def _first_missing(map_root: str, node_id: str) -> str:
    lineage = [node_id, *ancestors(node_id)][::-1]
    return next(one for one in lineage if not os.path.isdir(under(map_root, one)))


def _validate(pack: Pack, apart: Layout) -> None:
    """Reads the pack's nodes as any map is read, in a DataHome of their own."""
    for release in pack.releases:
        if release.module in BUILTINS and release.version == BUILTINS[release.module].version:
            raise damaged(f"it would replace {release}, which comes with swaw")
    try:
        write_nodes(apart.path("map"), pack.nodes)
    except (FileExistsError, NotADirectoryError):
        raise damaged("a node has the name of a file") from None
    maps = SkillMaps(apart)
    for node_id in pack.nodes:
        node = maps.require(node_id)
        read_help(maps, node)
        read_record(node)
        if maps.problems:
            raise damaged(f"in {node_id}, {maps.problems[0].message.partition(';')[0]}")
        for reference in references_of(node):
            if reference.target_id not in pack.nodes:
                raise damaged(f"{reference} in {node_id} names no node of the pack")
    remove_tree(apart.root)


def _moved(pack: Pack, at: str) -> Pack:
    """The pack with its root at `at`. What the root needs from elsewhere keeps its id."""
    check_destination(at)
    if at.startswith(CORE + "/") != pack.root.startswith(CORE + "/"):
        where = "in" if pack.root.startswith(CORE + "/") else "outside"
        message = f"{pack.root} was made {where} the map {CORE}; give --at a node {where} it"
        raise refuse("misplaced-skill", message, at)
    nodes: Nodes = {}
    for node_id, files in pack.nodes.items():
        new_id = moved_id(node_id, pack.root, at)
        holds_it = SKILL_FILE not in files and is_within(at, node_id)
        if not is_within(node_id, pack.root) and (is_within(node_id, at) or holds_it):
            message = f"{at} overlaps {node_id}, which the pack also holds; choose another --at"
            raise refuse("exists", message, at, node_id)
        if fault := id_fault(new_id):
            raise refuse("too-large", f"{node_id} does not fit beneath {at}: {fault}", at)
        nodes[new_id] = dict(files)
        if FLOW_FILE in files:
            nodes[new_id][FLOW_FILE] = moved_flow(files[FLOW_FILE], node_id, pack.root, at)
    restamp(pack.nodes, nodes, pack.root, at)
    return Pack(at, nodes, pack.releases)
