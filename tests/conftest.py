import contextlib
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import Project  # noqa: E402
from tests.support.package_index import PackageIndex  # noqa: E402

# Under `swaw test`, these would lead a test's calls to the repository's own DataHome and Run.
if "SWAW_RUN_ID" in os.environ:
    for name in [name for name in os.environ if name.startswith("SWAW_")]:
        del os.environ[name]

# `nohup` and a script's `&` ignore these signals, and a test's calls would inherit that.
# A handler that does nothing is not inherited.
if os.name == "posix":
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)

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


@pytest.fixture
def packages(project, tmp_path_factory):
    """The only index that the project's uv asks. It has `greeting` 1.0 and 2.0."""
    root = tmp_path_factory.mktemp("packages")
    with PackageIndex(root / "index").served() as index:
        for version in ("1.0", "2.0"):
            index.add("greeting", version)
        project.env = {name: one for name, one in project.env.items() if not name.startswith("UV_")}
        project.env |= {"UV_DEFAULT_INDEX": index.url, "UV_CACHE_DIR": str(root / "cache")}
        project.env |= {"UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never"}
        yield index
