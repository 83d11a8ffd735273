"""A directory as a module, and a script with a dependency, on every system."""

from tests.support.package_index import header


def test_a_program_finds_its_sibling_and_its_data(project):
    reads = "print(b.X, (Path(__file__).parents[1] / 'data.txt').read_text())"
    project.write("tool/scripts/a.py", f"import b\nfrom pathlib import Path\n{reads}")
    project.write("tool/scripts/b.py", "X = 1")
    data = project.write("tool/data.txt", "one")
    project.call("skill", "add", "core/t", "--script", "tool", "--entry", "scripts/a.py")
    assert project.call("core/t").out.strip() == "1 one"
    data.write_text("two")
    assert "has changed" in project.call("core/t").err
    project.call("skill", "update", "core/t")
    fresh = project.call("core/t")
    assert (fresh.out.strip(), "WARNING" in fresh.err, "swaw:" in fresh.err) == (
        "1 two",
        False,
        False,
    )
    assert project.call("skill", "remove", "core/t").code == 0


def test_a_script_gets_its_dependency(project, packages):
    script = project.write("t.py", header("greeting") + "import greeting\nprint(greeting.VERSION)")
    project.call("skill", "add", "core/t", "--script", script)
    result = project.call("core/t")
    assert result.out.strip() == "2.0", result.err
