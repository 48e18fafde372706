"""Tells title, header and rows apart at the top of a text file."""

import re
from dataclasses import replace

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs.reader.layout import NoRowsError
from clickrank.logs.reader.names import count_known
from clickrank.logs.reader.numbers import FALSE, MISSING, NUMBER, TRUE
from clickrank.logs.reader.sample import TITLE_ROWS, Row, Sample, usual_width

_VALUE = re.compile(f"{NUMBER}|[+\u2212-]?[0-9][0-9.,'\\s]*|{TRUE}|{FALSE}|{MISSING}")


def is_value(cell: str) -> bool:
    """A number, a truth value or a word for a missing one: nothing that would name a column."""
    return len(cell) < 100 and bool(_VALUE.fullmatch(cell))


def _is_title(row: Row, below: list[Row], width: int) -> bool:
    filled = [cell for cell in row.cells if cell]
    if not filled or (row.text.startswith(b"#") and len(row.cells) != width):
        return True
    if is_value(filled[0]) or len(filled) > min(3, width / 2):
        return False
    if len(row.cells) != width:
        return bool(row.cells[0])
    # A spreadsheet pads its title to the table's width.
    first_column = [other.cells[0] for other in below[-20:]]
    return bool(row.cells[0]) and (
        all(map(is_value, first_column)) or any(_names_numbers(o, below[-20:]) for o in below[:5])
    )


def _names_numbers(row: Row, below: list[Row]) -> bool:
    """Whether the row has words where the rows below have numbers."""
    votes = []
    for place, cell in enumerate(row.cells):
        filled = [o.cells[place] for o in below[:30] if place < len(o.cells) and o.cells[place]]
        if cell and filled and sum(map(is_value, filled)) >= 0.8 * len(filled):
            votes.append(not is_value(cell))
    filled = [cell for cell in row.cells if cell]
    words = sum(not is_value(cell) for cell in filled)
    return sum(votes) > 0.7 * len(votes) and words > 0.8 * len(filled)


def is_numbering(row: Row) -> bool:
    """The header that a table library writes for columns with no names."""
    cells = row.cells[1:] if not row.cells[0] else row.cells
    return len(cells) > 5 and cells == [str(number) for number in range(len(cells))]


def _names_with_numbers(row: Row, below: list[Row]) -> bool:
    """For a header such as `click,sale,11,12`, which one stray word in a row of data must not pass for."""
    columns = list(zip(*(other.cells for other in below if len(other.cells) == len(row.cells)), strict=True))
    if not columns or not all(row.cells[1:]) or len(set(row.cells)) < len(row.cells):
        return False
    above_numbers, strangers, numbers = 0, 0, []
    for cell, column in zip(row.cells, columns, strict=True):
        new = cell not in column and len(set(column)) * 4 <= len(column)
        if is_value(cell):
            numbers.append(cell)
            strangers += new
        elif cell in column:
            return False
        elif cell:
            filled = [other for other in column if other]
            numeric = bool(filled) and sum(map(is_value, filled)) >= 0.8 * len(filled)
            above_numbers, strangers = above_numbers + numeric, strangers + (numeric or new)
    whole = [int(cell) for cell in numbers if cell.isascii() and cell.isdigit()]
    rising = len(whole) == len(numbers) > 1 and whole == sorted(whole)
    return above_numbers > 0 and (strangers > 1 or rising)


def _named_header(rows: list[Row], data: DataConfig) -> int | None:
    known = [count_known(row.cells, data.columns) for row in rows[:TITLE_ROWS]]
    best = known.index(max(known))
    cells = rows[best].cells
    convincing = known[best] > sum(map(bool, cells)) / 2 or (
        known[best] > 2 and not any(map(is_value, cells))
    )
    return best if known[best] >= min(2, len(data.logged_inputs)) and convincing else None


def _names_tokens(row: Row, below: list[Row]) -> bool:
    """For a table with no numbers: whether the row's words are not among those that its columns repeat."""
    columns = list(zip(*(other.cells for other in below if len(other.cells) == len(row.cells)), strict=True))
    repetitive = any(len(set(column)) * 4 <= len(column) for column in columns)
    return repetitive and all(c and c not in column for c, column in zip(row.cells, columns, strict=True))


