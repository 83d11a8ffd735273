"""What git and hatchling take from a DataHome."""

import concurrent.futures
import contextlib
import tarfile

import pytest
from hatchling.builders.sdist import SdistBuilder

from swaw_async.home.layout import Layout
from swaw_async.home.sdist_rules import add_sdist_rules
from tests.scenarios.runner import SCENARIOS, copy_scenario
from tests.support import Project
from tests.support.repositories import RELEASED_IGNORE_FILE, make_repository, untracked

PYPROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "sample"
version = "1"
"""


@pytest.fixture
def package(project):
    project.write("pyproject.toml", PYPROJECT)
    make_repository(project)
    return project


def add_rules(project):
    return add_sdist_rules(Layout(str(project.home)))


def test_the_projects_rules_hide_leftovers_and_no_node_or_module(project):
    make_repository(project)
    rules = "build/ dist/ *.md test* *.toml *.json local ci __pycache__/ .env .DS_Store *~ *.swp"
    project.write(".gitignore", "\n".join(rules.split()))
    node, module = ".swaw/admin/map/core/build/test", ".swaw/admin/author/local/ci/build"
    names = ("skill.toml", "flow.toml", "help.md", "help.zh-CN.md", ".batch.json")
    wanted = {f"{node}/{name}" for name in names}
    wanted |= {f"{module}/main.py", ".swaw/alice/map/dist/flow.toml"}
    leftovers = ("__pycache__/a.pyc", ".env", ".DS_Store", "help.md~", ".flow.toml.swp")
    unwanted = {f"{at}/{name}" for at in (node, module) for name in leftovers}
    unwanted |= {f"{module}/dist/a", ".swaw/admin/runs/1/map/skill.toml"}
    for path in wanted | unwanted:
        project.write(path, "")
    assert untracked(project) & (wanted | unwanted) == wanted


@pytest.mark.parametrize("words", [["init"], ["skill", "add", "core/build", "--", "true"]])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_released_ignore_file_is_upgraded(project, words, line_end):
    current = (project.home / ".gitignore").read_bytes()
    file = project.write(".swaw/.gitignore", RELEASED_IGNORE_FILE.replace(b"\n", line_end))
    file.chmod(0o640)
    assert f"[NOTE] Updated {file}" in project.call(*words).err
    assert file.read_bytes() == current.replace(b"\n", line_end)
    assert file.stat().st_mode & 0o777 == 0o640
    assert project.call("init").err == ""


def test_an_edited_ignore_file_stays(project):
    file = project.write(".swaw/.gitignore", RELEASED_IGNORE_FILE + b"# mine\n")
    assert project.call("init").err == ""
    assert file.read_bytes() == RELEASED_IGNORE_FILE + b"# mine\n"


@pytest.mark.parametrize("place", [None, ".gitignore", "../.gitignore"])
def test_an_sdist_holds_only_maps_and_sources(project, tmp_path, place):
    make_repository(project, tmp_path)
    project.write("pyproject.toml", PYPROJECT)
    if place:
        project.write(place, ".env\n")
        project.write(".swaw/admin/author/local/core/other/.env", "")
    script = project.write("build.sh", "#!/bin/sh\necho private\n")
    assert project.call("skill", "add", "core/build", "--script", script).code == 0
    first = project.call("core/admin/user/create", "alice").err
    assert "[NOTE] Added rules to " in first and (place or ".gitignore") in first
    assert "[NOTE]" not in project.call("core/build/.tree").err
    assert (project.root / ".gitignore").exists() == (place != "../.gitignore")
    (sdist,) = SdistBuilder(str(project.root)).build(directory=str(tmp_path / "dist"))
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames() if "/.swaw/" in name}
    assert {"/".join(name.split("/")[1:3]) for name in packed} == {
        *("admin/map", "admin/author", "alice/map")
    }
    in_git = {name for name in untracked(project) if name.startswith(".swaw/")}
    assert in_git == packed | {".swaw/.gitignore"}


def test_the_runs_of_a_project_within_a_package_stay_out_of_its_sdist(package, tmp_path):
    package.write("sub/swaw.toml", '[tasks]\nt = "echo private"')
    assert "Added rules to ../.gitignore" in package.call("t", cwd=package.root / "sub").err
    assert "Added rules" in package.call("core/helloworld").err
    assert "Added rules" not in package.call("t", cwd=package.root / "sub").err
    (sdist,) = SdistBuilder(str(package.root)).build(directory=str(tmp_path / "dist"))
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if "/runs/" in name] == []


def test_init_adds_the_rules_but_not_beyond_the_repository(package):
    outside = package.write("../.gitignore", "")
    assert "[NOTE] Added rules to the project's .gitignore" in package.call("init").err
    assert outside.read_text() == ""


def test_a_detached_call_tells_of_the_rules(tmp_path):
    with contextlib.closing(Project(tmp_path, "host")) as project:
        project.write("pyproject.toml", PYPROJECT)
        make_repository(project)
        result = project.swaw("--detach", "core/helloworld")
        assert result.err.count("[NOTE] Added rules") == 1


@pytest.mark.parametrize(
    ("before", "gap"),
    [(b"", b""), (b"a", b"\n\n"), (b"\xef\xbb\xbf\xe9\n", b"\n"), (b"a\r\nb", b"\r\n\r\n")],
)
def test_the_file_keeps_its_bytes_line_ends_mode_and_link(package, before, gap):
    file = package.write("real", before)
    file.chmod(0o640)
    (package.root / ".gitignore").symlink_to("real")
    assert add_rules(package)
    after = file.read_bytes()
    assert after.startswith(before + gap + b"# Added by swaw")
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)
    assert file.stat().st_mode & 0o777 == 0o640
    assert (package.root / ".gitignore").is_symlink()


@pytest.mark.parametrize(
    "content",
    [b"# .swaw is packed\n", b"/.swaw/\n", "a\n".encode("utf-16"), "a\n".encode("utf-16-le")],
)
def test_a_file_that_names_the_home_or_is_utf16_stays(package, content):
    file = package.write(".gitignore", content)
    assert add_rules(package) is None
    assert file.read_bytes() == content


@pytest.mark.parametrize("text", ["[tool.ruff]\n", "# build-backend = 'x'\n", "build-backend ["])
def test_a_project_without_a_build_backend_gets_no_rules(package, text):
    package.write("pyproject.toml", text)
    assert add_rules(package) is None
    assert not (package.root / ".gitignore").exists()


def test_a_file_that_cannot_be_written_fails_no_run(package):
    (package.home / "admin/.work/ignore.lock").unlink(missing_ok=True)
    (package.home / "admin/.work/ignore.lock").mkdir()  # Modes would not stop root.
    assert package.call("core/helloworld").code == 0
    result = package.call("init")
    assert result.code == 0 and "[NOTE] Runs may reach an sdist" in result.err


def test_the_rules_are_added_once_by_many_at_a_time(package):
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        notes = list(threads.map(add_rules, [package] * 8))
    assert len(list(filter(None, notes))) == 1
    assert (package.root / ".gitignore").read_text().count("Added by swaw") == 1


def test_the_scenarios_need_no_change(project, tmp_path):
    current = (project.home / ".gitignore").read_text()
    for file in SCENARIOS.glob("*/.swaw/.gitignore"):
        assert file.read_text().startswith(current), file
    for file in SCENARIOS.glob("*/pyproject.toml"):
        scenario = copy_scenario(file.parent.name, tmp_path / file.parent.name)
        assert add_rules(scenario) is None
