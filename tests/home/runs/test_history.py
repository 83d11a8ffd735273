"""`swaw runs`."""

import json
import os
import shutil

import pytest

from swaw_async.home.runs import store as run_store
from swaw_async.home.runs.ids import new_run_id
from tests.support import finish, is_alive, states, wait_until

NOTE = 'echo "${SWAW_NODE##*/}" >> "$P/ran"; '


def test_a_run_is_named_by_its_id_a_prefix_a_suffix_or_last(project):
    project.refused("runs", "show", "last", code="unknown-run", says="swaw runs list")
    first, second = (project.call("core/helloworld").run_id for _ in range(2))
    for name, meant in (
        (first, first),
        (first[:20], first),
        (first[-10:].upper(), first),
        ("last", second),
    ):
        assert project.call("runs", "show", name, "--json").json == project.record(meant)
    project.refused("runs", "show", first[:3], code="ambiguous-run", says=[first, second])
    project.refused("runs", "show", "../map", code="unknown-run")
    project.refused(
        "runs", "logs", "last", "core/helloword", code="unknown-node", says="core/helloworld"
    )
    assert [line[:32] for line in project.call("runs", "list").out.splitlines()] == [second, first]


def test_a_listing_reads_only_what_it_shows_and_passes_over_damage(project, monkeypatch):
    model = project.runs / project.call("core/helloworld").run_id
    for _ in range(60):
        shutil.copytree(model, project.runs / new_run_id())
    project.write(project.runs / project.run_ids()[-1] / "run.json", "{")
    (project.runs / new_run_id()).mkdir()
    opened = []
    read = run_store.read_run_document

    def note_and_read(directory, **options):
        opened.append(directory)
        return read(directory, **options)

    monkeypatch.setattr(run_store, "read_run_document", note_and_read)
    listed = project.call("runs", "list", "--json")
    assert (len(listed.json["runs"]), listed.json["more"], len(opened)) == (20, True, 23)
    assert "no Run record" in listed.err
    assert len(project.call("runs", "list", "--all").out.splitlines()) == 60


def test_a_record_of_swaw_harness_is_read_unchanged(project):
    directory = project.runs / project.call("core/helloworld").run_id
    for name in ("events.jsonl", "plan.json"):
        (directory / name).unlink()
    before = (directory / "run.json").read_bytes()
    assert "completed, exit 0" in project.call("runs", "show", "last").out
    assert project.call("runs", "show", "last", "--format", "junit").code == 0
    project.refused("runs", "resume", "last", code="damaged-run", says="no journal")
    assert (directory / "run.json").read_bytes() == before


def test_settling_drops_a_torn_line_and_keeps_what_was_blocked(project):
    project.sh("core/t/a", "exit 1")
    project.sh("core/t/b")
    project.sh("core/t/c", requires=["../a", "../b"])
    project.sh("core/t/d", requires="../b")
    directory = project.runs / project.call("core/t/.tree", "-j1").run_id
    lines = (directory / "events.jsonl").read_bytes().splitlines(keepends=True)
    (directory / "events.jsonl").write_bytes(b"".join(lines[:4]) + lines[4][:-9])
    running = {
        key: value for key, value in project.record().items() if key not in ("counts", "nodes")
    }
    running["result"] = {
        "state": "running",
        "completedAtUnixMs": None,
        "exitCode": None,
        "error": None,
    }
    (directory / "run.json").write_text(json.dumps(running))
    assert "interrupted" in project.call("runs", "list").out
    assert states(project.record()["nodes"]) == {
        "a": "failed/exit",
        "b": "failed/interrupted",
        "c": "blocked",
        "d": "skipped/interrupted",
    }
    assert project.events()[-1]["event"] == "run-ended"


def test_following_and_cancelling_a_live_run(either):
    os.mkfifo(either.root / "gate")
    script = 'echo $$ > "$P/pid"; echo one; read line < "$P/gate"; echo two; exec sleep 300'
    either.sh("core/t", script)
    running = either.popen("core/t/.tree")
    pid = int(either.wait_for("pid"))
    follower = either.popen("runs", "logs", "last", "core/t", "-f", bufsize=0)
    assert follower.stdout.readline() == b"one\n"
    either.write("gate", "\n")
    assert follower.stdout.readline() == b"two\n"
    assert "running    core/t" in either.call("runs", "show", "last").out
    assert either.call("runs", "prune", "--keep", "0", "--json").json["removed"] == []
    assert either.swaw("runs", "cancel", "last").code == 0
    assert not is_alive(pid) and states(either.record()["nodes"]) == {"t": "failed/cancelled"}
    assert (finish(running).code, finish(follower).code) == (1, 0)
    either.refused("runs", "cancel", "last", code="not-running", says="has ended")


