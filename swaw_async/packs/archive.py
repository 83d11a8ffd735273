"""The pack file: a zip archive whose first member lists every other with its hash."""

import contextlib
import hashlib
import io
import json
import os
import shutil
import stat
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import Field

from swaw_async.home.maps.listing import FILE_LIMITS
from swaw_async.home.maps.subtrees import Nodes
from swaw_async.home.modules.releases import Release, verify_directory
from swaw_async.protocol.documents import Document, checked_by, parse_json
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.names import id_fault, is_segment, module_id_fault
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.skill import MANIFEST_FILE
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import hash_file, replace, scratch_name, sync_to_disk, under

PACK_SCHEMA = "swaw.async.pack/v1"
INDEX_FILE = "swaw-pack.json"
MAX_BYTES = 2000 * 1024**2
MAX_MAP_BYTES = 128 * 1024**2
MAX_FILES = 60_000
_MAX_INDEX_BYTES = 32 * 1024**2
_CHUNK = 1024 * 1024
_NodeId = Annotated[str, checked_by(id_fault)]


class Pack(NamedTuple):
    root: str
    nodes: Nodes
    releases: Sequence[Release]


class _PackIndex(Document):
    format: Literal["swaw.async.pack/v1"] = Field(alias="schema")
    root: _NodeId
    nodes: list[_NodeId]
    files: dict[str, str]


def damaged(cause: str) -> Refusal:
    return refuse("damaged-pack", f"this is no sound pack: {cause}; ask its maker for a new one")


def _check_size(files: int, size: int = 0, map_size: int = 0) -> None:
    for amount, limit, what in (
        (files, MAX_FILES, f"{MAX_FILES:,} files or nodes"),
        (size, MAX_BYTES, f"{MAX_BYTES >> 20:,} MiB"),
        (map_size, MAX_MAP_BYTES, f"{MAX_MAP_BYTES >> 20} MiB of node files"),
    ):
        if amount > limit:
            raise refuse("too-large", f"the pack holds over {what}; pack a smaller subtree")


def write_pack(pack: Pack, path: str) -> str:
    """Writes the file and returns its SHA-256. Nothing is compressed, as zlib's bytes vary."""
    texts: dict[str, bytes] = {}
    for node_id, files in pack.nodes.items():
        texts |= {f"map/{node_id}/{name}": content for name, content in files.items()}
    map_size = sum(map(len, texts.values()))
    programs = {}
    for release in pack.releases:
        stem = f"modules/{release.module}/{release.platform}/{release.version}"
        programs[f"{stem}/{release.executable}"] = release
        texts[f"{stem}/{MANIFEST_FILE}"] = Path(release.directory, MANIFEST_FILE).read_bytes()
    size = sum(map(len, texts.values())) + sum(release.length for release in pack.releases)
    _check_size(max(len(texts) + len(programs), len(pack.nodes)), size, map_size)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in texts.items()}
    digests |= {name: release.sha256 for name, release in programs.items()}
    index = {"schema": PACK_SCHEMA, "root": pack.root, "nodes": sorted(pack.nodes)}
    texts[INDEX_FILE] = json.dumps({**index, "files": digests}, indent=1, sort_keys=True).encode()
    scratch = scratch_name(path)
    try:
        with ZipFile(scratch, "x") as archive:
            for name in (INDEX_FILE, *sorted(digests)):
                entry = ZipInfo(name)
                entry.create_system = 3  # Unix, whichever system writes the pack.
                entry.external_attr = (stat.S_IFREG | (0o755 if name in programs else 0o644)) << 16
                if name in texts:
                    archive.writestr(entry, texts[name])
                    continue
                with open(programs[name].path, "rb") as file, archive.open(entry, "w") as member:
                    shutil.copyfileobj(file, member, _CHUNK)
        digest = hash_file(scratch)[1]
        replace(scratch, path)
    except OSError as error:
        error.filename = path if error.filename in (None, scratch) else error.filename
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
    return digest


class _BoundedReader(io.BufferedReader):
    """Refuses huge reads: zipfile reads the whole directory at once, whatever size it states."""

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > _MAX_INDEX_BYTES:
            _check_size(MAX_FILES + 1)  # Only too many files make a directory this large.
        return super().read(size)


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError) as error:
        raise damaged(f"it cannot be read as a zip archive ({str(error)[:200]})") from None


