"""The order in which an attempt's stdout and stderr arrived, so that they can be read as one.

After its header, the file is a list of points. A point has the lengths of both logs, in whole
lines, at a moment when stdout went on after stderr. Between two points stdout comes first, so
most attempts need no file.
"""

import struct

from swaw_async.protocol.records import STDERR, STDOUT

ORDER_SUFFIX = ".order"
HEADER = b"swaw.async.log-order/v1\n"
POINT = struct.Struct("<QQ")


class OrderNotes:
    """Follows one attempt's output, and gives what its order file gains."""

    def __init__(self) -> None:
        self._lengths = {STDOUT: 0, STDERR: 0}
        self._in_whole_lines = {STDOUT: 0, STDERR: 0}
        self._noted_of_stderr = 0

    def before(self, stream: int, data: bytes) -> bytes:
        """What must be appended before this data is stored."""
        whole, note = self._in_whole_lines, b""
        if stream == STDOUT and whole[STDERR] > self._noted_of_stderr:
            header = b"" if self._noted_of_stderr else HEADER
            note = header + POINT.pack(whole[STDOUT], whole[STDERR])
            self._noted_of_stderr = whole[STDERR]
        if line_end := data.rfind(b"\n") + 1:
            whole[stream] = self._lengths[stream] + line_end
        self._lengths[stream] += len(data)
        return note
