import signal
import sys
from types import SimpleNamespace

import anyio
import pytest

from swaw_async.home.spaces.mounts import busy
from tests.home.spaces.remotes import contents, copy_of, failed_sync, mount, sync
from tests.home.spaces.scripted_server import Reply, file, in_turn, index
from tests.support import finish

NOON = "Wed, 01 Jan 2020 12:00:00 GMT"


def turned_away(wait=None, status=429):
    return Reply(status, {"Date": NOON} | ({} if wait is None else {"Retry-After": wait}))


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait, which passes at once."""
    seconds = []

    async def note(deadline):
        seconds.append(deadline - anyio.current_time())

    monkeypatch.setattr(anyio, "current_time", lambda: 0)
    monkeypatch.setattr(anyio, "sleep_until", note)
    return seconds


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("60", 60),
        ("1.5", 1.5),
        ("Wed, 01 Jan 2020 12:00:30 GMT", 30),
        ("Wednesday, 01-Jan-20 12:00:30 GMT", 30),
        ("Wed Jan  1 12:00:30 2020", 30),
        ("Wed, 01 Jan 2020 11:00:00 GMT", 0),
        ("soon", 2),
        ("-5", 2),
    ],
)
def test_the_forms_of_retry_after(header, seconds):
    assert busy.seconds_to_wait(429, {"retry-after": header, "date": NOON}, tries=3) == seconds


def test_a_page_a_head_and_a_download_each_wait_as_asked(project, site, waits):
    site.routes = {
        "/": in_turn(turned_away("3"), index("a")),
        "HEAD /a": in_turn(turned_away("Wed, 01 Jan 2020 12:00:20 GMT", 503), file("1")),
        "GET /a": in_turn(turned_away(status=503), turned_away(), file("1")),
    }
    mount(project, site.url)
    sync(project)
    assert (waits, contents(copy_of(project))) == ([3, 20, 0.5, 1], {"a": "1"})


def test_the_tries_and_the_wait_are_bounded(project, site, waits):
    site.routes["/a"] = file("1")
    mount(project, site.url + "/a")
    sync(project)
    for reply, tries, says in (
        (turned_away(status=503), 5, "still busy (HTTP 503) after 5 tries"),
        (turned_away("3600"), 1, "asks for a wait of 3600 s, but a sync waits at most 60 s"),
        (turned_away("Wed, 01 Jan 2020 12:01:01 GMT"), 1, "asks for a wait of 61 s"),
    ):
        site.routes["/a"], site.requests = reply, []
        assert says in failed_sync(project)
        assert len(site.requests) == tries
    assert waits == [0.5, 1, 2, 4]


@pytest.mark.asyncio
async def test_no_new_request_sets_out_during_a_wait(monkeypatch):
    wait_is_over, sent = anyio.Event(), []
    monkeypatch.setattr(anyio, "sleep_until", lambda deadline: wait_is_over.wait())

    async def send(request):
        sent.append(request)
        status = 429 if len(sent) == 1 else 200
        return SimpleNamespace(status=status, headers={}, release=lambda: None)

    retry = busy.RetryWhenBusy(on_wait=lambda seconds: None)
    async with anyio.create_task_group() as group:
        for request in ("first", "second"):
            group.start_soon(retry, request, send)
            await anyio.wait_all_tasks_blocked()
        sent_during_wait = list(sent)
        wait_is_over.set()
    assert (sent_during_wait, sent) == (["first"], ["first", "first", "second"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_a_wait_is_shown_and_can_be_interrupted(project, site):
    site.routes["/a"] = file("1")
    mount(project, site.url + "/a")
    sync(project)
    site.routes["/a"], site.requests = turned_away("60"), []
    process = project.popen("space", "sync")
    assert any(b"s for the busy server" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert (finish(process).code, len(site.requests)) == (130, 1)
    assert contents(copy_of(project)) == {"a": "1"}
