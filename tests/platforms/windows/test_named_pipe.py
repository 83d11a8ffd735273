import asyncio
import contextlib
import os
import signal
import threading

import pytest
import win32api
import win32pipe
import win32security

from swaw_async.client import pipe as client
from swaw_async.host.transport.pipe import PipeListener
from tests.support import wait_until

pytestmark = pytest.mark.asyncio


@pytest.fixture
def name(tmp_path):
    return client.pipe_name(str(tmp_path), "admin")


async def echo(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


@contextlib.asynccontextmanager
async def serving(name, handler=echo):
    with contextlib.closing(PipeListener(name, handler)) as server:
        yield server
    await asyncio.sleep(0.05)  # Lets the transports close.


def connected(name):
    return contextlib.closing(client.connect(name))


def receive(connection, length):
    data = b""
    while len(data) < length and (more := connection.recv(65536)):
        data += more
    return data


def round_trip(name, data):
    with connected(name) as connection:
        connection.sendall(data)
        return receive(connection, len(data))


async def test_no_host_is_file_not_found_before_and_after(name):
    with pytest.raises(FileNotFoundError):
        client.connect(name)
    async with serving(name):
        with pytest.raises(PermissionError):
            PipeListener(name, echo)
    with pytest.raises(FileNotFoundError):
        client.connect(name)


async def test_more_clients_than_listeners_each_get_their_own_bytes(name):
    answers = {}

    def call(number):
        answers[number] = round_trip(name, b"%d" % number)

    async with serving(name):
        threads = [threading.Thread(target=call, args=(number,)) for number in range(60)]
        for thread in threads:
            thread.start()
        await asyncio.to_thread(lambda: [thread.join() for thread in threads])
    assert answers == {number: b"%d" % number for number in range(60)}


async def test_one_thread_sends_while_another_receives(name):
    data = os.urandom(3_000_000)
    async with serving(name):
        with connected(name) as connection:
            _, echoed = await asyncio.gather(
                asyncio.to_thread(connection.sendall, data),
                asyncio.to_thread(receive, connection, len(data)),
            )
    assert echoed == data


async def test_the_last_bytes_outlive_the_close(name):
    closed = asyncio.Event()

    async def write_and_close(_, writer):
        writer.write(b"x" * 5000)
        writer.close()
        await writer.wait_closed()
        closed.set()

    async with serving(name, write_and_close):
        with connected(name) as connection:
            await closed.wait()
            assert connection.recv(1) == b"x"
            assert receive(connection, 9999) == b"x" * 4999
            assert connection.recv(1) == b""
            with pytest.raises(BrokenPipeError):
                connection.sendall(b"late")


async def test_clients_that_leave_at_once_do_not_use_up_the_listeners(name):
    async with serving(name):
        for _ in range(8):
            client.connect(name).close()
        assert await asyncio.to_thread(round_trip, name, b"next") == b"next"


async def test_close_ends_a_blocked_recv(name):
    async with serving(name):
        connection = client.connect(name)
        threading.Timer(0.2, connection.close).start()
        assert await asyncio.to_thread(connection.recv, 10) == b""


async def test_a_signal_gets_through_a_blocked_recv_and_nothing_is_lost(name):
    class Interrupted(Exception):
        pass

    def interrupt(*_):
        raise Interrupted

    previous = signal.signal(signal.SIGBREAK, interrupt)
    async with serving(name):
        with connected(name) as connection:

            def signal_the_reader():
                wait_until(lambda: connection._reading is not None)
                signal.raise_signal(signal.SIGBREAK)

            threading.Thread(target=signal_the_reader).start()
            with pytest.raises(Interrupted):
                connection.recv(10)
            connection.sendall(b"after")
            assert await asyncio.to_thread(connection.recv, 10) == b"after"
    signal.signal(signal.SIGBREAK, previous)


async def test_a_closed_server_with_a_live_call_counts_as_no_host(name, monkeypatch):
    monkeypatch.setattr(client, "_BUSY_SECONDS", 0.2)
    async with serving(name) as server:
        with connected(name) as live:
            live.sendall(b"1")
            assert await asyncio.to_thread(live.recv, 1) == b"1"
            server.close()
            with pytest.raises(FileNotFoundError):
                await asyncio.to_thread(client.connect, name)
            live.sendall(b"2")
            assert await asyncio.to_thread(live.recv, 1) == b"2"


async def test_the_pipe_carries_bytes_for_this_logon_session_only(name):
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    groups = [sid for sid, _ in win32security.GetTokenInformation(token, win32security.TokenGroups)]
    async with serving(name):
        with connected(name) as connection:
            kind = (win32security.SE_KERNEL_OBJECT, win32security.DACL_SECURITY_INFORMATION)
            descriptor = win32security.GetSecurityInfo(connection._handle, *kind)
            flags = win32pipe.GetNamedPipeInfo(connection._handle)[0]
    rules = descriptor.GetSecurityDescriptorDacl()
    (allowed,) = [rules.GetAce(index)[2] for index in range(rules.GetAceCount())]
    assert allowed in groups
    assert win32security.ConvertSidToStringSid(allowed).startswith("S-1-5-5-")
    assert not flags & win32pipe.PIPE_TYPE_MESSAGE


async def test_a_pipe_of_another_account_is_not_spoken_to(name):
    attributes = win32security.SECURITY_ATTRIBUTES()
    attributes.SECURITY_DESCRIPTOR = (
        win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            "O:S-1-5-21-1-2-3-1234D:(A;;FA;;;WD)", 1
        )
    )
    try:
        foreign = win32pipe.CreateNamedPipe(name, 3, 0, 1, 0, 0, 0, attributes)
    except win32api.error:
        pytest.skip("this account may not give objects away")
    with contextlib.closing(foreign), pytest.raises(PermissionError, match="another account"):
        client.connect(name)
