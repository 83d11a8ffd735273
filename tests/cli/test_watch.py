"""`--watch`, as a process whose project is edited."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support import needs_counted_writes, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs sh and signals")

_REST = re.compile(r"(?:\A|\[RUN\]|\[ERROR\]).*?waiting for changes", re.DOTALL)


class Watching:
    """Its output goes to a file in the project that git does not ignore."""

    def __init__(self, project, tasks, words):
        self.project = project
        project.write(".gitignore", "*.ran\nnode_modules/\n")
        project.write("swaw.toml", tasks)
        self._log = project.write("watch.log", "")
        with open(self._log, "ab") as log:
            self.process = project.popen(*words, stdout=log, stderr=log)

    @property
    def text(self):
        return self._log.read_text()

    def settles(self, times):
        """Waits for the nth rest. One rest may have several lines, as things change in it."""
        wait_until(lambda: len(_REST.findall(self.text)) >= times)

    def rests_with(self, words):
        wait_until(lambda: re.search(rf"{words}.*waiting for changes.*\n\Z", self.text))

    def changes(self):
        lines = self.text.splitlines()
        return [line.partition("changed: ")[2] for line in lines if "[WATCH] changed" in line]

    def end(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 130, self.text


def watch(project, tasks, *names):
    return Watching(project, tasks, ("run", "--watch", *names))


def test_a_round_runs_what_a_change_affects_and_what_depends_on_it(project):
    project.write("a/x", "1")
    project.write("b/x", "1")
    tasks = """
        [tasks]
        a = { run = "echo >> a.ran", sources = ["a"] }
        b = { run = "echo >> b.ran", sources = ["b"] }
        c = { run = "echo >> c.ran", sources = ["b"], requires = ["a"] }
    """
    watching = watch(project, tasks, "b", "c")
    watching.settles(1)
    project.write("a/new/deep/y", "2")
    watching.settles(2)
    watching.end()
    assert [len(project.lines(f"{name}.ran")) for name in "abc"] == [2, 1, 2]
    assert len(project.run_ids()) == 2


@pytest.mark.slow
def test_a_task_without_sources_follows_what_git_does_not_ignore(project):
    project.write("sub/.gitignore", "*.tmp\n")
    watching = watch(project, '[tasks]\nt = "date +%N > report.txt"', "t")
    watching.settles(1)
    for ignored in ("node_modules/p/i.js", "sub/x.tmp", ".main.py.swp"):
        project.write(ignored, "1")
    saved = project.write("main.py~", "1")
    os.rename(saved, saved.with_name("main.py"))
    watching.settles(2)
    project.write("sub/.gitignore", "")
    watching.settles(3)
    saved.with_name("main.py").unlink()
    watching.settles(4)
    watching.end()
    assert watching.changes() == ["main.py", "sub/.gitignore, sub/x.tmp", "main.py"]


@pytest.mark.slow
def test_a_save_during_a_round_cancels_it_and_is_not_lost(project):
    project.write("in", "slow\n")
    script = "cat in >> t.ran; if grep -q slow t.ran && ! grep -q fast t.ran; then sleep 600; fi"
    watching = watch(project, f'[tasks]\nt = "{script}"', "t")
    wait_until(lambda: project.lines("t.ran"))
    project.write("in", "fast\n")
    watching.settles(1)
    watching.end()
    assert project.lines("t.ran") == ["slow", "fast"]
    assert watching.text.count("[WATCH] cancelling what a change to in has made stale") == 1
    assert "Resume with" not in watching.text and "[ERROR]" not in watching.text


@pytest.mark.slow
def test_a_broken_declaration_is_reported_and_watching_goes_on(project):
    watching = watch(project, "[tasks", "t")
    watching.settles(1)
    assert "[ERROR]" in watching.text
    watching.rests_with("nothing runs until that error is mended")
    project.write("swaw.toml", '[tasks]\nt = "echo mended >> t.ran"')
    watching.settles(2)
    project.write("swaw.toml", "[tasks")
    watching.settles(3)
    project.write("main.py", "1")
    watching.settles(4)
    watching.end()
    assert project.lines("t.ran") == ["mended"]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["date +%N > made", "date +%N >> old", "sed -i s/a/b/ old"])
def test_undeclared_writes_give_no_endless_loop(project, script):
    project.write("old", "a\n")
    project.write("tool.sh", script)
    watching = watch(project, '[tasks]\nt = "sh tool.sh"', "t")
    watching.settles(1)
    project.write("saved", "1")
    watching.settles(2)
    watching.end()
    assert watching.changes().count("saved") == 1


@pytest.mark.slow
def test_an_ignored_env_file_and_ignored_sources_count(project):
    project.write("node_modules/x", "1")
    project.write("env.ran", "V=1\n")
    task = 'run = "echo $V >> t.ran"\nsources = ["node_modules"]\nenv-file = "env.ran"'
    watching = watch(project, f"[tasks.t]\n{task}", "t")
    watching.settles(1)
    project.write("env.ran", "V=2\n")
    watching.settles(2)
    project.write("node_modules/x", "2")
    watching.settles(3)
    watching.end()
    assert project.lines("t.ran") == ["1", "2", "2"]


def test_detach_is_refused(project):
    project.sh("core/t")
    project.refused("--watch", "--detach", "core/t/.tree", code="usage", says=["--detach"])


@pytest.mark.slow
def test_services_stay_up_until_their_sources_or_prerequisites_change(project):
    for name in ("web.py", "schema", "test.py"):
        project.write(name, "1")
    serve = (
        "echo $$ >> {0}.ran; trap 'echo {0} >> stopped.ran; exit' TERM; echo up; sleep 600 & wait"
    )
    tasks = f"""
        [tasks.db]
        run = "{serve.format("db")}"
        ready = {{ log = "up" }}
        [tasks.migrate]
        run = "echo >> migrate.ran"
        sources = ["schema"]
        requires = ["db"]
        [tasks.web]
        run = "{serve.format("web")}"
        ready = {{ log = "up" }}
        sources = ["web.py"]
        requires = ["migrate"]
        [tasks.test]
        run = "echo >> test.ran"
        sources = ["test.py"]
        requires = ["web"]
    """
    watching = watch(project, tasks, "test")
    watching.settles(1)
    saves = {"test.py": [1, 1, 1, 2], "web.py": [1, 1, 2, 3], "schema": [1, 2, 3, 4]}
    for number, (name, starts) in enumerate(saves.items(), 2):
        project.write(name, "2")
        watching.settles(number)
        assert [
            len(project.lines(f"{one}.ran")) for one in ("db", "migrate", "web", "test")
        ] == starts
    watching.end()
    assert project.lines("stopped.ran") == ["web", "web", "web", "db"]
    assert watching.text.count("db has no sources") == 1


@pytest.mark.slow
def test_a_borrowed_service_that_dies_stops_its_dependents_and_starts_anew(project):
    project.write("in", "true")
    tasks = """
        [tasks]
        db = { run = "echo $$ >> db.ran; echo up; exec sleep 600", ready = { log = "up" } }
        t = { run = "echo >> t.ran; sh in", sources = ["in"], requires = ["db"] }
    """
    watching = watch(project, tasks, "t")
    watching.settles(1)
    project.write("in", "sleep 600")
    wait_until(lambda: len(project.lines("t.ran")) == 2)
    os.kill(int(project.lines("db.ran")[0]), signal.SIGKILL)
    watching.settles(2)
    project.write("in", "true")
    watching.settles(3)
    watching.end()
    assert len(project.lines("db.ran")) == 2


@pytest.mark.slow
def test_a_lone_service_follows_the_project_but_not_the_file_that_it_keeps_writing(project):
    project.write("serve.sh", "exec 3>> state; echo up; while :; do date >&3; sleep 0.01; done")
    tasks = '[tasks]\nserve = { run = "echo >> t.ran; sh serve.sh", ready = { log = "up" } }'
    watching = watch(project, tasks, "serve")
    for number in range(1, 6):
        watching.settles(number)
        project.write("page", str(number))
    watching.settles(6)
    watching.end()
    assert len(project.lines("t.ran")) == 6


@pytest.mark.slow
def test_a_running_node_that_a_change_does_not_concern_finishes_and_is_reused(project):
    project.write("a", "1")
    project.write("b", "1")
    wait = "until test -e go.ran; do sleep 0.01; done"
    tasks = f"""
        [tasks.a]
        run = "trap 'touch go.ran; exit 1' TERM; echo >> a.ran; {wait}"
        sources = ["a"]
        [tasks.b]
        run = "echo >> b.ran; {wait}"
        sources = ["b"]
    """
    watching = watch(project, tasks, "-j", "2", "a", "b")
    wait_until(lambda: project.lines("a.ran") and project.lines("b.ran"))
    project.write("a", "2")
    watching.settles(1)
    watching.end()
    assert [len(project.lines(f"{name}.ran")) for name in "ab"] == [2, 1]


@pytest.mark.slow
def test_sources_count_outside_the_project_through_links(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "lib").mkdir()
    for name in ("lib/a", "target"):
        (outside / name).write_text("1")
    (project.root / "link").symlink_to(outside / "target")
    (outside / "lib/circle").symlink_to(outside / "lib")
    (project.root / "lib").symlink_to(outside / "lib")
    tasks = '[tasks]\nt = { run = "echo >> t.ran", sources = ["link", "lib"] }'
    watching = watch(project, tasks, "t")
    for number, name in enumerate(("lib/a", "target", "target"), 1):
        watching.settles(number)
        (outside / "new").write_text(f"save {number}")
        (outside / "new").replace(outside / name)
    watching.settles(4)
    watching.end()
    assert len(project.lines("t.ran")) == 4


@pytest.mark.slow
def test_a_service_that_opens_a_file_for_each_write_gives_no_endless_loop(project):
    project.write("state", "")
    project.write("serve.sh", "echo >> state; echo up; while sleep 0.2; do echo >> state; done")
    tasks = '[tasks]\nserve = { run = "sh serve.sh", ready = { log = "up" } }'
    watching = watch(project, tasks, "serve")
    wait_until(lambda: "state changes in every round" in watching.text)
    project.write("page", "1")
    wait_until(lambda: any("page" in one for one in watching.changes()))
    watching.end()


def track(project):
    for words in (("init", "-q"), ("add", "-A")):
        subprocess.run(["git", *words], cwd=project.root, check=True)


SERVE = '[tasks]\nserve = { run = "sh serve.sh", ready = { log = "up" } }\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "while :; do date +%N > state.json; sleep 0.5; done",
        "while :; do date +%N > tracked.txt; sleep 0.5; done",
        "while :; do date +%N 1<> tracked.txt; sleep 0.5; done",
        "sleep 0.3; echo x > session-$$; sleep 600",
        "rm -f session-*; touch session-$$.txt; sleep 600",
    ],
)
def test_a_service_that_writes_comes_to_rest_and_a_save_still_counts(project, script):
    project.write("serve.sh", f"echo up; {script}")
    project.write("tracked.txt", "")
    track(project)
    watching = watch(project, SERVE, "serve")
    watching.rests_with("own writes")
    project.write("serve.sh", f"echo up again; {script}")
    wait_until(lambda: "up again" in watching.text)
    watching.rests_with("own writes")
    watching.end()
    assert sum("serve.sh" in one for one in watching.changes()) == 1
    # The exact number depends on whether a file is seen while it is open.
    assert len(project.run_ids()) <= 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "rounds"),
    [
        ("while :; do date +%N > new.ran; mv new.ran state.json; sleep 0.5; done", 3),
        ("while :; do date +%N > new.ran; mv new.ran tracked.txt; sleep 0.5; done", 7),
        # These write once in a round, and so also get the late rounds.
        ("echo x > new.ran; mv new.ran session-$$; sleep 600", 4),
        ("echo x > new.ran; mv new.ran session-$$.txt; sleep 600", 9),
    ],
)
def test_a_service_that_renames_files_into_place_gets_the_stated_rounds(project, script, rounds):
    project.write("serve.sh", f"echo up; {script}")
    project.write("tracked.txt", "")
    track(project)
    watching = watch(project, SERVE, "serve")
    wait_until(lambda: "in every round" in watching.text and len(project.run_ids()) >= rounds)
    watching.rests_with("own writes")
    project.write("serve.sh", "echo up again; sleep 600")
    wait_until(lambda: "up again" in watching.text)
    watching.end()
    assert len(project.run_ids()) == rounds + 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["held", "fixture.db"])
def test_a_tracked_file_counts_whatever_its_name_and_whoever_holds_it(project, name):
    project.write("serve.sh", "exec 3<> held; echo up; sleep 600")
    project.write(name, "1")
    track(project)
    watching = watch(project, SERVE, "serve")
    watching.settles(1)
    project.write(name, "2")
    watching.settles(2)
    watching.end()
    assert watching.changes() == [name]


@pytest.mark.slow
def test_saves_at_a_steady_rhythm_count_beside_a_service(project):
    project.write("serve.sh", "echo up; exec sleep 600")
    project.write("main.py", "0")
    track(project)
    watching = watch(project, SERVE + 't = { run = "true", requires = ["serve"] }', "t")
    watching.settles(1)
    for number in range(1, 13):
        time.sleep(0.7 - time.monotonic() % 0.7)  # The rhythm is what is tested.
        project.write("main.py", str(number))
        watching.settles(number + 1)
    watching.end()
    assert watching.changes() == ["main.py"] * 12


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["main.py", "new/file{}.py"])
def test_the_last_of_many_saves_is_not_lost_beside_a_service_that_prints(project, pattern):
    project.write("serve.sh", "while :; do echo up; sleep 0.01; done")
    project.write("main.py", "0\n")
    track(project)
    task = 't = { run = "cat main.py new/* > t.ran || true", requires = ["serve"] }'
    watching = Watching(project, SERVE + task, ("run", "--watch", "--output", "none", "t"))
    watching.settles(1)
    for number in range(1, 50):
        project.write(pattern.format(number), f"{number}\n")
        wait_until(lambda saved=str(number): saved in project.lines("t.ran"))
        watching.rests_with("")
        if "in every round" in watching.text:
            break
    for number in range(100, 105):
        project.write(pattern.format(number), f"{number}\n")
    wait_until(lambda: "104" in project.lines("t.ran"))
    watching.end()
    assert "in every round" in watching.text


@pytest.mark.slow
def test_git_says_which_rules_hold_and_which_files_are_tracked(project):
    project.write("vendor/lib.py", "1")
    track(project)
    rules = project.write("my-rules", "vendor/\n.idea/\n")
    subprocess.run(["git", "config", "core.excludesFile", rules], cwd=project.root, check=True)
    watching = watch(project, '[tasks]\nt = "true"', "t")
    watching.settles(1)
    for name in (".idea/workspace.xml", "vendor/untracked.py", "vendor/lib.py"):
        project.write(name, "2")
    watching.settles(2)
    watching.end()
    assert watching.changes() == ["vendor/lib.py"]


@pytest.mark.slow
def test_a_service_without_sources_follows_its_script_and_its_end_is_told(project):
    project.write("serve.sh", "echo 1 >> serve.ran; echo up; exec sleep 600")
    watching = watch(project, SERVE + 't = { run = "true", requires = ["serve"] }', "t")
    watching.settles(1)
    project.write("serve.sh", "echo $$ >> serve.ran; echo up; exec sleep 600")
    watching.settles(2)
    os.kill(int(project.lines("serve.ran")[1]), signal.SIGKILL)
    watching.rests_with("down until the next round: core/serve")
    watching.end()
    assert "succeeded" not in watching.text


@pytest.mark.slow
@pytest.mark.parametrize("output", ["out.ran", "out"])
def test_a_removed_or_edited_output_is_made_again(project, output):
    task = f'run = "echo made > {output}"\nsources = ["in"]\noutputs = ["{output}"]'
    made = project.write("in", "1").with_name(output)
    watching = watch(project, f"[tasks.t]\n{task}", "t")
    watching.settles(1)
    made.unlink()
    watching.settles(2)
    made.write_text("edited")
    watching.settles(3)
    watching.end()
    assert watching.changes() == [output, output]


@pytest.mark.slow
@pytest.mark.parametrize("names", [["t"], ["t", "serve"]])
def test_watching_goes_on_when_the_datahome_is_removed(project, names):
    project.write("serve.sh", "echo up; sleep 600")
    project.write("in", "1\n")
    watching = watch(project, SERVE + 't = "cat in >> t.ran"', *names)
    watching.settles(1)
    shutil.rmtree(project.home)
    project.write("in", "2\n")
    wait_until(lambda: "2" in project.lines("t.ran"))
    watching.rests_with("")
    watching.end()


@pytest.mark.slow
def test_a_node_that_started_after_a_formatter_is_not_cancelled(project):
    project.write("src/a", "ugly\n")
    tasks = """
        [tasks]
        fmt = { run = "! grep ugly src/a || sed -i s/ugly/neat/ src/a", sources = ["src"] }
        t = { run = "sleep 1; cat src/a >> t.ran", sources = ["src"], requires = ["fmt"] }
    """
    watching = watch(project, tasks, "t")
    watching.settles(1)
    watching.end()
    assert "cancel" not in watching.text
    assert set(project.lines("t.ran")) == {"neat"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pauses"), [("main.py", [1.5] * 10), ("first.css", [1.2, 2.6, 1.6, 3.4, 1.2, 2.2])]
)
def test_no_save_waits_beside_a_service_that_only_prints(project, name, pauses):
    needs_counted_writes(project.root)
    project.write("serve.sh", "while :; do echo up; sleep 0.01; done")
    project.write("main.py", "")
    track(project)
    watching = Watching(project, SERVE, ("run", "--watch", "--output", "none", "serve"))
    watching.settles(1)
    for number, seconds in enumerate(pauses, 1):
        time.sleep(seconds)  # The rhythm is what is tested.
        project.write(name, str(number))
        watching.settles(number + 1)
    watching.end()
    assert "own writes" not in watching.text


FORMATTER = """
import glob, sys, time
for name in sorted(glob.glob("src/*")):
    text = open(name).read()
    if "ugly" in text or sys.argv[2] == "always":
        with open(name, "w") as file:
            time.sleep(float(sys.argv[1]))
            file.write(text.replace("ugly", "neat"))
