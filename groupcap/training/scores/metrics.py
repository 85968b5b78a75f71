"""The paper's metrics, where each caption has one label.

BLEU, ROUGE-L and CIDEr follow the conventions of the COCO caption evaluation (pycocoevalcap), which
papers report, and are tested equal to it.
"""

import importlib.util
import math
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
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
    means = {name: values.mean() for name, values in statistics(captions, labels).items()}
    return {name: float(value) for name, value in figures(means).items()}


def statistics(captions: Sequence[str | None], labels: Sequence[str]) -> dict[str, np.ndarray]:
    """Numbers for each caption, whose means give every metric. That makes a bootstrap cheap."""
    pairs = [
        (words(caption), words(label)) for caption, label in zip(captions, labels, strict=True)
    ]
    columns = {
        "accuracy": [word_accuracy(*pair) for pair in pairs],
        "cider": _cider(pairs),
        "edits": [Levenshtein.distance(*pair) for pair in pairs],
        "rouge_l": [_rouge_l(*pair) for pair in pairs],
        "label_words": [len(label) for _, label in pairs],
    }
    for n in (1, 2):
        grams = [(_grams(caption, n), _grams(label, n)) for caption, label in pairs]
        columns[f"caption_grams{n}"] = [ours.total() for ours, _ in grams]
        columns[f"matched{n}"] = [(ours & theirs).total() for ours, theirs in grams]
    return {name: np.array(values, np.float64) for name, values in columns.items()}


def figures(means: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The metrics, from the means of `statistics`. Each mean is a number, or an array of them."""
    unigrams, bigrams = (
        np.maximum(means[name], 1e-12) for name in ("caption_grams1", "caption_grams2")
    )
    precision1, precision2 = means["matched1"] / unigrams, means["matched2"] / bigrams
    brevity = np.exp(np.minimum(0, 1 - means["label_words"] / unigrams))
    return {
        "word_acc": 100 * means["accuracy"],
        "cider": means["cider"],
        "wer": means["edits"],  # the paper's WER is above 1, so it seems to be this
        "wer_per_word": means["edits"] / means["label_words"],
        "bleu1": brevity * precision1,
        "bleu2": brevity * np.sqrt(precision1 * precision2),
        "rouge_l": means["rouge_l"],
    }


def word_accuracy(caption: Sequence[object], label: Sequence[object]) -> float:
    """The share of positions that agree, out of the longer phrase's (the paper's footnote 5)."""
    agreed = sum(ours == theirs for ours, theirs in zip(caption, label, strict=False))
    return agreed / max(len(caption), len(label))


def _rouge_l(caption: Words, label: Words, beta: float = 1.2) -> float:
    """The F-measure of the longest common subsequence."""
    common = LCSseq.similarity(caption, label)
    return (1 + beta**2) * common / (len(caption) + beta**2 * len(label))


def _cider(pairs: Pairs, sigma: float = 6.0) -> list[float]:
    """CIDEr-D: the clipped cosine of TF-IDF vectors of 1- to 4-grams, less for unequal length."""
    scores = [0.0] * len(pairs)
    for n in range(1, 5):
        labels_with = Counter(gram for _, label in pairs for gram in _grams(label, n))
        for number, (caption, label) in enumerate(pairs):
            ours, theirs = (
                _tf_idf(_grams(side, n), labels_with, len(pairs)) for side in (caption, label)
            )
            overlap = sum(
                min(ours.get(gram, 0), weight) * weight for gram, weight in theirs.items()
            )
            if overlap:
                cosine = overlap / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
                penalty = math.exp(-((len(caption) - len(label)) ** 2) / (2 * sigma**2))
                scores[number] += 10 / 4 * cosine * penalty
    return scores


def _grams(phrase: Words, n: int) -> _Grams:
    return Counter(tuple(phrase[start : start + n]) for start in range(len(phrase) - n + 1))


def _tf_idf(grams: _Grams, labels_with: _Grams, labels: int) -> dict[tuple[str, ...], float]:
    return {gram: n * math.log(labels / max(1, labels_with[gram])) for gram, n in grams.items()}


# ---- METEOR, from the reference implementation, which is a Java program inside pycocoevalcap.


def why_unavailable() -> str | None:
    if importlib.util.find_spec("pycocoevalcap") is None:
        return "it needs groupcap's `meteor` extra, and Java"
    return None if shutil.which("java") else "it needs Java, and `java` is not on the PATH"


def meteor(captions: Sequence[str | None], labels: Sequence[str]) -> float:
    from pycocoevalcap.meteor.meteor import Meteor

    def numbered(texts: Sequence[str | None]) -> dict[int, list[str]]:
        return {number: [" ".join(words(text))] for number, text in enumerate(texts)}

    return Meteor().compute_score(numbered(labels), numbered(captions))[0]
