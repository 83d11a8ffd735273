import os
import random
import signal
import sys

import pytest

from swaw_async.home.cache import trimming
from swaw_async.system.clock import now_ms
from swaw_async.system.files import walk
from tests.supervisor.data.helpers import blobs, cached, entries, misses, state
from tests.support import finish

TOOL = """#!/bin/sh
mkdir out; head -c 16 /dev/urandom > out/noise; chmod +x out/noise
od -An -tx1 out/noise; echo warned >&2; echo ran >> $P/log
"""


class Ingredients:
    """A cached node that has every ingredient, and one method to change each to a new value."""

    def __init__(self, project, rng):
        self.project, self.rng, self.version = project, rng, 0
        self.fixed, self.dynamic, self.table, self.variable = "a", "a", "a", "a"
        self.root = project.root
        for path in ("settings.ini", "option.ini", "upstream.txt", "unseen.txt", "far.txt"):
            project.write(path, self.word())
        for _ in range(6):
            self.added_source()
        project.write(".swaw/admin/context/corpus/a", self.word())
        project.sh("core/make", "cp $P/unseen.txt out", outputs={"out": "out"})
        project.sh("core/far", sources="far.txt")
        project.sh(
            "core/set/a", "cp $P/upstream.txt out", outputs={"o": "out"}, requires="core/far"
        )
        self.release()

    def word(self):
        return self.rng.randbytes(8).hex()

    def source(self):
        return self.rng.choice(sorted(self.root.glob("src/**/*.py")))

    def run(self):
        inputs = {
            "made": {"from": "../make", "output": "out"},
            "corpus": {"space": "context", "path": "corpus"},
        }
        self.project.skill(
            *("core/c", "acme/tools/tool", "tool", [self.fixed, "settings.ini", "--in=option.ini"]),
            cache={"env": ["CC"]},
            env={"MODE": self.table},
            sources="src/**/*.py",
            requires="../set",
            inputs=inputs,
            outputs={"out": "out"},
        )
        env = {"CC": self.variable, "UNNAMED": self.word()}
        node = self.project.tree("core/c/.tree", "--", self.dynamic, env=env)["core/c"]
        assert node["state"] == "succeeded"
        noise = self.project.runs / self.project.run_ids()[-1] / "core/c/out/noise"
        log = self.project.call("runs", "logs", "last", "core/c").stdout
        return node["reason"], (node["outputs"], noise.read_bytes(), noise.stat().st_mode, log)

    def release(self):
        self.version += 1
        self.project.publish(TOOL, version=f"1.0.{self.version}")
        return "the release changed"

    def fixed_argument(self):
        self.fixed = self.word()
        return "the arguments changed"

    def dynamic_argument(self):
        self.dynamic = self.word()
        return "the arguments changed"

    def named_file(self):
        self.project.write("settings.ini", self.word())
        return "file settings.ini changed"

    def file_of_an_option(self):
        self.project.write("option.ini", self.word())
        return "option.ini changed"

    def env_table(self):
        self.table = self.word()
        return "the env table changed"

    def named_variable(self):
        self.variable = self.word()
        return "variable CC changed"

    def edit_that_keeps_size_and_mtime(self):
        file = self.source()
        before = file.stat()
        file.write_text(self.word())
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (file.stat().st_size, file.stat().st_mtime_ns) == (16, before.st_mtime_ns)
        return f"{file.name} changed"

    def added_source(self):
        folder = self.rng.choice(["src", "src/a", "src/a/b"])
        return f"{self.project.write(f'{folder}/{self.word()}.py', self.word()).name} is new"

    def renamed_source(self):
        file = self.source()
        file.rename(file.with_name(f"{self.word()}.py"))
        return f"{file.name} is gone"

    def deleted_source(self):
        (file := self.source()).unlink()
        return f"{file.name} is gone"

    def run_bit(self):
        (file := self.source()).chmod(file.stat().st_mode ^ 0o100)
        return f"{file.name} changed"

    def artifact_input(self):
        self.project.write("unseen.txt", self.word())
        return "input made changed"

    def resource_input(self):
        self.project.write(".swaw/admin/context/corpus/a", self.word())
        return "input corpus changed"

    def output_of_a_prerequisite(self):
        self.project.write("upstream.txt", self.word())
        return "prerequisite core/set changed"

    def arguments_of_a_prerequisite(self):
        self.project.sh("core/far", f": {self.word()}")
        return "prerequisite core/set changed"

    def source_far_upstream(self):
        self.project.write("far.txt", self.word())
        return "prerequisite core/set changed"


