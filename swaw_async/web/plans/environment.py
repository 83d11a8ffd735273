"""The variables that a plan's nodes are seen to take from their caller."""

import re

from swaw_async import Plan
from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.each.ids import template_id

# By custom, a script's own variables are in lower case.
_READ = re.compile(r"\$\{?([A-Z_][A-Z0-9_]+)\b")
_ASSIGNED = re.compile(r"(?:^|[\s;(])([A-Z_][A-Z0-9_]+)=(?!\"?\$\{?\1\b)")
_IN_EVERY_SHELL = {"HOME", "IFS", "OLDPWD", "PATH", "PPID", "PWD", "RANDOM", "USER"}


def caller_variables(plan: Plan) -> dict[str, bool]:
    """Whether the plan's caller has each. A program may read others, which nothing names."""
    names: set[str] = set()
    for node in {template_id(one.id): one for one in plan.nodes if one.callable}.values():
        settings, script = node.settings, "\n".join(node.fixed)
        named = {*_READ.findall(script), *settings.secrets, *(node.contract.cache or ())}
        named.update(settings.when.env if settings.when else ())
        own = (*settings.env, *node.params, *plan.env_files.get(settings.env_file, ()))
        names |= named.difference(own, _ASSIGNED.findall(script), _IN_EVERY_SHELL)
    environment = plan.request.caller.environment
    return {
        name: bool(variables_named([name], environment))
        for name in sorted(names)
        if not name.startswith("SWAW_")
    }
