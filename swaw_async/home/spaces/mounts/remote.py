"""Reads a remote through fsspec, which takes its credentials from this process's environment."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from swaw_async.home.spaces.mounts.busy import OnWait
from swaw_async.home.spaces.mounts.faults import RemoteFault, with_causes
from swaw_async.home.spaces.mounts.http import WebTree
from swaw_async.home.spaces.mounts.listing import RemoteFile, RemoteListing
from swaw_async.home.spaces.mounts.s3 import honour_retry_after, s3_fault
from swaw_async.home.spaces.mounts.urls import chain, refuse_secrets, without_secrets
from swaw_async.home.spaces.mounts.web_client import WEB_PROTOCOLS, web_options
from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse

_THREADS = 8
_CACHES = ("simplecache", "filecache", "blockcache", "cached")
_ARCHIVES_WITHOUT_CHECKSUMS = {"tar", "libarchive"}
_CHUNK_BYTES = 1024 * 1024


def _protocols(url: str) -> list[str]:
    *outer, last = chain(url)
    return [link.partition("://")[0] for link in (*outer, last if "://" in last else "file")]


def check_protocols(url: str, purpose: str = "mounting a URL") -> None:
    """Refuses a URL that this installation could not read. It contacts nothing."""
    refuse_secrets(url)
    try:
        import fsspec
    except ImportError:
        message = f"{purpose} needs fsspec; run `pip install 'swaw-async[mounts]'`"
        raise refuse("missing-extra", message) from None
    for protocol in _protocols(url):
        try:
            fsspec.get_filesystem_class(protocol)
        except ImportError as error:
            advice = str(error) if error.args and error.args[0] else str(error.__cause__)
            message = f"a package for {protocol}:// is missing; fsspec says: {advice}"
            raise refuse("missing-extra", message) from None
        except ValueError:
            known = fsspec.available_protocols()
            step = did_you_mean(protocol, known, "use one such as s3, gs, https, sftp or zip")
            message = f"fsspec knows no protocol {quoted(protocol)}; {step}"
            raise refuse("invalid-mount", message) from None


def _without_outer_caches(url: str) -> str:
    """The copy is a cache already, and another would hide what kind of remote lies behind it."""
    links = chain(url)
    while len(links) > 1 and links[0].removesuffix("://") in _CACHES:
        del links[0]
    return "::".join(links)


def _open_system(url: str, web: dict[str, Any]) -> tuple[Any, str]:
    """The file system of a URL and the path in it, with nothing kept from an earlier sync."""
    import fsspec

    protocols = _protocols(url)
    fresh = {"skip_instance_cache": True}
    inner: dict[str, dict[str, Any]] = {}
    for protocol in protocols[1:]:
        inner[protocol] = dict(web if protocol in WEB_PROTOCOLS else fresh)
        if protocol in _CACHES:  # A configured directory would keep a replaced archive.
            inner[protocol]["cache_storage"] = "TMP"
    if protocols[0] == "tar" and url.endswith(".tgz"):  # fsspec knows only .tar.gz.
        inner["tar"] = {"compression": "gzip"}
    system, path = fsspec.core.url_to_fs(url, **fresh, **inner)
    return system, path


def _archive_digest(system: Any) -> str:
    digest = hashlib.sha256()
    system.fo.seek(0)
    while chunk := system.fo.read(_CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()[:32]


class Remote:
    """A remote to list and fetch from. Nothing here writes to it."""

    def __init__(self, url: str, on_wait: OnWait) -> None:
        check_protocols(url)
        self._url = url
        url = _without_outer_caches(url)
        self._protocols = _protocols(url)
        self._tree: WebTree | None = None
        self.threads = _THREADS
        with self._refusing_failure("open"):
            if self._protocols[0] in WEB_PROTOCOLS:
                self._tree = WebTree(url, web_options(url, on_wait))
            else:
                self._open(url, on_wait)

    def _open(self, url: str, on_wait: OnWait) -> None:
        last = chain(url)[-1]
        web = web_options(last, on_wait) if self._protocols[-1] in WEB_PROTOCOLS else {}
        try:
            self._system, self._path = _open_system(url, web)
        except Exception:
            if web:
                WebTree(last, web).explain_unreadable_archive()
            raise
        if self._protocols[0] in ("s3", "s3a"):
            honour_retry_after(self._system, on_wait)
        if not self._system.async_impl:  # It has one connection or one open archive.
            self.threads = 1

    @contextlib.contextmanager
    def _refusing_failure(self, action: str) -> Iterator[None]:
        """Turns any error into a refusal, since each protocol's library has its own."""
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            for one in with_causes(error):
                if fault := one if isinstance(one, RemoteFault) else s3_fault(one):
                    raise refuse("sync-failed", f"cannot {action} {self._url}: {fault}") from None
            if "range requests" in str(error):
                cause = f"the server of {self._url} cannot send a part of a file"
                step = "put simplecache:: before the address, which downloads it whole"
                raise refuse("sync-failed", f"{cause}; {step}") from None
            cause = without_secrets(f"{type(error).__name__}: {error}".removesuffix(": "))[:400]
            step = "check the URL, the connection and the credentials, and sync again"
            raise refuse("sync-failed", f"cannot {action} {self._url} ({cause}); {step}") from None

    def list_into(self, listing: RemoteListing) -> None:
        with self._refusing_failure("list"):
            if self._tree:
                self._tree.list_into(listing, self.threads)
            else:
                self._list(listing)
                self._distrust_members_times(listing)
        listing.drop_clashes()

    def _distrust_members_times(self, listing: RemoteListing) -> None:
        """A reproducible archive gives its members the same time in every release."""
        outermost = self._protocols[0]
        if outermost == "tar":
            listing.mark_all(_archive_digest(self._system))
        elif outermost != "zip" and _ARCHIVES_WITHOUT_CHECKSUMS.intersection(self._protocols):
            listing.mark_all(None)

    def _list(self, listing: RemoteListing) -> None:
        from fsspec.asyn import AsyncFileSystem

        system = self._system
        root = self._path.rstrip("/") or self._path
        prefix = root.strip("/") + "/" if root.strip("/") else ""
        # An object store lists everything in one sweep. fsspec's general `find` passes over a
        # directory that fails to list, whose files would then seem deleted.
        is_flat = getattr(type(system), "_find", AsyncFileSystem._find) is not AsyncFileSystem._find
        pending = [root]
        while pending:
            directory = pending.pop()
            if is_flat:
                infos = system.find(directory, detail=True).values()
            else:
                infos = system.ls(directory, detail=True)
            for info in infos:
                address = info["name"]
                # `tar -cf data.tar .` begins every name with `./`.
                name = address.lstrip("/").removeprefix(prefix).removeprefix("./")
                is_itself = address.strip("/") == directory.strip("/")
                if info["type"] != "directory" and (info.get("size") or address[-1:] != "/"):
                    listing.add(name.rpartition("/")[2] if is_itself else name, address, info)
                elif not (is_flat or is_itself) and (
                    address == "." or listing.admits(name.removesuffix("/"))
                ):
                    pending.append(address)

    def fetch(
        self, path: str, file: RemoteFile, destination: str, on_bytes: Callable[[int], None]
    ) -> None:
        from fsspec.callbacks import Callback

        callback = Callback()
        callback.relative_update = lambda inc=1: on_bytes(inc)
        with self._refusing_failure(f"fetch {quoted(path)} from"):
            if self._tree:
                self._tree.fetch(path, file.address, destination, callback)
            else:
                self._system.get_file(file.address, destination, callback=callback)
