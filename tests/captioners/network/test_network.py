import itertools

import numpy as np
import pytest
import torch

from groupcap.captioners.barred import Barred
from groupcap.captioners.base import GroupBatch
from groupcap.captioners.network import network as trained
from groupcap.captioners.network.beam_search import (
    BarredTokens,
    Hypothesis,
    Vocabulary,
    beam_search,
    by_vote,
)
from groupcap.captioners.network.captioner import TrainedCaptioner
from groupcap.captioners.network.confidence import Calibration, fits
from groupcap.captioners.network.network import VARIANTS, Architecture, SearchOptions
from groupcap.training.layers import GroupEncoder, Images, Network, SelfAttention

VOCABULARY = Vocabulary(["dog", "in", "snow"])


def small(block="norm", variant="sa+contrast"):
    torch.manual_seed(0)
    return Architecture(width=8, hidden=16, block=block, variant=variant)


def opinionated_network(block="norm", variant="sa+contrast"):
    network = Network(12, len(VOCABULARY), small(block, variant))
    network = network.double().eval().requires_grad_(False)
    network.decode.output.weight *= 20
    network.detect.frequency[1:] = 0.3
    return network


def through(block, vectors, pairs=True):
    return block(Images(vectors[None], torch.ones(1, len(vectors), dtype=bool)), pairs).vectors[0]


def test_the_literal_block_is_the_papers_equations():
    block, images = SelfAttention(small("literal")), torch.randn(5, 8)
    weights, biases = block.query_key_value.weight.chunk(3), block.query_key_value.bias.chunk(3)
    q, k, v = (images @ w.T + b for w, b in zip(weights, biases, strict=True))
    v = v + torch.softmax(q @ k.T / 8**0.5, dim=1) @ v
    first, _, second = block.feed_forward
    expected = v + second(first(v).clamp(min=0))
    torch.testing.assert_close(through(block, images), expected)


@pytest.mark.parametrize("variant", sorted(set(VARIANTS) - {"per-image"}))
def test_each_variant_is_as_the_paper_describes_it(variant):
    encoder, images = GroupEncoder(small(variant=variant)), torch.randn(5, 8)
    ours, theirs, everything = images[:2], images[2:], images
    if variant.startswith("sa"):
        ours, theirs = through(encoder.within_side, ours), through(encoder.within_side, theirs)
    if variant in ("sa+contrast", "sa+contrast2"):
        everything = through(encoder.over_all, images)
    if variant == "attenall":
        marked = [encoder.across.mark_target(ours), encoder.across.mark_reference(theirs)]
        ours, theirs = through(encoder.across.block, torch.cat(marked)).split([2, 3])
    if variant in ("sa+ca", "sa+nca"):
        both = torch.cat([ours, -theirs if variant == "sa+nca" else theirs])
        between_sides = ~torch.block_diag(torch.ones(2, 2), torch.ones(3, 3)).bool()
        ours, theirs = through(encoder.across.block, both, between_sides).split([2, 3])
    t, r, c = ours.mean(0), theirs.mean(0), everything.mean(0)
    contrasts = {"contrast": [t - c, r - c], "contrast1": [t - r], "contrast2": [t - c]}
    expected = torch.cat([t, r, *contrasts.get(variant.rpartition("+")[2], [])])
    found = encoder(images, torch.tensor([[0, 1]]), torch.tensor([[2, 3, 4]]))[0]
    torch.testing.assert_close(found, expected)


every_kind = pytest.mark.parametrize(
    ("block", "variant"), [("literal", "sa+contrast"), *(("norm", name) for name in VARIANTS)]
)


@every_kind
def test_a_network_captions_with_the_numbers_that_it_was_trained_with(block, variant):
    network, features = opinionated_network(block, variant), torch.randn(6, 12).double()
    for values in network.encode.parameters():
        values += torch.randn_like(values) / 4  # or the norms would be no test
    network.whiten.fit(torch.randn(50, 12))
    sides = torch.tensor([[0, 1, 2], [3, -1, -1]]), torch.tensor([[4, 5], [-1, -1]])
    images, frozen = network.project(network.whiten(features)), network.frozen()
    ours = frozen.images(features.numpy())
    groups = frozen.groups(ours, *(side.numpy() for side in sides))
    np.testing.assert_allclose(groups, network.encode(images, *sides), atol=1e-9)
    chances = fits(frozen, trained.Images.at(np.arange(6)[None], ours), np.array([[[1, 3, 0]]]))
    expected = network.detect(images).sigmoid()[:, [1, 3]].prod(1)
    np.testing.assert_allclose(np.exp(chances.logs[0, 0]), expected)


