"""Earlier durations order a Run and foretell its end, and are never more than a hint."""

import contextlib
import sqlite3
import time

import pytest

from swaw_async.home.cache.durations import read_durations, store_durations
from swaw_async.home.layout import Layout
from tests.support import states

IDS = ["core/t/a", "core/t/b", "core/t/c"]


@pytest.fixture
def layout(project):
    for node in IDS:
        project.sh(node)
    return Layout(str(project.home))


def history_file(project):
    return project.home / "admin" / "cache" / "durations-v1.sqlite"


def started(project):
    return [e["node"][-1] for e in project.events() if e["event"] == "node-started"]


def test_a_second_run_starts_the_slow_node_first(project, layout):
    # It outlasts all that came before it, however long that took.
    project.python("core/t/c", f"import time; time.sleep(time.time() - {time.time()} + 0.5)")
    project.tree("core/t/.tree", "-j", 1)
    assert started(project) == ["a", "b", "c"]
    assert project.events()[0]["expectedSeconds"] is None
    project.sh("core/t/c")
    project.tree("core/t/.tree", "-j", 1)
    assert started(project)[0] == "c"
    assert project.events()[0]["expectedSeconds"] >= 0.5


def test_a_short_node_before_a_long_one_goes_first(project, layout):
    project.sh("core/t/c", requires="../b")
    store_durations(layout, dict(zip(IDS, (50.0, 1.0, 60.0), strict=True)))
    project.tree("core/t/.tree", "-j", 1)
    assert started(project) == ["b", "c", "a"]


@pytest.mark.asyncio
async def test_the_time_left_falls_as_nodes_end(project, layout):
    project.sh("core/t/b", 'until [ -e "$P/go" ]; do sleep 0.01; done')
    store_durations(layout, dict(zip(IDS, (4000.0, 2000.0, 1000.0), strict=True)))
    home = project.open()
    async with home.start(await home.plan("core/t/.tree"), jobs=1) as run:
        async for event in run.events():
            if event["event"] == "run-started":
                assert event["expectedSeconds"] == 7000
            elif (event["event"], event.get("node")) == ("node-started", "core/t/b"):
                assert 2800 < run.time_left() <= 3000
                project.write("go", "")
        assert run.time_left() == 0


def test_durations_are_averaged_and_only_successes_count(project, layout):
    store_durations(layout, dict.fromkeys(IDS, 1000.0))
    project.sh("core/t/a", "exit 1")
    project.tree("core/t/.tree", "--skip", "core/t/b")
    a, b, c = map(read_durations(layout, IDS).get, IDS)
    assert (a, b) == (1000, 1000)
    assert 500 < c < 600


def overwrite(file):
    file.write_bytes(b"not a database" * 500)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-3000])


def change(statement):
    def damage(file):
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        overwrite,
        cut_short,
        change("DROP TABLE durations; CREATE TABLE durations (other)"),
        change("UPDATE durations SET seconds = 1e308"),
        change("UPDATE durations SET seconds = -1000"),
        change("UPDATE durations SET seconds = 'soon'"),
    ],
    ids=["missing", "empty", "garbage", "torn", "other-table", "huge", "negative", "text"],
)
def test_a_damaged_history_loses_the_hint_and_starts_afresh(project, layout, damage):
    store_durations(layout, dict(zip(IDS, (1.0, 2.0, 3.0), strict=True)))
    damage(history_file(project))
    assert set(states(project.tree("core/t/.tree", "-j", 1)).values()) == {"succeeded"}
    assert started(project) == ["a", "b", "c"]
    assert project.events()[0]["expectedSeconds"] is None
    assert sorted(read_durations(layout, IDS)) == IDS


def test_a_directory_in_the_historys_place_loses_only_the_hint(project, layout):
    history_file(project).mkdir(parents=True)
    assert set(states(project.tree("core/t/.tree")).values()) == {"succeeded"}
    assert read_durations(layout, IDS) == {}


def test_a_locked_history_is_neither_waited_for_nor_lost(project, layout):
    stored = dict(zip(IDS, (1.0, 2.0, 3.0), strict=True))
    store_durations(layout, stored)
    with contextlib.closing(sqlite3.connect(history_file(project))) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert set(states(project.tree("core/t/.tree", "-j", 1)).values()) == {"succeeded"}
        assert started(project) == ["a", "b", "c"]
    assert read_durations(layout, IDS) == stored


@pytest.mark.asyncio
async def test_the_time_left_leaves_out_what_a_failure_dooms(project, layout):
    project.sh("core/u/fails", "exit 1")
    project.sh("core/u/runs", "sleep 300")
    project.sh("core/u/doomed", requires=["../fails", "../runs"])
    store_durations(layout, {"core/u/fails": 1.0, "core/u/runs": 100.0, "core/u/doomed": 5000.0})
    home = project.open()
    async with home.start(await home.plan("core/u/.tree"), jobs=2) as run:
        async for event in run.events():
            if event.get("reason") == "exit":
                left = run.time_left()
                run.cancel()
    assert left <= 100
