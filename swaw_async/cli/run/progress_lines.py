"""The lines that tell of a Run's progress. A node with many instances gets one for each tenth."""

from collections import Counter
from collections.abc import Iterable

from swaw_async import Plan
from swaw_async.protocol.each.declaration import MOST_LISTED
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.events import Event, FannedOut, NodeEnded, NodeRetrying
from swaw_async.protocol.wording import counted
from swaw_async.reports.text import progress_line, remark_line

# Of a node with many instances, so many failures, retries and remarks each get their own line.
_SHOWN_OF_A_KIND = 10


class ProgressLines:
    def __init__(self, plan: Plan) -> None:
        self._totals: Counter[str] = Counter()
        self._ended: Counter[str] = Counter()
        self._succeeded: Counter[str] = Counter()
        self._shown: Counter[tuple[str, str]] = Counter()
        self._count(one.id for one in plan.nodes if one.item and one.callable and not one.template)

    def _count(self, instances: Iterable[str]) -> None:
        self._totals.update(map(template_id, instances))

    def of(self, event: Event) -> list[str]:
        if isinstance(event, FannedOut):
            self._count(one["id"] for one in event.nodes if one["callable"] and "each" not in one)
            return self._few(template_id(event.id), "fan-out", _fan_out_line(event))
        if self._totals and isinstance(event, NodeEnded | NodeRetrying) and "@" in event.node:
            template = template_id(event.node)
            if isinstance(event, NodeEnded):
                self._ended[template] += 1
                self._succeeded[template] += event.result.state == "succeeded"
            if self._totals[template] > MOST_LISTED:
                return self._of_one_among_many(template, event)
        if (line := progress_line(event)) is None:
            return []
        remark = remark_line(event) if isinstance(event, NodeEnded) else None
        return [line, remark] if remark else [line]

    def _of_one_among_many(self, template: str, event: NodeEnded | NodeRetrying) -> list[str]:
        if isinstance(event, NodeRetrying):
            return self._few(template, "retry", progress_line(event))
        if event.result.state == "succeeded":
            lines = self._few(template, "remark", remark_line(event))
        else:
            lines = self._few(template, "failure", progress_line(event))
        ended, total = self._ended[template], self._totals[template]
        # Instances that never start end all at once, and are left to the summary.
        has_run = event.result.started_at_ms is not None
        if ended * 10 // total > (ended - 1) * 10 // total and has_run:
            others = ended - self._succeeded[template]
            remark = f" ({others:,} did not succeed)" if others else ""
            lines.append(f"[{ended * 100 // total}%] {template}: {ended:,} of {total:,}{remark}")
        return lines

    def _few(self, template: str, kind: str, line: str | None) -> list[str]:
        if line is None:
            return []
        self._shown[template, kind] += 1
        if self._shown[template, kind] == _SHOWN_OF_A_KIND + 1:
            return [f"[NOTE] {template} has more such lines; `swaw runs show` lists every node"]
        return [line] if self._shown[template, kind] <= _SHOWN_OF_A_KIND else []


def _fan_out_line(event: FannedOut) -> str | None:
    """Where there are none, a notice has said so already."""
    return f"[NOTE] {event.id} has {counted(event.items, 'item')}" if event.items else None
