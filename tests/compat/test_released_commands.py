"""Every released command and flag still gets past the real parser.

The calls name a DataHome that is not there. So one that is understood is refused for just that,
or needs none and succeeds, and nothing is ever run.
"""

import contextlib
import shlex

import pytest

from tests.compat.releases import RELEASES
from tests.compat.sample import succeed
from tests.support import Project, finish

_UNKNOWN_FLAG = "--no-release-has-this"


def _calls(release, *, server):
    for command in release.read("commands.toml")["command"]:
        if command.get("server", False) == server:
            yield from ((call, command) for call in command["calls"])


def _words(call, flags):
    before, after = call.split("{}")
    return [*shlex.split(before), *flags, *shlex.split(after)]


def _uses(command):
    """A switch refuses a value that is joined to it, where it might pass a separate one on."""
    yield from ([switch] for switch in command.get("switches", ()))
    for flag, values in command.get("values", {}).items():
        yield from ([flag, value] for value in values)
        yield [f"{flag}={values[0]}" if flag.startswith("--") else flag + values[0]]


@pytest.fixture
def project(tmp_path):
    with contextlib.closing(Project(tmp_path, create=False)) as made:
        made.env["SWAW_HOME"] = str(made.root / "absent")
        made.write("term.prime", 'term Term { id: "@a/term" }')
        yield made


@pytest.fixture
def is_understood(project):
    no_home = project.call("check", "--json")
    assert no_home.json["error"]["code"] == "no-home"
    return lambda result: result.code == 0 or result.err == no_home.err


@pytest.mark.parametrize(
    ("call", "command"),
    [
        pytest.param(call, command, id=f"{release} {call}")
        for release in RELEASES
        for call, command in _calls(release, server=False)
    ],
)
def test_a_command_takes_its_released_flags(project, is_understood, call, command):
    def refusal(*flags):
        result = project.call(*_words(call, flags))
        return (
            None
            if is_understood(result)
            else f"swaw {shlex.join(_words(call, flags))}: {result.err}"
        )

    assert not refusal(), refusal()
    assert refusal(_UNKNOWN_FLAG), "the call ends before its flags are read, so it proves nothing"
    lost = list(filter(None, (refusal(*use) for use in (*_uses(command), ["-h"], ["--help"]))))
    assert not lost, "".join(lost)
    # If abbreviations were taken, `--all` would still pass after becoming `--all-runs`.
    for flag, *value in _uses(command):
        if flag.startswith("--") and "=" not in flag:
            assert refusal(flag[:-1], *value), f"{flag[:-1]} passes for {flag}"


@pytest.mark.slow
def test_the_servers_take_their_released_flags(release, project, is_understood):
    """Each call is a process, so it gets all its flags at once, and the calls run side by side."""
    started = {}
    for call, command in _calls(release, server=True):
        words = _words(call, [word for use in _uses(command) for word in use])
        started[shlex.join(words)] = project.popen(*words)
    results = {line: finish(process) for line, process in started.items()}
    lost = [f"swaw {line}: {one.err}" for line, one in results.items() if not is_understood(one)]
    assert not lost, "".join(lost)


def test_servers_read_their_flags_first_and_take_no_abbreviations(project, is_understood):
    """Otherwise the test above would pass though a flag were gone."""
    calls = (("host", "stop", "--forc"), ("mcp", "--allo", "core"), ("ui", "--no-brows"))
    for words, process in [(words, project.popen(*words)) for words in calls]:
        assert not is_understood(finish(process)), words


def test_the_version_and_the_overview_are_printed(project):
    assert project.call("--version").out.startswith("swaw ")
    for word in ("help", "-h", "--help"):
        result = project.call(word)
        assert (result.code, "runs" in result.out) == (0, True), word


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--line=swaw runs resu"], "resume"),
        (["--current=resu", "--", "runs"], "resume"),
        (["--current=core/hello", "--"], "core/helloworld"),
        (["--current=", "--", "unpack"], ":files"),
    ],
)
def test_installed_completion_scripts_get_their_answers(project, words, expected):
    del project.env["SWAW_HOME"]
    succeed(project, "init")
    lines = project.call("complete", *words).out.splitlines()
    assert expected in [line.partition("\t")[0] for line in lines]
