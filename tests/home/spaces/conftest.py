import os
import shutil

import pytest

from tests.home.spaces.remotes import S3, Web
from tests.home.spaces.scripted_server import ScriptedServer


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No setting of whoever runs the tests may send a request anywhere else."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("NETRC", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def web(tmp_path):
    pytest.importorskip("fsspec")
    server = Web(tmp_path / "web")
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture
def site():
    pytest.importorskip("fsspec")
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def other_site():
    with ScriptedServer() as server:
        yield server


def point_s3_at(endpoint, monkeypatch):
    pytest.importorskip("s3fs")
    from fsspec.config import conf

    monkeypatch.setitem(conf, "s3", {})
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": S3.KEY,
        "AWS_SECRET_ACCESS_KEY": S3.SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_MAX_ATTEMPTS": "1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def s3_site(site, monkeypatch):
    """A scripted server in the place of S3, for the answers that rclone never gives."""
    point_s3_at(site.url, monkeypatch)
    return site


@pytest.fixture
def s3(tmp_path, monkeypatch):
    if not shutil.which("rclone"):
        pytest.skip("rclone is not on PATH")
    server = S3(tmp_path / "s3")
    try:
        server.start()
        point_s3_at(server.endpoint, monkeypatch)
        yield server
    finally:
        server.kill()


@pytest.fixture(params=["web", "s3"])
def remote(request):
    return request.getfixturevalue(request.param)
