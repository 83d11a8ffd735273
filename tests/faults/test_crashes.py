import pytest

from tests.support.crash_harness import build, one_round


@pytest.mark.slow
def test_a_killed_supervisor_loses_no_work_and_leaves_no_process(project):
    undisturbed = build(project)
    moments = [moment for seed in range(4) for moment in one_round(project, undisturbed, seed)]
    assert "among the instances" in moments
