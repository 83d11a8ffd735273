import contextlib

import pytest

pytest.register_assert_rewrite("tests.host.hosted")

from tests.host.hosted import Hosted  # noqa: E402
from tests.support.table_client import Client, frame  # noqa: E402


@pytest.fixture
def cold(tmp_path):
    """A new project with no host yet."""
    with contextlib.closing(Hosted(tmp_path / "project")) as made:
        yield made


@pytest.fixture(scope="session")
def _shared_host(tmp_path_factory):
    with contextlib.closing(Hosted(tmp_path_factory.mktemp("warm") / "project")) as made:
        made.pid = made.start(env={"X": "1", "FIRST_CALLERS_SECRET": "1"})
        # These take ten seconds to be closed, which other tests can spend.
        with Client(made.endpoint) as made.silent, Client(made.endpoint) as made.stalled:
            made.stalled.send(frame(1, b"never finished")[:-1])
            yield made


@pytest.fixture
def warm(_shared_host):
    """A project shared between tests. The same host must serve it after each of them."""
    _shared_host.plain("core/.help")  # A host that has long been idle would retire.
    yield _shared_host
    _shared_host.open_gate()
    assert _shared_host.status()["pid"] == _shared_host.pid
