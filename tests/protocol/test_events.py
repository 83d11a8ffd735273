"""Events and reasons as types, and as the journal's lines."""

import json
from dataclasses import replace

import pytest

from swaw_async.protocol import reasons
from swaw_async.protocol.event_lines import journal_line
from swaw_async.protocol.events import (
    Event,
    NodeEnded,
    NodeRetrying,
    NodeStarted,
    Notice,
    Provenance,
    ReuseDeclined,
    RunEnded,
    RunStarted,
    RunStopping,
    encode_event,
    parse_event,
)
from swaw_async.protocol.records import NodeResult, run_result

FAILED = NodeResult("failed", reasons.TIMEOUT, 143, None, 2, 1, 5, {}, "timed out after 1s")
CALL = dict.fromkeys(("fromRun", "jobs", "timeoutSeconds", "dask", "output"))
CALL |= dict.fromkeys(("closed", "failFast", "cache"), False)
CALL |= {"arguments": [], "skip": [], "callerDir": ".", "graceSeconds": 5}
EVENTS = [
    RunStarted(1, "schema", "id", "core/t/.tree", 3, 2, None, CALL),
    RunStarted(1, "schema", "id", "core/t/.tree", 3, 2, 1.5, CALL, "earlier", []),
    NodeStarted(1, "core/t", 1),
    NodeStarted(1, "core/t", 1, reusing=True),
    NodeRetrying(1, "core/t", 1, reasons.EXIT, 3, None, 0.0),
    NodeEnded(1, "core/t", FAILED, Provenance()),
    NodeEnded(1, "core/t", NodeResult("succeeded"), Provenance("basis", "key", "run", "miss")),
    ReuseDeclined(1, "core/t"),
    Notice(1, "text"),
    RunStopping(1, "text", False),
    RunEnded(1, run_result(1, 0)),
]


@pytest.mark.parametrize("event", EVENTS, ids=lambda event: event.kind)
def test_an_event_is_read_as_it_was_written(event):
    assert parse_event(json.loads(encode_event(event))) == event


def test_a_field_with_its_default_is_left_out():
    line = {"event": "node-started", "atUnixMs": 1, "node": "core/t", "attempt": 1}
    assert NodeStarted(1, "core/t", 1).to_json() == line


def test_what_a_later_version_adds_is_passed_on():
    ended = NodeEnded(1, "core/t", FAILED, Provenance()).to_json() | {"reason": "new", "cpu": 2}
    assert parse_event(ended).to_json() == ended
    assert parse_event(ended).result.to_json()["reason"] == "new"
    unknown = {"event": "service-ready", "atUnixMs": 1, "port": 80}
    assert (type(parse_event(unknown)), parse_event(unknown).to_json()) == (Event, unknown)


@pytest.mark.parametrize(
    "line", [None, 3, "text", [], {}, {"event": "notice"}, {"event": "node-ended", "atUnixMs": 1}]
)
def test_a_damaged_line_is_no_event(line):
    assert parse_event(line) is None


PLAIN = NodeResult("succeeded", None, 0, None, 1, 2, 5)
UNUSUAL = {"state": "failed", "reason": reasons.CACHED, "exit_code": None, "attempts": 2}
UNUSUAL |= {"started_at_ms": None, "outputs": {"out": {"path": "out"}}, "message": "text"}
ENDINGS = [
    NodeEnded(7, "core/t", PLAIN, Provenance()),
    NodeEnded(7, "core/t", PLAIN, Provenance(key="key")),
    *(NodeEnded(7, "core/t", replace(PLAIN, **{n: v}), Provenance()) for n, v in UNUSUAL.items()),
]


@pytest.mark.parametrize("event", EVENTS + ENDINGS, ids=lambda event: event.kind)
def test_the_templates_give_what_the_encoder_gives(event):
    assert journal_line(event) == encode_event(event)
