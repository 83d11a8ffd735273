"""Whole walks through the page, from the map to a Run and back."""

import re

import pytest

from tests.support import finish, wait_until
from tests.web.page.driving import (
    MARKUP,
    box,
    expect,
    expect_states,
    field,
    press,
    resume,
    row,
    until,
)

TASKS = f"""
[tasks]
greet.run = 'echo "$who$end $tone"'
greet.params.who.help = "{MARKUP}"
greet.params.tone = {{ choices = ["soft", "loud"], default = "soft" }}
greet.params.end = "!"
"greet/beneath" = "false"
ship = {{ run = "true", confirm = "Ship $what?", params.what = "{MARKUP}" }}
verify = {{ run = 'test -e "$file"', params.file.type = "path" }}
"""


def test_open_plan_run_fail_read_cancel_and_resume(ui, page):
    project = ui.project
    project.sh("core/ci/build", 'echo built >> "$P/builds"')
    test = f'echo "testing $1"; {until("tested")}; echo "$2" >&2; test -e "$P/fixed"'
    project.sh("core/ci/test", test, requires=["../build"])
    project.sh("core/ci/pack", requires=["../test"])
    project.sh("core/ci/ship", requires=["../pack"])
    project.sh("core/ci/soak", until("fixed"))
    project.write(project.map / "core/ci/help.md", f"Checks {MARKUP}\n\nMore {MARKUP}\n")
    project.write(project.map / "core/ci/help.zh.md", "持续集成\n")

    page.goto(ui.url)
    row(page, f"Checks {MARKUP}").click()
    expect(page.locator(".help")).to_have_text(f"More {MARKUP}")
    press(page, "中文")
    expect(page.locator(".lead")).to_have_text("持续集成")
    expect(row(page, "持续集成")).to_be_visible()

    page.get_by_role("link", name="Plan and run").click()
    expect(page.locator(".box")).to_have_count(5)
    page.get_by_label("Arguments").fill(f"'two words' \"{MARKUP}\"")
    page.get_by_label("Jobs").fill("3")
    press(page, "Run")
    expect_states(page, "core/ci", build="succeeded", test="running", pack="waiting")
    assert project.events()[0]["jobs"] == 3
    box(page, "core/ci/test").click()
    expect(page.get_by_label("Log text")).to_have_text("testing two words")

    project.write("tested", "")
    expect_states(page, "core/ci", test="failed", pack="blocked", ship="blocked", soak="running")
    expect(page.get_by_label("Log text")).to_have_text(f"testing two words {MARKUP}")
    press(page, "Cancel")
    expect(page.locator(".verdict")).to_have_text("cancelled")
    wait_until(lambda: project.record()["result"]["state"] != "running")

    project.write("fixed", "")
    resume(page)
    expect(page.locator(".verdict")).to_have_text("succeeded")
    press(page, "Timeline")
    expect(row(page, "build")).to_contain_text("resumed")
    assert project.lines("builds") == ["built"]

    page.keyboard.press("r")
    expect(row(page, "core/ci/.tree")).to_have_text([re.compile("^succeeded"), re.compile("^canc")])
    expect(page.locator('.plot a[title^="core/ci/"]')).to_have_count(2)
    row(page, "core/ci/.tree").last.click()
    expect_states(page, "core/ci", test="failed")


@pytest.mark.slow
def test_keys_modes_refusals_and_the_back_button(ui, page):
    ui.project.sh("core/modes/top", requires=["./below"])
    ui.project.sh("core/modes/top/below")
    ui.project.write(ui.project.map / "core/modes/wrong/skill.toml", "not toml")
    page.goto(f"{ui.url}#/map/core/modes")
    expect(row(page, "wrong").get_by_label("broken")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".node-panel h2")).to_have_text("top")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("alert")).to_contain_text("wrong/skill.toml")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator(".box")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".inspector h2")).to_have_text("core/modes/top")

    press(page, "Parent success")
    (problem,) = ui.get("plan", node="core/modes/top", mode="parent-success")["error"]["problems"]
    assert problem["code"] == "cycle"
    expect(page.get_by_role("alert")).to_contain_text(problem["message"])
    press(page, "Node alone")
    expect(page.locator(".box")).to_have_count(1)
    page.go_back()
    page.go_back()
    expect(page.locator(".box")).to_have_count(2)
    page.go_back()
    expect(page.locator(".node-panel h2")).to_have_text("top")


