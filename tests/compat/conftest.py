import platform
import sys

import pytest

from tests.compat.releases import RELEASES


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def same_platform():
    """The stored Module Releases are for x86_64-unknown-linux-gnu."""
    if (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"):
        pytest.skip("the stored Module Releases are for another platform")


@pytest.fixture
def stored(release, tmp_path, same_platform):
    """The project as the release left it, at another path."""
    with release.project(tmp_path) as project:
        yield project


@pytest.fixture
def uncached(release, tmp_path, same_platform):
    """The same without its cache, so that no field depends on whether old entries still hit."""
    with release.project(tmp_path, with_cache=False) as project:
        yield project