@every_kind
def test_order_and_padding_never_change_a_caption(block, variant):
    captioner = TrainedCaptioner(
        opinionated_network(block, variant).frozen(),
        VOCABULARY,
        SearchOptions(max_words=4),
        Barred([]),
    )
    captioner.calibration = Calibration(weights=(0.1,) * 6)
    rng = np.random.default_rng(0)
    features = rng.normal(0, 9, (60, 12)).astype(np.float16)
    sizes = list(itertools.product([1, 2, 5, 20], [0, 1, 15, 30]))
    targets = [rng.choice(30, n, replace=False) for n, _ in sizes]
    references = [30 + rng.choice(30, n, replace=False) for _, n in sizes]
    together = captioner.describe(GroupBatch.gather(features, targets, references))
    assert len({tuple(each.text for each in found) for found in together}) > 3
    for ours, theirs, padded in zip(targets, references, together, strict=True):
        shuffled = rng.permutation(ours)
        (alone,) = captioner.describe(
            GroupBatch.gather(features, [shuffled], [rng.permutation(theirs)])
        )
        for one, other in zip(alone, padded, strict=True):
            assert (one.text, shuffled[one.cover]) == (other.text, ours[other.cover])
            assert one.confidence == pytest.approx(other.confidence, abs=1e-12)


def phrases_of(words, longest):
    """All in which no word follows itself, as in "sunglasses sunglasses"."""
    every = (p for n in range(longest) for p in itertools.product(words, repeat=n + 1))
    return [" ".join(p) for p in every if all(map(str.__ne__, p, p[1:]))]


@pytest.mark.parametrize("barred", [[], ["snow"], ["dog in", "snow in dog"]])
def test_a_wide_beam_ranks_every_phrase_that_is_not_barred_as_the_network_does(barred):
    network, groups = opinionated_network(), torch.randn(4, 32).double()
    phrases = phrases_of(VOCABULARY.words, 3)
    phrases = [phrase for phrase in phrases if not any(words in phrase for words in barred)]
    beams = beam_search(
        network.frozen(),
        groups.numpy(),
        SearchOptions(beam=50, max_words=3),
        BarredTokens(Barred(barred), VOCABULARY),
    )
    for group, beam in zip(groups, beams, strict=True):
        losses = network.decode.phrase_loss(
            group.expand(len(phrases), -1), torch.tensor(VOCABULARY.encode(phrases))
        )
        truth = dict(zip(phrases, (-losses).tolist(), strict=True))
        found = {VOCABULARY.decode(tokens): score for tokens, score in beam}
        assert found == pytest.approx(truth)
        assert list(found) == sorted(truth, key=lambda p: -truth[p])


def test_the_beam_holds_every_phrase_but_those_that_put_a_colour_on_a_person():
    vocabulary, barred = Vocabulary(["black", "in", "holding", "surfer"]), Barred.default()
    network = Network(12, len(vocabulary), small()).double().eval().requires_grad_(False)
    options, tokens = SearchOptions(beam=400, max_words=4), BarredTokens(barred, vocabulary)
    (beam,) = beam_search(network.frozen(), torch.randn(1, 32).numpy(), options, tokens)
    found = {vocabulary.decode(each.tokens) for each in beam}
    assert {"surfer in black", "in black holding surfer"} <= found
    assert not {"black surfer", "black holding surfer", "holding black surfer"} & found
    every = phrases_of(vocabulary.words, 4)
    assert found == {phrase for phrase in every if not barred.count(phrase)}


@pytest.mark.parametrize("token", [1, 2, 3])
def test_the_detector_puts_first_what_is_true_of_the_targets_and_not_of_the_references(token):
    network, features = opinionated_network(), torch.randn(2, 12).half()
    images = network.project(network.whiten(features))
    network.detect.evidence.weight[:] = torch.linalg.pinv(images) @ images.new_tensor([50, 50])
    network.detect.evidence.weight[token] = torch.linalg.pinv(images) @ images.new_tensor([50, -50])
    network.decode.output.weight /= 20
    captioner = TrainedCaptioner(
        network.frozen(), VOCABULARY, SearchOptions(max_words=1), Barred([])
    )
    (found,) = captioner.describe(GroupBatch.gather(features.numpy(), [[0]], [[1]]))
    assert found[0].text == VOCABULARY.decode([token])


def test_the_commonest_phrase_wins_a_vote_and_the_likeliest_a_tie():
    votes = [([1], -0.1), ([2], -3), ([3], -0.5), ([2], -4)]
    found = by_vote([Hypothesis(*vote) for vote in votes])
    assert [(tokens, np.exp(score)) for tokens, score in found] == [
        ([2], 0.5),
        ([1], 0.25),
        ([3], 0.25),
    ]
