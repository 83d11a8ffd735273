"""Finds secrets' forms in output. A key has hundreds, so most are ruled out together."""

import string

from swaw_async.supervisor.output.secret_forms import Secrets

_BASE64 = (string.ascii_letters + string.digits + "+/-_").encode()
_TO_CLASSES = bytes(byte in _BASE64 for byte in range(256))
_LONG_RUN = b"\1" * 32
_TAIL = 4


def _has_long_run(data: bytes) -> bool:
    return _LONG_RUN in data.translate(_TO_CLASSES)


class FormSearch:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._without_a_long_run = [one for one in secrets if not _has_long_run(one)]
        self._joined = b"\0".join(secrets)
        self._short_beginnings = {
            one[:length] for one in secrets for length in range(1, min(_TAIL, len(one)))
        }

    def present_in(self, data: bytes) -> list[bytes]:
        """Looking for each form by itself is far quicker than one pattern of them all."""
        possible = self._secrets if _has_long_run(data) else self._without_a_long_run
        return [secret for secret in possible if secret in data]

    def possible_beginning(self, data: bytes, earliest: int) -> int:
        """The first place from which the rest of the data begins a form, or else its end."""
        cut = len(data)
        for at in range(max(earliest, len(data) - _TAIL + 1), len(data)):
            if data[at:] in self._short_beginnings:
                cut = min(cut, at)
        # Any longer beginning ends with the data's last bytes.
        for secret in self._secrets if data[-_TAIL:] in self._joined else ():
            at = data.find(secret[:1], max(earliest, len(data) - len(secret) + 1))
            while 0 <= at < cut and not secret.startswith(data[at:]):
                at = data.find(secret[:1], at + 1)
            if 0 <= at < cut:
                cut = at
        return cut
