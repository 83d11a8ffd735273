"""Validates `swaw.toml`."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from swaw_async.protocol.documents import checked_by
from swaw_async.protocol.errors import nearest
from swaw_async.protocol.flow import (
    Inputs,
    NodeKeys,
    Outputs,
    Program,
    SettingsTable,
    Text,
    Texts,
    advice_within,
)
from swaw_async.protocol.flow_values import FLOW_FILE, listed
from swaw_async.protocol.help_text import HELP_FILES
from swaw_async.protocol.names import SEGMENT_PATTERN, id_fault, is_segment
from swaw_async.protocol.schema_hints import NOT_EMPTY_LIST, NOT_EMPTY_TEXT, AlsoWritten, Keywords
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.tasks.task_file import id_of_task

MOST_TASKS = 10_000
# What other tools call the keys of a task.
_SYNONYMS = dict.fromkeys(("cmd", "cmds", "command", "commands", "script", "exec"), "run")
_SYNONYMS |= dict.fromkeys(("desc", "description", "doc", "summary"), "help")
_SYNONYMS |= dict.fromkeys(("cwd", "workdir", "working-directory", "directory"), "dir")
_SYNONYMS |= {"generates": "outputs", "args": "params", "vars": "params"}
# No task would be called so, and a task's script is a text, as their values are.
_ONLY_SETTINGS = ("audit-ignore", "env-file", "retry-delay")


def _name_fault(name: str) -> str | None:
    if name in _ONLY_SETTINGS:
        return "it is a setting, not a task; move it above the [tasks] table"
    plain = re.sub("[: ]+", "/", name.lower()).lstrip("_")
    if fault := id_fault(id_of_task(name)):
        is_close = not id_fault(id_of_task(plain)) and plain != name.lower()
        return f"{name!r} is not a legal name; write {plain!r}" if is_close else fault
    if taken := {SKILL_FILE, FLOW_FILE, *HELP_FILES}.intersection(name.split("/")):
        return f"{min(taken)} is the name of a node's own file; choose another"
    return None


def _shell_fault(shell: list[str]) -> str | None:
    is_one_text = len(shell) == 1 and " -" in shell[0]
    if not shell or is_one_text or shell[0].startswith("-"):
        return 'write a program and its options as a list, such as ["bash", "-c"]'
    return None


def _script(value: object) -> object:
    if isinstance(value, list):
        raise ValueError("has the wrong type; write one script, with several lines between '''")
    if isinstance(value, str) and not value.strip():
        raise ValueError("is empty; write a command, or remove the key to make a group")
    return value


def _table_if_list(value: object) -> object:
    """Lets a list of texts pass for a table. `nodes` reads the list itself."""
    if isinstance(value, dict):
        return value
    items = listed(value)
    if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
        raise ValueError('has the wrong type; write a list, such as ["a", "b"]')
    if any("\0" in item for item in items):
        raise ValueError("is not valid: remove the NUL")
    return {}


def _task(value: object) -> object:
    if isinstance(value, str):
        return {"run": value}
    if not isinstance(value, dict):
        step = "a setting for every task belongs above the [tasks] table"
        raise ValueError(f'is no task; write a command in quotes, or {{ run = "..." }}; {step}')
    return value


def _count_fault(tasks: object) -> object:
    if isinstance(tasks, dict) and len(tasks) > MOST_TASKS:
        raise ValueError(f"has more than {MOST_TASKS:,} entries; write a skill map instead")
    return tasks


Shell = Annotated[list[Program], BeforeValidator(listed), checked_by(_shell_fault), NOT_EMPTY_LIST]
Directory = Annotated[
    Text, checked_by(lambda path: None if path else 'name a directory, or "."'), NOT_EMPTY_TEXT
]
Script = Annotated[Text, BeforeValidator(_script), Keywords(pattern=r"\S")]
TaskName = Annotated[
    str,
    checked_by(_name_fault),
    Keywords(
        pattern=f"^{SEGMENT_PATTERN}(?:/{SEGMENT_PATTERN})*$",
        unless=f"^({'|'.join(_ONLY_SETTINGS)})$",
    ),
]


class TaskTable(NodeKeys):
    run: Script | None = None
    help: str | None = None
    dir: Directory | None = None
    shell: Shell | None = None
    outputs: Annotated[Outputs, BeforeValidator(_table_if_list), AlsoWritten(Texts)] | None = None
    inputs: Annotated[Inputs, BeforeValidator(_table_if_list), AlsoWritten(Texts)] | None = None


class TasksDocument(SettingsTable):
    format: Literal["swaw.async.tasks/v1"] = Field("swaw.async.tasks/v1", alias="schema")
    dir: Directory | None = None
    shell: Shell | None = None
    tasks: Annotated[
        dict[TaskName, Annotated[TaskTable, BeforeValidator(_task), AlsoWritten(Script)]],
        BeforeValidator(_count_fault),
    ] = Field(default_factory=dict)

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        if table[:1] == ("tasks",):
            return advice_within(TaskTable, key, table[2:]) if table[2:] else _in_a_task(key, table)
        if table:
            return advice_within(cls, key, table)
        if key in TaskTable.known_keys():
            return "only settings have defaults; move it into a task"
        return cls.suggestion(key) or f"a task belongs in the table [tasks]; {cls.key_list()}"


def _in_a_task(key: str, table: tuple[str, ...]) -> str:
    if key in _SYNONYMS:
        return f"did you mean {_SYNONYMS[key]!r}?"
    if suggestion := TaskTable.suggestion(key):
        return suggestion
    if is_segment(key) and not nearest(key, _SYNONYMS, cutoff=0.8):
        nested = f'[tasks."{table[1]}/{key}"]'
        return f"for a task, write [tasks.{key}] or {nested}; {TaskTable.key_list()}"
    return TaskTable.key_list()
