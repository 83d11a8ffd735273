"""Writes the two commonest lines of a journal from templates, which is quicker than encoding.

Each template gives exactly what `encode_event` gives. A node's id holds nothing that JSON escapes.
"""

from swaw_async.protocol.events import Event, NodeEnded, NodeStarted, Provenance, encode_event
from swaw_async.protocol.records import NodeResult

_NO_PROVENANCE = Provenance()
_USAGE = '{"cpuSeconds": %r, "peakMemoryBytes": %d}'


def journal_line(event: Event) -> bytes:
    """The line of an event that has just happened."""
    if type(event) is NodeStarted and not event.reusing:
        return (
            f'{{"event": "node-started", "atUnixMs": {event.at_unix_ms}, '
            f'"node": "{event.node}", "attempt": {event.attempt}}}\n'
        ).encode()
    if type(event) is NodeEnded and _is_plain_success(event):
        result = event.result
        usage = "null" if result.usage is None else _USAGE % result.usage
        return (
            f'{{"event": "node-ended", "atUnixMs": {event.at_unix_ms}, "node": "{event.node}", '
            f'"state": "succeeded", "reason": null, "exitCode": 0, "blockedBy": null, '
            f'"attempts": 1, "startedAtUnixMs": {result.started_at_ms}, '
            f'"completedAtUnixMs": {result.completed_at_ms}, "outputs": {{}}, "usage": {usage}}}\n'
        ).encode()
    return encode_event(event)


def _is_plain_success(event: NodeEnded) -> bool:
    """Whether the first attempt succeeded, and there is nothing to tell but its figures."""
    started, completed = event.result.started_at_ms, event.result.completed_at_ms
    if started is None or completed is None:
        return False
    plain = NodeResult("succeeded", None, 0, None, 1, started, completed, usage=event.result.usage)
    return event.result == plain and event.provenance == _NO_PROVENANCE
