import json
import os
import random
import shutil
import sys

import pytest

from swaw_async.home.maps.batches import copy_name
from swaw_async.home.maps.listing import NODE_FILES
from swaw_async.home.spaces.resources import ResourceView
from swaw_async.protocol.names import is_segment
from tests.support import states
from tests.support.homes import KILLED_AT_RENAME, snapshot

EXPAND = ("skill", "expand", "core/each", "--over", "context:in/*", "--at", "core/job/parts")


@pytest.fixture
def batch(project):
    project.sh("core/each", 'cp "$SWAW_INPUT_ITEM" out', outputs={"out": "out"})
    for name in "ab":
        item(project, name)
    return project


def item(project, name):
    return project.write(f".swaw/admin/context/in/{name}", name + "\n")


def expand(project, *words):
    result = project.call(*EXPAND, "--json", *words)
    assert result.code == 0, result.err
    groups = {key: ids for key, ids in result.json.items() if key != "at" and ids}
    return {key: " ".join(one.split("/")[-1] for one in ids) for key, ids in groups.items()}


def test_any_file_names_give_distinct_legal_names():
    rng = random.Random(0)
    pieces = ["con", "a", "A", ".", " ", "-", "é", "样", "\n", "x" * 70, "😀", *NODE_FILES]
    files = {"".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(3000)}
    names = {copy_name(file, "*") for file in files}
    assert len(names) == len(files)
    assert all(is_segment(name) and len(name) <= 64 and name not in NODE_FILES for name in names)


def test_each_copy_gets_its_file_and_keeps_its_name(batch):
    files = [
        "Sample 1.csv",
        "sample 1.csv",
        "样本.csv",
        "数据.csv",
        'q"\\$x\n',
        "flow.toml",
        "Émile",
    ]
    for name in files:
        item(batch, name)
    first = expand(batch)["added"].split()
    assert copy_name("Sample 1.csv", "*") in first and first[0] == "a"
    assert copy_name("Sample 1.csv", "*").startswith("sample-1-csv-")
    item(batch, impostor := copy_name("样本.csv", "*"))
    assert expand(batch)["unchanged"].split() == first
    assert batch.call("core/job/.tree").code == 0
    seen = [path.read_text() for path in batch.runs.glob("*/core/job/parts/*/out")]
    assert sorted(seen) == sorted(name + "\n" for name in [*files, "a", "b", impostor])
    assert batch.call("check", "--json").json["findings"] == []


def test_references_stay_right_inside_and_out_of_the_template(batch):
    batch.sh("core/tool")
    batch.sh("core/each/one", requires=["..", "../../tool"])
    inputs = {"x": {"from": "core/each", "output": "out"}}
    batch.sh("core/each/two", requires="core/each/one", inputs=inputs, cleanup="../tidy")
    batch.sh("core/each/tidy", relationships={"like": ["../../helloworld"]})
    expand(batch)
    plan = batch.call("core/job/parts/a/.plan", "--json").json
    edges = {(e["from"], e["to"].replace("core/job/parts/", "")) for e in plan["edges"]}
    a = "core/job/parts/a"
    inside = {(a, "a/one"), (a, "a/two"), (f"{a}/one", "a/two"), (f"{a}/two", "a/tidy")}
    assert edges == {("core/tool", "a/one"), *inside}
    assert batch.call("check", "--json").json["findings"] == []


def test_repeating_adds_updates_and_removes_only_its_own(batch):
    batch.sh("core/job/parts/mine")
    assert expand(batch) == {"added": "a b"}
    before = snapshot(batch, times=True)
    assert (expand(batch), snapshot(batch, times=True)) == ({"unchanged": "a b"}, before)
    item(batch, "a").unlink()
    item(batch, "c")
    assert expand(batch) == {"added": "c", "removed": "a", "unchanged": "b"}
    batch.sh("core/each", "true")
    shutil.rmtree(batch.map / "core/job/parts/b")
    assert expand(batch) == {"added": "b", "updated": "c"}
    assert set(states(batch.tree("core/job/.tree"))) == {"b", "c", "mine"}
    record = json.loads((batch.map / "core/job/parts/.batch.json").read_text())
    assert record["schema"] == "swaw.async.batch/v1"
    item(batch, "mine")
    batch.refused(*EXPAND, "--force", code="exists", says="did not make it")


