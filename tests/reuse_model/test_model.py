"""A few short histories. `python -m tests.reuse_model` runs as many as one likes."""

import collections

import pytest

from tests.reuse_model import histories, projects
from tests.reuse_model.runner import Options, reuses_enough, run_history

# Between them, the first 25 steps of these seeds hold nearly every kind of node and of step.
SEEDS = (1671, 2412)


def passing_totals(seeds, length, options):
    totals = collections.Counter()
    for seed in seeds:
        outcome = run_history(seed, length, options)
        if outcome.failure:
            pytest.fail(outcome.failure, pytrace=False)
        totals.update(outcome.totals)
    return totals


def first_failure(fault, features, seeds):
    """The first line of the first failure, in histories that have only the given features."""
    without = frozenset(projects.FEATURES + histories.FEATURES) - features
    for seed in seeds:
        if failure := run_history(seed, 20, Options(without, fault=fault)).failure:
            return failure.splitlines()[0]
    pytest.fail(f"no history showed the fault {fault}")


@pytest.mark.slow
def test_runs_that_reuse_results_agree_with_the_oracle():
    totals = passing_totals(SEEDS, 25, Options())
    assert reuses_enough(totals), totals
    assert totals["repeated Runs"] > 0, totals


@pytest.mark.slow
def test_the_oracle_agrees_with_runs_that_reuse_nothing():
    passing_totals(SEEDS[:1], 10, Options(reuse_nothing=True))


@pytest.mark.slow
def test_a_hit_that_leaves_another_branchs_files_is_noticed():
    failure = first_failure("no-restore", {"collect", "edit", "revert"}, seeds=(5, 4, 3))
    assert "the project does not hold the output" in failure


@pytest.mark.slow
def test_a_resume_that_ignores_a_changed_variable_is_noticed():
    features = {"cache-env", "variable", "resume"}
    failure = first_failure("resume-ignores-variables", features, seeds=(2, 3, 4))
    assert "the output of" in failure
