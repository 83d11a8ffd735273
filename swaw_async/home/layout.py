"""Where things lie in a DataHome."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from swaw_async.client.locate import is_owned_by_another, locate_home
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import io_refusal, refuse

ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Layout:
    """One DataHome, as one Harness user sees it."""

    root: str
    user: str = ADMIN

    @property
    def project(self) -> str:
        return os.path.dirname(self.root)

    @property
    def user_home(self) -> str:
        return os.path.join(self.root, self.user)

    @property
    def modules(self) -> str:
        return os.path.join(self.root, ADMIN, "modules")

    def path(self, *names: str) -> str:
        """A path in the UserHome: `map`, a resource space, or the disposable `cache`."""
        return os.path.join(self.root, self.user, *names)

    @property
    def scratch(self) -> str:
        """Locks and half-built directories, on the file system that they are renamed within."""
        return os.path.join(self.root, ADMIN, ".work")

    @contextlib.contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Excludes other threads and processes. It blocks, so keep it off the event loop."""
        from filelock import FileLock

        os.makedirs(self.scratch, exist_ok=True)
        with FileLock(os.path.join(self.scratch, f"{name}.lock")):
            yield


def find_layout(caller: Caller, given: str | None = None, user: str | None = None) -> Layout:
    """The DataHome that a call means, for a user who may call. `given` is `--home`."""
    root, searched = locate_home(given or caller.environment.get("SWAW_HOME"), caller.directory)
    if root is None:
        step = "run `swaw init` to create one, or name one with --home or SWAW_HOME"
        raise refuse("no-home", f"there is no .swaw at or above {caller.directory}; {step}")
    if searched and is_owned_by_another(root):
        cause = "another OS user owns this DataHome, and could choose what you run"
        raise refuse("foreign-home", f"{cause}; name it with --home if you trust it", file=root)
    if not os.path.isdir(os.path.join(root, ADMIN)):
        message = f"this is no DataHome, as it has no {ADMIN}/; run `swaw init` with this --home"
        raise refuse("no-home", message, file=root)
    if user is None or user == ADMIN:
        return Layout(root)
    from swaw_async.home.users import check_user

    try:
        check_user(root, user)
    except OSError as error:
        raise io_refusal(error) from error
    return Layout(root, user)
