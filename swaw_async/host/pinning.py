"""The names of `api.pinning` that `swaw host` uses."""

from swaw_async.api.pinning import choose, pin, unpin

__all__ = ["choose", "pin", "unpin"]
