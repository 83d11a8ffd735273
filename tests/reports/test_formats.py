"""A Run as JUnit XML and as a trace."""

import asyncio
import itertools
from xml.etree import ElementTree

import pytest

from swaw_async.reports.junit import as_junit

HOSTILE = b'</system-out>]]><x a="\x00\x1b[31m\xff\xef\xbf\xbe&amp;'


@pytest.fixture
def reported(project):
    project.write("bytes", HOSTILE)
    project.sh("core/t/a", 'cat "$P/bytes"; exit 1', retries=1, retry_delay=0)
    project.sh("core/t/b", requires="../a")
    for name in "cde":
        project.sh(f"core/t/{name}")
    project.call("core/t/.tree", "-j", "2")
    return project


def test_junit_keeps_output_as_text(reported):
    suite = ElementTree.fromstring(
        reported.call("runs", "show", "last", "--format", "junit").stdout
    )[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "1", "1"]
    case = suite.find("testcase[@name='core/t/a']")
    assert [child.tag for child in case] == ["failure", "system-out"]
    assert case[1].text == r'</system-out>]]><x a="\x00\x1b[31m\xff\ufffe&amp;'
    assert case[0].text.startswith(case[0].get("message"))
    assert case[0].text.endswith('End of stdout:\n</system-out>]]><x a="' + r"\x00\xff\ufffe&amp;")
    assert suite.find("testcase/skipped").text == "blocked (by core/t/a)"


def test_a_junit_failure_has_its_cause_and_the_end_of_long_output_as_text(project):
    project.sh("core/t/silent", "exit 3")
    project.sh("core/t/loud", "seq 9000 >&2; exit 4")
    project.call("core/t/.tree")
    report = ElementTree.fromstring(
        project.call("runs", "show", "last", "--format", "junit").stdout
    )
    loud, silent = (failure.text for failure in report.iter("failure"))
    assert (silent.startswith("exit 3"), "\n" in silent) == (True, False)
    assert (loud[:6], loud[-10:]) == ("exit 4", "\n8999\n9000")
    assert "End of stderr:" in loud
    assert len(loud) < 9000


def test_a_junit_error_has_its_cause_as_text(project, monkeypatch):
    project.sh("core/t/a")
    project.call("core/t/.tree")
    (record,) = asyncio.run(project.open().records())
    monkeypatch.setattr(type(record), "error", "the disk is <full>")
    assert ElementTree.fromstring(as_junit(record)).find(".//error").text == "the disk is <full>"


def test_a_trace_has_a_slice_for_each_attempt_and_a_lane_for_each_slot(reported):
    events = reported.call("runs", "show", "last", "--format", "trace").json["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert sorted(one["name"][-1] for one in slices) == list("aacde")
    assert {one["tid"] for one in slices} == {1, 2}
    for lane in (1, 2):
        own = [one for one in slices if one["tid"] == lane]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(own))
    assert any(one["args"]["stdout"].startswith("</system-out>") for one in slices)


def test_a_damaged_journal_and_plan_hide_no_failure(reported):
    (directory,) = reported.runs.iterdir()
    (directory / "plan.json").unlink()
    (directory / "events.jsonl").write_text('{"event": "node-ended"}\n')
    (reported.runs / ("0" * 32) / "run.json").mkdir(parents=True)
    assert 'failures="1"' in reported.call("runs", "show", "last", "--format", "junit").out
    assert len(reported.call("runs", "list").out.splitlines()) == 1
