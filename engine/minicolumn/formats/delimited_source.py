"""Opening delimited text: its dialect, its names, and where its rows begin."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats import header, notation
from minicolumn.formats.cells import Origin
from minicolumn.formats.cutting import HEAD_RECORDS, TextSource, head_records
from minicolumn.formats.delimited import MISQUOTED, QUOTE_ADVICE, TOTALS, DelimitedParser
from minicolumn.formats.dialect import Dialect, Record
from minicolumn.formats.encoding import is_undecoded
from minicolumn.formats.header import Row, Shape
from minicolumn.formats.names import check_width, is_place, match_columns, numbered, unique_names
from minicolumn.formats.sniffing import COMMENT_MARKS, doubted_column, doubted_marks, find_dialect
from minicolumn.formats.streams import GIVE_ENCODING, Stream
from minicolumn.read_options import NO_MARK, ReadOptions

# pandas and R write row numbers with no name, and make up these when they read such a file.
_NAMELESS = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.\d")
_SEP_LINE = re.compile(r'"?sep=([^"\w])"?[,;\t ]*', re.IGNORECASE | re.ASCII)  # as Excel reads it


def _is_opening(line: Record) -> bool:
    is_blank = not line.text.strip(' \t,;|"')
    return is_blank or line.text.lstrip().startswith(COMMENT_MARKS) or bool(_SEP_LINE.fullmatch(line.text))


def _opening_lines(stream: Stream, options: ReadOptions) -> tuple[list[Record], list[Record]]:
    """Give the blank lines, comments and `sep=` line at the top, and some lines after them."""
    most = HEAD_RECORDS
    while True:
        lines = head_records(stream, options, most=most)
        top = list(takewhile(_is_opening, lines))
        if len(lines) < most or len(top) <= most - HEAD_RECORDS // 2:
            return top, lines[len(top) :]
        most *= 8


def head_rows(stream: Stream, options: ReadOptions, expect: Collection[str]) -> tuple[Dialect, list[Row]]:
    """Find the dialect, and give the first rows that stand below the comments."""
    if options.quote is None and any(name.startswith("'") for name in expect):  # the mark is part of a name
        options = replace(options, quote='"')
    top, lines = _opening_lines(stream, options)
    marks = [found[1] for line in top if (found := _SEP_LINE.fullmatch(line.text)) and found[1].isascii()]
    hashed = [line for line in top if line.text.lstrip().startswith(COMMENT_MARKS)]
    if not lines:  # with nothing below them, only prose can be told from rows
        hashed, lines = [], [line for line in hashed if not header.PROSE_COMMENT.match(line.text)]
    dialect = find_dialect(
        lines, replace(options, delimiter=marks[0]) if marks and not options.delimiter else options
    )
    if not lines:
        return dialect, []
    text = "".join([line.text + "\n" for line in lines]).encode(errors="surrogateescape")
    if len(dialect.find_ends(text).offsets) < len(lines):  # some records take several lines
        lines = head_records(stream, replace(options, skip=lines[0].line - 1), dialect)
    rows, marked = header.sample_rows(lines, dialect), header.sample_rows(hashed[-HEAD_RECORDS:], dialect)
    is_settled = options.skip is not None and options.header is not None  # as when an ingest resumes
    if rows and marked and not (is_settled and len(marked[0].cells) == header.width_of(rows)):
        marked = list(header.uncommented(marked, rows, options.header, expect))
    return dialect, marked + rows


def _without_row_numbers(
    names: list[str], first: list[str], body: Sequence[Row], expect: Collection[str]
) -> list[str]:
    """Give the names after any leading columns of row numbers that nobody counts on."""
    if not _NAMELESS.fullmatch(first[0]) or any(is_place(name) for name in set(expect) - {"last", *first}):
        return names
    asked = match_columns(names, expect).values()

    def is_row_numbers(place: int) -> bool:
        cells = [cell for row in body for cell in row.cells[place : place + 1]]
        return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)

    nameless = takewhile(lambda place: _NAMELESS.fullmatch(first[place]), range(len(names) - 1))
    dropped = {place for place in takewhile(is_row_numbers, nameless) if names[place] not in asked}
    return [name for place, name in enumerate(names) if place not in dropped]


def _is_from_r(first: Row, rows: Sequence[Row]) -> bool:
    """R quotes the names of columns and of rows, which are distinct, and unlike other programs no number."""
    are_quoted = all(row.text.startswith('"') for row in (first, *rows))
    has_numbers = any(map(notation.is_number, rows[0].cells[1:]))
    quotes_numbers = has_numbers and rows[0].text.count('"') >= 2 * len(rows[0].cells)
    return are_quoted and not quotes_numbers and len({row.cells[0] for row in rows}) == len(rows)


def _header_cells(
    name: str, first: Row, body: Sequence[Row], options: ReadOptions
) -> tuple[list[str], InputError | None]:
    """Give a name, perhaps empty, to every column. Give the doubt too, where that rests on a guess."""
    width, count = header.width_of(body), len(first.cells)
    wider = [row for row in body if len(row.cells) > count]
    is_filled = options.row_names or any(any(row.cells[count:]) for row in wider)
    if width <= count or 2 * len(wider) <= len(body) or not is_filled:
        if options.row_names and body:
            raise InputError(
                f"The header of {name} names every column. Leave out ", ReadOption("row_names", True), "."
            )
        return first.cells, None
    cause = f"{name}, line {first.line}: the header names {count} of the {width} cells that the rows have. "
    or_title = "If the line is a title, use ", ReadOption("skip", first.lines[-1]), "."
    if width > count + 1:
        raise InputError(cause, "Give each column a name. ", *or_title)
    if options.row_names is False:
        return [*first.cells, ""], None
    doubt = InputError(
        cause,
        "Use ",
        ReadOption("row_names", True),
        " if the first column is the one without a name, as R writes it, or ",
        ReadOption("row_names", False),
        " if the last one is. ",
        *or_title,
    )
    return ["", *first.cells], None if options.row_names or _is_from_r(first, wider) else doubt


def _parser(dialect: Dialect, names: list[str], body: Sequence[Row], options: ReadOptions) -> DelimitedParser:
    width = len(names)
    absent = "|".join(map(re.escape, notation.MISSING.union(options.missing)))
    is_plain = re.compile(
        rf"(?:(?:{notation.PLAIN_NUMBER[options.decimal or '.'].pattern}|{absent})\n)*+", re.ASCII
    ).fullmatch
    columns = zip(*(row.cells for row in body[:8] if len(row.cells) >= width), strict=False)
    totals = [row for row in body if TOTALS.match(row.text)]
    return DelimitedParser(
        dialect,
        names,
        Shape.of(body[:-1] or body, width),  # the last row may be half written
        padding=max(0, len(body[0].cells) - width) if body and not any(body[0].cells[width:]) else 0,
        worded=frozenset(
            name for name, cells in zip(names, columns, strict=False) if not is_plain("\n".join(cells) + "\n")
        ),
        may_have_totals=len(body) > 2 and (not totals or (totals == body[-1:] and header.is_sum(body))),
        trusts_quotes=options.quote is not None,
    )


def open_delimited(stream: Stream, options: ReadOptions, expect: Collection[str]) -> TextSource:
    """Open the table in a stream of text whose encoding is settled."""
    is_sheet = options.file_format == "xlsx"
    origin = Origin(stream.name, options, stream.path, "row" if is_sheet else "line")
    dialect, rows = head_rows(stream, options, expect)
    if not rows:
        if not stream.is_short:
            raise InputError(
                f"{stream.name} starts with very many lines that are no rows. Give their number as ",
                ReadOption("skip"),
                ".",
            )
        lines = len(stream.head.splitlines())
        return TextSource(stream, origin, DelimitedParser(dialect, [], Shape(0, ())), [], lines)
    check_width(stream.name, max(len(row.cells) for row in rows[:3]))
    if options.skip is None:
        rows = rows[header.count_titles(rows, expect) :]
    has_header = header.has_header(rows, expect) if options.header is None else options.header
    above = rows[: has_header + (has_header and (header.is_ruled(rows) or header.has_units(rows)))]
    body = rows[len(above) :]
    first, doubt = _header_cells(stream.name, rows[0], body, options) if above else (rows[0].cells, None)
    if above and is_undecoded(rows[0].text):
        raise InputError(
            f"{stream.name}, line {rows[0].line}: the header is not valid {options.encoding or 'utf-8'}. ",
            *GIVE_ENCODING,
        )
    if above and dialect.split(rows[0].text) is None:
        raise InputError(f"{stream.name}, line {rows[0].line}: {MISQUOTED}. ", *QUOTE_ADVICE, ".")
    if options.row_names and not above:
        raise InputError(f"{stream.name} has no header. Leave out ", ReadOption("row_names", True), ".")
    # A delimiter at the end of each line makes no column, unless the caller counts on that many.
    width, least = len(first), 1 if above else max(1, len(expect))
    while (
        width > least
        and str(width) not in expect
        and not any(any(row.cells[width - 1 : width]) for row in rows)
    ):
        width -= 1
    doubt = doubt or doubted_marks(stream.name, [row.text for row in rows], dialect, options)
    if width == 1:
        doubt = doubt or doubted_column(stream.name, [row.cells[0] for row in rows], options)
    columns = names = unique_names(first[:width]) if above else numbered(width)
    options = replace(
        options,
        delimiter=dialect.delimiter,
        quote=options.quote if dialect.quote == '"' else dialect.quote or NO_MARK,
        escape=dialect.escape or options.escape,
        header=has_header,
        skip=rows[0].line - 1,
        decimal=options.decimal or notation.decimal_mark(header.sample_columns(body)),
    )
    parser = _parser(dialect, names, body, options)
    if above:
        columns = _without_row_numbers(names, first, header.first_file([rows[0], *body])[1:], expect)
        if width > 1 and not any(
            notation.is_value(cell) or cell in notation.MISSING for cell in first[1:width][:200]
        ):
            parser.header = rows[0].text.strip()
    lines_above = above[-1].lines[-1] if above else rows[0].line - 1
    source = TextSource(
        stream, replace(origin, options=options), parser, columns, lines_above, rows[0].lines if above else ()
    )
    source.untyped, source.doubt = True, doubt
    return source
