"""Names for the outputs and inputs that a task only lists."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

from swaw_async.protocol.flow_values import listed
from swaw_async.protocol.rewriting import Table
from swaw_async.protocol.settings import input_variable

# This leaves room for a number within the 64 characters of a name.
_LONGEST_STEM = 56


def named_table(entries: Iterable[tuple[str, Table]]) -> Table:
    """Each entry under a legal name like its text. Names of one variable are numbered."""
    table: Table = {}
    taken: set[str] = set()
    numbers: dict[str, Iterator[int]] = {}
    for text, entry in entries:
        name = stem = re.sub("[^A-Za-z0-9_]+", "-", text).strip("-")[:_LONGEST_STEM] or "output"
        while input_variable(name) in taken:
            name = f"{stem}-{next(numbers.setdefault(input_variable(stem), itertools.count(2)))}"
        taken.add(input_variable(name))
        table[name] = entry
    return table


def outputs_of(task: Table) -> Table:
    """A task works in the project, so each of its outputs is collected from there."""
    written = task.get("outputs", {})
    if not isinstance(written, dict):
        paths = dict.fromkeys(listed(written))
        return named_table(
            (posixpath.basename(posixpath.normpath(one)), {"collect": one}) for one in paths
        )
    outputs: Table = {}
    for name, output in written.items():
        table = {"path": output} if isinstance(output, str) else output
        outputs[name] = {"collect" if key == "path" else key: one for key, one in table.items()}
    return outputs


def inputs_from(name: str, node_id: str, task: Table) -> Iterator[tuple[str, Table]]:
    """An input for each output of a task. The first keeps its variable when another is added."""
    for index, output in enumerate(outputs_of(task)):
        yield f"{name}-{output}" if index else name, {"from": node_id, "output": output}
