"""Lists and fetches the files that a web server offers at or beneath a URL."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from swaw_async.home.spaces.mounts.addresses import decoded, encoded, extension_of, name_of, path_of
from swaw_async.home.spaces.mounts.listing import RemoteListing
from swaw_async.home.spaces.mounts.pages import Page
from swaw_async.home.spaces.mounts.sign_in import (
    check_dead_link,
    check_file,
    has_index_heading,
    substitute_fault,
)
from swaw_async.home.spaces.mounts.web_client import HTML_TYPES, WebClient
from swaw_async.home.spaces.mounts.web_directory import WebDirectory
from swaw_async.system.threads import map_on_threads


def _is_page(info: Mapping[str, Any]) -> bool:
    return info.get("mimetype", "").strip().lower() in HTML_TYPES


class WebTree:
    """The files at or beneath one URL."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._client = WebClient(options)
        self._url = encoded(url.partition("#")[0])

    def list_into(self, listing: RemoteListing, threads: int) -> None:
        url = self._url
        _, host, path, query, _ = urlsplit(url)
        if query or (path and not path.endswith("/")):
            info = self._info(url)
            if info is None:
                raise FileNotFoundError(url)
            if not self._is_directory(url, info):
                name = path.rstrip("/").rpartition("/")[2] or host.partition(":")[0]
                _add_file(listing, decoded(name), url, info, path_of(url))
                return
        root_path = path_of(url).rstrip("/") + "/"
        pending = [("", url)]
        seen = set()
        while pending:
            prefix, address = pending.pop()
            files = []
            directory = WebDirectory(self._client, address)
            children = directory.read()
            if directory.is_doubtful:
                listing.doubtful.add(prefix)
            for name in directory.names_of_actions - children.keys():
                listing.skipped[prefix + name] = "its only link has a query that may be an action"
            for name, child in children.items():
                relative = prefix + name.removesuffix("/")
                if relative not in seen and listing.admits(relative):
                    seen.add(relative)
                    if name.endswith("/"):
                        pending.append((relative + "/", child))
                    else:
                        files.append((relative, child))
            infos = map_on_threads(self._info, [child for _, child in files], threads)
            for (relative, child), info in zip(files, infos, strict=True):
                if info is None:
                    listing.skipped[relative] = "the server links to it but does not have it"
                elif self._is_directory(child, info):
                    pending.append((relative + "/", child))
                else:
                    _add_file(listing, relative, child, info, root_path + relative)

    def _is_directory(self, url: str, info: Mapping[str, Any]) -> bool:
        """Whether a directory page answered. Most servers send `/data` on to `/data/`."""
        if not _is_page(info):
            return False
        if path_of(info["url"]).endswith("/"):
            return name_of(url) == name_of(info["url"]) or not extension_of(url)
        return not extension_of(url) and has_index_heading(Page(url, self._client.read(url)[1]))

    def fetch(self, path: str, address: str, destination: str, callback: Any) -> None:
        is_gzip = path.lower().endswith((".gz", ".tgz"))
        answer = self._client.download(address, destination, callback, is_gzip=is_gzip)
        check_file(answer, destination)

    def explain_unreadable_archive(self) -> None:
        """Raises if the server sends a web page in place of the archive, or turns us away."""
        info = self._info(self._url)
        if info and _is_page(info):
            raise substitute_fault(self._url, info["url"])

    def _info(self, url: str) -> dict[str, Any] | None:
        """What the server says of a URL, or None if it is dead."""
        from aiohttp import ClientResponseError

        try:
            return self._client.info(url)
        except ClientResponseError as error:
            if error.status not in (404, 410):
                raise
            check_dead_link(url, str(error.request_info.url))
            return None


def _add_file(
    listing: RemoteListing, path: str, address: str, info: Mapping[str, Any], usual_path: str
) -> None:
    """Lists a file, which lies at `usual_path` on the server unless a redirect moved it."""
    final_path = path_of(info["url"])
    if _is_page(info) and decoded(info["url"]) != decoded(address):
        # The size and version may be a sign-in page's. Only the download can tell.
        info = {"type": "file"}
    # Two releases to which `latest` points in turn may agree in size and time.
    listing.add(path, address, info, source="" if final_path == usual_path else final_path)
