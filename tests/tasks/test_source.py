"""`swaw.toml` as a source: its nodes, its errors, and calls while it changes."""

import itertools
import os
import shutil
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from swaw_async.protocol.toml_lines import KeyLines
from tests.support import finish, states
from tests.support.repositories import git, make_repository


def test_nodes_come_and_go_with_their_tasks_and_stay_out_of_git(clone):
    clone.tasks('[tasks]\n"a/b/c" = { run = "true", help = "Paint it" }\nd = "true"')
    make_repository(clone)
    assert "core/a/b/c" in clone.out("find", "paint")
    skill = tomllib.loads((clone.map / "core/d/skill.toml").read_text())
    assert skill["module"] == "swaw/core/exec"
    assert git(clone, "status", "--short") == "?? swaw.toml\n"
    clone.out("skill", "add", "core/a/mine", "--", "true")
    clone.tasks('[tasks]\nd = "true"')
    assert clone.out("find", "paint") == ""
    assert os.listdir(clone.map / "core/a") == ["mine"]
    (clone.root / "swaw.toml").unlink()
    clone.refused("core/d", code="unknown-node")
    assert os.listdir(clone.map / "core") == ["a"]


@pytest.mark.parametrize("damage", ["edit", "file", "node", "map", "record", "empty child"])
def test_each_call_restores_a_damaged_node(clone, damage):
    clone.tasks('[tasks]\nt = { run = "echo right", help = "H" }\nold = "true"')
    clone.out("t")
    node = clone.map / "core/t"
    if damage == "edit":
        clone.write(
            node / "skill.toml", (node / "skill.toml").read_text().replace("right", "wrong")
        )
    elif damage == "file":
        (node / "flow.toml").unlink()
    elif damage == "empty child":
        (node / "left/over").mkdir(parents=True)
    elif damage == "record":
        shutil.rmtree(clone.home / "admin/.work")
        clone.tasks('[tasks]\nt = "echo right"')
    else:
        shutil.rmtree(node if damage == "node" else clone.map)
    assert clone.out("t") == "right\n"
    assert (clone.map / "core/old").exists() == (damage != "record")


def test_a_hand_written_node_of_the_same_name_is_a_refusal_that_names_both(clone):
    clone.tasks('[tasks]\nlint = "true"')
    clone.out("lint")
    clone.refused("skill", "add", "core/lint/x", "--", "true", code="exists", says="swaw.toml:2")
    clone.sh("core/ci/build", "echo mine")
    before = (clone.map / "core/ci/build/skill.toml").read_bytes()
    for name in ("ci/build", "ci"):
        clone.tasks(f'[tasks]\nlint = "true"\n"{name}" = "true"')
        both = ["swaw.toml:3", str(clone.map / "core/ci/build/skill.toml")]
        clone.refused("lint", code="exists", says=both)
        assert clone.call("check", "--json").json["findings"][0]["code"] == "exists"
    assert (clone.map / "core/ci/build/skill.toml").read_bytes() == before


def test_a_branch_may_have_a_skill_where_another_has_a_task(clone):
    make_repository(clone)
    git(clone, "config", "user.name", "test")
    git(clone, "config", "user.email", "test@example.invalid")
    git(clone, "checkout", "-qb", "skill")
    clone.tasks("[tasks]")
    clone.out("skill", "add", "core/t", "--summary", "Mine", "--", "echo", "skill")
    git(clone, "add", "-A")
    git(clone, "commit", "-qm", "skill")
    git(clone, "checkout", "-qb", "task")
    git(clone, "rm", "-qr", ".swaw/admin/map/core/t")
    clone.tasks('[tasks]\nt = { run = "echo task", help = "Generated" }')
    git(clone, "commit", "-qam", "task")
    for branch in ("task", "skill", "task", "skill"):
        git(clone, "checkout", "-q", branch)
        assert clone.out("t") == f"{branch}\n"
        assert git(clone, "status", "--short") == ""


def test_a_pack_holds_tasks_as_ordinary_skills(clone, tmp_path):
    clone.tasks("""
        env = { WHO = "top" }
        path = "bin"
        [tasks]
        a = { run = 'echo "$WHO $v"', help = "Say it", params.v = "default" }
        qa = { steps = ["a"] }
    """)
    clone.out("pack", "core/qa", "-o", "qa.pack")
    other = type(clone)(tmp_path / "other")
    other.tasks('[tasks]\nown = "true"')
    shown = other.call("unpack", clone.root / "qa.pack", "--yes")
    assert all(text in shown.out + shown.err for text in ("WHO", "PATH", "default"))
    shutil.rmtree(other.home / "admin/.work")
    assert other.out("qa", "v=given") == "[core/a] top given\n"
    other.refused("unpack", clone.root / "qa.pack", "--at", "core/own/x", "--yes", code="exists")
    assert other.out("own") == ""


