"""How one Run uses the cache, from its options and its caller's variables."""

import os
from dataclasses import dataclass

from swaw_async.home.cache.trimming import size_bound
from swaw_async.home.layout import Layout
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.supervisor.options import RunOptions

_DEFAULT_TIMEOUT = "8s"
_YES, _NO = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


@dataclass(frozen=True, slots=True)
class SharedCacheOptions:
    """`shown` is the URL without credentials. `timeout` is the slowness that a Run bears in all."""

    url: str
    shown: str
    read_only: bool
    timeout: float


@dataclass(frozen=True, slots=True)
class CacheOptions:
    """`why_unread` is the reason if no entry is to be used."""

    why_unread: str | None
    is_written: bool
    bound: int
    shared: SharedCacheOptions | None


def cache_options(layout: Layout, caller: Caller, options: RunOptions) -> CacheOptions:
    why_unread = None
    if options.audit:
        why_unread = "--audit was given"
    elif not options.cache:
        why_unread = "--no-cache was given"
    elif options.refresh_cache:
        why_unread = "--refresh-cache was given"
    shared = _shared(layout, caller, options.shared_cache)
    # An audit may yet show that a result is not to be trusted.
    is_written = options.cache and (options.refresh_cache or not options.audit)
    return CacheOptions(why_unread, is_written, size_bound(caller.environment), shared)


def _shared(layout: Layout, caller: Caller, given: str | None) -> SharedCacheOptions | None:
    variables = caller.environment
    url = variables.get("SWAW_SHARED_CACHE", "").strip() if given is None else given
    if not url:
        return None
    from swaw_async.home.spaces.mounts.urls import local_directory, without_secrets

    if (path := local_directory(url)) is not None:
        if path.startswith("~/") and (home := variables.get("HOME")):
            path = home + path[1:]
        # A variable is set once for calls from every directory.
        url = os.path.join(layout.project if given is None else caller.directory, path)
    read_only = variables.get("SWAW_SHARED_CACHE_READ_ONLY", "").strip().lower()
    if read_only not in _YES + _NO:
        raise refuse("usage", f"SWAW_SHARED_CACHE_READ_ONLY is {quoted(read_only)}; write 1 or 0")
    written = variables.get("SWAW_SHARED_CACHE_TIMEOUT") or _DEFAULT_TIMEOUT
    try:
        timeout = parse_duration(written)
    except ValueError as error:
        raise refuse("usage", f"SWAW_SHARED_CACHE_TIMEOUT: {quoted(written)} {error}") from None
    return SharedCacheOptions(url, without_secrets(url), read_only in _YES, timeout)
