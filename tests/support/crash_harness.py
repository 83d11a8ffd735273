"""Kills the supervisor at a seeded random moment of a 50-node Run, resumes, and checks all of it.

python -m tests.support.crash_harness [ROUNDS]
"""

import collections
import contextlib
import json
import random
import shutil
import sys
import tempfile
import time

import psutil

from swaw_async.home.runs.store import is_live
from tests.support import Project, wait_until

NODES = 50
# It leaves a process behind, so that a missed kill shows; its output depends on all upstream.
SCRIPT = """
echo "$SWAW_RUN_ID $SWAW_NODE" >> "$P/executions"
sleep 300 &
for input in $(env | sed -n 's/^SWAW_INPUT_[^=]*=//p'); do cat "$input"; done | sort | cksum > out
echo "$SWAW_NODE" >> out
"""


def build(project):
    """Writes the map, and returns the result of an undisturbed Run."""
    chance = random.Random(0)
    for number in range(NODES):
        producers = chance.sample(range(number), min(number, chance.randint(0, 3)))
        inputs = {f"i{one}": {"from": f"../n{one}", "output": "out"} for one in producers}
        project.sh(f"core/t/n{number}", SCRIPT, inputs=inputs, outputs={"out": "out"})
    return outcome(project.tree("core/t/.tree"))


def outcome(nodes):
    return {node_id: (node["state"], node["outputs"]) for node_id, node in nodes.items()}


def survivors(project):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("SWAW_HOME") == str(project.home):
                found.append(process.cmdline())
    return found


def journal_lines(project, known):
    new = set(project.run_ids()) - known
    with contextlib.suppress(FileNotFoundError):
        return (project.runs / new.pop() / "events.jsonl").read_bytes().count(b"\n") if new else -1
    return 0


def crash(project, chance, *words):
    """Kills swaw once its journal has some number of lines, plus a moment."""
    known, lines = set(project.run_ids()), chance.randrange(2 * NODES + 3)
    process = project.popen(*words, "-j", "4", "--output", "none")
    while journal_lines(project, known) < lines and process.poll() is None:
        time.sleep(0.001)
    time.sleep(chance.random() * 0.004)
    process.kill()
    process.communicate()
    (run_id,) = set(project.run_ids()) - known
    wait_until(lambda: not is_live(str(project.runs / run_id)))
    assert survivors(project) == []
    if not (project.runs / run_id / "run.json").exists():
        assert not any(line.startswith(run_id) for line in project.lines("executions"))
        return "before the Run existed"
    return "after it ended" if project.record(run_id)["result"]["state"] != "running" else "mid-Run"


def one_round(project, undisturbed, seed):
    """Returns when the kills fell. Every third round kills the first resume too."""
    shutil.rmtree(project.runs)
    project.write("executions", "")
    chance = random.Random(seed)
    moments = [crash(project, chance, "core/t/.tree")]
    if moments == ["before the Run existed"]:
        again = ["core/t/.tree"]
    else:
        again = ["runs", "resume", "last"]
        if seed % 3 == 0:
            moments.append(crash(project, chance, *again))
    assert outcome(project.call(*again, "--json").json["nodes"]) == undisturbed
    assert survivors(project) == []
    done = set()
    for run_id in (one for one in project.run_ids() if (project.runs / one / "run.json").exists()):
        executed = {line.split()[1] for line in project.lines("executions") if run_id in line}
        assert not executed & done, "a node journalled as succeeded ran again"
        events = project.events(run_id)
        done |= {event["node"] for event in events if event.get("state") == "succeeded"}
        assert events[-1]["result"] == project.record(run_id)["result"]
        assert len(project.record(run_id)["nodes"]) == NODES
        assert len(json.loads((project.runs / run_id / "plan.json").read_bytes())["nodes"]) == NODES
    return moments


def main(rounds):
    with tempfile.TemporaryDirectory() as root, contextlib.closing(Project(root)) as project:
        undisturbed, moments = build(project), collections.Counter()
        for seed in range(rounds):
            print(f"\rround {seed + 1}", end="", file=sys.stderr)
            moments.update(one_round(project, undisturbed, seed))
    print(f"\n{rounds} rounds passed; kills: {dict(moments)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
