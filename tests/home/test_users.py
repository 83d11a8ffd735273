import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from swaw_async.home import users
from swaw_async.home.modules.programs import admin
from tests.support import Project, finish

CREATE = "core/admin/user/create"
LAUNCHER = "alice.exe" if sys.platform == "win32" else "alice.sh"
POINTER = "host/current.x86_64-unknown-linux-gnu"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")

# Runs the module, and kills it just before its Nth change to the disk.
KILL_AT = """
import os, sys
left, module = int(sys.argv.pop(1)), sys.argv.pop(1)
def hook(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "fcntl.flock"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)
with open(module) as file:
    code = compile(file.read(), module, "exec")
sys.addaudithook(hook)
exec(code, {"__name__": "__main__"})
"""


def published(project):
    (module,) = project.home.glob("admin/modules/swaw/core/admin/*/1.*/swaw-harness-admin.exe")
    return module


def start_module(project, *words, before=(), user="admin"):
    """The published file, in a Python that cannot import swaw."""
    environment = project.env | {"SWAW_HARNESS_USER_HOME": str(project.home / user)}
    command = [sys.executable, "-I", "-S", *before, published(project), *words]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def create(project, name="alice"):
    return finish(start_module(project, "user", "create", name))


def snapshot(home, *, with_times=False):
    """Everything of the users but admin."""
    return {
        path.relative_to(home).as_posix(): (
            path.is_file() and path.read_bytes(),
            path.stat().st_mode,
            with_times and (path.stat().st_mtime_ns, path.stat().st_ino),
        )
        for path in home.rglob("*")
        if path.relative_to(home).parts[0] not in ("admin", ".gitignore")
    }


@pytest.fixture
def alice(project):
    assert create(project).code == 0
    return project.home / "alice"


def test_a_new_user_has_a_copy_of_the_map_and_the_pointer_and_a_record(project):
    project.write(project.home / "admin" / POINTER, "1.2.3\n")
    project.write(project.map / "book" / "help.md", "Not copied.\n")
    result = project.call(CREATE, "alice")
    assert (result.code, result.out, result.err) == (0, "", f"[RUN] {result.run_id}\n")
    alice = project.home / "alice"
    launcher = (project.home / LAUNCHER).read_bytes()
    assert json.loads((alice / "user.json").read_text()) == {
        "schema": "swaw.harness.user/v1",
        "userId": "alice",
        "lifecycle": "active",
        "userCli": {"length": len(launcher), "sha256": hashlib.sha256(launcher).hexdigest()},
    }
    assert (alice / POINTER).read_text() == "1.2.3\n"
    assert sorted(os.listdir(alice)) == ["host", "map", "user.json"]
    assert os.listdir(alice / "map") == ["core"]
    with open(project.map / "core/helloworld/skill.toml", "w") as file:
        file.write("broken")
    result = project.call("--user", "alice", "core/helloworld")
    assert result.out == "Hello, World!\n"
    assert os.listdir(alice / "runs") == [result.run_id]


def test_each_user_has_spaces_of_their_own(project, alice):
    assert project.call("--user", "alice", "space", "create", "notes").code == 0
    assert (alice / "spaces/notes").is_dir()
    project.refused("space", "ls", "notes", code="unknown-space")


@posix_only
def test_the_launcher_follows_a_moved_home_also_through_a_link(project, alice, tmp_path):
    assert str(project.root).encode() not in (project.home / LAUNCHER).read_bytes()
    moved = tmp_path / "moved 项目"
    project.root.rename(moved)
    (tmp_path / "link").symlink_to(f"{moved.name}/.swaw/{LAUNCHER}")
    call = ["./link", "core/helloworld", "a 'b' $c"]
    done = subprocess.run(call, cwd=tmp_path, env=project.env, capture_output=True, text=True)
    assert done.stdout == "Hello, a 'b' $c!\n"
    assert len(os.listdir(moved / ".swaw/alice/runs")) == 1


