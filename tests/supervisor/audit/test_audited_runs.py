"""A Run under audit: what it reuses, how it ends, what it records, and when it is refused."""

import json
import signal
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

from tests.support import finish, is_alive, states, wait_until
from tests.support.auditing import assert_clean, audit, brief, cached, needs_strace, write_tasks

pytestmark = needs_strace


@pytest.mark.slow
def test_the_findings_are_in_the_summary_the_record_and_the_reports(either):
    either.write("f", "1")
    write_tasks(either, t=cached("cat f"))
    result = either.swaw("t", "--audit")
    assert (result.code, result.out) == (1, "1")
    assert f"[ERROR] {either.root}/swaw.toml:3: undeclared-source: core/t read f, " in result.err
    assert '\n  sources = ["f"]\nAudited 1 node: 1 error, 0 warnings\n' in result.err
    assert "Resume with" not in result.err
    record = either.record()
    assert (record["result"]["state"], record["result"]["exitCode"]) == ("completed", 1)
    assert either.events()[-2]["findings"] == record["audit"]["findings"]
    assert 'sources = ["f"]' in either.call("runs", "show", "last").out
    junit = ElementTree.fromstring(either.call("runs", "show", "last", "--format", "junit").out)
    assert junit.find(".//failure").get("type") == "undeclared-source"


@pytest.mark.asyncio
async def test_a_program_gets_the_findings_as_problems(project):
    write_tasks(project, t=cached("cat swaw.toml"))
    assert (await project.open().run(["t"])).findings is None
    record = await project.open().run(["t"], audit=True)
    assert [(one.code, one.nodes) for one in record.findings] == [
        ("undeclared-source", ("core/t",))
    ]
    assert not record.ok


def test_nothing_is_reused_or_stored(project):
    script = '[ "$1" = --done ] || echo ran >> ../count'
    write_tasks(project, t=cached("echo ran >> ../count"), u={"run": script, "status": ["--done"]})
    assert_clean(project, "run", "t", "u")
    assert states(project.tree("run", "t", "u")) == {"t": "succeeded", "u": "succeeded/up-to-date"}
    assert_clean(project, "run", "t", "u")
    assert_clean(project, "runs", "resume", "last")
    assert len(project.lines("../count")) == 7


def test_a_replay_audits_again_and_a_resume_says_that_it_does_not(project):
    write_tasks(project, t=cached("cat swaw.toml"))
    audited = project.call("t", "--audit").run_id
    assert project.call("runs", "replay", audited).code == 1
    resumed = project.call("runs", "resume", audited)
    assert states(project.record()["nodes"]) == {"t": "succeeded/resumed"}
    assert "this resume is not audited" in resumed.err


def test_a_module_ends_as_it_would_untraced(project):
    write_tasks(
        project,
        code="exit 7",
        killed="kill -USR1 $$",
        late={"run": "trap 'echo term > seen; exit' TERM; sleep 600 & wait", "timeout": 2},
        leaves="sleep 600 & echo $! > pid",
    )
    nodes = project.tree("run", "code", "killed", "late", "leaves", "--audit", "-j4")
    assert [(one["reason"], one["exitCode"]) for one in nodes.values()][:2] == [
        ("exit", 7),
        ("signal", 128 + signal.SIGUSR1),
    ]
    assert (nodes["core/late"]["reason"], project.lines("seen")) == ("timeout", ["term"])
    assert nodes["core/leaves"]["state"] == "succeeded"
    wait_until(lambda: not is_alive(int(project.wait_for("pid"))))
    assert project.record()["audit"] == {"traced": 4, "findings": []}


