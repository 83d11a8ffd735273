"""The scenarios and this repository's own tasks declare all that they do."""

import contextlib
import shlex
import shutil
import socket
import subprocess

import pytest

from tests.scenarios.runner import NAMES, SCENARIOS, copy_scenario, set_up_the_batch, steps_of
from tests.support import REPOSITORY, Project
from tests.support.auditing import assert_clean, audit, needs_strace

pytestmark = [needs_strace, pytest.mark.slow]


@contextlib.contextmanager
def copy_of_tasks(name, directory):
    made = shutil.ignore_patterns(".swaw", ".env", "out", "dist", "public", "www")
    shutil.copytree(SCENARIOS / name, directory, ignore=made)
    with contextlib.closing(Project(directory, create=False)) as project:
        yield project


@pytest.mark.parametrize("name", NAMES)
def test_each_step_of_a_scenario(name, tmp_path):
    with contextlib.closing(copy_scenario(name, tmp_path / name)) as project:
        for step in (step for step in steps_of(project) if "refused" not in step):
            words = shlex.split(step["swaw"])
            if "copy" in step:
                shutil.copyfile(*(project.root / one for one in step["copy"]))
            if "/.tree" in words[0] or words[0] == "runs":
                assert audit(project, *words) == [], step
                assert project.record()["result"]["exitCode"] == step.get("exit", 0)
            else:
                assert project.call(*words).code == 0
        assert project.record()["audit"]["traced"]


@pytest.mark.parametrize(
    ("name", "calls"),
    [("samples", ["report", "report"]), ("tasks", ["ci", "rebuild", "deploy", "ci", "clean"])],
)
def test_the_tasks_of_a_scenario(name, calls, tmp_path):
    with copy_of_tasks(name, tmp_path / name) as project:
        for task in calls:
            assert_clean(project, task)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="there is no Redis on PATH")
def test_the_tests_against_a_service(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    with copy_of_tasks("dev-loop", tmp_path / "shop") as project:
        assert_clean(project, "test", f"db_port={port}")


def test_the_batch_of_500(tmp_path):
    with contextlib.closing(copy_scenario("batch", tmp_path / "batch")) as project:
        set_up_the_batch(project)
        assert_clean(project, "core/rainfall/.tree")


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a clone")
def test_the_tasks_of_this_repository(tmp_path):
    """In a copy, where `setup` finds this environment up to date, and so installs nothing."""
    root = tmp_path / "clone"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=REPOSITORY, text=True)
    for name in tracked.split("\0")[:-1]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, root / name)
    # ruff goes by .gitignore only in a repository, and would read what the demo publishes.
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    (root / ".venv").mkdir()
    for name in ("bin", "lib", "pyvenv.cfg"):
        (root / ".venv" / name).symlink_to(REPOSITORY / ".venv" / name)
    stamp = subprocess.check_output('echo "$(pwd) $(cksum <pyproject.toml)"', shell=True, cwd=root)
    (root / ".venv/installed-dev").write_bytes(stamp)
    with contextlib.closing(Project(root, create=False)) as project:
        for words in ("test -- tests/protocol/test_events.py", "format demo"):
            result = project.swaw("--audit", *words.split())
            assert result.code == 0, result.out + result.err
            assert " nodes: 0 errors, 0 warnings\n" in result.err
