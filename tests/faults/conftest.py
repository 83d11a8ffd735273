import pytest


@pytest.fixture(params=["no-host", pytest.param("host", marks=pytest.mark.slow)])
def via(request):
    """The same faults through the host are slow tests; tests/host has the host's own."""
    return request.param
