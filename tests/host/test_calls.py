"""The `swaw` command and a warm host."""

import json
import os
import signal
import stat
import subprocess
import sys

import psutil
import pytest

from tests.host.hosted import linux_only, posix_only
from tests.support import finish, is_alive, wait_until

UP_AND_WAITING = "echo up; while :; do sleep 0.05; done"


def test_a_node_gets_the_callers_words_and_environment(warm):
    code = "import os, sys; print(len(sys.argv), os.environ['X'], os.environ['SWAW_CALLER_DIR'])"
    warm.python("core/calls/show", code + "; sys.exit(3)")
    served = warm.status()["served"]
    inner = warm.write("inner/file", "").parent
    result = warm.swaw("core/calls/show", *["word"] * 100, env={"X": "2"}, cwd=inner)
    assert (result.code, result.out.strip()) == (3, f"101 2 {inner}")
    assert result.run_id in warm.run_ids()
    assert warm.status()["served"] == served + 1


def test_help_and_refusals_equal_the_engines_own(warm):
    for words in (["core/helloworld/.help"], ["--json", "core/nowhere"], ["core/x/.nope"]):
        assert warm.swaw(*words) == warm.call(*words)


@posix_only
def test_bytes_that_are_no_utf8_survive_in_any_locale(warm):
    odd, large = os.fsdecode(b"\xff\xfe\xe5\xa5\xbd"), "x" * 100_000
    directory = warm.write(f"{odd}/file", "").parent
    warm.sh("core/calls/bytes", 'printf "%s|" "$PPID" "$1" "$ODD" "$SWAW_CALLER_DIR" "${#4}"')
    for locale in ("C", "C.UTF-8"):
        env = {"ODD": odd, "LC_ALL": locale}
        result = warm.swaw("core/calls/bytes", odd, large, large, large, env=env, cwd=directory)
        assert result.stdout == os.fsencode(f"{warm.pid}|{odd}|{odd}|{directory}|100000|")


def test_the_warm_path_imports_next_to_nothing(warm):
    script = (
        "import os, sys; before = set(sys.modules); leave = os._exit\n"
        "os._exit = lambda code: (print(*set(sys.modules) - before, flush=True), leave(code))\n"
        "sys.argv[1:] = ['core/helloworld']\n"
        "from swaw_async.client.entry import main; main()"
    )
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=warm.root, env=warm.env, text=True)
    greeting, imported = output.splitlines()
    ours = ("swaw_async.client.", "swaw_async.client ", "swaw_async ")
    others = {name for name in imported.split() if not f"{name} ".startswith(ours)}
    assert greeting == "Hello, World!"
    assert {name.partition(".")[0] for name in others} <= sys.stdlib_module_names
    assert others == {"_socket", "gc"} or sys.platform != "linux"


def test_no_stale_map_or_release(warm):
    def say(text):
        return f"#!/usr/bin/env python3\nprint({text!r})\n"

    warm.publish(say("one"))
    warm.skill("core/calls/tool", "acme/tools/tool", "tool")
    assert warm.swaw("core/calls/tool").out.strip() == "one"
    release = warm.publish(say("two"), version="1.1.0")
    assert warm.swaw("core/calls/tool").out.strip() == "two"
    for file, old, new, expected in (
        (release / "tool", b"two", b"TWO", "damaged"),
        (warm.map / "core/calls/tool/skill.toml", b'"1.*"', b'"2.*"', "2.*"),
    ):
        before = file.stat()
        file.write_bytes(file.read_bytes().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        result = warm.swaw("core/calls/tool")
        assert (result.code, result.out) == (1, "")
        assert expected in result.err


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    ("setup", "probe", "expected"),
    [
        ('ulimit -n 200; exec "$@"', "ulimit -n", "200"),
        ('exec nice -n 19 "$@"', "nice", "19"),
        ('exec taskset -c 0 "$@"', "nproc", "1"),
        ('exec setpriv --nnp "$@"', "grep -c 'NoNewPrivs:.1' /proc/self/status", "1"),
        ('exec setpriv --groups 4242 "$@"', "id -G | grep -c 4242", "1"),
        ('exec unshare --uts "$@"', "readlink /proc/self/ns/uts", None),
    ],
)
def test_a_caller_in_another_sandbox_runs_the_call_itself(warm, setup, probe, expected):
    prefix = ["sh", "-c", setup, "sh"]
    inside = subprocess.run([*prefix, "sh", "-c", probe], capture_output=True)
    outside = subprocess.run(["sh", "-c", probe], capture_output=True)
    if inside.returncode or inside.stdout == outside.stdout:
        pytest.skip("this machine cannot make the difference")
    warm.sh("core/calls/probe", f"echo $PPID; {probe}")
    caller = warm.popen("core/calls/probe", prefix=prefix)
    parent, seen = finish(caller).out.split()
    assert int(parent) == caller.pid
    assert seen == expected or (expected is None and seen != outside.stdout.decode().strip())


@posix_only
def test_detach_says_why_it_has_no_host(warm):
    result = warm.swaw("--detach", "core/helloworld", prefix=["nice"])
    assert result.code == 1
    assert "--detach needs the resident host" in result.err
    assert "priority" in result.err


@posix_only
def test_a_runs_files_get_the_callers_umask_on_an_idle_host_and_a_busy_one(warm):
    def check(umask):
        result = warm.swaw("core/calls/umask", umask=umask)
        mode = stat.S_IMODE((warm.runs / result.run_id / "run.json").stat().st_mode)
        assert (int(result.out.split()[0], 8), mode) == (umask, 0o666 & ~umask)
        return int(result.out.split()[1])

    warm.sh("core/calls/umask", "umask; echo $PPID")
    wait_until(lambda: warm.status()["calls"] == 0)
    assert check(0o077) == warm.pid
    warm.gate("core/calls/gated")
    running = warm.popen("core/calls/gated", umask=0o022)
    warm.wait_for("started")
    assert check(0o027) != warm.pid
    warm.open_gate()
    assert finish(running).code == 0


