"""These tests run on every platform, so their modules are Python, or the built-ins of `sh`."""

import contextlib

import pytest

pytest.register_assert_rewrite("tests.platforms.portable.programs")

from swaw_async.system.files import remove_tree  # noqa: E402
from tests.support import Project  # noqa: E402


@pytest.fixture(scope="package")
def _hosted_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("hosted") / "project"
    with contextlib.closing(Project(root, "host")):
        yield root


@pytest.fixture
def either(via, tmp_path, request):
    """As elsewhere, but the projects with a host take turns in one place, and so share it."""
    root = tmp_path / "project"
    if via == "host":
        root = request.getfixturevalue("_hosted_root")
        user_home = root / ".swaw" / "admin"  # The host leaves when this goes.
        for directory in (user_home, user_home.parent, root):
            for path in set(directory.iterdir()) - {user_home, user_home.parent}:
                remove_tree(str(path))
    with contextlib.closing(Project(root, via)) as made:
        yield made
        made.via = "no-host"  # Closing it then spares the host.


@pytest.fixture
def fresh(tmp_path):
    """An empty directory, in which nobody has run `swaw init`. Its calls use no host."""
    with contextlib.closing(Project(tmp_path / "a project", create=False)) as made:
        yield made
