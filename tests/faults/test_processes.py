"""However a node or its supervisor ends, the record is right and nothing is left running."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from swaw_async.cli.console import Interrupts
from swaw_async.supervisor import run
from tests.support import REPOSITORY, finish, growing_limits, is_alive, states, wait_until

pytestmark = pytest.mark.slow


def pids(project, name):
    return [int(word) for word in project.wait_for(name).split()]


def test_modules_die_with_a_killed_supervisor(either):
    script = (
        'test -e "$P/pids" && exit; sleep 300 & a=$!; '
        'timeout 300 sleep 300 & echo $PPID $$ $a $! > "$P/pids"; wait'
    )
    either.sh("core/t/first", 'echo ran >> "$P/first"')
    either.sh("core/t/hangs", script, requires="../first")
    either.sh("core/t/last", requires="../hangs")
    process = either.popen("core/t/.tree")
    supervisor, *descendants = pids(either, "pids")
    # An orphaned module would have named whoever adopted it. Only ours has the journal open.
    supervisor = psutil.Process(supervisor)
    journal = either.runs / either.run_ids()[-1] / "events.jsonl"
    assert str(journal.resolve()) in [file.path for file in supervisor.open_files()]
    supervisor.kill()
    record = either.settled()
    # The guardian holds the Run's lock until they are dead.
    assert not any(map(is_alive, descendants))
    assert finish(process).code != 0
    assert record["result"]["state"] == "failed"
    assert states(record["nodes"]) == {
        "first": "succeeded",
        "hangs": "failed/interrupted",
        "last": "skipped/interrupted",
    }
    assert either.swaw("runs", "resume", "last").code == 0
    assert either.lines("first") == ["ran"]


def test_a_supervisor_killed_inside_a_spawn_leaks_no_child(project):
    """The child exists, but the guardian never hears its pid."""
    project.sh("core/t", 'echo $$ > "$P/pid"; exec sleep 300')
    code = """
import os, sys
from swaw_async.client.entry import main
from swaw_async.supervisor.process.posix.guardian import Guardian
from tests.support import wait_until
def die(*_):
    wait_until(lambda: os.path.exists("pid") and os.path.getsize("pid"))
    os.kill(os.getpid(), 9)
Guardian.spawned = die
sys.argv[1:] = ["core/t"]
main()
"""
    environment = project.env | {"PYTHONPATH": str(REPOSITORY)}
    assert (
        subprocess.run(["python", "-c", code], cwd=project.root, env=environment).returncode == -9
    )
    wait_until(lambda: not is_alive(*pids(project, "pid")))


def test_the_guardian_spares_the_session_of_its_supervisor():
    """Even if a process in it looks like the child that was being spawned."""
    code = """
import os, subprocess
from swaw_async.supervisor.process.posix.guardian import Guardian
from swaw_async.system.processes.table import encode_marks
guardian, out = Guardian(), subprocess.DEVNULL
marked = {"env": os.environ | {"MARK": str(os.getpid())}, "stdout": out, "stderr": out}
bystander = subprocess.Popen(["sleep", "300"], **marked)
child = subprocess.Popen(["sleep", "300"], start_new_session=True, **marked)
guardian.about_to_spawn(encode_marks(os.pipe()[1], b"MARK=%d" % os.getpid()))
print(guardian._process.pid, bystander.pid, child.pid, flush=True)
os._exit(0)
"""
    said = subprocess.check_output(["python", "-c", code], start_new_session=True)
    guardian, bystander, child = map(int, said.split())
    wait_until(lambda: not is_alive(guardian))
    assert not is_alive(child) and is_alive(bystander)
    os.kill(bystander, signal.SIGKILL)


def test_a_killed_guardian_is_replaced(project):
    project.sh("core/t", 'echo $$ > "$P/pid"; exec sleep 300')
    process = project.popen("core/t")
    (module,) = pids(project, "pid")

    def guardians():
        others = (one for one in psutil.Process(process.pid).children() if one.pid != module)
        return [one for one in others if is_alive(one.pid)]

    def holds_the_lock(guardian):
        """It takes the lock after reading its notes. Before its exec, it has the supervisor's."""
        has_started = "guardian_main" in " ".join(guardian.cmdline())
        return has_started and any(f.path.endswith("events.jsonl") for f in guardian.open_files())

    (first,) = guardians()
    first.kill()
    wait_until(lambda: any(holds_the_lock(one) for one in guardians() if one != first))
    process.kill()
    wait_until(lambda: not is_alive(module))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_gives_time_to_clean_up(either, number):
    careful = (
        'trap \'sleep 0.3; echo done > "$P/cleaned"; exit 0\' TERM; echo > "$P/ready"; '
        "while :; do sleep 0.05; done"
    )
    either.write("careful.sh", careful)
    # The wrapper dies at once; its child still gets the grace time.
    either.sh("core/t/careful", 'sh "$P/careful.sh"; echo unreachable')
    either.sh("core/t/later", requires="../careful")
    process = either.popen("core/t/.tree", "--grace", "60")
    either.wait_for("ready")
    process.send_signal(number)
    assert finish(process).code == 128 + number
    assert either.lines("cleaned") == ["done"]
    assert states(either.record()["nodes"]) == {
        "careful": "failed/cancelled",
        "later": "skipped/cancelled",
    }
    assert either.record()["result"]["state"] == "failed"


