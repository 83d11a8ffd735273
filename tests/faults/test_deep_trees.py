"""Trees deeper than Python recurses, and than a path may be long."""

import os
import subprocess
import sys

import pytest

from swaw_async.system.files import remove_tree
from tests.support import states
from tests.support.auditing import IS_TRACED

DIG = """
import os, sys
os.makedirs("tree", exist_ok=True); os.chdir("tree")
for _ in range({depth}):
    os.makedirs("d", exist_ok=True); os.chdir("d")
open("leaf", "w").write({text!r})
"""
pytestmark = pytest.mark.parametrize("depth", [1100, pytest.param(2500, marks=pytest.mark.slow)])


@pytest.fixture(autouse=True)
def removed_afterwards(project):
    yield
    remove_tree(str(project.root))  # pytest could not.


def leaf_in(directory):
    command = ["find", directory, "-name", "leaf", "-execdir", "cat", "{}", ";"]
    return subprocess.check_output(command, text=True)


@pytest.mark.skipif(IS_TRACED, reason="tracing so many long paths takes minutes")
@pytest.mark.slow
def test_a_deep_output_is_exported_resumed_and_pruned(project, depth):
    outputs = {"tree": {"path": "tree", "export": "tree"}}
    project.python("core/t/dig", DIG.format(depth=depth, text="deep"), outputs=outputs, cache=True)
    project.sh("core/t/fail", "false", requires="../dig")
    assert states(project.tree("core/t/.tree"))["dig"] == "succeeded"
    assert leaf_in(project.home / "admin" / "export") == "deep"
    resumed = project.call("runs", "resume", "last", "--json").json
    assert states(resumed["nodes"])["dig"] == "succeeded/resumed"
    assert leaf_in(project.runs / resumed["runId"]) == "deep"
    assert project.call("runs", "prune", "--keep", "0", "--cache-size", "0").code == 0
    assert os.listdir(project.runs) == []


@pytest.mark.slow
def test_a_change_at_the_bottom_of_deep_sources_is_seen(project, depth):
    project.sh("core/t", sources="tree", cache=True)
    reasons = []
    for text in ("one", None, "other"):
        if text:
            code = DIG.format(depth=depth, text=text)
            subprocess.run([sys.executable, "-c", code], cwd=project.root, check=True)
        reasons.append(states(project.tree("core/t/.tree"))["t"])
    assert reasons == ["succeeded", "succeeded/cached", "succeeded"]


def test_a_deep_item_is_planned_beside_an_output(project, depth):
    code = DIG.format(depth=min(depth, 1500), text="")  # An item's path has to be usable.
    subprocess.run([sys.executable, "-c", code], cwd=project.root, check=True)
    tasks = "w = { run = ':', outputs = ['o'] }\nr = { run = ':', each.files = 'tree/**/leaf' }"
    project.write("swaw.toml", f"[tasks]\n{tasks}")
    planned = project.call("run", "w", "r", "-n")
    assert (planned.code, planned.out.count("core/r/@")) == (0, 1)