@pytest.mark.slow
def test_every_change_misses_and_no_change_hits_with_the_same_bytes(project):
    rng = random.Random(1)
    node = Ingredients(project, rng)
    changes = [n for n in vars(Ingredients) if n[0] != "_" and n not in ("word", "source", "run")]
    assert len(changes) == 17
    node.run()
    for count, change in enumerate(rng.sample(changes, len(changes)), 2):
        reason = getattr(node, change)()
        missed, made = node.run()
        assert missed is None, change
        assert reason in misses(project)["core/c"]
        node.source().touch()
        project.write("src/notes.txt", node.word())
        assert node.run() == ("cached", made), change
        assert len(project.lines("log")) == count


def test_the_cache_is_off_unless_asked_for(project):
    project.sh("core/c", "touch out", outputs={"out": "out"})
    assert [state(project), state(project), entries(project)] == ["succeeded", "succeeded", []]


def test_a_hit_shows_the_stored_output_exports_and_is_a_copy(project):
    outputs = {"out": {"path": "out", "export": "report"}}
    project.sh("core/c", "echo said; echo warned >&2; echo 1 > out", outputs=outputs, cache=True)
    project.call("core/c")
    assert "no earlier result" in project.call("runs", "show", "last").out
    for _ in range(2):
        (project.home / "admin/export/report").unlink()
        hit = project.call("core/c")
        assert (hit.code, hit.out, "warned\n" in hit.err) == (0, "said\n", True)
        assert project.lines(".swaw/admin/export/report") == ["1"]
        assert misses(project) == {}
        (project.runs / hit.run_id / "core/c/out").write_text("spoilt")


def test_no_cache_neither_reads_nor_stores(project):
    cached(project)
    assert (state(project, "--no-cache"), entries(project)) == ("succeeded", [])
    state(project)
    assert state(project, "--no-cache") == "succeeded"
    assert "--no-cache" in misses(project)["core/c"]
    assert state(project) == "succeeded/cached"


def test_an_unset_variable_differs_from_an_empty_one(project):
    project.sh("core/c", cache={"env": ["SOME_FLAG"]})
    assert [state(project), state(project, env={"SOME_FLAG": ""})] == ["succeeded"] * 2


def test_a_cached_exec_in_the_project_needs_sources(project):
    project.exec("core/c", "-C", ".", "true", cache=True)
    project.refused("core/c", code="uncacheable", says="sources")


def test_a_source_named_like_its_own_pattern_hides_no_other(project):
    project.write("src/[ab].c", "")
    project.write("src/a.c", "1")
    cached(project, sources="src/[ab].c")
    state(project)
    project.write("src/a.c", "2")
    assert state(project) == "succeeded"


def test_a_script_found_through_a_link_is_covered(project):
    target = project.write("elsewhere/real.py", "1")
    project.write("src/plain.py", "")
    (project.root / "src/linked").symlink_to(target.parent)
    (project.root / "src/loop").symlink_to(project.root / "src")
    cached(project, sources="src/**/*.py")
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
    target.write_text("2")
    assert state(project) == "succeeded"


def test_a_link_in_an_input_directory_is_covered_by_what_it_leads_to(project):
    project.write("data", "1")
    project.sh("core/make", "mkdir d; ln -s $P/data d/link", outputs={"d": "d"})
    cached(project, 'cp "$SWAW_INPUT_D/link" out', inputs={"d": {"from": "../make", "output": "d"}})
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
    project.write("data", "2")
    assert state(project) == "succeeded"


