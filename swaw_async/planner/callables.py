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
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.params.substitution import Substitution, warn_of_other_names
from swaw_async.planner.params.values import ParamValues
from swaw_async.planner.plan import PlanNode, PlanRequest, Template
from swaw_async.planner.references import declarers_of
from swaw_async.planner.search_path import search_path
from swaw_async.planner.services import check_service
from swaw_async.planner.source_checks import faults_in
from swaw_async.protocol import reasons
from swaw_async.protocol.each.ids import as_seen_from
from swaw_async.protocol.errors import Problem, Refusal, Severity, quoted, refuse
from swaw_async.protocol.params import names_in
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.settings import EMPTY, INPUT_LIST, NO_CONTRACT, Contract, Settings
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
        self._checked_ignores: set[tuple[str, ...]] = set()
        self.resolver = Resolver(maps.layout)
        self.contracts = Contracts(maps)

    def with_own_problems(self) -> "Callables":
        """One for a Run that makes instances. It has the plan's values and mounts."""
        maps = SkillMaps(self._maps.layout)
        other = Callables(maps, self._request, self._params, is_check=False)
        other.contracts.view = self.contracts.view
        return other

    @property
    def project(self) -> str:
        return self._maps.layout.project

    def hold_a_secret(self, values: Mapping[str, str]) -> bool:
        return self._params.has_secrets and any(map(self._params.holds_a_secret, values.values()))

    def filled(
        self, template: PlanNode, values: Mapping[str, str]
    ) -> tuple[Mapping[str, str], Contract]:
        """A template's `env` and contract with these values, unchecked."""
        assert template.template is not None and template.template.node is not None
        settings = template.settings
        substitution = Substitution(self._maps, template.template.node, settings.params, values)
        return substitution.settings(settings).env, substitution.node().flow.contract

    @property
    def problems(self) -> list[Problem]:
        return self._maps.problems

    def complete(self, step: Step) -> PlanNode:
        """Adds the call's values and today's release, and checks the files that the node names."""
        node, settings = step.node, step.settings
        if node is None:
            template = Template(step.owners) if step.owners else None
            return PlanNode(step.id, False, step.role, template=template)
        will_run = not step.skipped
        of_items = ItemNames(step.owners, settings.params) if step.owners else ()
        values: Mapping[str, str] = EMPTY
        if settings.audit_ignore:
            self._check_audit_ignore(node, settings)
        if will_run and settings.env_file:
            self._params.env_files.read(settings.env_file)
        if will_run and (node.task_view or settings.params):
            warn_of_other_names(self._maps, node, settings, self._params, of_items)
        if will_run and settings.params:
            is_call = not self._is_check
            values = self._params.of(node, settings, will_run=is_call, of_items=of_items)
        planned = PlanNode(
            step.id,
            True,
            step.role,
            self.release_of(node) if step.needs_release else None,
            node.skill.arguments if node.skill else (),
            self._request.arguments if step.role == "selected" else (),
            settings,
            node.flow.contract,
            node.children,
            step.skipped,
            step.cleans,
            step.gathers,
            step.suppliers,
            step.collected_upstream,
            values,
            self.complete(step.probe) if step.probe else None,
            node.task_view is not None,
        )
        if step.owners and will_run:
            return self._as_template(planned, Template(step.owners, node, step.has_prerequisites))
        if node.flow.contract is NO_CONTRACT and not (settings.params or node.task_view):
            return planned
        return self._with_values(planned, node, step.has_prerequisites)

    def _check_audit_ignore(self, node: Node, settings: Settings) -> None:
        """Many nodes inherit one pattern, and its problem is reported once."""
        if settings.audit_ignore in self._checked_ignores:
            return
        self._checked_ignores.add(settings.audit_ignore)
        holders = (one for one in declarers_of(node) if "audit-ignore" in one.flow.keys)
        holder = next(holders, node)
        for code, message in faults_in(settings.audit_ignore, "audit-ignore"):
            self._maps.problems.append(holder.problem(code, message, "audit-ignore"))

    def _as_template(self, planned: PlanNode, template: Template) -> PlanNode:
        """Its paths have names in them still, so only what holds for any value is checked."""
        node, contract = template.node, planned.contract
        assert node is not None
        if contract is not NO_CONTRACT:
            contract = self.contracts.bind(node, will_run=False)
        if contract.ready is not None:
            check_service(self._maps, node, has_values=False)
        return planned._replace(contract=contract, template=template)

    def instance(self, planned: PlanNode) -> PlanNode:
        """Completes a template that has been given an instance's id and its item."""
        template, item, settings = planned.template, planned.item, planned.settings
        assert template is not None and template.node is not None and item is not None
        node, planned = template.node, planned._replace(template=None)
        try:
            values = self._params.with_item(settings, planned.params, item.values)
            if not self._is_check:
                self._params.require_all(settings, values)
        except ValueError as error:
            message = f"the parameter {error}"
            self._maps.problems.append(node.problem("invalid-param", message, "each"))
            return planned
        when = settings.when
        if when and when.unmet(PLATFORM, self._params.variables_with(settings, values)):
            return planned._replace(params=values, skipped=reasons.CONDITION)
        if planned.probe and planned.probe.template:
            probe = planned.probe._replace(id=as_seen_from(planned.id, planned.probe.id), item=item)
            planned = planned._replace(probe=self.instance(probe))
        return self._with_values(planned._replace(params=values), node, template.has_prerequisites)

    def _with_values(self, planned: PlanNode, node: Node, has_prerequisites: bool) -> PlanNode:
        settings, values, dynamic = planned.settings, planned.params, planned.dynamic
        will_run = not planned.skipped
        if will_run and (settings.params or values):
            substitution = Substitution(self._maps, node, settings.params, values)
            node, settings = substitution.node(), substitution.settings(settings)
            # With a `$name` still in them, its paths would only give more, misleading problems.
            will_run = settings.params.keys() <= values.keys() and not substitution.has_failed
            if will_run and not self._is_check:
                dynamic = self._with_params(node, settings, values, dynamic)
        contract = node.flow.contract
        if contract is not NO_CONTRACT:
            contract = self.contracts.bind(node, will_run=not planned.skipped)
            dynamic = self._as_passed(node, dynamic, will_run) if dynamic else ()
        # A prerequisite is likely to make an instance's files, and each would give a warning.
        checks_files = will_run and not (planned.item and has_prerequisites)
        if checks_files and contract is not NO_CONTRACT:
            self.contracts.check_sources(node, may_be_generated=has_prerequisites)
        if contract.ready is not None:
            check_service(self._maps, node, has_values=will_run)
        if will_run and node.task_view and node.skill:
            call = ExecCall.parse(node.skill.arguments)
            self._check_script(node, call, settings, values)
            if checks_files:
                self._check_directory(node, call, has_prerequisites)
        fixed = node.skill.arguments if node.skill else ()
        return planned._replace(fixed=fixed, dynamic=dynamic, settings=settings, contract=contract)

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

    def _check_script(
        self, node: Node, call: ExecCall, settings: Settings, values: Mapping[str, str]
    ) -> None:
        """Says at the task's line what `exec` would only say once it runs, and of `skill.toml`."""
        for found in _OTHER_TOOLS_NAME.finditer("\n".join(call.command)):
            if (name := found[1] or found[2]) in values or name in settings.env:
                message = f'{found[0]} is not replaced in a script; write "${name}"'
                problem = node.problem("unreplaced-name", message, "run", severity="warning")
                self._maps.problems.append(problem)
        if not node.flow.contract.inputs and INPUT_LIST in names_in("\n".join(call.command)):
            cause = f"${INPUT_LIST} is not set, as the task takes no outputs"
            message = f"{cause}; name a task in inputs, and declare that task's outputs"
            self._maps.problems.append(
                node.problem("unreplaced-name", message, "run", severity="warning")
            )
        if sys.platform == "win32" and call.command[0] == DEFAULT_SHELL[0]:
            project = self._maps.layout.project
            path = search_path(project, self._request.caller, settings.path)
            path = with_git_shell(path, call.command[0])
            if not find_program(call.command[0], project, {"PATH": path}):
                step_text = 'install Git for Windows, or set shell = ["powershell", "-Command"]'
                message = f"a task is a script for sh, which is not on PATH; {step_text}"
                self._maps.problems.append(node.problem("missing-shell", message, "run"))

    def _check_directory(self, node: Node, call: ExecCall, may_be_generated: bool) -> None:
        project = self._maps.layout.project
        if not os.path.isdir(os.path.join(project, call.directory or ".")):
            message = f"dir {quoted(call.directory or '')} is no directory in {project}; correct it"
            severity: Severity = "warning" if may_be_generated else "error"
            self._maps.problems.append(
                node.problem("invalid-path", message, "dir", severity=severity)
            )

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
            return self.resolver.resolve(skill, node.id)
        except Refusal as refusal:
            for problem in refusal.problems:
                # A damaged release has a place of its own, and is reported once for all its skills.
                if problem.file is None or problem not in self._refused_releases:
                    self._refused_releases.add(problem)
                    file = problem.file or node.file(SKILL_FILE)
                    self._maps.problems.append(replace(problem, file=file, nodes=(node.id,)))
            return None
