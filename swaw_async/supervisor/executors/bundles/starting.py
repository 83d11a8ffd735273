"""Turns the call of a bundle into the call of one of its files."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence

from swaw_async.home.modules.sources.program import read_script
from swaw_async.protocol import reasons
from swaw_async.protocol.errors import Refusal, printable, refuse
from swaw_async.protocol.programs.bundle import Bundle, Entry
from swaw_async.protocol.programs.starting import implied_interpreter, start_fault
from swaw_async.protocol.records import STDERR
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.executors import interpreters
from swaw_async.supervisor.executors.base import Exit, NodeFailure, StopRequest, cannot_start
from swaw_async.supervisor.executors.bundles.checked_copies import checked_copy
from swaw_async.supervisor.executors.bundles.environments import (
    Environment,
    certificate_setting,
    find_uv,
)
from swaw_async.supervisor.process.base import Command, OutputSink
from swaw_async.system.files import under
from swaw_async.system.programs import find_program

Launch = Callable[[Command, OutputSink, StopRequest], Awaitable[Exit]]

# PYTHONPATH would hide Python's own modules, and reach every Python that the program starts.
_SET_PATH = """import sys
sys.path[:] = [{first!a}, *filter(None, sys.path), *{others!a}]
"""
_RUN_FILE = """sys.argv[0] = __file__ = {path!a}
with open(__file__, "rb") as _file: _code = compile(_file.read(), __file__, "exec")
exec(_code)
"""
_RUN_MODULE = """import runpy
runpy.run_module({module!a}, run_name="__main__", alter_sys=True)
"""


class BundleCall:
    """One call of a bundle. What it has to say goes to the node's stderr."""

    def __init__(
        self,
        runtime: str,
        module: Command,
        all_variables: Mapping[str, str],
        output: OutputSink,
        stop: StopRequest,
        launch: Launch,
    ) -> None:
        self._runtime, self._module, self._all_variables = runtime, module, all_variables
        self._search_path = all_variables.get("PATH")
        self._output, self._stop, self._launch = output, stop, launch
        self._executable = module.argv[0]

    async def run(self, run_entry: Callable[[Command], Awaitable[Exit]]) -> Exit:
        """Prepares the bundle, and has its entry run in its place."""
        try:
            copy, passed_over = await checked_copy(self._runtime, self._executable)
            if passed_over:
                self._say(f"this call has a fresh copy of the program, without {passed_over}")
            command = await self._command(copy.bundle, copy.root)
        except NodeFailure as failure:
            return Exit(failure.reason, None, str(failure) or None)
        except Refusal as refusal:
            return cannot_start(self._executable, refusal.problems[0].message)
        except OSError as error:
            return cannot_start(self._executable, f"{error.filename}: {error.strerror}")
        ended = await run_entry(command)
        if changes := await copy.changes():
            step = "write results to the working directory, or to a path that the caller gives"
            self._say(
                f"no later call will see what was written beside the program: {changes}; {step}"
            )
        return ended

    async def _command(self, bundle: Bundle, root: str) -> Command:
        name, arguments = _chosen_entry(bundle, self._module.argv[1:])
        entry, path = bundle.entries[name], under(root, f"{bundle.directory}/{name}")
        variables = dict(self._module.environment)
        environment = await self._environment(entry)
        if environment:
            search_path = [environment.programs, self._search_path or os.defpath]
            variables["PATH"] = os.pathsep.join(search_path)
            variables["VIRTUAL_ENV"] = environment.directory
        if entry.is_python:
            python = (environment.python,) if environment else self._python_for(path)
            # Bytecode beside the files would be run in their place, and could not be checked.
            start = (*python, "-B", "-c", _starting_code(root, path, entry))
        else:
            start = self._other_program(path)
        return self._module._replace(argv=(*start, *arguments), environment=variables)

    def _say(self, message: str) -> None:
        if self._output.write(STDERR, f"swaw: {printable(message)}\n".encode()):
            self._output.when_ready(lambda: None)

    def _python_for(self, path: str) -> tuple[str, ...]:
        """That of the entry's #! line. Without one, that of the bundle's: `python3` on PATH."""
        script = path if interpreters.shebang_of(path) else self._executable
        return interpreters.python_of(script, self._search_path)

    def _other_program(self, path: str) -> tuple[str, ...]:
        source = read_script(path)
        if fault := start_fault(path, source):
            raise refuse("invalid-module", f"{os.path.basename(path)}: {fault}")
        if (name := implied_interpreter(path, source)) is None:
            return (path,)
        variables = {"PATH": self._search_path or os.defpath}
        if not (program := find_program(name, self._module.directory, variables)):
            raise refuse("invalid-module", f"its interpreter {name} is not on PATH; install it")
        return program, path

    async def _environment(self, entry: Entry) -> Environment | None:
        if entry.environment is None:
            return None
        environment = Environment(self._runtime, entry.environment)
        if not environment.is_ready():
            packages = some_of(entry.environment["dependencies"]) or "no package"
            notice = f"making an environment with {packages}; later calls use it again"
            with self._stop.timeout_paused():
                await environment.make(self._run_uv, self._stop, lambda: self._say(notice))
        return environment

    async def _run_uv(self, words: Sequence[str], directory: str, more: Mapping[str, str]) -> None:
        variables = {**self._module.environment, **certificate_setting(self._all_variables), **more}
        uv = Command((find_uv(), "--quiet", *words), directory, variables, self._module.umask)
        ended = await self._launch(uv, self._output, self._stop)
        self._stop.check()
        if ended.failure:
            cause = ended.message or "its stderr says why"
            step = "check the dependencies and the network, and call it again"
            raise NodeFailure(reasons.SPAWN, f"uv could not make its environment: {cause}; {step}")


def _chosen_entry(bundle: Bundle, arguments: Sequence[str]) -> tuple[str, Sequence[str]]:
    if not bundle.has_choice:
        return next(iter(bundle.entries)), arguments
    if not arguments or arguments[0] not in bundle.entries:
        entries = some_of(list(bundle.entries), 20)
        raise refuse(
            "invalid-module", f"the first of skill.toml's arguments must be one of {entries}"
        )
    return arguments[0], arguments[1:]


def _starting_code(root: str, path: str, entry: Entry) -> str:
    first, *others = (os.path.normpath(under(root, one)) for one in entry.import_path)
    run = _RUN_MODULE.format(module=entry.module) if entry.module else _RUN_FILE.format(path=path)
    return _SET_PATH.format(first=first, others=others) + run
