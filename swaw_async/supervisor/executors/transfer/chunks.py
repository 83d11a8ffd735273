"""Carries trees of files between machines, in parcels of bounded size. Everything here blocks."""

import os
import stat
import sys
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from swaw_async.system.files import O_BINARY, is_link, under, write_all
from swaw_async.system.trees import walk

PARCEL_BYTES = 2 * 1024 * 1024
ANYWHERE = ""
_CHUNK = 512 * 1024
_ENTRY_WEIGHT = 512
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | O_BINARY

# ("directory", name, mode), ("link", name, text), ("inner-link", name, tree, path in the tree),
# or ("file", name, mode) followed by any number of ("data", bytes) and one ("end", mtime).
Entry = Sequence[Any]


class Parcel(NamedTuple):
    entries: Sequence[Entry] = ()
    is_last: bool = True


class Source(NamedTuple):
    """A file or a directory, and its name at the other end.

    A link that leads out of the directory travels as what it leads to, if that lies in
    `follow_into`. ANYWHERE sets no such bound.
    """

    name: str
    path: str
    without: Collection[str] = ()
    follow_into: str | None = None


class BadParcel(Exception):
    """It names a place where nothing may be written."""


def _file(name: str, path: str) -> Iterator[Entry]:
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        yield "file", name, status.st_mode
        while chunk := file.read(_CHUNK):
            yield "data", chunk
    yield "end", status.st_mtime_ns


def _is_within(path: str, root: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(root, ""))


def _tree(source: Source, above: frozenset[str] = frozenset()) -> Iterator[Entry]:
    if os.path.isfile(source.path):
        yield from _file(source.name, source.path)
        return
    root = os.path.realpath(source.path)
    yield "directory", source.name, os.stat(root).st_mode
    for relative, status in walk(root, source.without):
        name, path = f"{source.name}/{relative}", under(root, relative)
        if is_link(status):
            text, real = os.readlink(path), os.path.realpath(path)
            is_content = os.path.isfile(real) or (os.path.isdir(real) and real not in above)
            bound = source.follow_into
            is_followed = bound is not None and (bound == ANYWHERE or _is_within(real, bound))
            if is_followed and is_content and not _is_within(real, root):
                yield from _tree(Source(name, real, (), bound), above | {root})
            elif os.path.isabs(text) and _is_within(os.path.normpath(text), root):
                inner = os.path.relpath(text, root).replace(os.sep, "/")
                yield "inner-link", name, source.name, inner
            else:
                yield "link", name, text
        elif stat.S_ISDIR(status.st_mode):
            yield "directory", name, status.st_mode
        elif stat.S_ISREG(status.st_mode):
            yield from _file(name, path)


def pack(sources: Iterable[Source]) -> Generator[Parcel, None, None]:
    """At least one parcel. Sockets and pipes are left behind."""
    entries: list[Entry] = []
    size, made = 0, set()
    for source in sources:
        parts = source.name.split("/")
        for parent in ("/".join(parts[:count]) for count in range(1, len(parts))):
            if parent not in made:
                made.add(parent)
                entries.append(("directory", parent, 0o755))
        for entry in _tree(source):
            entries.append(entry)
            size += len(entry[1]) if entry[0] == "data" else _ENTRY_WEIGHT
            if size >= PARCEL_BYTES:
                yield Parcel(entries, False)
                entries, size = [], 0
    yield Parcel(entries, True)


class Unpacker:
    """Writes only new names, in directories that it made itself, so never through a link.

    `homes` says where a tree will lie in the end, if not here, for absolute links within it.
    """

    def __init__(self, root: str, homes: dict[str, str] | None = None) -> None:
        self._root = root
        self._homes = homes or {}
        self._directories = {""}
        self._open: tuple[int, str] | None = None

    def _place(self, name: str) -> str:
        parent, _, last = name.rpartition("/")
        forbidden = "\0\\:" if sys.platform == "win32" else "\0"
        if (
            parent not in self._directories
            or name.startswith("/")
            or last in ("", ".", "..")
            or any(character in last for character in forbidden)
        ):
            raise BadParcel(f"{name!r} is no path in the node's directory")
        return under(self._root, name)

    def unpack(self, parcel: Parcel) -> None:
        for kind, *details in parcel.entries:
            if kind in ("data", "end") and self._open is not None:
                descriptor, path = self._open
                if kind == "data":
                    write_all(descriptor, details[0])
                else:
                    self.close()
                    os.utime(path, ns=(details[0], details[0]))
            elif kind in ("directory", "file", "link", "inner-link") and self._open is None:
                try:
                    self._create(kind, *details)
                except FileExistsError:
                    raise BadParcel(f"{details[0]!r} is there twice, in some letter case") from None
                except UnicodeError:
                    raise BadParcel(f"{details[0]!r} is not in this system's encoding") from None
            else:
                raise BadParcel(f"an entry of the kind {kind!r} is out of place")

    def _create(self, kind: str, name: str, detail: Any, inner: str = "") -> None:
        path = self._place(name)
        if kind == "directory":
            os.mkdir(path)
            os.chmod(path, detail & 0o777 | stat.S_IRWXU)
            self._directories.add(name)
        elif kind == "file":
            self._open = os.open(path, _CREATE, 0o600), path
            os.chmod(path, detail & 0o777)
        elif kind == "link":
            os.symlink(detail, path)
        else:
            home = self._homes.get(detail) or under(self._root, detail)
            os.symlink(os.path.normpath(under(home, inner)), path)

    def close(self) -> None:
        if self._open is not None:
            descriptor, self._open = self._open[0], None
            os.close(descriptor)
