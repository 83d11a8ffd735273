"""Atom ids, and the bare slugs that stand for them."""

import re
import unicodedata
from collections.abc import Iterable

from swaw_async.protocol.errors import quoted
from swaw_async.protocol.verbs import KINDS

_LONGEST_PART = 200
_PART = r"\w[\w.+-]*+(?<!\.)"
_shape = re.compile(rf"@({_PART})/({_PART})").fullmatch
_device = re.compile(r"(?i)(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\.|$)").match


def id_fault(atom_id: str) -> str | None:
    """Why a text is no id. An id is also a path, which must be safe on every system."""
    parts = _shape(atom_id if atom_id.isascii() else _marks_as_hyphens(atom_id))
    if not parts:
        rule = "letters, digits and _ . + -, with a letter or digit first and no dot last"
        return f"{quoted(atom_id)} is not an id; write @scope/name, each part of {rule}"
    if max(len(part.encode()) for part in atom_id[1:].split("/")) > _LONGEST_PART:
        return f"a part of {quoted(atom_id)} is longer than {_LONGEST_PART} bytes; shorten it"
    if _device(parts[2]):
        return f"{quoted(parts[2])} is a device name on Windows; choose another"
    return None


def _marks_as_hyphens(text: str) -> str:
    """Replaces combining marks, which like hyphens may stand anywhere in a part but first."""
    return "".join("-" if unicodedata.category(one)[0] == "M" else one for one in text)


class Slugs:
    """Finds the ids that a bare name, such as `watch-errors`, may stand for."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, str]] = {}
        for atom_id in ids:
            scope, _, name = atom_id.partition("/")
            self._by_name.setdefault(name, {})[scope] = atom_id

    def candidates(self, slug: str, source: str = "", kind: str | None = None) -> list[str]:
        """Ids named `slug`, else `kind-slug`, else `<any kind>-slug`. The source's scope wins."""
        scope = source.partition("/")[0]
        own_kind = [f"{kind}-"] if kind else []
        for prefixes in ([""], own_kind, (f"{one}-" for one in KINDS)):
            found = [ids for prefix in prefixes if (ids := self._by_name.get(prefix + slug))]
            if found:
                near = [ids[scope] for ids in found if scope in ids]
                return near or [atom_id for ids in found for atom_id in ids.values()]
        return []


def describe_ambiguity(slug: str, candidates: list[str]) -> str:
    shown = ", ".join(candidates[:5]) + (", ..." if len(candidates) > 5 else "")
    return f"{quoted(slug)} could be any of {shown}; write the whole id"
