"""Which text a spreadsheet would run as a formula. Python and Arrow read these patterns alike."""

import re

FORMULA = "^(?:[\t\r]|\\s*[-=+@\uff1d\uff0b\uff0d\uff20])"
SIGNED_NUMBER = r"^[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?$"


def escape_formula(text: str) -> str:
    """Text for a CSV cell: with an apostrophe if it starts like a formula and is no number such as -1."""
    is_risky = re.match(FORMULA, text, re.ASCII) and not re.fullmatch(SIGNED_NUMBER, text, re.ASCII)
    return f"'{text}" if is_risky else text
