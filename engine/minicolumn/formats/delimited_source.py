"""Opening delimited text: its names, its conventions, and where its rows begin."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from minicolumn.errors import InputError
from minicolumn.formats import layout, spelling
from minicolumn.formats.cells import CellSource, Origin
from minicolumn.formats.cutting import HEAD_RECORDS, TextSource, head_records
from minicolumn.formats.delimited import TOTALS, DelimitedParser
from minicolumn.formats.encoding import is_undecoded
from minicolumn.formats.layout import Row
from minicolumn.formats.names import check_width, is_place, match_columns, numbered, unique_names
from minicolumn.formats.streams import Stream
from minicolumn.read_options import ReadOptions

# pandas and R write row numbers with no name, and make up these when they read such a file.
_NAMELESS = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.\d")


def _without_row_numbers(
    names: list[str], header: list[str], body: Sequence[Row], expect: Collection[str]
) -> list[str]:
    """The names after any leading columns of row numbers that nobody counts on."""
    if any(is_place(name) for name in set(expect) - {"last", *header}):
        return names
    asked = match_columns(names, expect).values()

    def is_row_numbers(place: int) -> bool:
        cells = [cell for row in body for cell in row.cells[place : place + 1]]
        return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)

    nameless = takewhile(lambda place: _NAMELESS.fullmatch(header[place]), range(len(names) - 1))
    dropped = {place for place in takewhile(is_row_numbers, nameless) if names[place] not in asked}
    return [name for place, name in enumerate(names) if place not in dropped]


def _header_cells(header: Row, body: Sequence[Row]) -> list[str]:
    """R's write.table gives its row numbers not even an empty name."""
    is_numbered = len(body) > 1 and all(
        row.cells[0] == str(number) and len(row.cells) == len(header.cells) + 1 and row.cells[-1]
        for number, row in enumerate(body, 1)
    )
    return ["", *header.cells] if is_numbered else header.cells


def _parser(names: list[str], body: Sequence[Row], options: ReadOptions) -> DelimitedParser:
    assert options.delimiter is not None
    width = len(names)
    is_plain = spelling.PLAIN_NUMBER[options.decimal or "."].fullmatch
    missing = spelling.MISSING.union(options.missing)
    worded = frozenset(
        name
        for row in body[:20]
        for name, cell in zip(names, row.cells, strict=False)
        if not is_plain(cell) and cell not in missing
    )
    totals = [row for row in body if TOTALS.match(",".join(row.cells[:8]))]
    return DelimitedParser(
        options.delimiter,
        names,
        padding=max(0, len(body[0].cells) - width) if body and not any(body[0].cells[width:]) else 0,
        worded=worded,
        ends_in_value=any(
            spelling.is_value(cell) for row in body[:5] for cell in row.cells[width - 1 : width]
        ),
        may_have_totals=len(body) > 2 and (not totals or (totals == body[-1:] and layout.is_sum(body))),
    )


def open_delimited(stream: Stream, options: ReadOptions, expect: Collection[str]) -> CellSource:
    """A table in a stream of text whose encoding is settled."""
    delimiter = options.delimiter or layout.find_delimiter(head_records(stream, options, None))
    records = head_records(stream, options, delimiter)
    rows = layout.sample_rows(records, delimiter)
    origin = Origin(stream.name, options, "row" if options.file_format == "xlsx" else "line")
    if not rows:
        blank = DelimitedParser(delimiter, [], 0, frozenset(), ends_in_value=False, may_have_totals=False)
        if not stream.is_short or (len(records) >= HEAD_RECORDS and not stream.head.isspace()):
            raise InputError(
                f"{stream.name} starts with very many blank lines. Pass --skip with their number."
            )
        return TextSource(stream, origin, blank, [], options.skip or 0)
    check_width(stream.name, max(len(row.cells) for row in rows[:3]))
    if options.skip is None:
        rows = rows[layout.count_titles(rows, expect) :]
    is_ruled = len(rows) > 1 and not any(map(spelling.is_value, rows[0].cells)) and layout.is_rule(rows[1])
    header = (is_ruled or layout.has_header(rows, expect)) if options.header is None else options.header
    body = rows[header + (header and (is_ruled or layout.has_units(rows))) :]
    first = _header_cells(rows[0], body) if header else rows[0].cells
    if header and is_undecoded("".join(first)):
        raise InputError(
            f"{stream.name}, line {rows[0].line}: the header is not valid {options.encoding or 'utf-8'}. "
            "Pass --encoding with the file's encoding."
        )
    # A delimiter at the end of each line makes no column, unless the caller counts on that many.
    width, least = len(first), 1 if header else max(1, len(expect))
    while (
        width > least
        and str(width) not in expect
        and not any(any(row.cells[width - 1 : width]) for row in rows)
    ):
        width -= 1
    names = unique_names(first[:width]) if header else numbered(width)
    options = replace(
        options,
        delimiter=delimiter,
        header=header,
        skip=rows[0].line - 1 if options.skip is None else options.skip,
        decimal=options.decimal or spelling.decimal_mark(layout.sample_columns(body)),
    )
    lines_above = rows[-len(body) - 1].last_line if header else rows[0].line - 1
    columns, parser = names, _parser(names, body, options)
    if header:
        columns = _without_row_numbers(names, first, layout.first_file([rows[0], *body])[1:], expect)
        if width > 1 and not any(
            spelling.is_value(cell) or cell in spelling.MISSING for cell in first[1:width]
        ):
            parser.header = next(record.text for record in records if record.line == rows[0].line).strip()
    source = TextSource(stream, replace(origin, options=options), parser, columns, lines_above)
    source.spelled = True
    return source
