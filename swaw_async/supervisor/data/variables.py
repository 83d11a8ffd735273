"""The variables that a node's settings give its module, on top of the caller's."""

import sys
from collections.abc import Mapping

from swaw_async.planner.git_shell import with_git_shell
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.planner.search_path import search_path
from swaw_async.protocol.settings import EMPTY
from swaw_async.protocol.skill import EXEC_MODULE, ExecCall


def file_variables(plan: Plan, node: PlanNode) -> Mapping[str, str]:
    return plan.env_files.get(node.settings.env_file, EMPTY)


def own_variables(project: str, plan: Plan, node: PlanNode) -> dict[str, str]:
    variables = {**file_variables(plan, node), **node.settings.env, **node.params}
    if path := _own_path(project, plan, node):
        variables["PATH"] = path
    return variables


def lookup_environment(project: str, plan: Plan, node: PlanNode) -> Mapping[str, str]:
    """The environment in which the node's programs are looked for."""
    given = plan.request.caller.environment
    path = _own_path(project, plan, node)
    return {**given, "PATH": path} if path else given


def _own_path(project: str, plan: Plan, node: PlanNode) -> str | None:
    """The node's PATH, unless it is the caller's."""
    caller, directories = plan.request.caller, node.settings.path
    if sys.platform == "win32" and node.release and node.release.module == EXEC_MODULE:
        path = search_path(project, caller, directories)
        command = ExecCall.parse(node.arguments).command
        if command and (longer := with_git_shell(path, command[0])) != path:
            return longer
    return search_path(project, caller, directories) if directories else None
