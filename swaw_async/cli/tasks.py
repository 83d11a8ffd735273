"""Shows the project's tasks: the list, one task's help, and a task that a command hides."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping, Sequence

from swaw_async.api.datahome import off_loop
from swaw_async.api.tasks import Task, describe_tasks, is_task, list_tasks
from swaw_async.cli.invocation import Invocation
from swaw_async.client.locate import TASK_FILE
from swaw_async.client.options import COMMANDS
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.params import Param, text_of

_LONGEST_SCRIPT_SHOWN = 70
_MOST_CHOICES_SHOWN = 8


async def show_tasks(call: Invocation) -> int:
    tasks = None
    try:
        layout = call.open_home().layout
        tasks = await off_loop(lambda: list_tasks(layout))
    except Refusal as refusal:
        if refusal.code != "no-home":
            raise
    if tasks is None:
        wanted = "name a node" if call.line.head else "name a target or a command"
        raise refuse("usage", f"{wanted}, or write tasks in a {TASK_FILE}; see `swaw --help`")
    lines = _aligned(list(_rows(tasks)))
    call.answer({"tasks": [task.to_json() for task in tasks]}, *lines)
    if not tasks:
        step = 'add a table [tasks] with lines such as test = "pytest -q"'
        call.console.err(f"[NOTE] {TASK_FILE} has no task; {step}")
    for task in tasks:
        if task.name in COMMANDS:
            _note_hidden(call, task.name)
    return 0


async def show_help(call: Invocation, names: Sequence[str]) -> int:
    """`swaw NAME --help`."""
    layout = call.open_home().layout
    tasks = await off_loop(lambda: describe_tasks(layout, names))
    call.console.out("\n\n".join(map(_help_of, tasks)))
    call.console.out("\n`swaw run --help` lists the options.")
    return 0


async def note_if_hidden(call: Invocation, command: str) -> None:
    """Says so if a task has the name of the command that is being called."""
    with contextlib.suppress(Refusal, OSError):  # The command itself says what is wrong.
        if await off_loop(lambda: is_task(call.open_home().layout, command)):
            _note_hidden(call, command)


def _note_hidden(call: Invocation, name: str) -> None:
    step = f"run the task with `{call.suggest('run', name)}`"
    call.console.err(f"[NOTE] the command `swaw {name}` hides the task {name}; {step}")


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(left) for left, _ in rows), default=0)
    return [f"{left:{width}}  {right}".rstrip() for left, right in rows]


def _rows(tasks: Sequence[Task]) -> Iterator[tuple[str, str]]:
    """Parameters that all tasks share, such as those at the top of the file, stand once."""
    shared: Mapping[str, Param] = tasks[0].params if len(tasks) > 1 else {}
    for task in tasks:
        shared = {name: one for name, one in shared.items() if task.params.get(name) == one}
    for task in tasks:
        yield task.name, _summary(task)
        if task.each:
            yield "", _one_line(f"for each {task.each}")
        yield from _param_rows(
            {name: one for name, one in task.params.items() if name not in shared}
        )
    if shared:
        yield "(every task)", ""
        yield from _param_rows(shared)


def _summary(task: Task) -> str:
    """The first line of its help, or else what it runs."""
    if task.help:
        return task.help.partition("\n")[0]
    if task.script is None:
        return _members(task)
    first, _, rest = task.script.strip().partition("\n")
    is_cut = rest or len(first) > _LONGEST_SCRIPT_SHOWN
    return f"$ {first[:_LONGEST_SCRIPT_SHOWN]}{' ...' if is_cut else ''}"


def _members(task: Task) -> str:
    return ", then ".join(" + ".join(stage) for stage in task.members)


def _param_rows(params: Mapping[str, Param]) -> Iterator[tuple[str, str]]:
    for name, param in params.items():
        offered = param.offered
        is_listed = 0 < len(offered) <= _MOST_CHOICES_SHOWN
        value = "|".join(offered) if is_listed else param.type.upper()
        yield f"  {name}={_one_line(value)}", _one_line(_describe(param))


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _describe(param: Param) -> str:
    sources = [f"${param.env}"] if param.env else []
    if param.default is not None:
        sources.append(shlex.quote(text_of(param.default)))
    remark = f"default: {', else '.join(sources)}" if sources else "required"
    return f"{param.help or ''} ({remark})".lstrip()


def _help_of(task: Task) -> str:
    word = f"run {task.name}" if "/" in task.name or task.name in COMMANDS else task.name
    values = " [PARAM=VALUE...]" if task.params else ""
    parts = [f"usage: swaw {word}{values} [OPTIONS] [-- ARG...]", task.help]
    if task.each:
        parts.append(f"One instance for each {task.each}. NAME=VALUE picks among them.")
    if task.params:
        parts.append("\n".join(["Parameters:", *_aligned(list(_param_rows(task.params)))]))
    if lines := (task.script or _members(task)).strip("\n").splitlines():
        parts.append("\n".join(["Runs:", *(f"  {line}" for line in lines)]))
    return "\n\n".join(filter(None, parts))
