"""What the monitor finds, with inotify and without."""

import contextlib
import os
import shutil
import sys

import pytest

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import UNIGNORED
from swaw_async.supervisor.watching.monitor import Monitor
from swaw_async.system.inotify import ChangeQueue


def _no_watch_is_left(self, path):
    raise OSError("no inotify watch is left")


@pytest.mark.parametrize("has_watches", [True, False])
def test_renames_and_ignore_rules(project, monkeypatch, has_watches):
    if not has_watches:
        monkeypatch.setattr(ChangeQueue, "add", _no_watch_is_left)
    project.write(".gitignore", "*.o\n/gen/**\n!/gen/kept\nbuild/\n")
    project.write("a/b/.gitignore", "!x.o\n")
    project.write("a/b/x.o", "")
    with contextlib.closing(Monitor(Layout(str(project.home)), project.caller())) as monitor:

        def found():
            paths = (os.path.relpath(one.path, project.root) for one in monitor.look())
            return sorted(path.replace(os.sep, "/") for path in paths)

        assert monitor.follow([UNIGNORED]) == []
        for path in ("a/y.o", "gen/other", "gen/kept", "a/build/z", ".swaw/admin/runs/x"):
            project.write(path, "")
        assert found() == ["gen/kept"]
        (project.root / "a").rename(project.root / "z")
        assert found() == ["a/b/.gitignore", "a/b/x.o", "z/b/.gitignore", "z/b/x.o"]
        project.write("z/b/x.o", "changed")
        assert found() == ["z/b/x.o"]
        (project.root / "z").rename(project.root / "a")
        assert len(found()) == 4
        project.write("a/b/x.o", "changed again")
        assert found() == ["a/b/x.o"]
        shutil.rmtree(project.root / "a")
        assert found() == ["a/b/.gitignore", "a/b/x.o"]
        assert bool(monitor.shortage) == (sys.platform == "linux" and not has_watches)
