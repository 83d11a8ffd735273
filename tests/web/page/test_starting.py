"""The page starts and ends only what the user has seen and chosen."""

import pytest

from tests.web.page.driving import (
    MARKUP,
    box,
    button,
    expect,
    expect_states,
    field,
    posts_of,
    press,
    run_to_its_end,
    slow_double_click,
    until,
    verdict,
)


def open_plan(ui, page, root):
    """Shows the plan of `a`, which then comes to require `unseen`, and gets another timeout."""
    ui.project.sh(f"{root}/a", 'echo "$@"', timeout="1m")
    ui.project.sh(f"{root}/unseen")
    page.goto(f"{ui.url}#/plan/{root}/a")
    expect(box(page, f"{root}/a")).to_be_visible()
    ui.project.flow(f"{root}/a", requires=["../unseen"], timeout="90s")
    return ui.project.run_ids()


def expect_the_change(page, root):
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("[plan-changed]. Nothing ran")
    expect(alert).to_contain_text(f"+ {root}/unseen")
    expect(alert).to_contain_text("timeout: 1m → 90s")
    expect(box(page, f"{root}/unseen")).to_have_attribute("data-flag", "added")
    expect(box(page, f"{root}/a")).to_have_attribute("data-flag", "changed")


def test_typing_does_not_let_a_changed_plan_start(ui, page):
    before = open_plan(ui, page, "core/typed")
    field(page, "Arguments").fill("word")
    press(page, "Run")
    expect_the_change(page, "core/typed")
    assert ui.project.run_ids() == before
    press(page, "Run")
    expect_states(page, "core/typed", unseen="succeeded", a="succeeded")
    assert ui.project.events()[0]["call"]["arguments"] == ["word"]


@pytest.mark.slow
def test_a_change_that_came_with_enter_still_needs_a_press_of_its_own(ui, page):
    before = open_plan(ui, page, "core/entered")
    field(page, "Arguments").fill("word")
    page.keyboard.press("Enter")
    expect(box(page, "core/entered/unseen")).to_have_attribute("data-flag", "added")
    expect(button(page, "Run")).to_be_enabled()
    page.keyboard.down("Control")
    page.keyboard.down("Enter")
    expect_the_change(page, "core/entered")
    expect(button(page, "Run")).to_be_enabled()
    posts = posts_of(page)
    page.keyboard.down("Enter")  # The key is held, and repeats.
    expect(button(page, "Run")).to_be_enabled()
    assert (posts, ui.project.run_ids()) == ([], before)


@pytest.mark.slow
def test_a_double_click_on_run_does_not_start_the_changed_plan(ui, page):
    before = open_plan(ui, page, "core/double")
    posts = posts_of(page)

    def wait_for_the_new_plan():
        expect_the_change(page, "core/double")
        expect(button(page, "Run")).to_be_enabled()

    slow_double_click(page, button(page, "Run"), wait_for_the_new_plan)
    expect(button(page, "Run")).to_be_enabled()
    assert (posts, ui.project.run_ids()) == (["start"], before)


@pytest.mark.slow
def test_what_is_typed_starts_at_once_unless_it_adds_nodes(ui, page):
    ui.project.sh("core/more/a")
    ui.project.sh("core/more/b")
    page.goto(f"{ui.url}#/plan/core/more")
    expect(page.locator(".box")).to_have_count(2)
    field(page, "Skip").fill("b")
    press(page, "Run")
    expect_states(page, "core/more", a="succeeded", b="skipped")
    page.go_back()
    expect(box(page, "core/more/b")).to_contain_text("skipped")
    before = ui.project.run_ids()
    field(page, "Skip").fill("")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("+ core/more/b  would run too")
    assert ui.project.run_ids() == before


@pytest.mark.slow
def test_a_double_click_on_cancel_neither_kills_nor_resumes(ui, page):
    project = ui.project
    project.sh("core/halt/work", "echo > $P/working; exec sleep 300", cleanup="../tidy")
    project.sh("core/halt/tidy", f"echo > $P/tidying; {until('tidied')}")
    page.goto(f"{ui.url}#/plan/core/halt")
    press(page, "Run")
    expect_states(page, "core/halt", work="running")
    posts = posts_of(page)
    slow_double_click(page, button(page, "Cancel"), expect(button(page, "Kill now")).to_be_enabled)
    expect(page.locator(".stopping")).to_contain_text("skips the clean-up core/halt/tidy")
    project.write("tidied", "")
    expect_states(page, "core/halt", tidy="succeeded")
    assert posts == ["cancel"]

    press(page, "Resume")
    expect(page.get_by_role("dialog")).to_contain_text("To run")
    expect(page.get_by_role("dialog")).not_to_contain_text("environment")
    press(page, "Start the resume")
    expect_states(page, "core/halt", work="running")
    posts.clear()
    slow_double_click(page, button(page, "Cancel"), expect(button(page, "Resume")).to_be_enabled)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert posts == ["cancel"]


