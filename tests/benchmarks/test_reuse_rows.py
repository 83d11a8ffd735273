"""The rows about reuse count only the expected hits, and give swaw and turbo the same work."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.bench import Bench
from benchmarks.graphs import Graph, Step
from benchmarks.packages import make_packages, task_graph, write_packages
from benchmarks.projects import Project
from benchmarks.report import Report
from benchmarks.reuse_rows import allocated_bytes
from benchmarks.rows import ROWS
from benchmarks.timing import ENVIRONMENT, Invalid, time_once
from benchmarks.turbo import turbo_entrants

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the benchmarks need POSIX")


@pytest.fixture
def run_row(tmp_path, capsys):
    def run(name):
        ROWS[name](Bench(tmp_path, Report(judges=False), True, None, None))
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "line"),
    [
        ("one-node", r"swaw --no-host / python -c pass +[\d.]+ x +at most 16 x"),
        ("hits", r"all hits / --no-cache +[\d.]+ x +at most 0.5 x\n.* no cache key +[\d.]+ x\n"),
        ("hit-disk", r"disk added by 20 hits +[\d.]+ MB +at most 5 MB"),
        ("each-files", r"plan +[\d.]+ s .*\n(.*\n)?  run +[\d.]+ s"),
        ("each-scale", r"run 1,000 / run 100 +[\d.]+ x +at most 12 x"),
    ],
)
def test_a_row_shows_its_figure_and_target(run_row, row, line):
    assert re.search(line, run_row(row))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what a process read")
def test_the_bytes_read_include_the_hashing_of_a_new_output(run_row):
    without_cache, miss, _hit = map(float, re.findall(r"([\d.]+) GB +at", run_row("input-reads")))
    quick_size_gb = 0.01
    assert min(without_cache, miss) >= quick_size_gb


@pytest.mark.slow
def test_without_turbo_only_swaw_is_timed(run_row, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "turbo" else which(name))
    assert re.fullmatch(
        r" +swaw +[\d.]+ s .*\n +swaw / turbo +not measured\n", run_row("unchanged")
    )


@pytest.mark.slow
def test_a_run_with_other_hits_than_expected_has_no_time(tmp_path):
    steps = [Step("cached", "all", flow="cache = true\n"), Step("plain", "all")]
    project = Project(tmp_path, Graph("pair", "true", steps))
    time_once(project.run_with_hits("x", "--no-host", hits=[]))
    time_once(project.run_with_hits("x", "--no-host", project.ids[:1]))
    for wrong_hits in ([], project.ids):
        with pytest.raises(Invalid, match="did not do all"):
            time_once(project.run_with_hits("x", "--no-host", wrong_hits))


def test_disk_counts_a_copy_but_no_hard_link_or_hole(tmp_path):
    size = 1 << 20
    (tmp_path / "first").write_bytes(os.urandom(size))
    os.link(tmp_path / "first", tmp_path / "link")
    (tmp_path / "hole").touch()
    os.truncate(tmp_path / "hole", size)
    (tmp_path / "below").mkdir()
    shutil.copy(tmp_path / "first", tmp_path / "below" / "copy")
    assert round(allocated_bytes(tmp_path) / size) == 2


def test_a_launcher_is_not_timed_as_turbo(tmp_path, monkeypatch):
    (tmp_path / "turbo").write_text("#!/usr/bin/env node\n")
    (tmp_path / "turbo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Invalid, match="native binary"):
        turbo_entrants(tmp_path / "project", make_packages(1, 1))


@pytest.mark.skipif(not shutil.which("turbo"), reason="turbo is not installed")
def test_turbo_has_the_same_work_and_a_miss_has_no_time(tmp_path):
    packages = make_packages(3, 6)
    graph = task_graph(packages)
    project = Project(tmp_path, graph)
    write_packages(project.directory, packages)
    time_once(project.run_with_hits("swaw", "--no-host", hits=[]))
    (turbo,) = turbo_entrants(tmp_path / "turbo", packages)
    time_once(turbo)

    dry_run = [*turbo.command, "--dry=json"]
    planned = json.loads(subprocess.check_output(dry_run, cwd=turbo.directory, env=ENVIRONMENT))
    tasks = {task["taskId"].replace("#", "-"): task for task in planned["tasks"]}
    assert set(tasks) == {step.name for step in graph.steps}
    for step in graph.steps:
        task = tasks[step.name]
        assert task["command"] == step.arguments[-1]
        assert {one.replace("#", "-") for one in task["dependencies"]} == set(step.parents)
        assert set(task["inputs"]) == {"package.json", "src/d0/s0.txt", "src/d0/s1.txt"}
    last_build = "packages/p02/dist/sums"
    assert (turbo.directory / last_build).read_text() == (
        project.directory / last_build
    ).read_text()

    (turbo.directory / "packages/p02/src/d0/s0.txt").write_text("changed")
    with pytest.raises(Invalid, match="did not do all"):
        time_once(turbo)
