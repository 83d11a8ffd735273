"""The programs, files and directories that a node's command line and `cache.tools` name."""

import functools
import os
import re
from collections.abc import Iterator

from swaw_async.home.layout import Layout
from swaw_async.home.sources.walk import Barred
from swaw_async.planner.contracts import path_arguments
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.skill import EXEC_MODULE, ExecCall
from swaw_async.protocol.tasks.sh_script import ShScript
from swaw_async.protocol.tasks.shells import sh_script_in
from swaw_async.supervisor.data.variables import lookup_environment
from swaw_async.system.programs import find_program, joined

# This stands for the project's path, which differs between clones. No argument holds a NUL.
_PROJECT = "\0"
# The first word after one of these that is no option is the file that it runs.
_INTERPRETER = re.compile(r"\.|source|(ba|da|z)?sh|(python|pypy)[0-9.]*|node|ruby|perl|php|Rscript")
# These stand before the command that they run, as in `uv run python build.py`.
_WRAPPERS = frozenset(("uv", "poetry", "pdm", "pipenv", "pixi", "run", "env", "time", "nice"))


def within_project(path: str, project: str) -> str:
    """A path in a form that is the same in every clone."""
    is_inside = path == project or path.startswith(project + os.sep)
    return _PROJECT + path[len(project) :] if is_inside else path


@functools.lru_cache(maxsize=1024)
def _named_in(script: str) -> list[tuple[str, str]]:
    """Other words of a script are left out, as it may well write the files that they name."""
    found = {}
    for program, *words in ShScript(script).commands():
        found[f"program:{program}"] = program
        while program in _WRAPPERS and words:
            program, *words = words
        if _INTERPRETER.fullmatch(os.path.basename(program)):
            for word in [one for one in words if not one.startswith("-")][:1]:
                found[f"file:{word}"] = word
    return list(found.items())


class NamedFiles:
    """What one node names, when it works in `directory`."""

    def __init__(self, layout: Layout, plan: Plan, node: PlanNode, directory: str) -> None:
        self._project, self._caller, self._node = layout.project, plan.request.caller, node
        self._environment = lookup_environment(layout.project, plan, node)
        self._script: str | None = None
        self._directory = self._starts_in = directory
        self.program: str | None = None
        # Whether something that it names was left out, as the node's own to write.
        self.names_its_own = False
        if node.release is not None and node.release.module == EXEC_MODULE:
            call = ExecCall.parse(node.arguments)
            self.program = call.command[0] if call.command else None
            self._script = sh_script_in(call.command)
            if call.directory is not None:
                self._starts_in = os.path.join(layout.project, call.directory)
        # The arguments as they are in every clone, and the paths that the caller has named.
        self.words = list(node.arguments)
        self.paths: dict[str, str] = {}
        for index, option, path in path_arguments(node.dynamic, node.contract.path_args):
            word = self.words[len(node.fixed) + index] = option + within_project(
                path, self._project
            )
            self.paths[_shown(word)] = path
        self._path_values = node.path_params.values() if node.params else ()
        for path in self._path_values:
            portable = within_project(path, self._project)
            self.paths[_shown(portable)] = path
            self.words = [word.replace(path, portable) for word in self.words]

    def find(self, program: str) -> str | None:
        return find_program(program, self._starts_in, self._environment)

    def in_script(self, barred: Barred) -> Iterator[tuple[str, str]]:
        """The fact and path of each program that a task's script starts, and of its script file."""
        for fact, name in _named_in(self._script) if self._script else ():
            is_program = fact.startswith("program:")
            path = self.find(name) if is_program else joined(self._starts_in, name)
            if path and os.path.isfile(path) and self._is_read(os.path.realpath(path), barred):
                yield fact, path

    def _is_read(self, real_path: str, barred: Barred) -> bool:
        is_output = barred.has_output(real_path)
        self.names_its_own |= is_output
        return not is_output

    def files(self, barred: Barred) -> Iterator[tuple[str, list[str]]]:
        """Each word that a module could take to name files, and the real paths of those.

        What the node itself writes is left out: its working directory, and its outputs.
        """
        bases = dict.fromkeys(
            (self._project, self._caller.directory, self._directory, self._starts_in)
        )
        words = dict(zip(self._node.arguments, self.words, strict=True))
        words |= {path: within_project(path, self._project) for path in self._path_values}
        for word, portable in words.items():
            attached = word[2:] if word[:1] == "-" else word.removeprefix("@")
            forms = word, word.partition("=")[2], attached, word.partition("::")[0]
            names = filter(None, dict.fromkeys(forms))
            paths = dict.fromkeys(joined(base, name) for name in names for base in bases)
            # `access` is the quicker to say no, but raises for what the locale cannot encode.
            likely = (path for path in paths if not path.isascii() or os.access(path, os.F_OK))
            existing = filter(os.path.isfile, likely)
            found = dict.fromkeys(map(os.path.realpath, existing))
            if read := [
                one for one in found if self._is_read(one, barred) and not self._is_own(one)
            ]:
                yield _shown(portable), read

    def _is_own(self, real_path: str) -> bool:
        """Whether a path lies in the working directory, and not in a child node's."""
        own = os.path.join(os.path.realpath(self._directory), "")
        first = real_path.removeprefix(own).partition(os.sep)[0]
        return real_path.startswith(own) and first not in self._node.children


def _shown(word: str) -> str:
    return word.replace(_PROJECT, ".")
