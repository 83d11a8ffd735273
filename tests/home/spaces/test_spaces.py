import os
import shutil
import sys

import pytest

from swaw_async.home.layout import Layout
from swaw_async.home.spaces.resources import ResourceView
from tests.home.spaces.remotes import add_reader, contents, mount
from tests.support import Project

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and any file name")


def test_a_created_space_is_listed_and_feeds_an_input(project):
    assert project.call("space", "create", "data", "--json").json["created"] is True
    assert project.call("space", "create", "data", "--json").json["created"] is False
    path = project.call("space", "path", "data", "in/Sample 1.csv").out.removesuffix("\n")
    add_reader(project, "./in//Sample 1.csv")
    project.refused("core/read", code="missing-resource", says=path)
    project.write(path, "1,2")
    assert project.call("core/read").out == "1,2"
    assert project.call("space", "ls", "data").out == "in/\n"
    assert project.call("space", "ls", "data", "in", "--json").json["resources"] == [
        {"path": "in/Sample 1.csv", "type": "file", "length": 3}
    ]
    spaces = project.call("space", "list", "--json").json["spaces"]
    assert [(one["name"], one["kind"]) for one in spaces] == [
        *((name, "base") for name in ("author", "runtime", "runs", "export", "context")),
        ("data", "own"),
    ]
    assert project.call("space", "ls", "context", "--json").json["resources"] == []


def test_bad_names_and_paths_are_refused(project):
    for name in ("", "Data", "a/b", "..", "con", "runs", "map", "modules", "x" * 65):
        project.refused("space", "create", name, code="invalid-name")
    for name in ("map", "modules", "../map", "cache", ".mounts"):
        project.refused("space", "ls", name, code="unknown-space")
        project.refused("space", "remove", name, code="unknown-space")
    project.refused("space", "ls", "exprot", says="did you mean 'export'")
    for path in ("/etc", "../map", "a/../../map", "..\\map", "C:\\x", "a\0", "../*"):
        for command in ("ls", "path"):
            project.refused("space", command, "export", path, code="invalid-path")
    project.refused("space", "ls", "export", "absent", code="missing-resource")


def test_a_local_directory_is_read_live_and_moves_with_the_project(project, tmp_path):
    project.write("raw/a.txt", "one")
    mount(project, "../project/raw/")
    add_reader(project, "a.txt")
    assert project.call("core/read").out == "one"
    project.write("raw/a.txt", "two")
    moved = Project(project.root.rename(tmp_path / "moved"), create=False)
    assert moved.call("core/read").out == "two"
    assert "needs no sync" in moved.call("space", "sync", "data").out
    shutil.rmtree(moved.root / "raw")
    moved.refused("core/read", code="missing-resource", says="is gone")
    assert moved.call("space", "verify").code == 1


def test_what_cannot_be_mounted(project):
    project.write("raw/a.txt", "")
    for source in ("", "absent", "raw/a.txt", ".", "..", ".swaw/admin/map"):
        project.refused("space", "mount", "data", source, code="invalid-mount")
    mount(project, f"file://{project.root / 'raw'}")
    assert project.call("space", "mount", "data", "raw", "--json").json["created"] is False
    project.write("other/a.txt", "")
    project.call("space", "create", "own")
    project.refused("space", "mount", "data", "other", code="exists")
    project.refused("space", "mount", "own", "other", code="exists")
    project.refused("space", "create", "data", code="exists")


def test_remove_deletes_no_mounted_directory_and_own_data_only_when_asked(project):
    project.write("raw/a.txt", "kept")
    mount(project, "raw")
    assert project.call("space", "remove", "data", "--delete-data").code == 0
    assert contents(project.root / "raw") == {"a.txt": "kept"}
    project.refused("space", "ls", "data", code="unknown-space")
    project.call("space", "create", "data")
    mine = project.write(project.home / "admin/spaces/data/20260101-000000-abcd", "mine")
    project.refused("space", "remove", "data", code="not-empty", says="--delete-data")
    project.refused("space", "remove", "export", "--delete-data", code="usage")
    assert mine.exists()
    assert project.call("space", "remove", "data", "--delete-data").code == 0
    assert os.listdir(project.home / "admin/spaces") == [".mounts"]


def test_a_damaged_record_hides_no_other_space_and_can_be_removed(project):
    project.write("raw/a.txt", "")
    mount(project, "raw")
    mount(project, "raw", "sound")
    project.write(project.home / "admin/spaces/.mounts/data.json", "{")
    project.refused("space", "ls", "data", code="invalid-mount", says="swaw space remove data")
    listed = project.call("space", "list")
    assert (listed.code, "sound" in listed.out) == (1, True)
    assert project.call("space", "remove", "data").code == 0
    assert project.call("space", "list").code == 0


@posix_only
def test_links_stay_inside_and_any_file_name_is_fine(project):
    secret = project.write("outside/secret.csv", "")
    for name in ("a.csv", "B [1].csv", ".hidden.csv", "d/c.csv", "d/e/中.csv", "d/e/n.txt"):
        project.write(f"raw/{name}", "")
    raw = project.root / "raw"
    links = {"out": secret.parent, "out.csv": secret, "in.csv": "a.csv", "d/up": "..", "dead": "x"}
    for name, target in links.items():
        (raw / name).symlink_to(target)
    mount(project, "raw")
    view = ResourceView(Layout(str(project.home)))
    for pattern, expected in {
        "*.csv": ["B [1].csv", "a.csv", "in.csv"],
        "**/*.csv": ["B [1].csv", "a.csv", "d/c.csv", "d/e/中.csv", "in.csv"],
        "./d//**": ["d/c.csv", "d/e/n.txt", "d/e/中.csv"],
        "**/**/?.txt": ["d/e/n.txt"],
        "[a-b].*": ["a.csv"],
        "B [1].csv": ["B [1].csv"],
        ".*": [".hidden.csv"],
        "*/": ["d"],
        "out/*": [],
        "d/up/out/secret.csv": [],
        "dead": [],
    }.items():
        assert view.matches("data", pattern) == expected, pattern
    for path in ("out.csv", "out/secret.csv"):
        add_reader(project, path)
        project.refused("core/read", code="invalid-path", says="link")
    assert "out" not in project.call("space", "ls", "data").out
    assert project.call("space", "ls", "data", "d/*.csv").out == "d/c.csv\n"
    findings = project.call("space", "verify", "--json").json["findings"]
    assert [os.path.basename(one["file"]) for one in findings] == ["out", "out.csv"]
    odd = os.fsdecode(b"\x1b[2J\n\xff")
    assert project.call("space", "path", "data", odd).stdout == os.fsencode(raw / odd) + b"\n"
