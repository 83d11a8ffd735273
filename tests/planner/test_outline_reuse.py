"""A subtree that has not changed is not read again, and every change to it is seen."""

import os
import shutil
import sys
import time

import pytest

from swaw_async.home.layout import Layout
from swaw_async.home.maps import read_stamps
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner import build, outline_cache
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import Target
from swaw_async.system.stamps import is_trustworthy, stamp_of
from tests.support import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows trusts no stamp")


@pytest.fixture(autouse=True)
def outlines_made(monkeypatch):
    """The target of each outline that was made from the files."""
    made = []
    outline_target = build.Planner.outline_target

    def noting(planner):
        made.append(planner.request.target.node)
        return outline_target(planner)

    monkeypatch.setattr(build.Planner, "outline_target", noting)
    monkeypatch.setattr(build, "_outlines", outline_cache.OutlineCache())
    return made


@pytest.fixture
def sample(project):
    project.publish("#!/bin/sh\n")
    project.write("src/main.c", "")
    project.write(".swaw/admin/context/data.txt", "")
    project.flow("core", retries=1)
    project.sh("core/lib/base", timeout="5s")
    project.sh("core/lib/needed")
    project.sh("core/far/away/mentioned")
    project.sh("core/ci/build", "echo aaa", requires="core/lib/needed", sources="src/*.c")
    project.sh("core/ci/test", requires="../build", extends="core/lib/base")
    project.sh("core/ci/deploy", when={"env": {"DEPLOY": "1"}}, related="core/far/away/mentioned")
    project.sh("core/ci/read", inputs={"data": {"space": "context", "path": "data.txt"}})
    project.skill("core/ci/tool", "acme/tools/tool", "tool")
    return project


def wait_until_trusted(project):
    stamps = [stamp_of(path.lstat()) for path in (project.map, *project.map.rglob("*"))]
    wait_until(lambda: all(is_trustworthy(stamp, time.time_ns()) for stamp in stamps))


def request_of(project, target="core/ci", method="tree", env=None, **fields):
    return PlanRequest(Target(target, method), project.caller(env), **fields)


def outcome(make_plan):
    try:
        return make_plan()
    except Refusal as refusal:
        return refusal.problems


def planned(project, **request):
    layout = Layout(str(project.home))
    return outcome(lambda: build.read_and_plan(layout, request_of(project, **request)))


def planned_afresh(project, **request):
    maps = SkillMaps(Layout(str(project.home)))
    return outcome(lambda: build.make_plan(maps, request_of(project, **request)))


