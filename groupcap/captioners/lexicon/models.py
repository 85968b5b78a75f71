"""Lexicons as models: the built-in one, and any of them with a user's own phrases."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from groupcap import home
from groupcap.captioners.lexicon.confidence import Calibration
from groupcap.captioners.lexicon.embeddings import SHIPPED, Embeddings
from groupcap.captioners.lexicon.entries import Entries, Noun
from groupcap.captioners.lexicon.names import Names
from groupcap.captioners.lexicon.naming import Naming
from groupcap.captioners.lexicon.scoring import Scoring
from groupcap.captioners.model import Model
from groupcap.captioners.wording import Phrase
from groupcap.encoders.encoder import SIGLIP
from groupcap.errors import InputError
from groupcap.progress import log
from groupcap.storage import files


def built_in() -> Model:
    config = {
        "scoring": asdict(Scoring()),
        "naming": asdict(Naming()),
        "calibration": asdict(Calibration()),
        **Entries.shipped().to_json(),
        **Names.shipped().to_json(),
    }
    return Model.new("lexicon", SIGLIP, config, SHIPPED.read_bytes())


def with_phrases(model: Model, phrases: Sequence[str]) -> Model:
    """The lexicon with a user's phrases as further subjects.

    A phrase that ends in a known subject takes that subject's modifiers.
    """
    if model.kind != "lexicon":
        raise InputError(f"{model.name} is a trained network; --phrases needs --fallback lexicon")
    texts = sorted({" ".join(phrase.lower().split()) for phrase in phrases})
    if not texts:
        raise InputError("--phrases: the file has no phrases")
    barred = model.barred()
    for text in filter(barred.count, texts):
        log.warning(
            f"the phrase {text!r} has a barred word, and will be used only with --no-barred"
        )
    entries = Entries.from_json(model.config)
    subjects = {subject.text: subject for subject in entries.subjects}
    for text in texts:
        parts = Phrase.split(text)
        if text in subjects:
            subjects[text] = replace(subjects[text], tier="own")
        elif not parts.after and (head := subjects.get(parts.subject)):
            subjects[text] = replace(head, text=text, example=text, tier="own")
        else:
            subjects[text] = Noun(text, text, "own")
    entries = replace(entries, subjects=tuple(subjects.values()))
    stock = Embeddings.from_bytes(model.weights)
    new = _cached([text for text in entries.texts() if text not in stock.rows])
    return model.revised(entries.to_json(), Embeddings(stock.rows | new.rows).to_bytes())


def own_phrases(model: Model) -> list[str]:
    if model.kind != "lexicon":
        return []
    return [each.text for each in Entries.from_json(model.config).subjects if each.tier == "own"]


def _cached(texts: list[str]) -> Embeddings:
    path = home.cache_dir() / "phrases" / f"{SIGLIP.name}-{SIGLIP.fingerprint}.safetensors"
    with home.filling(path):
        before = Embeddings.read(path)
        if (after := before.including(texts)) is not before:
            files.write(str(path), after.to_bytes())
    return after.only(texts)
