"""`swaw skill expand`: one copy of a template for each matching Resource."""

import hashlib
import operator
import os
import re
import stat
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from swaw_async.home.layout import Layout
from swaw_async.home.maps import subtrees
from swaw_async.home.maps.batch_document import BatchCopy, BatchRecord
from swaw_async.home.maps.batch_record import ITEM, read_record
from swaw_async.home.maps.listing import BATCH_FILE, FILE_SPELLINGS
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.maps.subtrees import Nodes, subtree_digest
from swaw_async.home.reading import is_plain_directory
from swaw_async.home.spaces.resources import ResourceView
from swaw_async.home.transactions import Move, move_together
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.flow_values import FLOW_FILE, FLOW_LIMIT
from swaw_async.protocol.names import CORE, id_fault, is_segment, is_within, relative_path_fault
from swaw_async.protocol.rewriting import EMPTY_FLOW, as_toml, moved_flow, moved_id, table_of
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.text import decode_text
from swaw_async.system.files import is_desktop_clutter, staging, under, walk, write_new

MAX_COPIES = 100_000
_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class Batch:
    template: str
    space: str
    pattern: str
    at: str


@dataclass(slots=True)
class Expansion:
    """What became of each copy, by its id. `edited` ones were changed by hand, and were kept."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def copy_name(item: str, pattern: str, taken: Collection[str] = ()) -> str:
    """A copy's name: its file's if that is legal, else one with a hash to keep it distinct."""
    fixed = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
    name = item.removeprefix(fixed + "/")
    is_usable = is_segment(name) and len(name) <= _LONGEST_NAME and name not in FILE_SPELLINGS
    if is_usable and name not in taken:
        return name
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = "-".join(re.findall("[a-z0-9]+", plain.lower()))[:40].rstrip("-") or ITEM
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    candidates = (f"{words}-{digest[:size]}" for size in (8, 16, 64))
    return next(one for one in candidates if one not in taken)


def expand(layout: Layout, batch: Batch, *, force: bool = False) -> Expansion:
    """Updates all copies or none. `force` overwrites edits, and another template's batch."""
    _check_places(batch)
    with layout.lock("map"), staging(layout.scratch) as staged:
        maps = SkillMaps(layout)
        members = list(maps.walk(maps.require(batch.template)))
        batch_node = maps.find(batch.at)
        maps.raise_problems()
        warnings = _check_template(batch, members)
        template = subtrees.read_nodes(members)
        old = read_record(batch_node) if batch_node else None
        if old and old.template != batch.template and not force:
            step = "choose another --at, or replace its copies with --force"
            message = f"{batch.at} is a batch of {old.template}; {step}"
            raise refuse("exists", message, batch.at)
        made = old.copies if old else {}
        items = _items(layout, batch, may_be_empty=force and bool(made))
        wanted, copies = {}, {}
        for name, item in _named(items, batch.pattern, made).items():
            copy_id = f"{batch.at}/{name}"
            nodes = wanted[copy_id] = _instantiate(template, batch, copy_id, item)
            copies[name] = BatchCopy(item=item, digest=subtree_digest(nodes, copy_id, nodes))
        record = BatchRecord(
            schema="swaw.async.batch/v1",
            template=batch.template,
            templateDigest=subtree_digest(template, batch.template, template),
            space=batch.space,
            pattern=batch.pattern,
            copies=copies,
        )
        result = _compare(maps.root, batch.at, old, record, force)
        if record != old or result.added or result.updated:
            for copy_id in (*result.added, *result.updated):
                subtrees.write_nodes(under(staged, "new"), wanted[copy_id])
            move_together(layout, staged, _moves(maps.root, staged, batch.at, record, result))
    return replace(result, warnings=warnings)


def _check_places(batch: Batch) -> None:
    subtrees.check_destination(batch.at)
    if not batch.at.startswith(CORE + "/"):
        message = f"only the map {CORE} chooses executables; give --at a node in {CORE}/"
        raise refuse("misplaced-skill", message, batch.at)
    if is_within(batch.at, batch.template) or is_within(batch.template, batch.at):
        message = f"{batch.template} and {batch.at} overlap; keep the template outside its batch"
        raise refuse("usage", message, batch.template, batch.at)


def _check_template(batch: Batch, members: list[Node]) -> list[Problem]:
    if not any(node.callable for node in members):
        step = f"add one with `swaw skill add {batch.template}/NAME`"
        raise refuse("not-callable", f"{batch.template} holds no callable; {step}", batch.template)
    warnings = []
    for node in members:
        if fault := id_fault(moved_id(node.id, batch.template, f"{batch.at}/{ITEM}")):
            raise refuse("too-large", f"a copy of {node.id} has no legal id: {fault}", node.id)
        if any(output.export for output in node.flow.contract.outputs.values()):
            message = "every copy exports to this one path; export from a node that gathers them"
            warnings.append(node.problem("shared-export", message, "export", severity="warning"))
    return warnings


