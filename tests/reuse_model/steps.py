"""What can happen to a project. A step is plain data, so that a failed history can be printed.

Where a step needs one of the files or Runs that exist at its time, `pick` is an index into their
sorted list, which wraps around.
"""

from dataclasses import dataclass, field

from tests.reuse_model.files import File


@dataclass
class WriteSources:
    """Writes project files, and removes those that map to None."""

    purpose: str
    files: dict[str, File | None]
    keep_mtime: bool = False


@dataclass
class SetVariable:
    name: str
    value: str | None


@dataclass
class ChangeSetting:
    """Gives `program` or `tool` another version, or a node another `env` table."""

    name: str
    value: str
    keep_mtime: bool


@dataclass
class TouchOutput:
    """Does `remove`, `remove-file`, `edit`, `overwrite` or `add-user-file` in the project."""

    node: str
    action: str
    pick: int


@dataclass
class RemoveExport:
    node: str


@dataclass
class DamageCache:
    """Does `remove-all`, or to some files `remove`, `truncate` or `change-byte`."""

    shared: bool
    action: str
    picks: list[int]


@dataclass
class Prune:
    option: str
    value: str


@dataclass
class RestartHost:
    pass


@dataclass
class Stop:
    """Does `cancel`, `kill` or `kill-host`: once `node` is half done, or else after some events."""

    action: str
    node: str | None
    events: int


@dataclass
class PassingEdit:
    """Changes a node's sources once it has started, and undoes that before or after it ends."""

    node: str
    files: dict[str, File | None]
    undone_before_end: bool


@dataclass
class Run:
    """A Run of all nodes, or a resume of the Run that lies `resumes` back, where 0 is the last."""

    jobs: int
    options: list[str] = field(default_factory=list)
    resumes: int | None = None
    failing: str | None = None
    stop: Stop | None = None
    edit: PassingEdit | None = None
