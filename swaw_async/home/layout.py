"""Where things lie in a DataHome."""

import contextlib
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from swaw_async.client.locate import TASK_FILE, choose_home, foreign_path, has_task_file
from swaw_async.home.ignore_files import ignore_file_of, write_ignore_file
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import io_refusal, refuse
from swaw_async.protocol.names import CORE

ADMIN = "admin"
# In a UserHome: where bundles are unpacked, and their environments made.
BUNDLES = "runtime/swaw"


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
    root, searched = choose_home(given, caller.directory, caller.environment)
    if root is None:
        cause = f"there is no {TASK_FILE} or .swaw at or above {caller.directory}"
        step = f"write a {TASK_FILE}, run `swaw init`, or name a DataHome with --home or SWAW_HOME"
        raise refuse("no-home", f"{cause}; {step}")
    if searched and (foreign := foreign_path(root)):
        what = "DataHome" if foreign == root else "file"
        cause = f"another OS user owns this {what}, and could choose what you run"
        step = f"if you trust it, call with --home {shlex.quote(root)}"
        raise refuse("foreign-home", f"{cause}; {step}", file=foreign)
    if has_task_file(root):
        _complete_home(Layout(root))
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


def _complete_home(layout: Layout) -> None:
    """Makes what the DataHome of a `swaw.toml` lacks, none of which shows in git."""
    core, ignore_file = layout.path("map", CORE), ignore_file_of(layout.root)
    if os.path.lexists(core) and os.path.lexists(ignore_file):
        return
    try:
        with layout.lock("ignore"):
            if not os.path.lexists(ignore_file):
                write_ignore_file(layout.root, ignores_itself=True)
        os.makedirs(core, exist_ok=True)
    except OSError as error:
        if not os.path.lexists(core):  # The maps of a read-only clone can still be read.
            raise io_refusal(error) from error
