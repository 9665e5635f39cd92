"""Text with one list a line: `a b c`, `a,b,c` or `id,a b c`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import ArgumentError, ReadOption
from minicolumn.formats import notation
from minicolumn.formats.arrays import Column
from minicolumn.formats.base import Wants
from minicolumn.formats.cells import Cells, LeftOut, Origin
from minicolumn.formats.conventions import Conventions
from minicolumn.formats.cutting import Parser, Piece, TextSource, head_records
from minicolumn.formats.dialect import Dialect
from minicolumn.formats.names import is_place
from minicolumn.formats.source import Source
from minicolumn.formats.streams import Stream
from minicolumn.read_options import ReadOptions

ITEMS = "items"  # the name of a list column that has none
_MARKS = "\t;,|"
_ID_AND_WORDS = re.compile(rf"[^\s{_MARKS}]+[{_MARKS}]([^{_MARKS}]*)")
_ID = re.compile(rf'\s*(?:"([^"]*)"|([^{_MARKS}]*))\s*[{_MARKS}]?(.*)')


def is_wordy(fields: Sequence[str]) -> bool:
    """Tell whether these have too many words to be one item each."""
    return sum(len(field.split()) for field in fields) >= 3 * len(fields)


def item_delimiter(lines: Sequence[str]) -> str:
    """Give the mark between items, or a space. Prose has commas too, but many words between them."""
    for mark in _MARKS:
        marked = sum(mark in line for line in lines)
        items = [item for line in lines for item in line.split(mark) if item.strip()]
        if 10 * marked < len(lines) or not items:
            continue
        words = [word for item in items for word in item.split()]
        # In "1,5 2,5" it is the spaces that part the numbers.
        is_spaced = len(words) > len(items) and all(map(notation.is_number, words[:100]))
        if not is_wordy(items) and not is_spaced:
            return mark
    return " "


def delimiter_for(tokens: Sequence[str], lines: Sequence[str]) -> str | None:
    """Give the mark that yields items like these stored ones, where they show it. A line or two often cannot."""
    joined = "\n".join([*tokens, ""])  # this is asked for each file of a folder
    phrases = sum(" " in token for token in tokens) if " " in joined else 0
    if phrases and 10 * phrases >= len(tokens):
        return next((mark for mark in _MARKS if 10 * sum(mark in line for line in lines) > len(lines)), ",")
    return " " if not phrases and (",\n" in joined or ";\n" in joined) else None


def split_lists(texts: pa.Array, marks: Dialect) -> pa.Array:
    """Give each text as a list of its items, which may be padded or empty."""
    if not any(pc.any(pc.match_substring(texts, mark)).as_py() for mark in marks.quote + marks.escape):
        is_spaced = marks.delimiter == " "
        return pc.utf8_split_whitespace(texts) if is_spaced else pc.split_pattern(texts, marks.delimiter)
    lists = [marks.split(text) or text.split(marks.delimiter) for text in texts.fill_null("").to_pylist()]
    return pa.array(lists, pa.list_(pa.string()))


def item_marks(options: ReadOptions, delimiter: str) -> Dialect:
    """Among words, a quote mark is text unless the options say otherwise."""
    marks = Dialect.given(options, delimiter)
    return replace(marks, quote="") if delimiter == " " and options.quote is None else marks


@dataclass
class ListParser(Parser):
    marks: Dialect  # between and around items
    id: str | None  # the name of the first field, if that is not an item
    is_numeric: bool
    growth = 4

    def looks_whole(self, text: str) -> bool:
        last = re.split(rf"[\s{_MARKS}]", text)[-1]
        return not (self.is_numeric and last) or notation.is_number(last)

    def parse(self, pieces: Sequence[Piece], wants: Wants, conventions: Conventions) -> Cells:
        left_out = LeftOut()
        empty = " " + self.marks.delimiter  # a spreadsheet writes a blank row as delimiters
        records = [record for piece in pieces for record in piece.lines(left_out) if record.text.strip(empty)]
        lines = [record.text for record in records]
        columns = {}
        if self.id is not None:
            fields = [match.groups() for line in lines if (match := _ID.match(line))]
            ids = pa.array([quoted or bare for quoted, bare, _ in fields], pa.string())
            columns[self.id], lines = Column(ids, untyped=True), [rest for *_, rest in fields]
        columns[ITEMS] = Column(split_lists(pa.array(lines, pa.string()), self.marks), untyped=True)
        return Cells(len(records), columns, records.__getitem__, left_out)


def open_list_lines(
    stream: Stream, options: ReadOptions, id: str | None, line_ids: bool, tokens: Sequence[str]
) -> Source:
    records = [record for record in head_records(stream, options) if record.text.strip()]
    if options.row_names is not None:
        raise ArgumentError(
            ReadOption("row_names"),
            f" does not apply to {stream.name}, which has one list a line. Leave it out.",
        )
    header = [record.line for record in records[:1] if options.header]
    lines_above = max(header, default=options.skip or 0)
    lines = [record.text.strip()[:2000] for record in records if record.line > lines_above]
    matches = [_ID_AND_WORDS.fullmatch(line) for line in lines]
    rests = [match[1] for match in matches if match]
    is_id_and_words = bool(lines) and 10 * len(rests) >= 9 * len(lines)
    if not line_ids:
        has_id = False
    elif id is None:
        # Read as items, "id,a" would be one token.
        is_spaced = options.delimiter == " " or not (options.delimiter or delimiter_for(tokens, lines))
        has_id = is_id_and_words and is_wordy(rests) and is_spaced
    else:
        has_id = not lines or any(mark in line for line in lines for mark in _MARKS)
    if has_id:
        lines = [match[3] for line in lines if (match := _ID.match(line))]
    name = None if not has_id else "1" if id is None or is_place(id) else id
    delimiter = options.delimiter or delimiter_for(tokens, lines) or item_delimiter(lines)
    items = [
        item for line in lines[:20] for item in re.split(rf"[\s{re.escape(delimiter)}]+", line)[:50] if item
    ]
    parser = ListParser(
        item_marks(options, delimiter), name, bool(items) and all(map(notation.is_number, items))
    )
    options = replace(options, delimiter=delimiter, header=bool(options.header), skip=options.skip or 0)
    origin = Origin(stream.name, options, stream.path, "line", ITEMS)
    source = TextSource(stream, origin, parser, [name, ITEMS] if name else [ITEMS], lines_above, header)
    source.named, source.untyped = False, True
    return source
