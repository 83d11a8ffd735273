"""Serves the tools with the official SDK."""

import inspect
import json
from typing import Any

import anyio
import pydantic
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from swaw_async import DataHome, __version__
from swaw_async.cli.console import Interrupts
from swaw_async.mcp import requests
from swaw_async.mcp.allow_list import AllowList
from swaw_async.mcp.paging import RESULT_BYTES, Document, clipped, encode
from swaw_async.mcp.stdio import StdioFile
from swaw_async.mcp.tools import ToolCall, Tools
from swaw_async.protocol.errors import Refusal, did_you_mean, io_refusal, quoted, refuse

_INSTRUCTIONS = (
    "swaw runs this project's skills, alone or as a subtree in dependency order. Use `find` to "
    "get a node id, `help` to read about it, `plan` to see what would run, `run` to run it, `logs` "
    "to read a failure, `output` to read a file that it made, and `resume` after a fix. "
    f"No result exceeds {RESULT_BYTES // 1024} KiB: where `nextOffset` is not null, pass it as "
    "`offset` to read on (for the nodes of a Run, to `status`). A refused call starts nothing, "
    "and gives an `error` with a `code` and the next step."
)
# Each is carried out by the method of `Tools` that has its name.
_TOOLS: dict[str, type[requests.ToolRequest]] = {
    "find": requests.Find,
    "help": requests.Help,
    "plan": requests.ShowPlan,
    "run": requests.StartRun,
    "status": requests.Status,
    "logs": requests.Logs,
    "cancel": requests.Cancel,
    "resume": requests.Resume,
    "output": requests.ReadOutput,
    "save": requests.Save,
}
# The engine's next step is that of the command line, so these follow it.
_STEPS = {
    "missing-param": 'Here, call `plan` or `run` with "params": {"NAME": VALUE}.',
    "unconfirmed": "Here, put the question to your user, and set `confirmed` only after their yes.",
    "still-running": "Here, wait with `status` and `waitSeconds`, or stop it with `cancel`.",
    "not-callable": "Here, `help` gives a category's text and its children.",
}
_READ_ONLY = ("find", "help", "plan", "status", "logs", "output")


def _describe(name: str) -> types.Tool:
    schema = _TOOLS[name].model_json_schema()
    for model in (schema, *schema.get("$defs", {}).values()):
        for part in (model, *model["properties"].values()):
            part.pop("title", None)
    return types.Tool(
        name=name,
        description=" ".join(inspect.cleandoc(schema.pop("description", name)).split()),
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=name in _READ_ONLY, open_world_hint=name in ("run", "resume")
        ),
    )


def _bad_arguments(name: str, error: pydantic.ValidationError) -> Refusal:
    known = [field.alias or key for key, field in _TOOLS[name].model_fields.items()]
    faults = []
    step = f"see the schema of `{name}`"
    for one in error.errors():
        place = ".".join(map(str, one["loc"]))
        if one["type"] == "extra_forbidden" and len(one["loc"]) > 1:
            keys = ", ".join(requests.SavedParam.model_fields)
            faults.append(f"there is no key {quoted(place)}, as a parameter has only {keys}")
        elif one["type"] == "extra_forbidden":
            faults.append(f"there is no argument {quoted(place)}")
            step = f"`{name}` takes {', '.join(known)}"
        elif name != "save" and one["loc"][0] == "params" and len(one["loc"]) > 2:
            faults.append(f"the parameter {one['loc'][1]} takes a string, a number or a bool")
        else:
            faults.append(f"{place}: {one['msg']}")
    return refuse("usage", "; ".join([*dict.fromkeys(faults), step]))


async def _answer(tools: Tools, name: str, arguments: Document, call: ToolCall) -> Document:
    try:
        request = _TOOLS[name].model_validate(arguments)
    except pydantic.ValidationError as error:
        raise _bad_arguments(name, error) from None
    try:
        document: Document = await getattr(tools, name)(request, call)
        return document
    except OSError as error:
        raise io_refusal(error) from error
    except Refusal:
        raise
    except Exception as error:
        raise refuse("internal", f"swaw has a bug: {error!r}; report it") from error


def _error_of(refusal: Refusal) -> Document:
    codes = {problem.code for problem in refusal.problems}
    message = "\n".join([str(refusal), *(step for code, step in _STEPS.items() if code in codes)])
    return {"code": refusal.code, "message": message, "nodes": refusal.nodes}


def build_server(tools: Tools, allow_list: AllowList) -> Server[Any]:
    names = [name for name in _TOOLS if name != "save" or allow_list.save_root]

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(name) for name in names])

    async def note_cancellation(_: object, cancelled: types.CancelledNotificationParams) -> None:
        tools.runs.note_cancellation(cancelled.request_id, cancelled.reason)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in names:
            step = did_you_mean(call.name, names, f"use one of {', '.join(names)}")
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {quoted(call.name)}; {step}")
        request = ToolCall(
            context.request_id, context.session.report_progress, anyio.current_time()
        )
        is_error = False
        try:
            document = await _answer(tools, call.name, call.arguments or {}, request)
        except Refusal as refusal:
            document = {"error": clipped(_error_of(refusal), RESULT_BYTES // 2)}
            is_error = True
        text = encode(clipped(document))
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content=json.loads(text),
            is_error=is_error,
        )

    instructions = _INSTRUCTIONS
    if roots := ", ".join(allow_list.roots):
        instructions += f" Only these may be run, with the nodes beneath them: {roots}."
    if allow_list.save_root:
        instructions += f" `save` keeps a script of yours as a skill {allow_list.save_root}/NAME."
    server: Server[Any] = Server(
        "swaw",
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, note_cancellation
    )
    return server


async def serve(
    home: DataHome, allow_list: AllowList, max_wait: float | None, interrupts: Interrupts
) -> None:
    """Serves until the client has gone or a signal has come, and every Run has ended."""

    def interrupt() -> None:
        tools.runs.cancel_all("the MCP server was interrupted", force=len(interrupts.received) > 1)
        background.cancel_scope.cancel()

    background = anyio.create_task_group()
    tools = Tools(home, allow_list, background, max_wait)
    server = build_server(tools, allow_list)
    with interrupts.handled_by(interrupt):
        async with background:
            try:
                async with stdio_server(StdioFile(0, "r"), StdioFile(1, "w")) as (reader, writer):
                    await server.run(reader, writer, server.create_initialization_options())
            except* (OSError, anyio.BrokenResourceError):
                pass  # The client has closed its end of stdout.
            tools.runs.cancel_all("the MCP client has gone")
