"""Runs the steps of a scenario's `expected.toml` on a copy of it."""

import runpy
import shlex
import shutil
import tomllib

from tests.support import REPOSITORY, Project, states

SCENARIOS = REPOSITORY / "scenarios"
NAMES = sorted(path.parent.name for path in SCENARIOS.glob("*/expected.toml"))
_STEP_KEYS = {"swaw", "copy", "exit", "refused", "says", "exports"}


def copy_scenario(name, directory, via="no-host"):
    """Like a fresh clone: without what a Run in the checkout may have left."""

    def ignored(parent, names):
        return set(names) - {"map", "author"} if parent.endswith("admin") else ()

    shutil.copytree(SCENARIOS / name, directory, ignore=ignored)
    return Project(directory, via, create=False)


def set_up_the_batch(project):
    shutil.rmtree(project.root / "readings", ignore_errors=True)
    runpy.run_path(str(project.root / "generate.py"))
    for line in (
        "module sync",
        "space mount readings readings",
        "skill expand core/templates/station --over readings:*.csv --at core/rainfall/stations",
    ):
        assert project.call(*line.split()).code == 0


def steps_of(project):
    return tomllib.loads((project.root / "expected.toml").read_text())["step"]


def run_step(project, step, *extra_words):
    """Checks the step, and returns the nodes of its Run if it made one."""
    words = [*shlex.split(step["swaw"]), *extra_words]
    if "copy" in step:
        shutil.copyfile(*(project.root / name for name in step["copy"]))
    if "refused" in step:
        project.refused(*words, code=step["refused"], says=step["says"])
        return None
    result = project.swaw(*words)
    assert result.code == step.get("exit", 0), result.out + result.err
    for text in step.get("says", ()):
        assert text in result.out + result.err
    for name in step.get("exports", ()):
        assert (project.home / "admin" / "export" / name).stat().st_size > 0
    expected = {node: key for key in step.keys() - _STEP_KEYS for node in step[key]}
    if not expected:
        return None
    nodes = project.record(result.run_id)["nodes"]
    assert states(nodes) == expected, result.out + result.err
    return nodes
