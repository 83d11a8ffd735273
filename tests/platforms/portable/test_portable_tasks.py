"""`swaw.toml` on every platform."""

import json
import os
import sys
import time

import pytest
import tomli_w

from swaw_async.system.files import write_atomically
from tests.platforms.portable.programs import WINDOWS, needs_sh
from tests.support import Project, finish

PYTHON = [sys.executable, "-S", "-c"]
AWKWARD = [
    *("$(touch x)", "`touch x`", "*", "?waw.toml", "[s]waw.toml", "{a,b}", "~", "@swaw.toml"),
    *("'", "it's", '"', 'a"b', '"a b"', "two words", "line\nend", "return\rend", "tab\tend", ""),
    *("../..", "/usr", "end\\", "a\\\\b c", '\\"', "\\\\server\\share *", 'C:\\a "b"\\'),
    *("%PATH%", "a&b|c>d^", "世界 😀", "é*"),
]


def tasks_file(tasks: dict[str, object], **top: object) -> bytes:
    return tomli_w.dumps({**top, "tasks": tasks}).encode()


def write_tasks(project: Project, tasks: dict[str, object], **top: object) -> None:
    project.write("swaw.toml", tasks_file(tasks, **top))


def printed(project: Project, *words: str, **options: object) -> str:
    result = project.call(*words, **options)
    assert result.code == 0, result.err
    return result.stdout.decode()


def test_nodes_come_and_go_with_their_tasks_without_init(fresh):
    write_tasks(fresh, {"one": "print(1)", "deep/two": "print(2)"}, shell=PYTHON)
    below = fresh.write("src/file", "").parent
    assert printed(fresh, "run", "deep/two", cwd=below).split() == ["2"]
    assert (fresh.map / "core/one/skill.toml").is_file()

    write_tasks(fresh, {"one": "print(3); raise SystemExit(7)"}, shell=PYTHON)
    result = fresh.call("one")
    assert (result.code, result.out.split()) == (7, ["3"])
    assert not (fresh.map / "core/deep").exists()


@needs_sh
def test_sh_stops_at_the_first_failure_and_gives_its_exit_code(fresh):
    write_tasks(fresh, {"one": "fail() { return 5; }\necho before\nfail\necho after"})
    result = fresh.call("one")
    assert (result.code, result.out) == (5, "before\n")


@needs_sh
def test_parameters_stay_text_in_sh(fresh):
    values = {f"value{index}": value for index, value in enumerate(AWKWARD)}
    script = "printf '%s\\0' " + " ".join(f'"${name}"' for name in values)
    write_tasks(fresh, {"show": {"run": script, "params": dict.fromkeys(values, "unset")}})
    words = [f"{name}={value}" for name, value in values.items()]
    assert printed(fresh, "show", *words).split("\0")[:-1] == AWKWARD


@needs_sh
@pytest.mark.parametrize("words", [AWKWARD, ["plain", "a b"], ["long *" * 2000]], ids=len)
def test_arguments_stay_text_in_sh(fresh, words):
    write_tasks(fresh, {"show": "printf '%s\\0'"})
    assert printed(fresh, "show", "--", *words).split("\0")[:-1] == words


@needs_sh
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('printf %s \'a\\\\b\' "c\\\\" "$0" "$1"', "a\\\\bc\\showit's"),
        ("x='*'\nprintf${IFS}%s${IFS}\"$x$1\"", "*it's"),
        ("#!/bin/sh\nprintf %s \"$1\" 'é'", "it'sé"),
    ],
    ids=["backslashes", "no spaces", "shebang"],
)
def test_a_script_reaches_sh_unchanged(fresh, script, expected):
    write_tasks(fresh, {"show": script})
    assert printed(fresh, "show", "--", "it's") == expected


@needs_sh
def test_sh_hands_arguments_and_parameters_on_to_a_program(fresh):
    fresh.write("show.py", "import json, os, sys; print(json.dumps([os.getenv('v'), *sys.argv]))")
    program = f"exec '{sys.executable}' show.py"
    write_tasks(fresh, {"show": {"run": f'{program} "$@"', "params": {"v": ""}}})
    words = ["*", "it's", 'a"b', "a b", "a\\\\b", "世界", ""]
    shown = json.loads(printed(fresh, "show", "v=$(x) '*\"", "--", *words))
    assert shown == ["$(x) '*\"", "show.py", *words]


