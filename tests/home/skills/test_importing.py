"""`swaw skill import`, on Agent Skills folders that are made here."""

import shutil

import pytest

from tests.support import Project
from tests.support.package_index import header

GUARD = "\nif __name__ == '__main__':\n    main()\n"
LONG = " ".join(f"Sentence number {number} says when this is of use." for number in range(20))


def skill(project, name, description="Count the rows of a sheet.", body="# Rows\n\nCount them.\n"):
    text = f"---\nname: x\ndescription: {description}\n---\n\n{body}"
    return project.write(f"skills/{name}/SKILL.md", text).parent


def run_import(project, *words, directory="skills", at="core/in"):
    return project.call("skill", "import", directory, "--at", at, "--json", *words)


def shown(project, node_id):
    return project.call("skill", "show", node_id, "--json").json


@pytest.fixture
def sheets(project):
    folder = skill(project, "Sheets")
    main = "def main():\n    print(helper.count(Path(__file__).parents[1] / 'assets/rows.csv'))"
    head = '"""Count rows.\n\nUsage: count_rows.py"""\nimport helper\nfrom pathlib import Path\n'
    project.write(folder / "scripts/count_rows.py", head + main + GUARD)
    helper = "#!/usr/bin/env python3\ndef count(path):\n    return len(path.read_text().split())\n"
    project.write(folder / "scripts/helper.py", helper)
    project.write(folder / "assets/rows.csv", "a\nb\nc\n")
    return folder


def test_a_script_runs_with_its_sibling_and_its_data_file(project, sheets):
    project.write(sheets / "scripts/plain.py", f"open({str(project.root / 'ran')!r}, 'w')")
    project.write(sheets / "scripts/say.sh", "# Say it.\necho said $1")
    project.write(sheets / "tests/test_it.py", GUARD)
    (imported,) = run_import(project).json["skills"]
    names = ["count_rows", "plain", "say"]
    assert imported["callables"] == [f"core/in/sheets/{name}" for name in names]
    assert not (project.root / "ran").exists()
    assert project.run_ids() == []
    shutil.rmtree(project.root / "skills")
    assert project.call("core/in/sheets/count_rows").out == "3\n"
    assert project.call("core/in/sheets/say", "scripts/plain.py").out == "said scripts/plain.py\n"
    lines = project.call("core/in/sheets/.help", "--json").json["nodes"]
    summaries = ["Count the rows of a sheet.", "Count rows.", "Run scripts/plain.py", "Say it."]
    assert [line["summary"] for line in lines] == summaries
    assert project.call("check", "--json").json["findings"] == []


def test_a_fresh_clone_publishes_it_again(project, sheets):
    skill(project, "notes")
    run_import(project)
    shutil.rmtree(project.home / "admin/modules")
    assert project.call("module", "sync").code == 0
    assert project.call("core/in/sheets/count_rows").out == "3\n"


def test_long_texts_are_short_in_the_list_and_whole_elsewhere(project, tmp_path_factory):
    body = "".join(f"第 {number} 行 of the instructions.\n" for number in range(2000)) + "zymurgy\n"
    skill(project, "long", LONG, body)
    project.sh("core/in/runs")
    assert run_import(project).json["skills"][0]["callables"] == []
    summary = project.call("core/in/long/.help", "--json").json["nodes"][0]["summary"]
    assert LONG.startswith(summary) and summary.endswith("use.") and len(summary) <= 512
    assert shown(project, "core/in/long")["help"] == f"{summary}\n\n{LONG}\n\n{body}"
    assert project.call("find", "zymurgy", "--json").json["matches"][0]["id"] == "core/in/long"
    project.call("pack", "core/in", "-o", "in.pack")
    other = Project(tmp_path_factory.mktemp("other"))
    other.call("unpack", project.root / "in.pack", "--yes")
    assert shown(other, "core/in/long")["help"].endswith(body)


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("\ufeff---\r\ndescription: Plain.\r\n---\r\nBody\r\n", "Plain."),
        ("---\ndescription: >\n  Folded\n  lines.\nmetadata:\n  a: 1\n---\n", "Folded lines."),
        (
            "---\nname: a\ndescription: Use when: a colon\n  follows.\n---",
            "Use when: a colon follows.",
        ),
        ('---\ndescription: "[run] a\\ttab \\e[1m"\n---\n', "a tab  [1m"),
        ("---\ndescription: " + "长" * 400 + "\n---\n", "长" * 169 + "…"),
        ("---\ndescription: 2024\n---\n", "2024"),
    ],
)
def test_front_matter_as_people_write_it(project, text, summary):
    project.write("skills/SKILL.md", text)
    assert run_import(project).code == 0
    assert project.call("core/in/.help", "--json").json["nodes"][0]["summary"] == summary


