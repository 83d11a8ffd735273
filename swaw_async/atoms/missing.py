"""What `--missing` does to a reference that fits no atom, or several."""

from dataclasses import replace

from swaw_async.protocol.errors import Problem, Severity

MISSING_REFERENCE = "missing-reference"


def with_missing_severity(problem: Problem, severity: Severity) -> Problem:
    """Lowers such a finding to a warning, or names the option that would. Others stay the same."""
    if problem.code != MISSING_REFERENCE:
        return problem
    if severity == "error":
        return replace(problem, message=f"{problem.message} (--missing warn makes this a warning)")
    return replace(problem, severity=severity)
