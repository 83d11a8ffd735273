"""A few random projects. `python -m tests.audit_model` audits as many as one likes."""

import pytest

from tests.audit_model.trial import run_trial
from tests.support.auditing import needs_strace

pytestmark = needs_strace
_AUDIT = "swaw_async.supervisor.audit"


@pytest.mark.parametrize("seed", range(1, 19))
@pytest.mark.slow
def test_what_is_taken_out_is_found_and_the_correct_project_is_quiet(seed):
    outcome = run_trial(seed)
    assert (outcome.false_finding, outcome.missed) == ("", "")


@pytest.mark.slow
def test_the_trial_notices_an_audit_that_is_blind_and_one_that_is_noisy(monkeypatch):
    monkeypatch.setattr(f"{_AUDIT}.checks.coverage.Coverage.covers", lambda *_: True)
    assert run_trial(1).missed
    monkeypatch.setattr(f"{_AUDIT}.checks.coverage.Coverage.covers", lambda *_: False)
    assert run_trial(3).false_finding