def read_pack(path: str, modules: str) -> Pack:
    """Reads and verifies a pack. Its releases are written beneath the new directory `modules`."""
    if not os.path.isfile(path):
        raise refuse("io", "there is no such file; name one that `swaw pack` wrote", file=path)
    try:
        with _BoundedReader(io.FileIO(path)) as file:
            with _as_damage():
                archive = ZipFile(file)
            return _read(archive, modules)
    except Refusal as refusal:
        raise refusal.at(path) from None


def _read(archive: ZipFile, modules: str) -> Pack:
    members = _checked_members(archive)
    text = b"".join(_chunks(archive, members.pop(INDEX_FILE), None))
    try:
        index = parse_json(text, _PackIndex)
    except Refusal as refusal:
        cause = refusal.problems[0].message.partition(";")[0]
        raise damaged(f"in {INDEX_FILE}, {cause} (is it from a newer swaw?)") from None
    _check_size(len(index.nodes))
    if (odd := min(members.keys() ^ index.files.keys(), default=None)) is not None:
        raise damaged(f"{quoted(odd)} is {'not listed' if odd in members else 'missing'}")
    nodes: Nodes = {node_id: {} for node_id in index.nodes}
    if index.root not in nodes or not all("/" in node_id for node_id in nodes):
        raise damaged("its list of nodes lacks its root, or names a whole map")
    releases = set()
    for name, member in members.items():
        area, _, rest = name.partition("/")
        directory, _, file_name = rest.rpartition("/")
        if area == "map":
            if directory not in nodes:
                raise damaged(f"{quoted(name)} belongs to no node")
            nodes[directory][file_name] = b"".join(_chunks(archive, member, index.files[name]))
            continue
        releases.add(directory)
        os.makedirs(under(modules, directory), exist_ok=True)
        mode = 0o666 if file_name == MANIFEST_FILE else 0o777
        with open(under(modules, rest), "xb", opener=partial(os.open, mode=mode)) as file:
            file.writelines(_chunks(archive, member, index.files[name]))
            file.flush()
            sync_to_disk(file.fileno())
    return Pack(index.root, nodes, [_verified(modules, one) for one in sorted(releases)])


def _checked_members(archive: ZipFile) -> dict[str, ZipInfo]:
    """The members by name. Their sizes can be trusted, as zipfile never yields more."""
    entries = archive.infolist()
    in_map = sum(entry.file_size for entry in entries if entry.filename.startswith("map/"))
    in_all = sum(entry.file_size for entry in entries if entry.filename != INDEX_FILE)
    _check_size(len(entries) - 1, in_all, in_map)
    members = {}
    for entry in entries:
        name = entry.orig_filename
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise damaged(f"{quoted(name)} is a link, or otherwise no regular file")
        if (limit := _limit_of(name)) is None:
            raise damaged(f"the path {quoted(name)} leads outside the map and the modules")
        if entry.file_size > limit:
            raise damaged(f"{quoted(name)} is larger than {limit // 1024:,} KiB")
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise damaged(f"{quoted(name)} is compressed in an unknown way")
        if name in members:
            raise damaged(f"{quoted(name)} stands twice")
        members[name] = entry
    if INDEX_FILE not in members:
        raise damaged(f"it has no {INDEX_FILE}")
    return members


def _limit_of(name: str) -> int | None:
    """The most bytes that a member may have, or None if a pack has no place for its name."""
    match name.split("/"):
        case [only] if only == INDEX_FILE:
            return _MAX_INDEX_BYTES
        case ["map", *node, file] if not id_fault("/".join(node)):
            return FILE_LIMITS.get(file)
        case ["modules", *module, platform, version, file] if not module_id_fault("/".join(module)):
            if is_segment(platform) and parse_version(version) and is_segment(file):
                return MAX_BYTES
    return None


def _chunks(archive: ZipFile, member: ZipInfo, sha256: str | None) -> Iterator[bytes]:
    """A member's bytes. Once the last is taken, they are checked against the hash."""
    digest = hashlib.sha256()
    with _as_damage(), archive.open(member) as source:
        while chunk := source.read(_CHUNK):
            digest.update(chunk)
            yield chunk
    if sha256 not in (None, digest.hexdigest()):
        raise damaged(f"{quoted(member.filename)} differs from its recorded sha256")


def _verified(modules: str, directory: str) -> Release:
    module, platform, version = directory.rsplit("/", 2)
    if platform != platform_target_id():
        message = f"{module} {version} is for {platform}, and this is {platform_target_id()}"
        raise refuse("wrong-platform", f"{message}; ask for a pack made on such a machine")
    try:
        return verify_directory(under(modules, directory), module, version, platform)
    except Refusal as refusal:
        raise damaged(refusal.problems[0].message.partition(". Restore")[0]) from None
