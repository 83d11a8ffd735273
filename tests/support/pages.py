"""Takes the examples out of a Markdown page, so that tests run what readers see."""

import re
import shlex
from pathlib import Path


def code_blocks(page: Path, language: str) -> list[str]:
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def swaw_commands(block: str) -> list[list[str]]:
    """The words after `swaw` of each line, all of which must call it."""
    lines = [shlex.split(line, comments=True) for line in block.splitlines()]
    assert {words[0] for words in lines} == {"swaw"}
    return [words[1:] for words in lines]
