"""Findings about one node: undeclared-source, undeclared-output and foreign-write."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.auditing import (
    assert_clean,
    audit,
    brief,
    cached,
    follow,
    lines_of,
    needs_strace,
    write_tasks,
)

pytestmark = needs_strace


def mended_by(project, *words):
    """The lines that an audit asks for, once they have been seen to silence it."""
    findings = audit(project, *words)
    assert project.record()["counts"]["failed"] == 0
    follow(findings)
    assert_clean(project, *words)
    return [(one["code"], lines_of(one)) for one in findings]


@pytest.mark.parametrize(
    "script",
    [
        "cat d/f",
        "cd d; sh -c 'cat ./f'",
        "cd d; cd ../e; cat ../d/f",
        "(cd e; /bin/true); env -C d ./f",
        "tar cf /dev/stdout d | wc",
        'ln d/f "$SWAW_NODE_DIR/link"',
        f"{sys.executable} -c \"import os; os.open('f', 0, dir_fd=os.open('d', 0))\"",
        f'{sys.executable} -c "import os, threading; '
        "t = threading.Thread(target=os.chdir, args=['d']); t.start(); t.join(); "
        "threading.Thread(target=os.execv, args=['./f', ['f']]).start()\"",
    ],
)
def test_a_read_is_followed_through_processes_and_directories(project, script):
    project.write("d/f", "#!/bin/sh\n").chmod(0o755)
    project.write("e/x", "")
    write_tasks(project, t=cached(script))
    assert brief(audit(project, "t")) == [("undeclared-source", "t", {"sources": ["d/f"]})]


def test_a_child_in_another_pid_namespace_keeps_its_directory(project):
    if subprocess.run(["unshare", "-pf", "true"], capture_output=True).returncode:
        pytest.skip("needs to make a PID namespace")
    shutil.copy("/bin/true", project.write("d/f", ""))
    (project.root / "d/f").chmod(0o755)
    write_tasks(project, t=cached("unshare -pf sh -c 'cd d; ./f; cd ..'"))
    assert brief(audit(project, "t")) == [("undeclared-source", "t", {"sources": ["d/f"]})]


@pytest.mark.parametrize(
    "name",
    [
        'a "b", c) = 3<d>',
        "new\nline\t\x1b[31m",
        "é中\u202e",
        "!x",
        "[a]{b,c}*?",
        "$n",
        "a\\b",
        "\udcff",
    ],
    ids=ascii,
)
@pytest.mark.slow
def test_an_odd_name_gets_a_pattern_that_covers_it(project, name):
    project.write(name, "1")
    write_tasks(project, t=cached('cat -- "$F"', params={"n": "1"}))
    project.env["F"] = name
    ((code, lines),) = mended_by(project, "t")
    assert (code, len(lines["sources"])) == ("undeclared-source", 1)
    assert project.call("t").code == 0
    project.write(name, "2")
    assert project.call("t").out == "2"


def test_links_count_as_sources_count_them(project, tmp_path):
    project.write("real/f", "1")
    (tmp_path / "far").mkdir()
    (tmp_path / "far/g").write_text("1")
    (project.root / "near").symlink_to("real")
    (project.root / "data").symlink_to(tmp_path / "far")
    (tmp_path / "back").symlink_to(project.root)
    write_tasks(project, t=cached("cat near/f; cd data; cat g", ["near", "data/g"]))
    assert_clean(project, "t")
    assert_clean(project, "--home", tmp_path / "back/.swaw", "t")
    write_tasks(project, t=cached("cat near/f", ["real"]))
    assert mended_by(project, "t") == [("undeclared-source", {"sources": ["real", "near"]})]
    write_tasks(project, t=cached("cat ../back/real/f data/g"))
    assert mended_by(project, "t") == [("undeclared-source", {"sources": ["data/g", "real/f"]})]


def test_an_output_may_lie_behind_a_link(project, tmp_path):
    (tmp_path / "scratch").mkdir()
    (project.root / "out").symlink_to(tmp_path / "scratch")
    a, b = cached("echo 1 > out/a", [], ["out/a"]), cached("cat out/a", requires=["a"])
    write_tasks(project, a=a, b=b)
    assert_clean(project, "b")
    write_tasks(project, a=a, b="cat out/a")
    assert [one["code"] for one in audit(project, "run", "a", "b")] == ["missing-edge"]


def test_a_module_counts_though_python_reads_only_its_bytecode(project):
    project.write("helper.py", "")
    project.write("main.py", "import helper")
    project.env.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "main.py"], cwd=project.root, env=project.env, check=True)
    assert list(project.root.glob("__pycache__/helper*"))
    write_tasks(project, t=cached("python main.py"))
    assert mended_by(project, "t") == [("undeclared-source", {"sources": ["helper.py"]})]


def test_the_interpreter_of_a_script_counts(project):
    shutil.copy("/bin/sh", project.root / "shell")
    project.write("script", "#!./shell\n").chmod(0o755)
    write_tasks(project, t=cached("./script"))
    assert mended_by(project, "t") == [("undeclared-source", {"sources": ["shell"]})]


def test_all_that_a_fingerprint_covers_is_quiet(project):
    for name in ("script.sh", "argument", "param", "up/stream", "items/one", ".env"):
        project.write(name, "# text\n")
    reads = 'cat "$1" "$p" up/stream made first "$SWAW_INPUT_SECOND" second .env "$file"'
    write_tasks(
        project,
        first=cached("echo 1 > first", ["up"], ["first"]),
        made={"run": "echo 1 > made", "outputs": ["made"], "requires": ["first"]},
        second=cached("echo 1 > second", [], ["second"]),
        t=cached(
            f"sh script.sh\n{reads}",
            requires=["made"],
            inputs=["second"],
            each={"files": "items/*"},
            params={"p": {"type": "path", "default": "param"}},
            **{"env-file": ".env"},
        ),
    )
    findings = project.call("t", "--audit", "--json", "--", "argument").json
    assert (findings["audit"]["findings"], findings["result"]["exitCode"]) == ([], 0)


def test_what_lies_behind_an_input_or_an_exclusion_is_not_covered(project):
    project.write("src/a", "1")
    project.write("src/skip/b", "1")
    project.write("behind", "1")
    write_tasks(
        project,
        first={"run": "date > stamp", "sources": ["behind"], "outputs": ["stamp"]},
        loose="date > undeclared",
        t=cached(
            "cat behind undeclared src/a src/skip/b",
            ["!src/skip", "src"],
            inputs=["first"],
            requires=["loose"],
        ),
    )
    sources = ["src", "!src/skip", "behind", "src/skip/b", "undeclared"]
    assert mended_by(project, "t") == [("undeclared-source", {"sources": sources})]


def test_a_node_that_is_not_cached_declares_nothing(project):
    project.write("f", "1")
    write_tasks(project, t={"run": "cp f g", "sources": ["swaw.toml"]})
    assert_clean(project, "t")


def test_installed_dependencies_are_one_warning_for_each_directory(project):
    project.write(".gitignore", ".venv/\nnode_modules\n/data\n")
    project.write("env3/.gitignore", "*")
    names = (".venv/a", ".venv/lib/b", "web/node_modules/x/c", "env3/pyvenv.cfg")
    for name in (*names, "data/d", "vendor/e"):
        project.write(name, "1")
    write_tasks(project, a=cached(f"cat {' '.join(names)}"), b=cached("cat .venv/a"))
    findings = audit(project, "run", "a", "b")
    assert {one["severity"] for one in findings} == {"warning"}
    assert brief(findings) == [
        ("undeclared-source", "a", "b", {"audit-ignore": [".venv"]}),
        ("undeclared-source", "a", {"audit-ignore": ["env3"]}),
        ("undeclared-source", "a", {"audit-ignore": ["web/node_modules"]}),
    ]
    follow(findings[:1])
    assert len(audit(project, "run", "a", "b")) == 2
    write_tasks(project, t=cached("cat data/d vendor/e"))
    assert mended_by(project, "t") == [("undeclared-source", {"sources": ["data/d", "vendor/e"]})]


def test_what_git_reads_to_refresh_its_index_is_only_a_warning(project):
    project.write("tracked", "1")
    for words in (["init", "-q"], ["add", "tracked"]):
        subprocess.run(["git", *words], cwd=project.root, check=True)
    os.utime(project.root / "tracked", (1, 1))
    write_tasks(project, t=cached("git status --short -uno"))
    (finding,) = audit(project, "t")
    assert (finding["severity"], lines_of(finding)) == ("warning", {"sources": ["tracked"]})
    write_tasks(project, t=cached("git diff; cat tracked"), u="echo 2 > tracked")
    assert [one["severity"] for one in audit(project, "t")] == ["error"]
    write_tasks(project, t="git hash-object tracked", u="echo 2 > tracked")
    assert [one["code"] for one in audit(project, "run", "t", "u")] == ["missing-edge"]


def test_what_a_service_reads_counts_for_its_cached_dependents(project):
    for name in ("server", "settings", "page", "schema"):
        project.write(name, "1")
    script = "cat server settings page; echo up; exec sleep 60"
    write_tasks(
        project,
        db={"run": script, "ready": {"log": "up"}, "sources": ["server"]},
        migrate={"run": "cat schema", "requires": ["db"]},
        t=cached("true", ["page"], requires=["migrate"]),
    )
    assert {one["severity"] for one in audit(project, "t")} == {"warning"}
    assert mended_by(project, "t") == [
        ("undeclared-source", {"sources": ["server", "settings"]}),
        ("undeclared-source", {"sources": ["schema"]}),
    ]


def test_the_files_of_an_earlier_build_are_no_sources(project):
    project.write(".gitignore", "target")
    for name in ("deps/old", "stale"):
        project.write(f"target/{name}", "1")
    script = "cd target; cat deps/old; rm -f stale; touch deps/$$ log$$ app"
    write_tasks(project, t=cached(script, [], ["target/app"]))
    findings = audit(project, "t")
    assert brief(findings) == [
        ("undeclared-source", "t", {"audit-ignore": ["target"]}),
        ("undeclared-output", "t", {"outputs": ["target/app", "target"]}),
    ]
    assert 'give it audit-ignore = ["target"], or else' in findings[1]["message"]
    follow(findings[:1])
    assert_clean(project, "t")


def test_a_line_has_the_names_of_parameters(project):
    project.write("prod/1.conf", "1")
    write_tasks(project, t=cached('cp "$env/1.conf" "$env.out"', params={"env": "prod", "n": 1}))
    assert mended_by(project, "t") == [
        ("undeclared-source", {"sources": ["${env}/1.conf"]}),
        ("undeclared-output", {"outputs": ["${env}.out"]}),
    ]


def test_a_directory_stands_for_new_files_beside_a_declared_one(project):
    script = "rm -rf www; mkdir www; touch www/index www/$$.js www/$$.css"
    write_tasks(project, t=cached(script, [], ["www/index"]))
    assert mended_by(project, "t") == [("undeclared-output", {"outputs": ["www/index", "www"]})]


def test_many_sources_are_given_as_their_directories(project):
    for number in range(50):
        for name in (f"lib/{number}/x.h", f"{number}.txt"):
            project.write(name, "1")
    project.write("one/f", "1")
    write_tasks(project, t=cached("cat lib/*/x.h *.txt one/f"))
    assert mended_by(project, "t") == [
        ("undeclared-source", {"sources": ["*.txt", "lib", "one/f"]})
    ]


def test_the_line_of_instances_has_their_names(project):
    for name in ("a_R2.fq", "1_R2.fq", "ref.1.fa"):
        project.write(f"data/{name}", "1")
    each = {"matrix": {"s": ["a", "1"]}}
    write_tasks(project, t=cached('cat "data/${s}_R2.fq" data/ref.1.fa > "$s.out"', each=each))
    assert mended_by(project, "t") == [
        ("undeclared-source", {"sources": ["data/${s}_R2.fq", "data/ref.1.fa"]}),
        ("undeclared-output", {"outputs": ["${s}.out"]}),
    ]


def test_a_file_that_instances_share_is_no_output(project):
    write_tasks(project, t=cached("touch stamp", each={"matrix": {"n": [1, 2]}}))
    assert mended_by(project, "t") == [("undeclared-output", {"audit-ignore": ["stamp"]})]


@pytest.mark.parametrize(
    ("script", "outputs"),
    [
        ("echo 1 > t; mv t f", ["f"]),
        ("touch f", ["f"]),
        ("mkdir -p out/d; touch out/d/a out/d/b", ["out/d"]),
        ("ln -sf swaw.toml f", ["f"]),
        ("echo 1 > src/made; echo 1 > src/more", ["src/made", "src/more"]),
        ("rm -rf d; mkdir -p t/u; echo 1 > t/a; echo 1 > t/u/b; mv t d", ["d"]),
        ('cp -r src "$SWAW_NODE_DIR/t"; rm -rf d; mv "$SWAW_NODE_DIR/t" d', ["d/a"]),
    ],
)
def test_what_a_cached_node_leaves_is_an_output(project, script, outputs):
    project.write("src/a", "1")
    write_tasks(project, t=cached(script, ["src"]))
    assert mended_by(project, "t") == [("undeclared-output", {"outputs": outputs})]


@pytest.mark.parametrize(
    "script",
    [
        "echo 1 > t; cat t; rm t",
        "mkdir t; echo 1 > t/a; mv t u; cat u/a; rm -r u",
        "mkdir -p logs __pycache__; echo 1 > __pycache__/x",
        "sed -i s/1/2/ src/a",
        'echo 1 > "$TMPDIR/left"',
    ],
)
def test_what_a_hit_need_not_restore_is_quiet(project, script):
    project.write("src/a", "1")
    (project.root / "tmp").mkdir()
    write_tasks(project, t=cached(script, ["src"]))
    assert_clean(project, "t", env={"TMPDIR": str(project.root / "tmp")})


def test_a_removal_cannot_be_restored(project):
    project.write("old", "1")
    write_tasks(project, t=cached("rm -f old; touch new"))
    assert brief(audit(project, "t")) == [
        ("undeclared-output", "t", {"outputs": ["new"]}),
        ("undeclared-output", "t", {"audit-ignore": ["old"]}),
    ]


def test_the_files_of_a_failed_node_are_no_outputs(project):
    write_tasks(project, t=cached("echo 1 > t; false"))
    assert audit(project, "t") == []


@pytest.mark.parametrize("outputs", [{}, {"f": "own"}])
def test_a_skill_gets_the_lines_of_a_flow_file(project, outputs):
    project.write("source", "1")
    flow = {"outputs": outputs} if outputs else {}
    project.sh("core/t", 'cp "$P/source" "$P/f"; touch own', cache=True, **flow)
    added = {"f-2": {"collect": "f"}} if outputs else {"outputs": {"f": {"collect": "f"}}}
    assert mended_by(project, "core/t/.tree") == [
        ("undeclared-source", {"sources": ["source"]}),
        ("undeclared-output", added),
    ]


@pytest.mark.parametrize("ignored", [[], ["f"]])
def test_a_note_says_when_a_tool_had_nothing_to_do(project, ignored):
    write_tasks(project, {"audit-ignore": ignored}, t=cached("[ -f f ] || echo 1 > f", [], ["f"]))
    assert "wrote nothing" not in project.call("t", "--audit").err
    assert "[NOTE] core/t wrote nothing, so the audit saw" in project.call("t", "--audit").err


@pytest.mark.parametrize(
    ("script", "area"),
    [
        ('echo 1 > "$SWAW_HOME/admin/map/core/t/a/note"', "map/"),
        ('mkdir "$SWAW_HOME/admin/map/core/new"', "map/"),
        ('echo 1 > "$SWAW_HOME/admin/modules/note"', "modules/"),
        ('echo 1 > "$P/../mounted/new"', "the mount data"),
        ('rm "$P/../mounted/old"', "the mount data"),
        ('echo 1 >> "$SWAW_INPUT_F"', "its input f"),
        ('ln "$SWAW_INPUT_F" own; echo 1 >> own', "its input f"),
        ('ln -s "$SWAW_INPUT_F" own; echo 1 >> own', "its input f"),
        ("echo 1 > ../a/note", "the directory of core/t/a"),
    ],
)
def test_a_foreign_write_is_found(project, tmp_path, script, area):
    (tmp_path / "mounted").mkdir()
    (tmp_path / "mounted/old").write_text("1")
    assert project.call("space", "mount", "data", tmp_path / "mounted").code == 0
    project.sh("core/t/a", "echo 1 > f", outputs={"f": "f"})
    project.sh("core/t/b", script, inputs={"f": {"from": "../a", "output": "f"}})
    (finding,) = audit(project, "core/t/.tree")
    assert (finding["code"], finding["ids"]) == ("foreign-write", ["core/t/b"])
    assert finding["message"].startswith(f"core/t/b wrote into {area}: ")


def test_a_task_may_not_change_its_input_in_the_project_or_an_earlier_run(project):
    a = {"run": "mkdir -p dist; echo 1 > dist/f", "outputs": ["dist"]}
    write_tasks(project, a=a, b={"run": "echo 1 >> dist/f", "inputs": ["a"]})
    assert mended_by(project, "b") == [("foreign-write", {"audit-ignore": ["dist/f"]})]
    write_tasks(project, t=f"echo 1 > {project.runs / project.run_ids()[0]}/core/a/f")
    assert "a node of an earlier Run" in audit(project, "t")[0]["message"]


def test_a_meant_write_into_another_directory_is_ignored_in_every_run(project):
    project.sh("core/t/a")
    project.sh("core/t/b", "echo 1 > ../a/f", requires="../a")
    lines = {"audit-ignore": [".swaw/admin/runs/*/core/t/a/f"]}
    assert mended_by(project, "core/t/.tree") == [("foreign-write", lines)]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_headers_are_those_of_gcc(project):
    headers = {
        "src/local.h": '#include "../include/deep/inner.h"',
        "include/api.h": '#include <stdio.h>\n#include "deep/inner.h"\n#include "config file.h"',
        "include/config file.h": '#ifdef NEVER\n#include "unused.h"\n#endif',
        "include/deep/inner.h": "#pragma once\n#include <shadowed.h>",
        "include/shadowed.h": "",
        "include/unused.h": "",
        "later/shadowed.h": "",
        "later/only_here.h": "",
    }
    for name, text in headers.items():
        project.write(name, f"{text}\n/* {name} */\n")
    project.write("src/main.c", '#include "local.h"\n#include <api.h>\nint main() { return 0; }\n')
    project.write("src/util.c", "#include <only_here.h>\nint util;\n")
    gcc = "gcc -Iinclude -Ilater src/main.c src/util.c"
    rules = subprocess.check_output([*gcc.split(), "-MM"], cwd=project.root, text=True)
    words = rules.replace("\\ ", "\0").split()
    expected = {os.path.normpath(one.replace("\0", " ")) for one in words if one.endswith(".h")}
    assert len(expected) == 6

    write_tasks(project, t=cached(f"{gcc} -o app", ["src/*.c"], ["app"]))
    ((code, lines),) = mended_by(project, "t")
    assert (code, set(lines["sources"])) == ("undeclared-source", {"src/*.c", *expected})
