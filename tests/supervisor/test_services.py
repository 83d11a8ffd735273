"""Services: real servers that their dependents wait for."""

import signal
import socket
import sys

import pytest

from tests.support import finish, is_alive, states, wait_until

NOTE = 'echo "$1 ${SWAW_NODE##*/}" >> "$P/trace"'
SERVE = f"""note() {{ {NOTE}; }}
trap 'note stop; exit' TERM
echo $$ > "$P/${{SWAW_NODE##*/}}.pid"; note start; printf 'is \\033[1mup\\033[0m\\n' >&2
while :; do sleep 0.02; done"""
WORK = f"note() {{ {NOTE}; }}; note run"
UP = {"log": "is up"}


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def await_event(project, kind, node):
    newest = project.runs / wait_until(project.run_ids)[-1]
    wait_until((newest / "run.json").exists)
    wanted = kind, node
    wait_until(lambda: wanted in ((one["event"], one.get("node")) for one in project.events()))


@pytest.mark.slow
def test_services_hold_no_slot_and_stop_in_reverse_order_after_indirect_dependents(either):
    either.sh("core/db", SERVE, ready=UP, cleanup="../down", pools={"p": 1}, cache=True)
    either.sh("core/migrate", WORK, requires="../db", pools={"p": 1})
    either.sh("core/web", SERVE, ready=UP, requires="../migrate")
    either.sh("core/test", WORK, requires="../web")
    either.sh("core/down", WORK)
    for _ in range(2):
        either.write("trace", "")
        result = either.swaw("core/test/.tree", "-j", 1, "--json")
        assert result.code == 0, result.err
        order = "start db, run migrate, start web, run test, stop web, stop db, run down"
        assert either.lines("trace") == order.split(", ")
    found = states(result.json["nodes"])
    assert found["db"] == found["web"] == "succeeded/stopped"


@pytest.mark.parametrize("sign", [{"port": "$port"}, {"http": "http://localhost:${port}/ünï"}])
def test_a_dependent_finds_the_server_up(project, port, sign):
    project.write("ünï", "hello")
    serve = f'cd "$P"; exec "{sys.executable}" -m http.server -b 127.0.0.1 "$port"'
    project.sh("core/web", serve, ready=sign, params={"port": port})
    fetch = f"import socket; socket.create_connection(('127.0.0.1', {port}))"
    project.python("core/test", fetch, requires="../web")
    nodes = project.tree("core/test/.tree", env={"http_proxy": "http://127.0.0.1:1"})
    assert states(nodes) == {"web": "succeeded/stopped", "test": "succeeded"}


