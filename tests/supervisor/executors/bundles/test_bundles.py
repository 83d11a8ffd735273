"""A directory as a module: what its program finds, and what is checked before it starts."""

import io
import json
import os
import shutil
import subprocess
import zipfile

import pytest

from swaw_async.home.modules.sources import listing
from swaw_async.supervisor.executors.bundles import checked_copies
from tests.support import Project, finish, wait_until

READS_DATA = "from pathlib import Path\nprint((Path(__file__).parent / 'data.txt').read_text())\n"
MODULE = "acme/tools/tool"


def add(project, files, entry, *words):
    for path, text in files.items():
        project.write(f"tool/{path}", text)
    entry_words = ["--entry", entry] if entry else []
    result = project.call("skill", "add", "core/t", "--script", "tool", *entry_words, *words)
    assert result.code == 0, result.err
    return result


def unpacked(project, name):
    """The file in the newest copy."""
    return max((project.home / "admin/runtime/swaw/programs").rglob(name))


LAYOUTS = {
    "a sibling": ({"a.py": "from b import X\nprint(X)", "b.py": "X = 'ok'"}, "a.py"),
    "from the top": ({"s/a.py": "from lib.b import X\nprint(X)", "lib/b.py": "X = 'ok'"}, "s/a.py"),
    "relative": ({"s/a.py": "from .b import X\nprint(X)", "s/b.py": "X = 'ok'"}, "s/a.py"),
    "by the package's name": (
        {"__init__.py": "X = 'ok'", "a.py": "from tool import X\nprint(X)"},
        "a.py",
    ),
    "a data file": ({"a.py": READS_DATA, "data.txt": "ok"}, "a.py"),
    "a package's data": ({"__init__.py": "", "__main__.py": READS_DATA, "data.txt": "ok"}, None),
    "no module of Python is hidden": (
        {"s/a.py": "import csv\nprint(csv.writer and 'ok')", "csv.py": ""},
        "s/a.py",
    ),
    "a shell script and its helper": (
        {"a.sh": '"$(dirname "$0")/b"', "b": "#!/bin/sh\necho ok"},
        "a.sh",
    ),
    "as Windows saves it": ({"a b.py": "\ufeff#!/usr/bin/python3\r\nprint('ok')\r\n"}, "./a b.py"),
    "an entry as the shell completes it": ({"a.py": "print('ok')"}, "tool/a.py"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_program_finds_its_files_when_the_original_is_gone(project, layout):
    assert "WARNING" not in add(project, *LAYOUTS[layout]).err
    shutil.rmtree(project.root / "tool")
    shutil.rmtree(project.home / "admin/author")
    result = project.call("core/t")
    assert (result.code, result.out) == (0, "ok\n"), result.err


def test_a_script_is_main_and_gets_its_words(project):
    script = '''"""Its text."""
import multiprocessing, os, sys
def square(n): return n * n
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(__doc__, pool.map(square, [3]), os.path.basename(sys.argv[0]), sys.argv[1:])
    print(os.getcwd() == os.environ["SWAW_NODE_DIR"], "PYTHONPATH" in os.environ)
    sys.exit(7)
'''
    add(project, {"a.py": script}, "a.py", "--", "-c")
    project.env.pop("PYTHONPATH", None)
    result = project.call("core/t", "'; x")
    assert (result.code, result.out) == (7, "Its text. [9] a.py ['-c', \"'; x\"]\nTrue False\n")


def test_the_release_is_one_executable_that_also_runs_alone(project):
    add(project, *LAYOUTS["from the top"])
    (directory,) = (project.home / "admin/modules/local/core/t").glob("*/1.0.0")
    assert sorted(os.listdir(directory)) == ["swaw-harness.module.json", "t"]
    assert subprocess.check_output([directory / "t"], env=project.env) == b"ok\n"


def test_a_source_in_author_names_its_entry(project):
    source = f".swaw/admin/author/{MODULE}"
    project.write(f"{source}/run.py", READS_DATA)
    project.write(f"{source}/data.txt", "ok")
    assert "entry in swaw-module.toml" in project.call("module", "sync").err
    schema = 'schema = "swaw.async.module-source/v1"\n'
    for text, says in [
        (schema + 'entry = "rnu.py"', "did you mean 'run.py'"),
        (schema + 'enrty = "run.py"', "swaw-module.toml:2: unknown key"),
        (schema + 'entry = "run.py"\nwith = "rich"', "swaw-module.toml:3: with has the wrong type"),
        (schema + 'entry = "../../x"', "is no file of the program"),
        ('entry = "run.py"', "must begin with schema"),
    ]:
        project.write(f"{source}/swaw-module.toml", text)
        assert says in project.call("module", "sync").err
    project.write(f"{source}/swaw-module.toml", f'\ufeff{schema}entry = "run.py"\r\n')
    assert project.call("module", "sync").out == f"Published {MODULE} 1.0.0\n"
    project.call("skill", "add", "core/t", "--module", MODULE)
    assert project.call("core/t").out == "ok\n"
    project.write(f"{source}/data.txt", "new")
    assert "swaw module sync" in project.call("core/t").err


def link_to_the_same_text(project):
    (file := unpacked(project, "b.py")).unlink()
    file.symlink_to(project.root / "tool/b.py")


def edit_and_keep_the_times(project):
    status = (file := unpacked(project, "b.py")).stat()
    file.write_text("X = 'no'")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def plant_bytecode(project):
    import py_compile

    bad = project.write("bad.py", "X = 'no'")
    target = unpacked(project, "b.py").parent / "__pycache__/b.cpython-311.pyc"
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(bad, target, invalidation_mode=unchecked)


CHANGES = {
    "edited": (edit_and_keep_the_times, "b.py"),
    "a link": (link_to_the_same_text, "b.py"),
    "added": (
        lambda project: unpacked(project, "b.py").with_name("csv.py").write_text("0/0"),
        "csv.py",
    ),
    "removed": (lambda project: unpacked(project, "b.py").unlink(), None),
    "bytecode": (plant_bytecode, None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_the_published_files_ever_run(project, change):
    add(project, {"a.py": "import csv\nfrom b import X\nprint(X)", "b.py": "X = 'ok'"}, "a.py")
    assert project.call("core/t").out == "ok\n"

    def is_known_by_its_stamps():
        project.call("core/t")
        home = str(project.home)
        return any(one.stamps for one in checked_copies._copies.values() if home in one.root)

    wait_until(is_known_by_its_stamps)
    make, named = CHANGES[change]
    make(project)
    result = project.call("core/t")
    assert (result.code, result.out) == (0, "ok\n")
    assert (f"without t/tool/{named} in" in result.err) == bool(named)
    assert sorted(os.listdir(unpacked(project, "a.py").parent)) == ["a.py", "b.py"]
    assert "swaw:" not in project.call("core/t").err


def test_what_a_program_writes_beside_itself_is_named_and_never_lost(project):
    add(project, {"a.py": "import sys\nopen(__file__ + '.out', 'x').write(sys.argv[1])"}, "a.py")
    for word in "abc":
        result = project.call("core/t", word)
        assert (result.code, "written beside the program: t/tool/a.py.out" in result.err) == (
            0,
            True,
        )
    kept = (project.home / "admin/runtime").rglob("*.out")
    assert sorted(file.read_text() for file in kept) == ["a", "b", "c"]


def test_a_call_takes_no_file_from_one_that_is_running(project):
    script = """own=$(dirname "$0")/$1; echo first >> "$own"; echo > "$P/$1"
until [ -e "$P/$2" ]; do sleep 0.01; done; echo second >> "$own"; cat "$own"; rm "$own"
"""
    add(project, {"a.sh": script}, "a.sh")
    first = project.popen("core/t", "a", "b")
    project.wait_for("a")
    assert project.call("core/t", "b", "a").out == finish(first).out == "first\nsecond\n"


@pytest.mark.parametrize(
    ("name", "text", "warning", "at_the_call"),
    [
        ("a.sh", "echo ok", None, None),
        ("a", "print('ok')", None, None),
        ("a.py", "print('ok'", "not valid Python", "SyntaxError"),
        ("a.sh", "set -e\r\necho ok\r\n", "end in CRLF", "end in CRLF"),
        ("a.txt", "Some notes.", "begin it with a #! line", "#! line"),
    ],
)
def test_a_script_runs_or_is_warned_of_when_it_is_added(project, name, text, warning, at_the_call):
    added = project.call("skill", "add", "core/t", "--script", project.write(name, text))
    called = project.call("core/t")
    if warning is None:
        assert (added.err, called.out) == ("", "ok\n")
    else:
        assert (warning in added.err, at_the_call in called.err, called.code) == (True, True, 1)


def test_an_index_that_leaves_its_directory_is_not_unpacked(project):
    add(project, {"a.py": "print('ok')"}, "a.py")
    (release,) = (project.home / "admin/modules/local/core/t").glob("*/1.0.0/t")
    project.publish(release.read_bytes().replace(b'"directory": "t"', b'"directory": ".."'))
    project.skill("core/bad", MODULE, "tool")
    result = project.call("core/bad")
    assert (result.code, "list of files is not valid" in result.err) == (1, True)
    assert not (project.home / "admin/runtime").exists()


def test_a_pack_brings_the_whole_program(project, tmp_path_factory):
    add(project, *LAYOUTS["a data file"])
    project.call("pack", "core/t", "-o", "t.pack")
    other = Project(tmp_path_factory.mktemp("other"))
    assert other.call("unpack", project.root / "t.pack", "--yes").code == 0
    assert other.call("core/t").out == "ok\n"


def test_a_package_that_an_earlier_version_packed_is_still_the_same_release(project):
    files = {"__main__.py": "import b", "b.py": "print('ok')"}
    packed = io.BytesIO(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(packed, "a") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
            project.write(f".swaw/admin/author/{MODULE}/{name}", text)
    project.publish(packed.getvalue())
    words = ("--id", MODULE, "--version", "1.0.0")
    source = f".swaw/admin/author/{MODULE}"
    assert project.call("module", "publish", source, *words).out.startswith("Unchanged")
    assert project.call("module", "sync").out.startswith("Unchanged")
    project.write(f"{source}/b.py", "print('new')")
    project.refused("module", "publish", source, *words, code="version-taken")


def test_what_cannot_be_published_is_refused_and_leaves_nothing(project, monkeypatch):
    project.write("tool/a.py", "")
    words = ("skill", "add", "core/t", "--script")
    project.refused(*words, "tool", says="--entry")
    project.refused(*words, "tool", "--entry", "../a.py", says="is no file of the program")
    project.refused(*words, "tool/a.py", "--entry", "a.py", says="--entry is for a directory")
    project.refused(*words, "tool/a.py", "--with=--index-url=x", says="is no requirement")
    project.refused("skill", "add", "core/t", "--with", "rich", "--", "true", says="--script")
    (project.root / "tool/loop").symlink_to(project.root)
    project.refused(*words, "tool", "--entry", "a.py", says="tool/loop")
    monkeypatch.setattr(listing, "MOST_FILES", 0)
    project.refused(*words, "tool", "--entry", "a.py", code="too-large")
    assert not (project.home / "admin/author").exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace")
def test_an_audit_takes_the_unpacked_files_for_the_release(project):
    add(project, *LAYOUTS["a data file"])
    project.flow("core/t", cache=True)
    audited = project.swaw("core/t/.tree", "--audit", "--json")
    assert json.loads(audited.out)["audit"] == {"traced": 1, "findings": []}
