"""What a module is given, how nodes end, and what is shown and recorded."""

import json
import os
import signal
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swaw_async.cli.run.labelled_output import LineLabeller
from swaw_async.supervisor.output.masking import Masker
from swaw_async.supervisor.process.posix import spawner as posix
from swaw_async.supervisor.process.posix import watchers
from tests.support import finish, states

SURROUNDINGS = """
import json, os, signal, sys
def is_open(descriptor):
    try:
        return bool(os.fstat(descriptor))
    except OSError:
        return False
print(json.dumps({
    "argv": sys.argv[1:], "cwd": os.getcwd(), "files": os.listdir(), "stdin": sys.stdin.read(),
    "env": dict(os.environ), "umask": os.umask(0), "open": list(filter(is_open, range(256))),
    "leader": os.getsid(0) == os.getpid(), "blocked": list(signal.pthread_sigmask(0, ())),
    "ignored": [n for n in (1, 2, 3, 10, 15, 17) if signal.getsignal(n) == signal.SIG_IGN],
    "record": json.load(open(os.environ["SWAW_RUN_DIR"] + "/run.json")),
}))
"""


def test_what_a_module_is_given(either):
    either.python("core/ci/t", SURROUNDINGS)
    stands_in = either.write("docs/file", "").parent
    words = ["--help", "", "a b", "--json", "--", "--home", os.fsdecode(b"\xff"), "\U0001f600"]
    with open(either.write("input", "not for the module")) as extra:
        result = either.swaw(
            "core/ci/t",
            *words,
            cwd=stands_in,
            env={"MINE": "a-value-never-stored", "SWAW_NODE": "outer", "SWAW_INPUT_X": "outer"},
            prefix=["sh", "-c", 'trap "" HUP INT QUIT USR1 TERM; umask 027; exec "$@"', "sh"],
            stdin=extra,
            pass_fds=[extra.fileno()],
        )
    seen, run = result.json, either.runs / result.run_id
    assert (seen["argv"], seen["stdin"], seen["umask"]) == (words, "", 0o027)
    assert (seen["open"], seen["ignored"], seen["blocked"], seen["leader"]) == (
        [0, 1, 2],
        [],
        [],
        True,
    )
    assert (seen["cwd"], seen["files"]) == (str(run / "core/ci/t"), [])
    expected = {
        "SWAW_HOME": str(either.home),
        "SWAW_HARNESS_USER_HOME": str(either.home / "admin"),
        "SWAW_RUN_ID": result.run_id,
        "SWAW_RUN_DIR": str(run),
        "SWAW_NODE": "core/ci/t",
        "SWAW_NODE_DIR": seen["cwd"],
        "SWAW_PROJECT_DIR": str(either.root),
        "SWAW_CALLER_DIR": str(stands_in),
        "SWAW_ATTEMPT": "1",
        "SWAW_INPUT_X": None,
        "MINE": "a-value-never-stored",
    }
    assert {name: seen["env"].get(name) for name in expected} == expected
    assert seen["record"]["result"] == dict.fromkeys(("completedAtUnixMs", "exitCode", "error")) | {
        "state": "running"
    }
    assert seen["record"]["argumentsUtf16"][-2:] == [[0xDCFF], [0xD83D, 0xDE00]]
    assert all(b"a-value-never-stored" not in file.read_bytes() for file in run.glob("*.json*"))


def test_a_single_node_passes_on_its_bytes_and_its_exit_code(either):
    either.sh("core/t", r"printf 'out\377'; printf 'err' >&2; exit 7")
    result = either.swaw("core/t")
    run_id = result.run_id
    assert (result.code, result.stdout, result.err) == (7, b"out\xff", f"[RUN] {run_id}\nerr")
    assert uuid.UUID(run_id).version == 7 and uuid.UUID(run_id).hex == run_id
    record = either.record()
    assert list(record) == [
        "schema",
        "runId",
        "startedAtUnixMs",
        "target",
        "moduleRelease",
        "argumentsUtf16",
        "result",
    ]
    assert record["schema"] == "swaw.harness.run/v1"
    assert record["target"] == {"skillMapId": "core", "skillPath": "t", "method": "node"}
    assert list(record["moduleRelease"]) == [
        "module",
        "version",
        "platformTargetId",
        "executable",
        "executableLength",
        "executableSha256",
    ]
    assert record["result"].pop("completedAtUnixMs") >= record["startedAtUnixMs"]
    assert record["result"] == {"state": "completed", "exitCode": 7, "error": None}


