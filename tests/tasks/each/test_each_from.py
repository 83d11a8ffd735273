"""`each.from`: instances that the Run gains."""

import time

import pytest

from tests.support import finish, wait_until

TASKS = """
    [tasks.split]
    sources = ["list"]
    outputs = ["parts"]
    run = 'rm -rf parts; mkdir parts; while read -r n v; do echo $v > parts/$n; done < list'
    [tasks.work]
    each = { from = "split", files = "parts/${n}" }
    sources = ["parts/$n"]
    outputs = ["done/$n"]
    run = 'test ! -e fail-$n && cp "$SWAW_INPUT_ITEM" done/$n'
    [tasks.all]
    inputs = ["work"]
    run = 'xargs cat < "$SWAW_INPUTS" > all'
    [tasks.other]
    run = "true"
"""


@pytest.fixture
def split(clone):
    clone.tasks(TASKS)
    clone.write("list", "10 ten\n9 nine\n")
    return clone


@pytest.mark.parametrize("each", ['files = "parts/${n}"', 'output = "parts", files = "${n}"'])
def test_the_plan_has_the_template_and_the_one_run_has_the_instances(split, run, values, each):
    split.tasks(TASKS.replace('files = "parts/${n}"', each))
    assert list(values("all")) == ["split", "work", "all"]
    assert list(run("all")) == ["split", "work/@9", "work/@10", "all"]
    assert split.lines("all") == ["nine", "ten"] and len(split.run_ids()) == 1
    (event,) = (one for one in split.events() if one["event"] == "fanned-out")
    assert [node["params"] for node in event["nodes"]] == [{"n": "9"}, {"n": "10"}]
    assert "core/work/@10" in split.out("runs", "show", "last", "--format", "junit")
    split.write("list", "10 ten\n11 eleven\n")
    states = run("all")
    assert (states["work/@10"], states["work/@11"]) == ("succeeded/cached", "succeeded")
    assert split.lines("all") == ["ten", "eleven"]


def test_a_resume_reuses_instances_and_a_replay_runs_them_all(split, run):
    fault = split.write("fail-9", "")
    assert run("all", "--no-cache", code=1)["all"] == "blocked"
    fault.unlink()
    states = run("runs", "resume", "last")
    assert (states["work/@9"], states["work/@10"]) == ("succeeded", "succeeded/resumed")
    states = run("runs", "resume", "last", "--rerun", "core/work/@10")
    assert (states["work/@9"], states["work/@10"]) == ("succeeded/resumed", "succeeded")
    assert run("runs", "replay", "last") == dict.fromkeys(states, "succeeded")


def test_no_items_is_a_success_and_the_gather_gets_an_empty_list(split, run):
    split.write("list", "")
    assert run("all") == {"split": "succeeded", "work": "succeeded/no-items", "all": "succeeded"}
    assert (split.root / "all").read_text() == ""


def test_a_failed_maker_blocks_the_template(split, run):
    split.write("list", "no/such 1\n")
    assert run("all", code=1) == {"split": "failed/exit", "work": "blocked", "all": "blocked"}


def test_a_bad_sheet_fails_that_node_alone(split, run):
    split.tasks(TASKS.replace('files = "parts/${n}"', 'rows = "list"'))
    split.write("list", "n\n1\n1\n")
    assert run("all", "other", code=1) == {
        "split": "succeeded",
        "other": "succeeded",
        "work": "failed/invalid-items",
        "all": "blocked",
    }
    assert "list:3: line 3 repeats the key of line 2" in split.out("runs", "show", "last")


def test_picks_are_applied_once_the_items_are_read(split, run):
    assert list(run("work", "n=9")) == list(run("work/@9")) == ["split", "work/@9"]
    assert run("work", "n=8", code=1)["work"] == "failed/invalid-items"
    assert run("all", "--skip", "work/@9")["all"] == "skipped/requested"


def test_a_part_that_is_left_from_an_earlier_run_is_never_gathered(split, run):
    split.tasks(TASKS.replace("rm -rf parts; mkdir", "mkdir -p"))
    run("all")
    split.write("list", "10 ten\n")
    for _ in ("run", "cached"):
        result = split.call("all")
        assert result.code == 1 and "did not write 'parts/9'" in result.err


def test_parts_that_are_written_anew_with_their_old_times_are_no_leftovers(split, run):
    keeping = TASKS.replace("rm -rf parts; mkdir", "mkdir -p")
    split.tasks(keeping.replace("done < list", "done < list; touch -t 202001010000 parts/*"))
    run("all")
    assert run("all", "--no-cache")["work/@9"] == "succeeded"


def test_older_files_beside_those_of_a_maker_without_outputs_give_a_note(split):
    old = split.write("parts/old", "")
    split.tasks(TASKS.replace('outputs = ["parts"]', "").replace("rm -rf parts; mkdir", "mkdir -p"))
    wait_until(lambda: time.time() > old.stat().st_ctime + 0.05)
    assert "1 of 3 items, such as 'parts/old', were there before" in split.call("all").err


def test_the_output_of_a_removed_instance_is_no_item_of_the_next_stage(split, run):
    later = 'next = { each = { from = "work", files = "done/${n}" }, run = "true" }'
    split.tasks(f"[tasks]\n{later}\n{TASKS}")
    assert "next/@9" in run("next")
    split.write("list", "10 ten\n")
    assert list(run("next")) == ["split", "work/@10", "next/@10"]


def test_each_sample_may_be_split_by_itself_with_locks_and_a_clean_up(clone, run):
    clone.tasks("""
        [tasks]
        s = { each.matrix.s = [1, 3] }
        "s/split" = { run = '(echo n; seq $s) > $s.csv', cleanup = "s/tidy" }
        "s/tidy" = 'rm $s.csv'
        "s/part" = { each = { from = "s/split", rows = "${s}.csv" }, locks = ["one"] }
        "s/part/a" = { run = 'test -e $s.csv && echo $s.$n > o/$s.$n', outputs = ["o/$s.$n"] }
        all = { inputs = ["s/part/a"], run = 'xargs cat < "$SWAW_INPUTS" > all' }
    """)
    assert run("all")["s/@3/tidy"] == "succeeded"
    assert clone.lines("all") == ["1.1", "3.1", "3.2", "3.3"]


def test_a_cancel_among_the_instances_leaves_each_with_a_state(either_clone):
    waits = "echo > started; exec sleep 300 #"
    either_clone.tasks(TASKS.replace("test ! -e", waits))
    either_clone.write("list", "1 a\n2 b\n3 c\n")
    process = either_clone.popen("all", "-j", "1")
    either_clone.wait_for("started")
    assert "core/work/@3" in either_clone.out("runs", "show", "last")
    either_clone.call("runs", "cancel", "last")
    finish(process)
    assert either_clone.record()["counts"] == {
        "succeeded": 1,
        "failed": 1,
        "blocked": 0,
        "skipped": 3,
    }


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('from = "split"', 'from = "spilt"', "the nearest is core/split"),
        ('from = "split"', 'from = "work"', "wait for itself"),
        ('from = "split"', 'from = "all"', "cycle"),
        ('from = "split"', 'from = "split", output = "part"', "did you mean 'parts'"),
        ('outputs = ["parts"]', 'outputs = ["split.done"]', "lies in no output of core/split"),
        ('outputs = ["done/$n"]', "interactive = true", "cannot have interactive"),
    ],
)
def test_what_is_known_before_the_run_is_refused_before_it(split, old, new, says):
    split.tasks(TASKS.replace(old, new))
    split.refused("all", says=says)
