"""Clones that share a cache: in a directory, and on a real S3 server."""

import contextlib
import gzip
import os
import shutil
import signal
import socket

import pytest

from swaw_async.home.cache.entry import parse_entry
from swaw_async.system.listings import Item
from tests.home.spaces.conftest import only_loopback, s3  # noqa: F401
from tests.supervisor.data.helpers import cached, disk_use, in_project, misses, program, texts
from tests.support import Project, finish, states


@pytest.fixture
def clone(tmp_path):
    """Makes a project at a path of its own, with a build, a test, and a report of both."""
    with contextlib.ExitStack() as projects:

        def make(name, via="no-host"):
            project = projects.enter_context(contextlib.closing(Project(tmp_path / name, via)))
            project.write("src/a.txt", "text")
            project.env |= program(
                project, "bin/bundle", "mkdir -p dist; cp src/* dist; echo built"
            )
            script = "bundle; truncate -s 8M dist/sparse; ln -sfn ../src dist/link"
            in_project(project, script, node="core/p/build", cache={"tools": "bundle"})
            in_project(
                project, "cp dist/a.txt tested", "tested", "core/p/test", requires="../build"
            )
            inputs = {"tested": {"from": "../test", "output": "out"}}
            outputs = {"out": {"path": "out", "export": "report"}}
            cached(
                project,
                "cp $SWAW_INPUT_TESTED out",
                "core/p/report",
                inputs=inputs,
                outputs=outputs,
            )
            return project

        yield make


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "shared"


def build(project, *words, **options):
    """The distinct states of a Run that must succeed, and its notices."""
    result = project.swaw("core/p/.tree", "--json", *words, **options)
    assert result.code == 0, result.err
    notices = [line for line in result.err.splitlines() if "[NOTE] the shared cache" in line]
    return set(states(result.json["nodes"]).values()), notices


ALL_RAN, ALL_HIT = ({"succeeded"}, []), ({"succeeded/cached"}, [])


def assert_complete(project):
    dist = project.root / "dist"
    assert (os.readlink(dist / "link"), project.lines("dist/a.txt")) == ("../src", ["text"])
    assert (dist / "sparse").stat().st_size == 8 * 1024**2 > 4 * disk_use(project.root)
    assert project.lines("tested") == project.lines(".swaw/admin/export/report") == ["text"]
    assert project.call("runs", "logs", "last", "core/p/build").out == "built\n"


@pytest.mark.slow
def test_a_second_clone_gets_only_hits_from_s3(s3, clone):  # noqa: F811
    assert build(clone("first"), "--shared-cache", s3.url) == ALL_RAN
    second = clone("elsewhere/second", "host")
    # The host was started without the credentials, and must use those of each call.
    credentials = {name: second.env.pop(name) for name in list(second.env) if "AWS_" in name}
    second.swaw("host", "start", env={"AWS_EC2_METADATA_DISABLED": "true"})
    assert build(second, env={**credentials, "SWAW_SHARED_CACHE": s3.url}) == ALL_HIT
    assert_complete(second)


@pytest.mark.slow
def test_a_directory_is_filled_with_earlier_results_and_may_be_read_only(clone, shared):
    first, second = clone("first"), clone("second")
    variables = {"SWAW_SHARED_CACHE": "../shared"}
    read_only = {**variables, "SWAW_SHARED_CACHE_READ_ONLY": "1"}
    assert "there is no such directory" in build(clone("third"), env=read_only)[1][0]
    shared.mkdir()
    assert build(first, env=read_only) == ALL_RAN
    assert not os.listdir(shared)
    assert build(first, env=variables, cwd=first.root / "src") == ALL_HIT
    assert build(second, "--shared-cache", shared) == ALL_HIT
    assert_complete(second)
    assert second.call("runs", "show", "last").out.count("taken from the shared cache") == 3


@pytest.mark.parametrize("form", ["str", "pathlib.Path.as_uri", "lambda p: json.dumps(str(p))"])
def test_an_output_that_mentions_its_project_is_no_hit_in_another(clone, shared, form):
    script = f"python -c 'import json, pathlib; print(({form})(pathlib.Path.cwd()))' > venv"
    for project in (clone("a café"), clone("second")):
        in_project(project, script, "venv")
        project.call("--shared-cache", shared, "core/c")
    assert str(project.root) in project.lines("venv")[0]
    assert "mention the path of the project" in misses(project)["core/c"]