def test_the_launcher_says_when_swaw_is_not_on_the_path(project, alice):
    environment = project.env | {"PATH": str(project.root)}
    done = subprocess.run([project.home / LAUNCHER], env=environment, capture_output=True)
    assert (done.returncode, b"swaw is not on PATH" in done.stderr) == (127, True)


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_the_windows_launcher_passes_on_its_home_the_words_and_the_exit_code(project, alice):
    import zipfile

    stand_in = project.write("bin/swaw.exe", admin.launcher_stub())
    with open(stand_in, "ab") as file:
        file.write(f'#!"{sys.executable}"\n'.encode())
    with zipfile.ZipFile(archive := project.root / "main.zip", "w") as packed:
        packed.writestr("__main__.py", "import sys; print(ascii(sys.argv[1:])); sys.exit(7)")
    with open(stand_in, "ab") as file:
        file.write(archive.read_bytes())
    moved = project.home.rename(project.root / "moved home")
    words = ["core/x", 'a "b" c\\', "", "%PATH%&", "中文"]
    environment = project.env | {"PATH": str(stand_in.parent)}
    done = subprocess.run([moved / LAUNCHER, *words], env=environment, capture_output=True)
    assert done.returncode == 7, done.stderr
    assert done.stdout.decode().strip() == ascii(["--home", str(moved), "--user", "alice", *words])


def test_repeating_a_complete_creation_changes_nothing(project, alice):
    shutil.rmtree(alice / "map/core/helloworld")
    project.write(project.home / "admin" / POINTER, "1.2.3\n")
    before = snapshot(project.home, with_times=True)
    assert create(project).code == 0
    assert snapshot(project.home, with_times=True) == before


@pytest.mark.slow
@posix_only
def test_a_creation_killed_at_any_step_is_finished_by_repeating_it(project, monkeypatch):
    project.write(project.home / "admin" / POINTER, "1.2.3\n")
    monkeypatch.setenv("SWAW_HARNESS_USER_HOME", str(project.home / "admin"))
    assert create(project).code == 0
    complete = snapshot(project.home)
    codes = set()
    for step in range(1, 100):
        shutil.rmtree(project.home / "alice")
        (project.home / LAUNCHER).unlink()
        killer = ("-c", KILL_AT, str(step))
        killed = finish(start_module(project, "user", "create", "alice", before=killer))
        if killed.code == 0:
            break
        assert killed.code == -signal.SIGKILL, killed.err
        codes.add(project.refused("--user", "alice", "core/helloworld")["message"].split(";")[0])
        assert admin.main(["user", "create", "alice"]) == 0
        assert snapshot(project.home) == complete, step
        assert not list(project.home.glob("admin/.work/user.*"))
    assert killed.code == 0
    assert codes == {
        "there is no user 'alice'",
        "alice has no user.json, as in a fresh clone",
        "the creation of alice is not finished",
    }


def test_concurrent_creations_all_succeed(project):
    names = ["alice", "bob", "alice", "carol", "alice", "bob"]
    started = [start_module(project, "user", "create", name) for name in names]
    assert [(one.code, one.err) for one in map(finish, started)] == [(0, "")] * len(names)
    for name in set(names):
        assert project.call("--user", name, "check").code == 0
        assert snapshot(project.home / name / "map") == snapshot(project.map)


def test_a_fresh_clone_keeps_the_users_map(project, alice, tmp_path):
    project.write(alice / "map/core/mine/help.md", "Mine.\n")
    clone = Project(tmp_path / "clone", create=False)
    for user in ("admin", "alice"):
        shutil.copytree(project.home / user / "map", clone.home / user / "map")
    clone.refused("--user", "alice", "core/.help", code="inactive-user", says=f"{CREATE} alice")
    assert clone.call(CREATE, "alice").code == 0
    assert "Mine." in clone.call("--user", "alice", "core/.help").out


def test_only_admin_creates_users(project, alice):
    result = project.call("--user", "alice", CREATE, "bob")
    assert (result.code, "only admin" in result.err) == (1, True)
    assert not (project.home / "bob").exists()


