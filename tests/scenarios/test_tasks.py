"""The scenario `tasks`, against its README and the justfile that it was ported from."""

import contextlib
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.scenarios.runner import SCENARIOS
from tests.support import Project
from tests.support.pages import code_blocks, swaw_commands

SCENARIO = SCENARIOS / "tasks"
(COMMANDS,) = code_blocks(SCENARIO / "README.md", "sh")
JUSTFILE, TASKS = ((SCENARIO / name).read_text() for name in ("justfile", "swaw.toml"))
MADE = (".env", ".swaw", "__pycache__", "dist", "public", "www", "faq.txt")


@pytest.fixture
def site(tmp_path):
    shutil.copytree(SCENARIO, tmp_path / "site", ignore=shutil.ignore_patterns(*MADE))
    with contextlib.closing(Project(tmp_path / "site", create=False)) as project:
        yield project


def files_in(root: Path) -> dict[str, bytes | None]:
    """An archive counts only by its name, since it holds the time."""
    return {
        str(path.relative_to(root)): None if path.suffix == ".zip" else path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not {".swaw", "__pycache__"} & set(path.parts)
    }


def test_the_port_has_the_same_twelve_names_and_help_texts():
    recipes = {name: text for text, name in re.findall(r"^# (.*)\n([a-z]+)", JUSTFILE, re.M)}
    tasks = tomllib.loads(TASKS)["tasks"]
    assert {name: task["help"] for name, task in tasks.items()} == recipes
    assert len(recipes) == 12


@pytest.mark.parametrize("line", [r".*\n", r".*\S.*\n"], ids=["all", "not blank"])
def test_the_port_has_at_most_1_3_times_the_lines(line):
    before, after = (len(re.findall(line, text)) for text in (JUSTFILE, TASKS))
    assert after <= 1.3 * before
    assert f"| {before} | {after} | {after / before:.2f} |" in (SCENARIO / "README.md").read_text()


def test_the_commands_of_the_readme_deploy_the_site(site):
    for words in swaw_commands(COMMANDS):
        result = site.call(*words)
        assert result.code == 0, result.out + result.err
    assert "<h1>Questions</h1>" in site.lines("www/prod/public/faq.html")
    assert not (site.root / "public").exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("just"), reason="needs just")
def test_just_gives_the_same_files_output_and_failure(site, tmp_path):
    other = Path(shutil.copytree(site.root, tmp_path / "other"))

    def compare(words: list[str], just: str, code: int) -> None:
        ours = site.call(*words)
        theirs = subprocess.run(
            shlex.split(just), cwd=other, env=site.env, capture_output=True, text=True
        )
        assert (ours.code, theirs.returncode) == (code, code), ours.err + theirs.stderr
        assert files_in(site.root) == files_in(other)
        # swaw gives the output of a prerequisite a label, and puts it on stderr.
        assert all(line in ours.out + ours.err for line in theirs.stdout.splitlines())

    for root in (site.root, other):
        (root / ".env").write_text("WWW=elsewhere\n")
    pairs = zip(swaw_commands(COMMANDS), re.findall("# (.*)", COMMANDS), strict=True)
    for words, just in pairs:
        if words:
            compare(words, just, 0)
    assert (site.root / "elsewhere/prod").is_dir()
    for root in (site.root, other):
        (root / "pages/hours.txt").unlink()
    compare(["deploy"], "just deploy", 1)
