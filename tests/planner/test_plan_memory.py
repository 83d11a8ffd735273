"""What planning keeps in memory: a bounded parse cache, and nothing of an earlier plan."""

import gc
import weakref

import pytest

from swaw_async.home import parse_cache
from swaw_async.home.parse_cache import ParseCache
from swaw_async.planner.edges.graph import EdgeLabel, PlanGraph
from swaw_async.system import collector


def misses_in_a_second_pass(files):
    parsed = []
    cache = ParseCache(lambda raw: parsed.append(raw) or raw.upper())
    for _ in range(2):
        parsed.clear()
        assert all(cache(raw) == raw.upper() for raw in files)
    return len(parsed)


def test_the_flow_files_of_100_000_nodes_fit():
    assert misses_in_a_second_pass([b"x%200d" % number for number in range(100_000)]) == 0


def test_more_files_than_fit_are_partly_kept(monkeypatch):
    monkeypatch.setattr(parse_cache, "_BUDGET", 100_000)
    assert 40 < misses_in_a_second_pass([b"x%d" % number for number in range(200)]) < 170


def test_a_plans_graph_is_freed_without_a_collection():
    class Origin(str):
        pass

    links, origin = PlanGraph(), Origin()
    links.add("a", "b", EdgeLabel("requires", True, origin))
    assert links.ordered() == ["a", "b"]
    alive = weakref.ref(origin)
    gc.disable()
    try:
        del links, origin
        assert alive() is None
    finally:
        gc.enable()


def test_ordering_leaves_no_ids_in_memory():
    class Id(str):
        pass

    node_id = Id("a")
    alive = weakref.ref(node_id)
    gc.disable()
    try:
        assert PlanGraph([node_id]).ordered() == ["a"]
        del node_id
        assert alive() is None
    finally:
        gc.enable()


@pytest.fixture
def collector_calls(monkeypatch):
    """The calls that would change the collector, which are noted and not carried out."""
    calls = []
    for name in ("disable", "enable", "freeze", "collect", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: calls.append(name))
    monkeypatch.setattr(collector, "_may_pause", False)
    return calls


@pytest.mark.asyncio
async def test_the_api_never_touches_the_collector(project, collector_calls):
    await project.open().plan("core/helloworld/.tree")
    assert collector_calls == []


@pytest.mark.asyncio
async def test_planning_pauses_the_collector_where_that_is_allowed(project, collector_calls):
    collector.allow_pauses()
    await project.open().plan("core/helloworld/.tree")
    assert (collector_calls[0], collector_calls[-1]) == ("disable", "enable")


@pytest.mark.parametrize("is_enabled", [True, False])
def test_planning_leaves_the_collector_as_it_was(project, monkeypatch, is_enabled):
    monkeypatch.setattr(collector, "_may_pause", True)
    (gc.enable if is_enabled else gc.disable)()
    try:
        assert project.call("core/helloworld/.plan").code == 0
        project.refused("core/absent/.plan", code="unknown-node")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
