"""Module Releases, their sources, the built-in modules, and `swaw skill`."""

import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from swaw_async.home.modules.builtins import BUILTINS
from tests.support import REPOSITORY

TOOL = "acme/tools/tool"


def echo(text):
    return f"#!/bin/sh\necho {text}\n"


def test_a_release_is_its_executable_and_its_manifest(project):
    directory = project.publish(echo("hi"), version="1.4.2")
    assert sorted(os.listdir(directory)) == ["swaw-harness.module.json", "tool"]
    assert json.loads((directory / "swaw-harness.module.json").read_text()) == {
        "schema": "swaw.harness.module/v1",
        "module": TOOL,
        "version": "1.4.2",
        "platformTargetId": directory.parent.name,
        "executable": {
            "name": "tool",
            "length": 18,
            "sha256": hashlib.sha256(echo("hi").encode()).hexdigest(),
        },
    }
    assert f"{TOOL} 1.4.2" in project.call("module", "list").out


def test_a_selector_takes_the_highest_version_as_numbers(project):
    for version in ("0.3.0", "1.2.9", "1.2.10", "1.10.0", "10.0.0"):
        project.publish(echo(version), version=version)
    for selector, chosen in {
        "1.*": "1.10.0",
        "1.2.*": "1.2.10",
        "1.2.9": "1.2.9",
        "0.3.0": "0.3.0",
    }.items():
        project.skill("core/t", TOOL, "tool", version=selector)
        assert project.call("core/t").out == f"{chosen}\n"
    project.skill("core/t", TOOL, "tool", version="1.1.*")
    project.refused("core/t", code="missing-release", says=["1.10.0", "module sync", "skill.toml"])
    project.skill("core/t", TOOL, "other")
    project.refused("core/t", code="wrong-executable", says='executable = "tool"')


def edit_manifest(**changes):
    def edit(directory):
        file = directory / "swaw-harness.module.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return edit


DAMAGE = {
    "sha256 differs": lambda directory: (directory / "tool").write_text(echo("bad")),
    "its length is": lambda directory: (directory / "tool").write_text(""),
    "executable is missing": lambda directory: (directory / "tool").rename(directory / "Tool"),
    "holds only": lambda directory: (directory / "README.md").touch(),
    "module.json is missing": lambda directory: (directory / "swaw-harness.module.json").unlink(),
    "not valid JSON": lambda directory: (directory / "swaw-harness.module.json").write_text("{"),
    "its version is": edit_manifest(version="1.0.0"),
    "its module is": edit_manifest(module="a/b/c"),
    "its platformTargetId is": edit_manifest(platformTargetId="other"),
    "no other keys": edit_manifest(extra=1),
    "16 KiB": edit_manifest(extra="x" * 16384),
    "'latest' is no version": lambda directory: (directory.parent / "latest").mkdir(),
}


@pytest.mark.parametrize("says", DAMAGE)
def test_damage_is_an_error_and_never_a_reason_to_fall_back(project, says):
    project.publish(echo("old"))
    DAMAGE[says](project.publish(echo("new"), version="1.1.0"))
    project.skill("core/t", TOOL, "tool")
    project.refused("core/t", code="damaged-release", says=says)
    verified = project.call("module", "verify")
    assert verified.code == 1 and says in verified.err


def test_a_version_is_published_once(project):
    def publish(number):
        file = project.write(f"v{number}/tool", echo(number % 2))
        return project.call("module", "publish", file, "--id", TOOL, "--version", "1.0.0")

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(publish, range(6)))
    assert [result.code for result in results] in ([0, 1] * 3, [1, 0] * 3)
    assert all("publish this as a new version" in result.err for result in results if result.code)
    assert project.call("module", "verify").code == 0


@pytest.mark.parametrize(
    ("path", "module", "version", "says"),
    [
        ("absent", TOOL, "1.0.0", "no such file"),
        ("tool", "a/b", "1.0.0", "three parts"),
        ("tool", "a/../b", "1.0.0", "not a legal name"),
        ("tool", TOOL, "1.0", "no version"),
        ("My Tool", TOOL, "1.0.0", "--name"),
        ("library", TOOL, "1.0.0", "__main__.py"),
    ],
)
def test_a_bad_publication_is_refused(project, path, module, version, says):
    for name in ("tool", "My Tool", "library/code.py"):
        project.write(name, "")
    words = ("module", "publish", path, "--id", module, "--version", version)
    project.refused(*words, code="invalid-module", says=says)


def test_a_package_is_packed_reproducibly_and_keeps_its_imports(project):
    digests = set()
    for copy in ("one", "two"):
        project.write(f"{copy}/app/__init__.py", "")
        project.write(f"{copy}/app/words.py", "HI = 'hi'")
        project.write(f"{copy}/app/__pycache__/{copy}.pyc", "")
        main = project.write(f"{copy}/app/__main__.py", "from .words import HI\nprint(HI)")
        os.utime(main, (len(digests), len(digests)))
        words = ("module", "publish", f"{copy}/app/", "--id", TOOL, "--version", "1.0.0", "--json")
        digests.add(project.call(*words).json["executableSha256"])
    project.skill("core/t", TOOL, "app")
    assert len(digests) == 1
    assert project.call("core/t").out == "hi\n"


