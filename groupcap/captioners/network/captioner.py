"""Caption groups with a trained network. Shapes: B groups, K phrases a group."""

import itertools
import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import PADDING, Candidate, GroupBatch
from groupcap.captioners.network.beam_search import (
    BarredTokens,
    Hypothesis,
    Vocabulary,
    beam_search,
    by_vote,
)
from groupcap.captioners.network.confidence import Calibration, Evidence, fits, likeness
from groupcap.captioners.network.network import (
    Architecture,
    Floats,
    Images,
    Network,
    Rows,
    SearchOptions,
)
from groupcap.captioners.wording import Phrase


class Ranking(NamedTuple):
    texts: list[list[str]]  # the best first; a group may have fewer than K
    evidence: Evidence
    covers: Rows  # (B, K)
    support: Floats  # (B, K, most targets): the log of the chance that it is true of each
    likeness: Floats  # (B,) of the targets to the training images
    n_targets: Rows  # (B,)


class TrainedCaptioner:
    def __init__(
        self, network: Network, vocabulary: Vocabulary, search: SearchOptions, barred: Barred
    ) -> None:
        self.network = network
        self.vocabulary = vocabulary
        self.search = search
        self.barred = barred
        self._barred_tokens = BarredTokens(barred, vocabulary)
        self.calibration = Calibration()
        self.prototypes = np.zeros_like(network.weights["whiten.mean"])[None]

    @classmethod
    def load(cls, config: dict[str, Any], weights: bytes, barred: Barred) -> Self:
        vocabulary, tensors = Vocabulary(config["vocabulary"]), safetensors.numpy.load(weights)
        prototypes = tensors.pop("prototypes")
        network = Network(tensors, Architecture(**config["architecture"]))
        captioner = cls(network, vocabulary, SearchOptions(**config["search"]), barred)
        captioner.calibration = Calibration(**config["calibration"])
        captioner.prototypes = prototypes.astype(np.float64)
        return captioner

    def dump(self) -> tuple[dict[str, Any], bytes]:
        """The config and the weights, in the form that `load` takes."""
        config = {
            "architecture": asdict(self.network.config),
            "search": asdict(self.search),
            "calibration": asdict(self.calibration),
            "vocabulary": self.vocabulary.words,
        }
        tensors = self.network.weights | {"prototypes": self.prototypes}
        return config, safetensors.numpy.save(
            {name: np.ascontiguousarray(t, np.float32) for name, t in tensors.items()}
        )

    @property
    def subjects(self) -> list[str]:
        return self.vocabulary.words

    @property
    def low_confidence(self) -> float:
        return self.calibration.low_confidence

    def describe(self, batch: GroupBatch) -> list[list[Candidate]]:
        found = self.rank(batch)
        confidence = self.calibration.confidence(found.evidence, found.likeness, found.n_targets)
        confidence = np.minimum.accumulate(
            confidence, 1
        )  # no alternative is surer than the caption
        parts = (part.tolist() for part in (confidence, found.covers, found.support))
        return [
            [
                Candidate(Phrase.split(text), chance, cover, support[:count])
                for text, chance, cover, support in zip(*group, strict=False)
            ]
            for count, *group in zip(found.n_targets.tolist(), found.texts, *parts, strict=True)
        ]

    def rank(self, batch: GroupBatch) -> Ranking:
        """The decoder proposes phrases, and the word detector weighs them photo by photo."""
        targets, references = batch.targets, batch.references
        images = self.network.images(batch.features)
        beams = self._proposals(images, targets, references)
        texts = [[self.vocabulary.decode(found.tokens) for found in beam] for beam in beams]
        phrases, log_probability = self._as_arrays(beams, texts)
        target_fits, reference_fits = (
            fits(self.network, Images.at(side, images), phrases) for side in (targets, references)
        )
        n_targets, alone = (
            (targets != PADDING).sum(1),
            (references == PADDING).all(1, keepdims=True),
        )
        evidence = Evidence(
            log_probability,
            in_all_targets=target_fits.mean_log(),
            target_share=target_fits.share(),
            reference_share=reference_fits.share(),
            alone=alone * np.ones_like(log_probability),
            fewness=np.ones_like(log_probability) / n_targets.clip(min=1)[:, None],
        )
        order = np.argsort(-self._merits(evidence), kind="stable")
        alike = likeness(batch.features, self.prototypes)[:, None]
        return Ranking(
            [
                [own[k] for k in row[: len(own)]]
                for own, row in zip(texts, order.tolist(), strict=True)
            ],
            Evidence(*(np.take_along_axis(part, order, 1) for part in evidence)),
            np.take_along_axis(target_fits.best(), order, 1),
            np.take_along_axis(target_fits.logs, order[..., None], 1),
            Images.at(targets, alike).pooled()[:, 0],
            n_targets,
        )

    def beams(self, groups: Floats) -> list[list[Hypothesis]]:
        return beam_search(self.network, groups, self.search, self._barred_tokens)

    def _proposals(self, images: Floats, targets: Rows, references: Rows) -> list[list[Hypothesis]]:
        if not self.network.config.parts.per_image:
            return self.beams(self.network.groups(images, targets, references))
        present = targets != PADDING
        alone = targets[present][:, None]
        firsts = (beam[0] for beam in self.beams(self.network.groups(images, alone, alone[:, :0])))
        return [by_vote(list(itertools.islice(firsts, n))) for n in present.sum(1).tolist()]

    def _as_arrays(
        self, beams: list[list[Hypothesis]], texts: list[list[str]]
    ) -> tuple[Rows, Floats]:
        """(B, K, L) words and (B, K) log-probabilities. A short beam is filled up with -inf."""
        width = max(map(len, beams))
        filled = [text for own in texts for text in own + [""] * (width - len(own))]
        scores = [
            [found.log_probability for found in beam] + [-math.inf] * (width - len(beam))
            for beam in beams
        ]
        phrases = self.vocabulary.encode(filled).reshape(len(beams), width, -1)
        return phrases, np.array(scores)

    def _merits(self, evidence: Evidence) -> Floats:
        """Each phrase's score for ranking, as `SearchOptions` defines it.

        A group with no references is ranked by log-probability alone. Truth of the targets, with no
        contrast to balance it, would favour the vaguest phrase.
        """
        truth = self.search.truth * evidence.in_all_targets
        commonness = self.search.contrast * np.log(evidence.reference_share.clip(min=1e-12))
        return evidence.log_probability + (1 - evidence.alone) * (truth - commonness)


