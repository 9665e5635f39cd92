"""Which text a spreadsheet would run as a formula. Python and Arrow read these patterns alike."""

import re

FORMULA = "^(?:[\t\r]|\\s*[-=+@\uff1d\uff0b\uff0d\uff20])"
SIGNED_NUMBER = r"^[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?$"


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. A number such as -1 gets none."""
    is_risky = re.match(FORMULA, text, re.ASCII) and not re.fullmatch(SIGNED_NUMBER, text, re.ASCII)
    return f"'{text}" if is_risky else text