STUBBORN = 'trap \'echo > "$P/termed"\' TERM; echo $$ > "$P/pid"; while :; do sleep 0.05; done'


def test_a_node_that_ignores_term_is_killed_after_the_grace_time(either):
    either.sh("core/t", STUBBORN)
    process = either.popen("--grace", "0.3", "core/t")
    (pid,) = pids(either, "pid")
    interrupted = time.monotonic()
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert time.monotonic() - interrupted >= 0.3 and not is_alive(pid)
    assert either.record()["result"]["exitCode"] is None


def test_a_second_interrupt_kills_at_once(either):
    either.sh("core/t", STUBBORN, cleanup="../down")
    either.sh("core/down")
    process = either.popen("core/t/.tree", "--grace", "1h")
    (pid,) = pids(either, "pid")
    process.send_signal(signal.SIGINT)
    either.wait_for("termed")
    wait_until(lambda: process.send_signal(signal.SIGINT) or not is_alive(pid))
    assert finish(process).code == 130 and not is_alive(pid)
    assert states(either.record()["nodes"]) == {
        "t": "failed/cancelled",
        "down": "skipped/cancelled",
    }


def test_one_request_sent_to_the_process_and_its_group_counts_once():
    interrupts = Interrupts()
    for number in (15, 15, 2):
        interrupts.deliver(number)
    assert interrupts.received == [15, 2]


def test_a_hung_clean_up_does_not_outlast_the_runs_timeout_for_ever(project, monkeypatch):
    monkeypatch.setattr(run, "CLEANUP_SECONDS", 0.1)
    project.sh("core/t/up", "sleep 300", cleanup="../down")
    project.sh("core/t/down", "sleep 300")
    nodes = project.tree("core/t/.tree", "--timeout", "0.1", "--grace", "0.1")
    assert nodes["core/t/down"]["reason"] == "cancelled"


def test_what_a_node_leaves_running_is_killed(either):
    escape = (
        "import os, time; os.setsid(); "
        'print(os.getpid(), file=open(os.environ["P"] + "/left", "w"), flush=True); '
        "time.sleep(300)"
    )
    either.write("leave.py", escape)
    either.sh("core/t/plain", 'sleep 300 & echo $! > "$P/plain"; echo hi')
    grouped = (
        'timeout 300 sh -c \'echo $$ > "$P/group"; '
        'exec sleep 300\' & until [ -s "$P/group" ]; do sleep 0.01; done'
    )
    either.sh("core/t/own-group", grouped)
    either.sh(
        "core/t/own-session", 'python "$P/leave.py" & until [ -s "$P/left" ]; do sleep 0.01; done'
    )
    assert either.swaw("core/t/.tree").code == 0
    assert either.call("runs", "logs", "last", "core/t/plain").out == "hi\n"
    assert not is_alive(*pids(either, "plain")) and not is_alive(*pids(either, "group"))
    assert is_alive(*pids(either, "left"))
    os.kill(*pids(either, "left"), signal.SIGKILL)


