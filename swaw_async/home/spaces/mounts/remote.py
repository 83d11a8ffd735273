"""Reads a remote through fsspec, which takes its credentials from this process's environment."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

from swaw_async.home.spaces.mounts.http import list_http
from swaw_async.home.spaces.mounts.listing import RemoteFile, RemoteListing
from swaw_async.home.spaces.mounts.urls import chain, refuse_secrets, without_secrets
from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse

_THREADS = 8
_WEB = ("http", "https")
_SILENT_SECONDS = 60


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


def _web_options() -> dict[str, Any]:
    from fsspec.config import conf

    # aiohttp would end any transfer after five minutes, and ignore proxies and .netrc.
    timeout = importlib.import_module("aiohttp").ClientTimeout(
        total=None, sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS
    )
    client = {"timeout": timeout, "trust_env": True}
    for protocol in _WEB:
        client |= conf.get(protocol, {}).get("client_kwargs", {})
    return {"client_kwargs": client}


class Remote:
    """A remote to list and fetch from. Nothing here writes to it."""

    def __init__(self, url: str) -> None:
        check_protocols(url)
        import fsspec

        self._url = url
        protocols = _protocols(url)
        self._is_web = protocols[0] in _WEB
        fresh = {"skip_instance_cache": True}
        with self._refusing_failure("open"):
            if self._is_web:
                options = {"encoded": True, **fresh, **_web_options()}
                self._system = fsspec.filesystem("http", **options)
                self._path = url
            else:
                inner = {
                    one: fresh | (_web_options() if one in _WEB else {}) for one in protocols[1:]
                }
                if protocols[0] == "tar" and url.endswith(".tgz"):  # fsspec knows only .tar.gz.
                    inner["tar"] = {"compression": "gzip"}
                self._system, self._path = fsspec.core.url_to_fs(url, **fresh, **inner)
        # A file system that is not async has one connection or one open archive.
        self.threads = _THREADS if self._system.async_impl else 1

    @contextlib.contextmanager
    def _refusing_failure(self, action: str) -> Iterator[None]:
        """Turns any error into a refusal, since each protocol's library has its own."""
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            cause = without_secrets(f"{type(error).__name__}: {error}".removesuffix(": "))[:400]
            step = "check the URL, the connection and the credentials, and sync again"
            raise refuse("sync-failed", f"cannot {action} {self._url} ({cause}); {step}") from None

    def list_into(self, listing: RemoteListing) -> None:
        with self._refusing_failure("list"):
            if self._is_web:
                list_http(self._system, self._path, listing, self.threads)
            else:
                self._list(listing)
        listing.drop_clashes()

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
        options: dict[str, Any] = {"callback": callback}
        if self._is_web and path.lower().endswith((".gz", ".tgz")):
            # Some servers call such a file's own compression its Content-Encoding.
            headers = {**self._system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
            options |= {"auto_decompress": False, "headers": headers}
        with self._refusing_failure(f"fetch {quoted(path)} from"):
            self._system.get_file(file.address, destination, **options)