def test_a_path_argument_is_the_same_in_every_clone(clone, shared):
    for project in (clone("first"), clone("second")):
        project.exec("core/c", "ls", cache=True, path_args=[1])
        result = project.call("--shared-cache", shared, "core/c", "src")
    assert (result.out, "did not run: cached" in result.err) == ("a.txt\n", True)


def forged(change):
    """Changes the entry in an archive, and gives it a true checksum."""

    def damage(file):
        with gzip.open(file) as archive:
            entry = parse_entry(archive.read(int(archive.readline())), file.name)
            rest = archive.read()
        change(entry.outputs, file.parent.parent.parent)
        raw = entry.to_bytes()
        file.write_bytes(gzip.compress(b"%d\n%b%b" % (len(raw), raw, rest)))

    return damage


def past_a_link(outputs, outside):
    listing = outputs["out"]
    listing |= {"way": Item("link", str(outside)), "way/planted": listing["a"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:-30]),
        lambda file: file.write_text("<html>sign in</html>"),
        lambda file: file.write_bytes(
            gzip.compress(gzip.decompress(file.read_bytes())[:-1] + b"2")
        ),
        forged(lambda outputs, _: outputs["out"].update({"../planted": outputs["out"]["a"]})),
        forged(
            lambda outputs, outside: outputs["out"].update(
                {f"{outside}/planted": outputs["out"]["a"]}
            )
        ),
        forged(past_a_link),
    ],
)
def test_a_damaged_entry_costs_a_notice_and_writes_nothing(project, shared, tmp_path, damage):
    project.write("src/a", "1")
    in_project(project, "cp -r src dist")
    project.call("--shared-cache", shared, "core/c")
    damage(*shared.glob("*/*"))
    for expected in ("has a damaged entry", "did not run: cached"):
        shutil.rmtree(project.root / "dist"), shutil.rmtree(project.home / "admin/cache")
        result = project.call("--shared-cache", shared, "core/c")
        assert (result.code, expected in result.err) == (0, True)
        assert texts(project.root / "dist") == {"a": "1"} and not list(tmp_path.rglob("planted"))


@pytest.fixture
def silent():
    """A server that takes connections and never answers."""
    pytest.importorskip("fsspec")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server, f"http://someone:made-up@127.0.0.1:{server.getsockname()[1]}/cache"


@pytest.mark.slow
def test_a_cache_that_is_slow_or_down_or_unknown_costs_one_notice(clone, silent):
    server, with_password = silent
    url, project = with_password.replace("someone:made-up@", ""), clone("first")

    def notice_of(url):
        shutil.rmtree(project.home / "admin/cache", ignore_errors=True)
        found, (notice,) = build(
            project, "--shared-cache", url, env={"SWAW_SHARED_CACHE_TIMEOUT": "0.1s"}
        )
        assert found == {"succeeded"}
        return notice

    assert "down or too slow" in notice_of(url)
    server.close()
    assert "goes on without it" in notice_of(url)
    assert "made-up" not in notice_of(with_password)
    assert "knows no protocol" in notice_of("s4://bucket")
    assert "cannot be" in notice_of(project.write("a-file", ""))


def test_a_cancel_does_not_wait_for_the_shared_cache(project, silent):
    server, url = silent
    cached(project)
    variables = {"SWAW_SHARED_CACHE": url.replace("someone:made-up@", "")}
    process = project.popen("core/c/.tree", env={**variables, "SWAW_SHARED_CACHE_TIMEOUT": "1h"})
    with server.accept()[0]:
        process.send_signal(signal.SIGINT)
        assert finish(process).code == 130


@pytest.mark.parametrize("read_only", ["0", "1"])
def test_a_disproved_entry_does_not_come_back(project, shared, read_only):
    cached(project, "cp $P/undeclared out")
    undeclared, variables = project.write("undeclared", ""), {"SWAW_SHARED_CACHE": str(shared)}
    project.call("core/c", env=variables)
    undeclared.unlink()
    variables["SWAW_SHARED_CACHE_READ_ONLY"] = read_only
    assert project.call("--no-cache", "core/c", env=variables).code == 1
    assert project.call("core/c", env=variables).code == 1
    assert len(list(shared.glob("*/*"))) == int(read_only)


def test_a_misspelt_read_only_is_refused(project, shared):
    cached(project)
    variables = {"SWAW_SHARED_CACHE": str(shared), "SWAW_SHARED_CACHE_READ_ONLY": "ture"}
    project.refused("core/c", code="usage", says="write 1 or 0", env=variables)