@pytest.mark.slow
def test_a_run_started_elsewhere_is_followed_paged_and_cancelled(ui, page):
    script = f"echo > $P/begun; {until('write')}; seq 100000; exec sleep 300"
    ui.project.sh("core/elsewhere", script)
    process = ui.project.popen("--json", "core/elsewhere")
    ui.project.wait_for("begun")
    page.goto(f"{ui.url}#/run/last")
    expect(page.locator(".status")).to_contain_text("running")
    ui.project.write("write", "")
    log = page.get_by_label("Log text")
    expect(log).to_contain_text("99999 100000")
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
    assert len(log.text_content()) < 70_000
    press(page, "First")
    expect(log).to_have_text(re.compile(r"^1\s2\s3\s"))
    press(page, "Cancel")
    expect(page.locator(".status")).to_contain_text("failedcancelled")
    assert "cancelled" in finish(process).json["error"]


@pytest.mark.slow
def test_ten_thousand_nodes_keep_the_document_small(ui, page):
    project = ui.project
    project.sh("core/big/head", "exit 1")
    project.flow("core/big/rest", requires=["../head"])
    skill = (project.map / "core/big/head/skill.toml").read_bytes()
    for number in range(9999):
        (directory := project.map / f"core/big/rest/n{number:04}").mkdir()
        (directory / "skill.toml").write_bytes(skill)
    project.write(directory / "help.md", "The last one\n")

    def elements():
        return page.evaluate("document.querySelectorAll('*').length")

    page.goto(f"{ui.url}#/map/core/big/rest/n9998")
    expect(row(page, "The last one")).to_be_in_viewport()
    assert elements() < 600
    page.goto(f"{ui.url}#/plan/core/big")
    expect(page.get_by_text("10,000 callables")).to_be_visible()
    assert elements() < 600
    press(page, "Run")
    expect(page.locator(".tallies")).to_contain_text("9,999 blocked")
    page.keyboard.press("End")
    expect(row(page, "rest/n9998")).to_be_in_viewport()
    expect(page.locator(".status")).to_contain_text("by core/big/head")
    assert elements() < 600
    press(page, "1 failed")
    expect(page.locator(".row")).to_have_text([re.compile("headexit 1")])
    expect(page.locator(".verdict")).to_have_text("failed")


@pytest.mark.slow
def test_a_task_is_browsed_given_its_parameters_and_run(ui, page):
    ui.project.write("swaw.toml", TASKS)
    page.goto(f"{ui.url}#/map/core/greet")
    expect(page.locator(".node-panel")).to_contain_text(f"who=STRING {MARKUP} (required)")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("the parameter who of core/greet has no")
    who = field(page, "who")
    expect(who).to_have_attribute("aria-invalid", "true")

    who.fill(f"$(touch x) {MARKUP}")
    expect(page.locator(".box")).to_have_count(1)
    field(page, "tone").select_option("loud")
    field(page, "Other values").fill("end=''")
    page.keyboard.press("Enter")
    page.reload()
    expect(who).to_have_value(f"$(touch x) {MARKUP}")
    box(page, "core/greet").click()
    expect(page.locator(".inspector")).to_contain_text("who='$(touch x) <script>")
    press(page, "Run")
    expect(page.get_by_label("Log text")).to_have_text(f"$(touch x) {MARKUP} loud")


@pytest.mark.slow
def test_enter_plans_the_shown_node_before_its_column_has_arrived(ui, page):
    ui.project.sh("core/early/node")
    held = []
    column = re.compile(r"api/directory\?node=core/early$")
    with page.route(column, lambda route: held.append(route)):
        with page.expect_request(column):
            page.goto(f"{ui.url}#/map/core/early/node")
        expect(page.locator(".node-panel h2")).to_have_text("node")
        page.keyboard.press("Enter")
        expect(box(page, "core/early/node")).to_be_visible()
        (request,) = held
        request.continue_()