@pytest.mark.slow
def test_a_live_run_cannot_be_resumed(project):
    project.sh("core/t", 'echo > "$P/ready"; exec sleep 300')
    project.popen("core/t")
    project.wait_for("ready")
    project.refused("runs", "resume", "last", code="still-running", says="swaw runs cancel")


@pytest.fixture
def failed(project):
    """a -> b -> c, where c has failed; and d by itself."""
    project.publish("#!/bin/sh\n" + NOTE + "echo made > file; echo said\n")
    project.skill("core/t/a", "acme/tools/tool", "tool", outputs={"file": "file"})
    project.sh("core/t/a/b", NOTE + "touch own", requires="..", sources="source")
    project.sh("core/t/c", NOTE + 'test -e "$P/fixed" && cat ../a/file', requires="../a/b")
    project.sh("core/t/d", NOTE)
    project.write("source", "1")
    assert project.call("core/t/.tree").code == 1
    project.write("fixed", "")
    return project


def resumed(project, *words):
    project.write("ran", "")
    result = project.call("runs", "resume", "last", *words)
    assert result.code == 0, result.err
    return "".join(sorted(project.lines("ran")))


def test_a_resume_is_a_new_run_with_the_files_of_the_old(failed):
    (source,) = failed.run_ids()
    before = failed.record()
    assert resumed(failed) == "c"
    assert failed.record()["sourceRunId"] == source and failed.record(source) == before
    assert states(failed.record()["nodes"])["a"] == "succeeded/resumed"
    assert failed.call("runs", "logs", "last", "core/t/a").out == "said\n"
    shutil.rmtree(failed.runs / source)
    assert resumed(failed) == ""


