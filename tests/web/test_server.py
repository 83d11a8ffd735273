"""`swaw ui` as a command and a server: who gets in, what it refuses, and how it ends."""

import json
import signal
import sys
from urllib.parse import urlsplit

import pytest

from tests.support import finish, is_alive, states, wait_until
from tests.web.serving import Ui

pytest.importorskip("uvicorn")


def test_a_request_needs_the_token_and_our_own_host_and_origin(ui):
    order = json.dumps(ui.start_body("core/helloworld"))
    start, before = f"{ui.root}api/start", ui.project.run_ids()
    for path in ("/", "/static/main.js", "/api/runs", f"{ui.root[:-2]}/", "/%E4%B8%AD/api/runs"):
        response = ui.request(path)
        assert response.status == 403
        assert ui.root.strip("/").encode() not in response.body
    assert ui.request("/api/start", order).status == 403
    for header in (
        ("Host", f"other.example:{ui.port}"),
        ("Host", "127.0.0.1"),
        ("Origin", "http://other.example"),
        ("Origin", f"http://127.0.0.1:{ui.port + 1}"),
        ("Origin", "null"),
    ):
        assert ui.request(ui.root, headers=[header]).status == 403
        assert ui.request(start, order, [header]).status == 403
    assert ui.project.run_ids() == before
    own = [("Host", f"localhost:{ui.port}"), ("Origin", f"http://localhost:{ui.port}")]
    run_id = json.loads(ui.request(start, order, own).body)["id"]
    assert ui.events(run_id)[-1]["result"]["exitCode"] == 0


def test_the_page_may_load_only_its_own_files(ui):
    policy = ui.request(ui.root).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert ui.request(f"{ui.root}static/main.js").status == 200
    assert ui.request(f"{ui.root}static/..%2Fapp.py").status == 404


def test_bad_parameters_are_refusals(ui):
    order = ui.start_body("core/helloworld")
    for answer, code in (
        (ui.get("node", node="core/../.."), "invalid-target"),
        (ui.get("node", node="core", language="fr"), "usage"),
        (ui.get("directory", node="core/helloworl"), "unknown-node"),
        (ui.get("plan", node="core/helloworld", arguments="'open"), "usage"),
        (ui.get("runs/nothing/events"), "unknown-run"),
        (ui.post("start", **order, jobs=0), "usage"),
        (json.loads(ui.request(f"{ui.root}api/start", "{").body), "usage"),
    ):
        assert answer["error"]["code"] == code


def test_a_plan_that_changed_after_it_was_shown_does_not_run(ui):
    ui.project.sh("core/changing", "echo seen")
    order, before = ui.start_body("core/changing"), ui.project.run_ids()
    ui.project.sh("core/changing", "echo unseen")
    assert ui.post("start", **order)["error"]["code"] == "plan-changed"
    assert ui.project.run_ids() == before


def test_events_are_the_journal_from_any_place(ui):
    run_id = ui.start("core/helloworld")
    events = ui.events(run_id)
    assert events == ui.project.events(run_id)
    assert ui.events(run_id, skip=2) == events[2:]
    assert ui.post(f"runs/{run_id}/cancel")["error"]["code"] == "not-running"
    assert ui.get(f"runs/{run_id}/log", node="../../x")["error"]["code"] == "invalid-target"
    assert ui.events(ui.post(f"runs/{run_id}/replay")["id"])[0]["sourceRunId"] == run_id


def test_interrupts_cancel_its_runs_and_the_browser_gets_a_ticket(project):
    browser = project.write("browser", '#!/bin/sh\necho "$1" > "$P/opened"\n')
    browser.chmod(0o755)
    ui = Ui(project, "--port", "0", env={"BROWSER": str(browser)})
    ticket = urlsplit(project.wait_for("opened").strip()).path
    assert ui.root.strip("/") not in ticket
    assert ui.request(ticket).headers["location"] == ui.root
    assert ui.request(ticket).status == 403

    stubborn = "trap 'echo > $P/asked' TERM; echo $$ > $P/pid; while :; do sleep 1 & wait; done"
    project.sh("core/job/first", stubborn)
    project.sh("core/job/second", requires=["../first"])
    order = ui.start_body("core/job")
    ui.post("start", **order)
    pid = int(project.wait_for("pid"))
    ui.process.send_signal(signal.SIGINT)
    project.wait_for("asked")
    assert ui.post("start", **order)["error"]["code"] == "stopping"
    ui.process.send_signal(signal.SIGTERM)  # The same signal again so soon would count as one.
    assert finish(ui.process).code == 130
    wait_until(lambda: not is_alive(pid))
    nodes = states(project.record()["nodes"])
    assert nodes == {"first": "failed/cancelled", "second": "skipped/cancelled"}
    assert [e["force"] for e in project.events() if e["event"] == "run-stopping"] == [False, True]


def test_a_busy_port_and_a_missing_extra_are_explained(ui):
    busy = ui.project.swaw("ui", "--no-browser", "--port", ui.port)
    assert (busy.code, busy.out) == (1, "")
    assert "choose another --port" in busy.err
    without = "import sys; sys.modules['uvicorn'] = None; del sys.argv[1:4]; import runpy; "
    without += "runpy.run_module('swaw_async', run_name='__main__')"
    missing = ui.project.swaw("ui", prefix=[sys.executable, "-c", without])
    assert missing.code == 1
    assert "needs uvicorn; install the extra with: pip install 'swaw-async[ui]'" in missing.err


def test_parameters_are_words_and_part_of_the_plan_that_was_shown(ui):
    ui.project.sh("core/valued", params={"note": "none"})
    body = ui.start_body("core/valued", params="note='a=b *'")
    plan = ui.get("plan", node="core/valued", params=body["params"])
    assert plan["nodes"][0]["params"] == ["note='a=b *'"]
    assert ui.post("start", **body | {"params": "note=other"})["error"]["code"] == "plan-changed"
    for words in ("note", "=x", "note='open"):
        assert (
            "Other values: " in ui.get("plan", node="core/valued", params=words)["error"]["message"]
        )


def test_the_history_finds_a_run_by_its_values_and_its_failed_instance(ui):
    ui.project.sh(
        "core/shard", 'test "$s" != S7', each={"matrix": {"s": ["S6", "S7"]}}, params={"who": ""}
    )
    run_id = ui.project.call("core/shard/.tree", "--param", "who=Zoë").run_id
    for words, count in (("@s7 ZOË", 1), ("@S6", 0), (run_id[-8:], 1), ("shard succeeded", 0)):
        assert [one["id"] for one in ui.get("runs", words=words)["runs"]] == [run_id] * count
