import contextlib

import pytest

from tests.support import Project
from tests.web.serving import Ui


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """One server for a file's tests. Each of them keeps to a subtree of its own."""
    pytest.importorskip("uvicorn")
    with contextlib.closing(Project(tmp_path_factory.mktemp("ui") / "project")) as project:
        yield Ui(project)