@pytest.mark.slow
def test_a_button_takes_no_click_as_it_appears(ui, page):
    ui.project.sh("core/ending", f"{until('end')}; exit 1")
    page.goto(f"{ui.url}#/plan/core/ending")
    press(page, "Run")
    expect(button(page, "Cancel")).to_be_enabled()
    page.evaluate(
        """() => {
            const resume = document.querySelector("button.primary");
            const click = () => { resume.click(); window.clicked = true; };
            new MutationObserver(() => !resume.hidden && !window.clicked && click())
                .observe(resume, { attributes: true });
        }"""
    )
    ui.project.write("end", "")
    expect(button(page, "Resume")).to_be_enabled()
    assert page.evaluate("window.clicked")
    expect(page.get_by_role("dialog")).to_have_count(0)


@pytest.mark.slow
def test_kill_now_skips_the_clean_up_that_it_names(ui, page):
    stubborn = "trap '' TERM; echo > $P/stubborn; while :; do sleep 1; done"
    ui.project.sh("core/kill/work", stubborn, cleanup="../tidy")
    ui.project.sh("core/kill/tidy", "echo > $P/was-tidied")
    ui.project.popen("core/kill/.tree", "--grace", "10m")
    ui.project.wait_for("stubborn")
    page.goto(f"{ui.url}#/run/last")
    press(page, "Cancel")
    expect(page.locator(".stopping")).to_contain_text("skips the clean-up core/kill/tidy")
    press(page, "Kill now")
    expect(verdict(page)).to_have_text("cancelled")
    assert ui.project.lines("was-tidied") == []


@pytest.mark.slow
def test_a_resume_says_whose_variables_it_uses_and_a_double_click_does_not_cancel_it(ui, page):
    project = ui.project
    project.sh("core/deploy", f'test -z "$TARGET"; {until("deployed")}; exit 1')
    project.write("deployed", "")
    first = run_to_its_end(project, "core/deploy", env={"TARGET": "staging"})
    (project.root / "deployed").unlink()
    page.goto(f"{ui.url}#/run/{first}")
    dialog = page.get_by_role("dialog")
    for name in ("Replay", "Resume"):
        button(page, name).dblclick()
        expect(dialog).to_contain_text("TARGET is not set")
        expect(dialog).to_contain_text(f"swaw runs {name.lower()} {first[-8:]}")
        press(page, "Close")
    page.get_by_role("link", name="Plan again").click()
    expect(page.locator(".problems")).to_contain_text("TARGET is not set")
    page.go_back()
    assert project.run_ids()[-1] == first

    press(page, "Resume")
    posts = posts_of(page)
    start = button(page, "Start the resume")
    slow_double_click(page, start, expect(button(page, "Cancel")).to_be_enabled)
    project.write("deployed", "")
    expect(verdict(page)).to_have_text("failed")
    assert "cancel" not in posts
    press(page, "Resume")
    expect(dialog).to_contain_text("TARGET is not set")


@pytest.mark.slow
def test_jobs_and_fail_fast_outlast_a_reload_and_the_back_button(ui, page):
    ui.project.sh("core/kept/a")
    page.goto(f"{ui.url}#/plan/core/kept")
    field(page, "Jobs").fill("3")
    field(page, "Fail fast").check()

    def expect_both():
        expect(field(page, "Jobs")).to_have_value("3")
        expect(field(page, "Fail fast")).to_be_checked()

    page.reload()
    expect_both()
    press(page, "Run")
    expect(verdict(page)).to_have_text("succeeded")
    call = ui.project.events()[0]["call"]
    assert (call["jobs"], call["failFast"]) == (3, True)
    page.go_back()
    expect_both()
    # The link must be whole before the Run's events have arrived.
    held = []
    page.route("**/events*", lambda route: held.append(route))
    page.go_forward()
    page.get_by_role("link", name="Plan again").click()
    expect_both()


@pytest.mark.slow
def test_a_resume_shows_what_it_reuses_and_starts_only_that_plan(ui, page):
    project = ui.project
    project.exec("core/steps/make", "-C", ".", "sh", "-c", "echo made >> made")
    project.sh("core/steps/check", 'test -e "$P/mended"', requires=["../make"])
    page.goto(f"{ui.url}#/run/{run_to_its_end(project, 'core/steps/.tree')}")
    press(page, "Resume")
    to_run, reused = field(page, "To run"), field(page, "Reused")
    expect(to_run).to_contain_text("core/steps/makeit works in the project and has no sources")
    page.get_by_label("Reuse all").check()
    expect(reused).to_contain_text("core/steps/make")

    project.write("mended", "")
    project.sh("core/steps/unseen", f"echo '{MARKUP}'")
    before = project.run_ids()
    press(page, "Start the resume")
    expect(page.get_by_role("dialog")).to_contain_text("[plan-changed]")
    expect(page.locator(".changes")).to_contain_text("+ core/steps/unseen")
    assert project.run_ids() == before
    press(page, "Start the resume")
    expect(verdict(page)).to_have_text("succeeded")
    expect(box(page, "core/steps/make")).to_have_attribute("data-look", "reused")
    expect(box(page, "core/steps/check")).to_have_attribute("data-look", "succeeded")
    press(page, "(1 reused)")
    expect(page.locator(".box:not(.dimmed)")).to_have_count(1)
    assert project.lines("made") == ["made"]


