"""`swaw ui`."""

import contextlib
import importlib.util
import socket
import sys
import threading
import webbrowser

from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import refuse

_LOOPBACK = "127.0.0.1"


async def run(call: Invocation) -> int:
    if call.options.port > 65535:
        message = f"--port is {call.options.port}, and the highest port is 65535"
        raise refuse("usage", f"{message}; see `swaw ui --help`")
    if missing := [one for one in ("starlette", "uvicorn") if not importlib.util.find_spec(one)]:
        step = "install the extra with: pip install 'swaw-async[ui]'"
        raise refuse("missing-extra", f"`swaw ui` needs {' and '.join(missing)}; {step}")
    from swaw_async.web.guard import Access
    from swaw_async.web.server import serve

    home = call.open_home()
    with _listen(call.options.port) as listener:
        access = Access(listener.getsockname()[1])
        if call.options.json:
            call.console.json({"url": access.url}, indent=None)
        else:
            call.console.out(access.url)
        call.console.err("Whoever has this address can run your skills. Ctrl-C stops the page.")
        if not call.options.no_browser and _has_desktop(call):
            # Some browsers return only when they are closed.
            threading.Thread(target=_browse, args=[access.ticket_url()], daemon=True).start()
        await serve(call, home, listener, access)
    return 0


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        step = "choose another --port, or leave it out to get a free one"
        raise refuse("io", f"cannot listen on {_LOOPBACK}:{port}: {cause}; {step}") from None


def _has_desktop(call: Invocation) -> bool:
    """Whether a browser may be opened. Without a desktop, one would take over the terminal."""
    signs = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("win32", "darwin") or any(map(call.caller.environment.get, signs))


def _browse(url: str) -> None:
    with contextlib.suppress(webbrowser.Error, OSError):  # The address has been printed.
        webbrowser.open(url)
