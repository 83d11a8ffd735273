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

from swaw_async.home.runs.journal import is_live
from tests.support import Project, wait_until

NODES = 50
# So many of them are instances, which the Run gains once `split` has succeeded.
PARTS = 12
PLAIN = NODES - PARTS - 2
# It leaves a process behind, so that a missed kill shows; its output depends on all upstream.
SCRIPT = """
echo "$SWAW_RUN_ID $SWAW_NODE" >> "$P/executions"
sleep 300 &
for input in $(env | sed -n 's/^SWAW_INPUT_[^=]*=//p'); do cat "$input"; done | sort | cksum > out
echo "$SWAW_NODE" >> out
"""
SPLIT = f"""{SCRIPT}
mkdir parts
for part in $(seq {PARTS}); do cat out > parts/$part; echo $part >> parts/$part; done
"""
GATHER = """
echo "$SWAW_RUN_ID $SWAW_NODE" >> "$P/executions"
while read -r input; do cat "$input"; done < "$SWAW_INPUTS" > out
"""


def build(project):
    """Writes the map, and returns the result of an undisturbed Run."""
    chance = random.Random(0)
    for number in range(PLAIN):
        producers = chance.sample(range(number), min(number, chance.randint(0, 3)))
        inputs = {f"i{one}": {"from": f"../n{one}", "output": "out"} for one in producers}
        project.sh(f"core/t/n{number}", SCRIPT, inputs=inputs, outputs={"out": "out"})
    first = {"first": {"from": "../n0", "output": "out"}}
    project.sh("core/t/split", SPLIT, inputs=first, outputs={"parts": "parts"})
    each = {"from": "../split", "output": "parts", "files": "${part}"}
    project.sh("core/t/part", SCRIPT, each=each, outputs={"out": "out"})
    parts = {"parts": {"from": "../part", "output": "out"}}
    project.sh("core/t/gather", GATHER, inputs=parts, outputs={"out": "out"})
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


def journal_of_new_run(project, known):
    new = set(project.run_ids()) - known
    with contextlib.suppress(FileNotFoundError):
        return (project.runs / new.pop() / "events.jsonl").read_bytes() if new else None
    return b""


def phase_of(events):
    """How far the fan-out had come when a Run that is not yet settled was killed."""
    ended = {event["node"] for event in events if event["event"] == "node-ended"}
    if "core/t/split" not in ended or sum("@" in one for one in ended) == PARTS:
        return "mid-Run"
    has_grown = any(event["event"] == "fanned-out" for event in events)
    return "among the instances" if has_grown else "while the items were read"


def crash(project, chance, *words, after=None):
    """Kills swaw a moment after its journal has the text `after`, or some number of lines."""
    known = set(project.run_ids())
    text, count = (after, 1) if after else (b"\n", chance.randrange(2 * NODES + 3))
    process = project.popen(*words, "-j", "4", "--output", "none")
    while process.poll() is None:
        journal = journal_of_new_run(project, known)
        if journal is not None and journal.count(text) >= count:
            break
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
    if project.record(run_id)["result"]["state"] != "running":
        return "after it ended"
    whole_lines = journal_of_new_run(project, known).split(b"\n")[:-1]
    return phase_of(list(map(json.loads, whole_lines)))


def one_round(project, undisturbed, seed):
    """Returns when the kills fell. Every third round kills the first resume too.

    Every second one aims at the fan-out: at the end of `split`, or at the instances' record.
    """
    shutil.rmtree(project.runs)
    project.write("executions", "")
    chance = random.Random(seed)
    aims = None, b'"node": "core/t/split", "state"', None, b'"fanned-out"'
    moments = [crash(project, chance, "core/t/.tree", after=aims[seed % 4])]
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
        has_grown = any(event["event"] == "fanned-out" for event in events)
        assert len(project.record(run_id)["nodes"]) == (NODES if has_grown else PLAIN + 3)
        planned = json.loads((project.runs / run_id / "plan.json").read_bytes())["nodes"]
        assert sum(node["callable"] for node in planned) == PLAIN + 3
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
