"""The folders in which each release is pinned."""

import contextlib
import json
import shutil
import tarfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.support import Project


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    @property
    def archive(self):
        """Git would lose the modes and empty directories, and obey the DataHome's .gitignore."""
        return self.folder / "stored.tar.gz"

    def read(self, name):
        text = (self.folder / name).read_text(encoding="utf-8")
        return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)

    def _extract(self, directory):
        with tarfile.open(self.archive) as archive:
            # Newer Pythons would otherwise make the read-only files writable.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(directory)

    @contextlib.contextmanager
    def project(self, directory, *, with_cache=True):
        """The stored project, moved to `directory`. The archive's other folders lie beside it."""
        self._extract(directory)
        with contextlib.closing(Project(Path(directory, "project"), create=False)) as project:
            if not with_cache:
                shutil.rmtree(project.home / "admin" / "cache")
            yield project


RELEASES = [Release(one.parent) for one in sorted(Path(__file__).parent.glob("*/commands.toml"))]
