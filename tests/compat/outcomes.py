"""What a stored Run shows, and what comes of running it again."""

import json

from tests.compat.sample import FIXED, succeed

_STREAMS = {"stdout": (), "stderr": ("--stderr",), "structured": ("--structured",)}


def files_in(path):
    """The text of a file, or of each file in a directory."""
    if path.is_file():
        return path.read_text(encoding="utf-8")
    return {one.name: files_in(one) for one in sorted(path.iterdir())}


def shown(project, run):
    """The record and the logs."""

    def ask(command, *words):
        return succeed(project, "--user", run["user"], "runs", command, run["id"], *words)

    record = ask("show", "--json").json
    # What follows the cause is advice, which a release may word anew.
    if error := record["result"]["error"]:
        record["result"]["error"] = error.partition(":")[0]
    logs = {}
    for stream, flags in _STREAMS.items():
        written = (one for one in ask("logs", "--json", *flags).json["logs"] if one["length"])
        logs[stream] = {one["node"]: one.get("text") or one["entries"] for one in written}
    return {"record": record, "logs": logs}


def run_again(project, run, how):
    """The result of a `resume` or `replay`, less whether any work was reused or cached."""
    project.write(FIXED, "")
    result = project.call("--user", run["user"], "runs", how, run["id"], "--events")
    assert result.out, result.err
    first, *events = map(json.loads, result.out.splitlines())
    assert first["sourceRunId"] == run["id"]
    directory = project.home / run["user"] / "runs" / first["runId"]
    nodes = {}
    for event in (one for one in events if one["event"] == "node-ended"):
        node = nodes[event["node"]] = {"state": event["state"]}
        if event["state"] != "succeeded":
            node["reason"] = event["reason"]
        for name, output in event["outputs"].items():
            node[f"output {name}"] = files_in(directory / event["node"] / output["path"])
    return {"exitCode": result.code, "nodes": dict(sorted(nodes.items()))}
