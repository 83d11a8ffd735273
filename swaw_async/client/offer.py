"""What our own client says before its request: the whole call, and who is making it.

Nothing starts until the host has answered READY and the request has followed. Up to then the
client may leave and run the call itself, with no risk of running it twice.
"""

import os

from swaw_async.client import wire

REVISION = "1"


class Offer:
    """`terminal` is whether stdout and stderr are one, then its columns and rows."""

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
        """Fields are joined by NUL, which none can hold, and are the system's own bytes."""
        fields = [REVISION, self.installation, self.sandbox, self.directory, str(self.umask)]
        fields += [" ".join([str(int(one)) for one in self.terminal]), str(len(self.words))]
        fields += self.words
        for pair in self.environment.items():
            fields += pair
        raw, size = os.fsencode("\0".join(fields)), wire.MOST_PAYLOAD
        *parts, last = [raw[at : at + size] for at in range(0, len(raw), size)]
        leading = [wire.frame(wire.OFFER_PART, part) for part in parts]
        return b"".join([*leading, wire.frame(wire.OFFER, last)])
