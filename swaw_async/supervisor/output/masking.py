"""Hides secrets in a stream of bytes, wherever its writes happen to be cut."""

import functools
import re

from swaw_async.protocol.settings import MASK
from swaw_async.supervisor.output.form_search import FormSearch
from swaw_async.supervisor.output.joined_text import COLOUR, WRAPPED_LINE, JoinedText
from swaw_async.supervisor.output.secret_forms import Secrets
from swaw_async.system.files import replace, scratch_name

_MASK = MASK.encode()
# A line that only looks wrapped is not held back for so few characters. It may be awaited.
_LEAD_IN_A_WRAPPED_LINE = 3


class Masker:
    def __init__(self, secrets: Secrets, is_interactive: bool = False) -> None:
        """`is_interactive` lets a possible secret's first bytes pass, or a prompt would be cut."""
        self._lead = min(2, min(map(len, secrets)) // 4) if is_interactive else 0
        self._secrets = secrets
        # The end of the output that could be the beginning of a secret, and what came before it.
        self._held = self._before = b""
        # How many of the held bytes have been passed on.
        self._passed = 0

    @functools.cached_property
    def _search(self) -> FormSearch:
        return FormSearch(self._secrets)

    def feed(self, data: bytes) -> bytes:
        """The data with its secrets masked, but for an end that could be the beginning of one."""
        return self._mask(self._held + data, is_last=False)

    def finish(self) -> bytes:
        return self._mask(self._held, is_last=True) if self._held else b""

    def _mask(self, raw: bytes, *, is_last: bool) -> bytes:
        text = JoinedText(raw, self._before)
        joined = text.joined
        cut = len(joined) if is_last else self._search.possible_beginning(joined, 0)
        pieces, passed = [], self._passed
        present = [re.escape(secret) for secret in self._search.present_in(joined)]
        for found in re.finditer(b"|".join(present), joined) if present else ():
            if found.start() >= cut:
                break
            start = max(passed, text.raw_place(found.start()))
            end = max(passed, text.raw_place(found.end() - 1) + 1)
            pieces += [raw[passed:start], _MASK, *COLOUR.findall(raw, start, end)]
            passed = end
            if found.end() > cut:
                cut = self._search.possible_beginning(joined, found.end())
        lead = _LEAD_IN_A_WRAPPED_LINE if text.ends_with_a_wrapped_line else self._lead
        end = max(passed, text.raw_place(min(len(joined), cut + lead)))
        held_from = text.raw_place(cut)
        self._before = (self._before + raw[:held_from][-WRAPPED_LINE:])[-WRAPPED_LINE:]
        self._held, self._passed = raw[held_from:], end - held_from
        return b"".join([*pieces, raw[passed:end]])


def mask_file(path: str, secrets: Secrets) -> None:
    masker, scratch = Masker(secrets), scratch_name(path)
    with open(path, "rb") as source, open(scratch, "xb") as masked:
        while chunk := source.read(256 * 1024):
            masked.write(masker.feed(chunk))
        masked.write(masker.finish())
    replace(scratch, path)
