"""Parses the documents that every call reads, importing the validator only if it is needed.

Importing pydantic takes half as long as all the rest of a call of one trivial node.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial

from swaw_async.home.layout import Layout
from swaw_async.home.parse_cache import ParseCache, Parsed
from swaw_async.home.verdicts import Verdicts
from swaw_async.protocol import unvalidated
from swaw_async.protocol.flow_values import Flow
from swaw_async.protocol.skill import Manifest, Skill

_verdicts: ContextVar[Verdicts | None] = ContextVar("verdicts", default=None)


@contextlib.contextmanager
def using_verdicts(layout: Layout) -> Iterator[None]:
    """In the block, bytes that an earlier call has validated are not validated again."""
    verdicts = Verdicts(layout)
    token = _verdicts.set(verdicts)
    try:
        yield
    finally:
        _verdicts.reset(token)
    verdicts.save()


def _parse(
    validate: Callable[[bytes], Parsed], take_values: Callable[[bytes], Parsed], raw: bytes
) -> Parsed:
    verdicts = _verdicts.get()
    if verdicts is None:
        return validate(raw)
    kind = take_values.__name__
    if verdicts.accepts(kind, raw):
        return take_values(raw)
    parsed = validate(raw)
    # A spelling that only the validator understands just gets no verdict.
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        # `==` would overlook the order of a table, and take 1 for 1.0.
        if repr(take_values(raw)) == repr(parsed):
            verdicts.add(kind, raw)
    return parsed


def _validate_skill(raw: bytes) -> Skill:
    from swaw_async.protocol.skill_document import parse_skill

    return parse_skill(raw)


def _validate_flow(raw: bytes) -> Flow:
    from swaw_async.protocol.flow import parse_flow

    return parse_flow(raw)


def _validate_manifest(raw: bytes) -> Manifest:
    from swaw_async.protocol.skill_document import parse_manifest

    return parse_manifest(raw)


skill_from = ParseCache(partial(_parse, _validate_skill, unvalidated.skill_values))
flow_from = ParseCache(partial(_parse, _validate_flow, unvalidated.flow_values))
manifest_from = ParseCache(partial(_parse, _validate_manifest, unvalidated.manifest_values))
