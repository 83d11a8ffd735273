"""A Run as the page draws it."""

from typing import Any

from swaw_async import RunRecord
from swaw_async.api.pictures import recorded_graph
from swaw_async.web.plans.differences import Version
from swaw_async.web.plans.views import graph_view
from swaw_async.web.runs.recorded_call import call_view


def run_summary(record: RunRecord) -> dict[str, Any]:
    """A Run's row in the history. It has counts where they cost no reading of the journal."""
    summary = record.summary()
    return {
        "id": record.id,
        "node": record.call.node,
        "method": record.call.method,
        "names": record.names,
        "target": record.target,
        "startedAtUnixMs": record.started_at_ms,
        **{key: summary.get(key) for key in ("result", "counts", "sourceRunId")},
    }


def run_view(record: RunRecord) -> dict[str, Any]:
    """A Run with its own frozen plan, whatever the map has come to say."""
    graph = graph_view(recorded_graph(record), Version(record.plan), is_run=True)
    return run_summary(record) | graph | call_view(record)
