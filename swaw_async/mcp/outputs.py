"""A page of one of a node's outputs. These functions read files."""

import base64
import os

from swaw_async import RunRecord
from swaw_async.mcp import requests
from swaw_async.mcp.paging import RESULT_BYTES, Document, log_page, paged
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.names import relative_path_fault
from swaw_async.protocol.wording import some_of
from swaw_async.reports.outputs import named_callable, output_path
from swaw_async.system.files import is_inside, under

_ENTRIES_PER_PAGE = 200
_SAMPLE_BYTES = 8192


def output_page(record: RunRecord, request: requests.ReadOutput) -> Document:
    node_id = _chosen_node(record, request.node)
    name = _chosen_name(record, node_id, request.name)
    path = output_path(record, node_id, name)
    if request.path:
        if fault := relative_path_fault(request.path):
            raise refuse(
                "invalid-path", f"{quoted(request.path)} is no path in the output: {fault}"
            )
        path = os.path.normpath(under(path, request.path))
    if not is_inside(record.directory, path):
        raise refuse(
            "invalid-path", "this is a link that leaves the Run, and is not read", file=path
        )
    head = {"runId": record.id, "node": node_id, "name": name, "absolutePath": path}
    if os.path.isdir(path):
        names = sorted(os.listdir(path))
        shown = names[request.offset : request.offset + _ENTRIES_PER_PAGE]
        entries = (_entry(os.path.join(path, one)) for one in shown)
        return paged(head | {"total": len(names)}, "entries", entries, request.offset, len(names))
    if not os.path.isfile(path):
        step = "without `path`, a directory's entries are listed"
        raise refuse("missing-resource", f"there is no such file; {step}", file=path)
    room = RESULT_BYTES - 1024 - 2 * len(os.fsencode(path))
    if request.encoding == "text" or (request.encoding is None and _is_text(path)):
        page = log_page(path, request.offset, request.limit, room)
        if request.encoding == "text" or "\ufffd" not in page["text"]:
            return head | page
    return head | _bytes_page(path, request.offset, min(request.limit, room * 3 // 4))


def _chosen_node(record: RunRecord, given: str | None) -> str:
    having = [node_id for node_id, node in record.nodes.items() if node.outputs]
    node_id = given or (having[0] if len(having) == 1 else named_callable(record))
    if node_id in having:
        return str(node_id)
    if not having:
        step = "only a node that has succeeded has the `outputs` that it declares"
        raise refuse("missing-resource", f"the Run {record.id} has no outputs; {step}")
    cause = f"{quoted(given)} has no outputs in this Run" if given else "several nodes have outputs"
    raise refuse("usage", f"{cause}; give one of these as `node`: {some_of(having, 20)}")


def _chosen_name(record: RunRecord, node_id: str, given: str | None) -> str:
    names = list(record.nodes[node_id].outputs)
    if given in names or (given is None and len(names) == 1):
        return given or names[0]
    step = f"give one of these as `name`: {some_of(names, 20)}"
    if given is None:
        raise refuse("usage", f"{node_id} has several outputs; {step}")
    step = did_you_mean(given, names, step)
    raise refuse("usage", f"{node_id} has no output {quoted(given)}; {step}")


def _entry(path: str) -> Document:
    entry = {"name": os.path.basename(path)}
    if os.path.isdir(path):
        return {**entry, "directory": True}
    return {**entry, "length": os.lstat(path).st_size}


def _is_text(path: str) -> bool:
    """Goes by its beginning, so that no page of a binary file passes for text."""
    with open(path, "rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    try:
        sample.decode()
    except UnicodeDecodeError as error:
        is_only_cut = len(sample) == _SAMPLE_BYTES and error.end == len(sample)
        if not is_only_cut:
            return False
    return b"\0" not in sample


def _bytes_page(path: str, offset: int, limit: int) -> Document:
    with open(path, "rb") as file:
        length = os.fstat(file.fileno()).st_size
        file.seek(start := min(offset, length))
        raw = file.read(limit)
    following = start + len(raw) if start + len(raw) < length else None
    page = {"offset": start, "length": length, "nextOffset": following}
    return {"base64": base64.b64encode(raw).decode(), **page}
