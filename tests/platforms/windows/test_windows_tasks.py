"""Which shell a task gets on Windows."""

import os
import shutil
from pathlib import Path

import pytest

from tests.platforms.portable.programs import needs_sh

SYSTEM = os.path.join(os.environ.get("SYSTEMROOT", ""), "System32")


@pytest.fixture
def git(tmp_path):
    """The directory that the installer of Git for Windows puts on PATH, with `bin` beside it."""
    root, real = tmp_path / "Program Files" / "Git", Path(shutil.which("sh")).parent
    if not (real / "msys-2.0.dll").exists():
        pytest.skip("the sh on PATH cannot be copied")
    for name in ("cmd", "bin"):
        (root / name).mkdir(parents=True)
    (root / "cmd" / "git.exe").touch()
    for name in ("sh.exe", "bash.exe", "msys-2.0.dll"):
        shutil.copy(real / name, root / "bin")
    return root / "cmd"


def test_without_sh_a_task_is_refused_with_the_key_to_set(project, monkeypatch):
    project.write("swaw.toml", "[tasks]\none = 'echo 1'")
    # `exec` never looks in the current directory, so a file there is no sh.
    project.write("sh.exe", "")
    monkeypatch.chdir(project.root)
    project.refused("one", code="missing-shell", says="shell = ", env={"PATH": SYSTEM})


@needs_sh
@pytest.mark.parametrize("setting", ["", "shell = 'bash'", "path = ['tools']"])
def test_a_task_finds_the_shell_of_git_for_windows(project, git, setting):
    project.write("swaw.toml", f"{setting}\n[tasks]\none = 'echo $((1 + 2))'")
    result = project.call("one", env={"PATH": f'{SYSTEM};"{git}\\"'})
    assert (result.code, result.out) == (0, "3\n"), result.err


@needs_sh
def test_an_sh_on_path_wins_over_that_of_git(project, git):
    project.write("swaw.toml", "[tasks]\none = 'echo \"$PATH\"'")
    result = project.call("one", env={"PATH": f"{git};{project.env['PATH']}"})
    assert "Git/cmd" in result.out
    assert "Git/bin" not in result.out


def test_cmd_needs_no_sh_and_takes_no_arguments(project):
    project.write(
        "swaw.toml",
        "shell = ['cmd', '/c']\n[tasks.one]\nrun = 'echo %who%&& exit 4'\nparams.who = 'you'",
    )
    result = project.call("one", "who=me", env={"PATH": SYSTEM})
    assert (result.code, result.out) == (4, "me\r\n"), result.err
    project.refused("one", "--", "a&b", code="unused-arguments")


def test_a_script_of_several_lines_is_refused_for_cmd(project):
    project.write("swaw.toml", 'shell = ["cmd", "/c"]\n[tasks]\none = "echo 1\\necho 2"')
    project.refused("one", says="join its lines with &&")


@needs_sh
def test_sh_rewrites_a_posix_path_for_a_program_unless_told_not_to(project):
    project.write("show.py", "import sys; print(sys.argv[1])")
    project.write("swaw.toml", "[tasks]\none = 'exec python show.py'")
    assert project.call("one", "--", "/api").out.strip() != "/api"
    kept = project.call("one", "--", "/api", env={"MSYS2_ARG_CONV_EXCL": "*"})
    assert kept.out.strip() == "/api"


def test_cmd_gets_the_quotes_of_its_script(project):
    project.write("swaw.toml", "shell = ['cmd', '/c']\n[tasks]\none = 'echo \"a b\"'")
    assert project.call("one").out == '"a b"\r\n'
