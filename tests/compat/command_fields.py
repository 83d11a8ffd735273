"""Makes the sample project print every JSON document, and reads those that it stores."""

import json
import shlex
import zipfile

from tests.compat.fields import Fields
from tests.compat.sample import live_run, succeed, write_remote


class _Printed(Fields):
    def __init__(self, project):
        super().__init__()
        self.project = project

    def call(self, command, words="", code=0):
        """`command` is what the fields are listed under; `words` follow it."""
        result = self.project.call(*shlex.split(f"{command} {words}"))
        assert result.code == code, f"swaw {command} {words}: {result.err}"
        return self.add(f"swaw {command}", result.json)


def printed_fields(project):
    printed = _Printed(project)
    for part in (_maps, _runs, _history, _skills, _packs, _spaces, _atoms, _findings):
        part(printed)
    return printed.to_json()


def _maps(printed):
    printed.call("init --json")
    printed.call("core/.help --json", "2")
    printed.call("find --json", "build")
    printed.call("core/ci/.plan --json", "--skip core/ci/optional -- extra")
    printed.call("core/survey/.plan --format json")
    printed.call("simulate --json", "core/ci --fail core/ci/test -j 1")
    for node in ("core/ci", "core/ci/variables", "core/ci/build", "core/ci/test"):
        printed.call("skill show --json", node)


def _runs(printed):
    printed.call("--json core/ci/build")
    printed.call("core/ci/.tree --json", code=1)
    printed.call("runs resume --json", "last", code=1)
    printed.call("runs replay --json", "last", code=1)
    lines = printed.project.call("core/ci/.tree", "--events").out.splitlines()
    printed.add_events("swaw core/ci/.tree --events", map(json.loads, lines))


def _history(printed):
    printed.call("runs list --json", "--all")
    for run_id in printed.project.run_ids():
        printed.call("runs show --json", run_id)
        printed.call("runs show --format trace", run_id)
    printed.call("runs show --format json", "last")
    succeed(printed.project, "--no-cache", "core/ci/build")
    for stream in ("", "--stderr", "--structured"):
        printed.call("runs logs --json", f"last {stream}")
    with live_run(printed.project, "core/hold/.tree"):
        printed.call("runs cancel --json", "last")
    printed.call("runs prune --json", "--keep 1")


def _skills(printed):
    printed.call("skill add --json", "core/new --summary New --requires ../helloworld -- true")
    printed.call("module publish --json", "shout.sh --id acme/tools/shout --version 1.0.0")
    for command in ("sync", "list", "verify"):
        printed.call(f"module {command} --json")


def _packs(printed):
    printed.call("pack --json", "core/tools -o again.pack")
    succeed(printed.project, "--home", "other/.swaw", "init")
    printed.call("unpack --json", "again.pack --yes --home other/.swaw")


def _spaces(printed):
    project = printed.project
    printed.call("space list --json")
    printed.call("space ls --json", "export site")
    printed.call("space path --json", "notes note.txt")
    printed.call("space create --json", "more")
    printed.call("space verify --json")
    printed.call("space remove --json", "more")
    write_remote(project, b="changed\n", c="4\n")
    printed.call("space mount --json", "fresh tar::remote.tar")
    printed.call("space sync --json", "fresh")
    # Between them, these expansions add, remove, update and keep a copy, and meet an edited one.
    expand = "core/templates/copy --over notes:*.txt --at core/noted"
    notes = project.home / "admin/spaces/notes"
    project.write(notes / "gone.txt", "")
    printed.call("skill expand --json", expand)
    (notes / "gone.txt").unlink()
    printed.call("skill expand --json", expand)
    project.write(project.map / "core/templates/copy/help.md", "Copy a file\n")
    printed.call("skill expand --json", expand)
    project.write(project.map / "core/noted/note.txt/help.md", "Edited\n")
    printed.call("skill expand --json", expand)


def _atoms(printed):
    printed.call("atoms check --json", "corpus")
    for out in ("compiled", "compiled-anew"):
        printed.call("atoms compile --json", f"corpus -o {out}")
    printed.call("atoms load --json", "compiled deploy --enhance --content")
    printed.call("atoms graph --json", "corpus")
    printed.call("atoms graph --format json", "compiled")


def _findings(printed):
    """Breaks the project, so it comes last."""
    project = printed.project
    project.sh("core/loop/a", requires=["../b"])
    project.sh("core/loop/b", requires=["../a"])
    project.write(project.map / "core/malformed/flow.toml", "schema = [\nnot toml")
    printed.call("check --json", code=1)
    printed.call("core/loop/.tree --json", code=1)
    (project.root / "remote.tar").unlink()
    printed.call("space sync --json", "fresh", code=1)
    (manifest,) = project.home.glob("admin/modules/acme/tools/shout/*/*/*.json")
    manifest.unlink()
    printed.call("module verify --json", code=1)


def host_fields(project):
    """These commands exist only in a real process."""
    fields = Fields()

    def call(command, *words):
        result = project.swaw(*command.split(), *words, env={"SWAW_NO_HOST": "0"})
        assert result.code == 0, f"swaw {command}: {result.err}"
        fields.add(f"swaw {command}", result.json)

    try:
        call("host start --json")
        call("host status --json")
    finally:
        call("host stop --json", "--force")
    call("host pin --json")
    call("host unpin --json")
    return fields.to_json()


def stored_fields(project):
    """`cache/` is left out, since it is disposable."""
    fields = Fields()
    for pattern in (
        "*/runs/*/run.json",
        "*/runs/*/plan.json",
        "*/user.json",
        "admin/modules/**/swaw-harness.module.json",
        "admin/map/**/.batch.json",
        "admin/spaces/.mounts/*.json",
        "admin/spaces/samples/*.json",
    ):
        for file in project.home.glob(pattern):
            document = json.loads(file.read_bytes())
            # Both kinds of Run have a run.json, and a field of one must not pass for the other's.
            fields.add(document["schema"].partition("/")[0], document)
    for journal in project.home.glob("*/runs/*/events.jsonl"):
        fields.add_events("swaw.async.events", map(json.loads, journal.read_bytes().splitlines()))
    with zipfile.ZipFile(project.root / "tools.pack") as pack:
        fields.add("swaw.async.pack", json.loads(pack.read("swaw-pack.json")))
    return fields.to_json()
