"""`--shuffle`: a random order among the ready nodes, which its seed repeats."""

import re

import pytest

from tests.support.auditing import write_tasks


@pytest.fixture
def tasks(project):
    names = [f"t{number}" for number in range(6)]
    after = {"run": "true", "requires": ["t0", "t1"]}
    group = {"requires": [*names, "after"]}
    write_tasks(project, **dict.fromkeys(names, "true"), after=after, all=group)
    return project


def order(project, *words):
    result = project.call(*words, "-j1")
    assert result.code == 0, result.err
    return [one["node"] for one in project.events() if one["event"] == "node-started"]


def test_seeds_give_different_orders_that_keep_the_edges(tasks):
    orders = [order(tasks, "all", "--shuffle", seed) for seed in range(6)]
    assert len(set(map(tuple, orders))) == 6
    for one in orders:
        assert one.index("core/after") > max(one.index("core/t0"), one.index("core/t1"))


def test_the_printed_seed_repeats_its_order_as_does_a_replay(tasks):
    said = tasks.call("run", "--shuffle", "all", "-j1", "--output", "none").err
    first = [one["node"] for one in tasks.events() if one["event"] == "node-started"]
    seed = re.search(r"shuffled with the seed (\d+); --shuffle \1 repeats", said)[1]
    assert order(tasks, "runs", "replay", "last") == first
    assert order(tasks, "--shuffle", seed, "all") == first
    assert order(tasks, "core/all/.tree", f"--shuffle={seed}") == first
    assert f"seed {seed};" not in tasks.call("--shuffle", "all").err


def test_instances_that_a_run_gains_are_shuffled_too(project):
    write_tasks(
        project,
        split={"run": "mkdir -p p; cd p; touch a b c d e f", "outputs": ["p"]},
        count={"run": "true", "each": {"from": "split", "files": "p/${name}"}},
    )
    assert order(project, "count", "--shuffle", 1) != order(project, "count", "--shuffle", 2)


def test_a_seed_is_a_whole_number(tasks):
    tasks.refused("all", "--shuffle=x", code="usage", says="'x' is no whole number")
