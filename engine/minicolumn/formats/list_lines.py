"""Text with one list a line: `a b c`, `a,b,c` or `id,a b c`."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.formats import spelling
from minicolumn.formats.arrays import from_lengths, from_strings
from minicolumn.formats.base import Source, Want
from minicolumn.formats.cells import BadRecord, Cells, Origin
from minicolumn.formats.columns import Conventions
from minicolumn.formats.cutting import Parser, Piece, TextSource, head_records
from minicolumn.formats.names import is_place
from minicolumn.formats.records import split_cells
from minicolumn.formats.streams import Stream
from minicolumn.read_options import ReadOptions

ITEMS = "items"  # the name of a list column that has none
_MARKS = "\t;,|"
_ID_AND_WORDS = re.compile(rf"[^\s{_MARKS}]+[{_MARKS}]([^{_MARKS}]*)")
_ID = re.compile(rf'\s*(?:"([^"]*)"|([^{_MARKS}]*))\s*[{_MARKS}]?(.*)')


def is_wordy(fields: Sequence[str]) -> bool:
    """Whether these have too many words to be one item each."""
    return sum(len(field.split()) for field in fields) >= 3 * len(fields)


def item_delimiter(lines: Sequence[str]) -> str:
    """The mark between items, or a space. Prose has commas too, but many words between them."""
    for mark in _MARKS:
        marked = sum(mark in line for line in lines)
        items = [item for line in lines for item in line.split(mark) if item.strip()]
        if 10 * marked < len(lines) or not items:
            continue
        words = [word for item in items for word in item.split()]
        # In "1,5 2,5" it is the spaces that part the numbers.
        is_spaced = len(words) > len(items) and all(map(spelling.is_number, words[:100]))
        if not is_wordy(items) and not is_spaced:
            return mark
    return " "


def delimiter_for(tokens: Sequence[str], lines: Sequence[str]) -> str | None:
    """What gives items like these stored ones, where they show it. A line or two often cannot."""
    phrases = sum(" " in token for token in tokens)
    if phrases and 10 * phrases >= len(tokens):
        return next((mark for mark in _MARKS if 10 * sum(mark in line for line in lines) > len(lines)), ",")
    return " " if not phrases and any(token.endswith((",", ";")) for token in tokens) else None


def split_lists(texts: pa.Array, delimiter: str) -> pa.Array:
    """Each text as a list of its items, which may be padded or empty."""
    if delimiter == " ":
        return pc.utf8_split_whitespace(texts)
    if not pc.any(pc.match_substring(texts, '"')).as_py():
        return pc.split_pattern(texts, delimiter)
    lists = []
    for text in texts.to_pylist():
        try:
            lists.append(split_cells(text or "", delimiter))
        except csv.Error:
            lists.append(text.split(delimiter))
    return from_lengths(list(map(len, lists)), from_strings([item for items in lists for item in items]))


@dataclass
class ListParser(Parser):
    item_delimiter: str
    id: str | None  # the name of the first field, if that is not an item
    is_numeric: bool
    chunk_bytes = 2**25

    def looks_whole(self, text: str) -> bool:
        last = re.split(rf"[\s{_MARKS}]", text)[-1]
        return not (self.is_numeric and last) or spelling.is_number(last)

    def parse(self, pieces: Sequence[Piece], wants: Mapping[str, Want], conventions: Conventions) -> Cells:
        bad: list[BadRecord] = []
        empty = " " + self.item_delimiter  # a spreadsheet writes a blank row as delimiters
        records = [
            record for piece in pieces for record in piece.records(None, bad) if record.text.strip(empty)
        ]
        lines = [record.text for record in records]
        columns = {}
        if self.id is not None:
            fields = [match.groups() for line in lines if (match := _ID.match(line))]
            columns[self.id] = from_strings([quoted or bare for quoted, bare, _ in fields])
            lines = [rest for *_, rest in fields]
        columns[ITEMS] = split_lists(from_strings(lines), self.item_delimiter)
        return Cells(len(records), columns, lambda row: records[row][:2], set(wants), bad=bad)


def open_list_lines(
    stream: Stream, options: ReadOptions, id: str | None, line_ids: bool, tokens: Sequence[str]
) -> Source:
    records = [record for record in head_records(stream, options, None) if record.text.strip()]
    lines_above = records[0].line if options.header and records else options.skip or 0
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
    parser = ListParser(delimiter, name, bool(items) and all(map(spelling.is_number, items)))
    options = replace(options, delimiter=delimiter, header=bool(options.header), skip=options.skip or 0)
    origin = Origin(stream.name, options, items=ITEMS)
    source = TextSource(stream, origin, parser, [name, ITEMS] if name else [ITEMS], lines_above)
    source.named, source.spelled = False, True
    return source
