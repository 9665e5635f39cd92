"""Conditions as people type them: `COL >= 3 and COL in A,B`."""

import re

from minicolumn.errors import ArgumentError

Parts = tuple[str, str, str | list[str]]

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CONDITION = re.compile(
    rf"\s*({_QUOTED}|.+?)\s*(<=|>=|!=|<>|==|=|<|>|\snot in(?=[\s(])|\sin(?=[\s(]))(.*)", re.I | re.S
)
_JOINT = re.compile(rf"(?<![^\s=<>(,]){_QUOTED}|\s(and|or|&&?|\|\|?)\s", re.I)
_ITEM = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,", re.S)


def split_conditions(text: str) -> list[Parts]:
    """Each condition's column, operator and value or values."""
    conditions, start = [], 0
    for joint in _JOINT.finditer(text):
        before = text[start : joint.start()]
        # "genre = rock and roll" is one condition.
        if joint[1] and _CONDITION.fullmatch(before) and _CONDITION.fullmatch(text, joint.end()):
            if joint[1].lower() in ("or", "|", "||"):
                raise ArgumentError(f"Cannot read the condition {text!r}: there is no 'or'. Use COL in A,B.")
            conditions.append(_split(before))
            start = joint.end()
    return [*conditions, _split(text[start:])]


def _split(text: str) -> Parts:
    match = _CONDITION.fullmatch(text)
    if match is None or not match[3].strip():
        raise ArgumentError(
            f"Cannot read the condition {text!r}. Write COL=VALUE; or use != < <= > >= or COL in A,B."
        )
    name, sign, value = _unquoted(match[1]), match[2].strip().lower(), match[3].strip()
    if not sign.endswith("in"):
        return name, sign, _unquoted(value)
    value = value[1:-1] if value[0] + value[-1] in ("()", "[]") else value
    return name, sign, [_unquoted(item) for item in _ITEM.findall(f"{value},") if item]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
