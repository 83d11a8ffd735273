"""The examples of docs/from-make-or-just.md."""

import re

import pytest

from tests.support import REPOSITORY
from tests.support.pages import code_blocks

GUIDE = REPOSITORY / "docs" / "from-make-or-just.md"
BLOCKS = code_blocks(GUIDE, "toml")


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.partition("\n")[0])
def test_a_block_is_a_whole_file_without_findings(project, block):
    project.write("chapters/one.txt", "one\n")
    project.write("swaw.toml", block)
    assert project.call("check", "--json").json["findings"] == []


def test_the_keys_in_the_tables_are_those_of_a_task(project):
    cells = re.findall(r"\| `([a-z.-]+ = [^`]*)` \|$", GUIDE.read_text(), re.MULTILINE)
    assert len(cells) >= 8
    (project.root / "web").mkdir()
    for cell in cells:
        script = "" if cell.startswith("steps") else "run = ':'"
        project.write("swaw.toml", f"[tasks]\nlint = ':'\ntest = ':'\n[tasks.x]\n{script}\n{cell}")
        assert project.call("check", "--json").json["findings"] == [], cell
