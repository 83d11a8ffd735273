"""What the host asks of its transport."""

import asyncio
from collections.abc import Awaitable, Callable

OnConnection = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Listener:
    """Accepts connections at the endpoint. The defaults suit a named pipe, which can do less."""

    def set_accepting(self, accepting: bool) -> None:
        """Pauses or goes on. During a pause, new clients wait in the system's queue."""

    def is_reachable(self) -> bool:
        """Whether the endpoint still leads here."""
        return True

    def free_endpoint(self) -> bool:
        """Leaves the endpoint to another host while calls go on, and says whether it could."""
        return False

    async def wait_until_gone(self, writer: asyncio.StreamWriter) -> None:
        """Waits for a client whose input has ended, as it may have closed only its sending half."""

    def close(self) -> None:
        raise NotImplementedError
