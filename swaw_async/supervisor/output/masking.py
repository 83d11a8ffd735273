"""Hides secrets in a stream of bytes, wherever its writes happen to be cut."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping

from swaw_async.planner.plan import Plan
from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.settings import MASK
from swaw_async.system.files import replace, scratch_name
from swaw_async.system.streams import LINE_DOWN

Secrets = tuple[bytes, ...]
_MASK = MASK.encode()
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")


def secret_forms(names: Collection[str], environments: Iterable[Mapping[str, str]]) -> Secrets:
    """Every form in which the values of these variables may show in output, the longest first."""
    values = {one[name] for one in environments for name in variables_named(names, one)}
    forms = set()
    for value in filter(str.strip, values):
        # Shells drop a trailing newline, and structured logs hold the value as JSON.
        forms |= {value, value.strip(), json.dumps(value)[1:-1]}
        forms.add(value.strip().replace("\n", LINE_DOWN))  # As a raw terminal gives it.
        forms.add(json.dumps(value, ensure_ascii=False)[1:-1])
    return tuple(sorted(map(os.fsencode, forms), key=lambda form: (-len(form), form)))


def secret_values(plan: Plan) -> Secrets:
    """The secrets of a whole Run. Every module gets the caller's environment, so all are masked."""
    distinct = {id(node.settings): node.settings for node in plan.nodes_and_probes}.values()
    names = {name for settings in distinct for name in settings.secrets}
    if not names:
        return ()
    given = plan.request.caller.environment, *plan.env_files.values()
    return secret_forms(names, [*given, *(one.env for one in distinct)])


def _colours_last(found: re.Match[bytes]) -> bytes:
    return _COLOUR.sub(b"", found[0]) + b"".join(_COLOUR.findall(found[0]))


class Masker:
    def __init__(self, secrets: Secrets, is_interactive: bool = False) -> None:
        """`is_interactive` lets a possible secret's first bytes pass, or a prompt would be cut."""
        self._lead = min(2, min(map(len, secrets)) // 4) if is_interactive else 0
        # How many of the held bytes have been passed on.
        self._passed = 0
        self._secrets = secrets
        self._pattern = re.compile(b"|".join(map(re.escape, secrets)))
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """The data with its secrets masked, but for an end that could be the beginning of one."""
        data, passed = self._without_colours_in_secrets(self._held + data), self._passed
        pieces = []
        position = 0
        cut = self._possible_beginning(data, 0)
        while (found := self._pattern.search(data, position)) and found.start() < cut:
            pieces += [data[max(position, passed) : found.start()], _MASK]
            position = found.end()
            if position > cut:
                cut = self._possible_beginning(data, position)
        self._held = data[cut:]
        end = max(passed, min(len(data), cut + self._lead))
        self._passed = end - cut
        return b"".join([*pieces, data[max(position, passed) : end]])

    def _without_colours_in_secrets(self, data: bytes) -> bytes:
        """Moves colour codes that split a secret, as those of grep do, to behind it."""
        if b"\x1b" not in data:
            return data
        plain = _COLOUR.sub(b"", data)
        for secret in self._secrets:
            if secret in plain:
                letters = [re.escape(bytes([one])) for one in secret]
                split = (b"(?:" + _COLOUR.pattern + b")*").join(letters)
                data = re.sub(split, _colours_last, data)
        return data

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        passed, self._passed = self._passed, 0
        found = self._pattern.search(held)
        return self._pattern.sub(_MASK, held[min(passed, found.start()) if found else passed :])

    def _possible_beginning(self, data: bytes, earliest: int) -> int:
        cut = len(data)
        for secret in self._secrets:
            at = data.find(secret[:1], max(earliest, len(data) - len(secret) + 1))
            while 0 <= at < cut and not secret.startswith(data[at:]):
                at = data.find(secret[:1], at + 1)
            if 0 <= at < cut:
                cut = at
        return cut


def mask_file(path: str, secrets: Secrets) -> None:
    masker, scratch = Masker(secrets), scratch_name(path)
    with open(path, "rb") as source, open(scratch, "xb") as masked:
        while chunk := source.read(256 * 1024):
            masked.write(masker.feed(chunk))
        masked.write(masker.finish())
    replace(scratch, path)