def test_a_single_node_as_json(project):
    project.sh("core/t", "seq 100000; echo end >&2; exit 3")
    result = project.call("--json", "core/t")
    shown = result.json
    assert (result.code, shown["exitCode"], shown["runId"]) == (3, 3, result.run_id)
    assert shown["stdout"].endswith("\n100000\n") and len(shown["stdout"]) == 65536
    assert (shown["stderr"], shown["outputs"], shown["truncated"]) == ("end\n", {}, True)
    assert os.path.isdir(shown["nodeDir"])


def test_a_subtree_is_one_run_with_a_summary(either):
    either.sh("core/t/build", "echo built")
    either.sh("core/t/test", r"seq 50; printf '\033[31mwhy\n' >&2; exit 3", requires="../build")
    either.sh("core/t/ship", requires="../test")
    either.flow("core/t/empty")
    result = either.swaw("core/t/.tree", "--json")
    record = either.record()
    assert (result.code, result.json, either.run_ids()) == (1, record, [result.run_id])
    assert (record["schema"], record["target"]["method"]) == ("swaw.async.tree-run/v1", "tree")
    assert (record["result"]["state"], record["result"]["exitCode"]) == ("completed", 1)
    assert record["counts"] == {"succeeded": 1, "failed": 1, "blocked": 1, "skipped": 0}
    failed = record["nodes"]["core/t/test"]
    assert failed.pop("startedAtUnixMs") <= failed.pop("completedAtUnixMs")
    del failed["usage"]
    assert failed == {
        "state": "failed",
        "reason": "exit",
        "exitCode": 3,
        "blockedBy": None,
        "attempts": 1,
        "outputs": {},
    }
    assert sorted(os.listdir(either.runs / result.run_id / "core/t")) == [
        "build",
        "empty",
        "ship",
        "test",
    ]
    for text in (
        "| 50",
        "| why",
        "blocked 1: core/t/ship",
        "1 succeeded, 1 failed, 1 blocked, 0 skipped",
    ):
        assert text in result.err
    assert result.err.endswith(f"swaw runs resume {result.run_id}\n") and "| 30" not in result.err


def test_events_come_while_they_happen(either):
    os.mkfifo(either.root / "gate")
    either.sh("core/t", 'echo noise; read line < "$P/gate"')
    process = either.popen("core/t/.tree", "--events", bufsize=0)
    first = [json.loads(process.stdout.readline()) for _ in range(2)]
    assert [event["event"] for event in first] == ["run-started", "node-started"]
    either.write("gate", "go\n")
    assert (
        first + [json.loads(line) for line in finish(process).out.splitlines()] == either.events()
    )


def test_a_result_is_in_the_journal_before_a_dependent_starts(project):
    project.sh("core/t/a")
    project.sh(
        "core/t/b",
        'grep "node-ended.*core/t/a.*succeeded" "$SWAW_RUN_DIR/events.jsonl"',
        requires="../a",
    )
    assert project.call("core/t/.tree").code == 0


def test_the_output_modes(project):
    os.mkfifo(project.root / "ping")
    os.mkfifo(project.root / "pong")
    project.sh("core/t/a", 'echo a1; echo > "$P/ping"; read x < "$P/pong"; printf a2')
    project.sh("core/t/b", 'read x < "$P/ping"; echo b1; echo > "$P/pong"; echo oops >&2; exit 1')
    a, b = "[core/t/a] a1\n[core/t/a] a2\n", "[core/t/b] b1\n"

    def run(mode):
        return project.call("core/t/.tree", "-j2", "--output", mode)

    assert sorted(run("prefixed").out.splitlines()) == (a + b).splitlines()
    assert run("grouped").out in (a + b, b + a)
    errors = run("errors")
    assert errors.out == b and "[core/t/b] oops" in errors.err
    assert run("none").out == ""
    as_json = project.call("core/t/.tree", "-j2", "--json", "--output", "prefixed")
    assert as_json.json["counts"]["failed"] == 1 and b in as_json.err


@given(
    st.lists(
        st.binary(max_size=6).map(lambda raw: bytes(b"ab\r\n"[c % 4] for c in raw)).filter(bool)
    )
)
def test_lines_do_not_depend_on_how_writes_are_cut(chunks):
    labeller = LineLabeller("n")
    shown = b"".join(map(labeller.feed, chunks)) + labeller.finish()
    assert shown == b"".join(b"[n] %s\n" % line for line in b"".join(chunks).splitlines())


@given(
    st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=5)),
)
def test_masking_does_not_depend_on_how_writes_are_cut(secrets, chunks):
    secrets = tuple(sorted((secret.encode() for secret in secrets), key=len, reverse=True))

    def masked(pieces):
        masker = Masker(secrets)
        return b"".join(masker.feed(piece.encode()) for piece in pieces) + masker.finish()

    assert masked(chunks) == masked(["".join(chunks)])
    assert not any(secret in masked(chunks) for secret in secrets)


