"""How instances are joined, picked, gathered, resumed and shown."""

import asyncio
import contextlib
import json
import os
import random

import pytest

from swaw_async.planner.each import instance_maker
from tests.support import Project

PIPELINE = """
    [tasks.per]
    each.rows = "s.csv"
    [tasks."per/a"]
    sources = ["swaw.toml"]
    outputs = ["out/$id.a", "out/$id.log"]
    run = 'test ! -e "fail-$id" && echo "a $id $x" > "out/$id.a" && echo "log $id" > "out/$id.log"'
    [tasks."per/b"]
    inputs = ["per/a"]
    sources = []
    outputs = ["out/$id.b"]
    run = 'sed s/a/b/ "$SWAW_INPUT_PER_A" > "out/$id.b"'
    [tasks.all]
    inputs = ["per"]
    sources = []
    outputs = ["all.txt"]
    run = 'xargs cat < "$SWAW_INPUTS" > all.txt'
"""


@pytest.fixture
def pipeline(clone):
    clone.tasks(PIPELINE)
    clone.write("s.csv", "id,x\nz,1\nm,2\n")
    return clone


def ran(states):
    return {name for name, state in states.items() if state == "succeeded"}


def test_a_gather_gets_its_paths_item_by_item_and_follows_their_order(pipeline, run):
    run("all")
    assert pipeline.lines("all.txt") == ["a z 1", "log z", "b z 1", "a m 2", "log m", "b m 2"]
    pipeline.write("s.csv", "id,x\nm,2\nz,1\n")
    assert ran(run("all")) == {"all"}
    assert pipeline.lines("all.txt")[0] == "a m 2"


def test_a_failure_blocks_its_own_instance_and_the_gather_and_a_resume_goes_on(pipeline, run):
    fault = pipeline.write("fail-z", "")
    assert run("all", "--no-cache", code=1) == {
        "per/@z/a": "failed/exit",
        "per/@m/a": "succeeded",
        "per/@z/b": "blocked",
        "per/@m/b": "succeeded",
        "all": "blocked",
    }
    fault.unlink()
    assert ran(run("runs", "resume", "last")) == {"per/@z/a", "per/@z/b", "all"}
    pipeline.write("s.csv", "id,x\nz,1\nm,3\n")
    pipeline.refused("runs", "replay", "last", code="replay-mismatch", says="had x = '2'")
    assert ran(run("runs", "resume", "last")) == {"per/@m/a", "per/@m/b", "all"}
    again = run("runs", "resume", "last", "--rerun", "core/per/b")
    assert ran(again) == {"per/@z/b", "per/@m/b", "all"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["per", "id=m"], ["per/@m/a", "per/@m/b"]),
        (["per/a", "x=1"], ["per/@z/a"]),
        (["per/@m"], ["per/@m/a", "per/@m/b"]),
        (["per/@m/a", "core/per/@z/a"], ["per/@z/a", "per/@m/a"]),
        (["per/@m/a", "per/a"], ["per/@z/a", "per/@m/a"]),
        (["per/@m", "--skip", "per/b"], ["per/@m/a", "per/b"]),
    ],
)
def test_values_and_ids_pick_instances(pipeline, values, words, expected):
    assert list(values(*words)) == expected


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["run", "per", "id=q"], "id is one of z, m"),
        (["run", "per", "di=z"], "no node of this Run has the parameter 'di'"),
        (["run", "per/@q"], "has no instance @q"),
        (["run", "per/z"], "write per/@z"),
        (["run", "per/a/@z"], "write it like core/per/@z/a"),
        (["run", "all/@z"], "has no each"),
        (["run", "per/@z/a", "per/@m/b"], "separate calls"),
        (["run", "all", "--skip", "per/@q"], "has no instance @q"),
        (["core/per/a"], "has 2 instances"),
    ],
)
def test_a_pick_that_fits_no_instance_is_refused(pipeline, words, says):
    pipeline.refused(*words, says=says)


def test_a_gather_of_picked_instances_says_so_and_a_skipped_one_skips_it(pipeline, run):
    assert "gets only the instances that this call picks" in pipeline.call("all", "id=z").err
    states = run("all", "--skip", "per/@z")
    assert (states["per/@m/b"], states["all"]) == ("succeeded", "skipped/requested")