def test_an_output_that_is_a_link_within_the_directory_is_cached(project):
    cached(project, "echo data > real; ln -s real out")
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]


@pytest.mark.parametrize("target", ["../real", "$PWD/real"])
def test_an_output_with_a_link_that_a_copy_would_break_is_not_stored(project, target):
    cached(project, f"echo 1 > real; mkdir out; ln -s {target} out/link")
    assert (state(project), entries(project)) == ("succeeded", [])
    assert "the link link" in misses(project)["core/c"]


def test_an_argument_may_name_a_file_from_the_working_directory(project):
    project.sh("core/make", "cp $P/data undeclared")
    flow = {"outputs": {"out": "out"}, "cache": True, "requires": "../make"}
    project.exec("core/c", "cp", "../make/undeclared", "out", **flow)
    project.write("data", "1")
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
    project.write("data", "2")
    assert state(project) == "succeeded"


@pytest.mark.parametrize("make", ["echo 1 > d/f; chmod 444 d/f", "echo 1 > d/g; ln -s g d/f"])
def test_an_output_within_another_is_cached(project, make):
    outputs = {"all": "d", "one": "d/f"}
    project.sh("core/c", f"mkdir d; {make}", outputs=outputs, cache=True)
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]


@pytest.mark.parametrize(
    ("script", "flow", "expected"),
    [
        ("touch out; exit 1", {}, "failed/exit"),
        ("touch out; kill -9 $$", {}, "failed/signal"),
        ("touch out; trap 'exit 0' TERM; sleep 60 & wait", {"timeout": 0.1}, "failed/timeout"),
        (":", {}, "failed/missing-output"),
    ],
)
def test_only_success_is_stored(project, script, flow, expected):
    cached(project, script, **flow)
    assert (state(project), entries(project)) == (expected, [])


def test_a_cancelled_node_that_exits_0_is_not_stored(project):
    cached(project, "touch out; trap 'exit 0' TERM; echo > $P/ready; sleep 60 & wait")
    process = project.popen("core/c/.tree")
    project.wait_for("ready")
    process.send_signal(signal.SIGINT)
    assert (finish(process).code, entries(project)) == (130, [])


@pytest.mark.parametrize("edit", ["echo 2 > $P/a", "echo 2 > $P/a; sleep 0.02; echo 1 > $P/a"])
def test_nothing_is_stored_if_the_sources_changed_meanwhile(project, edit):
    project.write("a", "1\n")
    cached(project, f"touch out; {edit}", sources="a")
    assert (state(project), entries(project)) == ("succeeded", [])
    assert "changed while it ran" in misses(project)["core/c"]


def blob_with(project, content):
    return next(one for one in blobs(project) if one.read_text() == content)


def overwrite_keeping_mtime(file, text):
    before = file.stat()
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry, out, log: overwrite_keeping_mtime(out, "DATA\n"),
        lambda entry, out, log: out.unlink(),
        lambda entry, out, log: out.chmod(0o755),
        lambda entry, out, log: (out.unlink(), out.mkdir()),
        lambda entry, out, log: log.write_text("forged"),
        lambda entry, out, log: entry.write_text(entry.read_text().replace("420", "493")),
        lambda entry, out, log: entry.write_text("[" * 100_000),
        lambda entry, out, log: (entry.unlink(), entry.mkdir()),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(project, damage):
    cached(project, "umask 22; echo said; echo data > out")
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
    damage(*entries(project), blob_with(project, "data\n"), blob_with(project, "said\n"))
    assert (state(project), misses(project)) == ("succeeded", {"core/c": "the entry was damaged"})
    assert state(project) == "succeeded/cached"


def test_a_cache_that_cannot_be_written_fails_no_node(project):
    project.write(".swaw/admin/cache/entries", "in the way")
    cached(project)
    assert state(project) == "succeeded"
    assert "not stored" in misses(project)["core/c"]


