"""Exports that are killed, or that meet another."""

import os

import pytest

from swaw_async.home.runs.journal import is_live
from swaw_async.system import trees
from tests.support import finish, wait_until
from tests.support.imitation import imitating

SITE = {"site": {"path": "site", "export": "www/site"}}
KILLED_BEFORE_THE_RENAME = """
import os, signal
from swaw_async.system import trees
trees.put_in_place = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("words", ["runs list", "runs prune --keep 9", "core/helloworld"])
def test_the_next_command_removes_what_a_killed_export_left(project, words):
    project.sh("core/t", "mkdir site; echo new > site/index", outputs=SITE)
    finish(project.popen("core/t", env=imitating(project, KILLED_BEFORE_THE_RENAME)))
    exported = project.home / "admin" / "export" / "www"
    assert len(os.listdir(exported)) == 1
    wait_until(lambda: not is_live(project.runs / project.run_ids()[0]))
    assert project.call(*words.split()).code == 0
    assert os.listdir(exported) == []


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_first_export_succeeds_if_another_takes_its_place(project, monkeypatch, can_exchange):
    project.sh("core/t", "mkdir site; echo ours > site/index", outputs=SITE)
    site = project.home / "admin" / "export" / "www" / "site"
    replace, rivals = trees.replace, [1, 2]

    def replace_after_a_rival(source, destination):
        if destination == str(site) and rivals:
            project.write(site / "theirs", str(rivals.pop()))
        replace(source, destination)

    monkeypatch.setattr(trees, "replace", replace_after_a_rival)
    if not can_exchange:
        monkeypatch.setattr(trees, "exchange", lambda *_: False)
    assert project.call("core/t").code == 0
    assert len(rivals) < 2
    assert (os.listdir(site.parent), os.listdir(site)) == (["site"], ["index"])