def test_one_instance_and_a_lone_gather_take_their_inputs_from_a_run(pipeline, run):
    run("per")
    source = pipeline.run_ids()[-1]
    pipeline.out("--from-run", source, "core/per/@m/b")
    pipeline.out("--from-run", source, "core/all")
    assert pipeline.lines("all.txt")[2:4] == ["b z 1", "a m 2"]


def test_when_sees_an_item_and_the_gather_goes_without_those_ruled_out(clone, run):
    clone.tasks("""
        [tasks.t]
        each.matrix = { n = [1, 2], use = ["yes", "no"] }
        when.env.use = "yes"
        outputs = ["$n$use"]
        run = 'echo $n > $n$use'
        [tasks.all]
        inputs = ["t"]
        run = 'xargs cat < "$SWAW_INPUTS" > all'
    """)
    assert run("all")["t/@1+no"] == "skipped/condition"
    assert clone.lines("all") == ["1", "2"]


def test_each_nests_and_a_callable_brings_its_children(clone, run):
    for name in ("a/1", "a/2", "b/1"):
        clone.write(f"in/{name}", name + "\n")
    clone.tasks("""
        [tasks.s]
        each.files = "in/${s}/"
        run = "true"
        [tasks."s/lane"]
        each.files = "in/${s}/${lane}"
        requires = ["s"]
        outputs = ["out/$s$lane"]
        run = 'cp "$SWAW_INPUT_ITEM" out/$s$lane'
        [tasks."s/merge"]
        inputs = ["s/lane"]
        run = 'xargs cat < "$SWAW_INPUTS" > $s.all'
        [tasks.last]
        requires = ["s"]
        run = 'cat a.all b.all > all'
    """)
    assert "s/@a/lane/@2" in run("last")
    assert clone.lines("all") == ["a/1", "a/2", "b/1"]
    assert list(run("s/@a/lane/@2")) == ["s/@a", "s/@a/lane/@2"]


def test_clean_ups_run_inside_and_outside_and_a_question_names_the_values(clone, run):
    clone.tasks("""
        [tasks]
        per = { each.matrix.n = [1, 2], confirm = "Go on with $n?" }
        "per/up" = { run = 'test $n = 1', cleanup = "per/down" }
        "per/down" = 'echo down $n >> log'
        "per/use" = { run = 'echo use $n >> log', requires = ["per/up"], cleanup = "end" }
        end = 'echo end >> log'
    """)
    clone.refused("per", code="unconfirmed", says="Go on with 1, 2?")
    run("per", "--yes", code=1)
    log = clone.lines("log")
    assert sorted(log) == ["down 1", "down 2", "end", "use 1"]
    assert log.index("use 1") < min(log.index("down 1"), log.index("end"))


def test_two_tasks_with_the_same_each_are_told_that_they_are_not_paired(clone):
    clone.tasks("""
        [tasks]
        a = { each.matrix.n = [1, 2], run = 'touch $n', outputs = ["$n"] }
        b = { each.matrix.n = [1, 2], run = "true", inputs = ["a"] }
    """)
    assert "to pair them item by item" in clone.call("b", "-n").err


def test_every_instance_sees_an_edit_of_the_script_that_they_share(clone, run):
    clone.write("tool.sh", "echo old")
    clone.tasks("""
        [tasks.t]
        each.matrix.n = [1, 2, 3]
        sources = ["swaw.toml"]
        outputs = ["out/$n"]
        run = 'sh tool.sh > out/$n'
    """)
    run("t")
    assert not ran(run("t"))
    clone.write("tool.sh", "echo new")
    assert len(ran(run("t"))) == 3 and not ran(run("t"))


def test_the_stored_plan_is_the_plans_json(project):
    project.sh("core/t", each={"matrix": {"n": ["a", 'b"']}}, params={"p": '"params": 0'})
    plan = asyncio.run(project.open().plan("core/t/.tree", ['"params": 0']))
    assert json.loads(plan.to_bytes()) == plan.to_json() and len(plan.nodes) == 2


