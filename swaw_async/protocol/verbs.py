"""The 14 edge verbs and the kinds that each may join."""

from typing import NamedTuple

KINDS = (
    *("fact", "term", "value", "category", "example", "counter-example", "source", "metric"),
    *("step", "check", "transform", "tool", "method", "rule", "taxonomy", "pattern"),
    *("anti-pattern", "type", "constraint", "collection", "scope", "tradeoff", "principle"),
    *("feedback", "persona", "voice", "template", "provocation"),
)


class Verb(NamedTuple):
    """The kinds that a verb may join. Empty `sources` or `targets` admit any kind."""

    sources: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    same_kind: bool = False


VERBS = {
    "requires": Verb(sources=("method", "pattern", "persona", "rule")),
    "enhances": Verb(),
    "validates-with": Verb(("rule", "fact", "pattern"), ("source", "metric", "check")),
    "supplies-to": Verb(("tool", "transform", "method"), ("method", "tool")),
    "includes": Verb(sources=("collection", "scope")),
    "extends": Verb(sources=("type", "persona", "method"), same_kind=True),
    "conflicts": Verb(),
    "contradicts": Verb(),
    "specializes": Verb(same_kind=True),
    "derived-from": Verb(),
    "compatible": Verb(),
    "related": Verb(),
    "see-also": Verb(),
    "relationships": Verb(),
}

# The problem that each excluding verb makes when both its ends meet.
EXCLUSION_CODES = {"conflicts": "conflict", "contradicts": "contradiction"}


def kind_fault(verb: str, source_kind: str | None, target_kind: str | None) -> str | None:
    """How an edge breaks the table. An end without a kind breaks nothing."""
    rule = VERBS[verb]
    if source_kind and rule.sources and source_kind not in rule.sources:
        return f"the source of {verb} must be one of {', '.join(rule.sources)}, not {source_kind}"
    if target_kind and rule.targets and target_kind not in rule.targets:
        return f"the target of {verb} must be one of {', '.join(rule.targets)}, not {target_kind}"
    if rule.same_kind and source_kind and target_kind and source_kind != target_kind:
        return f"both ends of {verb} must have one kind, not {source_kind} and {target_kind}"
    return None