def test_user_ids(project, monkeypatch, capsys):
    monkeypatch.setenv("SWAW_HARNESS_USER_HOME", str(project.home / "admin"))
    bad = ["", "Alice", "1a", "-a", "a-", "a--b", "a_b", "a.b", "a/b", "..", "é", "a\n", "a" * 17]
    for name in [*bad, "con", "nul", "com1", "lpt9", "admin"]:
        assert admin.main(["user", "create", name]) == 1, name
        assert capsys.readouterr().err.startswith("[ERROR] ")
        assert name == "admin" or not users.is_user_id(name)
    assert snapshot(project.home) == {}
    for name in ["a", "a-1-b", "a" * 16, "com0", "console"]:
        assert admin.main(["user", "create", name]) == 0, name
        assert project.call("--user", name, "core/.help").code == 0


def test_usage(project):
    assert project.call(CREATE, "--help").out.startswith("usage: ")
    assert finish(start_module(project, "--help")).out.startswith("usage: ")
    for words in [(), ("user", "create"), ("user", "create", "a", "b"), ("user", "delete", "a")]:
        assert admin.main(list(words)) == 2


@pytest.mark.parametrize(
    ("path", "is_link", "says"),
    [
        ("alice", False, "no plain directory"),
        ("Alice/note", False, "letter case"),
        (LAUNCHER, False, "not the launcher"),
        ("alice/user.json", False, "no record"),
        pytest.param("alice", True, "a link", marks=posix_only),
        pytest.param(LAUNCHER, True, "a link", marks=posix_only),
        pytest.param("admin/map/core/linked", True, "a link", marks=posix_only),
    ],
)
def test_what_stands_in_the_way_is_refused_and_kept(project, path, is_link, says):
    if is_link:
        (project.home / path).symlink_to(project.write("elsewhere/file", "").parent)
    else:
        project.write(project.home / path, "mine")
    before = snapshot(project.home, with_times=True)
    result = create(project)
    assert (result.code, says in result.err) == (1, True), result.err
    assert snapshot(project.home, with_times=True) == before


def test_unknown_users_are_refused(project, alice):
    project.refused("--user", "alcie", "check", code="unknown-user", says="did you mean 'alice'")
    project.refused("--user", "zed", "check", code="unknown-user", says=f"{CREATE} zed")
    for name in ("../.swaw/alice", "Alice", "alice/", "."):
        project.refused("--user", name, "core/helloworld", code="unknown-user")
    assert project.call("--user", "admin", "core/.help").code == 0


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"userId": "bob"}, "invalid-user"),
        ({"lifecycle": "creating"}, "inactive-user"),
        ({"lifecycle": "retired"}, "invalid-user"),
        ({"schema": "swaw.harness.user/v2"}, "invalid-user"),
        ({"more": 1}, "invalid-user"),
    ],
)
def test_a_wrong_record_is_refused_and_the_advice_works(project, alice, change, code):
    record = alice / "user.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    message = project.refused("--user", "alice", "core/helloworld", code=code)["message"]
    if "delete the file" in message:
        record.unlink()
    assert create(project).code == 0
    assert project.call("--user", "alice", "core/.help").code == 0


def test_the_launcher_must_match_under_either_name(project, alice):
    launcher = project.home / LAUNCHER
    content = launcher.read_bytes()
    other = launcher.rename(launcher.with_suffix(".sh" if launcher.suffix == ".exe" else ".exe"))
    assert project.call("--user", "alice", "core/.help").code == 0
    other.write_bytes(content[:-1] + b"?")
    project.refused("--user", "alice", "core/.help", code="invalid-user", says=other.name)
    other.unlink()
    project.refused("--user", "alice", "core/.help", code="invalid-user", says="missing")
    assert create(project).code == 0
    assert launcher.read_bytes() == content
    assert project.call("--user", "alice", "core/.help").code == 0
