"""How people write one number, date or missing cell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N"]
)
# Among words these may be categories, so they are missing only among numbers and dates.
NO_NUMBER = frozenset(
    [
        *(cell.lower() for cell in MISSING),
        *("-", "--", "\u2013", "\u2014", ".", "nat"),
        *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    ]
)
TRUTH = {"true": 1.0, "false": 0.0}

_EXPONENT = r"(?:[eE][+-]?\d+)?"
PLAIN_NUMBER = {
    mark: re.compile(rf"[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}", re.ASCII) for mark in ".,"
}
_GROUPED_NUMBER = {
    mark: re.compile(
        rf"[+-]?[1-9](?:\d{{0,2}}(?:[{other} '\u2019]\d{{3}})+|\d?(?:,\d\d)+,\d{{3}})(?:[{mark}]\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_DURATION = {
    mark: re.compile(rf"(?:(\d{{1,6}}) days?,? )?(\d{{1,4}}):([0-5]\d):([0-5]\d)([{mark}]\d+)?", re.ASCII)
    for mark in ".,"
}
_HINT_OF_NUMBER = re.compile(r"^.{0,5}(?:\d|inf|\u221e)", re.IGNORECASE)  # spares words the full test
_SYMBOL = re.compile(r" ?[$\u20ac\u00a3\u00a5\u20b9%] ?")
_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\W\d_]{1,8}|\u00b0[CF]?|[a-zA-Z]{1,3}/[a-zA-Z]{1,3})")
_PREFIX = re.compile(r"[A-Z]{3} (?=[+-]?\d[\d.,]*$)")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS, 1) for size in (3, 4, None)}
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_DATES = [
    re.compile(day + _CLOCK, re.ASCII | re.IGNORECASE)
    for day in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2(?P<year>\d{4}|(?<=/)\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)\.?[- ](?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_no_number(cell: str) -> bool:
    """Tell whether this cell is missing, if it stands among numbers or dates."""
    return cell.lower() in NO_NUMBER


def plain_number(cell: str, mark: str) -> str | None:
    """Give the number in a cell, written as `float` reads it, where `mark` is the decimal mark."""
    if ":" in cell and (match := _DURATION[mark].fullmatch(cell)):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[:4])
        cell = f"{((days * 24 + hours) * 60 + minutes) * 60 + seconds}{match[5] or ''}"
    elif not PLAIN_NUMBER[mark].fullmatch(cell):
        cell = _SYMBOL.sub("", unicodedata.normalize("NFKC", cell), count=1)
        cell = cell.replace("\u2212", "-").replace("\u2013", "-")
        if cell.startswith("(") and cell.endswith(")"):
            cell = "-" + cell[1:-1]
        elif cell.endswith("-"):
            cell = "-" + cell[:-1]
        if _GROUPED_NUMBER[mark].fullmatch(cell):
            cell = re.sub(rf"[^-\d{mark}]", "", cell)
        elif cell.lower().lstrip("+-") in ("inf", "infinity", "\u221e"):
            return "inf"
        elif not PLAIN_NUMBER[mark].fullmatch(cell):
            return None
    return cell.replace(",", ".")


def is_number(cell: str) -> bool:
    if not _HINT_OF_NUMBER.search(cell):
        return False
    return plain_number(cell, ".") is not None or plain_number(cell, ",") is not None


def is_code(cell: str) -> bool:
    """Tell whether these are digits with a leading zero, which a number would lose."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdecimal()


def unit_of(cell: str) -> str | None:
    """Give the "kg" of "12 kg", or the "USD" of "USD 12"."""
    if match := _UNIT.fullmatch(cell):
        return match[1]
    return cell[:3] if _PREFIX.match(cell) else None


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """Give the decimal mark that most numbers show. 1,234 and 1.234 show none."""
    texts = [(column, "".join(column)) for column in columns]
    has_commas = any("," in text for _, text in texts)
    shown = Counter[str]()
    for column in (column for column, text in texts if "." in text or "," in text):
        marks = Counter(
            "".join(mark for mark in ".," if plain_number(cell, mark) is not None)
            for cell in column[: None if has_commas else 20]
            if not is_no_number(cell)
        )
        if 2 * marks[""] <= marks.total():
            shown.update({mark: marks[mark] for mark in ".,"})
        if shown["."] and not has_commas:
            break
    return None if shown["."] == shown[","] == 0 else max(".,", key=shown.__getitem__)


def microseconds(cell: str, order: str) -> int | None:
    """Give the moment in a cell since 1970, in UTC unless it has an offset. `order` settles 03/04/2026."""
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        day, month = (parts["first"], parts["second"])[:: 1 if order == "dmy" else -1]
    else:
        day, month = parts["day"], _MONTH_NUMBERS.get(parts["month"].lower(), parts["month"])
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX does
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    try:
        moment = datetime.fromisoformat(
            f"{year:04}-{int(month):02}-{int(day):02}T{hour:02}:{parts['rest'] or '00'}{parts['zone'] or 'Z'}"
        )
    except ValueError:
        return None
    return (moment - _EPOCH) // timedelta(microseconds=1)


def is_date(cell: str) -> bool:
    if len(cell) < 6 or not (cell[0].isdigit() or "," in cell or " " in cell):
        return False
    return microseconds(cell, "dmy") is not None or microseconds(cell, "mdy") is not None


def is_value(cell: str) -> bool:
    """Tell whether this is a number, a date or a truth value, and so no word."""
    return is_number(cell) or is_date(cell) or cell.lower() in TRUTH
