import random

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from groupcap.training.scores import metrics
from groupcap.training.scores.metrics import score


@pytest.mark.parametrize(
    ("caption", "accuracy", "edits"),
    [
        ("woman with straw hat", 75, 1),
        ("woman with hat", 50, 1),
        ("Woman with cowboy hat.", 100, 0),
        ("young woman with cowboy hat", 0, 1),
        (None, 0, 4),
    ],
)
def test_word_accuracy_is_the_papers_footnote(caption, accuracy, edits):
    scores = score([caption] * 2, ["woman with cowboy hat"] * 2)
    assert (scores["word_acc"], scores["wer"], scores["wer_per_word"]) == (
        accuracy,
        edits,
        edits / 4,
    )


@pytest.mark.parametrize("seed", range(10))
def test_scores_equal_those_of_the_coco_evaluation(seed):
    rng, vocabulary = random.Random(seed), ["black", "dog", "man", "in", "on", "t-shirt"]

    def phrases(shortest, longest):
        return [
            " ".join(rng.choices(vocabulary, k=rng.randint(shortest, longest))) for _ in range(60)
        ]

    captions, labels = phrases(0, 4 + seed % 4), phrases(1, 5)
    sides = [{n: [text] for n, text in enumerate(side)} for side in (labels, captions)]
    bleu = Bleu(2).compute_score(*sides, verbose=0)[0]
    expected = {
        "bleu1": bleu[0],
        "bleu2": bleu[1],
        "rouge_l": Rouge().compute_score(*sides)[0],
        "cider": Cider().compute_score(*sides)[0],
    }
    scores = score(captions, labels)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_meteor_without_java_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Java" in metrics.why_unavailable()
