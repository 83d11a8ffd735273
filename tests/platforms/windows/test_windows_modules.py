import _winapi
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from swaw_async.client.windows_owners import has_foreign_owner
from swaw_async.home.runs import lock as run_lock
from swaw_async.home.runs.journal import Journal
from tests.support import states

SHOW = "import json, sys; print(json.dumps(sys.argv[1:]))"
WRAPPER = f'@"{sys.executable}" -S -c "{SHOW}" %*\r\n'
CMD = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")


def with_path(project, *directories):
    return {"PATH": ";".join([*map(str, directories), project.env["PATH"]])}


def test_a_binary_without_an_extension_runs_and_its_code_may_pass_255(project):
    with open(CMD, "rb") as binary:
        project.publish(binary.read())
    project.skill("core/native", "acme/tools/tool", "tool", ["/c", "exit", "70000"])
    assert project.call("core/native").code == 70000
    assert project.record()["result"]["exitCode"] == 70000


def test_exec_hands_on_all_32_bits_of_an_exit_code(project):
    project.python("core/crash", "import os; os._exit(-1073741819)")
    assert project.call("core/crash").code == 0xC0000005


def test_exec_searches_path_and_pathext_but_not_its_directory(project):
    project.write("tool.cmd", "@echo planted\r\n")
    project.write("bin/tool.cmd", "@echo second\r\n")
    project.write("bin/tool.bat", "@echo first\r\n")
    project.exec("core/bare", "-C", ".", "tool")
    project.exec("core/named", "-C", ".", "./tool")
    assert project.call("core/bare", env=with_path(project, "", ".")).code == 127
    env = with_path(project, project.root / "bin") | {"PATHEXT": ".VBS;.BAT;.CMD"}
    assert project.call("core/bare", env=env).out == "first\r\n"
    assert project.call("core/named", env=env).out == "planted\r\n"


def test_a_batch_file_gets_text_or_nothing(project):
    project.exec("core/wrapped", str(project.write("my tools/show.cmd", WRAPPER)))
    project.publish(WRAPPER, name="show.bat")
    project.skill("core/direct", "acme/tools/tool", "show.bat")
    words = ["", "a b", "a&echo.no", "x|y", "(>z)", "C:\\dir\\", "a=b;c,d"]
    for target in ("core/wrapped", "core/direct"):
        assert project.call(target, *words).json == words
    for target, word in (("core/direct", '"&echo no'), ("core/wrapped", "%PATH%")):
        refused = project.call(target, word)
        assert (refused.code, refused.out) == (126, "")
        assert "would not pass" in refused.err


def test_what_windows_cannot_run_is_explained(project):
    for name, content, cause in (
        ("script", "#!/bin/sh\necho hi\n", "no #! script but Python"),
        ("junk", b"\0junk" * 100, "no program for Windows"),
    ):
        project.publish(content, module=f"acme/tools/{name}", name=name)
        project.skill(f"core/{name}", f"acme/tools/{name}", name)
        result = project.call(f"core/{name}")
        assert result.code == 1
        assert cause in result.err


def test_variables_are_named_in_any_letter_case(project):
    code = "import os; print(os.environ['TOKEN'], os.environ['MODE'], os.getenv('SWAW_INPUT_X'))"
    when = {"platform": ["windows"], "env": {"Branch": "main"}}
    project.python("core/ci/show", code, when=when, secrets=["token"], env={"mode": "own"})
    env = {"bRANCH": "main", "Token": "hunter2", "Mode": "caller", "swaw_input_x": "outer"}
    assert project.call("core/ci/show", env=env).out == "*** own None\r\n"
    assert states(project.tree("core/ci/.tree")) == {"show": "skipped/condition"}


def test_a_junction_in_a_map_is_refused(project):
    shutil.copytree(project.map / "core/helloworld", project.root / "elsewhere")
    try:
        _winapi.CreateJunction(str(project.root / "elsewhere"), str(project.map / "core/linked"))
    except OSError:
        pytest.skip("this file system, or this Wine, makes no reparse points")
    project.refused("core/linked", code="link")


def test_our_own_directory_is_not_foreign_and_an_unreadable_one_is(tmp_path):
    assert not has_foreign_owner(str(tmp_path))
    assert has_foreign_owner(str(tmp_path / "absent"))


def test_a_locked_journal_can_be_read_and_written(tmp_path):
    journal = Journal(str(tmp_path))
    journal.append(SimpleNamespace(to_json=lambda: {"event": "one"}))
    assert run_lock.is_held(journal.path)
    assert (tmp_path / "events.jsonl").read_bytes() == b'{"event": "one"}\n'
    journal.close()
    assert not run_lock.is_held(journal.path)


def test_a_console_shows_utf8_cut_anywhere_and_text_in_its_own_code_page():
    code = """
import json, os, win32console
from swaw_async.client.windows_console import write
win32console.SetConsoleOutputCP(437)
screen = os.open("CONOUT$", os.O_RDWR)
for byte in "Ελλάδα ".encode():
    write(screen, memoryview(bytes([byte])))
write(screen, memoryview("été ".encode("cp437")))
import msvcrt
buffer = win32console.PyConsoleScreenBufferType(msvcrt.get_osfhandle(screen))
print(json.dumps(buffer.ReadConsoleOutputCharacter(10, win32console.PyCOORDType(0, 0))))
"""
    shown = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", code],
        creationflags=subprocess.CREATE_NO_WINDOW,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert shown.returncode == 0, shown.stderr
    assert json.loads(shown.stdout) == "Ελλάδα été"