# ---- A look inside a trained network, at one group: the paper's table 4 and figure 5.


@dataclass(frozen=True)
class Explanation:
    """A field is None if the model's variant lacks that part."""

    caption: str
    confidence: float
    from_group: str  # the likeliest phrase with the contrast vectors set to zero
    from_contrast: str | None  # and with the group vectors set to zero
    targets: list[str]  # those that could be read, in the order of `attention`
    attention: list[list[float]] | None  # a row is the attention that one target pays; it sums to 1


def explained(captioner: TrainedCaptioner, group: GroupBatch, names: list[str]) -> Explanation:
    network = captioner.network
    images = network.images(group.features)
    vector = network.groups(images, group.targets, group.references)
    is_group = np.arange(vector.shape[1]) < 2 * network.config.width
    halves = captioner.beams(np.vstack([vector * is_group, vector * ~is_group]))
    from_group, from_contrast = (captioner.vocabulary.decode(beam[0].tokens) for beam in halves)
    attention = None
    if network.config.parts.within:
        weights, _ = network.attend("encode.within_side", Images.at(group.targets, images))
        attention = weights[0].tolist()
    best = captioner.describe(group)[0][0]
    return Explanation(
        caption=best.text,
        confidence=round(best.confidence, 4),
        from_group=from_group,
        from_contrast=from_contrast if network.config.parts.differences else None,
        targets=names,
        attention=attention,
    )
