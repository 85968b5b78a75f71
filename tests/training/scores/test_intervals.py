import pytest

from groupcap.training.scores.intervals import intervals, lead_interval
from groupcap.training.scores.metrics import score

LABELS = [f"word{number}" for number in range(400)]
HALF_RIGHT = [label if number % 2 else "other" for number, label in enumerate(LABELS)]


def test_an_interval_is_as_wide_as_a_coins():
    found, scores = intervals(HALF_RIGHT, LABELS), score(HALF_RIGHT, LABELS)
    assert found["word_acc"] == pytest.approx([50 - 4.9, 50 + 4.9], abs=0.5)
    assert all(low <= scores[name] <= high for name, (low, high) in found.items())


def test_more_groups_of_the_same_labels_narrow_nothing_and_too_few_labels_give_none():
    once = intervals(HALF_RIGHT, LABELS)["word_acc"]
    assert intervals(HALF_RIGHT * 3, LABELS * 3)["word_acc"] == pytest.approx(once)
    assert intervals(HALF_RIGHT[:4], LABELS[:4]) == {}


def test_a_lead_is_paired_and_positive_for_the_better_model():
    assert lead_interval(HALF_RIGHT, HALF_RIGHT, LABELS, "cider") == [0, 0]
    assert lead_interval(LABELS, HALF_RIGHT, LABELS, "wer")[0] > 0
