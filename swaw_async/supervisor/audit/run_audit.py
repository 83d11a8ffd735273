"""The audit of one Run: it traces each attempt, and checks them all at the end."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Edge, Plan, PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.errors import Problem, printable, refuse
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.audit.accesses import AccessLog
from swaw_async.supervisor.audit.advice.edges import EdgeAdvice
from swaw_async.supervisor.audit.advice.files import FileAdvice
from swaw_async.supervisor.audit.checks.conflicts import Conflicts
from swaw_async.supervisor.audit.checks.coverage import Coverage, UpstreamCoverage, own_coverage
from swaw_async.supervisor.audit.checks.evidence import Evidence, Span
from swaw_async.supervisor.audit.checks.faults import faults_of
from swaw_async.supervisor.audit.checks.foreign_writes import ForeignWrites
from swaw_async.supervisor.audit.checks.idle_nodes import idle_notices
from swaw_async.supervisor.audit.checks.ignored_directories import IgnoredDirectories
from swaw_async.supervisor.audit.checks.order import Order
from swaw_async.supervisor.audit.checks.shared_paths import SharedPaths
from swaw_async.supervisor.audit.checks.undeclared import Declarations
from swaw_async.supervisor.audit.places import Places
from swaw_async.supervisor.audit.scope import Scope, mounts_of
from swaw_async.supervisor.audit.tracing.attempt import AttemptTrace, time_for_files
from swaw_async.supervisor.audit.tracing.node_accesses import NodeAccesses
from swaw_async.supervisor.audit.tracing.strace import tracer_command, working_strace
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.input_list import Listed
from swaw_async.supervisor.data.reading.upstream import Upstream
from swaw_async.supervisor.executors.base import Attempt, Executor, Exit
from swaw_async.supervisor.output.masking import Masker
from swaw_async.supervisor.output.secret_forms import secret_values

_INCOMPLETE = "incomplete-audit"
Result = TypeVar("Result")


async def _on_a_thread_of_its_own(work: Callable[[], Result]) -> Result:
    """Each running module needs a reader, however many of anyio's shared threads are busy."""
    return await anyio.to_thread.run_sync(work, limiter=anyio.CapacityLimiter(1))


class Audit:
    """Creating one blocks, and refuses a call that cannot be audited."""

    def __init__(self, layout: Layout, plan: Plan) -> None:
        if plan.mode == "node":
            step = f"call {plan.target}/.tree, or `swaw run {plan.target}`"
            raise refuse("usage", f"--audit needs the plan of a subtree or of tasks; {step}")
        self._layout, self._plan = layout, plan
        self._strace = working_strace(plan.request.caller)
        self._mounts = mounts_of(layout)
        self._order = Order(plan)
        # The number of each traced node.
        self._numbers: dict[str, int] = {}
        self._spans: dict[str, Span] = {}
        self._coverage: dict[str, Coverage] = {}
        self._inputs: dict[str, Sequence[Listed]] = {}
        self._incomplete: list[Problem] = []
        # The lock guards these two while attempts run.
        self._lock = threading.Lock()
        self._places, self._log = Places(layout, self._mounts), AccessLog()

    def begin(self, directory: str, upstream: Upstream) -> None:
        """The Run is on record in this directory."""
        self._upstream = upstream
        self._directory = self._places.of(directory).path or directory
        run_id = os.path.basename(directory)
        self._scope = Scope(self._layout, self._plan.request.caller, self._places, run_id)

    @property
    def traced(self) -> int:
        return len(self._numbers)

    def grow(self, nodes: Iterable[PlanNode], edges: Iterable[Edge]) -> None:
        self._order.add(nodes, edges)

    async def note_fingerprint(self, node: PlanNode, fingerprint: Fingerprint) -> None:
        def coverage() -> Coverage:
            with self._lock:
                return own_coverage(self._places, node, fingerprint)

        self._inputs[node.id] = fingerprint.listed
        if node.id in self._upstream.keyed:
            self._coverage[node.id] = await _on_a_thread_of_its_own(coverage)

    async def run(self, attempt: Attempt, executor: Executor) -> Exit:
        node = attempt.node
        number = self._numbers.setdefault(node.id, len(self._numbers))
        span = self._spans.setdefault(node.id, Span(time.time()))
        is_audited = partial(self._scope.includes, ignored=node.settings.audit_ignore)
        accesses = NodeAccesses(self._log, number, is_audited)
        # What a host did for a nested call would not be traced, and a new one would stay traced.
        attempt.variables = {**attempt.variables, "SWAW_NO_HOST": "1"}
        ended: Exit | Exception = Exit(reasons.CANCELLED)
        with closing(AttemptTrace(self._places, accesses, self._lock, attempt.directory)) as trace:
            # Most calls only look for a file, and that matters only for a missing edge.
            with_looks = node.id not in self._order.never_beside_another
            attempt.tracer = tracer_command(self._strace, trace.output, with_looks=with_looks)
            async with anyio.create_task_group() as tasks:
                reading = partial(trace.read, await time_for_files())
                tasks.start_soon(_on_a_thread_of_its_own, reading)
                try:
                    ended = await executor.run(attempt)
                except Exception as error:
                    ended = error  # It is raised below, since the task group would wrap it.
                finally:
                    span.ended = time.time()
                    trace.end(has_exited=isinstance(ended, Exit) and ended.failure is None)
        if trace.fault is not None:
            message = f"the trace of {node.id} is not whole, as {trace.fault}"
            self._incomplete.append(Problem(_INCOMPLETE, message, (node.id,)))
        if isinstance(ended, Exception):
            raise ended
        return ended

    def conclude(self, results: Mapping[str, NodeResult]) -> tuple[list[Problem], list[str]]:
        """The findings, and notices of what the audit could not see. It blocks."""
        try:
            findings, notices = self._check(results)
        except sqlite3.Error as error:
            message = f"the accesses could not be read ({error}); free some space in TMPDIR"
            findings, notices = [Problem(_INCOMPLETE, message)], []
        findings = sorted([*self._incomplete, *findings], key=lambda one: one.severity != "error")
        return [replace(one, message=self._as_shown(one.message)) for one in findings], notices

    def _check(self, results: Mapping[str, NodeResult]) -> tuple[list[Problem], list[str]]:
        self._log.index_paths()
        evidence = Evidence(
            self._layout,
            self._places,
            self._log,
            self._order,
            [self._order.nodes[node_id] for node_id in self._numbers],
            [self._spans[node_id] for node_id in self._numbers],
            {one for one, result in results.items() if result.state == "succeeded"},
            self._directory,
            {f"{self._directory}/{one}": one for one in results},
        )
        conflicts = Conflicts(evidence)
        SharedPaths(evidence, conflicts).check()
        ignored = IgnoredDirectories(self._places.project, self._plan.request.caller)
        upstream = UpstreamCoverage(self._upstream, self._coverage)
        declarations = Declarations(evidence, self._coverage, upstream, ignored)
        foreign_writes = ForeignWrites(evidence, self._mounts)
        faults = faults_of(evidence, self._upstream, declarations, foreign_writes, self._inputs)
        findings = [
            *EdgeAdvice(evidence).findings(conflicts),
            *FileAdvice(evidence, ignored).findings(faults),
        ]
        return findings, idle_notices(evidence)

    def _as_shown(self, message: str) -> str:
        """A file's name may hold a secret, or bytes that are no text."""
        if secrets := secret_values(self._plan):
            masker = Masker(secrets)
            message = os.fsdecode(masker.feed(os.fsencode(message)) + masker.finish())
        return printable(message)

    def close(self) -> None:
        self._log.close()
