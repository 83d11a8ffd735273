"""How a generated file is told from a hand-written one, even after git has replaced it."""

import hashlib
from collections.abc import Mapping

from swaw_async.protocol.flow_values import FLOW_FILE
from swaw_async.protocol.names import IGNORE_FILE

HELP_FILE = "help.md"


def _header(node_id: str) -> bytes:
    """It names its node, so a copy in another directory is the user's."""
    return f"# Generated from swaw.toml for {node_id}. Edits here are overwritten.\n".encode()


def _help_line(help_text: bytes) -> bytes:
    return f"# {HELP_FILE}: {hashlib.sha256(help_text).hexdigest()[:16]}\n".encode()


def marked(node_id: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """A task's files, in the order to write them in.

    A help file can hold no comment, so `flow.toml` has its digest.
    """
    header = _header(node_id)
    vouching = _help_line(files[HELP_FILE]) if HELP_FILE in files else b""
    made = {IGNORE_FILE: header + b"*\n", FLOW_FILE: header + vouching + files[FLOW_FILE]}
    for name, content in files.items():
        made.setdefault(name, content if name == HELP_FILE else header + content)
    return made


def generated_among(node_id: str, files: Mapping[str, bytes]) -> set[str]:
    """The names of those of a node's files that `marked` made. A power cut may leave one empty."""
    header = _header(node_id)
    names = {name for name, content in files.items() if content.startswith(header)}
    if (
        HELP_FILE in files
        and FLOW_FILE in names
        and _help_line(files[HELP_FILE]) in files[FLOW_FILE]
    ):
        names.add(HELP_FILE)
    if IGNORE_FILE in names:
        names.update(name for name, content in files.items() if not content)
    return names


def unmarked(node_id: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """A node's files as a hand-written node would have them."""
    plain = {name: content.removeprefix(_header(node_id)) for name, content in files.items()}
    if HELP_FILE in plain and FLOW_FILE in plain:
        plain[FLOW_FILE] = plain[FLOW_FILE].removeprefix(_help_line(plain[HELP_FILE]))
    return plain