def test_fail_fast_lets_running_nodes_end_and_starts_no_more(project):
    failed = 'until grep -q \'"failed"\' "$SWAW_RUN_DIR/events.jsonl"; do sleep 0.01; done'
    project.sh("core/t/a", "exit 1")
    project.sh("core/t/b", failed)
    project.sh("core/t/c")
    project.sh("core/t/after-a", requires="../a")
    project.sh("core/t/after-b", requires="../b")
    assert states(project.tree("core/t/.tree", "-j", "2", "--fail-fast")) == {
        "a": "failed/exit",
        "b": "succeeded",
        "c": "skipped/fail-fast",
        "after-a": "blocked",
        "after-b": "skipped/fail-fast",
    }


def test_retries_double_their_delay_and_hold_no_slot(project):
    script = (
        'echo "flaky$SWAW_ATTEMPT" >> "$P/order"; echo "try $SWAW_ATTEMPT"; [ "$SWAW_ATTEMPT" = 3 ]'
    )
    project.sh("core/t/flaky", script, retries=5, retry_delay="10ms")
    project.sh("core/t/other", 'echo other >> "$P/order"')
    nodes = project.tree("core/t/.tree", "-j", "1")
    assert project.lines("order") == ["flaky1", "other", "flaky2", "flaky3"]
    assert (nodes["core/t/flaky"]["state"], nodes["core/t/flaky"]["attempts"]) == ("succeeded", 3)
    assert [e["delaySeconds"] for e in project.events() if "delaySeconds" in e] == [0.01, 0.02]
    assert project.call("runs", "logs", "last", "core/t/flaky").out == "try 3\n"
    assert project.call("runs", "logs", "last", "core/t/flaky", "--attempt", "1").out == "try 1\n"


def test_the_smallest_size_of_a_pool_wins(project):
    for number in range(12):
        project.sh(
            f"core/t/n{number}",
            'mkdir "$P/db" && sleep 0.01 && rmdir "$P/db"',
            pools={"db": 1 + number},
        )
    assert project.call("core/t/.tree", "-j", "8").code == 0


def test_timeouts_of_a_node_and_of_a_run(project):
    project.sh("core/t/slow", "sleep 300", timeout=0.05)
    project.sh("core/t/after", requires="../slow")
    assert states(project.tree("core/t/.tree")) == {"slow": "failed/timeout", "after": "blocked"}
    alone = project.call("core/t/slow")
    assert alone.code == 1 and "[ERROR] core/t/slow: timed out after 50ms" in alone.err
    assert (project.record()["result"]["state"], project.record()["result"]["exitCode"]) == (
        "failed",
        None,
    )
    project.flow("core/t/slow")
    cut_short = project.call("core/t/.tree", "--timeout", "0.05", "--json")
    assert cut_short.code == 1 and "timed out" in cut_short.json["result"]["error"]
    assert states(cut_short.json["nodes"]) == {
        "slow": "failed/cancelled",
        "after": "skipped/cancelled",
    }


def test_status_says_whether_the_work_is_done(project):
    script = (
        'if [ "$1" = --check ]; then echo checking; test -e "$P/done"; '
        'else echo "work $1"; touch "$P/done"; fi'
    )
    project.sh("core/t", script, status=["--check"])
    assert project.call("core/t", "now").out == "work now\n"
    assert states(project.tree("core/t/.tree")) == {"t": "succeeded/up-to-date"}


def database(project, up=":", use=":"):
    note = 'echo "${SWAW_NODE##*/}" >> "$P/order"; '
    project.sh("core/db/up", note + up, cleanup="../down", requires="../before")
    project.sh("core/db/before")
    project.sh("core/db/down", note, requires="../up")
    project.sh("core/t/use", note + use, requires="core/db/up")


@pytest.mark.parametrize(
    ("up", "use", "order"),
    [(":", ":", "up use down"), (":", "exit 1", "up use down"), ("exit 1", ":", "up down")],
)
@pytest.mark.parametrize("options", [[], ["--fail-fast"]])
def test_a_clean_up_runs_last_however_the_others_end(project, up, use, order, options):
    database(project, up, use)
    assert states(project.tree("core/t/.tree", *options))["down"] == "succeeded"
    assert project.lines("order") == order.split()


