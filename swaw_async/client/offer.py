"""What our own client says before its request: the whole call, and who is making it.

Nothing starts until the host has answered READY and the request has followed. Up to then the
client may leave and run the call itself, with no risk of running it twice.
"""

import os

from swaw_async.client import wire

REVISION = "1"


class Offer:
    """A call as it is offered to a host. `terminal` is what `measure_terminal` returns."""

    def __init__(
        self,
        installation: str,
        sandbox: str,
        directory: str,
        umask: int,
        terminal: tuple[bool, bool, int, int],
        words: list[str],
        environment: dict[str, str],
    ) -> None:
        self.installation = installation
        self.sandbox = sandbox
        self.directory = directory
        self.umask = umask
        self.terminal = terminal
        self.words = words
        self.environment = environment

    def frames(self) -> bytes:
        """The offer as frames. Its fields, in the system's bytes, are joined by NUL."""
        fields = [REVISION, self.installation, self.sandbox, self.directory, str(self.umask)]
        fields += [" ".join([str(int(one)) for one in self.terminal]), str(len(self.words))]
        fields += self.words
        for pair in self.environment.items():
            fields += pair
        raw = os.fsencode("\0".join(fields))
        size = wire.MOST_PAYLOAD
        *parts, last = [raw[at : at + size] for at in range(0, len(raw), size)]
        leading = [wire.frame(wire.OFFER_PART, part) for part in parts]
        return b"".join([*leading, wire.frame(wire.OFFER, last)])
