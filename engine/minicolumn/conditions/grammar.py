"""Conditions as people type them. The whole text is read, or else refused with the place."""

from functools import cache

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from minicolumn.conditions.clauses import Clause, Group, Not, Value, predicate
from minicolumn.errors import ArgumentError

_SHOWN = 300  # characters; a message does not repeat a longer condition

# Names and values need no quotes, and may be several words with brackets: `sepal length (cm) > 5`.
# A name runs up to an operator, and a value up to `and`, `or`, a comma or a closing bracket.
_WORD = r"(?:[^\s=<>!,()\[\]]|!(?!=))++"
_BRACKETS = r"\([^=<>,()]*+\)|\[[^=<>,\[\]]*+\]"
_KEYWORD = r"(?:not\s++)?(?:in|like|between)(?=[\s(\['\"])(?!\s*+[=<>!])|is\s++(?:not|null|true|false)\b"
_JOINT = r"(?:and|or)(?![^\s('\"`])|[&|]++(?![^\s(])"


def _words_up_to(end: str) -> str:
    return rf"(?!['\"`]){_WORD}(?:\s*+(?:{_BRACKETS}|(?!{end}){_WORD}))*+"


_GRAMMAR = rf"""
?start: either
?either: both (_OR both)*
?both: factor (_AND factor)*
?factor: _NOT factor -> negation
    | "(" either ")"
    | name SIGN value -> comparison
    | name IN items -> membership
    | name BETWEEN value _AND value -> comparison
    | name LIKE value (_ESCAPE value)? -> comparison
    | name IS CONSTANT -> identity
items: value ("," value)*
    | "(" (value ("," value)*)? ")"
    | "[" (value ("," value)*)? "]"
    | "(" value ",)"  // as Python prints a tuple
name: NAME | QUOTED | BACKTICKED
value: WORDS | QUOTED

_OR: /or\b/i
_AND: /and\b|&&?/i
_NOT.2: /not(?=[\s('"`])(?!\s*+[=<>!])/i
_ESCAPE: /escape\b/i
SIGN: /<=|>=|<>|!=|==|=|<|>/
IN: /(not\s++)?in\b/i
BETWEEN: /(not\s++)?between\b/i
LIKE: /(not\s++)?like\b/i
IS: /is(\s++not)?\b/i
CONSTANT: /(null|true|false)\b/i
QUOTED: /'(?:[^']|'')*+'|"(?:[^"]|"")*+"/
BACKTICKED: /`(?:[^`]|``)*+`/
NAME: /{_words_up_to(_KEYWORD)}/i
WORDS: /{_words_up_to(_JOINT)}/i
%ignore /\s+/
"""

_ADVICE = {  # by the first of these that the parser could have taken
    "NAME": "A column's name belongs there.",
    "WORDS": "A value belongs there.",
    "SIGN": "Write COL = VALUE, or use != < <= > >=, in, between, like or is null. "
    "A value that has `and` or `or` in it needs quotes.",
    "CONSTANT": "Only null, true or false may follow `is`.",
}


@v_args(inline=True)
class _Clauses(Transformer[Token, Clause]):
    """Makes the result of each rule while the text is parsed."""

    def either(self, *parts: Clause) -> Clause:
        return Group(False, parts)

    def both(self, *parts: Clause) -> Clause:
        return Group(True, parts)

    def negation(self, part: Clause) -> Clause:
        return Not(part)

    def comparison(self, name: str, operator: str, *values: Value) -> Clause:
        return self.membership(name, operator, values)

    def membership(self, name: str, operator: str, values: tuple[Value, ...]) -> Clause:
        return predicate(name, " ".join(operator.lower().split()), values)

    def identity(self, name: str, operator: str, constant: str) -> Clause:
        values = () if constant.lower() == "null" else (Value(constant.lower(), quoted=False),)
        return self.membership(name, operator, values)

    def items(self, *values: Value) -> tuple[Value, ...]:
        return values

    def name(self, token: Token) -> str:
        return self.value(token).text

    def value(self, token: Token) -> Value:
        if token.type in ("NAME", "WORDS"):
            return Value(str(token), quoted=False)
        return Value(token[1:-1].replace(2 * token[0], token[0]), quoted=True)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Clauses(), maybe_placeholders=False)


def parse(text: str) -> Clause:
    """Read one condition."""
    try:
        clause = _parser().parse(text)
    except UnexpectedCharacters as error:
        raise _refusal(text, error.pos_in_stream, error.allowed) from None
    except UnexpectedToken as error:
        at_end = error.token.type == "$END"
        raise _refusal(text, None if at_end else error.token.start_pos, error.expected) from None
    assert isinstance(clause, Clause)
    return clause


def _refusal(text: str, place: int | None, expected: set[str]) -> ArgumentError:
    advice = next((words for terminal, words in _ADVICE.items() if terminal in expected), None)
    if place is None:
        where, advice = "at its end", advice or "A bracket is not closed, or `between` lacks its `and`."
    else:
        where = f"at character {place + 1}, {text[place]!r}"
        if text[place] in "'\"`" and "QUOTED" in expected:
            advice = "That quote is not closed. Write a quote inside quotes twice."
    shown = f" {text!r}" if len(text) <= _SHOWN else ""
    advice = advice or "Join conditions by `and` or `or`, and put a value with such characters in quotes."
    return ArgumentError(f"Cannot read the condition{shown} {where}. {advice}")
