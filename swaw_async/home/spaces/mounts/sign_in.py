"""Tells a file or directory that has moved from a sign-in page that is sent in its place.

Both arrive as a redirect that ends in status 200. So a web page at another address is taken only
if something speaks for it, and nothing marks it as a sign-in page.
"""

import mimetypes
import re
from collections.abc import Collection
from urllib.parse import urljoin, urlsplit

from swaw_async.home.spaces.mounts.addresses import (
    as_directory,
    extension_of,
    is_same_server,
    name_of,
    parameters_of,
    path_of,
    shown,
)
from swaw_async.home.spaces.mounts.faults import RemoteFault
from swaw_async.home.spaces.mounts.pages import Link, Page
from swaw_async.home.spaces.mounts.web_client import HTML_TYPES, Answer

_SIGN_IN = r"(sign|log)[-_ ]?(in|on)"
_SIGN_IN_NAME = re.compile(
    rf"(\w+[-_])?({_SIGN_IN}|sso|saml2?|o?auth2?|authorize|authenticate)(\.\w+)?", re.I
)
_SIGN_IN_PHRASE = re.compile(rf"\b({_SIGN_IN}|authentication required|session expired)\b", re.I)
# A sign-in page is told where to send the visitor afterwards.
_RETURN_PARAMETER = re.compile(
    r"(next|continue|came_from|service|(return|redirect)[-_]?(to|ur[il])?)=.*/.*|samlrequest=.*"
)
_SIGNATURE_PARAMETER = re.compile(r"(.*-)?sig(nature)?")
_INDEX_HEADING = re.compile(r"\s*(index of|directory listing|listing directory)\b", re.I)
_EMPTY_PHRASE = re.compile(r"\b(empty|no (more )?(files|items|entries|results))\b", re.I)
_MARKUP = re.compile(rb"<(!doctype\s+html|html|head|body|title|meta|script|form|input)\b", re.I)
_PAGE_EXTENSIONS = (".html", ".htm", ".xhtml", ".shtml")
_JSON = "application/json"
_RENEW = "give or renew the credentials and sync again"
_PERMANENT = {301, 308}
_INSPECTED_BYTES = 1024 * 1024
_SHORT_PAGE_WORDS = 100


def substitute_fault(asked: str, url: str) -> RemoteFault:
    if asked == url:
        return RemoteFault(f"{shown(asked)} answers with what looks like a sign-in page", _RENEW)
    cause = f"{shown(asked)} redirects to {shown(url)}, which looks like a sign-in or error page"
    return RemoteFault(cause, f"{_RENEW}, or mount the new address if the data has moved")


def has_index_heading(page: Page) -> bool:
    return any(map(_INDEX_HEADING.match, page.headings))


def _sign_in_names(url: str) -> set[str]:
    names = [*(urlsplit(url).hostname or "").split("."), *re.split("[/;]", path_of(url))]
    return set(filter(_SIGN_IN_NAME.fullmatch, names))


def _has_return_address(url: str) -> bool:
    return any(map(_RETURN_PARAMETER.fullmatch, map("=".join, parameters_of(url).items())))


def _leads_to_sign_in(asked: str, url: str) -> bool:
    """Whether the address has a mark of signing in that the one asked for did not have."""
    if _sign_in_names(url) - _sign_in_names(asked):
        return True
    return _has_return_address(url) and not _has_return_address(asked)


def _mentions_sign_in(page: Page, texts: list[str]) -> bool:
    """A long page that mentions signing in is more likely a manual."""
    return len(page.words) < _SHORT_PAGE_WORDS and bool(_SIGN_IN_PHRASE.search(" ".join(texts)))


def _asks_to_sign_in(answer: Answer, page: Page) -> bool:
    return (
        page.has_password_field
        or "samlrequest" in page.field_names
        or _mentions_sign_in(page, page.headings)
        or _leads_to_sign_in(answer.asked, page.refreshes_to)
    )


def _may_be_sign_in(answer: Answer, page: Page) -> bool:
    """A weaker test, for a page that is already in doubt."""
    return _mentions_sign_in(page, page.words) or _asks_to_sign_in(answer, page)


def _keeps_name(asked: str, url: str) -> bool:
    """Servers also send `a.html` on to `a`, and `index.html` to its directory."""
    name = name_of(asked)
    if name_of(url) in (name, name.removesuffix(".html")):
        return True
    return name == "index.html" and as_directory(asked) == as_directory(url)


def _is_permanent(answer: Answer) -> bool:
    return bool(answer.redirects) and set(answer.redirects) <= _PERMANENT


def check_dead_link(asked: str, url: str) -> None:
    """Refuses a 404 that comes from a sign-in service, and so says nothing of the file."""
    is_elsewhere = not is_same_server(asked, url) and not _keeps_name(asked, url)
    if is_elsewhere or _leads_to_sign_in(asked, url):
        raise substitute_fault(asked, url)


def check_directory_page(answer: Answer, page: Page, entries: Collection[Link]) -> None:
    """Refuses a page that is not the listing that was asked for."""
    if not _is_listing(answer, page, entries):
        if answer.redirects:
            raise substitute_fault(answer.asked, answer.url)
        cause = f"{shown(answer.asked)} lists no files, and looks like a sign-in page"
        raise RemoteFault(cause, _RENEW)
    if not entries and answer.media_type not in ("", *HTML_TYPES):
        cause = f"{shown(answer.asked)} answers with {answer.media_type}, not a directory page"
        raise RemoteFault(cause, "check the URL and the credentials, and sync again")


