"""The variables that a node's settings give its module, on top of the caller's."""

from collections.abc import Mapping

from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.planner.search_path import search_path
from swaw_async.protocol.settings import EMPTY


def file_variables(plan: Plan, node: PlanNode) -> Mapping[str, str]:
    return plan.env_files.get(node.settings.env_file, EMPTY)


def own_variables(project: str, plan: Plan, node: PlanNode) -> dict[str, str]:
    variables = {**file_variables(plan, node), **node.settings.env, **node.params}
    if node.settings.path:
        variables["PATH"] = search_path(project, plan.request.caller, node.settings.path)
    return variables


def lookup_environment(project: str, plan: Plan, node: PlanNode) -> Mapping[str, str]:
    """The environment in which the node's programs are looked for."""
    given = plan.request.caller.environment
    if not node.settings.path:
        return given
    return {**given, "PATH": search_path(project, plan.request.caller, node.settings.path)}
