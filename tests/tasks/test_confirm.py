"""`confirm`: which questions a plan has, and that no Run starts without a yes."""

import os
import sys

import pytest

from swaw_async import Caller, Refusal, open_home, render_plan

pytestmark = pytest.mark.asyncio

TASKS = """
[tasks]
build = "true"
smoke = { run = "true", requires = "deploy" }
wipe = { run = "true", confirm = true }
load = { run = "true", cleanup = "wipe" }
like-wipe = { run = "true", extends = "wipe" }
unlike-wipe = { run = "true", extends = "wipe", confirm = false }
never = { run = "true", confirm = "Never?", when = { env = { SWAW_TEST_UNSET = "1" } } }
both = { steps = ["build", "never"] }
release = { steps = ["build", "deploy"], confirm = "Release to ${target}?" }
announce = { run = "true", requires = "release" }
db = { confirm = "Change the database?" }
"db/drop" = "true"
"db/fill" = "true"
serve = { run = "true", ready = { node = "db/fill" } }

[tasks.deploy]
run = "true"
confirm = "Deploy to $target?"
params = { target = "staging" }
"""


def home_with(tmp_path, text=TASKS):
    (tmp_path / "swaw.toml").write_text(text)
    return open_home(caller=Caller(str(tmp_path), {"PATH": os.environ["PATH"]}))


async def test_a_plan_has_the_questions_of_what_will_run(tmp_path):
    home = home_with(tmp_path)
    release = ("Release to staging?", "Deploy to staging?")
    expected = {
        "build": (),
        "smoke": ("Deploy to staging?",),
        "load": ("Run wipe?",),
        "like-wipe": ("Run like-wipe?",),
        "unlike-wipe": (),
        "both": (),
        "release": release,
        "announce": release,
        "serve": ("Change the database?",),
        "db": ("Change the database?",),
        "db/drop": ("Change the database?",),
    }
    assert {name: (await home.plan([name])).questions for name in expected} == expected
    assert (await home.plan("core/db/drop")).questions == ("Change the database?",)
    assert (await home.plan(["build", "release"], skip=["release"])).questions == ()


async def test_a_value_stays_text_and_every_view_shows_the_question(tmp_path):
    home = home_with(tmp_path)
    plan = await home.plan(["deploy"], params={"target": "$target\x1b[2K\n"})
    question = "Deploy to $target\\x1b[2K\\n?"
    assert plan.to_json()["questions"] == [question]
    assert f"asks first: {question}" in render_plan(plan)
    assert (await home.describe("core/db/drop"))["settings"]["confirm"] == "Change the database?"


@pytest.mark.skipif(sys.platform == "win32", reason="tasks need sh")
async def test_no_run_starts_without_a_yes_of_its_own(tmp_path):
    home = home_with(tmp_path)
    for options in ({}, {"confirmed": "no"}):
        with pytest.raises(Refusal, match=r"Deploy to staging\?.*--yes") as refused:
            await home.run(["smoke"], **options)
        assert refused.value.code == "unconfirmed"
    assert await home.records() == []
    record = await home.run(["smoke"], confirmed=True)
    assert record.ok
    for again in (await home.plan_resume(record.id), await home.plan_replay(record.id)):
        with pytest.raises(Refusal, match="asks first"):
            await home.run(again)
    assert len(await home.records()) == 1


async def test_check_warns_of_a_name_that_is_no_parameter(tmp_path):
    home = home_with(tmp_path, TASKS.replace("to $target", "to $targt"))
    (warning,) = [one for one in (await home.check()).findings if one.code == "unreplaced-name"]
    assert "$targt in confirm" in warning.message and "did you mean $target?" in warning.message
    assert warning.line == TASKS.split("\n").index('confirm = "Deploy to $target?"') + 1


@pytest.mark.parametrize("value", ['" "', "1", '["Sure?"]'])
async def test_another_value_is_refused(tmp_path, value):
    home = home_with(tmp_path, f'tasks.a = {{ run = "true", confirm = {value} }}')
    with pytest.raises(Refusal, match="write a question"):
        await home.plan(["a"])
