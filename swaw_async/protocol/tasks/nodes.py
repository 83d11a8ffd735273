"""Writes the tasks of a `swaw.toml` as the files of nodes."""

import copy
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

import tomli_w

from swaw_async.protocol.documents import validate
from swaw_async.protocol.errors import Problem, Refusal, did_you_mean, quoted
from swaw_async.protocol.flow import FLOW_SCHEMA, SettingsTable
from swaw_async.protocol.flow_values import CALLABLE_KEYS, FLOW_FILE, FLOW_LIMIT, listed, stages_of
from swaw_async.protocol.help_text import HELP_LIMIT, parse_help
from swaw_async.protocol.names import CORE, ancestors, is_within, resolve_reference
from swaw_async.protocol.rewriting import Table, as_toml, change_references
from swaw_async.protocol.skill import (
    EXEC_MODULE,
    LONGEST_ARGUMENT,
    SKILL_FILE,
    SKILL_SCHEMA,
    ExecCall,
    Skill,
)
from swaw_async.protocol.tasks.document import TasksDocument
from swaw_async.protocol.tasks.marks import HELP_FILE, marked
from swaw_async.protocol.tasks.outputs import inputs_from, named_table, outputs_of
from swaw_async.protocol.tasks.shells import DEFAULT_SHELL, script_call
from swaw_async.protocol.tasks.task_file import TaskFile, id_of_task, task_name
from swaw_async.protocol.text import INVALID, decode_text
from swaw_async.protocol.toml_lines import KeyLines
from swaw_async.protocol.toml_text import load_toml

_SETTINGS = SettingsTable.known_keys()
_OF_THE_SCRIPT = ("dir", "shell")
# Defaults and `inputs` are written out for each task, so a small file can ask for very much.
_MOST_BYTES = 16 * 1024 * 1024


def parse_tasks(raw: bytes) -> TaskFile:
    """The nodes of a `swaw.toml`, or a refusal with every problem and its line."""
    text = decode_text(raw)
    table = load_toml(text)
    validate(table, TasksDocument, lambda: KeyLines(text).line_of)
    return _NodeWriter(text, table).write()


def _with_params_as_tables(table: Table) -> Table:
    """TOML writes bare values before tables, which would change the order of the parameters."""
    if "params" not in table:
        return table
    written = table["params"].items()
    params = {name: one if isinstance(one, dict) else {"default": one} for name, one in written}
    return {**table, "params": params}


