"""Reads the rows of a sample sheet: CSV or TSV as spreadsheets save it, or a JSON list."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.protocol.each.declaration import MOST_INSTANCES
from swaw_async.protocol.each.ids import without_accents
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.params import LONGEST_VALUE, name_fault, text_of
from swaw_async.protocol.text import decode_text, without_repeats

INVALID_ITEMS = "invalid-items"
SHEET_LIMIT = 64 * 1024 * 1024
_SAMPLED_ROWS = 50
# How the files of Excel and LibreOffice begin.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROW_NUMBER = re.compile("0|[1-9][0-9]*")
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\r?\n')


class Row(NamedTuple):
    """A JSON object has a `number` in its list and no `line`."""

    values: dict[str, str]
    line: int | None
    number: int

    @property
    def place(self) -> str:
        return f"line {self.line}" if self.line else f"object {self.number}"


class Sheet(NamedTuple):
    """`columns` has each parameter's heading as it is written. Every row has every column."""

    columns: dict[str, str]
    rows: list[Row]


def _fault(message: str, line: int | None = None) -> Refusal:
    return refuse(INVALID_ITEMS, message, line=line)


def parameter_name(heading: str) -> str:
    """`Sample ID` gives `sample_id`."""
    name = re.sub("[^a-z0-9_]+", "_", without_accents(heading.casefold())).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def parse_sheet(raw: bytes, file_name: str) -> Sheet:
    """A refusal names the line, and leaves the file to the caller."""
    if raw.startswith(_WORKBOOKS):
        raise _fault("this is a workbook; save it as CSV UTF-8, and name that file")
    text = decode_text(raw, INVALID_ITEMS)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise _fault("this line holds a NUL, which no program can receive; remove it", line)
    is_json = file_name.lower().endswith(".json") or re.match(r"\s*(\{|\[\s*[]{])", text)
    sheet = _json_sheet(text) if is_json else _table(text)
    for row in sheet.rows if len(text) > LONGEST_VALUE else ():
        if max(map(len, row.values.values()), default=0) > LONGEST_VALUE:
            cause = f"{row.place} has a value of over {LONGEST_VALUE:,} characters"
            raise _fault(f"{cause}; put it in a file, and give its path", row.line)
    return sheet


def _columns(headings: list[str], line: int | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for heading in headings:
        name = parameter_name(heading)
        if not name:
            cause = f"the heading {quoted(heading)} gives no name that a shell could read"
            raise _fault(f"{cause}; write it with a letter from a to z", line)
        if fault := name_fault(name):
            raise _fault(f"the heading {quoted(heading)} gives {name}: {fault}", line)
        if name in columns:
            both = f"the headings {quoted(columns[name])} and {quoted(heading)}"
            raise _fault(f"{both} both give the parameter {name}; rename one", line)
        columns[name] = heading
    return columns


def _check_count(rows: int) -> None:
    if rows > MOST_INSTANCES:
        raise _fault(f"the sheet has over {MOST_INSTANCES:,} rows; split it")


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each row that is not empty."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            # Programs write tabs without quoting, so two stray quotes can swallow whole rows.
            if reader.line_num > line and delimiter == "\t" and "\t" in "".join(cells):
                raise csv.Error("a quote reaches into another row")
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            step = 'close each quote, and write a " within quotes as ""'
            raise _fault(f"this row cannot be read ({error}); {step}", line) from None


def _delimiter(text: str) -> str:
    """The one that cuts the most rows, and cuts them alike. csv.Sniffer is misled by a title."""

    def fitness(delimiter: str) -> tuple[int, int, int]:
        sample = itertools.islice(_records(text, delimiter, strict=False), _SAMPLED_ROWS)
        widths = [len(cells) for _, cells in sample if len(cells) > 1] or [0]
        return sum(map(bool, widths)), widths.count(widths[0]), widths[0]

    return max(",\t;", key=fitness)


def _table(text: str) -> Sheet:
    if stated := _DELIMITER_LINE.match(text):
        text = "\n" + text[stated.end() :]
    records = _records(text, stated[1] if stated else _delimiter(text), strict=True)
    header_line, headings = next(records, (1, []))
    found = list(itertools.islice(records, MOST_INSTANCES + 1))
    _check_count(len(found))
    named = [at for at, heading in enumerate(headings) if heading]
    known = set(named)
    # R and pandas write the rows' numbers in a first column without a heading.
    if 0 not in known and all(_ROW_NUMBER.fullmatch(cells[0]) for _, cells in found):
        known.add(0)
    for line, cells in found if len(known) != len(headings) else _too_wide(found, len(known)):
        if stray := [at for at, one in enumerate(cells) if one and at not in known]:
            raise _without_heading(headings, header_line, line, stray[0], line == found[0][0])
    columns = _columns([headings[at] for at in named], header_line)
    rows = []
    for number, (line, cells) in enumerate(found, 1):
        cells += [""] * (len(headings) - len(cells))
        values = dict(zip(columns, [cells[at] for at in named], strict=True))
        rows.append(Row(values, line, number))
    return Sheet(columns, rows)


def _too_wide(found: list[tuple[int, list[str]]], width: int) -> list[tuple[int, list[str]]]:
    return [record for record in found if len(record[1]) > width]


def _without_heading(
    headings: list[str], header_line: int, line: int, column: int, is_first_row: bool
) -> Refusal:
    cause = f"column {column + 1} has a value on line {line}, and no heading on line {header_line}"
    step = "name the column, or quote a value that holds the delimiter"
    if column == 0:
        return _fault(f"{cause}; name it", header_line)
    if is_first_row and sum(map(bool, headings)) == 1:
        first = quoted(next(filter(None, headings)))
        return _fault(
            f"{cause}; if {first} is a title above the header, remove it, else {step}", header_line
        )
    return _fault(f"{cause}; {step}, or remove a title above the header", line)


def _json_sheet(text: str) -> Sheet:
    try:
        listed = json.loads(
            text,
            object_pairs_hook=without_repeats,
            parse_float=str,
            parse_int=str,
            parse_constant=str,
        )
    except (RecursionError, ValueError) as error:
        raise _fault(
            f"not valid JSON: {error}; correct it", getattr(error, "lineno", None)
        ) from None
    if not (isinstance(listed, list) and all(isinstance(one, dict) for one in listed)):
        raise _fault('this is no list of objects; write [{"sample": "a"}, {"sample": "b"}]')
    _check_count(len(listed))
    columns = _columns(list(dict.fromkeys(key for one in listed for key in one)), None)
    rows = []
    for number, one in enumerate(listed, 1):
        values = {name: _json_text(one.get(key), key, number) for name, key in columns.items()}
        rows.append(Row(values, None, number))
    return Sheet(columns, rows)


def _json_text(value: object, key: str, number: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool) or (isinstance(value, str) and "\0" not in value):
        return text_of(value)
    cause = f"{quoted(key)} of object {number} is a list, an object or a text with a NUL"
    raise _fault(f"{cause}; write one text or number")
