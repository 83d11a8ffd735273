"""A Run as JUnit XML, with one test case for each callable."""

import re
from xml.etree import ElementTree

from swaw_async import RunRecord
from swaw_async.reports.text import log_text, outcome_of, seconds_taken, start_time, state_of

_JUNIT_OUTPUT = 64 * 1024
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found.group())[1:-1], text)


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
            ElementTree.SubElement(case, "skipped", message=state_of(record, node_id))
        elif node.state == "failed":
            message = _xml_text(outcome_of(node))
            ElementTree.SubElement(case, "failure", type=str(node.reason), message=message)
        elif node.state != "succeeded":
            ElementTree.SubElement(case, "skipped", message=f"{node.state} ({outcome_of(node)})")
        for tag, kind in (("system-out", "stdout"), ("system-err", "stderr")):
            if text := log_text(record, node_id, kind, _JUNIT_OUTPUT, None):
                ElementTree.SubElement(case, tag).text = _xml_text(text)
    if record.error and suite.find("testcase/failure") is None:  # A report must not look green.
        case = ElementTree.SubElement(suite, "testcase", name=record.target, classname="swaw")
        ElementTree.SubElement(case, "error", message=_xml_text(record.error))
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(len(suite.findall(f"testcase/{tag}"))))
        element.set("time", f"{seconds_taken(record):.3f}")
    ElementTree.indent(suites)
    body = ElementTree.tostring(suites, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'
