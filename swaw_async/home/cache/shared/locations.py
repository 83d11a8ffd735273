"""Where a shared cache keeps its archives: in a directory, or at any URL that fsspec knows."""

import contextlib
import os
from typing import IO, Protocol

from swaw_async.home.cache.shared.archive import OnProgress
from swaw_async.home.spaces.mounts.urls import local_directory
from swaw_async.system import files
from swaw_async.system.trees import CHUNK

_VERSION = "v2"
# The smallest part of an upload that S3 takes.
_UPLOAD_PART = 5 * 1024**2


class Location(Protocol):
    # Whether several threads may use it at once.
    is_concurrent: bool

    def has(self, key: str) -> bool: ...

    def get(self, key: str, path: str, on_progress: OnProgress) -> None:
        """Copies an archive to a local file. One that is not there is a FileNotFoundError."""

    def put(self, key: str, path: str, on_progress: OnProgress) -> None: ...

    def remove(self, key: str) -> None: ...


def open_location(url: str, *, may_create: bool) -> Location:
    directory = local_directory(url)
    if directory is not None and not (may_create or os.path.isdir(directory)):
        raise FileNotFoundError("there is no such directory")
    return _Remote(url) if directory is None else _Directory(directory)


def _copy(source: IO[bytes], destination: IO[bytes], on_progress: OnProgress) -> None:
    while chunk := source.read(CHUNK):
        destination.write(chunk)
        on_progress(len(chunk))


class _Directory:
    is_concurrent = True

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, _VERSION)

    def has(self, key: str) -> bool:
        return os.path.isfile(os.path.join(self._root, key))

    def get(self, key: str, path: str, on_progress: OnProgress) -> None:
        with open(os.path.join(self._root, key), "rb") as source, open(path, "wb") as destination:
            _copy(source, destination, on_progress)

    def put(self, key: str, path: str, on_progress: OnProgress) -> None:
        os.makedirs(self._root, exist_ok=True)
        scratch = files.scratch_name(os.path.join(self._root, key))
        try:
            with open(path, "rb") as source, open(scratch, "xb") as destination:
                _copy(source, destination, on_progress)
            files.replace(scratch, os.path.join(self._root, key))
        finally:
            files.remove_tree(scratch)

    def remove(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(self._root, key))


class _Remote:
    def __init__(self, url: str) -> None:
        from swaw_async.home.spaces.mounts.remote import check_protocols

        check_protocols(url, "a shared cache at a URL")
        import fsspec

        self._system, root = fsspec.core.url_to_fs(url, use_listings_cache=False)
        self._root = f"{root.rstrip('/')}/{_VERSION}"
        self._is_web = url.startswith(("http://", "https://"))
        # A file system that is not async has one connection.
        self.is_concurrent = bool(self._system.async_impl)

    def has(self, key: str) -> bool:
        return bool(self._system.isfile(f"{self._root}/{key}"))

    def get(self, key: str, path: str, on_progress: OnProgress) -> None:
        from fsspec.callbacks import Callback

        callback = Callback()
        callback.relative_update = lambda inc=1: on_progress(inc)
        self._system.get_file(f"{self._root}/{key}", path, callback=callback)

    def put(self, key: str, path: str, on_progress: OnProgress) -> None:
        name = f"{self._root}/{key}"
        if self._is_web:
            self._system.put_file(path, name, method="put")
            return
        if not self.is_concurrent:  # On an object store, this would create the bucket.
            self._system.makedirs(self._root, exist_ok=True)
        with open(path, "rb") as source, self._system.open(name, "wb", _UPLOAD_PART) as destination:
            _copy(source, destination, on_progress)

    def remove(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._system.rm_file(f"{self._root}/{key}")
