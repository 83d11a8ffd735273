"""A hit or a resume gives the project its collected outputs back, and harms nothing else."""

import os
import re
import shutil
import sys

import pytest

from swaw_async.system import inotify
from tests.supervisor.data.helpers import in_project, is_hit, misses, resume, state, texts
from tests.support import finish, states

CLEAN_BUILD = "rm -rf dist; cp -r src dist"
BRANCH_A = {"same": "1", "differs": "a", "only/in/a": "1", "kind": "file"}
BRANCH_B = {"same": "1", "differs": "b", "only-in-b": "1", "kind/inner": "directory"}


def check_out(project, files):
    shutil.rmtree(project.root / "src", ignore_errors=True)
    for name, text in files.items():
        project.write(f"src/{name}", text)


@pytest.fixture
def on_branch_b(project):
    in_project(project, CLEAN_BUILD)
    for branch in (BRANCH_A, BRANCH_B):
        check_out(project, branch)
        assert not is_hit(project)
    return project


def test_a_hit_touches_only_the_files_that_differ(on_branch_b):
    project, dist = on_branch_b, on_branch_b.root / "dist"
    before = (dist / "same").stat()
    for branch in (BRANCH_A, BRANCH_B):
        check_out(project, branch)
        assert is_hit(project)
        assert texts(dist) == branch
        # A tool like make must see a restored file as new.
        assert (dist / "differs").stat().st_mtime >= (project.root / "src/differs").stat().st_mtime
    assert not (dist / "only").exists()
    assert (dist / "same").stat().st_ctime_ns == before.st_ctime_ns


def test_a_hit_brings_back_an_output_that_was_deleted(project):
    project.write("src/a", "1")
    script = "mkdir -p web/dist/empty; cd web/dist; echo : > run; chmod +x run; ln -sf run link"
    in_project(project, script, "web/dist")
    state(project)
    shutil.rmtree(project.root / "web")
    assert is_hit(project)
    dist = project.root / "web/dist"
    assert sorted(os.listdir(dist)) == ["empty", "link", "run"]
    assert (os.readlink(dist / "link"), os.access(dist / "run", os.X_OK)) == ("run", True)


@pytest.mark.parametrize("path", ["dist/differs", "dist/only-in-b", "dist/notes.txt"])
def test_a_file_that_the_node_did_not_write_makes_it_run(on_branch_b, path):
    on_branch_b.write(path, "by hand")
    check_out(on_branch_b, BRANCH_A)
    assert not is_hit(on_branch_b)
    assert misses(on_branch_b)["core/c"].startswith(f"{path} is in the way")


def test_without_the_note_of_what_was_written_nothing_is_replaced(on_branch_b):
    shutil.rmtree(on_branch_b.home / "admin/cache/written")
    check_out(on_branch_b, BRANCH_A)
    assert not is_hit(on_branch_b)


def test_a_link_in_the_way_is_never_followed(on_branch_b):
    elsewhere = on_branch_b.write("elsewhere/in/a", "mine").parent.parent
    (on_branch_b.root / "dist/only").symlink_to(elsewhere)
    check_out(on_branch_b, BRANCH_A)
    assert not is_hit(on_branch_b)
    assert texts(elsewhere) == {"in/a": "mine"}


def test_what_a_failed_attempt_wrote_is_replaced(project):
    in_project(project, f"{CLEAN_BUILD}; test ! -e src/only-in-b")
    for branch, expected in [(BRANCH_A, "succeeded"), (BRANCH_B, "failed/exit")]:
        check_out(project, branch)
        assert state(project) == expected
    check_out(project, BRANCH_A)
    assert is_hit(project) and texts(project.root / "dist") == BRANCH_A


