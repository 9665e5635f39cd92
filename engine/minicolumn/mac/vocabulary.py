"""The tokens that a mac knows, and the parts in which they are stored."""

import copy
import json
from collections.abc import Iterable

import numpy as np
import sqlalchemy as sa

from minicolumn.arrays import Codes
from minicolumn.store import indexes

Token = str | int

PART_CHARACTERS = 2**20  # a part ends with the token that takes it past this


class Vocabulary:
    """Tokens, numbered from 1 as they first appear. The number 7 and the text "7" are one token."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.are_integers = True  # whether all tokens are numbers that fit 64 bits
        self._numbers: dict[str, int] = {}
        self._last_part = 0  # the place of its first token

    def __contains__(self, token: Token) -> bool:
        return str(token) in self._numbers

    def copy(self) -> "Vocabulary":
        other = copy.copy(self)
        other.tokens, other._numbers = self.tokens.copy(), self._numbers.copy()
        return other

    def extend(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            if (text := str(token)) not in self._numbers:
                self.tokens.append(text if isinstance(token, str) else int(token))
                self._numbers[text] = len(self.tokens)
                self.are_integers &= not isinstance(token, str) and abs(int(token)) < 2**63

    def numbers(self, tokens: Iterable[Token], unknown: int) -> Codes:
        return np.array([self._numbers.get(str(token), unknown) for token in tokens], np.int32)

    @classmethod
    def load(cls, connection: sa.Connection, index_id: int) -> "Vocabulary":
        """Read the parts. Each is a JSON list, named for the number of tokens before it."""
        vocabulary = cls()
        while part := indexes.read_part(connection, index_id, _part_name(len(vocabulary.tokens))):
            vocabulary._last_part = len(vocabulary.tokens)
            vocabulary.extend(json.loads(part))
            if len(vocabulary.tokens) == vocabulary._last_part:
                break  # the part is damaged, as the count of tokens will show
        return vocabulary

    def save(self, connection: sa.Connection, index_id: int) -> None:
        """Write the last stored part again, and the new ones after it."""
        first, characters = self._last_part, 0
        for end in range(first + 1, len(self.tokens) + 1):
            characters += len(str(self.tokens[end - 1])) + 1
            if characters >= PART_CHARACTERS or end == len(self.tokens):
                part = json.dumps(self.tokens[first:end]).encode()
                indexes.write_part(connection, index_id, _part_name(first), part)
                self._last_part, first, characters = first, end, 0


def _part_name(first: int) -> str:
    return f"tokens {first}" if first else "tokens"