CHANGES = {
    "release": (lambda p: p.publish("#!/bin/sh\n" + NOTE + "touch file", version="1.0.1"), "abc"),
    "arguments": (lambda p: p.sh("core/t/d", NOTE + ":"), "cd"),
    "settings": (lambda p: p.flow("core/t/d", env={"X": "1"}), "cd"),
    "sources": (lambda p: p.write("source", "2"), "bc"),
    "output": (lambda p: next(p.runs.glob("*/core/t/a/file")).write_text("other"), "abc"),
    "directory": (lambda p: next(p.runs.glob("*/core/t/d")).rmdir(), "cd"),
    "prerequisite": (
        lambda p: (p.sh("core/t/e", NOTE), p.flow("core/t/d", requires="../e")),
        "cde",
    ),
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_resume_runs_again_what_changed_and_all_after_it(failed, what):
    change, ran = CHANGES[what]
    change(failed)
    assert resumed(failed) == ran


def test_rerun_and_a_childs_files(failed):
    failed.sh("core/t/a/b", "test ! -e own && " + NOTE, requires="..")
    assert resumed(failed) == "bc"
    assert resumed(failed, "--rerun", "core/t/a") == "abc"
    failed.refused(
        "runs", "resume", "last", "--rerun", "core/t/x", code="unknown-node", says="--rerun"
    )


def test_what_swaw_cannot_see_or_must_clean_up_is_not_reused(project):
    project.exec("core/t/a", "-C", ".", "sh", "-c", NOTE)
    project.sh("core/t/u", NOTE, cleanup="../v")
    project.sh("core/t/v", NOTE)
    project.call("core/t/.tree")
    assert (resumed(project), resumed(project, "--reuse-all")) == ("auv", "uv")


def test_a_resume_keeps_the_options_and_the_callers_directory(project):
    stands_in = project.write("docs/file", "").parent
    project.sh("core/t/a", 'echo "$1 $SWAW_CALLER_DIR"; exit 1', path_args=[1])
    project.sh("core/t/b")
    project.sh("core/t/c")
    words = ("-j1", "--fail-fast", "--skip", "core/t/c", "--", "file")
    first = project.call("core/t/.tree", *words, cwd=stands_in)
    assert (
        project.call("runs", "resume", "last").out
        == first.out
        == f"[core/t/a] {stands_in}/file {stands_in}\n"
    )
    assert states(project.record()["nodes"]) == {
        "a": "failed/exit",
        "b": "skipped/fail-fast",
        "c": "skipped/requested",
    }


@pytest.mark.parametrize("target", ["core/t", "core/t/.tree"])
def test_a_replay_uses_the_recorded_versions_if_the_map_still_admits_them(project, target):
    project.publish("#!/bin/sh\necho old $@\n")
    project.skill("core/t", "acme/tools/tool", "tool", ["fixed"])
    words = ["--", "dynamic"] if target.endswith("tree") else ["dynamic"]
    first = project.call(target, *words)
    project.publish("#!/bin/sh\necho new\n", version="1.1.0")
    assert (
        project.call("runs", "replay", "last").out == first.out and "old fixed dynamic" in first.out
    )
    project.skill("core/t", "acme/tools/tool", "tool", ["fixed"], version="1.1.*")
    project.refused("runs", "replay", "last", code="replay-mismatch", says="no longer admits 1.0.0")
    project.skill("core/t", "acme/tools/tool", "tool", ["other"])
    project.refused(
        "runs", "replay", "last", code="replay-mismatch", says=["['fixed']", "['other']"]
    )
    project.exec("core/t", "fixed")
    project.refused("runs", "replay", "last", code="replay-mismatch", says="swaw/core/exec")


def test_prune_follows_no_link(project):
    precious = project.write("precious/file", "kept")
    project.sh("core/t", 'ln -s "$P/precious" link; mkdir locked; touch locked/x; chmod 500 locked')
    ids = [project.call("core/t").run_id for _ in range(3)]
    shutil.copy(project.runs / ids[0] / "run.json", precious.parent)
    (project.runs / ("0" * 32)).symlink_to(precious.parent)
    project.refused("runs", "prune", code="usage", says="--keep")
    assert project.call("runs", "prune", "--older-than", "1h", "--json").json["removed"] == [
        "0" * 32
    ]
    assert project.call("runs", "prune", "--keep", "1").out == "Removed 2 Runs\n"
    assert project.run_ids() == ids[-1:] and precious.read_text() == "kept"


def test_a_result_is_not_reused_once_a_later_run_was_cut_short_redoing_it(project):
    project.exec("core/t", "-C", ".", "sh", "-c", NOTE + "[ ! -e hang ] || sleep 300")
    project.call("core/t/.tree")
    hang = project.write("hang", "")
    assert project.call("runs", "resume", "last", "--timeout", "0.1").code == 1
    hang.unlink()
    assert resumed(project, "--reuse-all", "--timeout", "1h") == "t"


def test_prune_spares_what_a_live_resume_reads(project):
    project.sh("core/t", '[ -e "$P/again" ] || exit 1; echo > "$P/ready"; exec sleep 300')
    project.call("core/t/.tree")
    project.write("again", "")
    project.popen("runs", "resume", "last")
    project.wait_for("ready")
    assert project.call("runs", "prune", "--keep", "0").out == "Removed 0 Runs\n"


def test_a_resume_forgets_the_skip_of_a_deleted_node(project):
    project.sh("core/t/a", NOTE)
    project.sh("core/t/b", NOTE)
    project.call("core/t/.tree", "--skip", "core/t/b")
    shutil.rmtree(project.map / "core/t/b")
    assert resumed(project) == ""


def test_a_replay_refuses_to_leave_out_what_ran(project):
    project.sh("core/t", when={"env": {"BRANCH": "main"}})
    project.call("core/t/.tree", env={"BRANCH": "main"})
    project.refused("runs", "replay", "last", code="replay-mismatch", says="would be skipped")


@pytest.mark.slow
def test_a_crash_is_dated_by_the_supervisors_last_sign_of_life(project):
    project.sh("core/t", 'echo > "$P/ready"; exec sleep 300')
    process = project.popen("core/t/.tree")
    project.wait_for("ready")
    (journal,) = project.runs.glob("*/events.jsonl")
    alive_at = project.events()[-1]["atUnixMs"] + 500
    wait_until(lambda: journal.stat().st_mtime * 1000 > alive_at + 1)
    process.kill()
    wait_until(lambda: "interrupted" in project.call("runs", "list").out)
    assert project.record()["nodes"]["core/t"]["completedAtUnixMs"] >= alive_at


def test_a_reused_nodes_links_lead_into_the_new_run(project):
    project.sh("core/t/a", 'touch real; ln -s "$PWD/real" link')
    project.sh("core/t/b", 'echo "$SWAW_RUN_ID" >> ../a/link', requires="../a")
    first = project.call("core/t/.tree").run_id
    resumed(project, "--rerun", "core/t/b")
    assert (project.runs / first / "core/t/a/real").read_text() == f"{first}\n"
