import contextlib
import shutil
import subprocess

import pytest

from swaw_async.api.names import MOST_NODES
from tests.support.terminal import Pty

SUMMARY = "Test: $(touch ran) `touch ran` (touch ran) [x]"


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """On a busy machine, the time limit would cut any list short."""
    monkeypatch.setattr("swaw_async.api.names._SCAN_SECONDS", 3600)


@pytest.fixture
def mapped(project):
    project.sh("core/ci/build")
    project.sh("core/ci/test", requires=["../build"])
    project.write(project.map / "core/ci/test/help.md", SUMMARY)
    (project.map / "core/ci/t$(touch ran)").mkdir()
    project.write("some-file.txt", "")
    return project


def offered(project, line, **options):
    result = project.call("complete", f"--line=swaw {line}", **options)
    assert (result.code, result.err) == (0, "")
    return [one.partition("\t")[0] for one in result.out.splitlines()]


def test_what_is_offered(mapped):
    assert mapped.call("space", "create", "data").code == 0
    for line, expected in {
        "comp": ["completion"],
        "cor": ["core/"],
        "core/c": ["core/ci/"],
        "core/.": ["core/.help"],
        "--json -j 2 core/ci/t": ["core/ci/test", "core/ci/test/"],
        "'core/ci/b": ["core/ci/build"],
        "core/ci/.tree.": ["core/ci/.tree.parent-success", "core/ci/.tree.no-structure"],
        "core/ci/.tree --fa": ["--fail-fast"],
        "core/ci/.tree --skip core/ci/": ["core/ci/build", "core/ci/test"],
        "core/ci/.tree --output=g": ["--output=grouped"],
        "core/ci/.tree --jobs ": [],
        "core/ci/.plan --mode p": ["parent-success"],
        "--fro": ["--from-run"],
        "--home ": [":files"],
        "core/ci/test --": [":files"],
        "core/ci/.tree -- ": [":files"],
        "runs re": ["resume", "replay"],
        "runs logs --attempt 2 last core/c": ["core/ci/"],
        "runs resume last --reu": ["--reuse-all"],
        "skill show core/h": ["core/helloworld"],
        "module publish ": [":files"],
        "mcp --allow core/c": ["core/ci/"],
        "skill expand core/c": ["core/ci/"],
        "space ls ex": ["export"],
        "space ls export ": [],
        "space sync da": ["data"],
        "space create da": [],
        "space mount more ": [":files"],
        "atoms load out a --mi": ["--missing"],
        "atoms compile src --missing w": ["warn"],
        "completion z": ["zsh"],
        "nonsense x": [],
        "runs nonsense ": [],
        "../": [],
        "core/../": [],
        "core/ci/.nonsense ": [],
    }.items():
        assert offered(mapped, line) == expected, line
    assert mapped.run_ids() == []


def test_run_ids_and_the_home_on_the_line(mapped, tmp_path):
    run_id = mapped.call("core/ci/build").run_id
    assert offered(mapped, "runs show ") == ["last", run_id]
    assert offered(mapped, "runs show ", cwd=tmp_path) == []
    elsewhere = {"cwd": tmp_path, "env": {"HOME": str(mapped.root)}}
    assert offered(mapped, "--home ~/.swaw runs show 0", **elsewhere) == [run_id]


def test_a_huge_directory_gives_a_bounded_answer(project):
    for number in range(MOST_NODES + 50):
        (project.map / f"core/wide/n{number}").mkdir(parents=True)
    found = offered(project, "check core/wide/n")
    assert (len(found), found[-1]) == (MOST_NODES + 1, "core/wide/n")
    assert offered(project, "check core/wide/n249") == ["core/wide/n249"]


def test_the_hidden_command_is_not_listed_or_suggested(project):
    assert "  complete " not in project.call("--help").out
    project.refused("complet", says="'completion'")


def shell(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("name", ["bash", pytest.param("zsh", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_tab_in_a_real_shell(mapped, name):
    start = {"bash": ["--norc", "--noprofile"], "zsh": ["-f"]}[name]
    setup = {"bash": "", "zsh": "autoload compinit; compinit -u -D; "}[name]
    mapped.write("script", mapped.call("completion", name).stdout)
    params = '{ target = { choices = ["prod"] }, file = { type = "path" } }'
    mapped.write("swaw.toml", f'[tasks.deploy]\nrun = "touch ran"\nparams = {params}')
    with contextlib.closing(Pty(120, 40)) as pty:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), pty.slave)
        env = mapped.env | {"TERM": "xterm", "HOME": str(mapped.root)}
        command = [shell(name), *start, "-i"]
        options = {"cwd": mapped.root, "env": env, "start_new_session": True}
        with subprocess.Popen(command, **options, **streams) as process:
            try:
                # Keys typed before the prompt would be echoed, and push the line over the edge.
                pty.type(f'{setup}eval "$(cat script)"; PS1="ready$((1+1)) "\n')
                pty.shows("ready2")
                pty.type("swaw core/c\t.tree --output=gr\t--skip core/ci/t\t-- some-f\t")
                pty.shows(
                    "swaw core/ci/.tree --output=grouped --skip core/ci/test -- some-file.txt"
                )
                pty.type("\x15swaw depl\ttar\tpr\tfi\tsome-f\t")
                pty.shows("swaw deploy target=prod file=some-file.txt")
            finally:
                process.kill()
    assert not (mapped.root / "ran").exists()


def run_script(project, *command):
    env = project.env | {"HOME": str(project.root), "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not (project.root / "ran").exists()
    return done.stdout.splitlines()


def test_fish(mapped):
    mapped.write("script", mapped.call("completion", "fish").stdout)
    lines = ("swaw check core/ci/t", "swaw runs ca", "swaw core/ci/test some-f")
    script = "source script" + "".join(f"; complete -C '{line}'" for line in lines)
    found = run_script(mapped, shell("fish"), "--no-config", "-c", script)
    assert found[0] == f"core/ci/test\t{SUMMARY}"
    assert [line.partition("\t")[0] for line in found[1:]] == ["cancel", "some-file.txt"]


@pytest.mark.slow
def test_powershell(mapped):
    mapped.write("script.ps1", mapped.call("completion", "powershell").stdout)
    script = """. ./script.ps1
    foreach ($line in 'swaw check core/ci/t', 'swaw runs show ', 'swaw core/ci/.tree --fa') {
        (TabExpansion2 $line $line.Length).CompletionMatches.CompletionText
    }"""
    found = run_script(mapped, shell("pwsh"), "-NoProfile", "-Command", script)
    assert found == ["core/ci/test", "last", "--fail-fast"]


def test_a_mistyped_word_suggests_the_nearest(project):
    project.sh("core/ci/test")
    (project.map / "plays").mkdir()
    for word, step in {
        "HeloWorld": "did you mean core/helloworld?",
        "cii": "did you mean core/ci/.tree?",
        "test": "did you mean core/ci/test?",
        "ci:test": "did you mean core/ci/test?",
        "ci/test": "did you mean core/ci/test?",
        "core/ci/tset": "did you mean core/ci/test?",
        "plays": "`swaw plays/.help`",
        "chekc": "did you mean 'check'?",
        "status": "`swaw runs list`",
        "replay": "`swaw runs replay`",
        ".tree": "a method follows its node",
        "qqqq": "swaw find",
    }.items():
        project.refused(word, says=step)
    project.refused("chekc", says="did you mean 'check'?", cwd=project.root.parent)
