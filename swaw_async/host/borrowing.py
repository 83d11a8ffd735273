"""Receives a client's stdin and keyboard, which asyncio's streams cannot carry."""

import os
import socket
import sys

import anyio

from swaw_async.client import wire
from swaw_async.host.output import FrameOutlet


async def borrow_descriptors(outlet: FrameOutlet, directory: str) -> list[int]:
    """Asks the client to send them to a new socket in `directory`, which is private."""
    if sys.platform == "win32":
        return []
    address = os.path.join(directory, f"lend-{os.urandom(8).hex()}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(address)
        try:
            outlet.send(wire.BORROW, os.fsencode(address))
            await anyio.wait_readable(channel)
            descriptors = socket.recv_fds(channel, 1, 2)[1]
        finally:
            os.unlink(address)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors
