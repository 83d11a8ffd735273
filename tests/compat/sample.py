"""A project that uses every stored format, and Runs that end in every way.

The recorder has a release write it. The tests have today's code write it, to compare the fields.
"""

import contextlib
import io
import tarfile

from tests.support import finish, wait_until

# Once this file is in the project, the nodes that failed or waited for it succeed.
FIXED = "fixed"
_FEW_FILES = ("sh", "-c", 'ulimit -n 64; exec "$@"', "sh")
_BUILD = """
cat "$P"/src/*.txt > app.txt
mkdir -p site/empty; cp app.txt site/index.txt; echo : > site/run; chmod +x site/run
echo built; echo careful >&2; echo '{"level": "info", "message": "built"}' >> "$SWAW_LOG"
"""
_TEST = f"""
cp "$SWAW_INPUT_SITE/index.txt" report.txt; echo testing
[ -e "$P/{FIXED}" ] || {{ echo '1 != 2' >&2; exit 3; }}
"""
_VARIABLES = """
for name in HOME HARNESS_USER_HOME PROJECT_DIR CALLER_DIR RUN_ID RUN_DIR NODE NODE_DIR ATTEMPT LOG
do printenv "SWAW_$name" > /dev/null && echo "$name"; done > names.txt
"""
_WAIT = f'echo waiting; [ -e "$P/{FIXED}" ] || exec sleep 100'
_ATOMS = """
method Deploy {
  id: "@ship/method-deploy"
  requires: [@ship/term-artifact]
  enhances: [@ship/method-rush]
}
method Rush {
  id: "@ship/method-rush"
  conflicts: [@ship/method-deploy]
}
term Artifact {
  id: "@ship/term-artifact"
  claim: "What a build leaves."
}
"""


def succeed(project, *words):
    result = project.call(*words)
    assert result.code == 0, f"swaw {' '.join(map(str, words))}: {result.err}"
    return result


def write_sample(project):
    """Fills an empty project. Gives the user and the id of each Run, by a name for it."""
    succeed(project, "init")
    # A new user gets a copy of the map, but not of the spaces that it will come to read.
    succeed(project, "core/admin/user/create", "alice")
    _write_pipeline(project)
    _write_faults(project)
    _write_waiting_nodes(project)
    _write_tools(project)
    _write_batch(project)
    project.write("corpus/ship.prime", _ATOMS)
    succeed(project, "atoms", "compile", "corpus", "-o", "compiled")
    succeed(project, "pack", "core/tools", "-o", "tools.pack")
    runs = {"user-created": project.run_ids()[0], **_ended_runs(project), **_stopped_runs(project)}
    other = succeed(project, "--user", "alice", "core/helloworld", "Alice").run_id
    named = {name: {"user": "admin", "id": run_id} for name, run_id in runs.items()}
    return named | {"node-of-second-user": {"user": "alice", "id": other}}


def _write_pipeline(project):
    project.write("src/a.txt", "first\n")
    project.write(project.map / "core/ci/help.md", "Build and test\n")
    project.write(project.map / "core/ci/build/help.md", "Build the app\n")
    project.write(project.map / "core/ci/build/help.zh.md", "构建应用\n")
    project.sh(
        "core/ci/build",
        _BUILD,
        sources=["src/*.txt"],
        cache={"env": ["COMPAT_COMPILER"]},
        outputs={"app": "app.txt", "site": {"path": "site", "export": "site"}},
    )
    site = {"site": {"from": "../build", "output": "site"}}
    project.sh("core/ci/test", _TEST, inputs=site, outputs={"report": "report.txt"})
    project.sh("core/ci/publish", requires=["../test", "core/helloworld"], cleanup="../tidy")
    project.sh("core/ci/tidy")
    flaky = 'echo "attempt $SWAW_ATTEMPT"; [ "$SWAW_ATTEMPT" = 2 ]'
    project.sh("core/ci/flaky", flaky, retries=1, retry_delay="1ms")
    project.sh("core/ci/current", status=["--check"])
    project.sh("core/ci/nightly", when={"platform": ["linux"], "env": {"COMPAT_NIGHT": "1"}})
    project.sh("core/ci/optional")
    project.sh(
        "core/ci/variables",
        _VARIABLES,
        outputs={"names": "names.txt", "source": {"collect": "src/a.txt"}},
        kind="method",
        order="parent-success",
        timeout="10m",
        pools={"db": 1},
        env={"MODE": "release"},
        secrets=["COMPAT_TOKEN"],
        local=True,
        resources={"GPU": 1},
        path_args=[1, "-o"],
        see_also=["../build"],
    )
    project.sh("core/ci/variables/child")
    project.flow("support/checks", includes=["core/ci/current", "core/helloworld"])


def _write_faults(project):
    project.sh("core/faults/timeout", "exec sleep 100", timeout="20ms")
    project.sh("core/faults/signal", "kill -KILL $$")
    project.sh("core/faults/missing-output", outputs={"file": "file"})
    project.publish("#!/no/such/interpreter\n", "acme/tools/broken", name="broken")
    project.skill("core/faults/spawn", "acme/tools/broken", "broken")
    file = {"file": {"from": "../produce", "output": "file"}}
    project.sh("core/faults/produce", "echo good > file", outputs={"file": "file"})
    # With -C it is never reused, so every resume spoils the file anew.
    spoil = ("-C", ".", "sh", "-c", 'echo bad >> "$SWAW_INPUT_FILE"')
    project.exec("core/faults/spoil", *spoil, inputs=file)
    project.sh("core/faults/changed", inputs=file, requires=["../spoil"])
    project.sh("core/stop/first", "exit 1")
    project.sh("core/stop/second", enhances=["../first"])


