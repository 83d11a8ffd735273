"""Makes the plan that the page's form asks for."""

import contextlib
from collections.abc import Collection

from swaw_async import DataHome, Plan
from swaw_async.api.browse import existing_ids
from swaw_async.api.datahome import off_loop
from swaw_async.protocol.each.ids import READING
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.names import (
    CORE,
    MODE_NAMES,
    Target,
    ancestors,
    id_of_callable,
    is_within,
    parse_id_in_a_run,
)
from swaw_async.protocol.wording import some_of
from swaw_async.web.messages import CallQuery, PlanQuery, params_of, words_of


def target_of(query: CallQuery) -> Target:
    return Target(parse_id_in_a_run(query.node), MODE_NAMES[query.mode])


async def plan_for(home: DataHome, query: PlanQuery) -> Plan:
    target = target_of(query)
    called = words_of(query.names, "names") or str(target)
    arguments, params = words_of(query.arguments, "Arguments"), params_of(query.params)
    typed = (word.strip(",").removesuffix(READING) for word in words_of(query.skip, "Skip"))
    skip = list(filter(None, typed))
    if labels := [word for word in skip if not is_within(word, CORE)]:
        # A node may be skipped just because the plan is refused with it.
        near = [
            f"{one}/{label}" for one in (target.node, *ancestors(target.node)) for label in labels
        ]
        ids: Collection[str] = await off_loop(lambda: existing_ids(home.layout, near))
        with contextlib.suppress(Refusal):
            whole = await home.plan(called, arguments, params=params)
            ids = {one for node in whole.nodes for one in (node.id, *ancestors(node.id))}
        skip = [_labelled(word, ids) if word in labels else word for word in skip]
    return await home.plan(called, arguments, params=params, skip=skip)


def _labelled(label: str, ids: Collection[str]) -> str:
    """The id of which a graph shows this end. Its labels all lack the same beginning."""
    fitting = sorted(one for one in ids if one.endswith(f"/{label.removesuffix('/')}"))
    depth = min((one.count("/") for one in fitting), default=0)
    shortest = [one for one in fitting if one.count("/") == depth]
    if len(shortest) > 1:
        cause = f"Skip: {quoted(label)} fits {some_of(shortest)}"
        raise refuse("unknown-skip", f"{cause}; write more of the id", *shortest)
    return shortest[0] if shortest else id_of_callable(label)