def test_prune_bounds_the_cache_by_last_use_and_by_the_runs_kept(project):
    cached(project, "head -c 100000 /dev/urandom > out")
    for word in "abca":
        state(project, "--", word)
    assert project.call("runs", "prune", "--cache-size", "250K", "--json").json["cacheEntries"] == 1
    found = [state(project, "--", word) for word in "acb"]
    assert found == ["succeeded/cached", "succeeded/cached", "succeeded"]
    project.call("runs", "prune", "--keep", "0")
    assert entries(project) == blobs(project) == []


@pytest.mark.slow
def test_two_runs_fill_one_entry_at_once(project):
    meet = "until [ $(wc -l < $P/log) -ge 2 ]; do sleep 0.01; done"
    cached(project, f'mkdir out; for n in $(seq 50); do echo "$SWAW_RUN_ID" > out/$n; done; {meet}')
    results = [finish(one) for one in [project.popen("core/c/.tree") for _ in range(2)]]
    assert [result.code for result in results] == [0, 0]
    assert os.listdir(project.home / "admin/cache/entries") == [entries(project)[0].name]
    assert state(project) == "succeeded/cached"
    out = project.runs / project.run_ids()[-1] / "core/c/out"
    (winner,) = {(out / name).read_text().strip() for name, _ in walk(str(out))}
    assert winner in [result.run_id for result in results] and len(os.listdir(out)) == 50


KILLED_AT = """
import os, runpy, sys
event, part = sys.argv[1:3]
sys.addaudithook(lambda e, a: e == event and "/cache/" in str(a) and part in str(a)
                 and os.kill(os.getpid(), 9))
del sys.argv[:5]
runpy.run_module("swaw_async", run_name="__main__")
"""


@pytest.mark.parametrize("moment", [("os.rename", "blobs/.tmp"), ("os.rename", "entries/.")])
def test_a_kill_while_storing_leaves_the_cache_sound(project, moment, monkeypatch):
    cached(project, "mkdir out; echo 1 > out/a; echo 2 > out/b")
    killed = project.swaw("core/c/.tree", prefix=[sys.executable, "-c", KILLED_AT, *moment])
    assert (killed.code, entries(project)) == (-signal.SIGKILL, [])
    assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
    assert sorted(os.listdir(project.runs / project.run_ids()[-1] / "core/c/out")) == ["a", "b"]
    assert list(project.home.glob("admin/cache/*/.*"))
    monkeypatch.setattr(trimming, "now_ms", lambda: now_ms() + 25 * 3_600_000)
    project.call("runs", "prune", "--cache-size", "1G")
    assert not list(project.home.glob("admin/cache/*/.*")) and len(entries(project)) == 1


def test_a_collected_file_that_an_argument_names_may_be_read_too(project):
    project.write("tool", "")
    script = 'tr a-z A-Z < "$1" > upper; mv upper "$1"'
    flow = {"cache": True, "sources": "tool", "outputs": {"o": {"collect": "doc", "export": "doc"}}}
    project.exec("core/c", "-C", ".", "sh", "-c", script, "sh", "doc", **flow)
    for text in ("one", "two"):
        project.write("doc", text)
        assert state(project) == "succeeded"
        assert project.lines(".swaw/admin/export/doc") == [text.upper()]
    assert misses(project)["core/c"].startswith("doc is not as in the earlier result")
    assert state(project) == "succeeded/cached"
    (project.root / "doc").unlink()
    assert state(project) == "failed/exit"


@pytest.mark.parametrize("word", ["child/undeclared", "@options"])
def test_an_argument_may_name_a_childs_file_or_a_response_file(project, word):
    project.sh("core/c/child", "cp $P/data undeclared" if "/" in word else ":")
    project.exec("core/c", "true", word, cache=True, requires="./child")
    changing = "data" if "/" in word else "options"
    for text in "12":
        project.write(changing, text)
        assert [state(project), state(project)] == ["succeeded", "succeeded/cached"]
