"""`cpus`, `memory` and `resources`, and the usage that is recorded."""

import json
import sys

import pytest

from swaw_async.system.memory import usable_memory

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells the usage")
HOG = (
    f"'{sys.executable}' -c 'import time; held = bytearray(b\"x\") * 150_000_000; time.sleep(0.1)'"
)


def most_at_once(clone):
    steps = {"node-started": 1, "node-ended": -1}
    running = [0]
    for event in clone.events():
        running.append(running[-1] + steps.get(event["event"], 0))
    return max(running)


@pytest.mark.parametrize(
    ("keys", "options", "expected"),
    [
        ("cpus = 2", [], 2),
        ("cpus = 64", [], 1),
        ('memory = "1G"', ["--memory", "3G"], 3),
        ("resources.gpu = 0.5", ["--resources", "gpu=1"], 2),
        ("resources.gpu = 1", [], 4),
    ],
)
def test_nodes_start_only_while_there_is_room(clone, keys, options, expected):
    clone.tasks(f"[tasks.t]\neach.matrix.n = [1, 2, 3, 4, 5]\nrun = 'true'\n{keys}")
    clone.out("t", "-j", "4", *options)
    assert most_at_once(clone) == expected


def test_a_node_is_told_the_cores_that_it_has(clone):
    clone.tasks("[tasks]\nfour = { run = 'echo $SWAW_CPUS', cpus = 4 }\none = 'echo $SWAW_CPUS'")
    calls = ("four", "-j", "8"), ("four", "-j", "3"), ("one", "-j", "8")
    assert [clone.out(*words) for words in calls] == ["4\n", "3\n", "1\n"]


@pytest.mark.parametrize(
    ("keys", "options", "code", "says"),
    [
        ('memory = "2G"', ["--memory", "1G"], "never-fits", "needs 2G of memory"),
        ('memory = "999T"', [], "never-fits", "this machine allows"),
        ("resources.gpu = 2", ["--resources", "gpu=1"], "never-fits", "needs gpu=2"),
        ("memory = 8", [], "invalid-document", "with its unit"),
        ("threads = 8", [], "invalid-document", "did you mean 'cpus'"),
    ],
)
def test_a_need_that_can_never_fit_is_refused(clone, keys, options, code, says):
    clone.tasks(f"[tasks.t]\nrun = 'true'\n{keys}")
    clone.refused("t", *options, code=code, says=says)


@linux_only
def test_usage_is_the_modules_own_and_limits_later_runs(clone):
    clone.tasks(
        f"[tasks]\nsmall = 'true'\nbig = {{ each.matrix.n = [1, 2], run = {json.dumps(HOG)} }}"
    )
    clone.out("run", "small", "big", "-j", "2")
    usage = {name: node["usage"] for name, node in clone.record()["nodes"].items()}
    assert usage["core/small"]["peakMemoryBytes"] < 20e6
    assert 150e6 < usage["core/big/@1"]["peakMemoryBytes"] < 220e6
    assert usage["core/big/@1"]["cpuSeconds"] > usage["core/small"]["cpuSeconds"]
    assert "of memory" in clone.out("runs", "show", "last")
    clone.tasks((clone.root / "swaw.toml").read_text().replace("[1, 2]", "[3, 4]"))
    clone.out("big", "-j", "2", "--memory", "250M")
    assert most_at_once(clone) == 1


@linux_only
def test_every_attempt_has_its_usage(clone):
    clone.tasks("[tasks.t]\nrun = 'test $SWAW_ATTEMPT = 2'\nretries = 1\nretry-delay = 0")
    clone.out("t")
    told = [event["usage"] for event in clone.events() if "usage" in event]
    node = clone.record()["nodes"]["core/t"]
    assert told == [*node["earlierUsage"], node["usage"]] and len(told) == 2 and all(told)


@linux_only
def test_the_lowest_limit_of_a_control_group_counts(clone):
    clone.write("proc/self/cgroup", "0::/jobs/7\n")
    clone.write("groups/jobs/7/memory.max", "max\n")
    clone.write("groups/jobs/memory.max", "1000\n")
    assert usable_memory(str(clone.root / "proc"), str(clone.root / "groups")) == 1000
