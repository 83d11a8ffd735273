"""A subtree gives the same states and artifacts on a cluster as on this machine."""

import contextlib
import json
import os
import shutil

import pytest

from tests.scenarios.runner import NAMES, copy_scenario, run_step, steps_of
from tests.support import states
from tests.support.oracle import MODES, check_history, check_states, expect, random_world


def results(nodes):
    keys = ("state", "reason", "exitCode", "blockedBy", "attempts", "outputs")
    return {node_id: {key: node[key] for key in keys} for node_id, node in nodes.items()}


def both(project, dask, target):
    here, there = project.tree(target), project.tree(target, *dask)
    assert results(there) == results(here)
    return there


def node_directory(project, node_id):
    return project.runs / project.run_ids()[-1] / node_id


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name != "refusals"])
def test_a_scenario_gives_the_same_results(name, dask, tmp_path):
    found = []
    for words in ((), dask):
        with contextlib.closing(copy_scenario(name, tmp_path / str(len(found)))) as project:
            project.swaw = project.call
            ran = [
                run_step(project, step, *(words if "/.tree" in step["swaw"] else ()))
                for step in steps_of(project)
            ]
            assert project.events()[0]["call"]["dask"] == (words[1] if words else None)
        found.append([results(nodes) for nodes in ran if nodes])
        if name == "database":
            for nodes in found[-1]:
                del nodes["core/db/up"]["outputs"]["port"]  # The system picks it.
    assert found[0] == found[1]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_random_graphs_agree_with_the_oracle_and_with_a_local_run(project, cluster, dask, mode):
    script = (
        'echo "start $SWAW_NODE" >> "$NOTES/trace"; mkdir out; echo "$SWAW_NODE" > out/name\n'
        'for file in $SWAW_INPUT_A $SWAW_INPUT_B; do cat "$file/name" >> out/name; done\n'
        'echo "end $SWAW_NODE" >> "$NOTES/trace"'
    )
    project.env["NOTES"] = str(project.root)
    worlds = (random_world(100 * MODES.index(mode) + seed) for seed in range(2000, 2100))
    for world in [one for one in worlds if not expect(one, mode).refusals][:4]:
        shutil.rmtree(project.map)
        cluster.clear_notes()
        world.write(project, script)
        for node_id, node in world.nodes.items():
            if node.callable:
                producers = [one for one in node.requires if world.nodes[one].callable]
                inputs = {
                    name: {"from": one, "output": "out"}
                    for name, one in zip("ab", producers, strict=False)
                }
                order = {"order": node.order} if node.order else {}
                data = {"inputs": inputs, "outputs": {"out": "out"}}
                project.flow(node_id, requires=node.requires, **order, **data)
        expected = expect(world, mode)
        check_states(expected, both(project, (*dask, "-j", world.jobs), f"{world.target}/.{mode}"))
        seen_by_modules = (cluster.notes / "trace").read_text().splitlines()
        check_history(expected, map(str.split, seen_by_modules), world.jobs, eager=False)