def test_stacked_diamonds_never_deadlock(either):
    script = '[ "$SWAW_ATTEMPT" = 2 ] && echo "${SWAW_NODE##*/}" >> "$P/order"'
    either.flow("core/t", retries=1, retry_delay=0, pools={"one": 1})
    either.sh("core/t/top0", script)
    for level in range(6):
        for side in ("left", "right"):
            either.sh(f"core/t/{side}{level}", script, requires=f"../top{level}", pools={side: 1})
        either.sh(
            f"core/t/top{level + 1}", script, requires=[f"../left{level}", f"../right{level}"]
        )
    assert either.swaw("core/t/.tree", "-j", "1").code == 0
    order = either.lines("order")
    assert len(order) == len(set(order)) == 19 and order[::3] == [f"top{n}" for n in range(7)]


def test_a_node_that_kills_itself_fails_and_is_never_reused(either):
    either.sh("core/t", 'echo ran >> "$P/runs"; kill -9 $$', cache=True)
    assert either.swaw("core/t").code == 137
    node = either.swaw("core/t/.tree", "--json").json["nodes"]["core/t"]
    assert (node["state"], node["reason"], node["exitCode"]) == ("failed", "signal", 137)
    assert either.call("runs", "resume", "last").code == 1
    assert len(either.lines("runs")) == 3


def test_a_timed_out_attempt_is_dead_before_its_retry(either):
    script = """
if [ "$SWAW_ATTEMPT" = 1 ]; then trap '' TERM; sleep 300 & echo $$ $! > "$P/first"; wait; fi
test -s "$P/first" && ! ps -o stat= -p "$(tr ' ' , < "$P/first")" | grep -v Z
"""
    for seconds in growing_limits(1):
        either.write("first", "")
        either.sh("core/t", script, timeout=seconds, retries=1, retry_delay=0)
        either.swaw("core/t/.tree", "-j", "1", "--grace", "0.1")
        node = either.record()["nodes"]["core/t"]
        if either.lines("first") and node["reason"] != "timeout":
            break
    assert (node["state"], node["attempts"]) == ("succeeded", 2)


def test_a_busy_executable_is_tried_again(either):
    with open("/bin/sh", "rb") as shell:
        release = either.publish(shell.read(), name="sh")
    either.skill("core/t", "acme/tools/tool", "sh", ["-c", "echo ran"])
    with open(release / "sh", "r+b"):
        process = either.popen("core/t/.tree", "--events", bufsize=0)
        while b"node-started" not in process.stdout.readline():
            pass
        time.sleep(0.1)  # Several tries must meet the open file.
    assert finish(process).code == 0


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("#!/no/such/shell\n", "interpreter /no/such/shell is missing"),
        ("#!/usr/bin/env no-such-shell\n", "interpreter no-such-shell is not on PATH"),
        ("#!/bin/sh\r\necho\r\n", "CRLF"),
        ("echo no first line\n", "must begin with a #! line"),
    ],
)
def test_a_failed_spawn_names_its_cause(either, content, says):
    either.publish(content)
    either.skill("core/t/bad", "acme/tools/tool", "tool", retries=3)
    either.sh("core/t/good")
    result = either.swaw("core/t/.tree", "--json")
    assert states(result.json["nodes"]) == {"bad": "failed/spawn", "good": "succeeded"}
    assert says in result.err and result.json["nodes"]["core/t/bad"]["attempts"] == 1


@pytest.mark.parametrize(
    "change",
    ['touch -r "$F" ref; printf "#!/bin/sh\\necho b\\n" > "$F"; touch -r ref "$F"', 'rm "$F"'],
)
def test_a_release_changed_after_planning_is_not_run(either, change):
    release = either.publish("#!/bin/sh\necho a\n")
    either.skill("core/t/early", "acme/tools/tool", "tool")
    either.sh("core/t/meddle", change, requires="../early")
    either.skill("core/t/late", "acme/tools/tool", "tool", requires="../meddle")
    result = either.swaw("core/t/.tree", env={"F": str(release / "tool")})
    assert result.out == "[core/t/early] a\n"
    assert states(either.record()["nodes"]) == {
        "early": "succeeded",
        "meddle": "succeeded",
        "late": "failed/changed",
    }
