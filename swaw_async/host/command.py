"""`swaw host`. It runs in the caller's process, and imports the engine only for a pointer."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import anyio.to_thread

from swaw_async import __version__
from swaw_async.api.hosting import find_layout
from swaw_async.cli.invocation import Invocation
from swaw_async.client.endpoint import NoHost, endpoint_of
from swaw_async.client.locate import choose_home
from swaw_async.client.sandbox import describe_sandbox, differences
from swaw_async.client.starting import start_host
from swaw_async.host import control
from swaw_async.protocol.errors import Refusal, refuse

_STARTED_UNPINNED = "this host started without following the pointer; run `swaw host stop`"
# What --json prints, and the line that is printed without it.
Outcome = tuple[dict[str, Any], str]


async def _run(call: Invocation) -> int:
    action: Callable[[], Outcome] = getattr(_Actions(call), call.options.subcommand)
    document, text = await anyio.to_thread.run_sync(action, abandon_on_cancel=True)
    note = document.get("note")
    return call.answer(document, f"{text}\nNote: {note}" if note else text)


run_start = run_stop = run_status = run_pin = run_unpin = _run


class _Actions:
    """One method for each subcommand. They block."""

    def __init__(self, call: Invocation) -> None:
        self._options = call.options
        self._environment = call.caller.environment
        self._layout = find_layout(call.caller, call.line.home, call.line.user)
        self._searched = choose_home(call.line.home, call.caller.directory, self._environment)[1]
        self._endpoint = endpoint_of(self._layout.root, self._layout.user)

    def _absent(self, note: str | None = None) -> dict[str, Any]:
        blank = {"running": False, "pid": None, "endpoint": self._endpoint, "version": None}
        return blank | {"pinned": None, "note": note, "calls": 0, "served": 0}

    def _pointer_note(self, if_followed: str | None = None) -> str | None:
        """Why a cold start from here would not follow the pointer, or else `if_followed`."""
        if not os.path.lexists(self._layout.path("host")):
            return None
        from swaw_async.api import pinning

        try:
            choice = pinning.choose(self._layout, searched=self._searched)
        except Refusal as refusal:
            return str(refusal)
        return if_followed if choice.release else choice.note

    def status(self) -> Outcome:
        try:
            status = control.ask(self._endpoint, "status")
        except Refusal as refusal:
            return self._absent(str(refusal)), "No host of ours can be reached."
        if status is None:
            return self._absent(self._pointer_note()), "No host is running."
        notes = [None if status["pinned"] else self._pointer_note(_STARTED_UNPINNED)]
        if status["pinned"] not in (None, __version__):
            notes.append(f"swaw {__version__} is installed; `swaw host pin` makes the host use it")
        if names := ", ".join(differences(status.pop("sandbox"), describe_sandbox())):
            notes.append(f"calls from here run in their own process, as they differ in: {names}")
        status["note"] = "; ".join(filter(None, notes)) or None
        version = f"{status['version']} (pinned)" if status["pinned"] else status["version"]
        lines = (
            f"The host is running: pid {status['pid']}, version {version}",
            f"Endpoint: {status['endpoint']}",
            f"Calls: {status['calls']} live, {status['served']} served",
        )
        return status, "\n".join(lines)

    def start(self) -> Outcome:
        control.ask(self._endpoint, "refresh")
        try:
            start_host(self._layout.root, self._layout.user, self._searched, self._environment)
        except (NoHost, OSError) as error:
            if isinstance(error, NoHost) and error.code:
                raise refuse(error.code, str(error)) from None
            raise refuse("no-host", f"{error}; calls will run in their own process") from None
        return self.status()

    def stop(self) -> Outcome:
        stopped = control.stop_all(self._endpoint, force=self._options.force)
        pids, calls = [one["pid"] for one in stopped], sum(one["calls"] for one in stopped)
        text = "Stopped the host" + (f", and cancelled its live calls ({calls})." if calls else ".")
        document = self._absent() | {"stopped": pids, "cancelled": calls}
        return document, text if pids else "No host is running."

    def _retire(self) -> None:
        """Has the host leave, since the pointer counts only at a cold start."""
        with contextlib.suppress(Refusal):
            control.ask(self._endpoint, "retire")

    def pin(self) -> Outcome:
        from swaw_async.api import pinning

        release = pinning.pin(self._layout)
        self._retire()
        document = {"pinned": release.version, "note": self._pointer_note()}
        return document, f"Pinned the host to {release}."

    def unpin(self) -> Outcome:
        from swaw_async.api import pinning

        if was_pinned := pinning.unpin(self._layout):
            self._retire()
        text = "Removed the host pointer." if was_pinned else "There is no host pointer."
        return {"pinned": None, "note": None}, text
