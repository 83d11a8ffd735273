"""`env-file`, `path`, and the defaults at the top of `swaw.toml`."""

import pytest

from tests.support import states

CACHED = 'sources = "swaw.toml"\noutputs = []'


def test_an_env_file_may_be_absent_and_loses_to_the_caller(project):
    project.sh("core/t", 'echo "$A|$B|$C|$D"', env_file=[".env", ".env.local"], env={"C": "own"})
    assert project.call("core/t").out == "||own|\n"
    project.write(".env", "A=file\nB=file\nC=file\nD=first\n")
    project.write(".env.local", "D=${B}-later\n")
    assert project.call("core/t", env={"B": "caller"}).out == "file|caller|own|caller-later\n"


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b"\xef\xbb\xbfA=x\r\nB=y\r\n", "x"),
        (b"# why\n\nexport A = 'a ${B} #' # note", "a ${B} #"),
        (b'A="l1\r\nl2"\r\n', "l1\nl2"),
        (b"A=$(touch x)", "$(touch x)"),
    ],
)
def test_an_env_file_as_people_save_it(project, content, value):
    project.sh("core/t", 'printf %s "$A"', env_file=".env")
    project.write(".env", content)
    assert project.call("core/t").out == value


@pytest.mark.parametrize(
    ("content", "line", "says"),
    [
        (b'A=1\n\nB="hunter2\n', 3, "each quote closed"),
        (b"A=1\nB: hunter2\n", 2, "NAME=value"),
        ("A=1\n".encode("utf-16"), 1, "UTF-16"),
    ],
)
def test_a_broken_env_file_is_refused_at_its_line(project, content, line, says):
    project.sh("core/t", env_file=".env")
    path = project.write(".env", content)
    error = project.refused("core/t", says=[says, f"{path}:{line}"])
    assert "hunter2" not in error["message"]


def test_an_env_file_cannot_choose_programs_or_homes(project):
    project.sh("core/t", 'echo "$SWAW_NODE $SWAW_NEW"', env_file=".env")
    project.write(".env", "PATH=/nowhere\nSWAW_NEW=x\n")
    result = project.call("core/t")
    assert result.out == "core/t \n"
    assert result.err.count("is passed over") == 2


def test_an_env_file_is_in_the_fingerprint_but_not_on_record(clone):
    script = 'echo "$MODE $API_TOKEN"'
    clone.tasks(f"env-file = '.env'\nsecrets = '*_TOKEN'\n[tasks.t]\nrun = '{script}'\n{CACHED}")
    clone.write(".env", "MODE=a\nAPI_TOKEN=hunter2\n")
    assert clone.out("t") == "a ***\n"
    assert states(clone.tree("t")) == {"t": "succeeded/cached"}
    assert clone.out("t", env={"MODE": "c"}) == "c ***\n"
    clone.write(".env", "MODE=b\nAPI_TOKEN=hunter2\n")
    assert clone.out("t") == "b ***\n"
    stored = (path.read_bytes() for path in clone.home.rglob("*") if path.is_file())
    assert not any(b"hunter2" in content for content in stored)


def test_path_goes_first_and_its_programs_are_in_the_fingerprint(clone):
    clone.tasks(
        f"path = 'far'\n[tasks.t]\nrun = 'cat && other'\npath = 'near'\ndir = 'far'\n{CACHED}"
    )
    for name in ("near/cat", "far/cat", "far/other"):
        clone.write(name, f"#!/bin/sh\necho {name}\n").chmod(0o755)
    assert clone.out("t") == "near/cat\nfar/other\n"
    assert states(clone.tree("t")) == {"t": "succeeded/cached"}
    clone.write("far/other", "#!/bin/sh\necho edited\n")
    assert clone.out("t") == "near/cat\nedited\n"


def test_path_finds_a_modules_interpreter(project):
    project.publish("#!/usr/bin/env local-interpreter\n")
    project.write("bin/local-interpreter", "#!/bin/sh\necho found\n").chmod(0o755)
    project.skill("core/t", "acme/tools/tool", "tool", path="bin")
    assert project.call("core/t").out == "found\n"


def test_an_edited_script_file_is_no_hit_but_a_written_log_is(clone):
    clone.tasks(f"[tasks.t]\nrun = 'sh -u make.sh | tee -a log; echo >>log'\n{CACHED}")
    clone.write("make.sh", "echo one")
    clone.out("t")
    assert states(clone.tree("t")) == {"t": "succeeded/cached"}
    clone.write("make.sh", "echo two")
    assert clone.out("t") == "two\n"


def test_the_top_of_the_file_has_the_weakest_settings(clone):
    clone.tasks("""
        env = { A = "top", B = "top", C = "top", D = "top" }
        [tasks]
        base = { run = "true", env = { C = "base", D = "base" } }
        group = { env = { B = "group", C = "group" } }
        "group/t" = { run = 'echo $A $B $C $D', extends = "base", env = { D = "own" } }
    """)
    assert clone.out("run", "group/t") == "top group base own\n"
