"""The executor that runs modules as child processes of this one."""

import contextlib
import errno
import functools
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import anyio

from swaw_async.home.layout import BUNDLES
from swaw_async.home.modules.bundle_files import is_bundle
from swaw_async.protocol import reasons
from swaw_async.protocol.caller import Caller, as_system_reads
from swaw_async.protocol.settings import INPUT_LIST
from swaw_async.protocol.skill import EXEC_MODULE
from swaw_async.supervisor.executors import interpreters
from swaw_async.supervisor.executors.base import (
    Attempt,
    Exit,
    RunControls,
    StopRequest,
    cannot_start,
)
from swaw_async.supervisor.executors.jobserver import without_lost_jobserver
from swaw_async.supervisor.executors.loader_variables import (
    carried_through_shells,
    loader_variables,
)
from swaw_async.supervisor.executors.terminal_shell import for_terminal_shell
from swaw_async.supervisor.executors.windows_shells import for_windows_shell
from swaw_async.supervisor.process.base import Command, LayeredEnvironment, OutputSink, Spawner
from swaw_async.supervisor.process.spawning import open_spawner
from swaw_async.system.files import under

# For how many seconds a spawn is tried again after an error that tends to pass.
_SPAWN_RETRY_SECONDS = {errno.ETXTBSY: 3, errno.EAGAIN: 30, errno.EMFILE: 30, errno.ENFILE: 30}


def _has_odd_name(names: Collection[str]) -> bool:
    """Whether a shell would drop one of these variables."""
    return not (all(map(str.isidentifier, names)) and all(map(str.isascii, names)))


def usable_cpus() -> int:
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as file:
        quota, period = map(int, file.read().split())
        count = min(count, math.ceil(quota / period))
    return count


def arguments_and_variables(attempt: Attempt) -> tuple[tuple[str, ...], dict[str, str]]:
    """Those of the attempt, as the shell that `exec` starts on this system needs them."""
    assert attempt.node.release is not None
    arguments, variables = attempt.arguments, attempt.variables
    if sys.platform == "win32" and attempt.node.release.module == EXEC_MODULE:
        arguments, added = for_windows_shell(arguments)
        variables = {**variables, **added}
    elif attempt.streams.controlling and attempt.node.release.module == EXEC_MODULE:
        arguments = for_terminal_shell(arguments)
    return arguments, variables


