import itertools

import numpy as np
import pytest
import torch

from groupcap.captioners.architecture import Architecture, SearchOptions
from groupcap.captioners.barred import Barred
from groupcap.captioners.base import GroupBatch
from groupcap.captioners.network import GroupEncoder, Network, SelfAttention
from groupcap.captioners.search import BarredTokens, Hypothesis, beam_search, by_consensus
from groupcap.captioners.trained import TrainedCaptioner
from groupcap.captioners.vocabulary import Vocabulary

VOCABULARY = Vocabulary(["dog", "in", "snow"])


def small(block="norm"):
    torch.manual_seed(0)
    return Architecture(width=8, hidden=16, block=block)


def opinionated_network(block="norm"):
    network = Network(12, len(VOCABULARY), small(block)).double().eval().requires_grad_(False)
    network.decode.output.weight *= 20
    return network


def test_the_literal_block_is_the_papers_equations():
    block, images = SelfAttention(small("literal")), torch.randn(5, 8)
    weights, biases = block.query_key_value.weight.chunk(3), block.query_key_value.bias.chunk(3)
    q, k, v = (images @ w.T + b for w, b in zip(weights, biases, strict=True))
    v = v + torch.softmax(q @ k.T / 8**0.5, dim=1) @ v
    first, _, second = block.feed_forward
    expected = v + second(first(v).clamp(min=0))
    torch.testing.assert_close(block(images[None], torch.ones(1, 5, dtype=bool))[0], expected)


def test_contrast_subtracts_what_all_images_have_in_common():
    encoder, images = GroupEncoder(small()), torch.randn(5, 8)

    def summary(block, rows):
        return block(rows[None], torch.ones(1, len(rows), dtype=bool))[0].mean(0)

    target, reference = (
        summary(encoder.within_side, images[:2]),
        summary(encoder.within_side, images[2:]),
    )
    common = summary(encoder.over_all, images)
    found = encoder(images, torch.tensor([[0, 1]]), torch.tensor([[2, 3, 4]]))[0]
    torch.testing.assert_close(
        found, torch.cat([target, reference, target - common, reference - common])
    )


@pytest.mark.parametrize("block", ["norm", "literal"])
def test_order_and_padding_never_change_a_caption(block):
    captioner = TrainedCaptioner(
        opinionated_network(block), VOCABULARY, SearchOptions(max_words=4), Barred([])
    )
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


@pytest.mark.parametrize("barred", [[], ["snow"], ["dog in", "snow snow dog"]])
def test_a_wide_beam_ranks_every_phrase_that_is_not_barred_as_the_network_does(barred):
    network, groups = opinionated_network(), torch.randn(4, 32).double()
    phrases = [
        " ".join(p) for n in (1, 2, 3) for p in itertools.product(VOCABULARY.words, repeat=n)
    ]
    phrases = [phrase for phrase in phrases if not any(words in phrase for words in barred)]
    beams = beam_search(
        network.decode,
        groups,
        SearchOptions(beam=50, max_words=3),
        BarredTokens(Barred(barred), VOCABULARY),
    )
    for group, beam in zip(groups, beams, strict=True):
        surprise = network.decode.surprise(
            group.expand(len(phrases), -1), VOCABULARY.encode(phrases)
        )
        truth = dict(zip(phrases, (-surprise).tolist(), strict=True))
        found = {VOCABULARY.decode(tokens): score for tokens, score in beam}
        assert found == pytest.approx(truth)
        assert list(found) == sorted(truth, key=lambda p: -truth[p])


def test_consensus_prefers_two_near_twins_to_one_likelier_phrase():
    odd, twin, other_twin = [9, 1], [1, 2, 3], [1, 2, 4]
    chances = [(odd, 0.35), (twin, 0.31), (other_twin, 0.3)]
    beam = [Hypothesis(tokens, np.log(chance)) for tokens, chance in chances]
    assert [found.tokens for found in by_consensus(beam)] == [twin, other_twin, odd]