@pytest.mark.parametrize("edit", ["skill.toml", "README.md", "extra/help.md"])
@pytest.mark.parametrize("change", ["template", "match"])
def test_an_edit_is_never_lost_without_force(batch, edit, change):
    expand(batch)
    batch.write(batch.map / "core/job/parts/a" / edit, "mine")
    assert expand(batch) == {"unchanged": "b", "edited": "a"}
    batch.sh("core/each", "true") if change == "template" else item(batch, "a").unlink()
    before = snapshot(batch)
    batch.refused(*EXPAND, code="edited-copy", says=["core/job/parts/a", "--force"])
    assert snapshot(batch) == before
    assert "a" in expand(batch, "--force")["updated" if change == "template" else "removed"]


def test_an_edit_is_kept_though_another_version_wrote_the_copy_in_other_bytes(batch):
    expand(batch)
    file = batch.map / "core/job/parts/.batch.json"
    record = json.loads(file.read_text())
    record["copies"]["a"]["digest"] = "0" * 64
    file.write_text(json.dumps(record))
    batch.write(batch.map / "core/job/parts/a/README.md", "mine")
    assert expand(batch) == {"unchanged": "b", "edited": "a"}


def test_line_ends_changed_by_git_are_no_edit(batch):
    expand(batch)
    for file in batch.map.rglob("*.toml"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "WARNING" not in batch.call("core/job/.plan").err
    assert expand(batch) == {"unchanged": "a b"}


def test_planning_warns_of_new_matches_and_of_a_changed_template(batch):
    batch.sh("core/merge", inputs={"all": {"from": "../job/parts", "output": "out"}})
    expand(batch)
    assert "WARNING" not in batch.call("core/merge/.plan").err
    item(batch, "c")
    warned = batch.call("core/merge/.plan")
    assert warned.code == 0 and "1 new (c)" in warned.err
    assert "swaw skill expand core/each --over 'context:in/*' --at core/job/parts" in warned.err
    expand(batch)
    batch.sh("core/each", "true")
    assert "template core/each changed" in batch.call("core/job/parts/a/.tree").err
    shutil.rmtree(batch.map / "core/each")
    assert [f["code"] for f in batch.call("check", "--json").json["findings"]] == ["stale-batch"]
    item(batch, "a").unlink()
    batch.refused("core/job/.tree", code="missing-resource", says="swaw skill expand")


def test_a_plan_outside_any_batch_looks_into_no_space(batch, monkeypatch):
    expand(batch)
    monkeypatch.delattr(ResourceView, "matches")
    assert batch.call("core/helloworld/.plan").code == 0
    with pytest.raises(AttributeError):
        batch.call("core/job/.plan")


@pytest.mark.parametrize(
    ("template", "over", "at", "code"),
    [
        ("core/each", "in/*", "core/x", "usage"),
        ("core/each", "nowhere:*", "core/x", "unknown-space"),
        ("core/each", "context:*.none", "core/x", "missing-resource"),
        ("core/each", "context:../*", "core/x", "invalid-path"),
        ("core/each", "context:in/*", "core/each/x", "usage"),
        ("core/each", "context:in/*", "other/x", "misplaced-skill"),
        ("core/eahc", "context:in/*", "core/x", "unknown-node"),
        ("core/helloworld", "context:in/*", "core/job/parts", "exists"),
    ],
)
def test_a_refusal_changes_nothing(batch, template, over, at, code):
    expand(batch)
    before = snapshot(batch)
    batch.refused("skill", "expand", template, "--over", over, "--at", at, code=code)
    assert snapshot(batch) == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such file names")
def test_a_name_that_is_not_unicode_is_refused(batch):
    batch.write(".swaw/admin/context/in/" + os.fsdecode(b"\xff"), "")
    batch.refused(*EXPAND, code="invalid-path", says="rename it")


def test_a_record_that_names_a_place_outside_removes_nothing(batch):
    expand(batch)
    record = batch.map / "core/job/parts/.batch.json"
    record.write_text(record.read_text().replace('"a"', '"../../helloworld"'))
    batch.refused(*EXPAND, "--force", code="invalid-document", says=".batch.json")
    assert "cannot tell" in batch.call("core/job/.plan").err


def test_a_shared_export_is_warned_of(batch):
    batch.flow("core/each", outputs={"out": {"path": "out", "export": "one"}})
    assert "every copy exports to this one path" in batch.call(*EXPAND).err


def test_an_update_that_is_killed_halfway_is_finished(batch):
    expand(batch)
    batch.sh("core/each", "true")
    assert batch.swaw(*EXPAND, prefix=[*KILLED_AT_RENAME, "4"]).code == -9
    assert expand(batch) == {"unchanged": "a b"}


def test_a_batch_cannot_lie_where_a_nodes_file_belongs(project):
    words = ["core/helloworld", "--over", "context:*", "--at", "core/other/skill.toml"]
    project.refused("skill", "expand", *words, code="invalid-name")