class LocalExecutor:
    """Runs executables to their end, on top of one base environment."""

    def __init__(self, spawner: Spawner, environment: Mapping[str, str], umask: int | None) -> None:
        self._spawner = spawner
        self._umask = umask
        self._prefix = functools.cache(self._find_prefix)
        self._is_bundle = functools.cache(is_bundle)
        # Every other variable of an outer Run is overwritten by this Run's own.
        given = as_system_reads(without_lost_jobserver(environment))
        inherited = [name for name in given if not name.startswith(("SWAW_INPUT_", INPUT_LIST))]
        self._environment = {name: given[name] for name in inherited}
        # These errors did not pass in time, so no other node waits for them until a spawn works.
        self._lasting_errors: set[int | None] = set()
        self._has_odd_names = _has_odd_name(self._environment)
        self._has_loader_variables = bool(loader_variables(self._environment))

    def attach(self, run: RunControls) -> None:
        """This machine stays as it is."""

    def concurrency(self, wanted: int | None, callables: int) -> tuple[int, str | None]:
        jobs = wanted or usable_cpus()
        capacity = self._spawner.capacity() if min(jobs, callables) > 1 else None
        if capacity is None or capacity >= min(jobs, callables):
            return jobs, None
        cause = "the limit on open files allows no more; raise it with `ulimit -n`"
        return capacity, f"concurrency is lowered from {jobs} to {capacity}: {cause}"

    def guard(self, lock_descriptor: int) -> Callable[[], None]:
        return self._spawner.guard(lock_descriptor)

    def keep_notes(self, keep: Callable[[bytes], None]) -> None:
        self._spawner.keep_notes(keep)

    async def run(self, attempt: Attempt) -> Exit:
        assert attempt.node.release is not None
        arguments, variables = arguments_and_variables(attempt)
        argv = (attempt.node.release.path, *arguments)
        module = Command(argv, attempt.directory, variables, self._umask, attempt.streams)
        # What it holds, a lock or a port, goes to the next node as soon as this returns.
        for_all = bool(attempt.node.settings.locks or attempt.node.contract.ready)
        return await self.launch(
            module, attempt.output, attempt.stop, waits_for_all=for_all, tracer=attempt.tracer
        )

    def _find_prefix(self, path: str, search_path: str | None) -> tuple[str, ...] | str:
        """The start of the command line, or why there can be none."""
        prefix = interpreters.launch_prefix(path, search_path)
        if len(prefix) == 1 and (fault := interpreters.missing_interpreter(path, search_path)):
            return fault
        return prefix

    async def launch(
        self,
        module: Command,
        output: OutputSink,
        stop: StopRequest,
        *,
        waits_for_all: bool = False,
        tracer: Sequence[str] = (),
        user_home: str | None = None,
    ) -> Exit:
        """Runs a module. A bundle is unpacked in `user_home`, by default the module's own."""
        run = functools.partial(
            self._run_program, output=output, stop=stop, waits_for_all=waits_for_all, tracer=tracer
        )
        if not self._starts_a_bundle(module):
            return await run(module)
        from swaw_async.supervisor.executors.bundles.starting import BundleCall

        runtime = under(user_home or module.environment["SWAW_HARNESS_USER_HOME"], BUNDLES)
        variables = LayeredEnvironment(self._environment, module.environment)
        call = BundleCall(runtime, module, variables, output, stop, self._run_program)
        return await call.run(run)

    def _starts_a_bundle(self, module: Command) -> bool:
        try:
            return self._is_bundle(module.argv[0])
        except OSError:
            return False  # Starting it meets the same error, and tries again or explains it.

    async def _run_program(
        self,
        module: Command,
        output: OutputSink,
        stop: StopRequest,
        waits_for_all: bool = False,
        tracer: Sequence[str] = (),
    ) -> Exit:
        """Runs a program, adding its interpreter and the base environment to the command."""
        (path, *arguments), directory, variables, umask, streams = module
        if streams.variables:
            variables = {**streams.variables, **variables}
        if "PWD" in self._environment or "PWD" in variables:
            variables = {**variables, "PWD": directory}
        environment = LayeredEnvironment(self._environment, variables)
        has_loader_variables = self._has_loader_variables or loader_variables(variables)
        began = time.monotonic()
        while True:
            if stop.reason is not None:
                return Exit(stop.reason)
            try:
                prefix = self._prefix(path, environment.get("PATH"))
                if isinstance(prefix, str):
                    return cannot_start(path, prefix)
                if self._has_odd_names or _has_odd_name(variables):
                    prefix = interpreters.prefix_keeping_variables(path) or prefix
                command = Command((*prefix, *arguments), directory, environment, umask, streams)
                if has_loader_variables and interpreters.is_shell_exec(path):
                    argv, carried = carried_through_shells(prefix, arguments, environment)
                    command = command._replace(argv=argv, environment=carried)
                if tracer:
                    command = command._replace(argv=(*tracer, *command.argv))
                child = self._spawner.spawn(command, output)
                self._lasting_errors.clear()
                break
            except UnicodeError:
                cause = "an argument or variable cannot be written in this system's encoding"
                return cannot_start(path, cause)
            except OSError as error:
                deadline = began + _SPAWN_RETRY_SECONDS.get(error.errno or 0, 0)
                if time.monotonic() >= deadline or error.errno in self._lasting_errors:
                    self._lasting_errors.add(error.errno)
                    return cannot_start(path, interpreters.explain_spawn_error(path, error))
            await anyio.sleep(0.02)
        try:
            stop.watch(child.stop)
            code, number, was_stopped, usage = await child.wait(for_all=waits_for_all)
        finally:
            stop.watch(None)
        if was_stopped:
            return Exit(stop.reason, code, None, usage)
        if number is not None:
            message = f"killed by signal {number} ({signal.strsignal(number)})"
            return Exit(reasons.SIGNAL, code, message, usage)
        return Exit(reasons.EXIT if code else None, code, None, usage)


@contextlib.contextmanager
def open_local_executor(caller: Caller) -> Iterator[LocalExecutor]:
    with open_spawner() as spawner:
        yield LocalExecutor(spawner, caller.environment, caller.umask)
