"""The paper's metrics, for one label a caption.

BLEU, ROUGE-L and CIDEr follow the conventions of the COCO caption evaluation (pycocoevalcap),
which papers report, and are tested equal to it.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz.distance import LCSseq, Levenshtein

Words = list[str]
Pairs = Sequence[tuple[Words, Words]]  # caption, label
_Grams = Counter[tuple[str, ...]]

# The direction in which each of `score`'s figures improves.
BETTER = dict.fromkeys(["word_acc", "cider", "bleu1", "bleu2", "rouge_l"], 1) | dict.fromkeys(
    ["wer", "wer_per_word"], -1
)


def words(text: str | None) -> Words:
    return re.findall(r"\w+(?:['-]\w+)*", (text or "").lower())


def score(captions: Sequence[str | None], labels: Sequence[str]) -> dict[str, float]:
    """Every metric but METEOR. A missing caption counts as one with no words."""
    pairs = [
        (words(caption), words(label)) for caption, label in zip(captions, labels, strict=True)
    ]
    edits = sum(Levenshtein.distance(caption, label) for caption, label in pairs)
    return {
        "word_acc": 100 * fmean(word_accuracy(*pair) for pair in pairs),
        "cider": cider(pairs),
        "wer": edits / len(pairs),  # the paper's WER is above 1, so it seems to be this
        "wer_per_word": edits / sum(len(label) for _, label in pairs),
        "bleu1": bleu(pairs, 1),
        "bleu2": bleu(pairs, 2),
        "rouge_l": fmean(rouge_l(*pair) for pair in pairs),
    }


def word_accuracy(caption: Sequence[object], label: Sequence[object]) -> float:
    """The share of positions that agree, out of the longer phrase's (the paper's footnote 5)."""
    agreed = sum(ours == theirs for ours, theirs in zip(caption, label, strict=False))
    return agreed / max(len(caption), len(label))


def bleu(pairs: Pairs, order: int) -> float:
    """Over the whole corpus: the geometric mean of n-gram precisions, less for brevity."""
    precision = 1.0
    for n in range(1, order + 1):
        grams = [(_grams(caption, n), _grams(label, n)) for caption, label in pairs]
        matched = sum((ours & theirs).total() for ours, theirs in grams)
        if not matched:
            return 0.0
        precision *= matched / sum(ours.total() for ours, _ in grams)
    said, wanted = (sum(map(len, side)) for side in zip(*pairs, strict=True))
    return precision ** (1 / order) * math.exp(min(0, 1 - wanted / said))


def rouge_l(caption: Words, label: Words, beta: float = 1.2) -> float:
    """The F-measure of the longest common subsequence."""
    common = LCSseq.similarity(caption, label)
    return (1 + beta**2) * common / (len(caption) + beta**2 * len(label))


def cider(pairs: Pairs, sigma: float = 6.0) -> float:
    """CIDEr-D: the clipped cosine of TF-IDF vectors of 1- to 4-grams, less for unequal length."""
    total = 0.0
    for n in range(1, 5):
        labels_with = Counter(gram for _, label in pairs for gram in _grams(label, n))
        for caption, label in pairs:
            ours, theirs = (
                _tf_idf(_grams(side, n), labels_with, len(pairs)) for side in (caption, label)
            )
            overlap = sum(
                min(ours.get(gram, 0), weight) * weight for gram, weight in theirs.items()
            )
            if overlap:
                cosine = overlap / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
                total += cosine * math.exp(-((len(caption) - len(label)) ** 2) / (2 * sigma**2))
    return 10 * total / (4 * len(pairs))


def _grams(phrase: Words, n: int) -> _Grams:
    return Counter(tuple(phrase[start : start + n]) for start in range(len(phrase) - n + 1))


def _tf_idf(grams: _Grams, labels_with: _Grams, labels: int) -> dict[tuple[str, ...], float]:
    return {gram: n * math.log(labels / max(1, labels_with[gram])) for gram, n in grams.items()}
