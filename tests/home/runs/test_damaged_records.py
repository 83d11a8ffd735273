"""A Run's files with one wrong value: every command answers, or says what is damaged."""

import json
import random
import shutil

import pytest

from swaw_async.home.runs.store import RunStore
from swaw_async.mcp.results import status_page
from swaw_async.protocol.errors import Refusal
from swaw_async.web.runs.views import run_view
from tests.support.damage import damages_of

TASKS = """
[tasks.split]
outputs = ["parts/"]
sources = []
run = "mkdir -p parts; echo 1 >parts/a.txt"

[tasks.part]
each = { from = "split", files = "parts/${name}.txt" }
run = "echo $name"

[tasks.check]
requires = ["part"]
params.level = { default = "1" }
secrets = ["TOKEN"]
retries = 1
retry-delay = 0
run = "echo no >&2; exit 3"

[tasks.last]
requires = ["check"]
run = ":"
"""
READERS = (
    ("runs", "list"),
    ("runs", "show", "last"),
    ("runs", "show", "last", "--json"),
    ("runs", "show", "last", "--format", "junit"),
    ("runs", "show", "last", "--format", "trace"),
    ("runs", "show", "last", "--format", "svg"),
    ("runs", "show", "last", "--format", "wfformat"),
    ("runs", "logs", "last"),
    ("runs", "logs", "last", "core/check", "-f"),
    ("runs", "resume", "last"),
    ("runs", "replay", "last"),
)
FILES = ("run.json", "plan.json", "events.jsonl")


@pytest.fixture
def recorded(project):
    project.write("swaw.toml", TASKS)
    return project.runs / project.call("last").run_id


def make_dead(directory):
    """Leaves the files as a supervisor does that is killed during its last node."""
    document = json.loads((directory / "run.json").read_bytes())
    del document["nodes"], document["counts"]
    document["result"] = dict.fromkeys(document["result"]) | {"state": "running"}
    (directory / "run.json").write_text(json.dumps(document))
    lines = (directory / "events.jsonl").read_bytes().splitlines(keepends=True)
    (directory / "events.jsonl").write_bytes(b"".join(lines[:-3]))


def bugs_in_reading(project, directory):
    for words in READERS:
        result = project.call(*words)
        if "has a bug" in result.err or "Traceback" in result.err:
            yield f"{' '.join(words)}: {result.err[-600:]}"
        for run_id in set(project.run_ids()) - {directory.name}:
            shutil.rmtree(project.runs / run_id)
    try:
        record = RunStore(project.open().layout).find("last")
        run_view(record)
        status_page(record, 0, {})
    except Refusal as refusal:
        assert refusal.code == "damaged-run"


def bugs_with_damage(project, directory, name, count):
    whole = {one: (directory / one).read_bytes() for one in FILES}
    damages = list(damages_of(whole[name], has_lines=name.endswith("l")))
    for label, damaged in random.Random(1).sample(damages, min(count, len(damages))):
        for one, raw in (whole | {name: damaged()}).items():
            (directory / one).write_bytes(raw)
        yield from (f"{label}; {bug}" for bug in bugs_in_reading(project, directory))


@pytest.mark.parametrize("count", [2, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_dead", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_no_wrong_value_is_taken_for_a_bug(project, recorded, name, is_dead, count):
    if is_dead:
        make_dead(recorded)
    assert list(bugs_with_damage(project, recorded, name, count)) == []
    assert project.call("runs", "prune", "--keep", "0", "--json").json["removed"] == [recorded.name]


def test_a_replay_names_the_plan_that_it_cannot_read(project, recorded):
    plan = json.loads((recorded / "plan.json").read_bytes())
    del plan["nodes"][0]["moduleRelease"]["version"]
    (recorded / "plan.json").write_text(json.dumps(plan))
    says = ["no plan.json that can be read", "swaw run last"]
    project.refused("runs", "replay", "last", code="damaged-run", says=says)
    assert "failed     core/check" in project.call("runs", "show", "last").out


def test_a_resume_names_the_call_that_it_cannot_read(project, recorded):
    journal = recorded / "events.jsonl"
    journal.write_text(journal.read_text().replace('"callerDir"', '"callerDjr"'))
    project.refused("runs", "resume", "last", code="damaged-run", says="no journal of its call")


def test_an_id_in_a_damaged_record_makes_no_directory_elsewhere(project, recorded):
    make_dead(recorded)
    for name in ("plan.json", "events.jsonl"):
        file = recorded / name
        file.write_text(file.read_text().replace("core/check", "../../../../escaped"))
    assert "interrupted" in project.call("runs", "show", "last").out
    assert not (project.root / "escaped").exists()
