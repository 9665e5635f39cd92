"""Which delimiter, quote and escape a text uses. The csv module tries each, and the most regular table wins.

The sniffers of the csv module and of CleverCSV prefer the reading with more cells. So they split a TSV file
at the bars of its `1|2|3` cells, and a lone column of names at its spaces.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats.dialect import Dialect, Record
from minicolumn.formats.notation import is_no_number, is_number
from minicolumn.read_options import NO_MARK, ReadOptions

COMMENT_MARKS = ("#", "%")
_DELIMITERS = "\x01\t;|,"  # Hive's and the usual ones, in the order that breaks ties
_SAMPLE_BYTES = 2**15


def usual_width(widths: Iterable[int]) -> tuple[int, int]:
    """Give the commonest number of cells above one, and how many rows have it."""
    count, width = max(
        ((count, width) for width, count in Counter(widths).items() if width > 1), default=(0, 1)
    )
    return width, count


def _regularity(text: str, dialect: Dialect) -> float:
    """Give the share of the records that have the usual number of cells, or 0 if this is no table."""
    widths = dialect.widths(text)
    count = usual_width(widths)[1]
    return count / len(widths) if count > 1 or 2 * sum(width != 1 for width in widths) >= len(widths) else 0


def _candidates(text: str, options: ReadOptions, delimiter: str) -> Iterator[Dialect]:
    """Give the dialects with this delimiter that the text may be in, the likeliest first."""
    usual, border = Dialect.given(options, delimiter), re.escape(delimiter)
    dialects = [usual]
    if options.quote is None and options.escape != "'" and "'" in text:
        if re.match(rf"'[^']*'( *{border} *'[^']*')+(\n|$)", text):  # a header of quoted names
            dialects.insert(0, replace(usual, quote="'"))
        elif _regularity(text, replace(usual, quote="'")) > _regularity(text, replace(usual, quote="")):
            dialects.append(replace(usual, quote="'"))
    for dialect in dialects:
        yield dialect
        if options.escape is None and "\\" in text and "\\" not in (delimiter, dialect.quote):
            yield replace(dialect, escape="\\")
    if options.quote is None and delimiter == "\t" and '"' in text:
        # Many programs write TSV with no quoting. Each line is then a row, whatever inch or ditto marks it has.
        unquoted, lines = replace(usual, quote=""), text.split("\n")
        is_misquoted = all(None in map(each.split, lines) for each in (usual, replace(usual, escape="\\")))
        if is_misquoted and _regularity(text, unquoted) == 1:
            yield unquoted


def _best(text: str, options: ReadOptions, delimiters: Iterable[str]) -> tuple[Dialect, float]:
    candidates = (each for mark in delimiters if mark in text for each in _candidates(text, options, mark))
    shares = {dialect: _regularity(text, dialect) for dialect in candidates}
    best = max(shares, key=lambda dialect: (shares[dialect], not dialect.quote), default=None)
    return (
        (best, shares[best])
        if best and shares[best]
        else (Dialect.given(options, options.delimiter or ","), 0)
    )


def find_dialect(records: Sequence[Record], options: ReadOptions) -> Dialect:
    """Find the marks that the options leave open, from the first lines that are no comments."""
    lines = [record.text for record in records if record.text.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)] or lines or [""]
    lines = lines[: max(6, _SAMPLE_BYTES // max(1, *map(len, lines)))]
    text = "\n".join(lines)
    dialect, rival = _best(text, options, options.delimiter or _DELIMITERS)
    if options.delimiter or len(lines[-1].split()) < 2 or (dialect.delimiter != "," and rival >= 0.5):
        return dialect
    # Names and timestamps have spaces too, so a space needs more than regularity.
    spaces, share = _best(text, options, " ")
    spaces = replace(spaces, delimiter=" ")
    share = share if '"' not in text else max(share, _regularity(text, replace(spaces, quote="")))
    last = (spaces.split(lines[-1]) or lines[-1].split())[:200]
    numbers = sum(is_no_number(cell) or (is_number(cell) and cell[-1] != ",") for cell in last)
    has_decimal_commas = numbers == len(last) and share >= rival
    is_table = 2 * numbers > len(last) or share * numbers >= 1 or (share > 0.8 and len(last) > 2)
    return spaces if share and (has_decimal_commas or (is_table and share > 2 * rival)) else dialect


def doubted_column(name: str, cells: Sequence[str], options: ReadOptions) -> InputError | None:
    """Give the error for a lone column whose cells all look like whole rows."""
    if options.delimiter or len(cells) < 3:
        return None
    for mark, least in ("::", 2), (",", 1), (";", 1), ("\t", 1):
        counts = {cell.count(mark) for cell in cells}
        is_one_cell = all(map(is_number, cells)) or any(mark + " " in cell for cell in cells)
        if len(counts) == 1 and counts.pop() >= least and not is_one_cell:
            fix = "Replace each with a comma" if mark == "::" else "Take away the quotes around the lines"
            return InputError(
                f"{name} reads as one column, but has {mark!r} equally often in each line. {fix} if that parts "
                "the cells, or else use ",
                ReadOption("delimiter", ","),
                ".",
            )
    return None


def doubted_marks(
    name: str, texts: Sequence[str], dialect: Dialect, options: ReadOptions
) -> InputError | None:
    """Give the error for records that are as regular with another quote or escape, and then have other cells."""
    text, border = "\n".join(texts), re.escape(dialect.delimiter)
    has_escapes = "\\" in text and "\\" not in re.sub(rf"\\[\\N\n\"'{border}]", "", text)
    has_quotes = "''" in text and re.search(rf"(?m)(?:^|{border})'[^'\n]*''", text)
    for option, mark, is_shown in ("escape", "\\", has_escapes), ("quote", "'", has_quotes):
        rival = replace(dialect, **{option: mark})
        if not is_shown or getattr(options, option) or _regularity(text, rival) < _regularity(text, dialect):
            continue
        if any(rival.split(each) != dialect.split(each) for each in texts):
            return InputError(
                f"{name} does not show whether {mark} is plain text. If it is, use ",
                ReadOption(option, getattr(dialect, option) or NO_MARK),
                f". If it is the file's {option} mark, use ",
                ReadOption(option, mark),
                ".",
            )
    return None
