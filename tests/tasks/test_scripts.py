"""What runs a task's script, and how arguments reach it."""

import shutil
import sys

import pytest
import tomli_w

AWKWARD = ["$(touch x)", "a b", "it's", '"q"', "*", "l1\nl2", "", "-k", "; touch x", "‘x’"]
SHOW = "printf '<%s>'"
SHOW_IN_PYTHON = "for a in sys.argv[1:]: print(end=f'<{a}>')"


def one_task(project, **keys):
    project.tasks(tomli_w.dumps({"tasks": {"t": keys}}))


@pytest.mark.parametrize(
    ("script", "plain", "with_arguments"),
    [
        (f"{SHOW} a", "<a>", "<a><x><y z>"),
        (f"true && {SHOW} a  # why", "<a>", "<a><x><y z>"),
        (f"{SHOW} a;", "<a>", "<a><x><y z>"),
        (f"{SHOW} $(echo a) 2>&1", "<a>", "<a><x><y z>"),
        (f"{SHOW} done '#' a#b", "<done><#><a#b>", "<done><#><a#b><x><y z>"),
        (f"""{SHOW} "$(echo a | awk '{{print $1}}')\"""", "<a>", "<a><x><y z>"),
        (f"{SHOW} '$@' \\$1", "<$@><$1>", "<$@><$1><x><y z>"),
        (f'f() {{ {SHOW} "$@"; }}; f a', "<a>", "<a><x><y z>"),
        (f"\n    {SHOW} a\n", "<a>", "<a><x><y z>"),
        (f'{SHOW} "$@" z', "<z>", "<x><y z><z>"),
        (f'true\n{SHOW} "${{2:-none}}"', "<none>", "<y z>"),
        ("cat <<END\n$*\nEND", "\n", "x y z\n"),
        (f"true\n{SHOW} a", "<a>", None),
        (f"true # $@\n{SHOW} a", "<a>", None),
        ("cat <<'END'\n$1 it's\nEND", "$1 it's\n", None),
        (f'f() {{\n{SHOW} "$1"\n}}\nf a', "<a>", None),
        (f"for i in a; do {SHOW} $i; done", "<a>", None),
        (f"if true; then {SHOW} a; fi >&1", "<a>", None),
        (f"{SHOW} a || true", "<a>", None),
        (f"({SHOW} a)", "<a>", None),
        (f"{SHOW} a; x=1", "<a>", None),
    ],
)
def test_arguments_are_used_or_refused_and_never_dropped(clone, script, plain, with_arguments):
    one_task(clone, run=script)
    assert clone.out("t") == plain
    if with_arguments is None:
        problem = clone.problem("t", "--", "x", code="unused-arguments", says='"$@"')
        assert (problem["file"], problem["line"]) == (str(clone.root / "swaw.toml"), 2)
    else:
        assert clone.out("t", "--", "x", "y z") == with_arguments


@pytest.mark.parametrize(
    "keys",
    [
        {"run": SHOW},
        {"run": f'[[ -n x ]]\n{SHOW} "$@"', "shell": "bash"},
        {"run": f'{SHOW} "$@"', "shell": ["bash", "-euo", "pipefail", "-c"]},
        {"run": f'#!/usr/bin/env bash\nall=("$@")\n{SHOW} "${{all[@]}}"'},
        {"run": f"  #!/usr/bin/env python3\n  import sys\n  {SHOW_IN_PYTHON}"},
        {
            "run": f"import sys\n{SHOW_IN_PYTHON}",
            "shell": [sys.executable, "-c"],
        },
        {"run": 'print "<$_>" for @ARGV', "shell": "perl"},
    ],
)
def test_arguments_stay_text(clone, keys):
    one_task(clone, **keys)
    assert clone.out("t", "--", "-k", *AWKWARD) == "".join(f"<{one}>" for one in ["-k", *AWKWARD])
    assert not (clone.root / "x").exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs pwsh")
def test_powershell_takes_arguments_as_text_and_reports_failures(clone):
    shell = ["pwsh", "-NoProfile", "-Command"]
    expected = "".join(f"<{one}>" for one in AWKWARD)
    for script in ('$args | % { [Console]::Write("<$_>") }', "/usr/bin/printf '<%s>'"):
        one_task(clone, run=script, shell=shell)
        assert clone.out("t", "--", *AWKWARD) == expected
    assert not (clone.root / "x").exists()
    one_task(clone, run="echo $env:name\n/bin/false @args", shell=shell, params={"name": "$(1+1)"})
    result = clone.call("t", "--", "a")
    assert (result.code, result.out) == (1, "$(1+1)\n")
    one_task(clone, run="echo a # why", shell=shell)
    clone.refused("t", "--", "x", code="unused-arguments")


def test_a_script_that_reads_one_argument_refuses_two(clone):
    one_task(clone, run='echo "$1"')
    clone.refused("t", "--", "prod", "--dry-run", code="unused-arguments", says="'--dry-run'")
    one_task(clone, run='echo "$1"; shift; echo "$1"')
    assert clone.out("t", "--", "a", "b") == "a\nb\n"


def test_a_script_stops_at_its_first_failure(clone):
    one_task(clone, run="cd sub\npwd\nfalse\necho on")
    (clone.root / "sub").mkdir()
    result = clone.call("t")
    assert (result.code, result.out) == (1, f"{clone.root / 'sub'}\n")


def test_another_language_refuses_arguments_that_it_does_not_read(clone):
    one_task(clone, run="print(1)", shell="python3")
    assert clone.out("t") == "1\n"
    clone.refused("t", "--", "x", code="unused-arguments")


def test_a_status_call_gets_its_arguments(clone):
    one_task(
        clone, run='if [ "$1" = --done ]; then test -e made; else echo >>made; fi', status="--done"
    )
    clone.out("t")
    assert clone.tree("t")["core/t"]["reason"] == "up-to-date"
    one_task(clone, run="true\ntrue", status="--done")
    clone.refused("t", code="invalid-document", says="status")


def test_a_script_that_the_locale_cannot_encode_fails_with_that_cause(project):
    project.write("swaw.toml", '[tasks.t]\nrun = "echo é"\nsources = []\noutputs = []\n')
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = project.swaw("t", env=env)
    assert (result.code, "cannot be written in this system's encoding" in result.err) == (1, True)