def test_a_clean_up_is_unneeded_if_its_node_never_started(project):
    database(project)
    project.sh("core/db/before", "exit 1")
    assert states(project.tree("core/t/.tree"))["down"] == "skipped/unneeded"
    assert (
        states(project.tree("core/db/.tree", "--skip", "core/db/up"))["down"] == "skipped/unneeded"
    )
    project.flow("core/db/up", cleanup="..")
    project.refused("core/t/.tree", code="not-callable", says="is a category")


def test_a_clean_up_runs_after_a_first_interrupt(either):
    database(either, use='echo > "$P/using"; sleep 300')
    process = either.popen("core/t/.tree")
    either.wait_for("using")
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert either.lines("order") == ["up", "use", "down"]


def test_path_args_start_at_the_caller(project):
    stands_in = project.write("docs/notes.txt", "text").parent
    project.exec("core/cat", "cat")
    assert "path-args = [1]" in project.call("core/cat", "notes.txt", cwd=stands_in).err
    project.exec("core/t", "echo", path_args=[1, "-o", "--out"])
    shown = project.call("core/t", "a", "b", "-o", "c", "--out=d", "-o", "-", cwd=stands_in).out
    assert shown == f"{stands_in}/a b -o {stands_in}/c --out={stands_in}/d -o -\n"


def test_structured_logs_are_kept_apart(project):
    line = '{"level": "info", "message": "hello"}'
    project.sh(
        "core/t",
        f"""echo '{line}' >> "$SWAW_LOG"; echo '{{"level": 1}}'; echo torn >> "$SWAW_LOG" """,
    )
    assert project.call("core/t").out == '{"level": 1}\n'
    assert project.call("runs", "logs", "last", "--structured").out == f"{line}\ntorn\n"
    (log,) = project.call("runs", "logs", "last", "--structured", "--json").json["logs"]
    assert log["entries"] == [json.loads(line), {"level": None, "message": "torn"}]


def test_a_module_may_call_swaw(either):
    either.sh("core/inner", 'echo "$SWAW_NODE $SWAW_ATTEMPT $SWAW_RUN_ID"')
    either.sh("core/outer", "python -m swaw_async core/inner")
    result = either.swaw("core/outer")
    assert (
        result.out == f"core/inner 1 {either.run_ids()[1]}\n"
        and result.run_id == either.run_ids()[0]
    )


def test_a_child_works_inside_its_parents_directory_but_not_through_a_link(project):
    project.sh("core/t", 'echo made > file; ln -s "$P" linked', order="parent-success")
    project.sh("core/t/child", "cat ../file")
    project.sh("core/t/linked", "touch escaped")
    assert states(project.tree("core/t/.tree")) == {
        "t": "succeeded",
        "child": "succeeded",
        "linked": "failed/spawn",
    }
    assert not (project.root / "escaped").exists()


def test_the_portable_spawn_path_gives_the_same_results(project, monkeypatch):
    monkeypatch.setattr(posix, "best_watcher", watchers.PortableWatcher)
    project.sh("core/t/a", "sleep 300 & seq 100000")
    project.sh("core/t/b", "kill -9 $$")
    project.sh("core/t/c", "sleep 300", timeout=0.05)
    assert states(project.tree("core/t/.tree")) == {
        "a": "succeeded",
        "b": "failed/signal",
        "c": "failed/timeout",
    }
    assert project.call("runs", "logs", "last", "core/t/a").out.split() == [
        str(n + 1) for n in range(100000)
    ]


def test_a_retry_gets_its_directory_back(project):
    project.sh(
        "core/t", 'rmdir "$SWAW_NODE_DIR"; [ "$SWAW_ATTEMPT" = 2 ]', retries=1, retry_delay=0
    )
    assert project.call("core/t").code == 0


def test_exec_passes_on_variables_that_a_shell_cannot_name(project):
    project.exec("core/own", "printenv", "spring.profile", env={"spring.profile": "x"})
    project.exec("core/callers", "printenv", "MY-VAR")
    assert project.call("core/own").out == "x\n"
    assert project.call("core/callers", env={"MY-VAR": "y"}).out == "y\n"


def test_pythons_own_locale_setting_does_not_reach_a_module(either):
    either.sh("core/t", 'echo "${LC_CTYPE-unset}"')
    prefix = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C"]
    assert either.swaw("core/t", prefix=prefix).out == "unset\n"


def test_these_tests_really_run_both_ways(either):
    either.sh("core/t", "echo $PPID")
    process = either.popen("core/t")
    assert (int(finish(process).out) == process.pid) == (either.via == "no-host")


def test_a_removed_home_is_not_brought_back(project):
    project.sh("core/t/a", 'mv "$SWAW_HOME" "$P/gone"')
    project.sh("core/t/b", requires="../a")
    assert project.call("core/t/.tree").code == 1
    assert not project.home.exists()
