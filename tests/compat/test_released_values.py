"""Values of the Python API keep their plain types, which libraries such as PyYAML insist on."""

import pytest
import yaml


@pytest.mark.asyncio
async def test_events_and_reasons_are_plain_data(project):
    project.sh("core/t/fails", "exit 3", retries=1, retry_delay=0)
    project.sh("core/t/left-out")
    home = project.open()
    plan = await home.plan("core/t/.tree", skip=["core/t/left-out"])
    async with home.start(plan) as run:
        events = [event async for event in run.events()]
    for record in (await run.wait(), await home.record(run.id)):
        reasons = [node.reason for node in record.nodes.values()]
        assert sorted(reasons) == ["exit", "requested"]
        skipped = [node.skipped for node in plan.nodes]
        values = [events, record.events, record.to_json(), plan.to_json(), reasons, skipped]
        assert yaml.safe_load(yaml.safe_dump(values)) == values
