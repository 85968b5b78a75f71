"""The words that a trained network can say."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

BOUNDARY = 0  # the token before a phrase's first word and after its last
IGNORED = -100  # padding; PyTorch's losses skip it


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._token_of = {word: token for token, word in enumerate(self.words, 1)}

    @classmethod
    def of(cls, phrases: Iterable[str]) -> Self:
        return cls(sorted({word for phrase in phrases for word in phrase.split()}))

    def __len__(self) -> int:
        return len(self.words) + 1

    def covers(self, phrase: str) -> bool:
        return all(word in self._token_of for word in phrase.split())

    def tokens(self, phrase: str) -> list[int]:
        return [self._token_of[word] for word in phrase.split()]

    def encode(self, phrases: Sequence[str]) -> NDArray[np.int64]:
        """(phrases, longest + 1): each phrase's words, BOUNDARY, then IGNORED."""
        rows = [[*self.tokens(phrase), BOUNDARY] for phrase in phrases]
        longest = max(map(len, rows))
        return np.array([row + [IGNORED] * (longest - len(row)) for row in rows])

    def decode(self, tokens: Iterable[int]) -> str:
        return " ".join(self.words[token - 1] for token in tokens)
