"""Makes the requests of a mount to a web server, and says where each one ended."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urljoin

from swaw_async.home.spaces.mounts.addresses import encoded, shown
from swaw_async.home.spaces.mounts.busy import OnWait, RetryWhenBusy
from swaw_async.home.spaces.mounts.credentials import ConfineCredentials
from swaw_async.home.spaces.mounts.faults import RemoteFault

if TYPE_CHECKING:
    from aiohttp import ClientResponse

WEB_PROTOCOLS = ("http", "https")
HTML_TYPES = ("text/html", "application/xhtml+xml")
_SILENT_SECONDS = 60
_WITH_CONTENT = (200, 203)


class Answer(NamedTuple):
    """How a GET of `asked` ended at `url`. `redirects` are the statuses on the way."""

    asked: str
    url: str
    redirects: tuple[int, ...]
    media_type: str
    is_attachment: bool
    next_pages: tuple[str, ...]


def web_options(url: str, on_wait: OnWait) -> dict[str, Any]:
    """The options of fsspec's HTTP file system for one sync of this URL."""
    from aiohttp import ClientTimeout
    from fsspec.config import conf

    # aiohttp would end any transfer after five minutes, and ignore proxies and .netrc.
    timeout = ClientTimeout(total=None, sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
    client: dict[str, Any] = {"timeout": timeout, "trust_env": True}
    settings: dict[str, Any] = {}
    for protocol in WEB_PROTOCOLS:
        settings |= conf.get(protocol, {})
        client |= conf.get(protocol, {}).get("client_kwargs", {})
    confine = ConfineCredentials(url, settings | {"client_kwargs": client})
    client["middlewares"] = (*client.get("middlewares", ()), confine, RetryWhenBusy(on_wait))
    return {"client_kwargs": client, "skip_instance_cache": True}


def _answer(asked: str, response: "ClientResponse") -> Answer:
    if response.status not in _WITH_CONTENT:
        cause = f"{shown(asked)} answers with HTTP {response.status} instead of its content"
        raise RemoteFault(cause, "check the URL and the credentials, and sync again")
    url = encoded(str(response.url))
    next_pages = [
        encoded(urljoin(url, str(link["url"])))
        for link in response.links.values()
        if "next" in str(link.get("rel", "")).lower().split()
    ]
    return Answer(
        asked=asked,
        url=url,
        redirects=tuple(one.status for one in response.history),
        media_type=response.headers.get("Content-Type", "").partition(";")[0].strip().lower(),
        is_attachment=response.headers.get("Content-Disposition", "").lower().startswith("attach"),
        next_pages=tuple(next_pages),
    )


class WebClient:
    """fsspec's HTTP file system, for addresses that are already percent-encoded."""

    def __init__(self, options: dict[str, Any]) -> None:
        import fsspec

        self._system = fsspec.filesystem("http", encoded=True, **options)

    def info(self, url: str) -> dict[str, Any]:
        """What the server says of a URL. fsspec would call every failure a missing file."""
        try:
            return dict(self._system.info(url))
        except FileNotFoundError as error:
            cause = error.__cause__ or error
        raise cause

    def read(self, url: str) -> tuple[Answer, bytes]:
        return self._get(self._system.cat_file, url)

    def download(self, url: str, destination: str, callback: Any, *, is_gzip: bool) -> Answer:
        options: dict[str, Any] = {"callback": callback}
        if is_gzip:  # Some servers call such a file's own compression its Content-Encoding.
            headers = {**self._system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
            options |= {"auto_decompress": False, "headers": headers}
        return self._get(self._system.get_file, url, destination, **options)[0]

    def _get(
        self, call: Callable[..., Any], url: str, *arguments: str, **options: Any
    ) -> tuple[Answer, Any]:
        """fsspec gives only the body, so the response is taken from aiohttp's check of status."""
        responses = []

        async def check(response: "ClientResponse") -> None:
            responses.append(response)
            response.raise_for_status()

        result = call(url, *arguments, raise_for_status=check, **options)
        return _answer(url, responses[-1]), result