@posix_only
def test_times_are_shown_in_the_callers_zone(warm):
    run_id = warm.swaw("core/helloworld").run_id
    assert " ABC\n" in warm.swaw("runs", "show", run_id, env={"TZ": "ABC-5"}).out


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_lets_the_module_clean_up(warm, name):
    warm.sh("core/calls/traps", "trap 'echo cleaned; exit' TERM; " + UP_AND_WAITING)
    caller = warm.popen("core/calls/traps", bufsize=0)
    assert caller.stdout.readline() == b"up\n"
    caller.send_signal(getattr(signal, name))
    result = finish(caller)
    assert (result.code, result.out) == (128 + getattr(signal, name), "cleaned\n")
    assert name in json.dumps(warm.record(result.run_id)["result"])


@posix_only
def test_nohup_ignores_a_hangup(warm):
    warm.gate("core/calls/gated")
    caller = warm.popen("core/calls/gated", prefix=["nohup"])
    warm.wait_for("started")
    caller.send_signal(signal.SIGHUP)
    warm.open_gate()
    assert finish(caller).code == 0


@posix_only
def test_a_killed_client_is_one_interrupt(warm):
    script = "trap 'sleep 0.1; echo yes > $P/graceful; exit' TERM; " + UP_AND_WAITING
    warm.sh("core/calls/traps", script)
    caller = warm.popen("core/calls/traps")
    caller.stdout.readline()
    caller.kill()
    assert warm.wait_for("graceful") == "yes\n"


@posix_only
def test_a_closed_stdout_ends_the_run(warm):
    warm.sh("core/calls/yes", "echo $$; exec yes")
    caller = warm.popen("core/calls/yes")
    pid = int(caller.stdout.readline())
    caller.stdout.close()
    assert caller.wait() == 141
    assert not is_alive(pid)


def stalled_flood(project):
    """A call whose 40 MB of output nobody reads, once its module has come to a halt."""
    project.sh("core/calls/flood", 'echo $$ > "$P/flood"; exec head -c 40000000 /dev/zero')
    (project.root / "flood").unlink(missing_ok=True)
    caller = project.popen("core/calls/flood")
    module, seen = psutil.Process(int(project.wait_for("flood"))), [0]

    def stands_still():
        seen.append(module.io_counters().write_chars)
        return seen[-1] > 1_000_000 and seen[-10:] == [seen[-1]] * 10

    wait_until(stands_still)
    return caller, module


@linux_only
def test_a_slow_reader_slows_only_its_own_run(warm):
    caller, module = stalled_flood(warm)
    assert warm.swaw("core/helloworld").out == "Hello, World!\n"
    assert module.io_counters().write_chars < 10_000_000
    result = finish(caller)
    assert (result.code, result.stdout == bytes(40_000_000)) == (0, True)


@linux_only
def test_an_interrupt_gets_through_while_stdout_is_stuck(warm):
    caller, module = stalled_flood(warm)
    caller.send_signal(signal.SIGINT)
    wait_until(lambda: not is_alive(module.pid))
    caller.send_signal(signal.SIGINT)
    assert caller.wait() == 130


@posix_only
def test_a_detached_run_outlives_its_client(warm):
    warm.gate("core/calls/gated", "echo late")
    result = warm.swaw("--detach", "core/calls/gated")
    assert (result.code, result.out) == (0, result.run_id + "\n")
    warm.wait_for("started")
    warm.open_gate()
    assert "late" in warm.swaw("runs", "logs", result.run_id, "--follow").out
    assert warm.swaw("runs", "show", result.run_id, "--json").json["result"]["exitCode"] == 0


@posix_only
def test_a_run_that_used_dask_runs_again_in_the_callers_process(warm):
    warm.sh("core/calls/parent", "echo $PPID")
    run_id = warm.swaw("core/calls/parent").run_id
    assert warm.swaw("runs", "replay", run_id).out == f"{warm.pid}\n"
    journal = warm.runs / run_id / "events.jsonl"
    # No address, so that the call is refused before it connects anywhere.
    journal.write_text(journal.read_text().replace('"dask": null', '"dask": "no address"'))
    assert warm.swaw("runs", "replay", run_id, "--no-dask").out == f"{warm.pid}\n"
    wait_until(lambda: warm.status()["calls"] == 0)
    served = warm.status()["served"]
    assert "--dask takes" in warm.swaw("runs", "replay", "-j", "1", run_id).err
    assert "used Dask" in warm.swaw("--detach", "runs", "resume", "--rerun", "core/x", run_id).err
    assert warm.status()["served"] == served


@pytest.mark.slow
@posix_only
def test_a_second_interrupt_frees_the_client_of_a_hung_host(warm):
    warm.sh("core/calls/waits", "echo $$; exec sleep 300")
    caller = warm.popen("core/calls/waits", bufsize=0)
    module = int(caller.stdout.readline())
    os.kill(warm.pid, signal.SIGSTOP)
    try:
        caller.send_signal(signal.SIGINT)
        caller.send_signal(signal.SIGTERM)
        caller.wait(60)
    finally:
        os.kill(warm.pid, signal.SIGCONT)
    assert (caller.returncode, "does not answer" in finish(caller).err) == (130, True)
    wait_until(lambda: not is_alive(module))
