"""The order of Runs, whatever the clock does between them."""

from tests.support.imitation import clock_moved_by, imitating

DAY = 86400


def run_at(project, seconds):
    return project.swaw("core/helloworld", env=imitating(project, clock_moved_by(seconds))).run_id


def test_the_last_run_is_the_one_that_began_last(project):
    ahead = run_at(project, 3600)
    later = [project.call("core/helloworld").run_id for _ in range(3)]
    assert project.call("runs", "show", "last", "--json").json["runId"] == later[-1]
    listed = project.call("runs", "list", "--json").json["runs"]
    assert [one["runId"] for one in listed] == [*later[::-1], ahead]
    project.call("runs", "prune", "--keep", "1")
    assert project.run_ids() == [later[-1]]


def test_a_run_from_a_clock_that_was_behind_does_not_make_younger_ones_old(project):
    old = run_at(project, -9 * DAY)
    young = project.call("core/helloworld").run_id
    newest = run_at(project, -30 * DAY)
    assert project.call("runs", "prune", "--older-than", "1d", "--json").json["removed"] == [old]
    assert project.run_ids() == [young, newest]


def test_a_date_in_the_future_keeps_no_run_for_ever(project):
    ahead, old = run_at(project, 900 * DAY), run_at(project, -9 * DAY)
    young = project.call("core/helloworld").run_id
    removed = project.call("runs", "prune", "--older-than", "1d", "--json").json["removed"]
    assert (removed, project.run_ids()) == ([old, ahead], [young])
