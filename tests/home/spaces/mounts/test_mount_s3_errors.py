import pytest

from tests.home.spaces.remotes import contents, copy_of, failed_sync, mount, sync
from tests.home.spaces.scripted_server import Reply, file, in_turn

pytestmark = pytest.mark.slow


def bucket(version):
    entry = f"<Key>data/a</Key><Size>1</Size><ETag>{version}</ETag>"
    entry += "<LastModified>2020-01-01T00:00:00Z</LastModified>"
    listing = f"<ListBucketResult><Contents>{entry}</Contents></ListBucketResult>"
    return {"/bucket?*": file(listing, "application/xml"), "/bucket/data/a": file(version)}


def error(status, code, more="", wait=None):
    body = f"<Error><Code>{code}</Code><Message>No.</Message>{more}</Error>"
    return Reply(status, {"Retry-After": wait} if wait else {}, body.encode())


@pytest.fixture
def changed(project, s3_site):
    """A server whose one object has changed since the last sync."""
    s3_site.routes = bucket("1")
    mount(project, "s3://bucket/data")
    sync(project)
    s3_site.routes, s3_site.requests = bucket("2"), []
    return s3_site


def test_an_archived_object_is_not_blamed_on_the_credentials(project, changed):
    for storage in ("GLACIER", "DEEP_ARCHIVE", None):
        more = f"<StorageClass>{storage}</StorageClass>" if storage else ""
        changed.routes["GET /bucket/data/a"] = error(403, "InvalidObjectState", more)
        message = failed_sync(project)
        assert "'a' from s3://bucket/data: the object is archived" in message
        assert (storage or "archived;") in message
        assert "restore-object" in message and "credentials" not in message
    changed.routes["GET /bucket/data/a"] = error(403, "AccessDenied")
    assert "credentials" in failed_sync(project)


def test_an_archived_zip_is_not_called_corrupt(project, s3_site):
    s3_site.routes = {"HEAD /bucket/a.zip": file("x" * 100)}
    s3_site.routes["GET /bucket/a.zip"] = error(403, "InvalidObjectState")
    mount(project, "zip::s3://bucket/a.zip")
    assert "the object is archived" in project.call("space", "sync", "data").err


def test_retry_after_is_honoured_within_the_bounds(project, changed):
    for reply, tries, says in (
        (error(503, "SlowDown", wait="3600"), 1, "asks for a wait of 3600 s"),
        (error(429, "TooManyRequests", wait="0"), 5, "after 5 tries"),
        (error(503, "ServiceUnavailable"), 1, "still busy (HTTP 503)"),
    ):
        changed.routes["GET /bucket/data/a"], changed.requests = reply, []
        assert says in failed_sync(project)
        assert changed.targets().count("/bucket/data/a") == tries
    changed.routes["GET /bucket/data/a"] = in_turn(error(429, "Busy", wait="0"), file("2"))
    sync(project)
    assert contents(copy_of(project)) == {"a": "2"}
