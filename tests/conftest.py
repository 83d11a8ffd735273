import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import Project  # noqa: E402

# Under `swaw test`, these would lead a test's calls to the repository's own DataHome and Run.
if "SWAW_RUN_ID" in os.environ:
    for name in [name for name in os.environ if name.startswith("SWAW_")]:
        del os.environ[name]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    """A new project whose calls use no host."""
    with contextlib.closing(Project(tmp_path / "project")) as made:
        yield made


@pytest.fixture(params=["no-host", "host"])
def via(request):
    """Each way in which `swaw` and `popen` can reach the engine."""
    return request.param


@pytest.fixture
def either(via, tmp_path):
    """A new project, once without the host and once with it."""
    with contextlib.closing(Project(tmp_path / "project", via)) as made:
        yield made