def test_instances_with_outputs_and_no_sources_are_told_why_they_always_run(clone):
    task = "[tasks.t]\neach.matrix.n = [1]\noutputs = ['$n']\nrun = 'touch $n'\n"
    for keys, is_told in (("", True), ("cache = false", False), ("sources = []", False)):
        clone.tasks(task + keys)
        assert ("runs every time" in clone.call("t").err) == is_told


def test_a_match_counts_with_its_path_and_also_for_an_inner_each(clone, run):
    clone.write("data/control/a.csv", "1")
    clone.write("refs/r", "")
    clone.tasks("""
        [tasks]
        s = { each.files = "data/*/${n}.csv" }
        "s/t" = { each.files = "refs/$r", sources = [], outputs = [], run = "true" }
    """)
    assert ran(run("s")) and not ran(run("s"))
    os.rename(clone.root / "data/control", clone.root / "data/treated")
    assert ran(run("s"))
    clone.write("data/treated/a.csv", "2")
    assert ran(run("s")) and not ran(run("s"))


def test_instances_of_two_tasks_may_not_share_an_output(clone):
    task = '{ each.matrix.n = [1], run = "true", outputs = ["$n"] }'
    clone.tasks(f"[tasks]\na = {task}\nb = {task}")
    clone.refused("run", "a", "b", code="shared-output", says="core/a/@1 and core/b/@1")


def test_a_replay_needs_the_order_of_the_items_and_short_ids_do(pipeline, run):
    run("all")
    assert ran(run("runs", "resume", "last", "--rerun", "per/@m/b")) == {"per/@m/b"}
    assert pipeline.call("runs", "logs", "last", "per/@m/b").code == 0
    pipeline.write("s.csv", "id,x\nm,2\nz,1\n")
    pipeline.refused("runs", "replay", "last", says="another place among the items")


def test_a_pack_brings_the_each_that_its_nodes_lie_in(pipeline, tmp_path):
    pack = tmp_path / "all.pack"
    pipeline.refused("pack", "core/per/b", "-o", pack, says="from the each of core/per")
    pipeline.out("pack", "core/all", "-o", pack)
    with contextlib.closing(Project(tmp_path / "other")) as other:
        other.write("s.csv", "id,x\nq,9\n")
        other.write("swaw.toml", "")
        assert other.call("unpack", pack, "--yes").code == 0
        assert other.call("run", "all").code == 0
        assert other.lines("all.txt")[0] == "a q 9"


def test_many_instances_are_summed_up(clone):
    clone.tasks(f"[tasks.t]\neach.matrix.n = {[*range(150)]}\nrun = 'test $n -ge 40'")
    assert len(clone.out("t", "-n").splitlines()) < 12
    result = clone.call("t")
    assert "[100%] core/t: 150 of 150 (40 did not succeed)" in result.err
    assert "110 succeeded, 40 failed" in result.err and len(result.err.splitlines()) < 70


@pytest.mark.skipif(os.name != "posix", reason="the names need POSIX")
def test_an_instance_made_from_the_first_is_the_one_that_the_full_checks_give(clone, monkeypatch):
    chance = random.Random(1)
    pieces = ["a", "B", "7", "é", ".", "-", "_", "+", "/", " ", "*", "{", "}", "$v", "!"]
    cells = {"x" + "".join(chance.choices(pieces, k=2)) + "y" for _ in range(150)}
    clone.write("s.tsv", "n\tv\n" + "".join(f"{at}\t{one}\n" for at, one in enumerate(cells)))
    for cell in cells:
        clone.write(f"in/{cell}.txt", "")
    clone.tasks("""
        [tasks.t]
        each.rows = "s.tsv"
        params.p = "{0}*"
        env = { A = "{$v}$p", B = "$none" }
        sources = ["./in/${v}.txt", "!in/$p/{a,b}$n", "s.tsv"]
        outputs = ["out/$p/$n/$v/", "log/{$n}"]
        run = "true"
    """)
    quick = clone.out("t", "-n", "--json")
    monkeypatch.setattr(instance_maker, "_has_only_plain_differences", lambda *_: False)
    assert clone.out("t", "-n", "--json") == quick
