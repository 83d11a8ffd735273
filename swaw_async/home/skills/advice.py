"""Warnings of what a skill's program will lack, each with the command that mends it."""

import os
import shlex
from collections.abc import Iterator, Mapping

from swaw_async.home.modules.sources import needs
from swaw_async.home.modules.sources.program import Program, read_script
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.programs.python_source import is_python, syntax_fault, works_when_run
from swaw_async.protocol.programs.starting import start_fault
from swaw_async.protocol.wording import some_of


def program_warnings(
    node_id: str, program: Program, undeclared: Mapping[str, list[str]] | None = None
) -> list[Problem]:
    """`undeclared` is what `undeclared_imports` gives, for a caller that has that already."""
    if undeclared is None:
        undeclared = needs.undeclared_imports(program)
    siblings: list[str] = []
    if program.is_directory:
        problems = list(_of_a_directory(program))
    else:
        siblings = needs.siblings_among(program.path, next(iter(undeclared.values()), []))
        problems = list(_of_a_script(node_id, program, siblings))
    problems += _cannot_start(program)
    for entry, names in undeclared.items():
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
        links = ", links to elsewhere" if program.is_foreign else ""
        cause = f"hidden files{links} and empty directories are not published ({some_of(left_out)})"
        step = "if the program needs one, make it a plain file, or for a secret use a variable"
        yield "left-out", f"{cause}; {step}", program.path


def _cannot_start(program: Program) -> Iterator[tuple[str, str, str]]:
    for path in (program.files[entry] for entry in program.started_files):
        source = read_script(path)
        if is_python(path, source):
            fault = syntax_fault(source)
            fault = fault and f"it is not valid Python: {fault}; correct it"
        elif not (program.needs_a_bundle() or source.startswith(b"#!")) and works_when_run(source):
            fault = None  # A lone file is known for Python by its content.
        else:
            fault = start_fault(path, source)
        if fault:
            yield "cannot-start", fault, path


def _of_a_script(
    node_id: str, program: Program, siblings: list[str]
) -> Iterator[tuple[str, str, str]]:
    if siblings:
        cause = f"it imports {some_of(siblings)} from beside itself"
    elif needs.looks_beside_itself(program.path):
        cause = "it seems to use files beside itself"
    else:
        return
    directory, name = map(shlex.quote, os.path.split(program.path))
    command = f"{_update(node_id)} --script {directory} --entry {name}"
    step = f"`{command}` publishes its directory"
    yield "lone-script", f"{cause}, but only this file is published; {step}", program.path
