"""How long nodes took before. Only a hint: whatever goes wrong here is passed over."""

import json
from collections.abc import Mapping, Sequence

from swaw_async.home.cache.database import read_rows, write_rows
from swaw_async.home.layout import Layout
from swaw_async.protocol.durations import MAX_SECONDS

_FILE = "durations-v1.sqlite"


def read_durations(layout: Layout, node_ids: Sequence[str]) -> dict[str, float]:
    """How many seconds each node took, for those that have run before."""
    query = "SELECT id, seconds FROM durations WHERE id IN (SELECT value FROM json_each(?))"
    rows = read_rows(layout, _FILE, query, json.dumps(node_ids))
    return {one: s for one, s in rows if isinstance(s, float) and 0 <= s <= MAX_SECONDS}


def store_durations(layout: Layout, durations: Mapping[str, float]) -> None:
    """Records durations, each averaged with the last so that one odd Run does not rule."""
    table = "durations (id TEXT PRIMARY KEY, seconds REAL) WITHOUT ROWID"
    insert = (
        "INSERT INTO durations VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET seconds ="
        f" CASE WHEN seconds BETWEEN 0 AND {MAX_SECONDS}"
        " THEN (seconds + excluded.seconds) / 2 ELSE excluded.seconds END"
    )
    write_rows(layout, _FILE, table, insert, sorted(durations.items()))