def _write_waiting_nodes(project):
    project.sh("core/hold/first", "echo first > file", outputs={"file": "file"})
    project.sh("core/hold/wait", _WAIT, requires=["../first"])
    file = {"file": {"from": "../first", "output": "file"}}
    copy = 'cp "$SWAW_INPUT_FILE" copy'
    project.sh("core/hold/last", copy, requires=["../wait"], inputs=file, outputs={"copy": "copy"})
    project.sh("core/wait", _WAIT)


def _write_tools(project):
    project.write("shout.sh", '#!/bin/sh\necho "$MARK$*" | tr a-z A-Z | tee shout.txt\n')
    succeed(project, "skill", "add", "core/tools/shout", "--script", "shout.sh", "--", "hello")
    project.flow("core/tools/shout", env={"MARK": "!"}, outputs={"text": "shout.txt"})
    project.sh("core/tools/ready", status=["--check"], requires=["../shout"])


def write_remote(project, **texts):
    """Writes the archive that the space `samples` mounts."""
    with tarfile.open(project.root / "remote.tar", "w") as archive:
        for name, text in texts.items():
            member = tarfile.TarInfo(f"{name}.csv")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def _write_batch(project):
    succeed(project, "space", "create", "notes")
    project.write(project.home / "admin/spaces/notes/note.txt", "a note\n")
    succeed(project, "space", "mount", "sources", "src")
    write_remote(project, a="1\n")
    succeed(project, "space", "mount", "samples", "tar::remote.tar")
    succeed(project, "space", "sync")
    # The second revision puts a retired one on record.
    write_remote(project, a="1\n", b="2\n3\n")
    succeed(project, "space", "sync")
    project.sh("core/templates/copy", 'cat "$SWAW_INPUT_ITEM" > rows', outputs={"rows": "rows"})
    over = ("--over", "samples:*.csv", "--at", "core/survey/copies")
    succeed(project, "skill", "expand", "core/templates/copy", *over)
    inputs = {
        "parts": {"from": "../copies", "output": "rows"},
        "note": {"space": "notes", "path": "note.txt"},
        "source": {"space": "sources", "path": "a.txt"},
    }
    gather = 'test -s "$SWAW_INPUT_PARTS" && cat "$SWAW_INPUT_NOTE" "$SWAW_INPUT_SOURCE" > all'
    project.sh("core/survey/gather", gather, inputs=inputs, outputs={"all": "all"})


def _ended_runs(project):
    def run(*words):
        project.call(*words)
        return project.run_ids()[-1]

    pipeline = ("core/ci/.tree", "--skip", "core/ci/optional")
    # Too few descriptors for so many jobs is what puts a notice in the journal.
    project.swaw(*pipeline, "-j", "50", prefix=_FEW_FILES)
    runs = {"tree-failed": project.run_ids()[-1]}
    runs["tree-cached"] = run(*pipeline, "--timeout", "10m", "--output", "errors")
    project.write("src/a.txt", "second\n")
    runs["tree-resumed"] = run("runs", "resume", "last", "--rerun", "core/ci/current")
    runs["node-failed"] = run("--from-run", "last", "core/ci/test")
    runs["node-succeeded"] = run("core/tools/shout", "wörld", "𝄞")
    runs["tree-of-batch"] = run("core/survey/.tree.no-structure", "--closed", "--", "extra")
    runs["tree-replayed"] = run("runs", "replay", "last")
    runs["tree-of-faults"] = run("core/faults/.tree.parent-success")
    runs["tree-failed-fast"] = run("core/stop/.tree", "--fail-fast")
    runs["tree-of-playbook"] = run("support/checks/.tree")
    return runs


def waiting_run(project, earlier):
    """The id of the Run, other than the `earlier` ones, once its module has begun to wait."""

    def found():
        for run_id in set(project.run_ids()) - set(earlier):
            for log in (project.runs / run_id / "_logs").glob("*~wait.1.stdout"):
                if log.read_bytes() == b"waiting\n":
                    return run_id
        return None

    return wait_until(found)


@contextlib.contextmanager
def live_run(project, target):
    """Gives the supervisor and the id of a Run that waits. The block must end it."""
    earlier = project.run_ids()
    supervisor = project.popen(target)
    yield supervisor, waiting_run(project, earlier)
    finish(supervisor)


def _stopped_runs(project):
    runs = {}
    with live_run(project, "core/hold/.tree") as (_, runs["tree-cancelled"]):
        succeed(project, "runs", "cancel", runs["tree-cancelled"])
    # Reading a Run whose supervisor died settles it, so these come last.
    for name, target in (("tree", "core/hold/.tree"), ("node", "core/wait")):
        with live_run(project, target) as (supervisor, runs[f"{name}-interrupted"]):
            supervisor.kill()
    return runs
