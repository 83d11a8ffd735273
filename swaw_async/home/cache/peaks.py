"""How much memory nodes took before. Only a hint: whatever goes wrong here is passed over."""

from collections.abc import Mapping

from swaw_async.home.cache.database import read_rows, write_rows
from swaw_async.home.layout import Layout

_FILE = "peaks-v1.sqlite"
# A smaller peak counts as none, which spares most Runs this file.
LEAST_PEAK = 32 * 1024 * 1024


def read_peaks(layout: Layout) -> dict[str, int]:
    """The bytes at the peak of each node that has had a large one."""
    rows = read_rows(layout, _FILE, "SELECT id, bytes FROM peaks")
    return {one: size for one, size in rows if isinstance(size, int) and size >= LEAST_PEAK}


def store_peaks(layout: Layout, peaks: Mapping[str, int]) -> None:
    """A higher peak replaces the last. A lower one only goes half the way, as it may be chance."""
    table = "peaks (id TEXT PRIMARY KEY, bytes INT) WITHOUT ROWID"
    insert = (
        "INSERT INTO peaks VALUES (?, ?) ON CONFLICT (id) DO UPDATE"
        " SET bytes = max(excluded.bytes, (bytes + excluded.bytes) / 2)"
    )
    write_rows(layout, _FILE, table, insert, sorted(peaks.items()))
