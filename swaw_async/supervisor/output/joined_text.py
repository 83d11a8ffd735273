"""Output without the bytes that may stand in the middle of a secret."""

import bisect
import re

# base64 is wrapped at 60, 64 or 76 columns. Any other line end is taken for a real one.
WRAPPED_LINE = 60
_AFTER_A_WRAPPED_LINE = rb"(?<=[A-Za-z0-9+/_-]{%d}.)" % WRAPPED_LINE
COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
# Each choice begins with a fixed byte, which lets a search skip all others quickly.
_GAP = re.compile(
    b"|".join(
        (
            COLOUR.pattern,
            rb"\x1b(?:\[[0-9;]*)?\Z",  # The rest of this code comes with the next write.
            rb"\x1b%b(D[ \t]*)" % _AFTER_A_WRAPPED_LINE,  # A raw terminal's line end.
            rb"\r%b(\r?\n?[ \t]*)" % _AFTER_A_WRAPPED_LINE,
            rb"\n%b([ \t]*)" % _AFTER_A_WRAPPED_LINE,
        )
    ),
    re.DOTALL,
)


class JoinedText:
    """`joined` is `raw` without colour codes, and without the line ends of wrapped base64.

    `before` is the output that came just before `raw`.
    """

    def __init__(self, raw: bytes, before: bytes = b"") -> None:
        self.ends_with_a_wrapped_line = False
        # For each gap, its place in `joined`, and the bytes that are left out up to its end.
        self._places: list[int] = []
        self._left_out = [0]
        whole, position = before + raw, len(before)
        pieces = []
        for gap in _GAP.finditer(whole, position):
            pieces.append(whole[position : gap.start()])
            self._places.append(gap.start() - len(before) - self._left_out[-1])
            self._left_out.append(self._left_out[-1] + len(gap[0]))
            position = gap.end()
            self.ends_with_a_wrapped_line = position == len(whole) and gap.lastindex is not None
        self.joined = b"".join([*pieces, whole[position:]])

    def raw_place(self, place: int) -> int:
        """Where a byte of `joined`, or its end, lies in `raw`."""
        return place + self._left_out[bisect.bisect_right(self._places, place)]
