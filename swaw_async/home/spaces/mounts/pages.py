"""Reads from a web page what a sync needs: its links, its words and its form fields."""

import contextlib
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import urljoin

from swaw_async.home.spaces.mounts.addresses import encoded, name_of

_HEADINGS = ("title", "h1", "h2")
# In an attribute that only a script follows. The second is how ASP.NET turns a page.
_LATER_PAGE = re.compile(r"[?&](page|offset)=([2-9]|[1-9][0-9])|'Page\$")


@dataclass(slots=True)
class Link:
    """An absolute address. `labels` are the words of its `rel`, `class`, `title` and the like."""

    address: str
    labels: frozenset[str]
    text: str = ""

    @property
    def shows_its_name(self) -> bool:
        """Whether the text is the name that the link leads to, as on a directory page."""
        text, name = self.text.strip(), name_of(self.address)
        text = (text.partition("?")[0] if "?" in self.address else text).rstrip("/@")
        if text.endswith("..>"):  # Apache and nginx shorten long names.
            return name.startswith(text.removesuffix("..>"))
        return text == name


class Page(HTMLParser):
    """A parsed page. `links` are its anchors, and `references` its `<link>` elements.

    `words` are those that a visitor reads outside the links.
    """

    def __init__(self, url: str, body: bytes) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.references: list[Link] = []
        self.headings: list[str] = []
        self.words: list[str] = []
        self.field_names: set[str] = set()
        self.has_password_field = False
        self.has_script = False
        self.has_scripted_pager = False
        self.refreshes_to = ""
        self._base = url
        self._open_link: Link | None = None
        self._is_in_heading = False
        self.feed(body.decode(errors="surrogateescape"))
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self.has_scripted_pager |= any(
            _LATER_PAGE.search(value)
            for name, value in values.items()
            if name in ("value", "onclick", "hx-get") or value.startswith("javascript:")
        )
        if tag == "a":
            self._open_link = self._add_link(self.links, values)
        elif tag == "img" and self._open_link:
            self._open_link.labels |= set(values.get("alt", "").lower().split())
        elif tag == "link":
            self._add_link(self.references, values)
        elif tag == "base":
            self._base = self._resolved(values.get("href", "")) or self._base
        elif tag in ("input", "select", "button"):
            # A search form carries the first page's number along.
            if not (values.get("type") == "hidden" and values.get("value") in ("0", "1")):
                self.field_names.add(values.get("name", "").lower())
            self.has_password_field |= values.get("type", "").lower() == "password"
        elif tag == "meta" and values.get("http-equiv", "").lower() == "refresh":
            target = values.get("content", "").partition("=")[2]
            self.refreshes_to = self._resolved(target.strip("'\" "))
        elif tag == "script":
            self.has_script = True
        elif tag in _HEADINGS:
            self.headings.append("")
            self._is_in_heading = True

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._open_link = None
        elif tag in _HEADINGS:
            self._is_in_heading = False

    def handle_data(self, data: str) -> None:
        if self._open_link:
            self._open_link.text += data
        elif self.lasttag not in ("script", "style"):
            self.words += data.split()
        if self._is_in_heading:
            self.headings[-1] += data

    def _resolved(self, reference: str) -> str:
        """The absolute address, or nothing for one that is malformed or only a fragment."""
        if reference := reference.strip().partition("#")[0]:
            with contextlib.suppress(ValueError):
                return encoded(urljoin(self._base, reference))
        return ""

    def _add_link(self, links: list[Link], values: dict[str, str]) -> Link | None:
        address = self._resolved(values.get("href", ""))
        if not address.startswith(("http://", "https://")):
            return None
        labels = " ".join(values.get(name, "") for name in ("rel", "class", "title", "aria-label"))
        links.append(Link(address, frozenset(labels.lower().split())))
        return links[-1]