def test_arguments_and_parameters_stay_text_in_python(fresh):
    script = "import json, os, sys; print(json.dumps([os.environ['value'], *sys.argv[1:]]))"
    write_tasks(fresh, {"show": {"run": script, "params": {"value": ""}}}, shell=PYTHON)
    value = "".join(AWKWARD)
    assert json.loads(printed(fresh, "show", f"value={value}", "--", *AWKWARD)) == [value, *AWKWARD]


@pytest.mark.parametrize("value", ["../..", "/x", *(["..\\..", "D:x", "\\x"] if WINDOWS else [])])
def test_a_value_cannot_lead_an_output_out_of_its_place(fresh, value):
    task = {"run": "pass", "outputs": ["$name/out"], "params": {"name": "x"}}
    write_tasks(fresh, {"one": task}, shell=PYTHON)
    fresh.refused("one", f"name={value}", code="invalid-param")


def test_path_goes_before_the_callers_however_that_is_spelled(fresh):
    script = "import os; print(os.environ['PATH'])"
    write_tasks(fresh, {"show": script}, shell=PYTHON, path=["tools/bin"])
    given = fresh.env.pop("PATH")
    shown = printed(fresh, "show", env={"Path" if WINDOWS else "PATH": given})
    assert shown.strip() == f"{fresh.root / 'tools' / 'bin'}{os.pathsep}{given}"


@needs_sh
def test_files_as_notepad_saves_them_are_read_alike(fresh):
    text = (
        "env-file = '.env'\n[tasks]\nshow = '''\necho \"$FROM_FILE.\"\necho \"$BOTH.\" \\\n  x\n'''"
    )
    fresh.write("swaw.toml", "\ufeff" + text.replace("\n", "\r\n"))
    fresh.write(".env", "\ufeffFROM_FILE=é\r\nBOTH=file\r\n")
    caller = {"Both" if WINDOWS else "BOTH": "caller"}
    assert printed(fresh, "show", env=caller) == "é.\ncaller. x\n"


@needs_sh
def test_variables_reach_sh_as_they_are_spelled(fresh):
    task = {"run": 'echo "$from_file $from_env $name"', "params": {"name": "param"}}
    task["when"] = {"env": {"FROM_FILE" if WINDOWS else "from_file": "file"}}
    write_tasks(fresh, {"show": task}, **{"env-file": ".env", "env": {"from_env": "env"}})
    fresh.write(".env", "from_file=file")
    assert printed(fresh, "show", env={"NAME": "caller"}) == "file env param\n"


def test_a_task_is_cached_until_its_source_changes(fresh):
    script = "open('log', 'a').write('ran\\n'); open('out.txt', 'w').write('x')"
    task = {"run": script, "sources": ["src"], "outputs": ["out.txt"]}
    write_tasks(fresh, {"build": task}, shell=PYTHON)
    for source, runs in (("1", 1), ("1", 1), ("2", 2)):
        fresh.write("src/file", source)
        printed(fresh, "build")
        assert len(fresh.lines("log")) == runs


@pytest.mark.slow
@pytest.mark.slow
def test_calls_at_once_each_see_one_whole_version_of_a_changing_file(via, fresh):
    def version(number: int) -> bytes:
        first = f"first-{number % 3}"
        show = f"print('version', {number})"
        return tasks_file({first: show, "last": {"run": show, "requires": [first]}}, shell=PYTHON)

    fresh.via = via
    if via == "host":
        del fresh.env["SWAW_NO_HOST"]
    file = fresh.write("swaw.toml", version(0))
    calls = [fresh.popen("last") for _ in range(6)]
    number = 0
    while any(call.poll() is None for call in calls):
        number += 1
        write_atomically(str(file), version(number), sync=False)
        time.sleep(0.05)
    for result in map(finish, calls):
        assert result.code == 0, result.err
        assert result.out.strip() in [line.partition("] ")[2] for line in result.err.splitlines()]


def test_a_seed_gives_one_order_on_every_platform_and_only_linux_audits(project):
    task = {"run": "pass", "shell": PYTHON}
    project.write("swaw.toml", tasks_file(dict.fromkeys("abcd", task)))
    assert project.call("run", *"abcd", "--shuffle", "7", "-j1").code == 0
    started = [one["node"][-1] for one in project.events() if one["event"] == "node-started"]
    assert started == list("bdca")
    if sys.platform != "linux":
        project.refused("a", "--audit", code="no-tracing", says="only Linux")
