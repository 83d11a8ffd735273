"""`swaw runs show`: a Run as text, JSON, JUnit XML or a Chrome trace."""

import datetime
import heapq
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from swaw_async.cli.run_text import counts_line, outcome_of
from swaw_async.home.journal import now_ms
from swaw_async.home.run_record import RunRecord
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import printable

_JUNIT_OUTPUT = 64 * 1024
_TRACE_OUTPUT = 2 * 1024
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _cache_misses(record: RunRecord) -> dict[str, str]:
    return {event["node"]: event["cacheMiss"] for event in record.events if "cacheMiss" in event}


def _seconds(record: RunRecord) -> float:
    return max(0, (record.completed_at_ms or now_ms()) - record.started_at_ms) / 1000


def _started(record: RunRecord) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(record.started_at_ms // 1000, datetime.UTC)


def _unended_state(record: RunRecord, node_id: str) -> str:
    return "running" if node_id in record.attempts else "waiting"


def as_text(record: RunRecord) -> str:
    exit_code = "" if record.exit_code is None else f"exit {record.exit_code}"
    result = ", ".join(filter(None, (record.state, exit_code, record.error)))
    lines = [
        f"Run        {record.id}",
        f"Target     {record.target}",
        f"Started    {_started(record).astimezone():%Y-%m-%d %H:%M:%S %Z}",
        f"Result     {result} ({format_duration(_seconds(record))})",
        f"Directory  {record.directory}",
    ]
    if source := record.source_run_id:
        lines.append(f"Repeats    {source}")
    for name, mount in record.plan.get("mounts", {}).items():
        age = format_duration(max(0, record.started_at_ms - mount["syncedAtUnixMs"]) / 1000)
        lines.append(f"Mount      {name} at revision {mount['revision']}, synced {age} before")
    lines.append("")
    misses = _cache_misses(record)
    for node_id in record.callables if record.events else ():
        node = record.nodes.get(node_id)
        if node is None:
            lines.append(f"{_unended_state(record, node_id):<10} {node_id}")
            continue
        lines.append(f"{node.state:<10} {node_id} ({outcome_of(node)})")
        if node_id in misses:
            lines.append(f"{'':<12} cache miss: {misses[node_id]}")
        for name, output in node.outputs.items():
            facts = f"{output['length']:,} bytes, sha256 {output['sha256'][:12]}"
            lines.append(f"{'':<12} output {name}: {output['path']} ({facts})")
    return printable("\n".join([*lines, "", counts_line(record), ""]))


def as_json(record: RunRecord) -> str:
    """`run.json`, with what only the journal knows: progress so far, and why the cache missed."""
    document = dict(record.to_json())
    if record.state == "running" and record.call.method != "node":
        document["counts"] = record.counts
        document["nodes"] = {node_id: node.to_json() for node_id, node in record.nodes.items()}
    if misses := _cache_misses(record):
        document["cacheMisses"] = misses
    return json.dumps(document) + "\n"


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found.group())[1:-1], text)


def _output(record: RunRecord, node_id: str, kind: str, limit: int, attempt: int | None) -> str:
    return record.log_tail(node_id, kind, limit, attempt).decode(errors="backslashreplace")


def as_junit(record: RunRecord) -> str:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=record.target, id=record.id)
    suite.set("timestamp", f"{_started(record):%Y-%m-%dT%H:%M:%S}")
    for node_id in record.callables:
        node = record.nodes.get(node_id)
        case = ElementTree.SubElement(suite, "testcase", name=node_id)
        case.set("classname", node_id.rpartition("/")[0].replace("/", "."))
        case.set("time", f"{(node and node.seconds) or 0:.3f}")
        if node is None:
            ElementTree.SubElement(case, "skipped", message=_unended_state(record, node_id))
        elif node.state == "failed":
            message = _xml_text(outcome_of(node))
            ElementTree.SubElement(case, "failure", type=str(node.reason), message=message)
        elif node.state != "succeeded":
            ElementTree.SubElement(case, "skipped", message=f"{node.state} ({outcome_of(node)})")
        for tag, kind in (("system-out", "stdout"), ("system-err", "stderr")):
            if text := _output(record, node_id, kind, _JUNIT_OUTPUT, None):
                ElementTree.SubElement(case, tag).text = _xml_text(text)
    if record.error and suite.find("testcase/failure") is None:  # A report must not look green.
        case = ElementTree.SubElement(suite, "testcase", name=record.target, classname="swaw")
        ElementTree.SubElement(case, "error", message=_xml_text(record.error))
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(len(suite.findall(f"testcase/{tag}"))))
        element.set("time", f"{_seconds(record):.3f}")
    ElementTree.indent(suites)
    body = ElementTree.tostring(suites, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _slices(record: RunRecord) -> Iterator[dict[str, Any]]:
    """One for each attempt, on the lowest lane that was free when it began."""
    free: list[int] = []
    running: dict[str, tuple[int, dict[str, Any]]] = {}

    def close(node_id: str, at: int, outcome: dict[str, Any]) -> dict[str, Any]:
        lane, began = running.pop(node_id)
        heapq.heappush(free, lane)
        details = {key: outcome.get(key) for key in ("state", "reason", "exitCode")}
        for kind in ("stdout", "stderr"):
            details[kind] = _output(record, node_id, kind, _TRACE_OUTPUT, began["attempt"])
        return {
            "name": node_id,
            "cat": outcome.get("state", "failed"),
            "ph": "X",
            "ts": max(0, began["atUnixMs"] - record.started_at_ms) * 1000,
            "dur": max(0, at - began["atUnixMs"]) * 1000,
            "pid": 1,
            "tid": lane,
            "args": {"attempt": began["attempt"], **details},
        }

    for event in record.events:
        if event["event"] == "node-started":
            running[event["node"]] = heapq.heappop(free) if free else len(running) + 1, event
        elif event.get("node") in running:
            yield close(event["node"], event["atUnixMs"], event)
    yield from (close(node_id, now_ms(), {"state": "running"}) for node_id in list(running))


def as_trace(record: RunRecord) -> str:
    slices = sorted(_slices(record), key=lambda one: (one["ts"], one["dur"]))
    names = [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": record.target}}]
    names += [
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": lane, "args": {"name": f"slot {lane}"}}
        for lane in sorted({one["tid"] for one in slices})
    ]
    return json.dumps({"traceEvents": names + slices, "displayTimeUnit": "ms"}) + "\n"


REPORTS: dict[str, Callable[[RunRecord], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "trace": as_trace,
}
