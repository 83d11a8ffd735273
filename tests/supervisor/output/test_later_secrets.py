"""Results that were stored before a variable was named as a secret."""

import pytest

from tests.support import states

OLD, NEW = {"TOKEN": "old-token"}, {"TOKEN": "new-token"}


def holds_the_old_token(directory):
    return any(b"old-token" in one.read_bytes() for one in directory.rglob("*") if one.is_file())


@pytest.mark.parametrize("named_by", ["core/t", "core/t/b"])
@pytest.mark.parametrize("padding", [0, 300_000])
def test_an_entry_that_shows_it_is_removed_and_others_stay(project, named_by, padding):
    project.sh("core/t/a", f'echo "is $TOKEN"; head -c {padding} /dev/zero', cache=True)
    project.sh("core/t/quiet", "echo built", cache=True)
    project.sh("core/t/b")
    project.tree("core/t/.tree", env=OLD)
    project.flow(named_by, secrets=["TOK*"])
    result = project.call("core/t/.tree", env=NEW)
    assert "[core/t/a] is ***\n" in result.out
    assert "may hold TOKEN" in project.call("runs", "show", "last").out
    assert states(project.record()["nodes"])["quiet"] == "succeeded/cached"
    assert not holds_the_old_token(project.home / "admin" / "cache")
    assert states(project.tree("core/t/.tree", env=NEW))["a"] == "succeeded/cached"


def test_an_encoded_value_from_a_shared_cache_is_not_shown(project, tmp_path):
    project.sh("core/t", 'printf "me:$TOKEN" | base64', cache=True)
    shared = "--shared-cache", tmp_path / "shared"
    assert project.call("core/t", *shared, env=OLD).out == "bWU6b2xkLXRva2Vu\n"
    project.call("runs", "prune", "--cache-size", "0")
    project.flow("core/t", cache=True, secrets=["TOKEN"])
    assert project.call("core/t", *shared, env=NEW).out == "bWU6***\n"


def test_an_entry_that_shows_only_a_field_of_it_is_removed(project):
    show = "import json, os; print(json.loads(os.environ['ACCOUNT'])['password'])"
    project.python("core/t", show, cache=True)
    assert project.call("core/t", env={"ACCOUNT": '{"password": "old-token"}'}).out == "old-token\n"
    project.flow("core/t", cache=True, secrets=["ACCOUNT"])
    assert project.call("core/t", env={"ACCOUNT": '{"password": "new-token"}'}).out == "***\n"
    assert not holds_the_old_token(project.home / "admin" / "cache")


def test_a_resume_leaves_the_logs_behind(project):
    project.sh("core/t/a", 'echo "is $TOKEN"')
    project.sh("core/t/b", "exit 1", requires="../a")
    project.tree("core/t/.tree", env=OLD)
    project.sh("core/t/b", requires="../a", secrets=["TOKEN"])
    result = project.call("runs", "resume", "last", env=NEW)
    assert states(project.record()["nodes"]) == {"a": "succeeded/resumed", "b": "succeeded"}
    assert "TOKEN was no secret then" in result.err
    assert not holds_the_old_token(project.runs / result.run_id)
