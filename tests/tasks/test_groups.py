"""Groups, and the order of their steps."""

import asyncio

from tests.support import states

TASKS = """
    [tasks]
    clean = "true"
    lint = "true"
    build = "true"
    test = { run = "true", requires = "build" }
    pack = "true"
    bad = "false"
"""


def with_groups(project, text):
    project.tasks(TASKS + "\n".join(f"    {line.strip()}" for line in text.splitlines()))


def test_steps_are_ordered_only_when_their_group_takes_part(clone):
    with_groups(clone, 'qa = { steps = ["lint", "pack"] }\nci = { requires = ["lint", "pack"] }')
    assert clone.edges("core/qa/.plan") == {("lint", "pack")}
    assert clone.edges("core/qa/.plan", "--mode", "no-structure") == set()
    assert clone.edges("core/ci/.plan") == set()
    assert asyncio.run(clone.open().plan(["lint", "pack"])).edges == ()
    assert list(clone.tree("run", "pack")) == ["core/pack"]
    assert list(clone.tree("ci")) == list(clone.tree("core/ci/.tree")) == ["core/lint", "core/pack"]
    assert clone.call("check").out.endswith("0 errors, 0 warnings, 0 notes\n")


def test_a_required_group_keeps_its_order(clone):
    with_groups(
        clone, 'qa = { steps = ["lint", "pack"] }\nship = { run = "true", requires = "qa" }'
    )
    edges = clone.edges("core/ship/.plan", "--mode", "no-structure")
    assert edges == {("lint", "pack"), ("lint", "qa"), ("pack", "qa"), ("qa", "ship")}


def test_what_only_a_later_step_needs_waits_too(clone):
    with_groups(clone, 'fresh = { steps = ["clean", "test"] }')
    assert clone.edges("core/fresh/.plan") == {
        ("clean", "build"),
        ("clean", "test"),
        ("build", "test"),
    }


def test_a_failed_step_blocks_the_later_ones_and_a_skipped_one_does_not(clone):
    with_groups(clone, 'all = { requires = "clean", steps = [["bad", "lint"], "pack"] }')
    assert states(clone.tree("all")) == {
        "clean": "succeeded",
        "bad": "failed/exit",
        "lint": "succeeded",
        "pack": "blocked",
    }
    assert states(clone.tree("all", "--skip", "bad"))["pack"] == "succeeded"
    assert ("clean", "pack") in clone.edges(
        "core/all/.plan", "--skip", "core/bad", "--skip", "core/lint"
    )


def test_a_node_that_two_steps_share_runs_in_the_first(clone):
    with_groups(
        clone,
        """qa = { steps = ["lint", "build"] }
        ship = { steps = ["build", "pack"] }
        all = { steps = ["qa", "ship"] }""",
    )
    assert list(clone.tree("all")) == ["core/lint", "core/build", "core/pack"]


def test_an_order_that_cannot_hold_is_refused_at_its_line(clone):
    with_groups(clone, 'wrong = { steps = ["test", "build"] }')
    assert "swaw.toml:8" in clone.refused("wrong", code="cycle")["message"]
    assert [one["code"] for one in clone.call("check", "--json").json["findings"]] == ["cycle"]
    with_groups(clone, 'a = { steps = ["lint", "pack"] }\nb = { steps = ["pack", "lint"] }')
    assert clone.call("check").code == 0
    clone.refused("a", "b", code="cycle")
    with_groups(clone, 'loop = { steps = ["lint", "loop"] }\nnone = { help = "x" }')
    assert list(clone.tree("loop")) == ["core/lint"]
    assert clone.problem("run", "lint", "none", code="empty-selection")["line"] == 9


def test_a_group_that_lists_its_members_runs_no_others_beneath_it(clone):
    clone.tasks("""
        [tasks]
        db = { steps = ["db/create", "db/seed"], env = { DB = "dev" }, dir = "sub" }
        "db/create" = "true"
        "db/seed" = 'echo "$DB $(basename "$PWD")"'
        "db/drop" = "false"
        test = { requires = ["test/unit", "db"] }
        "test/unit" = "true"
        "test/slow" = "false"
    """)
    (clone.root / "sub").mkdir()
    assert list(clone.tree("db")) == ["core/db/create", "core/db/seed"]
    assert list(clone.tree("test")) == ["core/db/create", "core/db/seed", "core/test/unit"]
    assert clone.out("run", "db/seed") == "dev sub\n"


def test_a_setting_that_misses_a_step_gets_a_warning(clone):
    with_groups(clone, 'ship = { steps = ["build", "ship/it"], env.A = "1" }\n"ship/it" = "true"')
    assert (
        "swaw.toml:8: env holds only beneath core/ship, not for core/build"
        in clone.call("ship").err
    )


def test_an_output_that_an_unordered_task_removes_fails_the_run(clone):
    clone.tasks("""
        [tasks]
        build = { run = "echo >made", outputs = ["made"] }
        clean = "until grep -q node-ended $SWAW_RUN_DIR/events.jsonl; do sleep .01; done; rm made"
        ordered = { steps = ["build", "clean"] }
    """)
    result = clone.call("clean", "build", "-j", "2")
    assert result.code == 1
    assert "made was removed after core/build made it" in result.err
    assert clone.call("ordered").code == 0


def test_a_cached_step_runs_again_after_an_earlier_one_has_changed(clone):
    clone.tasks("""
        [tasks]
        p = { run = "cp in p", sources = "in", outputs = "p" }
        q = { run = "cp p q", sources = "swaw.toml", outputs = "q" }
        pq = { steps = ["p", "q"] }
    """)
    for content in ("1", "2"):
        clone.write("in", content)
        clone.out("pq")
        assert clone.lines("q") == [content]


def test_a_source_that_an_unordered_task_writes_is_refused(clone):
    clone.tasks("""
        [tasks]
        p = { run = "mkdir -p out; echo >out/a", outputs = "out" }
        q = { run = "true", sources = "out/*" }
        pq = { steps = ["p", "q"] }
    """)
    clone.out("pq")
    clone.refused("p", "q", code="unordered-source", says=["swaw.toml:3", 'inputs = ["p"]'])


def test_steps_in_a_flow_file_survive_a_move(project):
    for name in "abc":
        project.sh(f"core/job/{name}", f'echo {name} >>"$P/log"')
    project.flow("core/job", steps=["./c", ["core/job/b"], "./a"])
    project.call("pack", "core/job", "-o", "job.pack")
    assert project.call("unpack", "job.pack", "--at", "core/copy", "--yes").code == 0
    assert list(project.tree("core/copy/.tree")) == ["core/copy/c", "core/copy/b", "core/copy/a"]
    assert project.lines("log") == ["c", "b", "a"]
    project.flow("books/one", steps=["core/job/b", "core/job/x"])
    project.refused("books/one/.tree", code="missing-reference", says="steps 'core/job/x'")
    project.flow("core/job/a", steps=["../b"])
    project.refused("core/job/a", says="only a category has steps")