def test_inputs_take_all_outputs_of_a_task_or_a_group(clone):
    clone.tasks("""
        [tasks]
        two = { run = "echo 1 >a.txt; echo 2 >b.txt", outputs = ["a.txt", "b.txt"] }
        named = { run = "echo 3 >c", outputs.c = { path = "c", export = "c" } }
        none = "echo 4 >d"
        both = { requires = ["named", "none"] }
        [tasks.use]
        run = "cat $SWAW_INPUT_TWO $SWAW_INPUT_TWO_B_TXT $SWAW_INPUT_NAMED d"
        inputs = ["two", "both"]
    """)
    assert clone.out("use") == "1\n2\n3\n4\n"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ('sources = "in"\noutputs = []', "cached"),
        ('sources = "in"\noutputs = []\ncache = false', None),
        ('sources = "in"', None),
        ('outputs = "in"', None),
    ],
)
def test_a_task_with_sources_and_outputs_is_cached(clone, keys, reason):
    clone.write("in", "")
    clone.tasks(f'[tasks.t]\nrun = "true"\n{keys}')
    clone.out("t")
    assert clone.tree("t")["core/t"]["reason"] == reason


PREAMBLE = '''# run = "t"
[tasks]
other = { requires = ["t"], help = """
[tasks.t]
timeout = 1
""" }

[tasks.t]
run = "true"
'''


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("timeout = 'soon'", 10, "timeout"),
        ("timeot = 1", 10, "did you mean 'timeout'?"),
        ("cmd = 'x'", 10, "did you mean 'run'?"),
        ("deps = []", 10, "did you mean 'requires'?"),
        ("run = 'again'", 10, "defined above already"),
        ("dir = 'nowhere'", 10, "is no directory"),
        ("requires = [\n'u',\n'bulid',\n]\n[tasks.u]\nrun = 'true'", 12, "names no node"),
        ("sources = [\n'swaw.toml',\n'*.c']", 12, "matches no file"),
        ("outputs = ['../up']", 10, "leaves its directory"),
        ("outputs = ['out/*.o']", 10, "has a wildcard"),
        ("outputs = [1]", 10, "write a list"),
        ("inputs = ['src/a.c']", 10, "files belong in sources"),
        ("inputs.x = { from = 'other', output = 'y' }", 10, "wait for itself"),
        ("cache = true", 10, "list them in sources"),
        ("steps = ['other']", 10, "only a group has steps"),
        ("env.PATH = 'x'", 10, 'path = ["DIR"]'),
        ("params.dry-run = false", 10, "write dry_run"),
        ("params.usage = 'x'", 10, "would overwrite"),
        ("shell = 'bash -c'", 10, "as a list"),
        ('help = "a\\tb"', 10, "control character"),
        ("[tasks.t.unit]\nrun = 'x'", 10, '[tasks."t/unit"]'),
        ("[tasks.'Web:Dev']\nrun = 'x'", 10, "write 'web/dev'"),
        ("[tasks.g]\nrequires = 't'\nenv.A = '1'", 12, "holds only for tasks named g/"),
        ("[tasks.g]\noutputs = []", 11, "needs a script"),
        ("[tasks.g]\nsteps = ['t', 't']", 11, "stands twice"),
        ("[tasks.g]\nrun = ['a', 'b']", 11, "write one script"),
        ("[tasks.g]\nrun = '#!/usr/bin/env lua'", 11, "shell = "),
        (f"[tasks.g]\nrun = '{'x' * 5000}'", 11, "put it in a file"),
        ("[task.g]\nrun = 'x'", 10, "did you mean 'tasks'?"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_error_points_at_its_line(clone, text, line, says):
    path = clone.write("swaw.toml", PREAMBLE + text)
    problem = clone.problem("t", says=says)
    assert (problem["file"], problem["line"]) == (str(path), line)
    findings = clone.call("check", "--json").json["findings"]
    assert {one["file"] for one in findings} == {str(path)}


def test_settings_in_the_wrong_place_are_named(clone):
    for line in (
        'env-file = ".env"',
        'path = ["bin"]',
        "retries = 2",
        'dir = "web"',
        'timeout = "10m"',
    ):
        clone.tasks(f'[tasks]\nt = "true"\n{line}')
        clone.refused("t", says=["swaw.toml:3", "above the [tasks] table"])
    clone.tasks('schema = "swaw.async.tasks/v2"')
    clone.refused("t", says=["swaw.toml:1", "swaw.async.tasks/v1"])
    clone.tasks("#" * 1024 * 1024 + "\n[tasks]")
    clone.refused("t", says="larger than")


@pytest.mark.slow
def test_a_small_file_cannot_ask_for_endless_nodes(clone):
    tasks = "\n".join(f't{number} = "true"' for number in range(1000))
    clone.tasks(f'env.BIG = "{"x" * 900_000}"\n[tasks]\n{tasks}')
    clone.refused("t1", says="fewer defaults")


@pytest.mark.slow
def test_a_line_follows_its_task_in_a_resident_host(either_clone):
    text = '[tasks.t]\nrun = "true"\nparams.v = {}\n'
    for line, comments in ((3, ""), (4, "# new\n")):
        either_clone.write("swaw.toml", comments + text)
        assert f"swaw.toml:{line}:" in either_clone.swaw("t").err


def test_the_lines_of_keys_and_items():
    lines = KeyLines(
        'a = 1.5 # [b]\n"x.y" . \'z\' = [ # c\n [1, "]"],\n { k = """\n""""},\n]\n'
        '[t."\\u0071"]\nd = 1979-05-27 07:32:00.5\n'
    )
    paths = [
        ("a",),
        ("b",),
        ("x.y", "z", 0, 1),
        ("x.y", "z", 1, "k"),
        ("t", "q"),
        ("t", "q", "d", "?"),
    ]
    assert [lines.line_of(path) for path in paths] == [1, None, 3, 4, 7, 8]


SCRIPT = "[tasks.t]\nrun = '''\n  echo é\n  echo two\n'''\n"


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode(),
        SCRIPT.replace("  ", "\t").rstrip().encode(),
        f'schema = "swaw.async.tasks/v1"\n{SCRIPT}'.encode(),
    ],
)
def test_the_file_as_people_save_it(clone, content):
    clone.write("real.toml", content)
    (clone.root / "swaw.toml").symlink_to("real.toml")
    assert clone.out("t") == "é\ntwo\n"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (SCRIPT.encode("utf-16"), "UTF-16"),
        (SCRIPT.encode("cp1252"), "not UTF-8"),
        ("[tasks]\nt = “true”".encode(), "QUOTATION MARK"),
        (b'[tasks]\nt = "dir C:\\Users"', "single quotes"),
        (b"<<<<<<< HEAD\n[tasks]", "swaw.toml:1"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(clone, content, says):
    clone.write("swaw.toml", content)
    clone.refused("t", code="invalid-document", says=says)


def version(number):
    """Each version has tasks of its own, so a mixture fails or shows two numbers."""
    own = [f"v{number}/t{index}" for index in range(5)]
    lines = [f'"{name}" = "echo {number}"' for name in own]
    lines += [f'shared{index} = "echo {number}"' for index in range(5)]
    members = [*own, *(f"shared{index}" for index in range(5))]
    return "\n".join(["[tasks]", *lines, f"all = {{ requires = {members} }}", ""])


def check_calls_while_the_file_changes(project, make_calls, *, in_place):
    file, has_ended = project.write("swaw.toml", version(0)), threading.Event()

    def keep_changing():
        for number in itertools.count(1):
            if in_place:
                file.write_text(version(number))
            else:
                project.write("next.toml", version(number)).replace(file)
            if has_ended.wait(0.03):
                return

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(keep_changing)
        try:
            results = make_calls()
        finally:
            has_ended.set()
        changing.result()
    seen = set()
    for result in results:
        assert result.code == 0, result.err
        numbers = [line.split()[1] for line in result.out.splitlines()]
        assert numbers == numbers[:1] * 10
        seen.add(numbers[0])
    assert len(seen) > 1


@pytest.mark.slow
@pytest.mark.parametrize("in_place", [False, True])
def test_twenty_calls_while_the_file_changes_each_see_one_version(either_clone, in_place):
    def make_calls():
        return [finish(one) for one in [either_clone.popen("all") for _ in range(20)]]

    check_calls_while_the_file_changes(either_clone, make_calls, in_place=in_place)


def test_a_plan_that_overlaps_a_change_is_made_again(clone, monkeypatch):
    from swaw_async.planner import build

    clone.write("swaw.toml", version(1))
    clone.out()
    outline_target = build.Planner.outline_target

    def change_the_file_meanwhile(planner):
        monkeypatch.setattr(build.Planner, "outline_target", outline_target)
        clone.write("swaw.toml", version(2))
        assert clone.swaw().code == 0
        return outline_target(planner)

    monkeypatch.setattr(build.Planner, "outline_target", change_the_file_meanwhile)
    nodes = clone.tree("all")
    assert set(states(nodes).values()) == {"succeeded"}
    assert {one.split("/")[1] for one in nodes if one.count("/") == 2} == {"v2"}


def test_a_default_skill_points_to_init_in_a_home_that_has_only_tasks(clone):
    clone.write("swaw.toml", 'tasks.hello = "true"')
    assert clone.call("hello").code == 0
    clone.refused("core/helloworld", code="unknown-node", says="`swaw init` adds it")
    assert clone.call("init").out.startswith("Set up ")
    assert clone.call("core/helloworld").code == 0
