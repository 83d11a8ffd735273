"""Lets in only requests that have the token and that no other site has made.

The token is the first part of every path. A cookie would also be sent to every other port of
this machine, and a header cannot be given to a link or a script. A Run's files have a key in its
place, which opens nothing else.
"""

import hmac
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_FILE_HEADERS = {
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
# A browser does not open a sandboxed file that has the last two.
_PAGE_HEADERS = {
    **_FILE_HEADERS,
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Access:
    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self._origin = f"http://127.0.0.1:{port}"
        self.url = f"{self._origin}/{self.token}/"
        names = ["127.0.0.1", "localhost"]
        self.hosts = [f"{name}:{port}" for name in names]
        if port == 80:  # Browsers leave the default port out.
            self.hosts += names
        self._ticket: str | None = None

    def files_address(self, run_id: str) -> str:
        """The path beneath which a Run's files are served. The token cannot be told from it."""
        key = hmac.new(self.token.encode(), run_id.encode(errors="replace"), "sha256").hexdigest()
        return f"/files/{key[:32]}/{run_id}/"

    def opens_files(self, path: str) -> bool:
        parts = path.split("/", 4)
        return len(parts) == 5 and _same(path.removesuffix(parts[4]), self.files_address(parts[3]))

    def ticket_url(self) -> str:
        """An address that works once. Other OS users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(24)
        return f"{self._origin}/{self._ticket}"

    def redeem(self, ticket: str) -> bool:
        if self._ticket is None or not _same(ticket, self._ticket):
            return False
        self._ticket = None
        return True


class Guard:
    def __init__(self, app: ASGIApp, files: ASGIApp, access: Access) -> None:
        self._app, self._files = app, files
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        responder = self._responder(scope)
        headers = _FILE_HEADERS if responder is self._files else _PAGE_HEADERS

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await responder({**scope, "root_path": f"/{self._access.token}"}, receive, send_guarded)

    def _responder(self, scope: Scope) -> ASGIApp:
        """The app if the request may reach it, else a refusal or a redirection."""
        access = self._access
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in access.hosts:
            return _refusal(f"this page is served only as {access.hosts[0]}")
        if headers.get("origin") not in (None, f"http://{host}"):
            return _refusal("the request comes from another site")
        first, slash, _ = scope["path"].removeprefix("/").partition("/")
        if _same(first, access.token) and slash:
            return self._app
        if access.opens_files(scope["path"]):
            return self._files
        if _same(first, access.token) or access.redeem(first):
            return RedirectResponse(f"/{access.token}/", 303)
        return _refusal("the token is missing, or belongs to an earlier start")


def _refusal(cause: str) -> Response:
    return PlainTextResponse(f"Refused: {cause}. Open the address that `swaw ui` printed.\n", 403)
