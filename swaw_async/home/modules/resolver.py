"""Finds the verified release that a skill asks for."""

import os

from swaw_async.home.layout import Layout
from swaw_async.home.modules.builtins import BUILTINS, PROGRAMS
from swaw_async.home.modules.publishing import publish
from swaw_async.home.modules.releases import Release, installed_versions, verify_release
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.skill import Skill
from swaw_async.protocol.versions import admits
from swaw_async.system.files import under


def highest_release(layout: Layout, module: str, selector: str) -> Release:
    """The highest version that the selector admits. A damaged one is never passed over."""
    versions = installed_versions(layout, module)
    builtin = BUILTINS.get(module)
    if builtin and builtin.version not in versions and admits(selector, builtin.version):
        with open(os.path.join(PROGRAMS, builtin.program), "rb") as content:
            publish(layout, content, module, builtin.version, builtin.executable)
        versions = installed_versions(layout, module)
    admitted = [version for version in versions if admits(selector, version)]
    if admitted:
        return verify_release(layout, module, admitted[-1])
    wanted = f"no release of {module} matches {selector} on {platform_target_id()}"
    present = f" (installed: {', '.join(versions[-8:])})" if versions else ""
    if os.path.isdir(under(layout.path("author"), module)):
        step = "run `swaw module sync` to publish its source from author/"
    else:
        command = f"swaw module publish PATH --id {module} --version X.Y.Z"
        step = f"run `{command}`, or put its source in author/{module}/ and run `swaw module sync`"
    raise refuse("missing-release", f"{wanted}{present}; {step}")


class Resolver:
    """Resolves each selector once, however many skills share it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._known: dict[tuple[str, str], Release | Refusal] = {}
        self._first_nodes: dict[str, str] = {}

    def resolve(self, skill: Skill, node_id: str) -> Release:
        key = skill.module, skill.version
        found = self._known.get(key)
        if found is None:
            self._first_nodes.setdefault(skill.module, node_id)
            try:
                found = highest_release(self._layout, *key)
            except Refusal as refusal:
                found = refusal
            self._known[key] = found
        if isinstance(found, Refusal):
            raise Refusal(*found.problems)
        if found.executable != skill.executable:
            message = f"{found} has no executable {skill.executable!r}"
            raise refuse("wrong-executable", f'{message}; write executable = "{found.executable}"')
        return found

    @property
    def modules(self) -> dict[str, str]:
        """Each module that was asked for, with the first node that runs it."""
        return dict(sorted(self._first_nodes.items()))
