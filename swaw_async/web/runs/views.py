"""A Run as the page draws it."""

from typing import Any

from swaw_async import RunRecord
from swaw_async.api.pictures import recorded_graph
from swaw_async.web.plans.differences import Version
from swaw_async.web.plans.views import graph_view, values_from_variables

_IN_THE_FORM = ("arguments", "skip", "jobs", "failFast", "audit")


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


def _given_params(record: RunRecord) -> dict[str, str]:
    """The values from the call or its variables, as nodes got them: a path stays the same file."""
    given = record.started.call.get("params", {}) if record.started else {}
    params = values_from_variables(record.plan_at_start["nodes"])
    for name, text in given.items():
        got = {one["params"][name] for one in record.plan["nodes"] if name in one.get("params", ())}
        params[name] = got.pop() if len(got) == 1 else text
    return params


def run_view(record: RunRecord) -> dict[str, Any]:
    """A Run with its own frozen plan, whatever the map has come to say."""
    graph = graph_view(recorded_graph(record), Version(record.plan), is_run=True)
    call = record.started.call if record.started else {}
    form = {key: call[key] for key in _IN_THE_FORM if key in call}
    return run_summary(record) | graph | {"params": _given_params(record), "call": form}
