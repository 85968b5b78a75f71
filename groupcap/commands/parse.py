"""Captions -> scene graphs -> phrases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from groupcap.options import Resources
from groupcap.runtime.workers import Workers
from groupcap.storage.scratch import batched
from groupcap.training.dataset.phrases import phrases
from groupcap.training.dataset.scene_graphs import parse_captions
from groupcap.training.parser import spacy_model

_WORTH_A_CLUSTER = 20_000  # captions; fewer are done sooner than Ray could start and share them
_WAVE = 1_000_000
_BLOCK = 1000


@dataclass(frozen=True)
class ParsedCaption:
    caption: str
    tuples: list[list[str]]  # each [object, attribute] or [subject, relation, object]
    phrases: list[str]


def parse(captions: Iterable[str]) -> Iterator[ParsedCaption]:
    """Each caption's scene graph, and the phrases that `build` would take from it, in order."""
    spacy_model.ensure()
    for wave in batched([captions] if isinstance(captions, str) else captions, _WAVE):
        yield from _parse(wave) if len(wave) < _WORTH_A_CLUSTER else _parse_on_ray(wave)


def _parse(captions: list[str]) -> list[ParsedCaption]:
    return [
        ParsedCaption(caption, graph.tuples, [phrase.text for phrase in phrases(graph)])
        for caption, graph in zip(captions, parse_captions(captions), strict=True)
    ]


def _parse_on_ray(captions: list[str]) -> Iterator[ParsedCaption]:
    with Workers(Resources(), on_ray=True) as workers:
        for parsed in workers.map(_parse, batched(captions, _BLOCK)):
            yield from parsed
