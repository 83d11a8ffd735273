"""The quick starter and Popen must give a module the same start."""

import errno
import gc
import os
import signal
import sys

import pytest

from swaw_async.supervisor.process.base import Command, LayeredEnvironment
from swaw_async.supervisor.process.posix.starter import Starter, best_starter

_REPORT = """
import os, signal, sys
print(os.getcwd(), oct(os.umask(0)), os.getsid(0) == os.getpid(), ascii(sys.argv[1:]))
print(os.environb[b"a.b"], repr(sys.stdin.read()), len(os.listdir("/dev/fd")))
print("to stderr", file=sys.stderr)
sys.exit(7)
"""


@pytest.fixture(params=[Starter, best_starter])
def run(request, tmp_path):
    starter = request.param()

    def run(*argv, directory=tmp_path, environment=None, umask=None):
        command = Command(argv, str(directory), environment or {}, umask)
        out, err = tmp_path / "out", tmp_path / "err"
        with open(os.devnull) as null, open(out, "w") as one, open(err, "w") as two:
            os.set_inheritable(null.fileno(), True)
            process = starter.start(command, null.fileno(), one.fileno(), two.fileno())
        assert process.wait() == process.wait()
        process.reap()
        return process.wait(), out.read_text(), err.read_text()

    return run


def test_what_the_child_gets(run, tmp_path):
    given = {"environment": {"a.b": "x=\udcff"}, "umask": 0o27}
    assert run(sys.executable, "-c", _REPORT, "", "a b", **given) == (
        7,
        f"{tmp_path} 0o27 True ['', 'a b']\nb'x=\\xff' '' 4\n",
        "to stderr\n",
    )


def test_a_childs_own_variables_lie_on_the_base_and_reach_no_other(run):
    def variables(base, own):
        return run("/usr/bin/env", environment=LayeredEnvironment(base, own))[1].split()

    base = {"A": "1", "B": "2"}
    assert variables(base, {"A": "3", "C": "4"}) == ["A=3", "B=2", "C=4"]
    assert variables(base, {}) == ["A=1", "B=2"]
    assert variables({"D": "5"}, {}) == ["D=5"]


def test_sigpipe_is_restored_and_a_signal_is_negative(run):
    assert run("/bin/sh", "-c", "kill -PIPE $$")[0] == -signal.SIGPIPE


def test_a_failure_names_its_cause_and_leaks_nothing(run, tmp_path):
    gc.collect()  # What earlier tests left behind must not close meanwhile.
    gone, before = str(tmp_path / "gone"), os.listdir("/dev/fd")
    for program, directory in ((gone, tmp_path), ("/bin/sh", gone)):
        with pytest.raises(OSError) as caught:
            run(program, directory=directory)
        assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, gone)
    for environment in ({"a=b": ""}, {"a": "\0"}):
        with pytest.raises(ValueError):
            run("/bin/sh", environment=environment)
    assert os.listdir("/dev/fd") == before
