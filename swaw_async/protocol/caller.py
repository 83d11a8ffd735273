"""Who is calling. A host serves many callers, so nothing below it reads its own process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Caller:
    """The directory, environment and umask that modules take over. No umask means our own."""

    directory: str
    environment: Mapping[str, str] = field(repr=False)
    umask: int | None = None

    @classmethod
    def current(cls) -> "Caller":
        """This process, as it stands now."""
        return cls(os.getcwd(), dict(os.environ))

    def absolute(self, path: str) -> str:
        """A path as the caller meant it. `..` is kept, since it may follow a link."""
        parts = path.split("/")
        if ".." in parts or not parts[-1]:
            return os.path.join(self.directory, path)
        return os.path.normpath(os.path.join(self.directory, path))
