"""Logs, outputs, instances and findings in the page."""

import re
import shutil
import zipfile

import pytest

from tests.support import finish
from tests.web.page.driving import (
    MARKUP,
    box,
    expect,
    field,
    press,
    row,
    run_to_its_end,
    until,
    verdict,
)
from tests.web.serving import Ui

pytestmark = pytest.mark.slow


def test_an_error_deep_in_a_large_log_is_found_and_the_log_saved(ui, page):
    error = r"printf '\033[1;31mError\033[0m: no disk\n' >&2"
    ui.project.sh("core/large", f"seq 1500000; {error}; seq 1400000; echo 'error: NO DISK'")
    page.goto(f"{ui.url}#/run/{run_to_its_end(ui.project, 'core/large')}")
    expect(field(page, "Log text")).to_contain_text("1400000")
    page.keyboard.press("/")
    page.keyboard.type("error: no")
    current = page.locator("mark.current")
    expect(page.locator(".log-search")).to_contain_text("1 of 2")
    expect(current).to_have_text(["Error", ": no"])
    expect(current.first).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(current).to_have_text(["error: NO"])
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download").click()
    logs = (ui.project.runs / ui.project.run_ids()[-1] / "_logs").glob("*.std*")
    assert saving.value.path().stat().st_size == sum(one.stat().st_size for one in logs) > 20e6


def test_a_reader_keeps_the_place_and_each_attempt_has_its_own_result(ui, page):
    script = f"""
        if [ $SWAW_ATTEMPT = 2 ]; then printf '1%%\\r\\033[32m100%%\\033[0m'; exit; fi
        seq 30000; {until("fail")}; seq 30001 60000; echo broke >&2; exit 7
    """
    ui.project.sh("core/twice", script, retries=1, retry_delay=0)
    page.goto(f"{ui.url}#/plan/core/twice")
    press(page, "Run")
    log = field(page, "Log text")
    expect(log).to_contain_text("30000")
    log.evaluate("log => log.scrollTo(0, 500)")
    shown = log.text_content()
    ui.project.write("fail", "")
    expect(verdict(page)).to_have_text("succeeded")
    expect(page.locator(".attempts .line")).to_contain_text("failedexit 7")
    expect(page.locator(".foot")).to_contain_text("of 340.")
    assert log.evaluate("log => log.scrollTop") == 500
    assert log.text_content().startswith(shown)

    field(page, "Attempt").select_option("Attempt 2: succeeded")
    expect(log).to_have_text("100%")
    expect(log.get_by_text("100%")).to_have_css("color", "rgb(22, 122, 60)")
    expect(page.locator(".attempts .line")).to_contain_text(re.compile("succeeded.*of CPU"))


def test_a_search_without_a_match_leaves_a_live_log_going(ui, page):
    ui.project.sh(
        "core/going", f"seq 30000; {until('more')}; seq 90000; {until('last')}; echo The end"
    )
    page.goto(f"{ui.url}#/plan/core/going")
    press(page, "Run")
    expect(field(page, "Log text")).to_contain_text("30000")
    field(page, "Search the log").fill("the end")
    expect(page.locator(".log-search")).to_contain_text("No match")
    ui.project.write("more", "")
    expect(field(page, "Log text")).to_contain_text("90000")
    ui.project.write("last", "")
    expect(page.locator("mark.current")).to_have_text("The end")


def test_outputs_are_opened_without_the_token_and_a_failed_node_has_its_files(ui, page):
    project = ui.project
    report = f'<link rel="stylesheet" href="a.css"><h1>Report</h1>{MARKUP}'
    project.write("report/index.html", report)
    project.write("report/a.css", "h1 { color: red }")
    outputs = {"site": {"path": "site", "export": "latest"}}
    project.sh("core/made/good", 'cp -R "$P/report" site', outputs=outputs)
    project.sh("core/made/bad", "echo half > 'a #1?.txt'; exit 1")
    page.goto(f"{ui.url}#/run/{run_to_its_end(project, 'core/made/.tree')}")
    box(page, "core/made/good").click()
    press(page, "Outputs (1)")
    output = page.locator(".output")
    expect(output).to_contain_text(str(project.home / "admin/export/latest"))
    expect(output).to_contain_text(
        str(project.runs / project.run_ids()[-1] / "core/made/good/site")
    )
    output.get_by_text("site/", exact=True).click()
    with page.context.expect_page() as opening:
        field(page, "Open index.html").click()
    expect(opening.value.locator("h1")).to_have_css("color", "rgb(255, 0, 0)")
    assert opening.value.evaluate("[window.ran, window.opener, document.referrer, origin]") == [
        *(None, None, "", "null")
    ]
    assert ui.root.strip("/") not in opening.value.url
    with page.expect_download() as saving:
        output.get_by_label("Save as zip site").click()
    assert zipfile.ZipFile(saving.value.path()).read("site/index.html").decode() == report

    box(page, "core/made/bad").click()
    with page.expect_download() as saving:
        field(page, "Save a #1?.txt").click()
    assert saving.value.path().read_text() == "half\n"


