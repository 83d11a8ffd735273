"""`swaw simulate`."""

import os
from collections.abc import Iterator, Sequence

from swaw_async import Simulation
from swaw_async.api.datahome import off_loop
from swaw_async.api.simulate import POLICIES, Subject, subject_of_file, subject_of_plan
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import show_warnings
from swaw_async.cli.values import one_value_each
from swaw_async.protocol import reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.names import CORE, parse_target
from swaw_async.protocol.wording import counted, first_few

SCHEMA = "swaw.async.simulation/v1"
_SHOWN_NODES = 20

_Row = tuple[str, Simulation]


async def run(call: Invocation) -> int:
    name, subject = await _read_subject(call)
    options = call.options
    rows = await off_loop(
        lambda: [
            (policy, subject.simulate(jobs, POLICIES[policy], options.fail, options.fail_fast))
            for jobs in options.jobs
            for policy in options.policy
        ]
    )
    if options.json:
        results = [{"policy": policy, **result.to_json()} for policy, result in rows]
        guessed = list(rows[0][1].guessed)
        call.console.json({"schema": SCHEMA, "target": name, "guessed": guessed, "runs": results})
    else:
        call.console.out("\n".join(_describe(name, rows, has_known=bool(subject.known))))
    return 0


def _names_a_file(text: str, path: str) -> bool:
    """Whether the text is a file, though a node may end in .json and a file may lie in core/."""
    is_json = text.lower().endswith(".json")
    if text.startswith(CORE + "/"):
        return is_json and os.path.isfile(path)
    return is_json or os.path.isabs(text) or text.startswith(".") or os.path.isfile(path)


async def _read_subject(call: Invocation) -> tuple[str, Subject]:
    text: str = call.options.target
    path = call.caller.absolute(text)
    if await off_loop(lambda: _names_a_file(text, path)):
        return text, await off_loop(lambda: subject_of_file(path, call.options.skip))
    target = parse_target(text.removesuffix("/"))
    if target.method == "node":  # One node alone has no schedule.
        target = target._replace(method="tree")
    home = call.open_home()
    params = one_value_each(call.options.params)
    plan = await home.plan(str(target), params=params, **call.given("skip", "closed"))
    show_warnings(call, plan)
    return str(target), await off_loop(lambda: subject_of_plan(plan, home))


def _describe(name: str, rows: Sequence[_Row], *, has_known: bool) -> Iterator[str]:
    last = rows[-1][1]
    yield f"{name}: {counted(len(last.nodes), 'callable')}"
    if last.guessed:
        guess = "the median of the others" if has_known else "1s each"
        yield f"No duration is known for {len(last.guessed)} of them; taken as {guess}."
    yield ""
    yield from _table(rows)
    # With --fail-fast, what runs at all depends on the schedule.
    outcomes = ["\n".join(_outcome(result)) for _, result in rows]
    if len(set(outcomes)) > 1:
        yield f"\nWith -j {last.jobs} and {rows[-1][0]}:"
    if outcomes[-1]:
        yield outcomes[-1]


def _table(rows: Sequence[_Row]) -> Iterator[str]:
    seen = {node.state for _, result in rows for node in result.nodes.values()}
    states = [state for state in ("failed", "blocked", "skipped") if state in seen]
    cells = [["slots", "policy", "makespan", "lower bound", "ratio", "slot use", *states]]
    for policy, result in rows:
        ratio = result.makespan / result.lower_bound if result.lower_bound else 1.0
        times = map(format_duration, (result.makespan, result.lower_bound))
        counts = [str(sum(one.state == state for one in result.nodes.values())) for state in states]
        use = f"{result.slot_use:.0%}"
        cells.append([str(result.jobs), policy, *times, f"{ratio:.3f}", use, *counts])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True))


def _outcome(result: Simulation) -> Iterator[str]:
    worked = dict.fromkeys(result.critical_path, 0.0)
    for node, start, end in result.attempts:
        if node in worked:
            worked[node] += end - start
    if worked:
        yield f"\nCritical path, {format_duration(sum(worked.values()))}:"
        yield from _some([f"{format_duration(time):>7}  {one}" for one, time in worked.items()])
    blocked_by: dict[str | None, list[str]] = {}
    for one in result.blocked:
        blocked_by.setdefault(result.nodes[one].blocked_by, []).append(one)
    for one, outcome in result.nodes.items():
        if outcome.state == "failed":
            how = "times out" if outcome.reason == reasons.TIMEOUT else "fails"
            blocked = blocked_by.get(one, [])
            yield f"\n{one} {how}" + (f", and blocks {len(blocked)}:" if blocked else ".")
            yield from _some(blocked)


def _some(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in first_few(lines, _SHOWN_NODES, "; --json lists them all")]
