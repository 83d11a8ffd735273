"""Finding skills, nodes and Runs, and what the map and the history show of later changes."""

import asyncio
import datetime
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.web.page.driving import (
    box,
    button,
    expect,
    field,
    press,
    row,
    run_to_its_end,
    slow_double_click,
    verdict,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def skills(ui):
    for name in ("db/backup", "db/restore", "dns/renew", "web/restart"):
        ui.project.sh(f"core/ops/{name}")
    ui.project.write(ui.project.map / "core/ops/db/backup/help.md", "Dump the tables\n")
    ui.project.write(ui.project.map / "core/ops/db/backup/help.zh.md", "备份数据库\n")


def title(page):
    return page.locator(".node-panel h2")


def test_one_search_finds_any_skill_and_enter_takes_it(ui, page):
    page.goto(f"{ui.url}#/map/core")
    expect(title(page)).to_have_text("core")
    page.keyboard.press("/")
    page.keyboard.insert_text("数据库")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("#/map/core/ops/db/backup$"))
    page.go_back()
    expect(row(page.locator(".matches"), "备份数据库")).to_be_visible()

    field(page, "Search all skills").fill("rest")
    matches = page.locator(".matches .name")
    expect(matches).to_have_count(2)
    second = matches.last.text_content()
    page.keyboard.press("ArrowDown")
    expect(title(page)).to_have_text(second.rpartition("/")[2])
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"#/map/{second}$"))
    page.keyboard.press("Enter")
    expect(box(page, second)).to_be_visible()


def test_the_keys_keep_to_the_filtered_nodes(ui, page):
    page.goto(f"{ui.url}#/plan/core/ops")
    field(page, "Filter nodes").fill("rest")
    expect(page.locator(".box:not(.dimmed)")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator(".inspector h2")).to_have_text("core/ops/db/restore")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".inspector h2")).to_have_text("core/ops/web/restart")


def test_a_double_click_opens_its_own_node_though_the_columns_move(ui, page):
    page.set_viewport_size({"width": 1000, "height": 600})
    page.goto(f"{ui.url}#/map/core/ops/db/backup")
    expect(row(page, "Dump the tables")).to_be_in_viewport(ratio=1)
    row(page, re.compile("^db")).dblclick(position={"x": 20, "y": 20})
    expect(page).to_have_url(re.compile("#/plan/core/ops/db$"))

    # Here the column of its children slides in under the pointer.
    page.set_viewport_size({"width": 500, "height": 600})
    page.goto(f"{ui.url}#/map/core/ops")
    db, backup = row(page, re.compile("^db")), row(page, "backup")
    expect(db).to_be_in_viewport(ratio=1)
    slow_double_click(page, db, lambda: expect(backup).to_be_in_viewport(ratio=1))
    expect(page).to_have_url(re.compile("#/plan/core/ops/db$"))


def test_the_map_follows_edits_and_keeps_its_language(ui, page):
    project = ui.project
    project.sh("core/edits/old", timeout="1m")
    project.write(project.map / "core/edits/old/help.zh.md", "旧\n")
    page.goto(f"{ui.url}#/map/core/edits/old")
    press(page, "中文")
    page.reload()
    expect(page.locator(".lead")).to_have_text("旧")
    project.sh("core/edits/new")
    project.write(project.map / "core/edits/old/help.zh.md", "改\n")
    expect(row(page, "new")).to_be_visible()
    expect(row(page, "old")).to_contain_text("改")
    project.write(project.map / "core/edits/old/help.md", b"caf\xe9\n")
    expect(page.get_by_role("alert")).to_contain_text("old/help.md")
    expect(page.locator(".node-panel")).to_contain_text("timeout1m")
    expect(page.get_by_role("link", name="Plan and run")).to_be_visible()


def test_the_history_is_filtered_over_all_runs_and_back_keeps_the_place(ui, page):
    project = ui.project
    project.sh("core/nightly/backup", "exit 1")
    oldest = run_to_its_end(project, "core/nightly/.tree")

    async def fill_the_history():
        for _ in range(210):
            await project.open().run("core/ops/dns/renew")

    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, fill_the_history()).result()
    count = page.locator(".history .count")
    page.goto(f"{ui.url}#/runs")
    expect(count).to_have_text("the newest 200")
    page.keyboard.press("/")
    page.keyboard.type("Backup failed")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"#/run/{oldest}"))
    page.go_back()
    expect(field(page, "Filter by words")).to_have_value("Backup failed")

    field(page, "Filter by words").fill("renew")
    field(page, "State").select_option("succeeded")
    press(page, "Load older Runs")
    expect(count).to_have_text("210")
    field(page, "Runs").press("End")
    last = row(page, project.run_ids()[-210][-8:])
    expect(last).to_be_in_viewport()
    last.click()
    expect(verdict(page)).to_have_text("succeeded")
    page.go_back()
    expect(last).to_be_in_viewport()
    expect(last).to_have_attribute("aria-selected", "true")

    field(page, "From").fill(str(datetime.date.today() + datetime.timedelta(2)))
    expect(count).to_have_text("0")
    field(page, "From").fill("")
    field(page, "To").fill(str(datetime.date.today()))
    expect(button(page, "Load older Runs")).to_be_visible()
    for run_id in project.run_ids()[:-5]:
        shutil.rmtree(project.runs / run_id)
    expect(count).to_have_text("5")


def test_a_narrow_window_cuts_off_neither_the_chosen_column_nor_a_target(ui, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{ui.url}#/map/core/ops/db")
    expect(row(page, "backup")).to_be_attached()
    expect(page.locator(".columns .active")).to_be_in_viewport(ratio=0.99)
    run_to_its_end(ui.project, "core/ops/web/restart")
    page.goto(f"{ui.url}#/runs")
    target = row(page, "core/ops/web/restart").locator(".name")
    expect(target).to_be_in_viewport(ratio=1)
    assert target.evaluate("name => name.scrollWidth <= name.clientWidth")
