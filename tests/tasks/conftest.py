import contextlib
import textwrap

import pytest

from tests.support import Project


class TaskProject(Project):
    """A fresh clone: there is no DataHome until a call makes one."""

    def __init__(self, root, via="no-host"):
        super().__init__(root, via, create=False)

    def tasks(self, text):
        return self.write("swaw.toml", textwrap.dedent(text).lstrip("\n"))

    def out(self, *words, **options):
        result = self.call(*words, **options)
        assert result.code == 0, result.err
        return result.out

    def problem(self, *words, **expected):
        """The first problem of a refusal."""
        return self.refused(*words, **expected)["problems"][0]

    def edges(self, *words):
        plan = self.call(*words, "--json").json
        return {(edge["from"][5:], edge["to"][5:]) for edge in plan["edges"]}


@pytest.fixture
def clone(tmp_path):
    with contextlib.closing(TaskProject(tmp_path / "project")) as made:
        yield made


@pytest.fixture
def either_clone(via, tmp_path):
    with contextlib.closing(TaskProject(tmp_path / "project", via)) as made:
        yield made
