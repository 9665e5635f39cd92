"""Values without quotes that may be a typo, or SQL that the grammar does not know.

`kind != cat limit 5` would pick every row if "cat limit 5" were taken for a value. Yet a film may be called
`Life is Good`. So a value in doubt counts as text only if a stored row has it.
"""

import re

_NO_VALUE = {"null", "none", "nan"}
_SQL = re.compile(
    r"""
      ^current_(date|time|timestamp)$ | ^[!~] | ; | -- | /\* | \( | \|\| | \s[-+*/%^~]\s
    | ["`\u2018\u201c\u201d] | ['\u2019](?!\w)
    | (^|\s)(and|or|not|select|case|interval)\s
    | \s(is|not|null|in|like|ilike|glob|regexp|between|escape|collate|xor|limit|order|group|union|where)(\s|$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ONE_WORD = re.compile(r"[-+]?\.?\w++([-.:/@'\u2019]\w++)*+")


def doubt(text: str, picks_others: bool) -> str | None:
    """Give a reason to doubt a value. One that `picks_others`, as after `!=`, does more harm if it is wrong."""
    if text.lower() in _NO_VALUE:
        return "To find missing cells, write `is null`"
    if _SQL.search(text):
        return "It looks like SQL that conditions do not have"
    if picks_others and not _ONE_WORD.fullmatch(text):
        return "It is not one plain word, so it may be a typo"
    return None
