"""A script's original: which file to edit, `skill update` and `skill remove`."""

import shlex
import shutil
import subprocess

import pytest

COPY = ".swaw/admin/author/local/core/t/t.sh"


def echo(text):
    return f"#!/bin/sh\necho {text}\n"


@pytest.fixture
def script(project):
    path = project.write("bin/t.sh", echo("one"))
    added = project.call("skill", "add", "core/t", "--script", "t.sh", cwd=path.parent)
    assert f"edit {path}, then run: swaw skill update core/t" in added.out
    return path


def shown(project, node_id="core/t"):
    return project.call("skill", "show", node_id, "--json").json


def follow_advice(project, result):
    """Runs the command that the first warning gives."""
    warning = next(line for line in result.err.splitlines() if line.startswith("[WARNING]"))
    _, *words = shlex.split(warning.split("`")[1])
    return project.call(*words)


def test_a_changed_original_is_named_until_it_is_published(project, script):
    assert shown(project)["edit"] == str(script)
    assert "WARNING" not in project.call("core/t").err
    script.write_text(echo("two"))
    stale = project.call("core/t")
    assert (stale.out, f"[WARNING] {script}: this has changed" in stale.err) == ("one\n", True)
    assert str(script) in project.call("--json", "core/t").json["warnings"][0]
    assert str(script) in project.call("core/t/.tree", "--json").json["warnings"][0]
    assert "this has changed" in project.call("skill", "show", "core/t").out
    assert follow_advice(project, stale).out == "Published local/core/t 1.0.1\n"
    fresh = project.call("core/t")
    assert (fresh.out, "WARNING" in fresh.err) == ("two\n", False)
    assert project.call("skill", "update", "core/t", "--json").json["published"] is False


def test_a_clone_knows_the_original_too(project, script, tmp_path_factory):
    clone = shutil.copytree(project.root, tmp_path_factory.mktemp("clone") / "elsewhere")
    (clone / COPY).write_text(echo("one"), newline="\r\n")
    (clone / "bin/t.sh").write_text(echo("two"))
    assert f"{clone}/bin/t.sh: this has changed" in project.call("core/t", cwd=clone).err
    assert project.call("skill", "update", "core/t", cwd=clone).code == 0


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_files_that_git_treats_otherwise_in_the_copy_are_named(project):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.write(".gitignore", "/tool/key.json\n*.csv\n")
    for name in ("a.py", "key.json", "rows.csv"):
        project.write(f"tool/{name}", "")
    added = project.call("skill", "add", "core/t", "--script", "tool", "--entry", "a.py", "--json")
    lacking, exposed = (one["message"] for one in added.json["warnings"])
    assert lacking.startswith("git ignores rows.csv here, so a clone would run without")
    assert exposed.startswith(f"git ignores key.json in {project.root}/tool, but not in this copy")


def test_edits_to_the_copy_are_never_undone_unasked(project, script):
    copy = project.write(COPY, echo("copy"))
    assert shown(project)["edit"] == str(copy)
    assert "the copy counts" in project.call("skill", "update", "core/t").err
    result = project.call("core/t")
    assert (result.out, "WARNING" in result.err) == ("copy\n", False)
    script.write_text(echo("two"))
    project.refused("skill", "update", "core/t", code="edited-copy", says=[str(copy), "--force"])
    project.call("skill", "update", "core/t", "--force")
    assert project.call("core/t").out == "two\n"


def test_an_original_that_has_moved_can_be_named_again(project, script):
    moved = script.rename(project.root / "other.sh")
    assert "WARNING" not in project.call("core/t").err
    assert shown(project)["edit"] == str(project.root / COPY)
    assert "is gone" in project.call("skill", "update", "core/t").err
    moved.write_text(echo("two"))
    project.call("skill", "update", "core/t", "--script", moved)
    assert (project.call("core/t").out, shown(project)["edit"]) == ("two\n", str(moved))


def test_a_skill_from_an_earlier_version_can_be_given_its_original(project, script):
    (project.root / COPY).with_name("swaw-module.toml").unlink()
    script.write_text(echo("two"))
    project.call("skill", "update", "core/t", "--script", script)
    assert project.call("core/t").out == "two\n"


def test_a_directorys_files_are_added_changed_and_removed(project):
    project.write("tool/a.py", "import os\nprint(*sorted(os.listdir(os.path.dirname(__file__))))")
    old = project.write("tool/old.txt", "")
    project.call("skill", "add", "core/t", "--script", "tool", "--entry", "a.py")
    project.write("tool/__pycache__/a.pyc", "")
    project.write("tool/venv/pyvenv.cfg", "")
    assert "WARNING" not in project.call("core/t").err
    old.rename(old.with_name("new.txt"))
    follow_advice(project, project.call("core/t"))
    assert project.call("core/t").out == "a.py new.txt\n"
    project.write("tool/b.py", "print('b')")
    project.call("skill", "update", "core/t", "--entry", "b.py")
    assert (project.call("core/t").out, shown(project)["edit"]) == ("b\n", f"{old.parent}/b.py")


