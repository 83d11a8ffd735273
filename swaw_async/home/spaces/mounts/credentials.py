"""Keeps the credentials for a mount's web server from every other server."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from swaw_async.home.spaces.mounts.addresses import is_same_server

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse

_HARMLESS_HEADERS = {"accept", "accept-encoding", "accept-language", "user-agent"}


class ConfineCredentials:
    """An aiohttp middleware that takes what the user configured out of requests to elsewhere.

    aiohttp drops only the standard headers, and only within one chain of redirects. The files of
    a tree that has moved are asked for at their new server directly.
    """

    def __init__(self, url: str, settings: Mapping[str, Any]) -> None:
        from aiohttp.helpers import netrc_from_env

        self._url = url
        self._parameters = dict(settings.get("params") or {})
        self._headers: set[str] = set()
        for options in (settings, settings.get("client_kwargs", {})):
            self._headers |= {name.lower() for name in dict(options.get("headers") or {})}
            if options.get("cookies"):
                self._headers.add("cookie")
        self._headers -= _HARMLESS_HEADERS
        netrc = netrc_from_env()
        self._hosts_with_own_login = set(netrc.hosts if netrc else ()) - {urlsplit(url).hostname}

    async def __call__(
        self, request: "ClientRequest", send: "ClientHandlerType"
    ) -> "ClientResponse":
        if not is_same_server(self._url, str(request.url)):
            for name in self._headers:
                request.headers.popall(name, None)
            if request.url.host not in self._hosts_with_own_login:
                request.headers.popall("authorization", None)
            query = request.url.query
            ours = [name for name, value in self._parameters.items() if query.get(name) == value]
            if ours:
                request.url = request.url.without_query_params(*ours)
        return await send(request)
