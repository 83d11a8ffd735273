import shutil

import pytest


def test_the_layout_of_the_lines(project):
    shutil.rmtree(project.map / "core")
    project.skill("core/ci/test", "no/such/module", "x")
    project.skill("core/ci/typecheck", "no/such/module", "x")
    project.skill("core/ci/abcdefgh", "no/such/module", "x")
    project.write(project.map / "core/ci/help.md", "\r\n  Check the project. \r\nMore.\r\n")
    project.write(project.map / "core/ci/test/help.md", "Run the tests.")
    assert project.call("core/.help", "2").out == (
        "core\n"
        "core/ci         # Check the project.\n"
        "core/ci/abcdefgh                # [run]\n"
        "core/ci/test    # [run] Run the tests.\n"
        "core/ci/typecheck               # [run]\n"
    )
    assert project.call("core/.help").out == "core\ncore/ci         # Check the project.\n"
    assert project.run_ids() == []


def test_languages_fall_back_for_each_node(project):
    for node, names in {
        "a": ["", ".en", ".zh", ".zh-CN"],
        "b": ["", ".zh"],
        "c": [""],
        "d": [".zh-CN"],
    }.items():
        for name in names:
            project.write(project.map / f"core/t/{node}/help{name}.md", f"文{name}")

    def summaries(*words):
        return [
            line.partition("# ")[2]
            for line in project.call("core/t/.help", *words).out.splitlines()[1:]
        ]

    assert summaries() == ["文.en", "文", "文", ""]
    assert summaries("--language", "zh") == ["文.zh", "文.zh", "文", ""]
    assert summaries("--language", "zh-CN") == ["文.zh-CN", "文.zh", "文", "文.zh-CN"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"\xef\xbb\xbfText", "without BOM"),
        ("Text".encode("utf-16"), "UTF-16"),
        (b"caf\xe9", "not UTF-8"),
        (b"Text\n\0", "NUL"),
        (b" \n\t\n", "blank"),
        (b"a\tb", "control character"),
        (b"[run] it", "starts with [run]"),
        pytest.param(b"x" * 513, "512 bytes", id="long"),
        pytest.param(b"x\n" * 8193, "16 KiB", id="large"),
    ],
)
def test_any_bad_file_of_a_shown_node_leaves_stdout_empty(project, content, says):
    project.write(project.map / "core/t/a/help.zh.md", content)
    project.refused("core/t/.help", says=[says, "help.zh.md"])
    assert project.call("core/t/.help").stdout == b""
    assert project.call("core/.help").code == 0


def test_a_broken_skill_is_an_error_only_where_it_is_shown(project):
    project.write(project.map / "core/t/a/skill.toml", "broken")
    (project.map / "core/t/Bad Name").mkdir()
    assert project.call("core/.help").code == 0
    project.refused("core/.help", "2", says=["not valid TOML", "Bad Name"])


@pytest.mark.parametrize("words", [["0"], ["65"], ["two"], ["--language", "fr"], ["1", "2"]])
def test_bad_options_are_refused(project, words):
    project.refused("core/.help", *words, code="usage", says=words[-1])


def test_children_at_the_depth_boundary_count_against_the_budget(project):
    # With the map's root, `t` and `wide`, that makes 4,096.
    for number in range(4093):
        (project.map / f"core/t/wide/n{number}").mkdir(parents=True)
    assert project.call("core/t/.help").out == "core/t\ncore/t/wide\n"
    assert len(project.call("core/t/.help", "2").out.splitlines()) == 4095
    (project.map / "core/t/wide/one-more").mkdir()
    project.refused("core/t/.help", code="too-large", says="4,096")
