"""Lists a web server's directory pages.

fsspec's own listing takes sort links for files, leaves names percent-encoded, and loses those
that begin with `http` or hold an apostrophe.
"""

import functools
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from swaw_async.home.spaces.mounts.listing import RemoteListing
from swaw_async.system.threads import map_on_threads

_encoded = functools.partial(quote, safe="%/:?=&@[]!$'()*+,;", errors="surrogateescape")
_decoded = functools.partial(unquote, errors="surrogateescape")


class _LinkParser(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.found: list[str] = []
        self.feed(page.decode(errors="surrogateescape"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.found.append(link)


def _is_directory(info: Mapping[str, Any]) -> bool:
    """Whether the answer was a directory page. A server sends `/data` on to `/data/`."""
    return info.get("mimetype") == "text/html" and urlsplit(info["url"]).path.endswith("/")


def _info(system: Any, url: str) -> dict[str, Any] | None:
    """What the server says of a URL, or None if it is dead. fsspec hides other failures too."""
    try:
        return dict(system.info(url))
    except FileNotFoundError as error:
        if getattr(error.__cause__, "status", None) in (404, 410):
            return None
        raise (error.__cause__ or error) from None


def _children(system: Any, url: str) -> dict[str, str]:
    """The address of each name that a page links to beneath itself."""
    children = {}
    base = _decoded(url)
    for link in _LinkParser(system.cat_file(url)).found:
        try:
            address = _encoded(urljoin(url, link.partition("#")[0]))
        except ValueError:
            continue
        if "?" not in address and _decoded(address).startswith(base) and _decoded(address) != base:
            children[_decoded(address)[len(base) :]] = address
    return children


def list_http(system: Any, url: str, listing: RemoteListing, threads: int) -> None:
    url = _encoded(url.partition("#")[0])
    _, host, path, query, _ = urlsplit(url)
    if query or (path and not path.endswith("/")):
        info = _info(system, url)
        if info is None:
            raise FileNotFoundError(url)
        if not _is_directory(info):
            name = path.rstrip("/").rpartition("/")[2] or host.partition(":")[0]
            listing.add(_decoded(name), url, info)
            return
    pending = [("", url.partition("?")[0].rstrip("/") + "/")]
    seen = set()
    while pending:
        prefix, address = pending.pop()
        files = []
        for name, child in _children(system, address).items():
            relative = prefix + name.removesuffix("/")
            if relative not in seen and listing.admits(relative):
                seen.add(relative)
                if name.endswith("/"):
                    pending.append((relative + "/", child))
                else:
                    files.append((relative, child))
        infos = map_on_threads(lambda file: _info(system, file[1]), files, threads)
        for (relative, child), info in zip(files, infos, strict=True):
            if info is None:
                listing.skipped[relative] = "the server links to it but does not have it"
            elif _is_directory(info) and _decoded(info["url"]) == _decoded(child) + "/":
                pending.append((relative + "/", child + "/"))
            else:
                listing.add(relative, child, info)
