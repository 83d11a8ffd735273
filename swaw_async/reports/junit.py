"""A Run as JUnit XML, with one test case for each callable."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from swaw_async import RunRecord
from swaw_async.protocol.escape_sequences import without_sequences
from swaw_async.reports.text import log_text, outcome_of, seconds_taken, start_time, state_of

_JUNIT_OUTPUT = 64 * 1024
_FAILURE_OUTPUT = 8 * 1024
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found.group())[1:-1], text)


def _add_outcome(
    case: ElementTree.Element, tag: str, message: str, *details: str
) -> ElementTree.Element:
    """Writes the message twice, since some readers show the attribute and GitLab only the text."""
    element = ElementTree.SubElement(case, tag, message=_xml_text(message))
    element.text = _xml_text("\n\n".join((message, *details)))
    return element


def _ends_of_output(record: RunRecord, node_id: str) -> Iterator[str]:
    """The end of each stream that the node wrote to, under its name and without colours."""
    for kind in ("stdout", "stderr"):
        text = without_sequences(log_text(record, node_id, kind, _FAILURE_OUTPUT, None))
        if text.strip():
            yield f"End of {kind}:\n{text.rstrip()}"


def as_junit(record: RunRecord) -> str:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=record.target, id=record.id)
    suite.set("timestamp", f"{start_time(record):%Y-%m-%dT%H:%M:%S}")
    for node_id in record.callables:
        node = record.nodes.get(node_id)
        case = ElementTree.SubElement(suite, "testcase", name=node_id)
        case.set("classname", node_id.rpartition("/")[0].replace("/", "."))
        seconds = node.seconds if node else None
        case.set("time", f"{seconds or 0:.3f}")
        if node is None:
            _add_outcome(case, "skipped", state_of(record, node_id))
        elif node.state == "failed":
            output = _ends_of_output(record, node_id)
            _add_outcome(case, "failure", outcome_of(node), *output).set("type", str(node.reason))
        elif node.state != "succeeded":
            _add_outcome(case, "skipped", f"{node.state} ({outcome_of(node)})")
        for tag, kind in (("system-out", "stdout"), ("system-err", "stderr")):
            if text := log_text(record, node_id, kind, _JUNIT_OUTPUT, None):
                ElementTree.SubElement(case, tag).text = _xml_text(text)
    for finding in record.findings or ():
        if finding.severity == "error":
            name = " ".join((finding.code, *finding.nodes))
            case = ElementTree.SubElement(suite, "testcase", name=name, classname="swaw.audit")
            _add_outcome(case, "failure", str(finding)).set("type", finding.code)
    if record.error and suite.find("testcase/failure") is None:  # A report must not look green.
        case = ElementTree.SubElement(suite, "testcase", name=record.target, classname="swaw")
        _add_outcome(case, "error", record.error)
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(len(suite.findall(f"testcase/{tag}"))))
        element.set("time", f"{seconds_taken(record):.3f}")
    ElementTree.indent(suites)
    body = ElementTree.tostring(suites, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'
