"""The line that an editor shows for each key. Only `swaw schema` imports these."""

from swaw_async.protocol.documents import Document
from swaw_async.protocol.each_table import EachTable
from swaw_async.protocol.flow import (
    CacheTable,
    FlowDocument,
    InputTable,
    NodeKeys,
    OutputTable,
    ReadyTable,
    SettingsTable,
    WhenTable,
)
from swaw_async.protocol.param_table import ParamTable
from swaw_async.protocol.skill_document import SkillDocument
from swaw_async.protocol.tasks.document import TasksDocument, TaskTable

_SETTINGS = {
    "timeout": 'How long one attempt may take: seconds, or a text such as "90s" or "2h30m".',
    "retries": "How many more attempts follow a failed one.",
    "retry-delay": 'The wait before a retry, such as "5s" or seconds. It doubles each time.',
    "pools": "For each named pool, how many of the nodes in it may run at once.",
    "env": "Variables to set. $name or ${name} stands for a parameter.",
    "secrets": "Names or patterns of variables whose values become *** in output.",
    "when": "The node is skipped unless all of this holds.",
    "local": "With --dask, run on this machine and not on a worker.",
    "resources": "The amount of each resource that it takes of --resources, or of a Dask worker's.",
    "path": "Directories that go before PATH, from the project directory.",
    "env-file": "Files of variables. They may be absent, and lose to the caller's variables.",
    "params": "Named values that a caller gives as name=value: a default or a table for each.",
    "locks": "Names that admit one node at a time, across all Runs of the DataHome.",
    "cpus": "How many of the slots of -j it takes. It gets the number as SWAW_CPUS.",
    "memory": 'How much of --memory it takes, such as "8G". Default: its peak in earlier Runs.',
    "audit-ignore": "Patterns, as in sources, of the paths that --audit says nothing about.",
}
_NODE_KEYS = {
    "order": "Whether children start only after their parent succeeds. It is inherited downward.",
    "kind": "What the node is. `swaw check` tests the kinds at the ends of each edge.",
    "steps": "A group's members, in their order. Those in an inner list run side by side.",
    "each": "Makes the node, with its subtree, stand for one instance for each item.",
    "requires": "These join the Run, and must succeed before this node starts.",
    "enhances": "If these take part, this node waits for them to end, in any state.",
    "validates-with": "These join the Run and check this node before its dependents start.",
    "supplies-to": "If these take part, they start after this node succeeds.",
    "includes": "These, and all beneath them, are selected when this node is.",
    "extends": "This node takes the run settings of these. Of several, the first wins.",
    "conflicts": "Variants that may not run together with this node. --skip picks one.",
    "contradicts": "A Run with both this node and one of these is refused.",
    "specializes": "Nodes of which this is a special case. It has no effect on a Run.",
    "derived-from": "Nodes from which this was derived. It has no effect on a Run.",
    "compatible": "Nodes that go well with this one. It has no effect on a Run.",
    "related": "Related nodes. It has no effect on a Run.",
    "see-also": "Nodes to read about as well. It has no effect on a Run.",
    "relationships": "Other links, as a list or a table of labels. It has no effect on a Run.",
    "status": "Arguments for a first call, whose exit code 0 means that the node is up to date.",
    "cleanup": "A callable that runs once this node and all that require it have ended.",
    "path-args": 'Positions from 1, or options such as "-o", whose values are made absolute paths.',
    "pass-arguments": "Refuse a caller's arguments (never, or above a number), or quote them.",
    "outputs": "What the node makes, by name: a path in its working directory, or a table.",
    "inputs": "What the node takes, by name. It gets each path as SWAW_INPUT_<NAME>.",
    "sources": "Project files that the result depends on: paths, globs, and !exclusions.",
    "cache": "Reuse the result while all that it depends on is unchanged: true, false or a table.",
    "confirm": "A question that needs a yes before the Run starts, or true. It may have $name.",
    "interactive": "Whether the node gets the caller's stdin and terminal, one node at a time.",
    "ready": "Makes the node a service, whose dependents start once it shows this sign.",
}
_TASK = {
    "run": 'The script. Arguments after -- are "$@". A task without it is a group.',
    "help": "What the task does. `swaw` lists the first line.",
    "dir": "Where the script runs, from the project directory.",
    "shell": 'The program that gets the script, such as ["pwsh", "-Command"]. Default: sh -e.',
    "outputs": "The project paths that the task writes, or a table of them by name.",
    "inputs": "Tasks whose outputs this one takes, or a table of inputs by name.",
    "cache": "Whether to reuse the result. Default: true if there are both sources and outputs.",
}
_DESCRIPTIONS: dict[type, dict[str, str]] = {
    SettingsTable: _SETTINGS,
    NodeKeys: _NODE_KEYS,
    TaskTable: _TASK,
    TasksDocument: {
        "schema": "The file's format. Without it, the format is version 1.",
        "dir": "Where scripts run unless their task says otherwise, from the project directory.",
        "shell": "The program that gets a script unless its task says otherwise. Default: sh -e.",
        "tasks": "The tasks by name: a script, or a table.",
    },
    FlowDocument: {
        "schema": "The file's format.",
        "defaults": "Settings for this callable that lose even to those of a category.",
    },
    WhenTable: {
        "platform": "The platforms on which the node runs.",
        "env": "The value that each of these variables or parameters must have.",
    },
    CacheTable: {
        "env": "Variables that the result depends on.",
        "tools": "Programs on PATH that the result depends on.",
    },
    ReadyTable: {
        "port": "A TCP port of this machine that accepts connections.",
        "http": "A URL that answers with a status below 400.",
        "log": "A text that appears in the service's stdout or stderr.",
        "node": "A callable that is called until it succeeds.",
        "timeout": 'How long the service may take to be ready. Default: "60s".',
    },
    EachTable: {
        "matrix": "A list of values for each parameter. Every combination is an item.",
        "exclude": "Tables of values. An item that has all the values of one is left out.",
        "files": 'A pattern such as "reads/${sample}.fq". Each match is an item.',
        "rows": "A CSV or TSV sheet, or a JSON list of objects. Each row is an item.",
        "key": "The column, or columns, that name a row. Default: the first.",
        "space": "The space in which files or rows are read. Default: the project.",
        "from": "A node that must succeed first. Files or rows are then read during the Run.",
        "output": "The output of that node in which they are read. Default: the project.",
    },
    OutputTable: {
        "path": "Its path in the node's working directory; for a task, in the project.",
        "collect": "A path in the project, which is copied into the Run on success.",
        "export": "A path in the export space, which is replaced on success.",
        "exclude": "Names directly in a collected directory that are no part of the output.",
    },
    InputTable: {
        "from": "The node that makes it. It goes with output.",
        "output": "The name of that node's output.",
        "space": "The space that holds it. It goes with path.",
        "path": "Its path in that space.",
    },
    ParamTable: {
        "type": "Without it, the default and the choices decide. A path is made absolute.",
        "choices": "The only values that it may have.",
        "default": "Its value if none is given. Without one, a value is required.",
        "help": "What it means.",
        "env": "A variable to take the value from, if the caller gives none.",
        "arg": 'Also pass it as an argument: at a position from 1, or as an option such as "-o".',
    },
    SkillDocument: {
        "schema": "The file's format.",
        "module": "The module that runs, as <publisher>/<group>/<module>.",
        "version": "The releases that may run: 1.2.3, 1.2.* or 1.*.",
        "executable": "The name of the release's executable.",
        "arguments": "Fixed arguments, which stand before the caller's.",
    },
}


def description_of(model: type[Document], key: str) -> str:
    """A key without a description is a KeyError, so that no test passes without one."""
    tables = (_DESCRIPTIONS.get(one, {}) for one in reversed(model.__mro__))
    return {name: text for table in tables for name, text in table.items()}[key]
