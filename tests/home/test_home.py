"""Finding a DataHome, targets, and what a skill map may hold."""

import os
import shutil
import subprocess

import pytest

import swaw_async
from tests.support import Project


def snapshot(root):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in root.rglob("*")
    }


def test_init_makes_a_working_home_and_repeating_it_changes_nothing(tmp_path):
    project = Project(tmp_path, create=False)
    project.refused("core/helloworld", code="no-home", says="swaw init")
    assert project.call("init").code == 0
    before = snapshot(project.home)
    assert "already" in project.call("init").out
    assert snapshot(project.home) == before
    assert project.call("core/helloworld").out == "Hello, World!\n"


def test_init_refuses_a_directory_in_other_use(project):
    project.write("src/main.c", "")
    project.refused("--home", "src", "init", code="exists", says="holds other files")


def test_git_sees_only_maps_and_sources_and_a_clone_works(project, tmp_path):
    project.call(
        "skill", "add", "core/s", "--script", project.write("s.sh", "#!/bin/sh\necho hi\n")
    )
    project.call("core/s")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (
        ["init"],
        ["add", ".swaw"],
        ["commit", "-m", "x"],
        ["clone", ".", tmp_path / "b"],
    ):
        subprocess.run([*git, *words], cwd=project.root, check=True, capture_output=True)
    clone = Project(tmp_path / "b", create=False)
    assert sorted(os.listdir(clone.home / "admin")) == ["author", "map"]
    assert clone.call("core/helloworld", "clone").out == "Hello, clone!\n"
    clone.refused("core/s", code="missing-release", says="`swaw module sync`")
    assert clone.call("module", "sync").code == 0
    assert clone.call("core/s").out == "hi\n"


def test_the_home_is_the_option_then_the_variable_then_the_nearest(project, tmp_path):
    other, third = Project(tmp_path / "other"), Project(tmp_path / "third")
    for one in (project, other, third):
        one.sh("core/where", 'echo "$SWAW_HOME"')
    deep = project.write("a/b/file", "").parent
    variable = {"SWAW_HOME": str(other.home)}
    assert project.call("core/where", cwd=deep).out == f"{project.home}\n"
    assert project.call("core/where", env=variable).out == f"{other.home}\n"
    assert (
        project.call("--home", "../third/.swaw", "core/where", env=variable).out
        == f"{third.home}\n"
    )
    project.refused("--home", "a", "core/where", code="no-home", says="no DataHome")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_another_users_home_is_used_only_when_named(project):
    os.chown(project.home, 65534, 65534)
    project.refused("core/helloworld", code="foreign-home", says="--home")
    assert project.call("--home", project.home, "core/helloworld").code == 0


def test_a_home_can_be_moved_and_reached_through_a_link(project, tmp_path):
    project.sh("core/t/a", "echo made > file")
    project.sh("core/t/b", 'test -e "$SWAW_CALLER_DIR/fixed"', requires="../a")
    assert project.call("core/t/.tree").code == 1
    for file in filter(os.path.isfile, project.home.rglob("*")):
        assert str(project.root).encode() not in file.read_bytes(), file
    shutil.move(project.root, tmp_path / "moved")
    (tmp_path / "link").symlink_to("moved")
    moved = Project(tmp_path / "link", create=False)
    moved.write("fixed", "")
    assert "Reused 1" in moved.call("runs", "resume", "last").err
    assert moved.record()["result"]["exitCode"] == 0


@pytest.mark.parametrize(
    ("target", "says"),
    [
        ("core", "swaw core/.help"),
        ("core/", "whole map"),
        ("core/.tree", "whole map"),
        ("core/.plan", "whole map"),
        ("core/helloworld/.tre", "did you mean '.tree'?"),
        ("core/Helloworld", "write 'helloworld'"),
        ("core//helloworld", "extra '/'"),
        ("/core/helloworld", "extra '/'"),
        ("core\\helloworld", "backslash"),
        ("core/../core/helloworld", "not a legal name"),
        ("core/.tree/x", "not a legal name"),
        ("core/nul.txt", "device name"),
        ("core/com1", "device name"),
        ("core/end.", "no dot last"),
        ("core/你好", "not a legal name"),
        ("core/a\n", "space"),
        ("core" + "/a" * 65, "64 directories"),
    ],
)
def test_a_malformed_target_is_refused(project, target, says):
    project.refused(target, code="invalid-target", says=says)


def test_a_trailing_slash_is_dropped(project):
    assert project.call("core/helloworld/").code == 0
    assert project.call("core/helloworld/.tree/").code == 0


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ([], "name a target"),
        (["chekc"], "did you mean 'check'?"),
        (["runs", "lst"], "did you mean 'list'?"),
        (["core/helloworld/.tree", "--fail-fats"], "did you mean '--fail-fast'?"),
        (["core/helloworld/.tree", "-j", "0"], "no whole number from 1"),
        (["core/helloworld/.tree", "--timeout", "soon"], "not a duration"),
        (["core/helloworld/.tree", "--events"], "not allowed with"),
        (["core/helloworld/.plan", "--mode", "fast"], "invalid choice"),
        (["check", "--home"], "--home needs a value"),
    ],
)
def test_a_malformed_command_line_is_refused(project, words, says):
    project.refused(*words, code="usage", says=says)


def test_help_and_version(project):
    assert project.swaw("--version").out == f"swaw {swaw_async.__version__}\n"
    assert "core/ci/.tree" in project.call("--help").out
    assert "--fail-fast" in project.call("core/x/.tree", "--help").out
    assert "--summary" in project.call("skill", "add", "--help").out
    assert project.call("core/helloworld", "--help").out.startswith("usage: helloworld")


