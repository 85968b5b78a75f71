"""Fit a captioner's confidence, and its test for unfamiliar photos, to validation groups."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from groupcap.captioners.network.beam_search import Vocabulary
from groupcap.captioners.network.captioner import TrainedCaptioner
from groupcap.captioners.network.confidence import Calibration, directions, likeness
from groupcap.storage.scratch import batched
from groupcap.training.data import TrainingData, irregular_shape
from groupcap.training.dataset.pools import REFERENCES, TARGETS, Example, Images, Shape

# ---- Which words people used about each image. They train the word detector and judge captions.


class ImageWords:
    """A sparse matrix of images by the words of a network's vocabulary."""

    def __init__(self, words: pa.ChunkedArray, vocabulary: Vocabulary, training: Images) -> None:
        self._vocabulary = vocabulary
        found = pc.index_in(pc.list_flatten(words), pa.array(vocabulary.words))
        images = pc.list_parent_indices(words).filter(found.is_valid()).to_numpy()
        cells = np.ones(len(images), bool), (images, found.drop_null().to_numpy() + 1)
        self._matrix = csr_array(cells, shape=(len(words), len(vocabulary)))
        self.frequency: NDArray[np.float64] = self._matrix[training].mean(0)  # by token

    def of(self, images: np.ndarray) -> NDArray[np.bool_]:
        """Whether each word was used about each of these images, as (images, words)."""
        return self._matrix[images].toarray()

    def is_grounded(self, phrase: str, group: Example) -> bool:
        """Whether the share of targets that it fits is at least 0.5 above that of references."""
        claims = [token for token in self._vocabulary.tokens(phrase) if self.frequency[token]]
        fits = self.of(np.concatenate([group.targets, group.references]))[:, claims].all(1)
        in_targets, in_references = np.split(fits, [len(group.targets)])
        reference_share = in_references.sum() / max(1, len(in_references))
        return bool(len(in_targets) and in_targets.mean() - reference_share >= 0.5)


# ---- Fit a captioner's confidence, and its test for unfamiliar photos, to validation groups.

_GROUPS = 600  # of each kind: ordinary, of other sizes, and with random targets
_PROTOTYPES = 256
_IMAGES_A_PROTOTYPE = 10  # at least, on average
_LOW_CONFIDENCE_SHARE, _UNFAMILIAR_SHARE = 0.08, 0.03  # of ordinary groups
_HIGHEST_THRESHOLD = 0.5  # of low confidence, so that an accurate model flags fewer captions


def calibrate(captioner: TrainedCaptioner, data: TrainingData, image_words: ImageWords) -> None:
    """Set the captioner's `prototypes` and `calibration`.

    A dataset with no validation groups is calibrated on its training groups, which makes the
    captioner overconfident.
    """
    split = "validation" if data.dataset.pools["validation"] else "train"
    pools, unrelated = data.dataset.pools[split], data.dataset.members(split)
    rng = np.random.default_rng(0)
    ordinary = [
        Example(pool.phrase, pool.draw_targets(TARGETS, rng), pool.draw_references(REFERENCES, rng))
        for pool in (pools[n] for n in rng.integers(len(pools), size=_GROUPS))
    ]
    irregular = [irregular_shape(rng).cut(group, unrelated, rng) for group in ordinary]
    shapes = (Shape(references=n, noise=TARGETS) for n in rng.choice([0, REFERENCES], _GROUPS))
    mixed = [
        shape.cut(group, unrelated, rng) for shape, group in zip(shapes, ordinary, strict=True)
    ]
    ordinary = data.usable(ordinary)

    captioner.prototypes = _prototypes(data.training_sample())
    captioner.calibration = _regression(
        captioner, data, image_words, ordinary + data.usable(irregular + mixed)
    )
    confidences = [best.confidence for best in data.described(captioner, ordinary)]
    captioner.calibration = replace(
        captioner.calibration,
        low_confidence=round(
            min(float(np.quantile(confidences, _LOW_CONFIDENCE_SHARE)), _HIGHEST_THRESHOLD), 4
        ),
        least_likeness=_least_likeness(captioner.prototypes, data, ordinary),
    )


def _prototypes(sample: np.ndarray) -> np.ndarray:
    """Rounded as they will be stored, so that the limits fit the stored ones."""
    points = directions(sample).astype(np.float32)
    count = max(
        1, min(_PROTOTYPES, len({point.tobytes() for point in points}) // _IMAGES_A_PROTOTYPE)
    )
    clusters = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0).fit(points)
    return normalize(clusters.cluster_centers_).astype(np.float64)


def _regression(
    captioner: TrainedCaptioner, data: TrainingData, image_words: ImageWords, groups: list[Example]
) -> Calibration:
    """Fit a logistic regression from a caption's evidence to the chance that it is grounded."""
    evidence, truths = [], []
    for batch in batched(groups, 256):
        found = captioner.rank(data.batch(batch))
        evidence.append(np.stack(found.evidence, axis=-1)[:, 0])
        truths += [
            image_words.is_grounded(own[0], group)
            for own, group in zip(found.texts, batch, strict=True)
        ]
    points = np.concatenate(evidence)
    # The regression needs both classes, so the mean point is added once as right, once as wrong.
    typical = [points.mean(0)] * 2
    fitted = LogisticRegression(max_iter=1000).fit([*points, *typical], [*truths, True, False])
    return Calibration(tuple(fitted.coef_[0].tolist()), float(fitted.intercept_[0]))


def _least_likeness(
    prototypes: np.ndarray, data: TrainingData, groups: list[Example]
) -> tuple[float, ...]:
    """The likeness to the training images below which a group is unfamiliar, for each group size.

    Each size has its own limit, because the mean of a few targets varies more than that of many.
    """
    alike = [likeness(data.features[group.targets], prototypes) for group in groups]
    return tuple(
        float(np.quantile([values[:count].mean() for values in alike], _UNFAMILIAR_SHARE))
        for count in range(1, TARGETS + 1)
    )
