"""The PATH that a node's module gets."""

import os
from collections.abc import Sequence

from swaw_async.protocol.caller import Caller


def search_path(project: str, caller: Caller, directories: Sequence[str]) -> str:
    """The directories of `path`, and then the caller's."""
    own = [os.path.normpath(os.path.join(project, caller.with_home(one))) for one in directories]
    given = caller.environment.get("PATH", os.defpath)
    return os.pathsep.join(filter(None, (*own, given)))
