"""A module is never handed a make jobserver that it cannot reach."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from swaw_async.supervisor.executors.jobserver import without_lost_jobserver
from tests.support import SWAW

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("ks -j2 --jobserver-auth=3,4", "ks -j2"),
        (" -j2 --jobserver-auth=3,4 --jobserver-auth=-2,-2 -l3", " -j2 -l3"),
        ("w --jobserver-fds=3,4 -j", "w"),
        ("-j --jobserver-fds=7,8 --jobserver-auth=7,8", None),
        (" -j2 --jobserver-auth=fifo:/no/such\\ fifo -k", " -j2 -k"),
        (" --jobserver-auth=3,4 -- A=x\\ --jobserver-auth=3,4", " -- A=x\\ --jobserver-auth=3,4"),
        (" -j2 --jobserver-auth=gmake_semaphore_12", " -j2 --jobserver-auth=gmake_semaphore_12"),
        (" -j", " -j"),
    ],
)
def test_only_the_lost_address_goes(given, left):
    for name in ("MAKEFLAGS", "MFLAGS", "GNUMAKEFLAGS", "CARGO_MAKEFLAGS"):
        assert without_lost_jobserver({name: given}).get(name) == left


def test_a_fifo_that_is_there_stays(tmp_path):
    os.mkfifo(tmp_path / "a b")
    variables = {"MAKEFLAGS": f" -j2 --jobserver-auth=fifo:{tmp_path}/a\\ b"}
    assert without_lost_jobserver(variables) == variables


@pytest.mark.skipif(not shutil.which("make"), reason="there is no make on PATH")
@pytest.mark.parametrize("via", ["no-host", pytest.param("host", marks=pytest.mark.slow)])
def test_a_modules_make_runs_in_parallel_under_make(either):
    project = either
    # Each recipe waits for the other, so a make that runs them in turn times out.
    rules = "all: a b\na b:\n\t@touch $@; until [ -e a -a -e b ]; do sleep 0.02; done\n"
    project.write("inner.mk", rules)
    project.sh("core/inner", f"make -f {project.root}/inner.mk", timeout="20s")
    project.write("Makefile", f"all:\n\t+@{shlex.join(SWAW)} run inner\n")
    done = subprocess.run(
        ["make", "-j2"], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "jobserver" not in done.stdout + done.stderr
