"""A hit or a resume gives the project its collected outputs back, and harms nothing else."""

import os
import shutil

import pytest

from tests.supervisor.data.helpers import in_project, is_hit, misses, resume, state, texts
from tests.support import states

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
    assert "did not write dist/gone" in misses(project)["core/c"]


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