time.sleep(0.3)  # It has no file open now, and is about to end by itself.
"""


def watch_formatter(project, count, words):
    files = [project.write(f"src/{number}.txt", "ugly") for number in range(count)]
    project.write("fmt.py", FORMATTER)
    track(project)
    return files, watch(project, f"[tasks]\nfmt = '{sys.executable} fmt.py {words}'", "fmt")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "words"),
    [(100, "0.01 once"), (10, "0.2 once"), (2, "2 once"), (1, "2 once"), (5, "0.3 always")],
)
def test_a_formatter_is_not_stopped_while_it_rewrites_files(project, count, words):
    files, watching = watch_formatter(project, count, words)
    watching.settles(1)
    watching.end()
    assert [file.read_text() for file in files] == ["neat"] * count
    assert "cancel" not in watching.text


@pytest.mark.slow
def test_a_save_does_not_cut_short_the_file_that_a_formatter_has_open(project):
    files, watching = watch_formatter(project, 1, "3 once")
    wait_until(lambda: files[0].read_text() == "")
    project.write("notes.txt", "saved")
    watching.settles(1)
    watching.end()
    assert files[0].read_text() == "neat"
    assert any("notes.txt" in one for one in watching.changes())


@pytest.mark.slow
def test_a_new_row_runs_its_instance_also_after_a_sheet_was_refused(project):
    project.write("s.csv", "n\na\na\n")
    task = 'run = "echo >> $n.ran", each.rows = "s.csv", sources = ["swaw.toml"]'
    watching = watch(project, f"[tasks]\nt = {{ {task} }}", "t")
    watching.settles(1)
    project.write("s.csv", "n\na\n")
    watching.settles(2)
    project.write("s.csv", "n\na\nb\n")
    watching.settles(3)
    watching.end()
    assert [len(project.lines(f"{name}.ran")) for name in "ab"] == [1, 1]


def test_a_change_runs_only_those_gained_instances_whose_part_it_changes(project):
    project.write("list", "a\nb\n")
    tasks = """
        [tasks.split]
        sources = ["list"]
        outputs = ["parts"]
        run = 'rm -rf parts; mkdir parts; split -l 1 -d list parts/'
        [tasks.work]
        each = { from = "split", files = "parts/${n}" }
        sources = ["parts/$n"]
        run = 'echo >> $n.ran'
    """
    watching = watch(project, tasks, "work")
    watching.settles(1)
    project.write("list", "a\nc\n")
    watching.settles(2)
    watching.end()
    assert [len(project.lines(f"{name}.ran")) for name in ("00", "01")] == [1, 2]
    assert len(project.run_ids()) == 2
