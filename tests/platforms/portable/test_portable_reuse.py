"""Restoring, linking and sharing outputs, with nothing but Python."""

import contextlib
import os
import shutil
import sys

from tests.support import Project, states

BUILD = """
import pathlib, shutil
shutil.rmtree("dist", ignore_errors=True)
shutil.copytree("src", "dist")
pathlib.Path("dist/tool.exe").write_bytes(bytes(range(256)) * 400)
"""
SPOIL = "import os; open(os.environ['SWAW_INPUT_DIST'] + '/tool.exe', 'w').close()"


def write_nodes(project):
    flow = {"sources": ["src", "!**/*.md"], "cache": True, "outputs": {"dist": {"collect": "dist"}}}
    project.exec("core/build", "-C", ".", sys.executable, "-c", BUILD, **flow)
    project.python("core/spoil", SPOIL, inputs={"dist": {"from": "../build", "output": "dist"}})


def build(project, text, *words):
    project.write("src/deep/a.txt", text)
    found = states(project.tree("core/spoil/.tree", *words))
    assert project.lines("dist/deep/a.txt") == [text]
    assert os.path.getsize(project.root / "dist/tool.exe") == 102_400
    return found["build"]


def test_a_hit_restores_the_project_and_survives_its_consumer(project):
    write_nodes(project)
    found = [build(project, text) for text in "aba"]
    assert found == ["succeeded"] * 2 + ["succeeded/cached"]
    shutil.rmtree(project.root / "dist")
    assert build(project, "a") == "succeeded/cached"


def test_a_second_clone_takes_results_from_a_shared_directory(project, tmp_path):
    with contextlib.closing(Project(tmp_path / "second")) as second:
        found = []
        for clone in (project, second):
            write_nodes(clone)
            found.append(build(clone, "a", "--shared-cache", tmp_path / "shared"))
    assert found == ["succeeded", "succeeded/cached"]
