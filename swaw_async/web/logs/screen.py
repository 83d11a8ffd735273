"""What a terminal of any width would show of some output. Nothing clears it as a whole."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from swaw_async.protocol.errors import printable
from swaw_async.protocol.escape_sequences import OTHER_SEQUENCE
from swaw_async.web.logs.colours import Look, changed

# A match of the search, the one that the reader is at, and that one's line if it no longer shows.
Mark = Literal["match", "current", "drawn-over"] | None
_CONTROL = re.compile(
    rf"\x1b\[(?P<parameters>[0-9;:]{{0,64}})(?P<command>[mA-GJK])|[\r\n\x08]|{OTHER_SEQUENCE.pattern}"
)
# A few bytes could otherwise ask for a line of any length.
_FARTHEST_COLUMN = 200
_Cell = tuple[str, Look, Mark]
_BLANK: _Cell = (" ", Look(), None)


@dataclass(slots=True)
class _Line:
    is_stderr: bool = False
    had_current_match: bool = False
    cells: list[_Cell] = field(default_factory=list)


class Screen:
    def __init__(self) -> None:
        self._lines = [_Line()]
        self._row = self._column = 0
        self._is_stderr = False
        self._looks = {False: Look(), True: Look()}

    def write(self, text: str, *, is_stderr: bool, mark: Mark = None) -> None:
        if is_stderr != self._is_stderr and self._lines[self._row].cells:
            self._next_line()
        self._is_stderr, done = is_stderr, 0
        for control in _CONTROL.finditer(text):
            self._draw(text[done : control.start()], mark)
            done = control.end()
            if control["command"] == "m":
                self._looks[is_stderr] = changed(self._looks[is_stderr], control["parameters"])
            elif control["command"]:
                first = re.split("[;:]", control["parameters"])[0]
                self._obey(control["command"], int(first or 0))
            elif control[0] == "\n":
                self._next_line()
            elif control[0] == "\r":
                self._column = 0
            elif control[0] == "\x08":
                self._column = max(0, self._column - 1)
        self._draw(text[done:], mark)

    def note_current_match(self) -> None:
        """Notes that it lies in the line of the cursor."""
        self._lines[self._row].had_current_match = True

    def _draw(self, text: str, mark: Mark) -> None:
        if not text:
            return
        line, look = self._lines[self._row], self._looks[self._is_stderr]
        cells = [(character, look, mark) for character in printable(text)]
        line.is_stderr = self._is_stderr
        line.cells += [_BLANK] * (self._column - len(line.cells))
        line.cells[self._column : self._column + len(cells)] = cells
        self._column += len(cells)

    def _next_line(self) -> None:
        if not self._lines[self._row].cells:
            self._lines[self._row].is_stderr = self._is_stderr
        self._row, self._column = self._row + 1, 0
        if self._row == len(self._lines):
            self._lines.append(_Line(self._is_stderr))

    def _obey(self, command: str, number: int) -> None:
        """Moves the cursor or erases, as progress bars do."""
        steps = max(1, number)
        if command in "AF":
            self._row = max(0, self._row - steps)
        elif command in "BE":
            self._row = min(len(self._lines) - 1, self._row + steps)
        cells = self._lines[self._row].cells
        if command in "EF":
            self._column = 0
        elif command in "CDG":
            wanted = {"C": self._column + steps, "D": self._column - steps, "G": steps - 1}[command]
            self._column = max(0, min(wanted, max(len(cells), _FARTHEST_COLUMN)))
        elif command == "J" and number == 0:
            del cells[self._column :], self._lines[self._row + 1 :]
        elif command == "K" and number == 1:
            cells[: self._column + 1] = [_BLANK] * min(len(cells), self._column + 1)
        elif command == "K":
            del cells[0 if number else self._column :]

    def blocks(self) -> list[dict[str, Any]]:
        """Lines of one stream, each block with its `parts`: a text and what is special about it."""
        blocks = []
        for is_stderr, lines in groupby(self._lines, lambda line: line.is_stderr):
            cells: list[_Cell] = []
            for line in lines:
                if line.had_current_match and all(cell[2] != "current" for cell in line.cells):
                    cells.append(("", Look(), "drawn-over"))
                cells += line.cells
                if line is not self._lines[-1]:
                    cells.append(("\n", Look(), None))
            parts = [
                ("".join(cell[0] for cell in alike), _special(*kind))
                for kind, alike in groupby(cells, lambda cell: cell[1:])
            ]
            if parts:
                blocks.append({"isStderr": is_stderr, "parts": parts})
        return blocks


def _special(look: Look, mark: Mark) -> dict[str, Any]:
    values = {**look._asdict(), "mark": mark}
    return {name: one for name, one in values.items() if one is not None and one is not False}
