"""The one place that finds passwords in text. Where a password's end is unclear, it takes too much."""

import re
from collections.abc import Iterator
from typing import Self

_KEY = "".join(f"(?:{letter}|%{ord(letter):x}|%{ord(letter.upper()):x})" for letter in "password")
_QUOTED = r"""(?P<quote>\\?['"]).*?(?:(?<!\\)(?P=quote)(?!\w)|\Z)"""
_CLOSING_QUOTE = r"""['"][.,:;)\]}]*(?:\s|\Z)"""
_SERVER = r"postgres(?:ql)?(?:\+\w+)?"
_FLAGS = re.IGNORECASE | re.DOTALL

# An unescaped password may hold anything, so it runs to the last @ before the next URL.
_AFTER_USER = r"(?P<all>:(?P<secret>(?:(?![\s'\"]\w[\w+]*://).)+|.+?))@"
_WHOLE_URL = rf"\w://+[^:/\n]*{_AFTER_USER}"
_LOST_SLASHES = rf"(?:{_SERVER}[:/\\]|\w\w:[/\\])[/\\]*[^:/\\\s]*{_AFTER_USER}"
_NO_SCHEME = rf"(?<![^\s'\"(\[=])(?!{_SERVER}:\w+:)[\w.%-]+(?P<all>:(?P<secret>[^\s/]\S*))@[\w.-]*(?::\d+)?/"
_IN_USERINFO = [re.compile(pattern, _FLAGS) for pattern in (_WHOLE_URL, _LOST_SLASHES, _NO_SCHEME)]
_IN_QUERY = rf"(?<=[?&])(?P<all>[\w%]*?{_KEY}=(?P<secret>.*?))(?=&[\w%]+=|\Z{{}})"
_IN_ADDRESS = [*_IN_USERINFO, re.compile(_IN_QUERY.format(""), _FLAGS)]
_IN_PROSE = [*_IN_USERINFO, re.compile(_IN_QUERY.format(rf"|{_CLOSING_QUOTE}|[.:]\s|\n"), _FLAGS)]
_MASKED = r"""\*\*\*(?=['".,:;)\]}]*(?:\s|\Z))"""
_VALUE = rf"{_MASKED}|{_QUOTED}|(?:\\+.|(?!{_CLOSING_QUOTE})\S)+"
_IN_KEYWORDS = re.compile(rf"(?P<all>(?<![?&\w%])\w*?{_KEY}(?:\s*=\s*|['\"]: )(?P<secret>{_VALUE}))", _FLAGS)


def hide_passwords(text: str) -> str:
    """Replace each password of a URL or of libpq's keywords with three stars."""
    return "***".join(_around(text, _IN_PROSE, "secret"))


def without_passwords(address: str) -> str:
    """Give a database's address with no password, so that `PGPASSWORD` or `~/.pgpass` can supply one."""
    return "".join(_around(address, _IN_ADDRESS, "all"))


def _around(text: str, patterns: list[re.Pattern[str]], group: str) -> Iterator[str]:
    """Yield the pieces of text between the matches, which may overlap."""
    spans = [match.span(group) for pattern in [*patterns, _IN_KEYWORDS] for match in pattern.finditer(text)]
    done = 0
    for start, end in sorted(spans):
        if start > done or not done:
            yield text[done:start]
        done = max(done, end)
    yield text[done:]


class SecretAddress(str):
    """This is a database's address that leaves its password out of reprs and pickles, but not out of copies."""

    def __repr__(self) -> str:
        return repr(without_passwords(self))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (without_passwords(self),)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __copy__(self) -> Self:
        return self