def tracer_of(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(next(line for line in status if line.startswith("TracerPid")).split()[1])


@pytest.mark.slow
def test_a_server_that_detaches_itself_goes_on_working(project):
    server = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done; cat swaw.toml > copy"
    script = f"setsid sh -c '{server}' >/dev/null 2>&1 &\nuntil [ -s pid ]; do sleep 0.01; done"
    write_tasks(project, t=script)
    assert project.swaw("t", "--audit").code == 0
    tracer = tracer_of(int(project.wait_for("pid")))
    project.write("go", "")
    assert "setsid" in project.wait_for("copy")
    wait_until(lambda: not is_alive(tracer))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_audit_leaves_nothing_running(project, number):
    write_tasks(project, t=cached("cat swaw.toml; echo $$ > ../pid; exec sleep 600"))
    process = project.popen("t", "--audit")
    pid = int(project.wait_for("../pid"))
    tracer = tracer_of(pid)
    process.send_signal(number)
    result = finish(process)
    wait_until(lambda: not (is_alive(pid) or is_alive(tracer)))
    if number == signal.SIGINT:
        assert "undeclared-source" in result.err
    else:
        assert "audit" not in project.settled()


def test_a_trace_that_breaks_off_is_an_error(project, monkeypatch):
    monkeypatch.setattr("swaw_async.supervisor.audit.tracing.attempt._LAST_LINE_SECONDS", 0.1)
    code = (
        "import os; status = open('/proc/self/status').read().split()\n"
        "os.kill(int(status[status.index('TracerPid:') + 1]), 9); os._exit(0)"
    )
    project.python("core/t", code)
    findings = audit(project, "core/t/.tree")
    # From 6.6 on, strace takes its tracees with it.
    if project.record()["counts"]["succeeded"]:
        assert brief(findings) == [("incomplete-audit", "t", {})]


def test_every_attempt_counts(project):
    project.write("f", "1")
    write_tasks(project, t=cached('[ "$SWAW_ATTEMPT" = 2 ] || ! cat f || exit 1', retries=1))
    assert brief(audit(project, "t")) == [("undeclared-source", "t", {"sources": ["f"]})]


@pytest.mark.slow
def test_a_nested_call_is_traced_and_its_records_are_quiet(either):
    either.write("f", "1")
    write_tasks(either, inner="cat f", a=cached("swaw inner", ["swaw.toml"]), b="swaw inner")
    result = either.swaw("run", "a", "b", "--audit", "--json")
    assert brief(result.json["audit"]["findings"]) == [
        ("undeclared-source", "a", {"sources": ["swaw.toml", "f"]})
    ]


def test_a_secret_in_a_path_is_masked(project):
    write_tasks(project, t=cached('echo 1 > "$TOKEN.txt"', secrets=["TOKEN"]))
    result = project.call("t", "--audit", env={"TOKEN": "hunter2hunter2"})
    assert "wrote ***.txt" in result.err
    assert "hunter2" not in result.err + json.dumps([project.record(), project.events()])


def test_the_summary_says_if_some_nodes_never_ran(project):
    write_tasks(project, a="false", b={"run": "true", "requires": ["a"]})
    assert "Audited 1 of 2 nodes: 0 errors" in project.call("b", "--audit").err


def test_it_is_refused_without_strace_or_for_what_it_cannot_trace(project):
    write_tasks(project, t="true")
    project.refused("t", "--audit", code="no-tracing", says="not on PATH", env={"PATH": "/none"})
    project.refused("--audit", "core/t", code="usage", says="core/t/.tree")
    project.refused("t", "--audit", "--dask", "local", code="usage", says="--dask")
    project.refused("t", "--audit", "--watch", code="usage", says="watch")


@pytest.mark.slow
def test_it_is_refused_where_tracing_is_forbidden(project):
    write_tasks(project, t="true")
    # A process can have only one tracer.
    result = project.swaw("t", "--audit", "--json", prefix=["strace", "-fo/dev/null", "-enone"])
    assert (result.code, result.json["error"]["code"]) == (1, "no-tracing")
    assert "ptrace, which is forbidden here" in result.err
    assert "Operation not permitted" in result.err
    assert project.run_ids() == []


def test_a_strace_that_does_not_work_is_quoted(project):
    write_tasks(project, t="true")
    project.write("bin/strace", "#!/bin/sh\necho 'strace: invalid option' >&2; exit 1").chmod(0o755)
    result = project.call("t", "--audit", env={"PATH": f"{project.root}/bin:/usr/bin:/bin"})
    assert result.code == 1
    assert "(strace: invalid option); it needs strace 5.9 or newer" in result.err


@pytest.mark.slow
def test_memory_does_not_grow_with_the_trace(project):
    code = "import os, sys\nfor n in range(int(sys.argv[1])): os.path.exists(f'{n:0200}')"
    project.write("many.py", code)
    write_tasks(project, t=f'{sys.executable} many.py "$N"', other="true")

    def peak_mib(count):
        process = project.popen("run", "t", "other", "--audit", env={"N": str(count)})
        peak, watched = 0, psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
        assert finish(process).code == 0
        return peak >> 20

    # The larger trace has over 60 MB, and as many different paths as lines.
    assert peak_mib(200_000) - peak_mib(20_000) < 15
