"""An Agent Skill's `SKILL.md` as help, and which of its files are scripts to call."""

import hashlib
import re
import unicodedata
from typing import Any

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import is_segment
from swaw_async.protocol.programs import python_source
from swaw_async.protocol.text import decode_text

AGENT_SKILL_FILE = "SKILL.md"
_INVALID = "invalid-help"
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_TOP_KEY = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_SOURCED = re.compile(rb"(?m)^[ \t]*(?:source|\.)[ \t].*?([\w.-]+\.(?:ba)?sh)\b")
_is_test = re.compile(
    r"(^|/)(tests?|__tests__|node_modules)/|(^|/)(test_[^/]*|conftest\.py|setup\.py)$|[._]test\.\w+$"
).search
_is_javascript_program = re.compile(rb"process\.argv|require\.main|import\.meta\.main").search


def help_of_agent_skill(raw: bytes) -> str:
    """The description, the instructions, and then what else the front matter says."""
    text = re.sub(r"\r\n?", "\n", decode_text(raw, _INVALID))
    found = _FRONT_MATTER.match(text)
    if found is None:
        step = "begin it with a line ---, then name: and description:, and another line ---"
        raise refuse(_INVALID, f"there is no front matter; {step}", line=1)
    fields = _fields(found[1])
    description = fields.get("description")
    if not (isinstance(description, str) and description.strip()):
        raise refuse(_INVALID, "the front matter has no description; add one, as text", line=1)
    others = [
        f"{key}: {' '.join(value.split())}"
        for key, value in fields.items()
        if key not in ("name", "description") and isinstance(value, str) and value.strip()
    ]
    parts = [" ".join(description.split()), text[found.end() :].strip("\n"), "\n".join(others)]
    return "\n\n".join(part for part in parts if part.strip()) + "\n"


def _fields(front_matter: str) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Agents accept `description: Use when: ...`, so many published skills have that.
        return dict(_TOP_KEY.findall(front_matter))
    return fields if isinstance(fields, dict) else {}


def has_entry_point(path: str, source: bytes, *, is_imported: bool) -> bool:
    """Whether a file is there to be run. `is_imported` says that another of the skill's uses it."""
    if _is_test(path) or path.endswith("__init__.py"):
        return False
    if python_source.is_python(path, source):
        # A #! line proves nothing, as libraries often have one too.
        if path.endswith("__main__.py") or python_source.has_main_guard(source):
            return True
        return not is_imported and python_source.works_when_run(source)
    if python_source.first_line(source).startswith(b"#!") or path.endswith((".sh", ".bash")):
        return not is_imported
    return path.endswith((".js", ".mjs", ".cjs")) and bool(_is_javascript_program(source))


def sourced_names(source: bytes) -> list[str]:
    """The names of the files that a shell script reads with `source` or `.`."""
    return [name.decode() for name in _SOURCED.findall(source)]


def as_segment(name: str) -> str:
    """The nearest legal name of a node. A hash stands for letters that no name may have."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).lower()
    plain = re.sub(r"[^a-z0-9._+-]+", "-", letters).strip("._+-")[:64].rstrip("._+-")
    plain = plain if is_segment(plain) else f"skill-{plain}".rstrip("-")
    if letters.isascii():
        return plain
    return f"{plain}-{hashlib.sha256(letters.encode(errors='replace')).hexdigest()[:8]}"
