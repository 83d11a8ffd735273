"""The host's process, from the moment `client.starting` has spawned it."""

import asyncio
import contextlib
import gc
import importlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

from swaw_async.client.calling import HOSTED_COMMANDS
from swaw_async.client.sandbox import PACKAGE
from swaw_async.host.sources import SourceStamp

# An upgrade must not leave a live Run to import new code, so what calls import late comes now.
_PRELOADED = (
    *(f"swaw_async.cli.commands.{name}" for name in HOSTED_COMMANDS),
    *(f"swaw_async.cli.{name}" for name in ("targets", "live.frame")),
    *(
        "swaw_async.api.search",
        "swaw_async.api.names",
        "swaw_async.planner.check.maps",
        "swaw_async.home.users",
    ),
    "filelock",
)


def main(
    root: str,
    user: str,
    lock: str,
    *,
    searched: bool = False,
    pinned: str | None = None,
    at_exit: Callable[[], None] = lambda: None,
) -> NoReturn:
    """A pinned release calls this too, with its version."""
    gc.disable()
    _forget_callers_signals()
    sources = None if pinned else SourceStamp(PACKAGE)

    import anyio

    from swaw_async.home.layout import find_layout
    from swaw_async.host import pinning
    from swaw_async.host.server import IDLE_SECONDS, Host, Origin
    from swaw_async.host.session import Session
    from swaw_async.protocol.caller import Caller
    from swaw_async.protocol.errors import Refusal
    from swaw_async.supervisor.process.base import open_spawner

    # If this is refused we just end, and the call meets the same refusal in its own process.
    layout = find_layout(Caller.current(), os.path.realpath(root), user)
    try:
        choice = pinning.Choice() if pinned else pinning.choose(layout, searched=searched)
    except Refusal as refusal:
        _report(f"refused {refusal.code} {refusal.lines()[0]}")
        os._exit(1)
    if choice.release is not None:
        _become([*pinning.command_of(choice.release), root, user, lock])

    async def serve() -> None:
        host = Host(layout, Origin(sources, pinned), _idle_seconds(IDLE_SECONDS))
        # While this is open, all Runs share one guardian.
        with open_spawner():
            await anyio.to_thread.run_sync(_preload)
            try:
                await host.listen(int(lock), lambda *streams: Session(host, *streams).serve())
            except PermissionError:
                if sys.platform != "win32":
                    raise
                return _report("taken")
            _stop_on_signals(host.stop)
            _report("ready")
            return await host.live()

    anyio.run(serve)
    at_exit()
    os._exit(0)


def _forget_callers_signals() -> None:
    if sys.platform != "win32":
        for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _stop_on_signals(stop: Callable[[], None]) -> None:
    if sys.platform != "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop)


def _idle_seconds(default: float) -> float:
    try:
        return float(os.environ.pop("SWAW_HOST_IDLE_SECONDS", default))
    except ValueError:
        return default


def _preload() -> None:
    for name in _PRELOADED:
        with contextlib.suppress(ImportError):  # The call that needs it will say so.
            importlib.import_module(name)
    gc.freeze()
    # Planning allocates many objects and frees none, so frequent collections only cost time.
    gc.set_threshold(50_000, 10, 10)
    gc.enable()


def _report(line: str) -> None:
    """Tells the starter, if it is still there, and lets go of its pipe."""
    with contextlib.suppress(OSError):
        os.write(1, line.replace("\n", " ").encode(errors="replace") + b"\n")
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    os.close(null)


def _become(command: list[str]) -> NoReturn:
    if sys.platform == "win32":
        os._exit(subprocess.call(command, stdin=0, stdout=1, stderr=2))
    os.execv(command[0], command)