def _is_listing(answer: Answer, page: Page, entries: Collection[Link]) -> bool:
    asked, url = answer.asked, answer.url
    wanted, reached = path_of(asked).rstrip("/") + "/", path_of(url).rstrip("/") + "/"
    is_at_home = is_same_server(asked, url)
    if is_at_home and wanted != reached and wanted.startswith(reached):
        # Servers send a visitor whom they turn away up to the front page.
        return as_directory(asked) == as_directory(url)
    if has_index_heading(page) and not page.has_password_field:
        return True
    names_entries = any(link.shows_its_name for link in entries)
    has_same_name = bool(name_of(asked)) and name_of(asked) == name_of(url)
    if _leads_to_sign_in(asked, url) and not (has_same_name and names_entries):
        return False
    gained_parameters = parameters_of(url).keys() - parameters_of(asked).keys()
    if not answer.redirects or (is_at_home and wanted == reached and not gained_parameters):
        if not entries:
            return not _may_be_sign_in(answer, page)
        # A listing may have a form for signing in beside its files.
        return names_entries or not _asks_to_sign_in(answer, page)
    if not entries or _may_be_sign_in(answer, page):
        return False
    has_no_texts = not any(link.text.strip() for link in entries)
    if has_same_name or _is_permanent(answer):
        return True
    offers_sign_in = not is_at_home and _mentions_sign_in(page, [one.text for one in page.links])
    return (names_entries or has_no_texts) and not offers_sign_in


def may_be_a_portal(answer: Answer, page: Page) -> bool:
    """Whether a page was taken only for its links, though it lies elsewhere for the time being."""
    is_renamed = name_of(answer.asked) != name_of(answer.url)
    is_elsewhere = is_renamed and not is_same_server(answer.asked, answer.url)
    return is_elsewhere and not (_is_permanent(answer) or has_index_heading(page))


def shows_empty_directory(answer: Answer, page: Page) -> bool:
    """Whether a page without entries is a listing, and no notice or application in its place."""
    if not (page.words or page.links or page.has_script or page.refreshes_to):
        return True
    if has_index_heading(page) or _EMPTY_PHRASE.search(" ".join(page.words)):
        return True
    directory = as_directory(answer.url)
    for link in page.links:
        is_parent = link.text.strip().lower().startswith(("..", "parent", "up"))
        if is_parent or as_directory(link.address) == directory:
            return True
    return False


def check_file(answer: Answer, location: str) -> None:
    """Refuses a download that is not the file that was asked for."""
    if not _is_file(answer, location):
        raise substitute_fault(answer.asked, answer.url if answer.redirects else answer.asked)


def _is_file(answer: Answer, location: str) -> bool:
    asked, url = answer.asked, answer.url
    if answer.is_attachment:
        return True
    is_renamed = not _keeps_name(asked, url)
    if is_renamed and (_SIGN_IN_NAME.fullmatch(name_of(url)) or _has_return_address(url)):
        return False
    is_called_html = answer.media_type in HTML_TYPES
    is_called_data = bool(answer.media_type) and not is_called_html
    if is_called_data and not is_renamed:
        return True
    if answer.media_type == _JSON and _known_type(asked) not in (None, _JSON):
        return False
    with open(location, "rb") as file:
        body = file.read(_INSPECTED_BYTES)
    # Scripts call whatever they send HTML unless they are told otherwise.
    has_markup = body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and _MARKUP.search(body)
    if not has_markup and not (is_renamed and is_called_html):
        return True
    page = Page(url, body)
    if is_called_data:  # It may well be XML or a template.
        return not _asks_to_sign_in(answer, page)
    return _is_renamed_page(answer, page) if is_renamed else _is_page_of_that_name(answer, page)


def _is_page_of_that_name(answer: Answer, page: Page) -> bool:
    asked = answer.asked
    is_named_as_page = extension_of(asked) in _PAGE_EXTENSIONS
    if _SIGN_IN_NAME.fullmatch(name_of(asked)) or (is_named_as_page and not answer.redirects):
        return True
    if _asks_to_sign_in(answer, page) or _leads_to_sign_in(asked, answer.url):
        return False
    if is_named_as_page or not extension_of(asked):
        return True
    return not (_may_be_sign_in(answer, page) or (_known_type(asked) and answer.media_type))


def _known_type(url: str) -> str | None:
    # Python's own table is the same on every machine, unlike the system's.
    media_type, compression = mimetypes.MimeTypes().guess_type(name_of(url))
    return media_type or compression


def _is_renamed_page(answer: Answer, page: Page) -> bool:
    asked, url = answer.asked, answer.url
    if extension_of(asked) not in _PAGE_EXTENSIONS:
        return False
    if _may_be_sign_in(answer, page) or _leads_to_sign_in(asked, url):
        return False
    is_beside = urljoin(asked, ".") == urljoin(url, ".") and extension_of(url) in _PAGE_EXTENSIONS
    is_signed = any(map(_SIGNATURE_PARAMETER.fullmatch, parameters_of(url)))
    return is_beside or is_signed or _is_permanent(answer)