def test_unknown_nodes_and_categories_cannot_be_run(project):
    project.sh("core/ci/test")
    project.refused("core/ci/tset", code="unknown-node", says="did you mean core/ci/test?")
    project.refused("core/test", code="unknown-node", says="did you mean core/ci/test?")
    project.refused("core/ci.tree", code="unknown-node", says="did you mean core/ci/.tree?")
    project.refused("core/ci", code="not-callable", says="core/ci/.tree")


@pytest.mark.parametrize(
    ("name", "code", "says"),
    [
        ("skill.json", "stray-file", "did you mean 'skill.toml'?"),
        ("Skill.toml", "stray-file", "did you mean 'skill.toml'?"),
        ("flow.toml.txt", "stray-file", "did you mean 'flow.toml'?"),
        ("help.fr.md", "stray-file", "did you mean 'help.md'?"),
        ("help.zh-cn.md", "stray-file", "did you mean 'help.zh-CN.md'?"),
        ("tool.toml", "stray-file", "say that in 'skill.toml'"),
        ("Tool.toml", "stray-file", "say that in 'skill.toml'"),
        ("check.toml", "stray-file", "say that in 'flow.toml'"),
        ("run.sh", "stray-file", "move this file out"),
        (".node-facet", "stray-file", "skill.toml"),
        (".tree/x", "stray-file", "dot directory"),
        (".git/x", "stray-file", "dot directory"),
        ("flow.toml/x", "stray-file", "regular file"),
        ("Child/help.md", "invalid-name", "write 'child'"),
        ("my step/help.md", "invalid-name", "not a legal name"),
    ],
)
def test_what_does_not_belong_in_a_node_is_refused(project, name, code, says):
    project.sh("core/t")
    project.write(project.map / "core/t" / name, "x")
    project.refused("core/t/.tree", code=code, says=[says, name.split("/")[0]])
    assert project.call("core/helloworld").code == 0


def test_leftovers_are_ignored(project):
    project.sh("core/t")
    modules = project.home / "admin/modules"
    places = [project.map, project.map / "core", project.map / "core/t", modules, modules / "swaw"]
    for place in [*places, *modules.glob("swaw/core/exec/*")]:
        for name in (
            "README.md",
            "AGENTS.md",
            ".DS_Store",
            "skill.toml~",
            "Thumbs.db",
            "desktop.ini",
        ):
            project.write(place / name, "")
    project.write(project.map / "core/.git/HEAD", "")
    (project.map / "core/t/.#skill.toml").symlink_to("someone@somewhere")
    for words in (["core/t/.tree"], ["check"], ["module", "verify"]):
        assert project.call(*words).code == 0


def test_a_fifo_is_refused_without_hanging(project):
    project.sh("core/t")
    os.mkfifo(project.map / "core/t/flow.toml")
    project.refused("core/t", code="stray-file", says="regular file")


def test_a_name_in_another_case_is_refused_with_its_spelling(project):
    project.sh("core/Build/step")
    project.refused("core/build/step", code="invalid-name", says="rename it to 'build'")


@pytest.mark.parametrize(
    "path",
    ["map", "map/core", "map/core/t", "map/core/t/skill.toml", "modules", "modules/swaw/core"],
)
def test_links_are_refused(project, path):
    project.sh("core/t")
    link = project.home / "admin" / path
    link.rename(project.root / "elsewhere")
    link.symlink_to(project.root / "elsewhere")
    project.refused("core/t", code="link", says=str(link))


@pytest.mark.parametrize(
    ("node", "says"), [("core", "a map's root"), ("other/t", "other than core")]
)
def test_only_nodes_of_core_choose_executables(project, node, says):
    project.sh(node)
    project.refused(f"{node}/.help", code="misplaced-skill", says=says)


def test_a_map_is_at_most_64_deep(project):
    deepest = "core" + "/a" * 64
    project.sh(deepest)
    assert project.call("core/a/.tree").code == 0
    project.sh(deepest + "/a")
    project.refused("core/a/.tree", code="too-large", says="64 directories")


def test_a_call_reads_only_what_it_needs(project):
    project.sh("core/t/good", related="../broken")
    project.write(project.map / "core/t/skill.toml", "broken")
    project.write(project.map / "core/t/broken/skill.toml", "broken")
    project.write(project.map / "core/t/Bad Name/skill.toml", "broken")
    assert project.call("core/t/good/.tree").code == 0


def test_the_settings_of_a_huge_category_still_apply(project):
    project.flow("core/t", env={"X": "1"})
    project.sh("core/t/one", 'echo "$X"')
    for number in range(300):
        (project.map / f"core/t/n{number}").mkdir()
    assert project.call("core/t/one").out == "1\n"


def test_check_reports_every_problem(project):
    project.sh("core/t/a", requires="../nowhere")
    project.sh("core/t/b", requires="../c")
    project.sh("core/t/c", requires="../b")
    project.skill("core/t/d", "acme/no/such", "x", when={"env": {"RARELY": "1"}})
    project.write(project.map / "core/t/e/help.md", "\n")
    project.write(project.map / "core/t/f/notes.txt", "")
    project.write(project.map / "core/t/g/flow.toml", "order =")
    project.sh("core/u", requires="./child")
    project.sh("core/u/child")
    result = project.call("check", "--json")
    assert result.code == 1
    assert sorted((one["code"], one["severity"]) for one in result.json["findings"]) == [
        ("cycle", "error"),
        ("cycle", "warning"),
        ("invalid-document", "error"),
        ("invalid-help", "error"),
        ("missing-reference", "error"),
        ("missing-release", "error"),
        ("stray-file", "error"),
    ]
    assert project.call("check", "core/u").code == 0
    assert project.run_ids() == []