def test_a_broken_skill_is_named_and_holds_back_no_other(project, sheets):
    project.write("skills/bare/SKILL.md", "# No front matter")
    project.write("skills/wide/SKILL.md", "---\ndescription: x\n---\n".encode("utf-16"))
    result = run_import(project)
    assert (result.code, [one["id"] for one in result.json["skills"]]) == (1, ["core/in/sheets"])
    assert "bare/SKILL.md:1: there is no front matter" in result.err
    assert "wide/SKILL.md:1: the file is saved as UTF-16" in result.err
    assert sorted(path.name for path in (project.map / "core/in").iterdir()) == ["sheets"]
    (project.root / "empty").mkdir()
    project.refused("skill", "import", "empty", "--at", "core/x", says="no SKILL.md")
    project.refused("skill", "import", sheets, "--at", "core/helloworld", says="helloworld/sheets")


def test_imports_that_nothing_provides_are_listed(project, packages):
    folder = skill(project, "deps")
    uses = "import greeting\nprint(greeting.VERSION)\n"
    project.write(folder / "scripts/declared.py", header("greeting<2") + uses)
    project.write(folder / "scripts/bare.py", uses)
    assert run_import(project).json["skills"][0]["undeclaredImports"] == {
        "core/in/deps/bare": ["greeting"]
    }
    assert packages.requests == []
    listed = project.write(folder / "requirements.txt", "--index-url http://127.0.0.1:1\ngreeting")
    assert "this file is not used" in run_import(project).err
    listed.write_text("# Pinned\ngreeting==1.0  # as tested\n")
    assert run_import(project).json["findings"] == []
    assert project.call("core/in/deps/bare").out == "1.0\n"


def test_a_link_out_of_the_folder_brings_nothing_in(project, sheets):
    (sheets / "assets/key").symlink_to(project.write("secret", "hidden"))
    (project.root / "linked").mkdir()
    (project.root / "linked/rows").symlink_to(sheets)
    result = run_import(project, directory="linked")
    assert "(assets/key)" in result.err
    assert not list((project.home / "admin/author").rglob("key"))
    called = project.call("core/in/rows/count_rows")
    assert (called.out, "WARNING" in called.err) == ("3\n", False)


@pytest.mark.parametrize("how", ["import", "update"])
def test_a_changed_folder_is_brought_in_and_the_users_edits_stay(project, sheets, how):
    gone = project.write(sheets / "scripts/gone.sh", "echo gone")
    run_import(project)
    own_help = project.write(project.map / "core/in/sheets/count_rows/help.md", "My words\n")
    project.flow("core/in/sheets/count_rows", timeout="1m")
    skill(project, "Sheets", "A new description.")
    project.write(sheets / "assets/rows.csv", "a\n")
    gone.rename(gone.with_name("new.sh"))
    assert "swaw skill update" in project.call("core/in/sheets/count_rows").err
    if how == "import":
        run_import(project)
    else:
        project.call("skill", "update", "core/in/sheets/count_rows")
    node = shown(project, "core/in/sheets")
    assert node["help"].startswith("A new description.")
    assert node["children"] == ["core/in/sheets/count_rows", "core/in/sheets/new"]
    assert node["edit"] == str(sheets / "SKILL.md")
    assert project.call("core/in/sheets/count_rows").out == "1\n"
    assert own_help.read_text() == "My words\n"


def test_an_import_can_be_removed_and_made_again(project, sheets):
    skill(project, "notes")
    run_import(project)
    assert (
        len(project.call("skill", "remove", "core/in", "-r", "--json").json["removedSources"]) == 2
    )
    run_import(project)
    assert project.call("core/in/sheets/count_rows").out == "3\n"


def test_an_id_stays_with_its_script_and_its_folder(project):
    folder = skill(project, "数据")
    project.write(folder / "tidy.sh", '. "$(dirname "$0")/lib.sh"; echo $WORD')
    project.write(folder / "lib.sh", "WORD=shell")
    ((node_id,),) = (one["callables"] for one in run_import(project).json["skills"])
    skill(project, "分析")
    skill(project, "Résumé")
    project.write(folder / "tidy.py", "print('python')")
    result = run_import(project)
    assert (result.code, len(result.json["skills"])) == (0, 3)
    assert project.call(node_id).out == "shell\n"
    assert project.call(f"{node_id}.py").out == "python\n"
    assert (project.map / "core/in/resume").is_dir()


def test_another_folder_of_the_same_name_replaces_a_skill_only_by_force(project, sheets):
    run_import(project)
    (project.root / "skills").rename(project.root / "moved")
    assert run_import(project, directory="moved").code == 0
    project.write(skill(project, "Sheets") / "other.sh", "echo other")
    project.refused("skill", "import", "skills", "--at", "core/in", code="exists", says="--force")
    assert project.call("core/in/sheets/count_rows").out == "3\n"
    assert "the script of core/in/sheets/count_rows is gone" in run_import(project, "--force").err
    assert shown(project, "core/in/sheets")["children"] == ["core/in/sheets/other"]

    shutil.rmtree(project.root / "skills")
    project.call("skill", "remove", "core/in", "--recursive")
    for _ in range(2):
        assert run_import(project, directory="moved").code == 0
    assert len(list((project.home / "admin/author").rglob("other.sh"))) == 1
