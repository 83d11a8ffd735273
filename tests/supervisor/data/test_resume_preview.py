"""A resume's preview, held against what the resume then does."""

import asyncio
import shutil

import pytest

from swaw_async.api.previews import preview_resume

TASKS = """
[tasks]
gen = { run = "mkdir -p out; cp a.txt out/a", sources = ["a.txt"], outputs = ["out"] }
use = { run = "cat out/a", sources = ["out"], requires = ["gen"] }
size = { run = "wc -c < b.txt > size", sources = ["b.txt"], outputs = ["size"] }
tell = { run = "true", sources = ["d.txt"], inputs = ["size"] }
loose = "true"
after = { run = "true", sources = ["c.txt"], requires = ["loose"] }
list = { run = "cp rows.csv made.csv", sources = ["rows.csv"], outputs = ["made.csv"] }
part = { run = "true", sources = ["d.txt"], each = { from = "list", rows = "made.csv" } }
sum = { run = "echo 1 > sum", sources = ["d.txt"], outputs = ["sum"], requires = ["part"] }
last = { run = "false", requires = ["use", "tell", "after", "sum"] }
"""
ALWAYS = {"last": "runs", "part": "open", "sum": "open"}
LOOSE = {"loose": "runs", "after": "runs"}


def files_of(project):
    files = (one for one in project.root.rglob("*") if "cache" not in one.parts)
    return {one: one.lstat().st_mtime_ns for one in files if one.is_file()}


@pytest.mark.parametrize(
    ("change", "options", "not_reused"),
    [
        (lambda project: None, {}, LOOSE),
        (lambda project: project.write("c.txt", "new"), {"reuse_all": True}, {"after": "runs"}),
        (lambda project: project.write("a.txt", "new"), {}, LOOSE | {"gen": "runs", "use": "runs"}),
        (
            lambda project: project.write("out/a", "mine"),
            {},
            LOOSE | {"gen": "runs", "use": "runs"},
        ),
        (lambda project: shutil.rmtree(project.root / "out"), {}, LOOSE | {"use": "open"}),
        (lambda project: None, {"rerun": ["size"]}, LOOSE | {"size": "runs", "tell": "open"}),
        (lambda project: project.write("sum", "mine"), {}, LOOSE | {"sum": "runs"}),
    ],
    ids=[
        "nothing",
        "reuse-all",
        "source",
        "edited-output",
        "removed-output",
        "supplier",
        "undecided",
    ],
)
def test_the_resume_does_what_its_preview_says(project, change, options, not_reused):
    project.write("swaw.toml", TASKS)
    for name in ("a.txt", "b.txt", "c.txt", "d.txt", "rows.csv"):
        project.write(name, "name\nold\n")
    assert project.call("last").code == 1
    change(project)

    async def preview_and_resume():
        home = project.open()
        rerun, before = await home.plan_resume("last", **options), files_of(project)
        expected = await preview_resume(home.layout, rerun)
        assert files_of(project) == before
        return expected, await home.run(rerun)

    expected, record = asyncio.run(preview_and_resume())
    outcomes = {node.removeprefix("core/"): one.outcome for node, one in expected.items()}
    assert {name: one for name, one in outcomes.items() if one != "reused"} == ALWAYS | not_reused
    for node, (outcome, why) in expected.items():
        if outcome != "open":
            assert (record.nodes[node].reason == "resumed") == (outcome == "reused"), node
        assert bool(why) == (outcome != "reused" and node != "core/last")
