"""What `skill.toml` and the manifest of a Module Release say. `skill_document` validates them."""

from typing import NamedTuple

SKILL_FILE = "skill.toml"
SKILL_SCHEMA = "swaw.harness.skill/v2"
SKILL_LIMIT = 16 * 1024
LONGEST_ARGUMENT = 4096
MANIFEST_FILE = "swaw-harness.module.json"
MANIFEST_SCHEMA = "swaw.harness.module/v1"
MANIFEST_LIMIT = 16 * 1024
EXEC_MODULE = "swaw/core/exec"
# The output of this name is a call's value, if it is JSON.
RESULT = "result"


class ExecCall(NamedTuple):
    """The arguments of the built-in `exec`: `[-C DIR] PROGRAM [ARG...]`.

    With a directory, the program works there, among files that swaw does not track. A relative
    one starts at the project directory.
    """

    directory: str | None
    command: tuple[str, ...]

    @classmethod
    def parse(cls, arguments: tuple[str, ...]) -> "ExecCall":
        if arguments[:1] == ("-C",) and len(arguments) > 1:
            return cls(arguments[1], arguments[2:])
        return cls(None, arguments)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.command if self.directory is None else ("-C", self.directory, *self.command)


def exec_directory(module: str, arguments: tuple[str, ...]) -> str | None:
    """The DIR of `exec -C DIR`. Any other call works in its node's own directory."""
    return ExecCall.parse(arguments).directory if module == EXEC_MODULE else None


class Skill(NamedTuple):
    module: str
    version: str
    executable: str
    arguments: tuple[str, ...]

    @property
    def reads_project(self) -> bool:
        return exec_directory(self.module, self.arguments) is not None


class Manifest(NamedTuple):
    """`length` and `sha256` are those of the executable."""

    module: str
    version: str
    platform: str
    executable: str
    length: int
    sha256: str
