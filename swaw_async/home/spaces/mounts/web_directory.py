"""Reads all the pages of one directory of a web server.

fsspec's own listing takes sort links for files, leaves names percent-encoded, and loses those
that begin with `http` or hold an apostrophe.
"""

import re
from collections import deque
from collections.abc import Iterable
from urllib.parse import urlsplit

from swaw_async.home.spaces.mounts.addresses import (
    as_directory,
    origin,
    parameters_of,
    path_of,
    shown,
)
from swaw_async.home.spaces.mounts.faults import RemoteFault
from swaw_async.home.spaces.mounts.pages import Link, Page
from swaw_async.home.spaces.mounts.paging import (
    Continuation,
    continuations,
    has_pager_without_links,
)
from swaw_async.home.spaces.mounts.sign_in import (
    check_dead_link,
    check_directory_page,
    may_be_a_portal,
    shows_empty_directory,
)
from swaw_async.home.spaces.mounts.web_client import HTML_TYPES, Answer, WebClient

MAX_PAGES = 10_000
MAX_PAGES_WITHOUT_NEWS = 50
_only_fetches = re.compile(r"v|ver|version|rev|t|ts|_|download|dl|raw|inline|lang|locale").fullmatch


def _beneath(directory: str, links: Iterable[Link]) -> list[tuple[str, Link]]:
    """The links that lead beneath a directory, with their names. A directory's ends in a slash."""
    addresses = ((origin(link.address) + path_of(link.address), link) for link in links)
    return [
        (address.removeprefix(directory), link)
        for address, link in addresses
        if address != directory and address.startswith(directory)
    ]


class WebDirectory:
    """A directory, whose `read` gives the address of each name in it or fails.

    After that, `is_doubtful` says that one of its pages may have been no listing, and
    `names_of_actions` has the names with a link that was not followed for its query.
    """

    def __init__(self, client: WebClient, url: str) -> None:
        self.is_doubtful = False
        self.names_of_actions: set[str] = set()
        self._client = client
        self._url = url
        self._spellings: list[str] = []
        self._addresses: dict[str, str] = {}
        # Each waiting page comes with the names on the page that led to it.
        self._pending: deque[tuple[Continuation, set[str]]] = deque()
        self._seen = {url}

    def read(self) -> dict[str, str]:
        answer, body = self._get(self._url)
        # The pages of a tree that has moved may still spell out its old address.
        self._spellings = [as_directory(answer.url), as_directory(self._url)]
        page = Page(answer.url, body)
        names, further = self._take(answer, page)
        if not further and has_pager_without_links(page):
            raise self._incomplete("its pages are turned with a form or a script")
        self._queue(answer, further, names)
        pages = without_news = 0
        while self._pending:
            has_news = self._read_further(*self._pending.popleft())
            pages += 1
            without_news = 0 if has_news else without_news + 1
            if pages >= MAX_PAGES or without_news >= MAX_PAGES_WITHOUT_NEWS:
                raise self._incomplete("its pages do not come to an end")
        return self._addresses

    def _get(self, address: str) -> tuple[Answer, bytes]:
        from aiohttp import ClientResponseError

        try:
            return self._client.read(address)
        except ClientResponseError as error:
            if error.status in (404, 410):
                check_dead_link(address, str(error.request_info.url))
            if address != self._url and error.status:
                raise self._incomplete(
                    f"{shown(address)} answers with HTTP {error.status}"
                ) from None
            raise

    def _read_further(self, link: Continuation, earlier_names: set[str]) -> bool:
        """Takes in a further page, and says whether it had a new name."""
        answer, body = self._get(link.address)
        if link.is_document and answer.media_type not in HTML_TYPES:
            return False
        if answer.redirects and answer.url == self._url and not link.is_ahead:
            return False  # The first page has a number too.
        known = len(self._addresses)
        page = Page(answer.url, body)
        names, further = self._take(answer, page, is_document=link.is_document)
        if link.is_ahead and not (names or shows_empty_directory(answer, page)):
            raise self._incomplete(f"{shown(link.address)} is no listing")
        if link.is_ahead and names and names == earlier_names:
            raise self._incomplete("its next page repeats the one before")
        has_news = len(self._addresses) > known
        if has_news or not link.is_document:
            self._queue(answer, further, names)
        return has_news

    def _take(
        self, answer: Answer, page: Page, *, is_document: bool = False
    ) -> tuple[set[str], list[Continuation]]:
        """Adds a page's entries. Gives their names, and the further pages."""
        further = continuations(answer, page, self._spellings)
        pagers = {one.address for one in further if not one.is_document}
        links = [link for link in page.links if link.address not in pagers]
        new, old = self._spellings
        entries = self._entries(_beneath(new, links)) or self._entries(_beneath(old, links))
        check_directory_page(answer, page, entries.values())
        is_listing = entries or is_document or shows_empty_directory(answer, page)
        if not is_listing or may_be_a_portal(answer, page):
            self.is_doubtful = True
        for name, link in entries.items():
            address = link.address.partition("?")[0] if name.endswith("/") else link.address
            self._addresses.setdefault(name, address)
        self._seen.add(answer.url)
        return set(entries), further

    def _entries(self, named: list[tuple[str, Link]]) -> dict[str, Link]:
        entries: dict[str, Link] = {}
        for name, link in named:
            if "?" not in link.address:
                entries[name] = link
            elif link.shows_its_name or all(map(_only_fetches, parameters_of(link.address))):
                entries.setdefault(name, link)
            elif as_directory(link.address) not in self._spellings:
                self.names_of_actions.add(name)
        return entries

    def _queue(self, answer: Answer, further: list[Continuation], names: set[str]) -> None:
        hosts = {urlsplit(one).netloc for one in (self._url, answer.url)}
        for one in further:
            if urlsplit(one.address).netloc not in hosts:
                if one.is_ahead:
                    raise self._incomplete(f"it goes on at another server, {shown(one.address)}")
            elif one.address not in self._seen:
                self._seen.add(one.address)
                self._pending.append((one, names))

    def _incomplete(self, why: str) -> RemoteFault:
        cause = f"{shown(self._url)} is listed in pages and cannot be read whole, as {why}"
        return RemoteFault(cause, "mount its files or an archive of them instead")
