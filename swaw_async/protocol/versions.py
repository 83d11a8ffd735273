"""Versions of Module Releases and the selectors that choose among them."""

import re

Version = tuple[int, int, int]

_NUMBER = "(?:0|[1-9][0-9]{0,18})"
_EXACT = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}")
_WILDCARD = re.compile(rf"{_NUMBER}(?:\.{_NUMBER})?\.\*")
SELECTOR_PATTERN = rf"^(?:{_EXACT.pattern}|[1-9][0-9]{{0,18}}(?:\.{_NUMBER})?\.\*)$"


def parse_version(text: str) -> Version | None:
    if not _EXACT.fullmatch(text):
        return None
    major, minor, patch = map(int, text.split("."))
    return major, minor, patch


def selector_fault(selector: str) -> str | None:
    if _EXACT.fullmatch(selector):
        return None
    if not _WILDCARD.fullmatch(selector):
        return "write 1.2.3, 1.2.* or 1.*, without spaces or leading zeros"
    if selector.startswith("0."):
        return "major version 0 promises no compatibility; write an exact version, such as 0.1.0"
    return None


def admits(selector: str, version: str) -> bool:
    return version.startswith(selector[:-1]) if selector.endswith("*") else version == selector


def selector_for(version: str) -> str:
    """The widest selector that admits a version."""
    major = version.partition(".")[0]
    return version if major == "0" else f"{major}.*"