@pytest.mark.slow
def test_a_refusal_goes_when_the_plan_is_mended(ui, page):
    ui.project.sh("core/mended/a")
    page.goto(f"{ui.url}#/plan/core/mended")
    expect(box(page, "core/mended/a")).to_be_visible()
    ui.project.flow("core/mended/a", requires=["../absent"])
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("missing-reference")
    ui.project.flow("core/mended/a", requires=[])
    expect(box(page, "core/mended/a")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Run")
    expect(verdict(page)).to_have_text("succeeded")


@pytest.mark.slow
def test_the_first_click_after_typing_counts_and_the_shown_plan_is_saved(ui, page):
    for name in "abc":
        ui.project.sh(f"core/first/{name}")
    page.goto(f"{ui.url}#/plan/core/first")
    box(page, "core/first/a").hover()
    field(page, "Skip").fill("c")
    # The plan that the press asks for arrives before the release.
    with page.expect_response(lambda one: "skip=c" in one.url):
        page.mouse.down()
    page.mouse.up()
    expect(page.locator(".inspector h2")).to_have_text("core/first/a")
    expect(box(page, "core/first/c")).to_contain_text("skipped")

    ui.project.sh("core/first/unseen")
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save as SVG").click()
    picture = saving.value.path().read_text()
    assert "skipped: requested" in picture
    assert "unseen" not in picture


@pytest.mark.slow
def test_typing_goes_from_field_to_field_and_outlasts_a_reload(ui, page):
    ui.project.sh(
        "core/fields", 'echo "$one $two $three"', params={"one": 0, "two": "", "three": ""}
    )
    page.goto(f"{ui.url}#/plan/core/fields")
    for name, text in (("one", "1"), ("two", "rm"), ("three", "mr")):
        field(page, name).click()
        page.keyboard.type(text)
    page.reload()
    press(page, "Run")
    expect(field(page, "Log text")).to_have_text("1 rm mr")


@pytest.mark.slow
def test_plan_again_keeps_a_value_that_came_from_a_variable(ui, page):
    region = {"default": "prod", "env": "REGION"}
    ui.project.sh("core/regional", 'echo "in $region"', params={"region": region})
    first = run_to_its_end(ui.project, "--no-cache", "core/regional", env={"REGION": "staging"})
    page.goto(f"{ui.url}#/run/{first}")
    page.get_by_role("link", name="Plan again").click()
    expect(field(page, "region")).to_have_value("staging")
    expect(page.locator(".remark").last).to_contain_text("from the earlier Run: --no-cache.")
    field(page, "region").fill("")
    page.keyboard.press("Enter")
    expect(field(page, "region")).to_have_attribute("placeholder", "prod ($REGION, else prod)")


@pytest.mark.slow
@pytest.mark.parametrize(
    "given, shown", [("p\nq", "'p↵q'"), ("p\r\nq", "'p␍↵q'"), ("press ↵", "'press ↵'")]
)
def test_an_edit_of_the_arguments_keeps_their_line_ends(ui, page, given, shown):
    ui.project.write("swaw.toml", "[tasks]\nsay = \"printf '%s|' >said\"\n")
    first = run_to_its_end(ui.project, "say", "--", given)
    page.goto(f"{ui.url}#/run/{first}")
    page.get_by_role("link", name="Plan again").click()
    expect(field(page, "Arguments")).to_have_value(shown)
    field(page, "Arguments").fill(f"{shown} z")
    press(page, "Run")
    expect(page.locator("h1")).to_have_text("succeededrun say")
    assert (ui.project.root / "said").read_bytes() == f"{given}|z|".encode()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["Node alone", "List"])
def test_back_in_the_middle_of_typing_puts_the_earlier_value_into_the_form(ui, page, step):
    ui.project.sh("core/back", 'echo "for $who"', params={"who": "nobody"}, confirm="Sure?")
    page.goto(f"{ui.url}#/plan/core/back?params=who%3Dprod")
    expect(field(page, "who")).to_have_value("prod")
    press(page, step)
    field(page, "who").fill("staging")
    page.go_back()
    expect(field(page, "who")).to_have_value("prod")
    page.go_forward()
    expect(field(page, "who")).to_have_value("staging")
    press(page, "Run")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(field(page, "who")).to_have_value("prod")
    press(page, "Run")
    press(page, "Yes, run")
    expect(field(page, "Log text")).to_have_text("for prod")
