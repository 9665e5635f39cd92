"""Which delimiter, quote and escape a text uses. CleverCSV decides wherever there is a choice."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats.dialect import Dialect, Record
from minicolumn.formats.notation import is_no_number, is_number
from minicolumn.read_options import NO_MARK, ReadOptions

_DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 2**15


def usual_width(widths: Iterable[int]) -> tuple[int, int]:
    """Give the commonest number of cells above one, and how many rows have it."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def _regularity(text: str, dialect: Dialect) -> float:
    """Give the share of the records that have the usual number of cells."""
    records = dialect.records(text.encode())
    widths = [len(dialect.split(record.text) or ()) for record in records]
    count = usual_width(widths)[1]
    return count / len(widths) if count > 1 or 2 * count >= len(widths) else 0


def _detected(text: str, options: ReadOptions, delimiters: Sequence[str]) -> Dialect:
    border = f"[{re.escape(''.join(delimiters))}]"
    has_apostrophes = options.quote is None and re.search(rf"(?m)(?:^|{border}) *'", text)
    has_backslashes = options.escape is None and "\\" in text
    if len(delimiters) == 1 and not has_apostrophes and not has_backslashes:
        return Dialect.given(options, delimiters[0])
    from clevercsv import Detector  # takes a tenth of a second, and most files need none of it

    found = Detector().detect(text[: 4 * _SAMPLE_BYTES], delimiters)
    usual = Dialect.given(options, (found and found.delimiter) or delimiters[0])
    if has_apostrophes and re.match(rf"'[^']*'( *{border} *'[^']*')+(\n|$)", text):
        usual = replace(usual, quote="'")  # as the names in the header show
    rival = replace(
        usual,
        quote="'" if has_apostrophes and found and found.quotechar == "'" else usual.quote,
        escape="\\" if has_backslashes and found and found.escapechar == "\\" else usual.escape,
    )
    # The library's marks count only where they mend rows, and not merely by making double quotes plain text.
    mends = _regularity(text, rival) > _regularity(
        text, replace(usual, quote="") if rival.quote != usual.quote else usual
    )
    return rival if mends else usual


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


def _is_spaced(lines: Sequence[str], spaces: Dialect, rival: Dialect) -> bool:
    """Tell whether spaces part the cells. Names and timestamps have them too, so regularity is not enough."""
    text, last = "\n".join(lines), (spaces.split(lines[-1]) or lines[-1].split())[:200]
    if len(last) < 2 or not (
        share := max(_regularity(text, each) for each in {spaces, replace(spaces, quote="")})
    ):
        return False
    rival_share = _regularity(text, rival)
    numbers = sum(is_no_number(cell) or (is_number(cell) and cell[-1] != ",") for cell in last)
    has_decimal_commas = numbers == len(last) and share >= rival_share and rival.delimiter == ","
    is_table = 2 * numbers > len(last) or share * numbers >= 1 or (share > 0.8 and len(last) > 2)
    return has_decimal_commas or (is_table and share > 2 * rival_share)


def find_dialect(records: Sequence[Record], options: ReadOptions) -> Dialect:
    """Find the marks that the options leave open, from the first lines that are no comments."""
    lines = [record.text.encode(errors="replace").decode() for record in records if record.text.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines or [""]
    lines = lines[: max(3, _SAMPLE_BYTES // max(1, *map(len, lines)))]
    text = "\n".join(lines)
    counts = {mark: sum(mark in line for line in lines) for mark in _DELIMITERS}
    least = max(min(2, len(lines) / 2), max(counts.values()) / 2)
    marks = [mark for mark, count in counts.items() if count >= least]
    dialect = _detected(text, options, options.delimiter or marks or ",")
    if not options.delimiter and " " in text:
        spaces = _detected(text, options, " ")
        dialect = spaces if _is_spaced(lines, spaces, dialect) else dialect
    if dialect.delimiter == "\t" and options.quote is None and '"' in text:
        # Many programs write TSV with no quoting. Each line is then a row, whatever inch or ditto marks it has.
        unquoted = replace(dialect, quote="")
        if _regularity(text, unquoted) == 1 and any(dialect.split(line) is None for line in lines):
            return unquoted
    return dialect
