"""Validates `skill.toml` and the manifest of a Module Release."""

import re
from typing import Annotated, Literal

from pydantic import Field

from swaw_async.protocol.documents import Document, checked_by, parse_json, parse_toml
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.flow import FlowDocument
from swaw_async.protocol.names import SEGMENT_PATTERN, module_id_fault, segment_fault
from swaw_async.protocol.schema_hints import Keywords
from swaw_async.protocol.skill import EXEC_MODULE, LONGEST_ARGUMENT, ExecCall, Manifest, Skill
from swaw_async.protocol.text import INVALID, line_of_key
from swaw_async.protocol.versions import SELECTOR_PATTERN, selector_fault

_MOST_ARGUMENTS = 64


def _argument_fault(argument: str) -> str | None:
    if "\0" in argument:
        return "it holds a NUL, which no program can receive; remove it"
    if len(argument.encode(errors="replace")) > LONGEST_ARGUMENT:
        return f"it is longer than {LONGEST_ARGUMENT:,} bytes; put it in a file"
    return None


def _count_fault(arguments: list[str]) -> str | None:
    if len(arguments) > _MOST_ARGUMENTS:
        return f"it has {len(arguments)} items; keep to {_MOST_ARGUMENTS}"
    return None


class SkillDocument(Document):
    format: Literal["swaw.harness.skill/v2"] = Field(alias="schema")
    module: Annotated[
        str,
        checked_by(module_id_fault),
        Keywords(pattern=f"^{SEGMENT_PATTERN}(?:/{SEGMENT_PATTERN}){{2}}$"),
    ]
    version: Annotated[str, checked_by(selector_fault), Keywords(pattern=SELECTOR_PATTERN)]
    executable: Annotated[str, checked_by(segment_fault), Keywords(pattern=f"^{SEGMENT_PATTERN}$")]
    arguments: Annotated[
        list[Annotated[str, checked_by(_argument_fault)]],
        checked_by(_count_fault),
        Keywords(maxItems=_MOST_ARGUMENTS),
    ]

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        if key in FlowDocument.known_keys():
            return "move it to flow.toml"
        return super().advise(key, table)


def parse_skill(raw: bytes) -> Skill:
    found = parse_toml(raw, SkillDocument)
    skill = Skill(found.module, found.version, found.executable, tuple(found.arguments))
    if skill.module == EXEC_MODULE:
        command = ExecCall.parse(skill.arguments).command
        if not command or not command[0] or command[0].startswith("-"):
            cause = "an exec skill must name its PROGRAM, so that no caller can choose it"
            message = f"{cause}; write arguments as [-C DIR] PROGRAM [ARG...]"
            raise refuse(INVALID, message, line=line_of_key(raw.decode(), ["arguments"]))
    return skill


def _digest_fault(digest: str) -> str | None:
    return None if re.fullmatch("[0-9a-f]{64}", digest) else "it is not 64 lowercase hex digits"


class ExecutableEntry(Document):
    name: Annotated[str, checked_by(segment_fault)]
    length: int
    sha256: Annotated[str, checked_by(_digest_fault)]


class ManifestDocument(Document):
    format: Literal["swaw.harness.module/v1"] = Field(alias="schema")
    module: str
    version: str
    platform: str = Field(alias="platformTargetId")
    executable: ExecutableEntry

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        return "a manifest has no other keys"


def parse_manifest(raw: bytes) -> Manifest:
    found = parse_json(raw, ManifestDocument)
    file = found.executable
    return Manifest(
        found.module, found.version, found.platform, file.name, file.length, file.sha256
    )