@pytest.mark.parametrize(
    "text",
    [
        "from b import X\nprint(X)",
        "import os\nexec(open(os.path.dirname(__file__) + '/b.py').read()); print(X)",
    ],
)
def test_a_lone_script_that_needs_its_neighbours_is_told_how(project, text):
    project.write("my tool/b.py", "X = 'ok'")
    added = project.call("skill", "add", "core/t", "--script", project.write("my tool/a.py", text))
    assert "WARNING" not in follow_advice(project, added).err
    assert project.call("core/t").out == "ok\n"


def test_undeclared_imports_and_hidden_files_are_named(project):
    project.write("tool/a.py", "import json, b, rich")
    project.write("tool/b.py", "def later():\n    import yaml")
    project.write("tool/unused.py", "import numpy")
    project.write("tool/.env", "TOKEN=1")
    words = ("skill", "add", "core/t", "--script", "tool", "--entry", "a.py", "--with", "rich>=13")
    hidden, undeclared = project.call(*words, "--json").json["warnings"]
    assert "(.env)" in hidden["message"]
    assert "imports yaml, which" in undeclared["message"]
    assert not list((project.home / "admin/author").rglob(".env"))
    assert "it imports" not in project.call("skill", "update", "core/t", "--with", "PyYAML").err
    assert shown(project)["source"]["with"] == ["rich>=13", "PyYAML"]


def test_an_update_says_when_it_will_not_be_run(project, script):
    project.skill("core/t", "local/core/t", "t.sh", version="1.0.0")
    script.write_text(echo("two"))
    assert 'write version = "1.*"' in project.call("skill", "update", "core/t").err
    project.refused("skill", "update", "core/helloworld", code="no-source")
    project.refused("skill", "update", "core/admin", code="not-callable")


def test_two_nodes_with_one_module_id_keep_their_own_scripts(project):
    for node_id in ("core/a/b/t", "core/a.b/t"):
        script = project.write(f"{node_id}.sh", echo(node_id))
        assert project.call("skill", "add", node_id, "--script", script).code == 0
    assert [project.call(one).out for one in ("core/a/b/t", "core/a.b/t")] == [
        "core/a/b/t\n",
        "core/a.b/t\n",
    ]


REFERENCES = {
    "requires": {"requires": ["../t"]},
    "related": {"related": ["core/t"]},
    "cleanup": {"cleanup": "../t"},
    "inputs": {"inputs": {"x": {"from": "../t", "output": "x"}}},
}


@pytest.mark.parametrize("key", REFERENCES)
def test_a_node_that_others_refer_to_stays(project, script, key):
    project.sh("core/user", **REFERENCES[key])
    project.refused("skill", "remove", "core/t", code="still-used", says=["core/user", key])
    assert project.call("core/t").out == "one\n"


def test_tasks_playbooks_broken_files_and_categories_count_as_referrers(project):
    project.sh("core/group/t")
    words = ("skill", "remove", "core/group/t")
    for path, text in [
        ("swaw.toml", '[tasks.a]\nrun = "true"\nrequires = ["core/group/t"]'),
        (
            ".swaw/admin/map/book/x/flow.toml",
            'schema = "swaw.async.flow/v1"\nincludes = "core/group"',
        ),
        (".swaw/admin/map/core/broken/flow.toml", 'requires = ["../group/t"'),
    ]:
        file = project.write(path, text)
        project.refused(*words, code="still-used", says=str(file))
        file.unlink()
    assert project.call(*words).code == 0
    assert not (project.map / "core/group").exists()
    project.write("swaw.toml", '[tasks]\na = "true"')
    project.refused("skill", "remove", "core/a", says=["is a task", "swaw.toml:2"])


def test_removing_keeps_whatever_has_no_other_home(project, script):
    project.sh("core/t/child", requires=[".."])
    project.refused("skill", "remove", "core/t", says="--recursive")
    removed = project.call("skill", "remove", "core/t", "--recursive", "--json").json
    assert removed["removed"] == ["core/t", "core/t/child"]
    assert (script.exists(), (project.root / COPY).exists()) == (True, False)
    assert project.call("check").code == 0

    project.call("skill", "add", "core/t", "--script", script)
    script.write_text("")
    assert "is kept" in project.call("skill", "remove", "core/t").err
    assert (project.root / COPY).read_text() == echo("one")
    project.call("skill", "add", "core/t", "--script", project.write("new.sh", echo("new")))
    assert project.call("core/t").out == "new\n"


def test_a_source_that_another_skill_runs_stays(project, script):
    project.call("skill", "add", "core/other", "--module", "local/core/t")
    assert project.call("skill", "remove", "core/t", "--json").json["removedSources"] == []
    assert (project.root / COPY).exists()


def test_a_broken_help_file_does_not_fail_the_adding(project):
    project.write(project.map / "core/t/help.md", " ")
    assert project.call("skill", "add", "core/t", "--", "true").code == 0