def edit_keeping_size_and_mtime(file, old, new):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.write(file.read_bytes().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


def replace_with_link(path, project):
    path.rename(project.root / "moved")
    path.symlink_to(project.root / "moved")


def swap_in_another_map(project):
    shutil.copytree(project.map, project.root / "other")
    shutil.rmtree(project.root / "other/core/ci/test")
    project.map.rename(project.root / "old")
    (project.root / "other").rename(project.map)


def damage_release(project):
    (tool,) = project.home.glob("admin/modules/acme/tools/tool/*/1.0.0/tool")
    tool.chmod(0o755)
    edit_keeping_size_and_mtime(tool, b"sh", b"SH")


def editing(file, old, new):
    return lambda p: edit_keeping_size_and_mtime(p.map / file, old, new)


CHANGES = {
    "skill edited": editing("core/ci/build/skill.toml", b"aaa", b"bbb"),
    "flow edited": editing("core/ci/test/flow.toml", b"../build", b"../tool/"),
    "ancestor edited": editing("core/flow.toml", b"= 1", b"= 2"),
    "base edited": editing("core/lib/base/flow.toml", b"5s", b"6s"),
    "requirement edited": editing("core/lib/needed/skill.toml", b'":"', b'"x"'),
    "node added": lambda p: p.sh("core/ci/new"),
    "child added": lambda p: p.sh("core/ci/tool/child"),
    "category added": lambda p: (p.map / "core/ci/empty").mkdir(),
    "node removed": lambda p: shutil.rmtree(p.map / "core/ci/tool"),
    "node renamed": lambda p: (p.map / "core/ci/tool").rename(p.map / "core/ci/other"),
    "flow added": lambda p: p.flow("core/ci/tool", retries=3),
    "flow added above a requirement": lambda p: p.flow("core/lib", retries=3),
    "flow removed": lambda p: (p.map / "core/ci/test/flow.toml").unlink(),
    "stray file added": lambda p: p.write(p.map / "core/ci/tool/stray.txt", ""),
    "mentioned node removed": lambda p: shutil.rmtree(p.map / "core/far/away/mentioned"),
    "mentioned node moved": lambda p: (p.map / "core/far/away").rename(p.map / "core/far/off"),
    "file became a link": lambda p: replace_with_link(p.map / "core/ci/tool/skill.toml", p),
    "node became a link": lambda p: replace_with_link(p.map / "core/ci/tool", p),
    "map became a link": lambda p: replace_with_link(p.map / "core", p),
    "map swapped": swap_in_another_map,
    "version published": lambda p: p.publish("#!/bin/sh\n:\n", version="1.1.0"),
    "release damaged": damage_release,
    "module source edited": lambda p: p.write(".swaw/admin/author/acme/tools/tool/tool", "new"),
    "source removed": lambda p: (p.root / "src/main.c").unlink(),
    "resource removed": lambda p: (p.home / "admin/context/data.txt").unlink(),
    "variable set": lambda p: p.env.update(DEPLOY="1"),
}


def without_request(plan):
    return (
        plan if isinstance(plan, tuple) else (plan.to_json(), plan.warnings, plan.empty_categories)
    )


def test_an_unchanged_subtree_is_not_read_again(sample, outlines_made):
    wait_until_trusted(sample)
    assert planned(sample) == planned(sample)
    assert planned(sample, env={"UNRELATED": "1"}).nodes == planned(sample).nodes
    assert outlines_made == ["core/ci"]
    assert planned(sample) == planned_afresh(sample)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_by_the_next_plan(sample, outlines_made, change):
    wait_until_trusted(sample)
    planned(sample)
    before = planned(sample)
    assert len(outlines_made) == 1
    CHANGES[change](sample)
    after = planned(sample)
    assert without_request(after) != without_request(before)
    assert after == planned_afresh(sample)


@pytest.mark.parametrize(
    "other",
    [
        {"arguments": ("x",)},
        {"skip": ("core/ci/build",)},
        {"closed": True},
        {"pins": {"core/ci/tool": "2.0.0"}},
        {"target": "core/lib"},
        {"method": "tree.parent-success"},
    ],
)
def test_another_request_gets_its_own_plan(sample, other):
    sample.sh("core/ci/tool/child")
    wait_until_trusted(sample)
    before = planned(sample)
    assert without_request(planned(sample, **other)) != without_request(before)
    assert planned(sample, **other) == planned_afresh(sample, **other)
    assert planned(sample) == before


def test_a_map_that_has_only_just_changed_is_read_again(sample, outlines_made, monkeypatch):
    changed_ns = (sample.map / "core/ci/tool/skill.toml").stat().st_ctime_ns
    monkeypatch.setattr(read_stamps.time, "time_ns", lambda: changed_ns)
    assert planned(sample) == planned(sample)
    assert len(outlines_made) == 2


def test_an_edit_during_planning_is_seen_by_the_next_plan(sample, monkeypatch):
    wait_until_trusted(sample)
    link = build.Planner.link

    def link_and_edit(planner, roots):
        linked = link(planner, roots)
        CHANGES["skill edited"](sample)
        return linked

    with monkeypatch.context() as patch:
        patch.setattr(build.Planner, "link", link_and_edit)
        assert b"aaa" in planned(sample).to_bytes()
    assert b"bbb" in planned(sample).to_bytes()


def test_the_warnings_of_a_map_are_given_each_time(sample, outlines_made):
    sample.flow("core/ci/playbook", requires="../build")
    wait_until_trusted(sample)
    for _ in range(2):
        assert [one.code for one in planned(sample).warnings] == ["unbound-edge"]
    assert len(outlines_made) == 1


def test_the_least_recently_used_outline_goes_first(sample, outlines_made, monkeypatch):
    monkeypatch.setattr(outline_cache, "_MOST_ENTRIES", 2)
    wait_until_trusted(sample)
    for target in ("ci", "lib", "ci", "far", "ci", "lib"):
        planned(sample, target=f"core/{target}")
    assert outlines_made == ["core/ci", "core/lib", "core/far", "core/lib"]


def test_an_outline_beyond_the_budget_is_not_kept(sample, outlines_made, monkeypatch):
    monkeypatch.setattr(outline_cache, "_BUDGET", 1000)
    wait_until_trusted(sample)
    assert planned(sample) == planned(sample)
    assert len(outlines_made) == 2


@pytest.mark.slow
def test_each_run_follows_the_edit_before_it(either):
    either.sh("core/ci/say", "echo word0")
    file = either.map / "core/ci/say/skill.toml"
    for number in range(3):
        wait_until_trusted(either)
        assert f"word{number}" in either.swaw("core/ci/.tree").out
        edit_keeping_size_and_mtime(file, b"word%d" % number, b"word%d" % (number + 1))
