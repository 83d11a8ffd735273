"""`swaw simulate`."""

import argparse
import os
from collections.abc import Iterator, Sequence

from swaw_async.api.datahome import off_loop
from swaw_async.api.simulate import Subject, subject_of_file, subject_of_plan
from swaw_async.cli.invocation import Invocation, Parser, whole_number
from swaw_async.cli.run.execute import show_warnings
from swaw_async.cli.run.options import add_selection_options
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import did_you_mean, quoted
from swaw_async.protocol.names import CORE, parse_target
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.wording import first_few
from swaw_async.supervisor.scheduling.simulation import Simulation
from swaw_async.supervisor.scheduling.workload import critical_path, first_come

SUMMARY = "Show how a Run would go, without running anything"
SCHEMA = "swaw.async.simulation/v1"

_POLICIES = {"critical-path": critical_path, "first-come": first_come, "fcfs": first_come}
_MOST_VALUES = 64
_SHOWN_NODES = 20

_Row = tuple[str, Simulation]


def _listed(text: str) -> list[str]:
    values = list(dict.fromkeys(value.strip() for value in text.split(",")))
    if len(values) > _MOST_VALUES:
        raise argparse.ArgumentTypeError(f"give at most {_MOST_VALUES} values")
    return values


def _slots(text: str) -> list[int]:
    return list(dict.fromkeys(map(whole_number(1), _listed(text))))


def _policies(text: str) -> list[str]:
    for name in _listed(text):
        if name not in _POLICIES:
            step = did_you_mean(name, _POLICIES, "use critical-path or first-come")
            raise argparse.ArgumentTypeError(f"there is no policy {quoted(name)} ({step})")
    return _listed(text)


def _parser() -> Parser:
    parser = Parser("swaw simulate", f"{SUMMARY}.\nDurations are those of earlier Runs.")
    add = parser.add_argument
    add("target", metavar="TARGET", help="a subtree, such as core/ci/.tree, or a WfFormat file")
    jobs = "numbers of slots to compare (default: 1,2,4,8)"
    add("-j", "--jobs", type=_slots, default=[1, 2, 4, 8], metavar="N,...", help=jobs)
    policy = "critical-path (the default), first-come, or both"
    add("--policy", type=_policies, default=["critical-path"], metavar="NAME,...", help=policy)
    add("--fail", action="append", default=[], metavar="ID", help="let this node fail; repeatable")
    parser.flag("--fail-fast", "start nothing after a failure")
    add_selection_options(parser)
    parser.flag("--json", "print the results, with every start and end, as JSON")
    return parser


async def main(call: Invocation) -> int:
    options = _parser().read(call.words)
    name, subject = await _read_subject(call, options)
    rows = await off_loop(
        lambda: [
            (policy, subject.simulate(jobs, _POLICIES[policy], options.fail, options.fail_fast))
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
    """A node's name may end in .json too, and a file may lie in a directory named core."""
    is_json = text.lower().endswith(".json")
    if text.startswith(CORE + "/"):
        return is_json and os.path.isfile(path)
    return is_json or os.path.isabs(text) or text.startswith(".") or os.path.isfile(path)


async def _read_subject(call: Invocation, options: argparse.Namespace) -> tuple[str, Subject]:
    text: str = options.target
    path = call.caller.absolute(text)
    if await off_loop(lambda: _names_a_file(text, path)):
        return text, await off_loop(lambda: subject_of_file(path, options.skip))
    target = parse_target(text.removesuffix("/"))
    if target.method == "node":  # One node alone has no schedule.
        target = target._replace(method="tree")
    home = call.open_home()
    plan = await home.plan(str(target), skip=options.skip, closed=options.closed)
    show_warnings(call, plan)
    return str(target), await off_loop(lambda: subject_of_plan(plan, home))


def _describe(name: str, rows: Sequence[_Row], *, has_known: bool) -> Iterator[str]:
    last = rows[-1][1]
    count = len(last.nodes)
    yield f"{name}: {count} callable{'s' * (count != 1)}"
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
    cells = [["slots", "policy", "makespan", "lower bound", "ratio", "slot use"]]
    states = [
        state
        for state in ("failed", "blocked", "skipped")
        if any(node.state == state for _, result in rows for node in result.nodes.values())
    ]
    cells[0] += states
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
    victims: dict[str | None, list[str]] = {}
    for one in result.blocked:
        victims.setdefault(result.nodes[one].blocked_by, []).append(one)
    for one, outcome in result.nodes.items():
        if outcome.state == "failed":
            how = "times out" if outcome.reason == Reason.TIMEOUT else "fails"
            blocked = victims.get(one, [])
            yield f"\n{one} {how}" + (f", and blocks {len(blocked)}:" if blocked else ".")
            yield from _some(blocked)


def _some(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in first_few(lines, _SHOWN_NODES, "; --json lists them all")]
