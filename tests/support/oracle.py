"""Random skill maps, and a slow, literal reading of the rules that says what each must give.

Nothing here imports the product.
"""

import random
from dataclasses import dataclass, field

MODES = ("tree", "tree.parent-success", "tree.no-structure")


@dataclass
class Directory:
    callable: bool
    fails: bool = False
    order: str | None = None
    requires: list[str] = field(default_factory=list)


@dataclass
class World:
    nodes: dict[str, Directory]
    target: str
    jobs: int

    def write(self, project, script=""):
        """`script` runs in every callable before it exits."""
        for node_id, node in self.nodes.items():
            flow = {"requires": node.requires} | ({"order": node.order} if node.order else {})
            project.flow(node_id, **flow)
            if node.callable:
                project.sh(node_id, f"{script}\nexit {3 if node.fails else 0}")


def random_world(seed):
    chance = random.Random(seed)
    nodes = {name: Directory(chance.random() < 0.4) for name in ("core/in", "core/out")}
    for number in chance.sample(range(100), chance.randint(4, 16)):
        parent = chance.choice([one for one in nodes if one.count("/") < 5])
        nodes[f"{parent}/n{number}"] = Directory(chance.random() < 0.75, chance.random() < 0.2)
    # Most requirements point backwards in this order, so that most worlds have no cycle.
    ids = sorted(nodes, key=lambda one: (one.startswith("core/in"), one.split("/")))
    for place, node_id in enumerate(ids):
        nodes[node_id].order = chance.choice([None, None, "parent-success", "none"])
        earlier = [one for one in ids[:place] if not _within(node_id, one) and _set(nodes, one)]
        for _ in range(chance.choice([0, 0, 1, 1, 2])):
            if candidates := ids if chance.random() < 0.04 else earlier:
                nodes[node_id].requires.append(chance.choice(candidates))
    inner = [one for one in nodes if _within(one, "core/in")]
    return World(nodes, chance.choice(["core/in"] * 2 * len(inner) + inner), chance.randint(1, 4))


def _within(node_id, root):
    return f"{node_id}/".startswith(f"{root}/")


def _set(nodes, node_id):
    if nodes[node_id].callable:
        return {node_id}
    return {one for one in nodes if _within(one, node_id) and nodes[one].callable}


def _line(nodes, node_id):
    """From the top of the map down to the node."""
    return sorted((one for one in nodes if _within(node_id, one)), key=len)


def _structural_parent(nodes, node_id, root):
    """The nearest callable ancestor at or below `root`, and whether the edge is declared."""
    above = [one for one in _line(nodes, node_id)[:-1] if _within(one, root)]
    callables = [one for one in above if nodes[one].callable]
    if not callables:
        return None, False

    def in_force(at):
        orders = [nodes[one].order for one in above[: above.index(at) + 1] if nodes[one].order]
        return orders[-1:] == ["parent-success"]

    return callables[-1], all(map(in_force, above[above.index(callables[-1]) :]))


@dataclass
class Expected:
    """With `refusals`, the call must be refused with one of those codes."""

    refusals: set[str]
    needs: dict[str, set[str]]
    states: dict[str, str] = field(default_factory=dict)
    blocked_by: dict[str, str] = field(default_factory=dict)


def expect(world, mode):
    nodes = world.nodes
    selected = {one for one in nodes if _within(one, world.target)}
    needs = {one: set() for one in selected if nodes[one].callable}
    refusals = set() if needs else {"empty-selection"}

    def references(node_id):
        binding = [
            one for one in _line(nodes, node_id) if one == node_id or not nodes[one].callable
        ]
        return [reference for one in binding for reference in nodes[one].requires]

    wanted = {ref for one in selected if not nodes[one].callable for ref in nodes[one].requires}
    for _ in nodes:
        for reference in wanted:
            needs |= {one: set() for one in _set(nodes, reference)}
        wanted |= {reference for one in needs for reference in references(one)}
    refusals |= {"not-callable" for reference in wanted if not _set(nodes, reference)}
    for node_id, before in needs.items():
        before.update(*(_set(nodes, reference) for reference in references(node_id)))
        if node_id in before:
            refusals.add("self-dependency")
        if node_id in selected:
            parent, declared = _structural_parent(nodes, node_id, world.target)
            if parent and (mode == MODES[1] or (mode == MODES[0] and declared)):
                before.add(parent)
        else:
            for category in (one for one in wanted if not nodes[one].callable):
                parent, declared = _structural_parent(nodes, node_id, category)
                before.update([parent] if declared else [])

    upstream = {one: set(before) for one, before in needs.items()}
    for _ in nodes:
        for found in upstream.values():
            found.update(*[upstream[one] for one in found])
    if any(one in found for one, found in upstream.items()):
        refusals.add("cycle")
    expected = Expected(refusals, needs)
    for node_id in [] if refusals else sorted(needs, key=lambda one: len(upstream[one])):
        if failed := [one for one in upstream[node_id] if expected.states[one] == "failed"]:
            expected.states[node_id], expected.blocked_by[node_id] = "blocked", min(failed)
        else:
            expected.states[node_id] = "failed" if nodes[node_id].fails else "succeeded"
    return expected


def check_states(expected, nodes):
    """`nodes` is that part of `run.json`."""
    assert {one: node["state"] for one, node in nodes.items()} == expected.states
    assert {
        one: n["blockedBy"] for one, n in nodes.items() if n["blockedBy"]
    } == expected.blocked_by


def check_history(expected, history, jobs, *, eager=True):
    """`history` is ("start" or "end", node id) in order. `eager`: no slot may idle."""
    waiting = {one for one, state in expected.states.items() if state != "blocked"}
    running, ended = set(), set()
    for what, node_id in history:
        if what == "start":
            assert expected.needs[node_id] <= ended, f"{node_id} started too early"
            waiting.remove(node_id)
            running.add(node_id)
            assert len(running) <= jobs
        else:
            ready = {one for one in waiting if expected.needs[one] <= ended}
            assert not (eager and ready and len(running) < jobs), f"a slot idled beside {ready}"
            running.remove(node_id)
            ended.add(node_id)
    assert not waiting and not running
