"""The first screen of the README, as a new user would follow it."""

import contextlib

from tests.platforms.portable.programs import needs_sh
from tests.support import REPOSITORY, Project
from tests.support.pages import code_blocks, swaw_commands

README = REPOSITORY / "README.md"


@needs_sh
def test_the_first_example_runs_in_an_empty_directory(tmp_path):
    with contextlib.closing(Project(tmp_path / "empty", "host", create=False)) as project:
        project.write("swaw.toml", code_blocks(README, "toml")[0])
        results = [project.swaw(*words) for words in swaw_commands(code_blocks(README, "sh")[0])]
    assert [result.code for result in results] == [0] * 4, [result.err for result in results]
    listed, tested, _, shown = (result.out for result in results)
    assert all(text in listed for text in ("build", "Write the page", "name", "Check the page"))
    assert tested == "The page is there\n"
    assert project.lines("index.html") == ["<h1>Hello, Ada</h1>"]
    assert "core/build" in shown
