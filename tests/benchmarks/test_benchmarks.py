"""The benchmark command counts only complete work, and judges what it measures."""

import os
import shutil
import subprocess
import sys

import pytest

from benchmarks.graphs import Graph, Step, layered, workflow
from benchmarks.peers import PEERS, peer_entrants
from benchmarks.report import Report
from benchmarks.timing import Entrant, Invalid, Timing, race, time_once
from tests.support import REPOSITORY

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the benchmarks need POSIX")


@pytest.mark.slow
def test_a_row_runs_from_the_command_line(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "plan-no-host", "--quick", "--keep", tmp_path]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "swaw --no-host / snakemake -n" in done.stdout
    assert len(list(tmp_path.glob("*/swaw/.swaw/admin/map/core/graph/*/*/skill.toml"))) == 100


@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_runs_every_step_in_order_every_time(tmp_path, peer):
    if not shutil.which(peer):
        pytest.skip(f"{peer} is not installed")
    # Each directory can be made only after its parent, and only once.
    made = tmp_path / "made"
    steps = [
        Step("n2", "all", ("n1",), (f"{made}/a/b",)),
        Step("n1", "all", ("n0",), (f"{made}/a",)),
        Step("n0", "all", (), (str(made),)),
    ]
    (entrant,) = peer_entrants(tmp_path, Graph("chain", "mkdir", steps), [peer], 2)
    for _ in range(2):
        time_once(entrant)
        assert (made / "a" / "b").is_dir()
        shutil.rmtree(made)


def test_entrants_take_turns_and_a_slow_one_runs_once(tmp_path):
    def entrant(name, slow=False):
        return Entrant(name, ["sh", "-c", f"printf {name} >>turns"], tmp_path, "".__eq__, slow)

    timings = race([entrant("a"), entrant("b"), entrant("S", slow=True)], rounds=3)
    assert (tmp_path / "turns").read_text() == "ab" + "ab" + "bSa" + "ab"
    assert [one.rounds for one in timings.values()] == [3, 3, 1]


@pytest.mark.parametrize(("script", "says"), [("echo all; exit 1", "failed"), ("echo", "did not")])
def test_incomplete_work_has_no_time(tmp_path, script, says):
    with pytest.raises(Invalid, match=says):
        time_once(Entrant("x", ["sh", "-c", script], tmp_path, lambda output: "all" in output))


def test_peak_memory_is_the_commands_own(tmp_path):
    def peak(mib):
        command = [sys.executable, "-S", "-c", f"b'x' * ({mib} << 20)"]
        return time_once(Entrant("x", command, tmp_path, "".__eq__)).peak_bytes >> 20

    assert peak(0) < 30 < 60 < peak(60) < 90


def test_only_a_figure_beyond_its_target_is_missed(capsys):
    report = Report(judges=True)
    timings = {"swaw": Timing(3, 0), "slow": Timing(4, 0), "quick": Timing(2, 0)}
    for peer in ("slow", "quick", "absent"):
        report.ratio(timings, "swaw", peer, most=1)
    assert report.missed == ["swaw / quick"]
    verdicts = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == ["holds", "MISSED", "measured"]


def test_the_graphs_have_the_stated_shape(tmp_path):
    assert [len(step.parents) for step in layered(1000).steps] == [0] * 50 + [3] * 950
    file = tmp_path / "w.tsv"
    file.write_text("task\tseconds\tparents\tname\n0\t30\t1,2\tc\n1\t20\t\ta\n2\t10\t\tb\n")
    assert [float(step.arguments[0]) for step in workflow(file, 8, 10).steps] == [6, 4, 2]
    assert [float(step.arguments[0]) for step in workflow(file, 1, 6).steps] == [3, 2, 1]
