"""What a script needs installed: its PEP 723 header, and packages that are named for it."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse
from swaw_async.protocol.toml_text import load_toml

_INVALID = "invalid-module"
_OPENING, _CLOSING = "# /// script", "# ///"
_KEYS = ("dependencies", "requires-python", "tool")
has_header = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?# /// script[ \t]*\r?$").search


def package_name(requirement: str) -> str:
    """The normal form of the name in a requirement such as `Pillow>=10`, or a refusal."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    if requirement.endswith((".txt", ".toml")):
        step = "name each of its packages, or list them in a `# /// script` header"
        raise refuse(_INVALID, f"{quoted(requirement)} is a file, not a package; {step}")
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        step = "name one package, such as requests or 'requests>=2.31'"
        raise refuse(_INVALID, f"{quoted(requirement)} is no requirement; {step}") from None


def merged(earlier: Iterable[str], later: Iterable[str]) -> tuple[str, ...]:
    """Both lists of requirements. Of a package that is in both, the later list's count."""
    later = list(later)
    replaced = set(map(package_name, later))
    kept = [one for one in earlier if package_name(one) not in replaced]
    return tuple(dict.fromkeys([*kept, *later]))


def environment_of(source: bytes, packages: Sequence[str]) -> dict[str, Any] | None:
    """The script's header with these packages added, or None if it needs no environment."""
    header = _header_of(source)
    if header is None and not packages:
        return None
    header = header or {}
    return header | {"dependencies": sorted(merged(header.get("dependencies", ()), packages))}


def _header_of(source: bytes) -> dict[str, Any] | None:
    if not has_header(source):
        return None
    lines = [line.rstrip() for line in source.decode("utf-8-sig", "replace").split("\n")]
    start = lines.index(_OPENING) + 1 if _OPENING in lines else 0
    block = []
    for line in lines[start:]:
        if not line.startswith("#"):
            break
        block.append(line)
    if _CLOSING not in block:
        message = f"the `{_OPENING}` header has no end; close it with a line `{_CLOSING}`"
        raise refuse(_INVALID, f"{message}, and begin each line in it with #", line=start)
    try:
        return _checked(load_toml("\n".join(line[1:] for line in block[: block.index(_CLOSING)])))
    except Refusal as refusal:
        problem = refusal.problems[0]
        message = f"in the `{_OPENING}` header: {problem.message}"
        raise refuse(_INVALID, message, line=start + (problem.line or 0)) from None


def _checked(header: dict[str, Any]) -> dict[str, Any]:
    """The part of a header that decides the environment."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    if unknown := sorted(header.keys() - _KEYS):
        step = did_you_mean(unknown[0], _KEYS, f"the keys are {', '.join(_KEYS)}")
        raise refuse(_INVALID, f"unknown key {quoted(unknown[0])}; {step}")
    dependencies = header.get("dependencies", [])
    if not (isinstance(dependencies, list) and all(isinstance(one, str) for one in dependencies)):
        raise refuse(_INVALID, 'dependencies has the wrong type; write a list, such as ["rich"]')
    for one in dependencies:
        package_name(one)
    needs: dict[str, Any] = {"dependencies": dependencies}
    if "requires-python" in header:
        try:
            needs["requires-python"] = str(SpecifierSet(str(header["requires-python"])))
        except InvalidSpecifier:
            raise refuse(_INVALID, 'requires-python is not valid; write, say, ">=3.11"') from None
    tools = header.get("tool")
    if isinstance(tools, dict) and "uv" in tools:
        # JSON has no dates, and uv takes them as text too.
        needs["tool"] = {"uv": json.loads(json.dumps(tools["uv"], default=_date_text))}
        _refuse_relative_sources(tools["uv"])
    return needs


def _refuse_relative_sources(settings: Any) -> None:
    """An environment is shared by scripts, and so cannot depend on the files of one."""
    sources = settings.get("sources") if isinstance(settings, dict) else None
    for name, source in sources.items() if isinstance(sources, dict) else ():
        if isinstance(source, dict) and "path" in source and not os.path.isabs(str(source["path"])):
            step = "import it from among the program's files, or give an absolute path"
            raise refuse(_INVALID, f"the source of {quoted(name)} is a relative path; {step}")


def _date_text(date: Any) -> str:
    return str(date.isoformat())