@pytest.mark.parametrize("ending", [":", "chmod -R u+w dist"])
def test_an_output_with_leftovers_is_a_hit_only_while_it_lies_there(project, ending):
    in_project(project, f"mkdir -p dist; cp src/* dist; {ending}")
    for files in ({"keep": "1", "gone": "1"}, {"keep": "1"}):
        check_out(project, files)
        assert [is_hit(project), is_hit(project)] == [False, True]
    shutil.rmtree(project.root / "dist")
    assert not is_hit(project) and texts(project.root / "dist") == {"keep": "1"}
    assert re.search("(did not write|may not have written) dist/gone", misses(project)["core/c"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not tell what is read")
@pytest.mark.parametrize("collect", ["dist", "dist/all"])
@pytest.mark.parametrize(
    ("script", "is_from_scratch"),
    [
        ("cat src > dist/all", True),
        ("cat src > dist/all; sed -i s/x/y/ dist/all", True),
        ("cat src >> dist/all", False),
        ("touch -a dist/all; cat dist/all src > new; mv new dist/all", False),
    ],
)
def test_a_file_that_was_worked_on_is_no_clean_build(project, collect, script, is_from_scratch):
    in_project(project, f"mkdir -p dist; {script}", collect)
    for text in ("a\n", "b\n"):
        project.write("src", text)
        state(project)
    shutil.rmtree(project.root / "dist")
    assert (is_hit(project), project.lines("dist/all")) == (is_from_scratch, ["b"])


def test_where_reads_go_unseen_an_overwritten_file_is_no_clean_build(project, monkeypatch):
    def unavailable():
        raise OSError

    monkeypatch.setattr(inotify, "_queue", unavailable)
    in_project(project, "cat src > dist")
    for text, expected in zip("abbab", (False, False, True, True, False), strict=True):
        project.write("src", text)
        assert (is_hit(project), project.lines("dist")) == (expected, [text])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not tell what is read")
def test_a_users_file_that_the_build_passes_over_stays_theirs(project):
    in_project(project, "mkdir -p dist; cp src dist/a; sed -i s/x/y/ dist/*")
    for text in "aba":
        project.write("src", text)
        assert not is_hit(project)
        if not (project.root / "dist/notes").exists():
            assert text == "a" and len(project.run_ids()) == 1
            project.write("dist/notes", "mine")
    assert texts(project.root / "dist") == {"a": "a", "notes": "mine"}


def test_a_file_that_appeared_while_the_node_ran_is_not_lost(project):
    in_project(project, "mkdir -p dist; cp src dist/a; grep -q a src || ! echo mine > dist/notes")
    for text in "aba":
        project.write("src", text)
        result = project.call("core/c")
    assert "restored dist (1 file); removed dist/notes; the old files" in result.err
    kept = project.root / result.err.split()[-1]
    assert texts(kept) == {"dist/a": "b", "dist/notes": "mine"}


def test_runs_that_write_one_output_at_once_store_nothing(project):
    wait = "echo > $M.ready; until [ -e go ]; do sleep 0.01; done"
    project.write("src", "")
    script = f"mkdir -p dist; echo $M > dist/first; {wait}; echo $M > dist/second"
    in_project(project, script, cache={"env": "M"})
    processes = []
    for mode in ("debug", "release"):
        processes.append(project.popen("core/c", env={"M": mode}))
        project.wait_for(f"{mode}.ready")
    project.write("go", "")
    assert all("wrote to its outputs at the same time" in finish(one).err for one in processes)
    assert not is_hit(project, env={"M": "debug"})
    assert texts(project.root / "dist") == {"first": "debug", "second": "debug"}


def test_bytecode_and_excluded_names_are_never_in_the_way(project):
    script = "rm -rf dist; cp -r src dist; mkdir dist/.cache; echo 1 > dist/.cache/own"
    outputs = {"out": {"collect": "dist", "exclude": ".cache", "export": "out"}}
    in_project(project, script, outputs=outputs)
    for branch in (BRANCH_B, BRANCH_A):
        check_out(project, branch)
        state(project)
    for path in ("__pycache__/a.pyc", "only/in/__pycache__/a.pyc", ".cache/later"):
        project.write(f"dist/{path}", "1")
    assert is_hit(project) and texts(project.home / "admin/export/out") == BRANCH_A
    check_out(project, BRANCH_B)
    assert is_hit(project)
    others = dict.fromkeys(("__pycache__/a.pyc", ".cache/own", ".cache/later"), "1")
    assert texts(project.root / "dist") == BRANCH_B | others


@pytest.mark.parametrize(
    ("output", "says"),
    [({"collect": "d", "exclude": "a/b"}, "directly"), ({"path": "d", "exclude": "a"}, "collect")],
)
def test_a_bad_exclude_is_refused(project, output, says):
    project.sh("core/c", outputs={"out": output})
    project.refused("core/c", says=says)


@pytest.mark.parametrize("is_the_users", [True, False])
def test_an_output_that_is_a_link(project, is_the_users):
    project.write("src", "1")
    (project.root / "scratch").mkdir()
    if is_the_users:
        (project.root / "dist").symlink_to("scratch")
    in_project(project, "[ -e dist ] || ln -s scratch dist; cp src dist/a")
    state(project)
    (project.root / "scratch/a").unlink()
    assert is_hit(project) == is_the_users
    assert (project.root / "dist").is_symlink() and project.lines("scratch/a") == ["1"]


def test_a_directory_made_anew_with_old_times_is_the_attempts_own(project):
    in_project(project, "rm -rf dist; cp -rp src dist")
    project.write("src/same", "1")
    for text in "ab":
        project.write("src/differs", text)
        state(project)
    shutil.rmtree(project.root / "dist")
    assert is_hit(project)


def test_a_dependent_is_built_from_the_restored_output(project):
    in_project(project, "cp lib.src lib.out", "lib.out", "core/lib", sources="lib.src")
    in_project(project, "cat lib.out src > app", "app", requires="../lib")
    for lib, app in ["A1", "B1", "A2"]:
        project.write("lib.src", lib), project.write("src", app)
        state(project)
        assert project.lines("app") == [lib + app]
    (project.root / "app").unlink()
    assert is_hit(project) and project.lines("app") == ["A2"]


def test_a_node_that_runs_alone_covers_what_its_prerequisites_collect(project):
    in_project(project, "cp lib.src lib.out", "lib.out", "core/lib", sources="lib.src")
    project.sh("core/set/between", requires="core/lib")
    in_project(project, "cat lib.out src > app", "app", requires="../set")
    project.write("src", "1")
    for lib in "AB":
        project.write("lib.src", lib)
        project.call("core/lib")
        assert ["cached" in project.call("core/c").err for _ in range(2)] == [False, True]
        assert project.lines("app") == [lib + "1"]


def test_a_relative_link_within_the_project_is_restored(project):
    project.write("src/w/index.js", "1")
    in_project(project, "mkdir -p modules; ln -sfn ../src/w modules/w", "modules")
    assert [is_hit(project), is_hit(project)] == [False, True]
    shutil.rmtree(project.root / "modules")
    assert is_hit(project) and project.lines("modules/w/index.js") == ["1"]


def test_an_output_within_another_is_restored_with_it(project):
    outputs = {"one": {"collect": "dist/same"}, "all": {"collect": "dist"}}
    in_project(project, CLEAN_BUILD, outputs=outputs)
    check_out(project, BRANCH_A)
    state(project)
    shutil.rmtree(project.root / "dist")
    assert is_hit(project) and texts(project.root / "dist") == BRANCH_A


def test_nodes_that_fill_one_directory_together_claim_none_of_it(project):
    meet = "mkdir -p dist; echo 1 > dist/{}; until [ -e dist/{} ]; do sleep 0.01; done"
    project.write("src", "")
    for name, other in ("ab", "ba"):
        in_project(project, meet.format(name, other), node=f"core/p/{name}")
    project.tree("core/p/.tree", "-j", "2")
    shutil.rmtree(project.root / "dist")
    assert set(states(project.tree("core/p/.tree", "-j", "2")).values()) == {"succeeded"}


@pytest.mark.parametrize("cache", [False, True])
def test_a_resume_restores_too(project, cache):
    in_project(project, CLEAN_BUILD, node="core/build", cache=cache)
    project.exec("core/c", "-C", ".", "cp", "fixed", "dist/differs", "src", requires="../build")
    check_out(project, BRANCH_A)
    assert state(project) == "failed/exit"
    shutil.rmtree(project.root / "dist")
    assert resume(project)[0]["build"] == "succeeded/resumed"
    assert texts(project.root / "dist") == BRANCH_A
    project.write("dist/differs", "by hand")
    found, why = resume(project)
    assert found["build"] == "succeeded" and "dist/differs is in the way" in why["core/build"]


def test_an_output_that_mentions_its_run_is_a_hit_only_while_that_is_there(project):
    project.sh("core/c", "(head -c 1048550 /dev/zero; pwd) > out", outputs={"o": "out"}, cache=True)
    assert [is_hit(project), is_hit(project)] == [False, True]
    assert resume(project)[0] == {"c": "succeeded/resumed"}
    project.call("runs", "prune", "--keep", "1")
    found, why = resume(project)
    assert found == {"c": "succeeded"} and "which is gone" in why["core/c"]
    assert is_hit(project)
