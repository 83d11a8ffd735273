"""Who is calling. A host serves many callers, so nothing below it reads its own process."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase


class _AnyCase(Mapping[str, str]):
    """Like `os.environ` on Windows: names are kept in upper case, and found in any."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = {name.upper(): value for name, value in variables.items()}

    def __getitem__(self, name: str) -> str:
        return self._variables[name.upper()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


class _AnyCaseAsWritten(_AnyCase):
    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__(variables)
        self._names = {name.upper(): name for name in variables}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.values())


def as_system_reads(variables: Mapping[str, str]) -> Mapping[str, str]:
    """The variables as this system looks them up: on Windows, `Path` and `PATH` are one."""
    return _AnyCase(variables) if sys.platform == "win32" else variables


def with_written_names(variables: Mapping[str, str]) -> Mapping[str, str]:
    """Like `as_system_reads`, but names keep their spelling, by which sh tells them apart."""
    return _AnyCaseAsWritten(variables) if sys.platform == "win32" else variables


def variables_named(patterns: Iterable[str], variables: Iterable[str]) -> list[str]:
    """Those of the variables that match a name, or a pattern such as `APP_*`."""
    spelling = str.upper if sys.platform == "win32" else str
    wanted = [spelling(pattern) for pattern in patterns]
    if not wanted:
        return []
    return [
        name
        for name in variables
        if any(one == spelling(name) or fnmatchcase(spelling(name), one) for one in wanted)
    ]


@dataclass(frozen=True, slots=True)
class Caller:
    """The directory, environment and umask that modules take over. No umask means our own."""

    directory: str
    environment: Mapping[str, str] = field(repr=False)
    umask: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "environment", as_system_reads(self.environment))

    @classmethod
    def current(cls) -> "Caller":
        """This process, as it stands now."""
        return cls(os.getcwd(), dict(os.environ))

    def with_home(self, path: str) -> str:
        """A path with the caller's home directory for a leading `~`, as a shell would have it."""
        home = self.environment.get("USERPROFILE" if sys.platform == "win32" else "HOME")
        return home + path[1:] if home and path.partition("/")[0] == "~" else path

    def absolute(self, path: str) -> str:
        """A path as the caller meant it. `..` is kept, since it may follow a link."""
        parts = path.replace(os.sep, "/").split("/")
        if ".." in parts or not parts[-1]:
            return os.path.join(self.directory, path)
        return os.path.normpath(os.path.join(self.directory, path))
