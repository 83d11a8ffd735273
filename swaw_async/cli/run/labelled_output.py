"""Module output as whole lines, each with its node's label."""

# A longer line is shown in pieces, each with the label, so that memory stays flat.
LONGEST_LINE = 1024 * 1024


class LineLabeller:
    """Labels the lines of one stream. A carriage return ends a line too, so progress bars show."""

    def __init__(self, node_id: str) -> None:
        self._label = f"[{node_id}] ".encode()
        self._partial = bytearray()
        self._after_return = False

    def feed(self, data: bytes) -> bytes:
        if self._after_return:
            data = data.removeprefix(b"\n")
        self._after_return = data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = data.rfind(b"\n")
        if end < 0:
            self._partial += data
            return self.finish() if len(self._partial) > LONGEST_LINE else b""
        lines = data[:end].replace(b"\n", b"\n" + self._label)
        shown = b"".join((self._label, self._partial, lines, b"\n"))
        self._partial = bytearray(data[end + 1 :])
        return shown

    def finish(self) -> bytes:
        partial, self._partial = self._partial, bytearray()
        return b"".join((self._label, partial, b"\n")) if partial else b""


class Unlabelled:
    """Stands in for a LineLabeller where a node's bytes are shown as they are."""

    def feed(self, data: bytes) -> bytes:
        return data

    def finish(self) -> bytes:
        return b""