@pytest.mark.parametrize(
    "head",
    [
        "#!/usr/bin/env python3\n",
        "#!/gone/bin/python3\n",
        "#!/usr/bin/env python3\r\n",
        "\ufeff#!/usr/bin/python3\n",
        "",
    ],
)
def test_a_python_module_runs_whatever_its_first_line(project, head):
    project.publish(head + "print('hi')\n")
    project.skill("core/t", TOOL, "tool")
    assert project.call("core/t").out == "hi\n"
    assert project.call("core/t", env={"PATH": "/nowhere"}).out == "hi\n"


def test_a_working_first_line_chooses_the_python(project):
    project.write("bin/python3", echo("theirs")).chmod(0o755)
    project.publish(f"#!{project.root}/bin/python3\nprint('ours')\n")
    project.skill("core/t", TOOL, "tool")
    assert "theirs" in project.call("core/t").out


def test_sources_are_published_only_when_asked(project):
    project.call("skill", "add", "core/ci/t", "--script", project.write("t.sh", echo("one")))
    project.write(".swaw/admin/author/local/ci/t/t.sh", echo("two"))
    stale = project.call("core/ci/t")
    assert stale.out == "one\n" and "`swaw module sync`" in stale.err
    project.write(".swaw/admin/author/a/b/two-files/x.sh", "")
    project.write(".swaw/admin/author/a/b/two-files/y.sh", "")
    synced = project.call("module", "sync")
    assert (synced.code, synced.out) == (1, "Published local/ci/t 1.0.1\n")
    assert "one script or one package" in synced.err
    fresh = project.call("core/ci/t")
    assert fresh.out == "two\n" and "WARNING" not in fresh.err
    assert project.call("module", "sync").out == "Unchanged local/ci/t 1.0.1\n"


def test_helloworld(project):
    assert project.call("core/helloworld", "世界").out == "Hello, 世界!\n"
    too_many = project.call("core/helloworld", "a", "b")
    assert (too_many.code, too_many.out) == (2, "") and "usage" in too_many.err


def test_built_in_modules_name_no_path_of_the_installation(project):
    shutil.rmtree(project.home / "admin/modules")
    for module, builtin in BUILTINS.items():
        arguments = ["true"] if module.endswith("/exec") else []
        project.skill("core/t", module, builtin.executable, arguments)
        project.call("core/t/.plan")
        (file,) = (project.home / "admin/modules" / module).glob(f"*/*/{builtin.executable}")
        assert str(REPOSITORY).encode() not in file.read_bytes()
        assert "usage" in os.popen(f"'{file}' --help").read()


def test_exec_passes_words_on_as_they_are(project):
    words = ["a b", "$HOME", "*", "", "'\"", "-C", "; exit 9", "\n"]
    project.call("skill", "add", "core/t", "--", "printf", "<%s>", *words[:4])
    assert project.call("core/t", *words[4:]).out == "".join(f"<{word}>" for word in words)


def test_exec_starts_at_the_project_wherever_the_caller_stands(project):
    elsewhere = project.write("docs/file", "").parent
    project.write("sub dir/file", "")
    project.call("skill", "add", "core/t", "-C", "sub dir", "--", "pwd")
    assert project.call("core/t", cwd=elsewhere).out == f"{project.root}/sub dir\n"
    project.exec("core/gone", "-C", "gone", "pwd")
    assert "cannot enter the directory gone" in project.call("core/gone").err
    project.exec("core/absent", "no-such-program")
    absent = project.call("core/absent")
    assert absent.code == 127 and "no-such-program was not found" in absent.err


def test_skill_add_and_show(project):
    project.publish(echo("$@"), version="2.1.0")
    words = ("--module", TOOL, "--requires", "../helloworld", "--summary", "Say it", "--", "-n")
    assert project.call("skill", "add", "core/t", *words).code == 0
    project.write(project.map / "core/t/help.md", "Say it\n\nAt length.\n")
    shown = project.call("skill", "show", "core/t", "--json").json
    assert (shown["version"], shown["moduleRelease"]["version"]) == ("2.*", "2.1.0")
    assert (shown["arguments"], shown["help"]) == (["-n"], "Say it\n\nAt length.\n")
    assert [(edge["verb"], edge["target"]) for edge in shown["edges"]] == [
        ("requires", "core/helloworld")
    ]
    assert "At length." in project.call("skill", "show", "core/t").out
    assert project.run_ids() == []


@pytest.mark.parametrize(
    ("words", "code", "says"),
    [
        (["core/helloworld", "--", "true"], "exists", "already has"),
        (["other/t", "--", "true"], "misplaced-skill", "only the map core"),
        (["core/T", "--", "true"], "invalid-target", "capitals"),
        (["core/help.md", "--", "true"], "invalid-name", "a node's own file"),
        (["core/t"], "usage", "name what to run"),
        (["core/t", "--module", "swaw/core/exec"], "usage", "PROGRAM"),
        (["core/t", "--module", "a/b/c"], "missing-release", "module publish"),
        (["core/t", "--script", "absent"], "invalid-module", "no such file"),
        (["core/t", "--summary", " ", "--", "true"], "usage", "blank"),
        (["core/t", "--", *["x"] * 65], "usage", "keep to 64"),
    ],
)
def test_a_refused_skill_leaves_nothing_behind(project, words, code, says):
    before = sorted(project.map.rglob("*"))
    project.refused("skill", "add", *words, code=code, says=says)
    assert sorted(project.map.rglob("*")) == before
