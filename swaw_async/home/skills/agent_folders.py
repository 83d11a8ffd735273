"""Reads Agent Skills folders: where they are, and which nodes each one becomes."""

import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from swaw_async.home.maps.listing import FILE_SPELLINGS
from swaw_async.home.modules.sources.needs import imported_files
from swaw_async.home.modules.sources.program import MAIN, Program, read_script
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.help_text import help_files
from swaw_async.protocol.programs import python_source
from swaw_async.protocol.programs.agent_skill import (
    AGENT_SKILL_FILE,
    as_segment,
    has_entry_point,
    help_of_agent_skill,
    sourced_names,
)
from swaw_async.protocol.programs.dependencies import merged, package_name
from swaw_async.protocol.text import decode_text

_MOST_DIRECTORIES = 100_000
_NEVER_SKILLS = (".git", ".hg", ".swaw", ".venv", "node_modules", "__pycache__")
_REQUIREMENTS = ("requirements.txt", "scripts/requirements.txt")


class AgentSkill(NamedTuple):
    """`scripts` has the entry of each child node, and `help` the files of each node."""

    program: Program
    scripts: dict[str, str]
    help: dict[str, dict[str, bytes]]
    warnings: list[Problem]


def _skill_file(names: Collection[str]) -> str | None:
    spellings = sorted(name for name in names if name.lower() == AGENT_SKILL_FILE.lower())
    return spellings[0] if spellings else None


def find_folders(root: str, at: str) -> dict[str, str]:
    """The folder for each node id. `at` stands for `root`."""
    if not os.path.isdir(root):
        step = f"name the folder that holds {AGENT_SKILL_FILE}, or one above several"
        raise refuse("usage", f"this is no directory; {step}", file=root)
    found: dict[str, str] = {}
    seen: set[str] = set()
    pending = [(root, at)]
    for directory, node_id in pending:
        if len(pending) > _MOST_DIRECTORIES:
            cause = f"this has over {_MOST_DIRECTORIES:,} directories"
            raise refuse("too-large", f"{cause}; name the one that holds the skills", file=root)
        with os.scandir(directory) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        is_skill = _skill_file([entry.name for entry in entries if entry.is_file()]) is not None
        # Agents' own directories often link to a skill. No other link is followed.
        is_other_link = directory != root and os.path.islink(directory) and not is_skill
        if is_other_link or os.path.realpath(directory) in seen:
            continue
        seen.add(os.path.realpath(directory))
        if is_skill:
            found[node_id] = directory
        taken: set[str] = set()
        for entry in entries:
            if entry.is_dir() and entry.name not in _NEVER_SKILLS:
                taken.add(name := _unused_name([entry.name], taken))
                pending.append((entry.path, f"{node_id}/{name}"))
    if not found:
        message = f"there is no {AGENT_SKILL_FILE} in or beneath this; name an Agent Skills folder"
        raise refuse("empty-selection", message, file=root)
    return dict(sorted(found.items()))


def _unused_name(wishes: list[str], taken: Collection[str]) -> str:
    names = list(map(as_segment, wishes))
    names += [f"{names[0]}-{number}" for number in range(2, len(taken) + 3)]
    return next(name for name in names if name not in taken and name not in FILE_SPELLINGS)


def read_agent_skill(
    folder: str, node_id: str, packages: tuple[str, ...], earlier: Mapping[str, str]
) -> AgentSkill:
    """Reads and checks a folder, and runs nothing. A script keeps its name in `earlier`."""
    program = Program(folder, has_choice=True, is_foreign=True)
    name = _skill_file([one for one in program.files if "/" not in one])
    if name is None:
        message = f"its {AGENT_SKILL_FILE} is missing, or a link to elsewhere; put the file here"
        raise refuse("invalid-help", message, file=folder)
    try:
        texts = {"": help_files(help_of_agent_skill(Path(program.files[name]).read_bytes()))}
    except Refusal as refusal:
        raise refusal.at(program.files[name]) from None
    scripts = _scripts(program, earlier)
    for child, entry in scripts.items():
        texts[child] = help_files(
            _help_of_script(entry, read_script(program.files[entry]), node_id)
        )
    listed, warnings = _requirements(program)
    entries, packages = tuple(scripts.values()), merged(listed, packages)
    return AgentSkill(
        replace(program, entries=entries, packages=packages), scripts, texts, warnings
    )


def _scripts(program: Program, earlier: Mapping[str, str]) -> dict[str, str]:
    """The entry for each child's name. A skill within the folder has its own."""
    inner = tuple(
        f"{directory}/"
        for directory, name in map(posixpath.split, program.files)
        if directory and _skill_file([name])
    )
    paths = sorted(path for path in program.files if not path.startswith(inner))
    imported = set(_imported_by_others(program, paths))
    taken = {as_segment(directory.partition("/")[0]) for directory in inner}
    entries = [
        path
        for path in paths
        if has_entry_point(path, read_script(program.files[path]), is_imported=path in imported)
    ]
    scripts = {child: path for child, path in earlier.items() if path in entries}
    for path in entries:
        if path not in scripts.values():
            directory, name = posixpath.split(path)
            stem = posixpath.basename(directory) if name == MAIN else posixpath.splitext(name)[0]
            scripts[_unused_name([stem or "main", path], {*taken, *scripts})] = path
    return dict(sorted(scripts.items()))


def _imported_by_others(program: Program, paths: list[str]) -> Iterator[str]:
    for path in paths:
        if path.endswith(".py"):
            for one in python_source.imports_of(read_script(program.files[path])):
                yield from (file for file in imported_files(program, one) if file != path)
        elif path.endswith((".sh", ".bash")):
            names = sourced_names(read_script(program.files[path]))
            yield from (one for one in paths if one != path and posixpath.basename(one) in names)


def _help_of_script(entry: str, source: bytes, node_id: str) -> str:
    is_python = python_source.is_python(entry, source)
    said = python_source.docstring_of(source) if is_python else _opening_comment(source)
    origin = f"This runs {entry}. The help of {node_id} says when and how to use it."
    place = "It works in a directory of its Run, so give it absolute paths."
    return f"{(said or '').strip() or f'Run {entry}'}\n\n{origin} {place}\n"


def _opening_comment(source: bytes) -> str:
    lines = []
    for line in source[:8192].decode("utf-8-sig", "replace").splitlines():
        if not line.startswith(("#", "//")):
            break
        if not line.startswith("#!"):
            lines.append(line.lstrip("#/").removeprefix(" "))
    return "\n".join(lines)


def _requirements(program: Program) -> tuple[list[str], list[Problem]]:
    """A file that says more than its packages, such as where to get them, is not used at all."""
    listed: list[str] = []
    warnings = []
    for path in filter(None, map(program.files.get, _REQUIREMENTS)):
        try:
            lines = decode_text(Path(path).read_bytes()).splitlines()
            wanted = [one for line in lines if (one := f" {line}".partition(" #")[0].strip())]
            for one in wanted:
                package_name(one)
            listed += wanted
        except Refusal as refusal:
            cause = refusal.problems[0].message.partition(";")[0]
            message = f"this file is not used: {cause}; name its packages with --with"
            warnings.append(Problem("left-out", message, file=path, severity="warning"))
    return listed, warnings