def _items(layout: Layout, batch: Batch, *, may_be_empty: bool) -> list[str]:
    items = ResourceView(layout).matches(batch.space, batch.pattern)
    shown = f"{quoted(batch.pattern)} in the space {batch.space}"
    if not items and not may_be_empty:
        step = f"`swaw space ls {batch.space}` lists its files; --force empties an existing batch"
        raise refuse("missing-resource", f"nothing matches {shown}; {step}")
    if len(items) > MAX_COPIES:
        raise refuse("too-large", f"over {MAX_COPIES:,} files match {shown}; narrow the pattern")
    for item in items:
        if re.search("[\ud800-\udfff]", item) or relative_path_fault(item):
            message = f"flow.toml cannot name the file {quoted(item)}; rename it, in UTF-8"
            raise refuse("invalid-path", message)
    return items


def _named(items: list[str], pattern: str, made: Mapping[str, BatchCopy]) -> dict[str, str]:
    """Each item by its copy's name. A copy keeps its name for as long as its file matches."""
    names = {copy.item: name for name, copy in made.items()}
    named = {names[item]: item for item in items if item in names}
    for item in items:
        if item not in names:
            named[copy_name(item, pattern, named)] = item
    return named


def _instantiate(template: Nodes, batch: Batch, copy_id: str, item: str) -> Nodes:
    nodes = {}
    for node_id, original in template.items():
        files = {name: raw for name, raw in original.items() if name != BATCH_FILE}
        if FLOW_FILE in files:
            files[FLOW_FILE] = moved_flow(files[FLOW_FILE], node_id, batch.template, copy_id)
        if SKILL_FILE in files:
            table = table_of(raw := files.get(FLOW_FILE, EMPTY_FLOW))
            inputs = {n: one for n, one in table.get("inputs", {}).items() if n.lower() != ITEM}
            table["inputs"] = {**inputs, ITEM: {"space": batch.space, "path": item}}
            files[FLOW_FILE] = as_toml(table, decode_text(raw)).encode()
        nodes[moved_id(node_id, batch.template, copy_id)] = files
    return nodes


def _digest_on_disk(directory: str) -> str | None:
    """A digest of all that a user may have put in a copy, notes too, or None without a copy."""
    if not is_plain_directory(directory):
        return "" if os.path.lexists(directory) else None
    files = {}
    for path, status in walk(directory):
        name = path.rpartition("/")[2]
        if stat.S_ISDIR(status.st_mode) or is_desktop_clutter(name) or name == BATCH_FILE:
            continue
        if not stat.S_ISREG(status.st_mode) or status.st_size > FLOW_LIMIT:
            return ""
        with open(under(directory, path), "rb") as file:
            files[path] = file.read()
    return subtrees.digest_of_files(files)


def _compare(
    map_root: str, at: str, before: BatchRecord | None, after: BatchRecord, force: bool
) -> Expansion:
    """What is to become of each copy. Refuses if a user's work would be lost."""
    made = before.copies if before else {}
    # Another version of swaw may write the same copy in other bytes, which is no reason to refuse.
    source_of = operator.attrgetter("template", "template_digest", "space")
    is_same_source = before and source_of(before) == source_of(after)
    result = Expansion()
    problems = []
    for name in sorted({*made, *after.copies}):
        copy_id = f"{at}/{name}"
        old, new = made.get(name), after.copies.get(name)
        path = under(map_root, copy_id)
        found = _digest_on_disk(path)
        if found is None:
            if new:
                result.added.append(copy_id)
        elif new and found == new.digest:
            result.unchanged.append(copy_id)
        elif old is None:
            message = f"{copy_id} exists, and this batch did not make it; move or remove it"
            problems.append(Problem("exists", message, (copy_id,), path))
        elif found == old.digest or force:
            group = result.updated if new else result.removed
            group.append(copy_id)
        elif new == old or (is_same_source and new and new.item == old.item):
            result.edited.append(copy_id)
        else:
            cause = f"{copy_id} was edited, and would be {'replaced' if new else 'removed'}"
            step = "save your change elsewhere, then remove the copy or add --force"
            problems.append(Problem("edited-copy", f"{cause}; {step}", (copy_id,), path))
    if problems:
        raise Refusal(*problems)
    return result


def _moves(
    map_root: str, staged: str, at: str, record: BatchRecord, result: Expansion
) -> list[Move]:
    old, new = under(staged, "old"), under(staged, "new")
    record_path = f"{at}/{BATCH_FILE}"
    os.makedirs(under(new, at), exist_ok=True)
    write_new(under(new, record_path), record.to_bytes())
    if not os.path.isdir(under(map_root, at)):
        return [(under(new, at), under(map_root, at))]
    going = [*result.removed, *result.updated]
    if os.path.exists(under(map_root, record_path)):
        going.append(record_path)
    coming = [*result.added, *result.updated, record_path]
    moves = [(under(map_root, path), under(old, path)) for path in going]
    return moves + [(under(new, path), under(map_root, path)) for path in coming]
