"""Many calls, at once and in a row."""

import contextlib

import psutil
import pytest

from swaw_async.host.admission import open_file_limit
from tests.host.hosted import posix_only
from tests.support import finish, wait_until
from tests.support.table_client import Client

pytestmark = posix_only


@pytest.mark.slow
def test_200_concurrent_clients_get_their_own_output_and_run_id(warm):
    import fcntl

    # Each module waits for a lock that is freed once all of them have started.
    script = 'echo >> "$P/arrived"; flock -s "$P/barrier" true; echo $1 $X $SWAW_RUN_ID $PPID'
    warm.sh("core/load/echo", script)
    with warm.write("barrier", "").open() as barrier:
        fcntl.flock(barrier, fcntl.LOCK_EX)
        callers = [warm.popen("core/load/echo", n, env={"X": f"x{n}"}) for n in range(200)]
        at_once = 200 if open_file_limit() >= 2048 else 1
        wait_until(lambda: len(warm.lines("arrived")) >= at_once)
    results = [finish(caller) for caller in callers]
    for n, result in enumerate(results):
        assert (result.code, result.out.split()[:3]) == (0, [str(n), f"x{n}", result.run_id])
    assert len({result.run_id for result in results}) == 200
    assert sum(result.out.split()[3] == str(warm.pid) for result in results) >= at_once


@pytest.mark.slow
def test_calls_queue_under_a_low_limit_and_nested_calls_do_not_deadlock(cold):
    prefix = ["sh", "-c", 'ulimit -n 56; exec "$@"', "sh"]
    pid = cold.start(prefix=prefix)
    cold.sh("core/echo", "echo $1 $PPID")
    results = [
        finish(one) for one in [cold.popen("core/echo", n, prefix=prefix) for n in range(20)]
    ]
    assert [(one.code, one.out.split()[0]) for one in results] == [(0, str(n)) for n in range(20)]
    assert sum(one.out.split()[1] == str(pid) for one in results) > 15

    # Two calls fill this host. One's module is known for a module, and the other's is not.
    cold.gate("core/outer", "$1 swaw core/echo inner")
    outers = [cold.popen("core/outer", one, prefix=prefix) for one in ("env", "env -u SWAW_RUN_ID")]
    wait_until(lambda: len(cold.lines("started")) == 2)
    assert cold.swaw("runs", "list", prefix=prefix).out.count("running") == 2
    cold.open_gate()
    assert [finish(one).out.split()[0] for one in outers] == ["inner", "inner"]


@pytest.mark.slow
def test_hundreds_of_plain_clients_queue_and_silent_ones_bar_nobody(cold):
    cold.start(prefix=["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"])
    cold.sh("core/echo", "echo $1")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(cold.endpoint)) for _ in range(60)]
        assert cold.plain("core/echo", "first").of(2) == b"first\n"
        for n, client in enumerate(clients):
            client.request(cold.home / "admin", "core/echo", str(n))
        for n in range(60, 260):
            clients.append(stack.enter_context(Client(cold.endpoint)))
            clients[n].request(cold.home / "admin", "core/echo", str(n))
        assert [one.answer().of(2, 3, 5) for one in clients] == [b"%d\n" % n for n in range(260)]


@pytest.mark.slow
def test_a_caller_that_the_running_ones_wait_for_gets_its_turn(cold):
    prefix = ["sh", "-c", 'ulimit -n 48; exec "$@"', "sh"]
    cold.gate("core/waits")
    cold.sh("core/opens", 'echo $PPID; touch "$P/go"')
    waiting = cold.popen("core/waits", prefix=prefix)
    cold.wait_for("started")
    opener = cold.popen("core/opens", prefix=prefix)
    assert finish(opener).out == f"{opener.pid}\n"
    assert finish(waiting).code == 0


@pytest.mark.slow
def test_memory_and_descriptors_stay_flat(warm):
    warm.sh("core/load/true", "echo out")
    host = psutil.Process(warm.pid)

    def after(rounds):
        for _ in range(rounds):
            assert warm.plain("core/load/true").code == 0
            assert warm.plain("core/load/nowhere").code == 1
        wait_until(lambda: warm.status()["calls"] == 0)
        return host.memory_info().rss, host.num_fds()

    memory, descriptors = after(30)
    assert after(100)[0] - memory < 2 * 2**20
    wait_until(lambda: host.num_fds() <= descriptors, 5)
    assert len(host.children()) == 1  # The guardian.
