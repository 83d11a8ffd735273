"""Finds a Run's capacity, and refuses the declared needs that could never fit into it."""

from collections.abc import Iterator

from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.errors import Problem, Refusal, did_you_mean
from swaw_async.protocol.sizes import format_size, parse_size
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.system.memory import usable_memory


def capacity_for(plan: Plan, options: RunOptions) -> Capacity:
    """Its `jobs` are for the executor to say. This machine's memory says nothing of a cluster's."""
    memory = options.memory or (usable_memory() if options.dask is None else None)
    capacity = Capacity(0, memory, options.resources or {})
    problems: dict[str, Problem] = {}
    for node in _distinct_needs(plan):
        for need, step in _unmet(node, capacity, options):
            message = f"{node.id} needs {need}; {step}"
            problems.setdefault(need, Problem("never-fits", message, (node.id,)))
    if problems:
        raise Refusal(*problems.values())
    return capacity


def unused_resource_notice(plan: Plan, options: RunOptions) -> str | None:
    """A mistyped name in `--resources` would leave the real one without a limit."""
    if not options.resources:
        return None
    needed = {name for node in _distinct_needs(plan) for name in node.settings.resources}
    for name in options.resources.keys() - needed:
        step = did_you_mean(name, needed, "it limits nothing")
        return f"no node of this Run has {name} among its resources; {step}"
    return None


def _distinct_needs(plan: Plan) -> list[PlanNode]:
    running = (node for node in reversed(plan.nodes) if not node.skipped)
    declaring = (node for node in running if node.settings.memory or node.settings.resources)
    return list({id(node.settings): node for node in declaring}.values())[::-1]


def _unmet(node: PlanNode, capacity: Capacity, options: RunOptions) -> Iterator[tuple[str, str]]:
    memory = node.settings.memory
    if memory and capacity.memory is not None and parse_size(memory) > capacity.memory:
        limit = "--memory is" if options.memory else "this machine allows"
        need = f"{memory} of memory, and {limit} {format_size(capacity.memory)}"
        yield need, "lower its memory, or raise --memory"
    for name, amount in node.settings.resources.items():
        if amount > capacity.resources.get(name, amount):
            need = f"{name}={amount:g}, and --resources gives {capacity.resources[name]:g}"
            yield need, "lower its resources, give more, or --skip it"