class _NodeWriter:
    def __init__(self, text: str, table: Table) -> None:
        self._file = TaskFile(text, table)
        self._text, self._top = text, table
        self._tasks: dict[str, Table] = {
            id_of_task(name): {"run": task} if isinstance(task, str) else task
            for name, task in table.get("tasks", {}).items()
        }
        # The tasks beneath each node that has any.
        self._beneath: dict[str, list[str]] = {}
        for node_id in self._tasks:
            for above in ancestors(node_id):
                self._beneath.setdefault(above, []).append(node_id)
        self._problems: list[Problem] = []

    def write(self) -> TaskFile:
        size = 0
        for node_id, task in self._tasks.items():
            self._check_for_a_setting(node_id)
            flow = self._common_keys(node_id)
            files = self._help_file(node_id)
            if "run" in task:
                files |= self._make_callable(node_id, flow)
            else:
                self._make_group(node_id, flow)
            files[FLOW_FILE] = as_toml(flow, self._text, "tasks", task_name(node_id)).encode()
            self._file.add(node_id, marked(node_id, files))
            if len(self._file.nodes[node_id][FLOW_FILE]) > FLOW_LIMIT:
                cause = f"written out, it takes over {FLOW_LIMIT >> 20} MiB"
                self._report(
                    node_id, "run", f"{cause}; declare directories in place of their files"
                )
            size += len(files[FLOW_FILE])
            if size > _MOST_BYTES:
                cause = f"written out, the tasks up to this one take over {_MOST_BYTES >> 20} MiB"
                self._report(node_id, "inputs", f"{cause}; give them fewer defaults and inputs")
                break
        if self._problems:
            raise Refusal(*self._problems)
        return self._file

    def _report(self, node_id: str, key: str, message: str, value: str | None = None) -> None:
        line = self._file.line_of(node_id, key, value=value)
        text = f"the task {task_name(node_id)}: {message}"
        self._problems.append(Problem(INVALID, text, (node_id,), line=line))

    def _check_for_a_setting(self, node_id: str) -> None:
        """A line such as `dir = "web"` beneath [tasks] would quietly be a task."""
        name = task_name(node_id)
        written = self._top["tasks"][name]
        is_one_word = isinstance(written, str) and len(written.split()) == 1
        if is_one_word and name in ("dir", "shell", "path", "timeout"):
            step = 'move it above the [tasks] table, or for a task write { run = "..." }'
            self._report(node_id, "run", f"this looks like a setting; {step}")

    def _id_of(self, source: str, reference: str) -> str:
        """A task's name as an id. Any other reference means what it does in `flow.toml`."""
        name = reference.removesuffix("/")
        if name.startswith("."):
            return resolve_reference(source, name) or name
        first, slash, _ = name.partition("/")
        is_known = id_of_task(first) in self._tasks or id_of_task(first) in self._beneath
        return name if slash and (first == CORE or not is_known) else id_of_task(name)

    def _common_keys(self, node_id: str) -> Table:
        task = self._tasks[node_id]
        left_out = ["run", "help", "outputs", *_OF_THE_SCRIPT]
        if not isinstance(task.get("inputs"), dict):
            left_out.append("inputs")
        flow = copy.deepcopy({key: value for key, value in task.items() if key not in left_out})
        change_references(flow, lambda _, text: [self._id_of(node_id, text)])
        return {"schema": FLOW_SCHEMA, **_with_params_as_tables(flow)}

    def _help_file(self, node_id: str) -> dict[str, bytes]:
        text = textwrap.dedent(self._tasks[node_id].get("help", "")).strip()
        if not text:
            return {}
        content = text.encode() + b"\n"
        try:
            parse_help(content)
        except Refusal as refusal:
            self._report(node_id, "help", f"in help, {refusal.problems[0].message}")
        if len(content) > HELP_LIMIT:
            self._report(node_id, "help", f"help is over {HELP_LIMIT // 1024} KiB; shorten it")
        return {HELP_FILE: content}

    def _make_callable(self, node_id: str, flow: Table) -> dict[str, bytes]:
        """Adds to the flow what only a callable has, and gives its `skill.toml`."""
        task = self._tasks[node_id]
        if "steps" in task:
            step = "move them to a task without run, and require that"
            self._report(node_id, "steps", f"only a group has steps, and this has run; {step}")
        if outputs := outputs_of(task):
            flow["outputs"] = outputs
        for path in (one["collect"] for one in outputs.values() if "*" in one["collect"]):
            message = (
                f"the output {quoted(path)} has a wildcard; name each file, or their directory"
            )
            self._report(node_id, "outputs", message, path)
        if "sources" in task and "outputs" in task:
            flow.setdefault("cache", True)
        if "inputs" in task and not isinstance(task["inputs"], dict):
            self._take_all_outputs(node_id, flow)
        if defaults := {key: self._top[key] for key in _SETTINGS if key in self._top}:
            flow["defaults"] = _with_params_as_tables(defaults)
        shell = listed(self._nearest(node_id, "shell", DEFAULT_SHELL))
        try:
            call = script_call(task_name(node_id), task["run"], shell)
        except ValueError as error:
            self._report(node_id, "run", str(error))
            return {}
        if call.pass_arguments == "never" and task.get("status"):
            step = 'let the script tell its two calls apart by "$1"'
            self._report(
                node_id, "status", f"status gives arguments that run has no place for; {step}"
            )
        if call.pass_arguments:
            flow.setdefault("pass-arguments", call.pass_arguments)
        arguments = ExecCall(self._nearest(node_id, "dir", "."), call.command).arguments
        if any(len(word.encode()) > LONGEST_ARGUMENT for word in arguments):
            message = f"run is over {LONGEST_ARGUMENT:,} bytes; put it in a file, and run that"
            self._report(node_id, "run", message)
        skill = Skill(EXEC_MODULE, "1.*", "exec", arguments)
        return {SKILL_FILE: tomli_w.dumps({"schema": SKILL_SCHEMA, **skill._asdict()}).encode()}

    def _nearest(self, node_id: str, key: str, default: Any) -> Any:
        """The task's own value, else that of a group above it, else that at the top."""
        above = (self._tasks.get(one, {}) for one in ancestors(node_id))
        tables = (self._tasks[node_id], *(one for one in above if "run" not in one), self._top)
        return next((table[key] for table in tables if key in table), default)

    def _take_all_outputs(self, node_id: str, flow: Table) -> None:
        """Turns `inputs = [TASK...]` into one input for each output of those tasks."""
        producers: dict[str, None] = {}
        for written in dict.fromkeys(listed(self._tasks[node_id]["inputs"])):
            named = self._id_of(node_id, written)
            if named not in self._tasks and named not in self._beneath:
                other = (
                    'files belong in sources, and a skill needs { from = "...", output = "..." }'
                )
                step = did_you_mean(written, map(task_name, self._tasks), other)
                self._report(
                    node_id, "inputs", f"inputs {quoted(written)} is no task; {step}", named
                )
                continue
            producers.update(dict.fromkeys(self._callables_of(named)))
            if not outputs_of(self._tasks.get(named, {})):
                flow["requires"] = [*listed(flow.get("requires", [])), named]
        entries = (inputs_from(task_name(one), one, self._tasks[one]) for one in producers)
        if inputs := named_table(itertools.chain.from_iterable(entries)):
            flow["inputs"] = inputs

    def _callables_of(self, root: str) -> Iterator[str]:
        """The tasks with a script that a name stands for."""
        reached, seen = [root], {root}
        for node_id in reached:
            task = self._tasks.get(node_id, {})
            if "run" in task:
                yield node_id
                continue
            named = [one for stage in self._stages(node_id) for one in stage]
            members = named or self._beneath.get(node_id, [])
            included = [self._id_of(node_id, one) for one in listed(task.get("includes", []))]
            reached += [one for one in dict.fromkeys((*members, *included)) if one not in seen]
            seen.update(members, included)

    def _stages(self, node_id: str) -> list[list[str]]:
        """A group's members in their order: all that it requires, and then each of its steps.

        A group that only holds tasks has none. What it requires binds those, as in `flow.toml`.
        """
        task = self._tasks.get(node_id, {})
        required = [self._id_of(node_id, one) for one in listed(task.get("requires", []))]
        steps = [
            [self._id_of(node_id, one) for one in stage]
            for stage in stages_of(task.get("steps", []))
        ]
        names_its_own = any(is_within(one, node_id) for one in required)
        if node_id in self._beneath and not (steps or names_its_own):
            return []
        in_steps = set().union(*steps)
        first = [one for one in dict.fromkeys(required) if one not in in_steps]
        return [first, *steps] if first else steps

    def _make_group(self, node_id: str, flow: Table) -> None:
        if stages := self._stages(node_id):
            flow["steps"] = [stage[0] if len(stage) == 1 else stage for stage in stages]
        required = listed(flow.pop("requires", []))
        outside = [one for one in required if not is_within(one, node_id)]
        if outside and node_id in self._beneath:
            flow["requires"] = outside
        for key in self._tasks[node_id]:
            if key in CALLABLE_KEYS:
                self._report(node_id, key, f"{key} needs a script; add run, or move it to a member")
            elif key in (*_SETTINGS, *_OF_THE_SCRIPT, "each") and node_id not in self._beneath:
                cause = f"a group's {key} holds only for tasks named {task_name(node_id)}/..."
                other = "or name them so" if key == "each" else "or to the top"
                self._report(node_id, key, f"{cause}; move it to its members, {other}")