def test_a_port_that_was_open_is_a_failure(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        number = taken.getsockname()[1]
        project.sh("core/db", SERVE, ready={"port": number})
        project.sh("core/test", WORK, requires="../db")
        result = project.call("core/test/.tree")
    assert result.code == 1 and f"port {number} was already open" in result.err
    assert project.lines("trace") == []


def test_a_port_on_which_another_run_is_starting_is_a_failure(project, port):
    project.sh("core/db", SERVE, ready={"port": port})
    project.popen("core/db")
    project.wait_for("db.pid")
    result = project.call("core/db")
    assert result.code == 1 and f"for core/db (Run {project.run_ids()[0]})" in result.err


def test_a_probe_is_called_until_it_succeeds_and_is_no_dependent(project):
    project.sh("core/s/db", SERVE, ready={"node": "../ping"})
    project.sh("core/s/ping", 'echo >> "$P/pings"; test "$(wc -l < "$P/pings")" -ge 3')
    project.sh("core/test", WORK, requires="core/s/db")
    nodes = project.tree("core/test/.tree")
    assert states(nodes) == {"db": "succeeded/stopped", "test": "succeeded"}
    assert len(project.lines("pings")) == 3
    process = project.popen("core/s/.tree")
    wait_until(lambda: len(project.run_ids()) == 2)
    await_event(project, "node-ended", "core/s/ping")
    assert is_alive(int(project.wait_for("db.pid"))) and process.poll() is None


@pytest.mark.parametrize(
    ("script", "reason", "says"),
    [
        ("exit 0", "ended-early", "stay in the foreground"),
        ("exit 3", "exit", "exit 3"),
        ("sleep 60", "timeout", "not ready after"),
    ],
)
def test_one_that_is_never_ready_fails_and_blocks(project, script, reason, says):
    project.sh("core/db", script, ready=UP | {"timeout": 0.2 if reason == "timeout" else 60})
    project.sh("core/test", WORK, requires="../db")
    result = project.call("core/test/.tree", "--json")
    assert states(result.json["nodes"]) == {"db": f"failed/{reason}", "test": "blocked"}
    assert says in result.err
    assert project.call("core/db").code != 0


def test_a_death_stops_the_running_dependents_and_nothing_else(project):
    project.sh("core/t/db", SERVE, ready=UP, retries=3)
    project.sh("core/t/migrate", requires="../db")
    project.sh("core/t/test", 'kill -9 "$(cat "$P/db.pid")"; sleep 60', requires="../migrate")
    project.sh("core/t/report", requires="../test")
    project.sh("core/t/other")
    result = project.call("core/t/.tree", "--json")
    assert states(result.json["nodes"]) == {
        "db": "failed/signal",
        "migrate": "succeeded",
        "test": "failed/cancelled",
        "report": "blocked",
        "other": "succeeded",
    }
    assert "the service core/t/db failed" in result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_selected_services_stay_until_the_end_of_the_supervisor(project, number):
    for name in "abc":
        project.sh(f"core/dev/{name}", SERVE, ready=UP)
    process = project.popen("core/dev/.tree", "-j", 1)
    for name in "abc":
        await_event(project, "node-ready", f"core/dev/{name}")
    pids = [int(project.wait_for(f"{name}.pid")) for name in "abc"]
    assert all(map(is_alive, pids))
    process.send_signal(number)
    result = finish(process)
    wait_until(lambda: not any(map(is_alive, pids)))
    if number == signal.SIGINT:
        assert result.code == 130 and "Resume" not in result.err
        assert set(states(project.record()["nodes"]).values()) == {"succeeded/stopped"}
        assert project.record()["result"]["exitCode"] == 0


def test_what_lives_in_a_service_is_done_again_by_the_cache_and_by_a_resume(project):
    project.sh("core/db", SERVE, ready=UP)
    project.sh("core/migrate", f"{WORK}; : > a", requires="../db", cache=True, outputs={"a": "a"})
    project.sh("core/test", WORK, requires="../migrate", cache=True)
    project.tree("core/test/.tree")
    assert states(project.tree("core/test/.tree")) == {
        "db": "succeeded/stopped",
        "migrate": "succeeded",
        "test": "succeeded/cached",
    }
    assert project.call("runs", "resume", "last").code == 0
    assert project.lines("trace").count("run migrate") == 3


@pytest.mark.parametrize(
    ("flow", "says"),
    [
        ({"ready": True}, "such as { port = 5432 }"),
        ({"ready": {"port": 1, "log": "x"}}, "exactly one of"),
        ({"ready": {"port": 70000}}, "from 1 to 65535"),
        ({"ready": {"port": "$nope"}}, "name a parameter"),
        ({"ready": {"http": "localhost:80"}}, "write a URL"),
        ({"ready": {"http": "http://localhost:$p/"}}, "must be a parameter"),
        ({"ready": {"node": "../none"}}, "names no node"),
        ({"ready": {"node": "../needy"}}, "only ever called alone"),
        ({"ready": UP, "outputs": {"a": "a"}}, "has no result"),
    ],
)
def test_a_wrong_declaration_is_refused(project, flow, says):
    project.sh("core/build")
    project.sh("core/needy", requires="../build")
    project.sh("core/db", SERVE, **flow)
    project.refused("core/db/.tree", says=says)


def test_a_simulation_counts_a_service_until_it_is_ready(project):
    project.sh("core/t/db", SERVE, ready=UP)
    project.sh("core/t/web", SERVE, ready=UP, requires="../db")
    result = project.call("simulate", "core/t/.tree", "-j", 1, "--json")
    assert result.code == 0 and result.out.count('"stopped"') == 2
