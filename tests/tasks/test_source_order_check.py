"""`swaw check` reports `unordered-source` only where the call of a task would."""

import pytest

TASKS = """
[tasks]
gen = { run = "touch made.txt", outputs = ["made.txt"] }
use = { run = "cat made.txt", sources = ["made.txt"] }
"""


@pytest.mark.parametrize(
    ("third", "is_reported"),
    [
        ("", False),
        ('all = { steps = ["gen", "use"] }', False),
        ('all = { requires = ["gen", "use"] }', True),
        ('all = { run = "true", requires = ["gen", "use"] }', True),
    ],
)
@pytest.mark.asyncio
async def test_only_tasks_that_meet_unordered_are_reported(project, third, is_reported):
    project.write("swaw.toml", TASKS + third)
    project.write("made.txt", "")
    findings = (await project.open().check()).findings
    assert [(one.code, one.line) for one in findings] == [("unordered-source", 4)] * is_reported
