"""The model hub -> this machine's caches, so that later jobs here need no internet."""

import importlib.util

from groupcap.commands import takes
from groupcap.commands.models import resolve_model
from groupcap.encoders.conversion import converted
from groupcap.encoders.encoder import ENCODERS, SIGLIP
from groupcap.options import PrefetchOptions
from groupcap.progress import Stopwatch, log
from groupcap.storage.files import Location
from groupcap.summaries import PrefetchSummary
from groupcap.training.parser import spacy_model


@takes(PrefetchOptions)
def prefetch(options: PrefetchOptions) -> PrefetchSummary:
    """Download and convert what captioning with `model` needs, or else what any command needs."""
    clock, model = Stopwatch(), options.model
    fetched: dict[str, Location] = {}
    for encoder in ENCODERS.values() if model is None else [resolve_model(model).encoder]:
        log.info(f"fetching {encoder.name}")
        fetched[f"{encoder.name} weights"] = encoder.weights()
        for each in encoder.variants():
            fetched[f"{each.title} for CPUs"] = converted(each)[0].parent
        if encoder.name == SIGLIP.name:
            fetched["siglip tokenizer"] = SIGLIP.download("tokenizer.json")  # for --phrases
    if model is None and importlib.util.find_spec("spacy"):
        log.info("fetching spaCy's English model")
        fetched["spacy"] = spacy_model.ensure()
    return PrefetchSummary(
        fetched={name: str(place) for name, place in fetched.items()},
        seconds=clock.seconds(),
    )
