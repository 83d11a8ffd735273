"""An asyncio supervisor with a DAG subtree scheduler.

The names in `__all__` are the public API. They are imported on first use, because the thin
client and the guardian pass through this file and must start quickly.
"""

__version__ = "0.1.0"

__all__ = [
    "Caller",
    "Candidate",
    "DataHome",
    "NodeOutput",
    "NodeResult",
    "Plan",
    "Problem",
    "Refusal",
    "Rerun",
    "Run",
    "RunOptions",
    "RunRecord",
    "critical_path",
    "first_come",
    "open_home",
    "render_plan",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from swaw_async.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__("swaw_async.api.public", fromlist=[name]), name)
