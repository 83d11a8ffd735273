"""The scenario `samples`: after each change of its README, just the listed nodes run."""

import contextlib
import re
import shutil

import pytest

from tests.scenarios.runner import SCENARIOS
from tests.support import Project
from tests.support.pages import code_blocks, swaw_commands

SCENARIO = SCENARIOS / "samples"
README = (SCENARIO / "README.md").read_text()


@pytest.fixture
def lab(tmp_path):
    ignored = shutil.ignore_patterns(".swaw", "out")
    shutil.copytree(SCENARIO, tmp_path / "lab", ignore=ignored)
    with contextlib.closing(Project(tmp_path / "lab", create=False)) as project:
        yield project


def executed(lab, *words):
    result = lab.call(*words, "--json")
    assert result.code == 0, result.err
    nodes = result.json["nodes"]
    return {name.removeprefix("core/") for name, node in nodes.items() if node["attempts"]}


def replace(lab, name, old, new):
    text = (lab.root / name).read_text()
    assert old in text
    lab.write(name, text.replace(old, new))


def edit_a_mate(lab):
    replace(lab, "reads/S2_R2.fq", "@S2.1/2", "@S2.0/2\nGGGG\n+\nIIII\n@S2.1/2")


def edit_a_row(lab):
    replace(lab, "samples.csv", "007;control;20", "007;control;30")


def add_a_sample(lab):
    for mate in (1, 2):
        lab.write(f"reads/S4_R{mate}.fq", "@S4\nGATTACA\n+\nIIIIIII\n")
    replace(lab, "samples.csv", "S2;", "S4;late;20\nS2;")


def remove_a_sample(lab):
    for mate in (1, 2):
        (lab.root / f"reads/S3_R{mate}.fq").unlink()
    replace(lab, "samples.csv", "S3;treated;30\n", "")


@pytest.mark.slow
def test_each_change_runs_just_what_the_readme_lists_and_gives_a_clean_builds_report(lab):
    commands = swaw_commands(*code_blocks(SCENARIO / "README.md", "sh"))
    assert [len(executed(lab, *words)) for words in commands] == [22, 0, 0, 0]
    rows = re.findall(r"^\| [^|]+ \| (`.*) \|$", README, re.M)
    changes = edit_a_mate, edit_a_row, add_a_sample, remove_a_sample
    for change, row in zip(changes, rows, strict=True):
        before = lab.lines("out/report.txt")
        change(lab)
        assert executed(lab, "report") == set(re.findall("`(.*?)`", row))
        assert lab.lines("out/report.txt") != before
    report = lab.lines("out/report.txt")
    assert lab.lines("out/count/S3.txt") and "S3" not in "".join(report)
    shutil.rmtree(lab.root / "out")
    assert len(executed(lab, "report", "--no-cache")) == 23
    assert lab.lines("out/report.txt") == report


def test_the_readme_gives_the_files_length():
    assert f"of {len((SCENARIO / 'swaw.toml').read_text().splitlines())} lines" in README