@pytest.mark.slow
def test_every_kind_of_input_arrives_and_every_kind_of_file_returns(project, dask):
    space = project.home / "admin" / "context"
    project.write(space / "set" / "a b.txt", "resource\n")
    project.write(space / "elsewhere", "linked\n")
    (space / "set" / "link").symlink_to("../elsewhere")
    odd = "mkdir -p t/empty t/deep; echo x > t/deep/run; chmod 750 t/deep/run; : > t/zero"
    odd += "; ln -s deep/run t/link; ln -s /no/such t/dangling; echo y > \"t/$(printf '\\377')\""
    project.sh("core/a/tree", odd + '; ln -s "$PWD/t" absolute', outputs={"tree": "t"})
    project.sh("core/a/whole", "echo parent > own; mkdir -p kid", outputs={"all": "."})
    project.sh("core/a/whole/kid", "echo child > kept")
    for name in ("one", "two"):
        project.sh(f"core/a/parts/{name}", f"echo {name} > p.csv", outputs={"csv": "p.csv"})
    project.python(
        "core/a/use",
        "import json, os, shutil\n"
        "given = {k[11:]: v for k, v in os.environ.items() if k.startswith('SWAW_INPUT_')}\n"
        "shutil.copytree(given['TREE'], 'out/tree', symlinks=True)\n"
        "shutil.copytree(given['SET'], 'out/set')\n"
        "shutil.copy(given['ALL'] + '/own', 'out')\n"
        "shutil.copy(given['ONE_FILE'], 'out')\n"
        "parts = json.load(open(given['PARTS']))\n"
        "json.dump({k: open(v).read() for k, v in parts.items()}, open('out/parts', 'w'))\n"
        'print(\'{"level": "info", "message": "hi"}\', file=open(os.environ[\'SWAW_LOG\'], \'w\'))',
        inputs={
            "tree": {"from": "../tree", "output": "tree"},
            "all": {"from": "../whole", "output": "all"},
            "parts": {"from": "../parts", "output": "csv"},
            "set": {"space": "context", "path": "set"},
            "one-file": {"space": "context", "path": "set/a b.txt"},
        },
        outputs={"out": {"path": "out", "export": "result"}},
    )
    nodes = both(project, dask, "core/a/.tree")
    assert set(states(nodes).values()) == {"succeeded"}
    out, made = node_directory(project, "core/a/use/out"), node_directory(project, "core/a/tree")
    parts = {"core/a/parts/one": "one\n", "core/a/parts/two": "two\n"}
    assert json.loads((out / "parts").read_text()) == parts
    assert (out / "set" / "link").read_text() == "linked\n"
    assert (out / "tree" / "deep" / "run").stat().st_mode & 0o777 == 0o750
    assert os.readlink(made / "absolute") == str(made / "t")
    assert node_directory(project, "core/a/whole/kid/kept").exists()
    assert '"hi"' in project.call("runs", "logs", "last", "core/a/use", "--structured").out


def test_an_input_may_link_to_its_producers_other_files(project, dask):
    links = 'ln -s ../data t/near; ln -s "$PWD/data" t/far; ln -s /bin/sh t/system'
    project.sh("core/a/make", f"mkdir t; echo x > data; {links}", outputs={"t": "t"})
    read = 'cd "$SWAW_INPUT_T" && [ "$(cat near far)" = "x\nx" ] && [ -L system ]'
    project.sh("core/a/use", read, inputs={"t": {"from": "../make", "output": "t"}})
    assert set(states(project.tree("core/a/.tree", *dask)).values()) == {"succeeded"}


def test_a_retry_and_a_status_call_leave_their_files_for_the_next_call(project, dask):
    project.sh(
        "core/a/retry",
        'echo "$SWAW_ATTEMPT" >> seen; case $SWAW_ATTEMPT in 1) touch old; exit 1;;'
        " 2) rm old; exit 1;; esac; [ ! -e old ] && cp seen out",
        retries=2,
        retry_delay=0,
        outputs={"out": "out"},
    )
    script = 'if [ "$1" = check ]; then echo asked > note; exit 1; fi; mv note out'
    project.sh("core/a/asks", script, status=["check"], outputs={"out": "out"})
    project.sh("core/a/done", '[ "$1" = check ]', status=["check"])
    project.sh("core/a/empties", "[ -e f ] && rm f || ! touch f", retries=1, retry_delay=0)
    nodes = both(project, dask, "core/a/.tree")
    assert states(nodes)["done"] == "succeeded/up-to-date"
    assert node_directory(project, "core/a/retry/out").read_text() == "1\n2\n3\n"
    assert os.listdir(node_directory(project, "core/a/asks")) == ["out"]
    assert os.listdir(node_directory(project, "core/a/empties")) == []


def test_failures_have_the_same_reasons(project, dask):
    project.publish("#!/no/such/interpreter\n")
    project.skill("core/a/spawn", "acme/tools/tool", "tool")
    project.sh("core/a/exit", "echo why >&2; echo evidence > left; exit 7")
    project.sh("core/a/signal", "kill -USR1 $$")
    project.sh("core/a/missing", outputs={"out": "out"})
    project.sh("core/a/escapes", "ln -s /etc/passwd out", outputs={"out": "out"})
    assert states(both(project, dask, "core/a/.tree")) == {
        **{name: f"failed/{name}" for name in ("spawn", "exit", "signal")},
        **dict.fromkeys(("missing", "escapes"), "failed/missing-output"),
    }
    assert node_directory(project, "core/a/exit/left").read_text() == "evidence\n"
    assert project.call("runs", "logs", "last", "core/a/exit", "--stderr").out == "why\n"
