"""A CSV of date and count, as Search Console exports it or a spreadsheet saves it again."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ...config.errors import UserError
from ..logs.parser import is_log
from .cells import BadCellError, counts_of, days_of, is_count, is_serial, readings, tidied
from .series import Series

LARGEST_FILE = 4 << 20
MOST_ROWS = 40_000

_SUFFIXES = (".csv", ".tsv", ".zip", ".xlsx", ".xls", ".ods")
_SAMPLE = 8192
# A log in an unknown format has dates and numbers too, but no table of counts has a method and a path.
_REQUEST = re.compile(r"\b(?:GET|HEAD|POST)[\s,;|\"](?:.*[\s,;|\"])?(?:/|https?://)| HTTP/\d")
_COUNT_NAME = re.compile(r"^(?:pages?|count)$|crawl requests|pages crawled|^requests$", re.IGNORECASE)
# In every language, Search Console's other two columns end in their unit.
_OTHER_NAME = re.compile(r"\)$|bytes|\bms\b|forecast", re.IGNORECASE)

T = TypeVar("T")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def is_table(path: Path) -> bool:
    """Whether a file holds daily counts, as opposed to being an access log."""
    named_so = path.suffix.lower() in _SUFFIXES
    try:
        if not path.is_file():
            return named_so
        with path.open(encoding="utf-8-sig") as file:
            sample = file.read(_SAMPLE)
        if is_log(sample) or _REQUEST.search(sample):
            return False
        return named_so or _layout(sample) is not None
    except (OSError, ValueError, csv.Error):
        return named_so


def read_table(path: Path) -> tuple[Series, str]:
    """The counts, and the heading of the column that they came from."""
    text = _text(path)
    try:
        layout = _layout(text[:_SAMPLE])
        if not layout:
            raise UserError(f"{path}: no row has a date and a count. Give rows such as 2026-05-31,120.")
        delimiter, date_column = layout
        rows = _rows(text, delimiter)
    except csv.Error as error:
        raise UserError(f"{path}: not a CSV file ({error}).") from None
    if len(rows) > MOST_ROWS:
        raise UserError(f"{path}: over {MOST_ROWS:,} rows. Give one row a day.")

    heading, body = _split(rows, date_column)
    count_column = _count_column(path, heading, body, date_column)
    days = _column(path, body, date_column, days_of)
    counts = _column(path, body, count_column, counts_of)
    by_day: dict[int, float] = {}
    for row, day, count in zip(body, days, counts, strict=True):
        if count is not None and by_day.setdefault(day, count) != count:
            raise UserError(
                f"{path}, line {row.line}: {row.at(date_column)!r} comes again with another count. "
                "Give one row a day."
            )
    ordered = sorted(by_day)
    series = Series(np.array(ordered, int), np.array([by_day[day] for day in ordered], float))
    return series, heading.at(count_column)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if content.startswith(b"PK\x03\x04"):
            raise UserError(f"{path}: an archive or a workbook. Unpack or save its daily table as CSV.")
        if len(content) > LARGEST_FILE:
            raise UserError(f"{path}: over {LARGEST_FILE >> 20} MiB, too large for a count a day.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".') from None


def _rows(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows: list[_Row] = []
    for raw in reader:
        cells = [tidied(cell) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not raw[0].startswith("# "):
            rows.append(_Row(reader.line_num, cells))
        if len(rows) > MOST_ROWS:
            break
    return rows


def _layout(sample: str) -> tuple[str, int] | None:
    """The delimiter and date column under which most rows have a date and a count."""
    spelt: Counter[tuple[str, int]] = Counter()
    serial: Counter[tuple[str, int]] = Counter()
    for delimiter in "\t;|,":
        for _, cells in _rows(sample, delimiter):
            counts = {column for column, cell in enumerate(cells) if is_count(cell)}
            for column, cell in enumerate(cells):
                if counts - {column} and readings(cell):
                    # A plain number is taken for a date only where nothing else is one.
                    (serial if is_serial(cell) else spelt)[delimiter, column] += 1
    return next((place for place, _ in (spelt or serial).most_common(1)), None)


def _split(rows: list[_Row], date_column: int) -> tuple[_Row, list[_Row]]:
    """The heading and the days, without titles, repeated headings, totals and notes."""
    heading = _Row(0, [])
    body: list[_Row] = []
    last = next((row.line for row in reversed(rows) if readings(row.at(date_column))), 0)
    for row in rows:
        cell = row.at(date_column)
        counted = any(is_count(other) for column, other in enumerate(row.cells) if column != date_column)
        if readings(cell):
            if counted or body or heading.cells:
                body.append(row)
        elif counted and (cell[:1].isdigit() or (body and row.line < last)):
            body.append(row)  # a day with a damaged date, to be refused and not passed over
        elif not body and len(row.cells) > 1:
            heading = row
    return heading, body


def _count_column(path: Path, heading: _Row, body: list[_Row], date_column: int) -> int:
    for row in body:
        if heading.cells and is_count(row.at(len(heading.cells))) and heading.at(date_column):
            raise UserError(
                f"{path}, line {row.line}: has more cells than the heading. "
                "Write counts without a thousands separator, or in quotes."
            )
    numeric = {column for row in body[:200] for column, cell in enumerate(row.cells) if is_count(cell)}
    named = {column for column, name in enumerate(heading.cells) if _COUNT_NAME.search(name)}

    def rank(column: int) -> tuple[bool, bool, bool, int]:
        return column not in named, bool(_OTHER_NAME.search(heading.at(column))), column < date_column, column

    candidates = (numeric | named) - {date_column}
    if not candidates:
        raise UserError(f"{path}: no column holds counts. Give rows such as 2026-05-31,120.")
    return min(candidates, key=rank)


def _column(path: Path, body: list[_Row], column: int, read: Callable[[list[str]], T]) -> T:
    try:
        return read([row.at(column) for row in body])
    except BadCellError as error:
        row = body[error.index]
        raise UserError(f"{path}, line {row.line}: {row.at(column)[:40]!r} {error}.") from None
