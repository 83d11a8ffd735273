"""swaw as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import REPOSITORY


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_a_tree(origin, tmp_path):
    source, venv, project = tmp_path / "source", tmp_path / "venv", tmp_path / "project"
    shutil.copytree(REPOSITORY / "swaw_async", source / "swaw_async")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
        (requirement,) = source.glob("dist/*.whl")
    else:
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
        for words in (["init"], ["add", "."], ["commit", "-m", "x"]):
            run("git", *identity, *words, cwd=source)
        requirement = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are lent from this environment, so the test needs no network.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(venv / "bin/python", "-m", "pip", "--isolated", "install", *offline, requirement)
    shutil.rmtree(source)

    project.mkdir()
    here = {"cwd": project, "env": {"PATH": f"{venv}/bin:{os.defpath}", "HOME": str(tmp_path)}}
    assert str(site) in run("python", "-c", "import swaw_async; print(swaw_async.__file__)", **here)
    run("swaw", "init", **here)
    run(
        "swaw",
        "skill",
        "add",
        "core/ci/build",
        "--requires",
        "core/helloworld",
        "--",
        "echo",
        "built",
        **here,
    )
    try:
        shown = run("swaw", "core/ci/.tree", **here)
    finally:
        run("swaw", "host", "stop", **here)
    assert shown == "[core/helloworld] Hello, World!\n[core/ci/build] built\n"
