"""Completes a callable of an outline with what lies outside the maps."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.releases import Release
from swaw_async.home.modules.resolver import Resolver
from swaw_async.planner.contracts import Contracts, with_absolute_paths
from swaw_async.planner.git_shell import with_git_shell
from swaw_async.planner.outline import Step
from swaw_async.planner.params.arguments import with_params
from swaw_async.planner.params.substitution import Substitution, warn_of_other_names
from swaw_async.planner.params.values import ParamValues
from swaw_async.planner.plan import PlanNode, PlanRequest
from swaw_async.planner.search_path import search_path
from swaw_async.planner.services import check_service
from swaw_async.protocol.errors import Problem, Refusal, Severity, quoted, refuse
from swaw_async.protocol.settings import EMPTY, NO_CONTRACT, Settings
from swaw_async.protocol.skill import SKILL_FILE, ExecCall
from swaw_async.protocol.tasks.shells import DEFAULT_SHELL, powershell_text
from swaw_async.protocol.versions import admits
from swaw_async.system.programs import find_program

# How just and make name a value. In sh, `$(date)` is a command, so only capitals count there.
_OTHER_TOOLS_NAME = re.compile(r"\{\{ *(\w+) *\}\}|\$\(([A-Z_][A-Z0-9_]*)\)")


class Callables:
    """With `is_check`, no call is at hand, so a parameter may be without a value."""

    def __init__(
        self, maps: SkillMaps, request: PlanRequest, params: ParamValues, *, is_check: bool
    ) -> None:
        self._maps, self._request, self._params, self._is_check = maps, request, params, is_check
        self._refused_releases: set[Problem] = set()
        self.resolver = Resolver(maps.layout)
        self.contracts = Contracts(maps)

    def complete(self, step: Step) -> PlanNode:
        """Adds the call's values and today's release, and checks the files that the node names."""
        node, settings = step.node, step.settings
        if node is None:
            return PlanNode(step.id, False, step.role)
        will_run = not step.skipped
        dynamic = self._request.arguments if step.role == "selected" else ()
        values: Mapping[str, str] = EMPTY
        if will_run and settings.env_file:
            self._params.env_files.read(settings.env_file)
        if will_run and (node.task_view or settings.params):
            warn_of_other_names(self._maps, node, settings, self._params)
        if will_run and settings.params:
            values = self._params.of(node, settings, will_run=not self._is_check)
            substitution = Substitution(self._maps, node, settings.params, values)
            node, settings = substitution.node(), substitution.settings(settings)
            # With a `$name` still in them, its paths would only give more, misleading problems.
            will_run = len(values) == len(settings.params) and not substitution.has_failed
            if will_run and not self._is_check:
                dynamic = self._with_params(node, settings, values, dynamic)
        contract = node.flow.contract
        if contract is not NO_CONTRACT:
            contract = self.contracts.bind(node, will_run=not step.skipped)
            dynamic = self._as_passed(node, dynamic, will_run) if dynamic else ()
        release = self.release_of(node) if step.needs_release else None
        if will_run and contract is not NO_CONTRACT:
            self.contracts.check_sources(node, may_be_generated=step.has_prerequisites)
        if contract.ready is not None:
            check_service(self._maps, node, has_values=will_run)
        if will_run and node.task_view:
            self._check_task(node, settings, step)
        return PlanNode(
            step.id,
            True,
            step.role,
            release,
            node.skill.arguments if node.skill else (),
            dynamic,
            settings,
            contract,
            node.children,
            step.skipped,
            step.cleans,
            step.gathers,
            step.suppliers,
            step.collected_upstream,
            values,
            self.complete(step.probe) if step.probe else None,
        )

    def _with_params(
        self, node: Node, settings: Settings, values: Mapping[str, str], words: tuple[str, ...]
    ) -> tuple[str, ...]:
        try:
            return with_params(words, settings.params, values)
        except ValueError as error:
            self._maps.problems.append(node.problem("invalid-param", str(error), "params"))
            return words

    def _as_passed(self, node: Node, words: tuple[str, ...], will_run: bool) -> tuple[str, ...]:
        contract = node.flow.contract
        most = 0 if contract.pass_arguments == "never" else contract.pass_arguments
        if isinstance(most, int) and len(words) > most and will_run:
            step = "call it without that"
            if node.task_view:
                step = 'write "$@" in its script where they belong (in another language, read them)'
            message = f"{node.id} has no place for the argument {quoted(words[most])}; {step}"
            self._maps.problems.append(node.problem("unused-arguments", message, "run"))
        words = with_absolute_paths(self._request.caller, words, contract.path_args)
        return (
            tuple(map(powershell_text, words)) if contract.pass_arguments == "powershell" else words
        )

    def _check_task(self, node: Node, settings: Settings, step: Step) -> None:
        """Says at the task's line what `exec` would only say once it runs, and of `skill.toml`."""
        if node.skill is None:
            return
        project, call = self._maps.layout.project, ExecCall.parse(node.skill.arguments)
        for found in _OTHER_TOOLS_NAME.finditer("\n".join(call.command)):
            if (name := found[1] or found[2]) in settings.params or name in settings.env:
                message = f'{found[0]} is not replaced in a script; write "${name}"'
                problem = node.problem("unreplaced-name", message, "run", severity="warning")
                self._maps.problems.append(problem)
        if not os.path.isdir(os.path.join(project, call.directory or ".")):
            message = f"dir {quoted(call.directory or '')} is no directory in {project}; correct it"
            # A prerequisite may make it.
            severity: Severity = "warning" if step.has_prerequisites else "error"
            self._maps.problems.append(
                node.problem("invalid-path", message, "dir", severity=severity)
            )
        if sys.platform == "win32" and call.command[0] == DEFAULT_SHELL[0]:
            path = search_path(project, self._request.caller, settings.path)
            path = with_git_shell(path, call.command[0])
            if not find_program(call.command[0], project, {"PATH": path}):
                step_text = 'install Git for Windows, or set shell = ["powershell", "-Command"]'
                message = f"a task is a script for sh, which is not on PATH; {step_text}"
                self._maps.problems.append(node.problem("missing-shell", message, "run"))

    def release_of(self, node: Node) -> Release | None:
        skill = node.skill
        if skill is None:
            return None
        try:
            if pinned := self._request.pins.get(node.id):
                if not admits(skill.version, pinned):
                    message = f"version = {quoted(skill.version)} no longer admits {pinned}"
                    raise refuse("replay-mismatch", f"{message}; restore it, or start a new Run")
                skill = skill._replace(version=pinned)
            return self.resolver.resolve(skill)
        except Refusal as refusal:
            for problem in refusal.problems:
                # A damaged release has a place of its own, and is reported once for all its skills.
                if problem.file is None or problem not in self._refused_releases:
                    self._refused_releases.add(problem)
                    file = problem.file or node.file(SKILL_FILE)
                    self._maps.problems.append(replace(problem, file=file, nodes=(node.id,)))
            return None