def test_instances_are_folded_and_counted_as_a_live_run_gains_them(ui, page):
    ui.project.write(
        "swaw.toml",
        """[tasks]
        split = '''
            echo up | tee began
            until [ -e go ]; do sleep 0.02; done
            (echo n; seq 1200) > s.csv
        '''
        part = { run = 'echo "part $n"; test $n != 7', each = { from = "split", rows = "s.csv" } }
        """,
    )
    process = ui.project.popen("part", "--output", "none")
    ui.project.wait_for("began")
    page.goto(f"{ui.url}#/run/last?node=core/split")
    expect(field(page, "Log text")).to_have_text("up")
    field(page, "Search the log").fill("up")
    ui.project.write("go", "")
    finish(process)
    expect(box(page, "core/part").locator("title")).to_contain_text("1 failed, 1,199 succeeded")
    expect(box(page, "core/part").locator(".note text")).to_have_text(["1", "1199"])
    expect(page.locator(".box")).to_have_count(3)
    expect(field(page, "Search the log")).to_have_value("up")
    press(page, "1 failed")
    box(page, "core/part").click()
    expect(page.locator(".inspector")).to_contain_text("1 of 1,200 instances")
    row(page.locator(".inspector"), "@7").click()
    expect(field(page, "Log text")).to_have_text("part 7")
    press(page, "1 failed")
    field(page, "Filter nodes").fill("@119")
    page.reload()
    field(page, "Filter nodes").press("Enter")
    page.keyboard.press("ArrowDown")
    expect(field(page, "Log text")).to_have_text("part 1190")
    press(page, "Timeline")
    press(page, "Close")
    expect(row(page, "@1190").locator(".used")).to_have_text([re.compile("s$"), re.compile("B$")])


@pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace")
def test_an_audit_is_started_and_its_findings_are_shown(ui, page):
    ui.project.write("used.txt", "")
    ui.project.write("declared.txt", "")
    ui.project.write(
        "swaw.toml",
        """[tasks]
        first = "true"
        app = { run = "cat used.txt", sources = ["declared.txt"], cache = true, requires = "first" }
        """,
    )
    page.goto(f"{ui.url}#/plan/core/app?names=core/app")
    field(page, "Audit").check()
    press(page, "Run")
    findings = page.locator(".findings")
    expect(findings).to_contain_text("Audited 2 nodes: 1 error, 0 warnings")
    expect(findings).to_contain_text(re.compile(r"undeclared-source.*swaw\.toml:3"))
    expect(findings.locator("pre")).to_contain_text('sources = ["declared.txt", "used.txt"]')
    expect(box(page, "core/app")).to_have_attribute("data-flag", "finding")


def test_a_tab_that_outlives_its_server_does_not_say_running(ui, page):
    project, first = ui.project, Ui(ui.project)
    page.expected_faults += ["status of 403", "net::ERR_"]
    project.sh("core/long", f"echo > $P/begun; {until('long-ends')}")
    process = project.popen("core/long")
    project.wait_for("begun")
    history = page.context.new_page()
    history.goto(f"{first.url}#/runs")
    page.goto(f"{first.url}#/run/last")
    expect(verdict(page)).to_have_text("running")
    expect(history.locator(".row").first).to_contain_text("running")
    first.process.kill()
    first.process.wait()
    Ui(project, "--no-browser", "--port", first.port)
    for tab in (page, history):
        expect(tab.locator("#offline")).to_contain_text("has been started again")
        expect(tab.locator(".badge").first).to_have_text("unknown")
        expect(tab.get_by_text("running", exact=True).filter(visible=True)).to_have_count(0)
    project.write("long-ends", "")
    finish(process)
