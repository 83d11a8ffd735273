"""A script's own environment, made by the real uv from an index on loopback."""

import shutil
import signal

import pytest

from tests.support import Project, finish
from tests.support.package_index import header

VERSION = "import greeting\nprint(greeting.VERSION)\n"
MAKING = "making an environment"


def add(project, text, *words, name="t"):
    script = project.write(f"{name}.py", text)
    result = project.call("skill", "add", f"core/{name}", "--script", script, *words)
    assert result.code == 0, result.err
    return result


def test_it_is_made_once_and_then_needs_no_index(project, packages, tmp_path_factory):
    assert "WARNING" not in add(project, header("greeting<2") + VERSION).err
    assert packages.requests == []
    first = project.call("core/t")
    assert (first.out, MAKING in first.err) == ("1.0\n", True)
    packages.requests.clear()
    shutil.rmtree(project.env["UV_CACHE_DIR"])
    child = "import subprocess\nsubprocess.run(['python', '-c', 'import greeting'], check=True)\n"
    add(project, VERSION + child, "--with", "greeting<2", name="same")
    moved = Project(tmp_path_factory.mktemp("moved"), create=False)
    moved.env = project.env
    project.home.rename(moved.home)
    for node_id in ("core/t", "core/same"):
        again = moved.call(node_id)
        assert (again.code, again.out, MAKING in again.err) == (0, "1.0\n", False)
    assert packages.requests == []


def test_with_replaces_the_headers_requirement_and_the_cache_sees_it(project, packages):
    add(project, "#!/usr/bin/env -S uv run --script\r\n" + header("greeting==1.0") + VERSION)
    project.flow("core/t", cache=True)
    assert project.call("core/t").out == "1.0\n"
    project.call("skill", "update", "core/t", "--with", "Greeting==2.0")
    assert project.call("core/t").out == "2.0\n"


def test_a_failure_is_explained_and_the_next_call_tries_again(project, packages):
    add(project, header("later") + "import later\nprint('ok')")
    failed = project.call("core/t")
    assert (failed.code, failed.out) == (1, "")
    assert "uv could not make its environment" in failed.err
    assert "later was not found" in " ".join(failed.err.split())
    packages.add("later", "1.0")
    assert project.call("core/t").out == "ok\n"


def test_the_header_may_name_its_own_index(project, packages):
    index = f'# [[tool.uv.index]]\n# url = "{packages.url}"\n# default = true\n'
    del project.env["UV_DEFAULT_INDEX"]
    add(project, header("greeting", more=index) + VERSION)
    assert project.call("core/t", env={"UV_FROZEN": "1"}).out == "2.0\n"


def test_a_python_that_is_not_there_is_named(project, packages):
    add(project, header(more='# requires-python = ">=3.99"\n') + "print(1)")
    failed = project.call("core/t")
    assert (failed.code, "3.99" in failed.err) == (1, True)


@pytest.mark.slow
def test_many_nodes_and_processes_make_it_once(project, packages):
    add(project, header("greeting") + VERSION)
    project.flow("core/t", each={"matrix": {"n": [1, 2, 3]}})
    packages.is_open.clear()
    calls = [project.popen("core/t/.tree", "-j", "3") for _ in range(3)]
    for call in calls:
        assert call.stderr.readline().startswith(b"[RUN]")
    packages.was_asked.wait(60)
    packages.is_open.set()
    results = list(map(finish, calls))
    assert [(one.code, one.out.count("2.0")) for one in results] == [(0, 3)] * 3
    logs = "".join(log.read_text() for log in project.runs.rglob("*.stderr"))
    assert logs.count(MAKING) == 1


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_installation_is_never_used(project, packages, number):
    add(project, header("greeting") + VERSION)
    packages.is_open.clear()
    call = project.popen("core/t")
    assert packages.was_asked.wait(60)
    call.send_signal(number)
    assert finish(call).code != 0
    packages.is_open.set()
    assert project.swaw("core/t").out == "2.0\n"


@pytest.mark.slow
def test_a_cluster_worker_makes_its_own(project, packages):
    pytest.importorskip("distributed")
    add(project, header("greeting") + VERSION)
    project.flow("core/t", env={key: one for key, one in project.env.items() if key[:3] == "UV_"})
    result = project.swaw("--dask", "local", "-j", "1", "core/t")
    assert result.out == "2.0\n", result.err
    assert not (project.home / "admin/runtime").exists()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('# /// script\n# dependencies = ["a"]\nprint(1)', "t.py:1: the `# /// script` header has"),
        ("\n# /// script\n# dependencies = [a]\n# ///", "t.py:3: in the `# /// script` header"),
        ("# /// script\n# dependecies = []\n# ///", "did you mean 'dependencies'"),
        ('# /// script\n# dependencies = "a"\n# ///', "write a list"),
        (header("requirements.txt"), "is a file, not a package"),
        (header(more='# tool.uv.sources.a.path = "lib"\n'), "is a relative path"),
        (header("a b"), "'a b' is no requirement"),
        (header(more='# requires-python = "3.11"\n'), "requires-python is not valid"),
    ],
)
def test_a_wrong_header_is_refused_at_its_place(project, text, says):
    project.refused("skill", "add", "core/t", "--script", project.write("t.py", text), says=says)
