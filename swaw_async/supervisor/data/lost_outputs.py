"""Notices that one task has removed what another made beside it, as in `swaw clean build`."""

import os
from collections.abc import Mapping

from swaw_async.planner.plan import Plan
from swaw_async.protocol.records import NodeResult
from swaw_async.system.files import under


def lost_output(project: str, plan: Plan, results: Mapping[str, NodeResult]) -> str | None:
    """The error of a `swaw run` at whose end an output is missing from the project.

    What waits for a node may remove its outputs on purpose, so only the last nodes count.
    """
    if not plan.request.names or plan.is_one_node:
        return None
    awaited = {edge.before for edge in plan.edges}
    for node in plan.nodes:
        is_last = node.callable and node.template is None and node.id not in awaited
        if not is_last or results[node.id].state != "succeeded":
            continue
        for output in node.contract.outputs.values():
            if output.collect and not os.path.lexists(under(project, output.collect)):
                cause = f"{output.collect} was removed after {node.id} made it"
                step = "put them in a group's steps, or call them one by one"
                return f"{cause}, since tasks that nothing orders run side by side; {step}"
    return None
