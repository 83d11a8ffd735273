"""Warnings of what a skill's program will lack, each with the command that mends it."""

import os
import shlex
from collections.abc import Iterator

from swaw_async.home.modules.sources import needs
from swaw_async.home.modules.sources.program import Program
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import some_of


def program_warnings(node_id: str, program: Program) -> list[Problem]:
    found = _of_a_directory(program) if program.is_directory else _of_a_script(node_id, program)
    problems = list(found)
    for entry, names in needs.undeclared_imports(program).items():
        siblings = [] if program.is_directory else needs.siblings_among(program.path, names)
        if missing := [name for name in names if name not in siblings]:
            options = " ".join(f"--with {needs.likely_package(name)}" for name in missing)
            cause = f"it imports {some_of(missing, 20)}, which nothing declares"
            step = f"if that is what the packages are called, run `{_update(node_id)} {options}`"
            problems.append(("undeclared-import", f"{cause}; {step}", program.files[entry]))
    return [
        Problem(code, message, (node_id,), file, severity="warning")
        for code, message, file in problems
    ]


def _update(node_id: str) -> str:
    return f"swaw skill update {node_id}"


def _of_a_directory(program: Program) -> Iterator[tuple[str, str, str]]:
    if left_out := needs.left_out_of(program):
        kinds = "hidden files and links to elsewhere" if program.is_foreign else "hidden files"
        cause = f"{kinds} are not published ({some_of(left_out)})"
        yield "left-out", f"{cause}; rename any that the program opens", program.path


def _of_a_script(node_id: str, program: Program) -> Iterator[tuple[str, str, str]]:
    imports = next(iter(needs.undeclared_imports(program).values()), [])
    if siblings := needs.siblings_among(program.path, imports):
        cause = f"it imports {some_of(siblings)} from beside itself"
    elif needs.looks_beside_itself(program.path):
        cause = "it seems to use files beside itself"
    else:
        return
    directory, name = map(shlex.quote, os.path.split(program.path))
    command = f"{_update(node_id)} --script {directory} --entry {name}"
    step = f"`{command}` publishes its directory"
    yield "lone-script", f"{cause}, but only this file is published; {step}", program.path
