"""Beam search over a batch of groups at once. Shapes: B groups, K beams, V words."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from groupcap.captioners.barred import Barred
from groupcap.captioners.network.network import DecoderState, Floats, Network, Rows, SearchOptions
from groupcap.errors import InputError

# ---- The words that a trained network can say.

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


# ---- Beam search over a batch of groups at once. Shapes: B groups, K beams, V words.


class Hypothesis(NamedTuple):
    tokens: list[int]
    log_probability: float


class BarredTokens:
    """Which words may not come next, so that a barred phrase never takes a place in the beam."""

    def __init__(self, barred: Barred, vocabulary: Vocabulary) -> None:
        self._barred, self._vocabulary = barred, vocabulary
        tokens = dict(enumerate(vocabulary.words, 1))
        self._always = [token for token, word in tokens.items() if barred.count(word)]
        if len(self._always) == len(tokens):
            raise InputError("every word that the model knows is barred")
        self._openers = {token for token, word in tokens.items() if barred.may_start(word)}
        self._closers = [token for token, word in tokens.items() if barred.may_end(word)]
        self._after = lru_cache(65_536)(self._barred_after)

    def mask(self, gains: Floats, phrases: Rows) -> None:
        """Set the barred next words to -inf in (rows, V) `gains`, given (rows, length) phrases."""
        gains[:, self._always] = -math.inf
        for row, phrase in enumerate(phrases.tolist()):
            start = next((n for n, token in enumerate(phrase) if token in self._openers), None)
            if start is not None and phrase[-1] != BOUNDARY:
                first = max(1, start - 1)  # the word before it matters too: "in black"
                gains[row, self._after(tuple(phrase[first:]))] = -math.inf

    def _barred_after(self, phrase: tuple[int, ...]) -> list[int]:
        decode = self._vocabulary.decode
        return [token for token in self._closers if self._barred.count(decode([*phrase, token]))]


def beam_search(
    network: Network, groups: Floats, options: SearchOptions, barred: BarredTokens
) -> list[list[Hypothesis]]:
    """Each group's K likeliest phrases, the likeliest first.

    A phrase that has ended stays in the beam with its score unchanged. So a group's result does not
    depend on how long the others in its batch go on.
    """
    count, width = len(groups), options.beam
    state = DecoderState(*(part.repeat(width, 0) for part in network.start(groups)))
    first_row = width * np.arange(count)[:, None]
    tokens = np.full((count * width, 1), BOUNDARY)  # (B * K, length so far)
    scores = np.full((count, width), -math.inf)
    scores[:, 0] = 0  # the beams are all alike at first, so only one counts
    ended = np.zeros(len(tokens), bool)

    for length in range(options.max_words + 1):
        gains, state = network.next_words(tokens[:, -1], state)  # (B * K, V)
        barred.mask(gains, tokens)
        gains[np.arange(len(gains)), tokens[:, -1]] = -math.inf  # no word follows itself
        if length == 0:
            gains[:, BOUNDARY] = -math.inf
        if length == options.max_words:
            gains[:, BOUNDARY + 1 :] = -math.inf
        gains[ended] = -math.inf
        gains[ended, BOUNDARY] = 0

        scores, choices = _highest((scores.reshape(-1, 1) + gains).reshape(count, -1), width)
        parents = (first_row + choices // gains.shape[1]).ravel()
        latest = (choices % gains.shape[1]).ravel()
        tokens = np.column_stack([tokens[parents], latest])
        state = DecoderState(*(part[parents] for part in state))
        ended = latest == BOUNDARY
        if ended.all():
            break

    phrases = tokens.reshape(count, width, -1).tolist()
    return [
        [
            Hypothesis([token for token in row if token != BOUNDARY], score)
            for row, score in zip(*beam, strict=True)
            if score > -math.inf
        ]
        for beam in zip(phrases, scores.tolist(), strict=True)
    ]


def _highest(values: Floats, count: int) -> tuple[Floats, Rows]:
    """Each row's largest values and their places, the largest first."""
    places = np.argpartition(-values, count - 1)[:, :count]
    order = np.argsort(-np.take_along_axis(values, places, 1), kind="stable")
    places = np.take_along_axis(places, order, 1)
    return np.take_along_axis(values, places, 1), places


def by_vote(phrases: list[Hypothesis]) -> list[Hypothesis]:
    """Rank phrases by count, then by likelihood. Each one's probability is its share of votes."""
    votes = Counter(
        tuple(each.tokens) for each in sorted(phrases, key=lambda p: -p.log_probability)
    )
    return [Hypothesis([*tokens], math.log(n / len(phrases))) for tokens, n in votes.most_common()]