@pytest.mark.slow
def test_a_run_of_several_names_keeps_its_selection_and_values(ui, page):
    project = ui.project
    project.write("swaw.toml", TASKS)
    # Playwright's event loop occupies this thread, so the call is made in a process.
    words = ("run", "greet", "verify", "who=two\nlines", "file=ready")
    assert project.swaw(*words, cwd=project.write("sub/other", "").parent).code == 1
    first = project.run_ids()[-1]
    page.goto(f"{ui.url}#/runs")
    row(page, "run greet verify").click()
    expect(page.locator("h1")).to_have_text("failedrun greet verify")
    expect_states(page, "core", greet="succeeded", verify="failed")
    project.write("sub/ready", "")
    resume(page)
    expect(page.locator("h1")).to_have_text("succeededrun greet verify")

    page.get_by_role("link", name="Plan again").click()
    expect(page.locator("h1")).to_have_text("Planrun greet verify")
    press(page, "Run")
    expect(page.locator("h1")).to_have_text("succeededrun greet verify")
    plans = [project.runs / one / "plan.json" for one in (first, project.run_ids()[-1])]
    assert plans[0].read_text() == plans[1].read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ship", "core/ship"])
def test_the_heading_of_a_plan_by_name_leads_to_the_node(ui, page, name):
    ui.project.write("swaw.toml", TASKS)
    page.goto(f"{ui.url}#/plan/core/ship?names={name}")
    expect(page.locator("h1 a")).to_have_attribute("href", "#/map/core/ship")


@pytest.mark.slow
def test_the_heading_of_a_task_named_core_leads_to_the_task(ui, page):
    ui.project.write("swaw.toml", '[tasks]\ncore = "true"\n')
    page.goto(f"{ui.url}#/plan/core/core?names=core/core")
    expect(page.locator("h1 a")).to_have_attribute("href", "#/map/core/core")


@pytest.mark.slow
def test_a_question_needs_a_click_of_its_own_also_for_a_replay(ui, page):
    ui.project.write("swaw.toml", TASKS)
    before = set(ui.project.runs.glob("*"))
    dialog, yes = page.get_by_role("dialog"), page.get_by_role("button", name="Yes, run")
    page.goto(f"{ui.url}#/plan/core/ship?names=core/ship")
    expect(page.locator(".problems")).to_contain_text(f"Ship {MARKUP}?")
    page.get_by_role("button", name="Run", exact=True).dblclick()
    expect(dialog).to_contain_text(f"Ship {MARKUP}?")
    expect(yes).to_be_enabled()
    yes.dispatch_event("click", {"detail": 2})
    expect(dialog).to_be_visible()
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    assert set(ui.project.runs.glob("*")) == before

    press(page, "Run")
    yes.click()
    press(page, "Replay")
    press(page, "Start the replay")
    expect(yes).to_be_visible()
    (first,) = set(ui.project.runs.glob("*")) - before
    yes.click()
    expect(page.locator(".meta")).to_contain_text("from")
    assert first.name not in page.url


@pytest.mark.slow
def test_a_ready_service_and_the_holder_of_a_lock_are_shown(ui, page):
    project = ui.project
    project.sh("core/held/serve", "echo up; exec sleep 600", ready={"log": "up"}, locks=["port"])
    project.sh("core/held/other", locks=["port"])
    status = page.locator(".status")
    page.goto(f"{ui.url}#/plan/core/held/serve")
    press(page, "Run")
    expect(status).to_contain_text("ready")
    holder = page.url.partition("?")[0]
    page.goto(f"{ui.url}#/plan/core/held/other")
    press(page, "Run")
    expect(status).to_contain_text("for the lock port")
    expect(status.locator(".badge")).to_have_class(re.compile("locked"))
    waiter = page.url
    status.get_by_role("link", name="core/held/serve").click()
    expect(status).to_contain_text("ready")
    assert page.url.startswith(holder)
    press(page, "Cancel")
    expect(status).not_to_contain_text("running")
    page.goto(waiter)
    expect(status).to_contain_text("succeeded")
    expect(status).not_to_contain_text("lock")
