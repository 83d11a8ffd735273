import psutil

from tests.platforms.portable.programs import (
    INTERRUPTIBLE,
    WINDOWS,
    node,
    noted_pids,
    press_ctrl_c,
    wait_until_dead,
)
from tests.support import finish, growing_limits, is_alive, states, wait_until

ON_STOP = """
def on_stop(handler):
    signal.signal(signal.SIGINT if os.name == "nt" else signal.SIGTERM, handler)
"""


def test_a_timeout_kills_a_deaf_node_and_its_child(either):
    code = ON_STOP + "on_stop(signal.SIG_IGN); start_grandchild(); idle()"
    for seconds in growing_limits(2 if WINDOWS else 0.3):
        node(either, "core/ci/slow", code, timeout=seconds)
        either.popen("core/ci/.tree", "--grace", "0.1s").communicate(timeout=100)
        assert states(either.record()["nodes"]) == {"slow": "failed/timeout"}
        if either.lines("pids"):
            break
    assert not any(map(is_alive, noted_pids(either)))


def test_ctrl_c_lets_a_node_clean_up_and_completes_the_record(either):
    code = """
on_stop(lambda *_: (time.sleep(0.2), note("cleaned"), print("bye"), sys.exit(0)))
start_grandchild()
idle()
"""
    node(either, "core/ci/first", ON_STOP + code)
    node(either, "core/ci/second", requires=["../first"])
    process = either.popen("core/ci/.tree", "--grace", "60s", **INTERRUPTIBLE)
    pids = noted_pids(either)
    press_ctrl_c(process)
    stdout, _ = process.communicate(timeout=50)
    assert process.returncode == 130
    assert either.lines("cleaned") == [""]
    assert b"bye" in stdout
    assert not any(map(is_alive, pids))
    ended = states(either.record()["nodes"])
    assert ended == {"first": "failed/cancelled", "second": "skipped/cancelled"}


def test_another_call_cancels_a_run(either):
    node(either, "core/ci/slow", "start_grandchild(); idle()")
    process = either.popen("core/ci/.tree", "--output", "none")
    pids = noted_pids(either)
    assert either.call("runs", "cancel", "last").code == 0
    process.communicate(timeout=50)
    assert process.returncode == 1
    assert not any(map(is_alive, pids))
    assert states(either.record()["nodes"]) == {"slow": "failed/cancelled"}


def test_a_closed_stdout_cancels_the_run(either):
    node(either, "core/flood", "note('pids', os.getpid())\nwhile True: print('x' * 999)")
    process = either.popen("core/flood")
    assert process.stdout.read(1) == b"x"
    process.stdout.close()
    assert process.wait(50) == 141
    assert b"cannot write" not in process.stderr.read()
    wait_until(lambda: either.record()["result"]["state"] == "failed")
    wait_until_dead(noted_pids(either))


def test_a_killed_supervisor_leaves_nothing_and_its_run_resumes(either):
    node(either, "core/ci/first", "note('first')")
    hang = "if not has('pids'): start_grandchild(); idle()"
    node(either, "core/ci/second", hang, requires=["../first"])
    process = either.popen("core/ci/.tree")
    pids = noted_pids(either)
    if either.via == "host":
        psutil.Process(either.swaw("host", "status", "--json").json["pid"]).kill()
    else:
        process.kill()
    assert finish(process).code != 0
    wait_until_dead(pids)
    assert states(either.settled()["nodes"])["second"] == "failed/interrupted"
    resumed = either.call("runs", "resume", "last", "--json")
    assert states(resumed.json["nodes"]) == {"first": "succeeded/resumed", "second": "succeeded"}
    assert either.lines("first") == [""]
