import contextlib

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import Project  # noqa: E402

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


@pytest.fixture(params=["no-host"])
def either(request, tmp_path):
    """A new project, once for each way in which `swaw` and `popen` can reach the engine."""
    with contextlib.closing(Project(tmp_path / "project", request.param)) as made:
        yield made
