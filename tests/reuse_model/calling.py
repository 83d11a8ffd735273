"""Makes the call of one Run, and stops it or edits its sources at the point that the step names."""

import json
import os
import signal
from dataclasses import dataclass

from tests.reuse_model.oracle import Mismatch
from tests.support import wait_until


@dataclass
class Ending:
    """A node that is reused is never held, so a stop or an edit may not have taken place."""

    run_id: str | None = None
    exit_code: int | None = None
    was_stopped: bool = False
    was_edited: bool = False


def call_run(workspace, step, words, files_before):
    """Returns once nothing of the Run is running, and any passing edit is undone."""
    stop, edit, ending = step.stop, step.edit, Ending()
    host_pid = None
    if stop and stop.action == "kill":
        words = ["--no-host", *words]
    elif stop and stop.action == "kill-host":
        host_pid = json.loads(workspace.call("host", "start", "--json"))["pid"]
    undoing = {path: files_before.get(path) for path in edit.files} if edit else {}
    undeclared = {"MODEL_FAIL": step.failing or "", "MODEL_HOLD": " ".join(_hold_points(step))}
    events = 0
    with workspace.start(*words, "--events", "--output", "prefixed", **undeclared) as process:
        for line in workspace.lines(process):
            if line.startswith('{"event"'):
                events += 1
                ending.run_id = ending.run_id or json.loads(line)["runId"]
            # A hit shows again what the node said in another Run.
            is_held = f"] held in {ending.run_id} at " in line
            if stop and not ending.was_stopped:
                is_due = is_held if stop.node else events == stop.events
                if is_due:
                    _send_signal(stop.action, process, host_pid)
                    ending.was_stopped = True
            elif edit and is_held:
                workspace.write_files(undoing if ending.was_edited else edit.files)
                ending.was_edited = True
                workspace.release()
    ending.exit_code = process.returncode
    if ending.run_id is None:
        raise Mismatch(f"no Run started, and swaw exited with {ending.exit_code}")
    if ending.was_edited:
        workspace.write_files(undoing)
    if ending.was_stopped and stop.action != "cancel":
        wait_until(lambda: _is_settled(workspace, ending.run_id))
    return ending


def _hold_points(step):
    if step.stop and step.stop.node:
        yield f"{step.stop.node}:middle"
    if step.edit:
        yield f"{step.edit.node}:start"
        if step.edit.undone_before_end:
            yield f"{step.edit.node}:end"


def _send_signal(action, process, host_pid):
    if action == "cancel":
        process.terminate()
    elif action == "kill":
        process.kill()
    else:
        os.kill(host_pid, signal.SIGKILL)


def _is_settled(workspace, run_id):
    """A killed Run reads as running until its guardian has ended all of its modules."""
    record = json.loads(workspace.call("runs", "show", run_id, "--json"))
    return record["result"]["state"] != "running"
