"""Finds Runs among all that are stored. A Run that has ended is read only once."""

import contextlib
import shlex
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from swaw_async import DataHome, RunRecord
from swaw_async.api.history import call_of, read_run, run_ids
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Refusal, printable
from swaw_async.protocol.wording import counted, some_of
from swaw_async.web.messages import HistoryQuery
from swaw_async.web.runs.views import run_summary

# A shorter word, such as `db` or `add`, stands in many an id by chance.
_SHORTEST_ID = 6
_MOST_FAILED_SHOWN = 3
_LONGEST_CALL_SHOWN = 200


class _Entry(NamedTuple):
    """A Run's row, and the text in which words are looked for."""

    row: dict[str, Any]
    outcome: str
    text: str


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _outcome(record: RunRecord) -> str:
    if record.state == "running":
        return "running"
    stopped = (one for one in ("cancelled", "interrupted") if (record.error or "").startswith(one))
    return next(stopped, "succeeded" if record.ok else "failed")


def _entry(record: RunRecord) -> _Entry:
    words: list[str] = []
    failed: list[str] = []
    with contextlib.suppress(OSError):  # Swaw Harness keeps no journal.
        call = call_of(record)
        words = [f"{name}={shlex.quote(value)}" for name, value in call.get("params", {}).items()]
        words += ["--", shlex.join(call["arguments"])] if call.get("arguments") else []
    if record.summary().get("counts", {}).get("failed"):
        with contextlib.suppress(Refusal):
            nodes = record.to_json().get("nodes", {})
            failed = [one for one in nodes if nodes[one]["state"] == "failed"]
    source = record.summary().get("sourceRunId")
    remarks = [f"from {source[-8:]}"] if source else []
    if record.findings is not None:
        errors = sum(one.severity == "error" for one in record.findings)
        remarks.append(f"audit: {counted(errors, 'error')}")
    if failed:
        names = dict.fromkeys(template_id(one).removeprefix("core/") for one in failed)
        remarks.append(f"failed: {some_of(list(names), _MOST_FAILED_SHOWN)}")
    given = printable(" ".join(words)[:_LONGEST_CALL_SHOWN])
    row = run_summary(record) | {"remarks": list(filter(None, (given, *remarks)))}
    text = " ".join((record.target, *record.names, _outcome(record), *words, *remarks, *failed))
    return _Entry(row, _outcome(record), _folded(text))


def _fits(entry: _Entry, query: HistoryQuery, words: list[str]) -> bool:
    run_id, started = entry.row["id"], entry.row["startedAtUnixMs"]
    return (
        query.state in (None, entry.outcome)
        and query.since <= started < query.until
        and all(
            word in entry.text or (len(word) >= _SHORTEST_ID and word in run_id) for word in words
        )
    )


class History:
    def __init__(self, home: DataHome) -> None:
        self._layout = home.layout
        self._ended: dict[str, _Entry] = {}

    def find(self, query: HistoryQuery) -> dict[str, Any]:
        """The newest Runs that fit. It blocks."""
        words = _folded(query.words).split()
        fitting = (entry.row for entry in self._entries() if _fits(entry, query, words))
        rows = list(islice(fitting, query.limit + 1))
        return {"runs": rows[: query.limit], "hasMore": len(rows) > query.limit}

    def _entries(self) -> Iterator[_Entry]:
        ids = run_ids(self._layout)
        for pruned in set(self._ended).difference(ids):
            self._ended.pop(pruned, None)
        for run_id in ids:
            try:
                entry = self._ended.get(run_id) or _entry(read_run(self._layout, run_id))
            except (Refusal, OSError):
                continue  # It is damaged, or is being created or pruned.
            if entry.outcome != "running":
                self._ended[run_id] = entry
            yield entry
