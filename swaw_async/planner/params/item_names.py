"""Which parameters get their values from the items of `each`."""

import re
from collections.abc import Iterable, Mapping

from swaw_async.home.maps.reader import Node
from swaw_async.protocol.each.declaration import Each
from swaw_async.protocol.params import Param, names_in

# The name of the whole path, where a pattern has no name of its own.
FILE = "file"
_COLUMN = re.compile("[a-z_][a-z0-9_]*")


def captured_names(each: Each, params: Mapping[str, Param]) -> list[str]:
    """The names that `files` takes from its matches. One that has a value anyway is filled in."""

    def is_given(param: Param | None) -> bool:
        return param is not None and bool(
            param.default is not None or param.env or param.type == "path"
        )

    names = dict.fromkeys(names_in(each.files or ""))
    return [name for name in names if not is_given(params.get(name))]


class ItemNames:
    """The names that a node's items may have. A sheet that is not yet read may have any column."""

    def __init__(self, owners: Iterable[Node], params: Mapping[str, Param]) -> None:
        self.known: dict[str, None] = {}
        self.has_sheet = False
        for each in filter(None, (owner.flow.each for owner in owners)):
            captured = [one for one in captured_names(each, params) if one not in self.known]
            names = (*each.matrix, *(captured or ([FILE] if each.files else [])))
            self.known |= dict.fromkeys(names)
            self.has_sheet |= each.rows is not None

    def __contains__(self, name: object) -> bool:
        return name in self.known or (self.has_sheet and bool(_COLUMN.fullmatch(str(name))))
