"""Random trees, orders, requirements, failures and -j, against the oracle."""

import collections
import random
import shutil

import pytest

from swaw_async import Refusal
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner.build import make_plan
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.names import Target
from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.supervisor.scheduling.instructions import Settle, Start
from swaw_async.supervisor.scheduling.scheduler import Scheduler
from swaw_async.supervisor.scheduling.workload import tasks_of
from tests.support.oracle import MODES, check_history, check_states, expect, random_world


def drive(plan, world, chance):
    """The real scheduler, with running nodes ending in a random order."""
    tasks = tasks_of(plan)
    scheduler = Scheduler(tasks, [chance.random() for _ in tasks], Capacity(world.jobs))
    instructions, running, history, nodes = scheduler.begin(), [], [], {}
    while True:
        for instruction in instructions:
            node_id = tasks[instruction.task].id
            if isinstance(instruction, Start):
                running.append(instruction.task)
                history.append(("start", node_id))
            else:
                assert isinstance(instruction, Settle) and node_id not in nodes
                nodes[node_id] = {"state": instruction.state, "blockedBy": instruction.blocked_by}
        if scheduler.finished:
            return nodes, history
        index = running.pop(chance.randrange(len(running)))
        history.append(("end", tasks[index].id))
        fails = world.nodes[tasks[index].id].fails
        instructions = scheduler.ended(index, not fails, "exit" if fails else None)


@pytest.mark.slow
def test_plans_and_schedules_agree_with_the_oracle(project):
    layout, seen = project.open().layout, collections.Counter()
    for seed in range(300):
        shutil.rmtree(project.map)
        world = random_world(seed)
        world.write(project)
        outcomes = set()
        for mode in MODES:
            expected = expect(world, mode)
            request = PlanRequest(Target(world.target, mode), project.caller())
            if expected.refusals:
                with pytest.raises(Refusal) as raised:
                    make_plan(SkillMaps(layout), request)
                assert {one.code for one in raised.value.problems} <= expected.refusals, seed
                seen[raised.value.code] += 1
                continue
            nodes, history = drive(
                make_plan(SkillMaps(layout), request), world, random.Random(seed)
            )
            check_states(expected, nodes)
            check_history(expected, history, world.jobs)
            outcomes.add(frozenset(expected.states.items()))
        seen[len(outcomes)] += 1
    # The worlds must really reach each refusal, and results that differ between the modes.
    assert all(seen[kind] for kind in ("cycle", "self-dependency", "not-callable", 1, 2, 3)), seen


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_real_runs_agree_with_the_oracle(project, mode):
    note = 'echo "start $SWAW_NODE" >> "$P/trace"; echo "end $SWAW_NODE" >> "$P/trace"'
    worlds = [random_world(seed) for seed in range(1000, 1030)]
    runnable = [world for world in worlds if not expect(world, mode).refusals]
    assert len(runnable) > 15
    for world in runnable:
        shutil.rmtree(project.map)
        project.write("trace", "")
        world.write(project, note)
        expected = expect(world, mode)
        check_states(expected, project.tree(f"{world.target}/.{mode}", "-j", world.jobs))
        journal = [
            ("start" if event["event"] == "node-started" else "end", event["node"])
            for event in project.events()
            if "node" in event and event.get("state") != "blocked"
        ]
        check_history(expected, journal, world.jobs)
        # What the processes saw themselves.
        check_history(expected, map(str.split, project.lines("trace")), world.jobs, eager=False)
