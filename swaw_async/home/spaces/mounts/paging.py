"""Finds the links by which a directory page leads on to more of the same directory."""

import re
from collections.abc import Collection
from typing import NamedTuple

from swaw_async.home.spaces.mounts.addresses import as_directory, parameters_of, path_of
from swaw_async.home.spaces.mounts.pages import Link, Page
from swaw_async.home.spaces.mounts.web_client import Answer

_POSITION_NAME = re.compile(
    r"p|pg|paged|(.*[-_\[])?page[-_\[]?(no|nr|num|number|index|token|offset|cursor)?\]?"
    r"|offset|skip|from|after|start[-_]?(at|after|index|row)?|continue"
    r"|next|.*(marker|cursor)|(next|continuation)[-_]?(page)?[-_]?(token)?"
)
_FORM_POSITION_NAMES = {"page", "offset", "marker", "cursor"}
_SORT_NAME = re.compile(r"c|o|.*(sort|order).*|dir|direction")
_PAGE_NUMBER = re.compile(r"(?<=[?&]page=)[0-9]{1,9}(?=&|$)")
_ACTION = re.compile(r"del|remove|action|log(in|out)|download|export|zip|archive|format", re.I)
# More such links on one page are filters, such as one for each year.
_MOST_GUESSED = 4
_FIRST_POSITIONS = {"", "0", "1"}
_NEXT_TEXT = re.compile(r"\W*next\b.{0,20}", re.I)
_PAGER_TEXT = re.compile(r"[0-9]+|[>›»→]+|\W*(older|(load |show )?more)\b.{0,20}", re.I)
_NUMBERED_PATH = re.compile(r"(^|[-_/])(page|index|list|p)[-_/]?[0-9]+(\.\w+)?$", re.I)


class Continuation(NamedTuple):
    """A further page. One that `is_ahead` has to differ from the page that links to it.

    One that `is_document` may also be a file of the directory, such as a manual's next chapter.
    """

    address: str
    is_ahead: bool
    is_document: bool = False


def has_pager_without_links(page: Page) -> bool:
    return page.has_scripted_pager or bool(page.field_names & _FORM_POSITION_NAMES)


def continuations(answer: Answer, page: Page, spellings: Collection[str]) -> list[Continuation]:
    """The other pages that a page names. `spellings` are the addresses of its directory."""
    found = [Continuation(address, is_ahead=True) for address in answer.next_pages]
    references = [link for link in page.references if "next" in link.labels]
    for link in (*references, *page.links):
        if one := _continuation(link, answer.url, spellings):
            found.append(one)
    # A pager may leave pages out, as one does that links only to the last.
    if (numbered := _PAGE_NUMBER.search(answer.url)) and int(numbered[0]) > 2:
        before = _PAGE_NUMBER.sub(str(int(numbered[0]) - 1), answer.url, count=1)
        found.append(Continuation(before, is_ahead=False))
    if not any(one.is_ahead for one in found):
        known = {one.address for one in found}
        guessed = {one.address for one in page.links if _may_turn_the_page(one, spellings)} - known
        if len(guessed) <= _MOST_GUESSED:
            found += [Continuation(address, is_ahead=False) for address in sorted(guessed)]
    return found


def _may_turn_the_page(link: Link, spellings: Collection[str]) -> bool:
    """Whether a link, in whatever language, asks for the same directory with a number."""
    parameters = parameters_of(link.address)
    return (
        as_directory(link.address) in spellings
        and not _parameters(link.address, _POSITION_NAME)
        and not any(_ACTION.search(name + value) for name, value in parameters.items())
        and any(
            re.fullmatch("[2-9]|[1-9][0-9]{1,6}", value) and not _SORT_NAME.fullmatch(name)
            for name, value in parameters.items()
        )
    )


def _parameters(url: str, names: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in parameters_of(url).items() if names.fullmatch(name)}


def _continuation(link: Link, current: str, spellings: Collection[str]) -> Continuation | None:
    address, text = link.address, " ".join(link.text.split())
    says_next = "next" in link.labels or bool(_NEXT_TEXT.fullmatch(text))
    is_pager = says_next or bool(_PAGER_TEXT.fullmatch(text))
    position = _parameters(address, _POSITION_NAME)
    target = as_directory(address)
    if target in spellings or (path_of(address) == path_of(current) and "?" in address):
        if not is_pager and (not position or _only_sorts(address, current)):
            return None
        is_later = any(one.isdecimal() and one not in _FIRST_POSITIONS for one in position.values())
        return Continuation(address, is_ahead=says_next or (is_later and "?" not in current))
    beneath = next((target.removeprefix(one) for one in spellings if target.startswith(one)), "")
    if link.shows_its_name and beneath.count("/") == 1:
        return None
    if is_pager and _NUMBERED_PATH.search(beneath.removesuffix("/")):
        return Continuation(address, says_next)
    if not says_next:
        return None
    if position or beneath.removesuffix("/").isdecimal():
        return Continuation(address, is_ahead=True)
    return Continuation(address, is_ahead=False, is_document=True)


def _only_sorts(address: str, current: str) -> bool:
    """Whether a link changes the order, and stays on this page or returns to the first."""
    if _parameters(address, _SORT_NAME) == _parameters(current, _SORT_NAME):
        return False
    position = _parameters(address, _POSITION_NAME)
    stays = position == _parameters(current, _POSITION_NAME)
    return stays or set(position.values()) <= _FIRST_POSITIONS
