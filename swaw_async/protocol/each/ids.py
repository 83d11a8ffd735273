"""The ids of instances, such as `core/align/@S001/sort`. No node of a map has an `@`."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

# The last segment of the join at which a node's items are read during a Run.
READING = "/.each"
_LONGEST_NAME = 120
_LONGEST_STEM = 40
_INSTANCE_SEGMENT = re.compile(r"/@[A-Za-z0-9._+-]+(?=/|\Z)")
_UP_TO_LAST_INSTANCE = re.compile(".*/@[^/]+")
_keeps_its_spelling = re.compile(r"[A-Za-z0-9._-]+").fullmatch


def without_accents(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    return "".join(one for one in parts if not unicodedata.combining(one))


def _readable(text: str) -> str:
    """The hash keeps apart texts that read alike. macOS may spell a name in another form."""
    composed = unicodedata.normalize("NFC", text).encode(errors="surrogatepass")
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", without_accents(text))[-_LONGEST_STEM:].strip("-.")
    return f"{stem}-{hashlib.sha256(composed).hexdigest()[:8]}".removeprefix("-")


def instance_name(values: Sequence[str]) -> str:
    """What follows the `@`. It depends on these values alone, so no other item can change it."""
    name = "+".join([one if _keeps_its_spelling(one) else _readable(one) for one in values])
    return name if len(name) <= _LONGEST_NAME else _readable(name)


def template_id(node_id: str) -> str:
    """The id in the map of the node that this is, or is an instance of."""
    return _INSTANCE_SEGMENT.sub("", node_id) if "@" in node_id else node_id


def innermost_instance(node_id: str) -> str:
    """The id up to its last `@` segment, or the empty text."""
    found = _UP_TO_LAST_INSTANCE.match(node_id)
    return found[0] if found else ""


def is_instance_of(node_id: str, template: str) -> bool:
    """`template` may itself lie within instances, as `core/a/@x/b` does."""
    outer = innermost_instance(template)
    is_within = not outer or f"{node_id}/".startswith(f"{outer}/")
    return is_within and template_id(node_id) == template_id(template)


def as_seen_from(node_id: str, target: str) -> str:
    """A map's id as this node means it: within the same instances, wherever both lie in one."""
    if "@" not in node_id:
        return target
    shared, rest = [], target.split("/")
    for segment in node_id.split("/"):
        if segment.startswith("@"):
            shared.append(segment)
        elif rest[:1] == [segment]:
            shared.append(rest.pop(0))
        else:
            break
    return "/".join((*shared, *rest))