def _looks_like_header(row: Row, below: list[Row], width: int, data: DataConfig) -> bool:
    wordy = not any(map(is_value, row.cells))
    if is_numbering(row) or (wordy and count_known(row.cells, data.columns)):
        return True
    if len(row.cells) == width - 1:
        below = [other._replace(cells=other.cells[1:]) for other in below]
    fills = len(row.cells) > width / 2
    named = _names_tokens(row, below) if wordy else _names_with_numbers(row, below)
    return fills and (named or _names_numbers(row, below))


def _count_titles(rows: list[Row], width: int, data: DataConfig) -> int:
    titles, most = 0, min(TITLE_ROWS, len(rows) - 1)
    while titles < most and _is_title(rows[titles], rows[titles + 1 :], width):
        titles += 1
    # Above a header, any line of another length than the table's is a title.
    table = next((at for at in range(titles, most) if len(rows[at].cells) == width), titles)
    if table > titles and _looks_like_header(rows[table], rows[table + 1 :], width, data):
        return table
    return titles


def _find(sample: Sample, data: DataConfig) -> tuple[int, bool]:
    """How many rows are titles, and whether a header follows them."""
    rows, width = sample.rows, usual_width(sample.rows)
    titles = _count_titles(rows, width, data) if data.skip_lines is None else 0
    named = None if data.header is False else _named_header(rows, data)
    if named is not None and named <= titles:
        return named, True
    if named is not None and data.skip_lines is None:
        if any(len(row.cells) == width and any(map(is_value, row.cells)) for row in rows[titles:named]):
            raise DataError(
                f"{sample.layout.uri}:{rows[named].line}: this header has what look like rows above it. "
                f"Move it to the top, or set data.skip_lines: {rows[named].line - 1} to leave them out."
            )
        return named, True
    if data.header or (
        data.header is None and _looks_like_header(rows[titles], rows[titles + 1 :], width, data)
    ):
        return titles, True
    # With no title or header above them, bare delimiters may be a row with every value missing.
    return (titles if any(any(row.cells) for row in rows[:titles]) else 0), False


def _ends_with_delimiter(rows: list[Row], fields: int) -> bool:
    longer = [row for row in rows if len(row.cells) == fields + 1]
    return usual_width(rows) == fields + 1 and not any(row.cells[-1] for row in longer)


def split_header(sample: Sample, data: DataConfig) -> Sample:
    """The sample's rows of data, and a layout that says what is above them."""
    layout = sample.layout
    titles, headed = _find(sample, data) if sample.rows else (0, False)
    rows = sample.rows[titles + headed :]
    if not rows:
        raise NoRowsError(
            f"{layout.uri}: the file has no rows below its header. Export it again, or remove it."
        )
    width = usual_width(rows)
    layout = replace(layout, fields=width, skip_lines=rows[0].line - 1, skip_bytes=rows[0].offset)
    if not headed:
        skipped = data.skip_lines is None and any(any(row.cells) for row in sample.rows[:titles])
        warnings = ("a title above the rows was skipped; data.skip_lines: 0 keeps it",) if skipped else ()
        # Stripped rows vary in length, and the full ones need not be the most.
        widths = [len(row.cells) for row in rows]
        if data.short_rows == "pad" or widths.count(max(widths)) > max(1, len(rows) / 10):
            width = max(widths)
        return Sample(replace(layout, fields=width, warnings=warnings), rows)
    header = sample.rows[titles]
    layout = replace(layout, header_text=header.text, header_line=header.line)
    if is_numbering(header):
        return Sample(replace(layout, fields=len(header.cells)), rows)
    names = ["", *header.cells] if data.index_column and width > len(header.cells) else header.cells
    if width < len(names) and not any(names[width:]):
        names = names[:width]
    spare = _ends_with_delimiter(rows, len(names))
    if width > len(names) and not spare:
        raise DataError(
            f"{layout.uri}:{header.line}: the header is shorter than its rows: {len(names)} names, and "
            f"{width} fields on line {next(row.line for row in rows if len(row.cells) == width)}. "
            "If rows start with an unnamed index, set data.index_column: true. Otherwise mend the header."
        )
    return Sample(replace(layout, header=tuple(names), fields=len(names), spare_field=spare), rows)
