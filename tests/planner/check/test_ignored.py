"""The warning of `swaw check` about nodes that git ignores."""

import contextlib
import shutil

import pytest

from tests.support import Project
from tests.support.repositories import RELEASED_IGNORE_FILE, git, make_repository


@pytest.fixture
def repository(project):
    """A project whose DataHome does not override the project's rules."""
    make_repository(project)
    project.write(".swaw/.gitignore", RELEASED_IGNORE_FILE)
    project.write(".gitignore", "dist/\nbuild/\n")
    return project


def findings(project, *words, **options):
    result = project.call("check", "--json", *words, **options)
    assert result.code == 0, result.out
    return result.json["findings"]


def test_the_warning_names_the_rule_and_a_step_that_ends_it(repository):
    for node in ("core/ci/build", "core/ci/build/docs", "core/ci/test"):
        repository.sh(node)
    (found,) = findings(repository)
    assert (found["code"], found["severity"]) == ("ignored-by-git", "warning")
    assert (found["file"], found["line"]) == (str(repository.root / ".gitignore"), 2)
    assert found["ids"] == ["core/ci/build", "core/ci/build/docs"]
    assert "'build/'" in found["message"] and "run `swaw init`" in found["message"]
    assert findings(repository, "core/ci/test") == []
    assert findings(repository, env={"GIT_DIR": ".git"}) == [found]
    repository.call("init")
    assert findings(repository) == []


def test_an_ignored_home_gives_one_warning_once_it_holds_a_skill_of_the_users(project, tmp_path):
    make_repository(project, tmp_path)
    rules = project.write(tmp_path / ".git/info/exclude", ".swaw/\n")
    assert findings(project) == []
    project.sh("core/a")
    project.sh("core/b")
    (found,) = findings(project)
    assert found["file"] == str(rules) and "remove the rule" in found["message"]


def test_tracked_and_generated_nodes_are_no_finding(repository):
    repository.sh("core/build")
    git(repository, "add", "--force", ".swaw/admin/map/core/build")
    repository.write("swaw.toml", '[tasks]\ntask = "true"')
    assert findings(repository) == []


def test_a_batch_may_be_ignored_but_not_its_record_alone(repository):
    repository.write("data/a.csv", "")
    repository.sh("core/template")
    for words in (
        "space mount data data",
        "space sync data",
        "skill expand core/template --over data:*.csv --at core/dist",
    ):
        assert (result := repository.call(*words.split())).code == 0, result.err
    (copy,) = (repository.map / "core/dist").glob("a*")
    assert findings(repository) == findings(repository, f"core/dist/{copy.name}") == []
    repository.write(".gitignore", "*.json\n")
    assert [one["ids"] for one in findings(repository)] == [["core/dist"]]


def test_without_git_or_a_repository_there_is_no_warning(repository):
    repository.sh("core/build")
    assert findings(repository, env={"PATH": str(repository.root)}) == []
    shutil.rmtree(repository.root / ".git/objects")
    assert findings(repository) == []
    shutil.rmtree(repository.root / ".git")
    assert findings(repository) == []


def test_the_host_asks_the_callers_git_once(tmp_path):
    with contextlib.closing(Project(tmp_path, "host")) as project:
        make_repository(project)
        assert project.swaw("check").err == ""
        script = f'#!/bin/sh\necho >> "$P/asked"\nexec {shutil.which("git")} "$@"\n'
        project.write("bin/git", script).chmod(0o755)
        project.sh("core/mine")
        rules = project.write("rules", ".swaw\n")
        settings = project.write("settings", f"[core]\nexcludesFile = {rules}\n")
        path = f"{tmp_path}/bin:{project.env['PATH']}"
        result = project.swaw("check", env={"PATH": path, "GIT_CONFIG_GLOBAL": str(settings)})
        assert result.err.startswith(f"[WARNING] {rules}:1: ")
        assert project.lines("asked") == [""]
