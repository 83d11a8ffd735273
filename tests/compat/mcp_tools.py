"""Lists and calls the tools of a real `swaw mcp`, and says which of a release's are gone."""

import itertools
import json
import subprocess

from tests.compat.fields import Fields
from tests.compat.sample import waiting_run
from tests.support import finish


class _Client(Fields):
    """Speaks the protocol itself, as an agent that was set up for the release still does."""

    def __init__(self, server):
        super().__init__()
        self._server, self._ids = server, itertools.count(1)
        about = {"name": "compat", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=about)
        self._send(method="notifications/initialized")

    def _send(self, **message):
        self._server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._server.stdin.flush()

    def ask(self, method, **params):
        self._send(id=(number := next(self._ids)), method=method, params=params)
        for message in map(json.loads, self._server.stdout):
            if message.get("id") == number:
                assert "result" in message, f"{method} {params}: {message}"
                return message["result"]
        raise AssertionError(f"swaw mcp ended: {finish(self._server).err}")

    def call(self, tool, is_error=False, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert result.get("isError", False) == is_error, f"{tool} {arguments}: {result}"
        return self.add(tool, result["structuredContent"])


def mcp_surface(project):
    """The parameters of each tool, and the fields of its results."""
    server = project.popen("mcp", "--allow", "core", stdin=subprocess.PIPE)
    client = _Client(server)
    tools = {
        one["name"]: _parameters(one["inputSchema"]) for one in client.ask("tools/list")["tools"]
    }
    _call_tools(client, project)
    finish(server)
    return {"parameters": tools, "results": client.to_json()}


def _call_tools(client, project):
    client.call("find", words="build")
    for node in ("core/ci", "core/ci/build", "core/ci/variables"):
        client.call("help", node=node)
    client.call("help", is_error=True, node="core/absent")
    client.call("plan", target="core/ci/.tree")
    client.call("run", target="core/ci/publish")
    client.call("run", target="core/ci/.tree")
    client.call("resume", run="last")
    client.call("status", run="last")
    client.call("status")
    client.call("logs", run="last")
    client.call("logs", run="last", node="core/ci/build", stream="structured")
    earlier = project.run_ids()
    client.call("run", target="core/wait", wait=False)
    client.call("cancel", run=waiting_run(project, earlier))


def _parameters(schema):
    found = {}
    for name, parameter in schema["properties"].items():
        accepted = []
        for one in parameter.get("anyOf", [parameter]):
            kind = one["type"] + (f" of {one['items']['type']}" if "items" in one else "")
            accepted += [f"{kind} {value}" for value in one["enum"]] if "enum" in one else [kind]
        found[name] = {"accepts": accepted}
        if name not in schema.get("required", ()):
            found[name]["default"] = parameter.get("default")
    return found


def lost_parameters(released, current):
    """One line for each change that would break a call of the released tools."""
    for tool, parameters in released.items():
        if tool not in current:
            yield f"the tool {tool} is gone"
            continue
        for name, was in parameters.items():
            now = current[tool].get(name)
            if now is None:
                yield f"{tool}: {name} is gone"
                continue
            for one in was["accepts"]:
                if not {one, one.split()[0]} & set(now["accepts"]):
                    yield f"{tool}: {name} no longer accepts {one}"
            if "default" in was and was["default"] != now.get("default", "required"):
                yield f"{tool}: {name} no longer has the default {was['default']!r}"
        for name, now in current[tool].items():
            if name not in parameters and "default" not in now:
                yield f"{tool}: the new parameter {name} has no default"
