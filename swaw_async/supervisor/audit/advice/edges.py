"""Words the conflicts as findings, with edges that can all be added together."""

from collections.abc import Iterator

from swaw_async.protocol.each.ids import as_seen_from, is_instance_of, template_id
from swaw_async.protocol.errors import Problem, Severity
from swaw_async.protocol.wording import and_more
from swaw_async.supervisor.audit.advice.lines import Advice, advise, reference
from swaw_async.supervisor.audit.advice.paths import in_a_sentence
from swaw_async.supervisor.audit.checks.conflicts import MOST_CONFLICTS, Conflict, Conflicts, Use
from swaw_async.supervisor.audit.checks.evidence import Evidence

# Here the later node needs nothing of the earlier, and should not bring it into every Run.
_ONLY_ORDER = (Use.REMOVED_AFTER_READ, Use.WROTE_AFTER_READ, Use.WROTE_AFTER_REMOVAL)
# A trace shows neither a wildcard, nor whether a tool would have made a missing directory.
_UNCERTAIN = (Use.MAY_HAVE_MISSED, Use.USED_DIRECTORY)
_STRUCTURAL = "and only structural order, which /.tree.no-structure ignores, holds them apart"


def _verb(conflict: Conflict) -> str:
    return "enhances" if conflict.use in _ONLY_ORDER else "requires"


def _are_of_different_items(conflict: Conflict) -> bool:
    """Whether a reference from the later node would mean another instance than the earlier."""
    earlier = conflict.earlier.id
    return not is_instance_of(earlier, as_seen_from(conflict.later.id, template_id(earlier)))


class EdgeAdvice:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._written = evidence, evidence.order.written
        # The references to add, for each node and verb.
        self._added: dict[tuple[str, str], dict[str, None]] = {}

    def findings(self, conflicts: Conflicts) -> Iterator[Problem]:
        decided = [(one, self._add_edge(one)) for one in conflicts.in_order()]
        for conflict, obstacle in decided:
            waiting = conflict.earlier if conflict.is_turned else conflict.later
            node = self._written[template_id(waiting.id)]
            verb = _verb(conflict)
            if obstacle is None:
                advice = advise(node, verb, self._added[node.id, verb])
            else:
                advice = Advice(obstacle, *node.place())
            yield self._finding(conflict, advice, has_a_line=obstacle is None)
        if conflicts.has_more:
            cause = f"over {MOST_CONFLICTS:,} pairs of nodes lack an edge"
            yield Problem("missing-edge", f"{cause}; mend these, and audit again for the rest")

    def _add_edge(self, conflict: Conflict) -> str | None:
        """Takes the conflict's edge, or says what to do where no edge will help."""
        if _are_of_different_items(conflict):
            assert conflict.later.item is not None
            name = next(iter(conflict.later.item.values), "name")
            return f"no edge can order instances, so give each its own files, with ${{{name}}}"
        graph = self._evidence.order.graph
        earlier, later = template_id(conflict.earlier.id), template_id(conflict.later.id)
        if graph.leads(later, earlier):
            if conflict.code != "write-race":
                return "another finding asks for the opposite order, so split one of the two"
            conflict.is_turned = True
            earlier, later = later, earlier
        graph.add(earlier, later)
        named = reference(self._written[later], self._written[earlier])
        self._added.setdefault((later, _verb(conflict)), {})[named] = None
        return None

    def _finding(self, conflict: Conflict, advice: Advice, *, has_a_line: bool) -> Problem:
        paths = ", ".join(in_a_sentence(map(self._evidence.places.shown, conflict.paths)))
        if hidden := conflict.path_count - len(conflict.paths):
            paths += f" {and_more(hidden)}"
        ids = {"later": conflict.later.id, "earlier": conflict.earlier.id}
        cause = conflict.use.value.format(paths=paths, **ids)
        order = _STRUCTURAL if conflict.code == "structural-only" else "and no edges order them"
        step = advice.text
        if has_a_line and conflict.use is Use.WROTE_TOO:
            step = f"give each its own file, or {step}"
        elif has_a_line and conflict.use is Use.MAY_HAVE_MISSED:
            step = f"if it was meant to read that too, {step}"
        elif has_a_line and conflict.use is Use.USED_DIRECTORY:
            step = f"let it make that itself, or {step}"
        severity: Severity = "warning" if conflict.use in _UNCERTAIN else "error"
        message = f"{cause}, {order}; {step}"
        place = advice.file, advice.line
        return Problem(conflict.code, message, tuple(ids.values()), *place, severity=severity)
