"""Finding a project by its swaw.toml, and making its DataHome on first use."""

import contextlib
import os
import shutil

import pytest

from swaw_async.client.locate import choose_home
from tests.support import Project, finish
from tests.support.repositories import make_repository, untracked


@contextlib.contextmanager
def cloned(directory, via="no-host"):
    with contextlib.closing(Project(directory, via, create=False)) as made:
        made.write("swaw.toml", "")
        make_repository(made)
        yield made


@pytest.fixture
def clone(tmp_path):
    with cloned(tmp_path / "clone") as made:
        yield made


def test_the_first_call_makes_an_empty_home_that_git_does_not_see(clone):
    assert clone.call("check", cwd=clone.write("a/b/.keep", "").parent).code == 0
    assert os.listdir(clone.map / "core") == []
    assert untracked(clone) == {"swaw.toml", "a/b/.keep"}
    assert clone.call("skill", "add", "core/mine", "--", "true").code == 0
    assert clone.call("core/mine").code == 0
    assert untracked(clone) == {"swaw.toml", "a/b/.keep", ".swaw/admin/map/core/mine/skill.toml"}


def test_the_search_stops_at_the_nearest_file_or_link_to_one(project):
    file = project.write("file/swaw.toml", "")
    for name in ("link", "dangling", "directory/swaw.toml"):
        (project.root / name).mkdir(parents=True)
    (project.root / "link/swaw.toml").symlink_to(file)
    (project.root / "dangling/swaw.toml").symlink_to("nowhere")
    for name, found in {"file": "file", "link": "link", "dangling": "", "directory": ""}.items():
        home = str(project.root / found / ".swaw")
        assert choose_home(None, str(project.root / name), {}) == (home, True)


def test_a_named_home_is_made_only_as_the_swaw_beside_the_file(clone, tmp_path):
    clone.refused("--home", "other", "check", code="no-home")
    assert not (clone.root / "other").exists()
    assert clone.call("--home", clone.home, "check", cwd=tmp_path).code == 0
    shutil.rmtree(clone.home)
    assert clone.call("check", env={"SWAW_HOME": str(clone.home)}, cwd=tmp_path).code == 0
    assert (clone.map / "core").is_dir()


def test_a_file_in_the_place_of_the_home_is_refused(clone):
    clone.write(".swaw", "")
    clone.refused("check", code="io", says=".swaw")


@pytest.mark.slow
def test_a_clone_with_skills_gets_an_ignore_file_also_when_it_detaches(tmp_path):
    with cloned(tmp_path, "host") as clone:
        clone.sh("core/mine", 'echo done > "$P/.git/done"')
        assert clone.swaw("--detach", "core/mine").code == 0
        clone.wait_for(".git/done")
        assert untracked(clone) == {"swaw.toml", ".swaw/admin/map/core/mine/skill.toml"}
        shutil.rmtree(clone.home, ignore_errors=True)  # As `git clean` does, under a live host.
        assert clone.swaw("check").code == 0
        assert untracked(clone) == {"swaw.toml"}


@pytest.mark.slow
def test_the_very_first_call_goes_to_the_host(tmp_path):
    with cloned(tmp_path, "host") as clone:
        assert "there is no node core/absent" in clone.swaw("--detach", "core/absent").err
        assert clone.swaw("host", "status", "--json").json["served"] == 1


@pytest.mark.slow
def test_twenty_first_calls_at_once(tmp_path, via):
    with cloned(tmp_path, via) as clone:
        results = [finish(one) for one in [clone.popen("core/.help") for _ in range(20)]]
        assert {(one.code, one.err) for one in results} == {(0, "")}
        assert untracked(clone) == {"swaw.toml"}


@pytest.mark.parametrize("is_used", [False, True])
def test_init_makes_it_a_normal_home_and_replaces_no_node(clone, is_used):
    clone.sh("core/admin", "echo mine")
    if is_used:
        assert clone.call("check").code == 0
    assert clone.call("init", "--json").json["created"]
    assert clone.call("core/helloworld").out == "Hello, World!\n"
    assert os.listdir(clone.map / "core/admin") == ["skill.toml"]
    assert ".swaw/.gitignore" in untracked(clone)
    assert not clone.call("init", "--json").json["created"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.slow
def test_another_users_file_is_used_only_when_its_home_is_named(tmp_path):
    with cloned(tmp_path, "host") as clone:
        os.chown(clone.root / "swaw.toml", 65534, 65534)
        result = clone.swaw("check", "--json")
        assert result.json["error"]["code"] == "foreign-home"
        assert "swaw.toml: " in result.err and f"--home {clone.home}" in result.err
        assert not clone.home.exists()
        assert clone.call("--home", clone.home, "check").code == 0
        assert clone.swaw("check", "--json").json["error"]["code"] == "foreign-home"
        assert not clone.swaw("--home", clone.home, "host", "status", "--json").json["running"]


def test_a_module_reaches_the_project_that_it_enters(either):
    with cloned(either.root / "sub", either.via) as inner:
        inner.sh("core/where", 'echo "$SWAW_HOME"')
        either.sh("core/outer", 'cd "$P/sub" && swaw core/where')
        assert either.call("core/outer").out == f"{inner.home}\n"


def test_which_home_a_call_inside_a_run_means(tmp_path):
    for name in ("", "outer", "outer/sub", "beside", "disk"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "swaw.toml").touch()
    for name in ("outer/plain/.swaw", "disk/store"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to("outer")
    (tmp_path / "outer/.swaw").symlink_to("../disk/store")
    outer = str(tmp_path / "link/.swaw")
    run = {"SWAW_HOME": outer, "SWAW_RUN_ID": "1", "SWAW_PROJECT_DIR": str(tmp_path / "link")}
    for name in ("outer/sub", "beside"):
        directory = str(tmp_path / name)
        assert choose_home(None, directory, run) == (f"{directory}/.swaw", True)
        assert choose_home(outer, directory, run) == (outer, False)
        assert choose_home(None, directory, {"SWAW_HOME": outer}) == (outer, False)
        assert choose_home(None, directory, run | {"SWAW_HOME": "/a/b"}) == ("/a/b", False)
    for name in ("", "outer", "outer/plain", "disk/store"):
        assert choose_home(None, str(tmp_path / name), run) == (outer, False)
